"""Collections in Qdrant, through LangChain's `QdrantVectorStore`."""

import re
import threading
from collections.abc import Callable, Sequence, Set
from functools import wraps
from pathlib import Path
from typing import Any
from uuid import UUID

from langchain_core.documents import Document

from agent_memory.errors import ConfigurationError
from agent_memory.records.encoded import Vector
from agent_memory.storage.vector_stores.handle import OpenCollection, PresetEmbeddings, Where
from agent_memory.storage.vector_stores.server import SERVER_SECONDS, Address, Server

_PAGE = 1000


class _Qdrant(Server):
    title, kind, integration = "Qdrant", "qdrant", "langchain_qdrant"


class QdrantServer(_Qdrant):
    """Users are tenants of one of Qdrant's collections, since a cluster can have only about a thousand of those."""

    def __init__(self, users: Path, url: str) -> None:
        super().__init__(users)
        self._address = Address.parse(url, "qdrant", "collection")
        self.key, self._stem = self._address.key, self._address.options.get("collection", "agent_memory")
        if not re.fullmatch(r"[\w-]{1,200}", self._stem, re.ASCII):
            raise ConfigurationError("The collection in vector_url may have only letters, digits, _ and -.")
        self.location = f"{self._address.url} {self._stem}"

    def _connect(self) -> Any:
        from qdrant_client import QdrantClient

        address = self._address
        port = address.port or (443 if address.secure else 6333)
        return QdrantClient(
            url=address.url, port=port, api_key=address.key, timeout=SERVER_SECONDS, check_compatibility=False
        )

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        return _Tenant(self.client, self._stem, name, preset)


class LocalQdrant(_Qdrant):
    """Each user has a collection, since local mode reads every point, and keeps deleted text in its free pages."""

    advice = "Check the folder in vector_url. Only one process at a time can use it; several need a Qdrant server."

    def __init__(self, users: Path, folder: Path) -> None:
        super().__init__(users)
        self._folder, self.location = folder, str(folder)

    def _connect(self) -> Any:
        from qdrant_client import QdrantClient

        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return _OneAtATime(QdrantClient(path=str(self._folder), force_disable_check_same_thread=True))

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        return _Local(self.client, name, name, preset)


class _OneAtATime:
    """A client in local mode, which is not safe to call from several threads."""

    def __init__(self, client: Any) -> None:
        self._client, self._turn = client, threading.Lock()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        @wraps(method := getattr(self._client, name))
        def in_turn(*arguments: Any, **options: Any) -> Any:
            with self._turn:
                return method(*arguments, **options)

        return in_turn


class _Tenant(OpenCollection):
    """Qdrant fixes a collection's dimensions, so they end its name, and a change of embedder starts another."""

    def __init__(self, client: Any, stem: str, name: str, preset: PresetEmbeddings) -> None:
        super().__init__(name, preset)
        self._client, self._stem = client, stem

    def ids(self, recorded: Set[str]) -> set[str]:
        found = set()
        for collection in self._collections():
            offset = None
            while True:
                page, offset = self._client.scroll(
                    collection, self._filter({}), limit=_PAGE, offset=offset, with_payload=False
                )
                found |= {UUID(point.id).hex for point in page}
                if offset is None:
                    break
        return found

    def among(self, ids: Sequence[str]) -> set[str]:
        pages = (self._client.retrieve(each, _uuids(ids), with_payload=False) for each in self._collections())
        return {UUID(point.id).hex for page in pages for point in page}

    def add(self, texts: list[str], metadatas: list[dict[str, str]], ids: list[str]) -> None:
        size = len(self.preset.queue[0])
        self._make(f"{self._stem}_{size}", size)
        self._store(f"{self._stem}_{size}").add_texts(texts, metadatas, _uuids(ids))

    def delete(self, ids: list[str]) -> None:
        for collection in self._collections():
            self._store(collection).delete(_uuids(ids))

    def clear(self, recorded: Set[str] | None) -> None:
        for collection in self._collections():
            self._client.delete(collection, self._filter({}))

    def documents(self, vector: Vector, k: int, where: Where) -> list[Document]:
        store = self._store(f"{self._stem}_{len(vector)}")
        found: list[Document] = store.similarity_search_by_vector(vector.tolist(), k, filter=self._filter(where))
        return found

    def _store(self, collection: str) -> Any:
        from langchain_qdrant import QdrantVectorStore

        return QdrantVectorStore(self._client, collection, self.preset, validate_collection_config=False)

    def _collections(self) -> list[str]:
        names = (each.name for each in self._client.get_collections().collections)
        return [name for name in names if re.fullmatch(rf"{self._stem}_\d+", name)]

    def _make(self, collection: str, size: int) -> None:
        from qdrant_client import models

        if not self._client.collection_exists(collection):
            try:
                self._client.create_collection(
                    collection,
                    models.VectorParams(size=size, distance=models.Distance.COSINE),
                    hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),  # A graph for each tenant, and none for all.
                )
            except Exception:
                if not self._client.collection_exists(collection):  # Another worker may have been first.
                    raise
        self._index(collection)

    def _index(self, collection: str) -> None:
        """Qdrant Cloud refuses a filter on a field that has no index."""
        from qdrant_client import models

        indexed = self._client.get_collection(collection).payload_schema
        for field in ("collection", "kind", "topic"):
            if f"metadata.{field}" not in indexed:
                kind = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=field == "collection")
                self._client.create_payload_index(collection, f"metadata.{field}", kind)

    def _filter(self, where: Where) -> Any:
        from qdrant_client.models import FieldCondition, Filter, MatchAny, MatchValue

        must: list[Any] = [FieldCondition(key="metadata.collection", match=MatchValue(value=self.name))]
        must += [FieldCondition(key=f"metadata.{field}", match=MatchAny(any=values)) for field, values in where.items()]
        return Filter(must=must)


class _Local(_Tenant):
    def clear(self, recorded: Set[str] | None) -> None:
        for collection in self._collections():
            self._client.delete_collection(collection)

    def documents(self, vector: Vector, k: int, where: Where) -> list[Document]:
        return super().documents(vector, k, where) if self._collections() else []

    def _index(self, collection: str) -> None:
        """Local mode has no indexes."""


def _uuids(ids: Sequence[str]) -> list[str]:
    return [str(UUID(each)) for each in ids]
