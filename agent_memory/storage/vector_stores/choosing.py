"""From the settings to a home for the collections."""

from collections.abc import Callable
from pathlib import Path

from agent_memory.errors import ConfigurationError
from agent_memory.storage.vector_stores.base import WITHOUT_THE_FUNCTION, RecordsOnly, VectorStoreFactory, VectorStores
from agent_memory.storage.vector_stores.chroma import ChromaServer, EmbeddedChroma
from agent_memory.storage.vector_stores.factory import FromFactory
from agent_memory.storage.vector_stores.pgvector import Pgvector
from agent_memory.storage.vector_stores.pinecone import Pinecone
from agent_memory.storage.vector_stores.qdrant import LocalQdrant, QdrantServer
from agent_memory.storage.vector_stores.weaviate import Weaviate

_POSTGRES = ("postgresql", "postgres")
_SERVERS: dict[str, Callable[[Path, str], VectorStores]] = {
    "qdrant": QdrantServer,
    "weaviate": Weaviate,
    "pinecone": Pinecone,
}


def choose(
    users: Path,
    *,
    database_url: str | None,
    vector_url: str | None,
    chroma_url: str | None,
    factory: VectorStoreFactory | None,
) -> VectorStores:
    if sum(map(bool, (vector_url, chroma_url, factory))) > 1:
        raise ConfigurationError("Set only one of vector_url, chroma_url and vector_store.")
    if factory:
        return FromFactory(users, factory)
    if chroma_url:
        return ChromaServer(users, chroma_url)
    if vector_url:
        stores = _named(users, vector_url)
    else:
        in_postgres = database_url and _kind(database_url) in _POSTGRES
        stores = Pgvector(users, str(database_url), "database_url") if in_postgres else EmbeddedChroma(users)
        stores.by_default = True
    if database_url and isinstance(stores, EmbeddedChroma | LocalQdrant):
        raise ConfigurationError(
            "With this database_url, name a server in vector_url or chroma_url, or set vector_store: "
            "collections on one worker's disk could not be erased by another. " + WITHOUT_THE_FUNCTION
        )
    return stores


def _named(users: Path, url: str) -> VectorStores:
    scheme, _, rest = url.partition(":")
    if url == "embedded":
        return EmbeddedChroma(users)
    if url == "none":
        return RecordsOnly(users)
    if scheme == "qdrant+file" and (folder := rest.removeprefix("//")):
        return LocalQdrant(users, Path(folder).expanduser().resolve())
    if _kind(url) in _POSTGRES:
        return Pgvector(users, url, "vector_url")
    if server := _SERVERS.get(_kind(url)):
        return server(users, url)
    raise ConfigurationError(
        "vector_url must start with postgresql://, qdrant+https://, qdrant+file://, weaviate+https:// or "
        "pinecone+https://. Write +http for a server without TLS."
    )


def _kind(url: str) -> str:
    return url.partition(":")[0].partition("+")[0]
