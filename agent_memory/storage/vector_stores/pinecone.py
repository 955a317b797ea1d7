"""Collections in Pinecone, through LangChain's `PineconeVectorStore`."""

from collections.abc import Sequence, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.documents import Document

from agent_memory.errors import ConfigurationError
from agent_memory.records.encoded import Vector
from agent_memory.storage.codec import batches
from agent_memory.storage.vector_stores.handle import OpenCollection, PresetEmbeddings, Where
from agent_memory.storage.vector_stores.server import SERVER_SECONDS, Address, Server

_REQUEST_BYTES = 2_000_000
_BYTES_A_DIMENSION, _BYTES_OF_TEXT = 26, 32_000
"""The most that an entry takes as JSON."""
_IDS_IN_A_URL = 100


class Pinecone(Server):
    """Users are namespaces of one serverless index, which the app has made."""

    title, kind, integration = "Pinecone", "pinecone", "langchain_pinecone"
    advice = (
        "Check that vector_url is the host of a serverless index with the embedder's dimensions, "
        "and that your plan has room for a namespace for each user. Then try again."
    )
    settle_seconds = 20.0

    def __init__(self, users: Path, url: str) -> None:
        super().__init__(users)
        self._address = Address.parse(url, "pinecone")
        self.key, self.location = self._address.key, self._address.url
        if not self.key:
            raise ConfigurationError("Pinecone needs a key: set PINECONE_API_KEY.")

    def _connect(self) -> Any:
        from pinecone.config.openapi_config_factory import OpenApiConfigFactory
        from pinecone.db_data.index import Index

        key, url = str(self.key), self._address.url
        # By default the client retries for eight seconds and never times out, while a user's lock is held.
        config: Any = OpenApiConfigFactory.build(api_key=key, host=url)
        config.retries = 1
        index = Index(key, url, openapi_config=config)
        for call in ("upsert", "query", "fetch", "delete", "list_paginated"):
            setattr(index, call, partial(getattr(index, call), _request_timeout=SERVER_SECONDS))
        return index

    def _disconnect(self, client: Any) -> None:
        client.__exit__(None, None, None)

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        return _Namespace(self.client, name, preset)


class _Namespace(OpenCollection):
    def __init__(self, index: Any, name: str, preset: PresetEmbeddings) -> None:
        from langchain_pinecone import PineconeVectorStore

        super().__init__(name, preset)
        self._index, self.store = index, PineconeVectorStore(index, preset, namespace=name)

    def ids(self, recorded: Set[str]) -> set[str]:
        return {each for page in self._index.list(namespace=self.name) for each in page}

    def among(self, ids: Sequence[str]) -> set[str]:
        pages = (self._index.fetch(list(batch), self.name).vectors for batch in batches(ids, _IDS_IN_A_URL))
        return {each for page in pages for each in page}

    def add(self, texts: list[str], metadatas: list[dict[str, str]], ids: list[str]) -> None:
        batch = _REQUEST_BYTES // (len(self.preset.queue[0]) * _BYTES_A_DIMENSION + _BYTES_OF_TEXT)
        self.store.add_texts(texts, metadatas, ids=ids, embedding_chunk_size=batch, async_req=False)

    def clear(self, recorded: Set[str] | None) -> None:
        from pinecone.exceptions import NotFoundException

        with suppress(NotFoundException):
            self.store.delete(delete_all=True)

    def is_clear(self, recorded: Set[str] | None) -> bool:
        return not self._index.list_paginated(namespace=self.name, limit=1).vectors

    def documents(self, vector: Vector, k: int, where: Where) -> list[Document]:
        chosen = {field: {"$in": values} for field, values in where.items()}
        return self.store.similarity_search_by_vector(vector.tolist(), k, filter=chosen or None)
