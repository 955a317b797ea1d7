"""Collections in Weaviate, through LangChain's `WeaviateVectorStore`."""

import json
import re
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any
from uuid import UUID

from langchain_core.documents import Document

from agent_memory.errors import ConfigurationError
from agent_memory.records.encoded import Vector
from agent_memory.storage.vector_stores.handle import FIELDS, OpenCollection, PresetEmbeddings, Where
from agent_memory.storage.vector_stores.server import SERVER_SECONDS, Address, Server

QUERY_SECONDS = 5
_CLOUD = (".weaviate.cloud", ".weaviate.network")
_PAGE, _BATCH = 1000, 100
# A call to a server that is down then ends at its time-out. Otherwise the client retries for a minute.
_WAIT_FOR_READY = ("grpc.service_config", json.dumps({"methodConfig": [{"name": [{}], "waitForReady": True}]}))


class Weaviate(Server):
    """Users are tenants of one of Weaviate's collections, since it limits the number of those."""

    title, kind, integration = "Weaviate", "weaviate", "langchain_weaviate"
    advice = "Check vector_url, and that the server answers on both its HTTP and its gRPC port, and try again."

    def __init__(self, users: Path, url: str) -> None:
        super().__init__(users)
        self._address = address = Address.parse(url, "weaviate", "grpc", "collection")
        self.key, self._collection = address.key, address.options.get("collection", "AgentMemory")
        grpc = re.fullmatch(r"(?:(.+):)?(\d{1,5})", address.options.get("grpc", "50051"))
        if address.path or not grpc or not re.fullmatch(r"[A-Z]\w{0,200}", self._collection, re.ASCII):
            raise ConfigurationError(
                "For Weaviate, vector_url has no path, its grpc is a port or host:port, "
                "and its collection is a capital letter followed by letters, digits or _."
            )
        self._grpc_host, self._grpc_port = grpc[1] or address.host, int(grpc[2])
        self.location = f"{address.url} {self._collection}"

    def _connect(self) -> Any:
        import weaviate
        from weaviate.classes.init import AdditionalConfig, Auth, Timeout
        from weaviate.config import GrpcConfig

        address = self._address
        options: dict[str, Any] = {
            "auth_credentials": Auth.api_key(address.key) if address.key else None,
            "additional_config": AdditionalConfig(
                timeout=Timeout(query=QUERY_SECONDS, insert=SERVER_SECONDS),
                grpc_config=GrpcConfig(channel_options=[_WAIT_FOR_READY]),
            ),
            "skip_init_checks": True,  # One of them asks PyPI for the client's latest version.
        }
        if address.host.endswith(_CLOUD) and "grpc" not in address.options:
            client = weaviate.connect_to_weaviate_cloud(address.host, **options)
        else:
            http = address.host, address.port or (443 if address.secure else 8080), address.secure
            client = weaviate.connect_to_custom(*http, self._grpc_host, self._grpc_port, address.secure, **options)
        return client

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        return _Tenant(self.client, self._collection, name, preset)


def _schema(collection: str) -> dict[str, Any]:
    fields = [{"name": name, "dataType": ["text"], "tokenization": "field"} for name in FIELDS]
    return {
        "class": collection,
        "vectorizer": "none",  # A server's default could send the text to a model provider.
        "multiTenancyConfig": {"enabled": True, "autoTenantActivation": True},
        "invertedIndexConfig": {"stopwords": {"preset": "none"}},
        "properties": [
            {"name": "text", "dataType": ["text"], "indexFilterable": False, "indexSearchable": False},
            *fields,
        ],
    }


class _Tenant(OpenCollection):
    def __init__(self, client: Any, collection: str, name: str, preset: PresetEmbeddings) -> None:
        from langchain_weaviate import WeaviateVectorStore
        from weaviate.exceptions import UnexpectedStatusCodeError

        super().__init__(name, preset)
        try:
            self.store = WeaviateVectorStore(client, collection, "text", preset, schema=_schema(collection))
        except UnexpectedStatusCodeError:  # Another worker may have made the collection first.
            self.store = WeaviateVectorStore(client, collection, "text", preset, schema=_schema(collection))
        self._tenants = client.collections.get(collection).tenants
        self._ours = client.collections.get(collection).with_tenant(name)

    def ids(self, recorded: Set[str]) -> set[str]:
        if not self._tenants.exists(self.name):
            return set()
        return {each.uuid.hex for each in self._ours.iterator(return_properties=[], cache_size=_PAGE)}

    def among(self, ids: Sequence[str]) -> set[str]:
        found = self._ours.query.fetch_objects_by_ids(list(map(UUID, ids)), limit=len(ids), return_properties=[])
        return {each.uuid.hex for each in found.objects}

    def add(self, texts: list[str], metadatas: list[dict[str, str]], ids: list[str]) -> None:
        """LangChain's `add_texts` lists every tenant, then waits a second for more, and only logs a failure."""
        from weaviate.classes.data import DataObject

        if not self._tenants.exists(self.name):
            self._tenants.create(self.name)
        entries = zip(texts, metadatas, ids, self.preset.embed_documents(texts), strict=True)
        objects = [DataObject({"text": text, **fields}, UUID(key), vector) for text, fields, key, vector in entries]
        for start in range(0, len(objects), _BATCH):
            if self._ours.data.insert_many(objects[start : start + _BATCH]).has_errors:
                raise RuntimeError("Weaviate refused some of the entries")

    def delete(self, ids: list[str]) -> None:
        self.store.delete(ids, tenant=self.name)

    def clear(self, recorded: Set[str] | None) -> None:
        if self._tenants.exists(self.name):
            self._tenants.remove(self.name)

    def documents(self, vector: Vector, k: int, where: Where) -> list[Document]:
        from weaviate.classes.query import Filter

        if not self._tenants.exists(self.name):  # Over HTTP, which also fails at once if the server is down.
            return []
        conditions = [Filter.by_property(field).contains_any(values) for field, values in where.items()]
        chosen = Filter.all_of(conditions) if conditions else None
        # The integration's search is a hybrid one, and `alpha` leaves only its vector half.
        return self.store.similarity_search_by_vector(vector.tolist(), k, tenant=self.name, filters=chosen, alpha=1)
