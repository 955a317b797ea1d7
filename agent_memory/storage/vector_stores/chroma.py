"""Collections in Chroma: embedded in each user's folder, or on a server."""

import os
import threading
from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote, urlsplit

from langchain_core.documents import Document

from agent_memory.errors import ConfigurationError
from agent_memory.records.encoded import Vector
from agent_memory.runtime.pool import Pool
from agent_memory.storage import chroma_files
from agent_memory.storage.vector_stores.base import VectorStores
from agent_memory.storage.vector_stores.handle import OpenCollection, PresetEmbeddings, Where, Write
from agent_memory.storage.vector_stores.server import SERVER_SECONDS, Server

# Each embedded client holds about 11 descriptors, and macOS allows a process 256 by default.
OPEN_CLIENTS = 12


class _Collection(OpenCollection):
    def __init__(self, client: Any, name: str, preset: PresetEmbeddings) -> None:
        from langchain_chroma import Chroma

        super().__init__(name, preset)
        self.store = Chroma(name, preset, client=client, collection_configuration={"hnsw": {"space": "cosine"}})
        self._client = client
        self._chroma = client.get_collection(name, embedding_function=None)
        """Chroma's own collection, which can answer without reading any text."""

    def ids(self, recorded: Set[str]) -> set[str]:
        found: set[str] = set()
        while page := self._chroma.get(include=[], limit=20_000, offset=len(found))["ids"]:
            found.update(page)
        return found

    def among(self, ids: Sequence[str]) -> set[str]:
        return set(self._chroma.get(list(ids), include=[])["ids"])

    def clear(self, recorded: Set[str] | None) -> None:
        self._client.delete_collection(self.name)

    def is_clear(self, recorded: Set[str] | None) -> bool:
        from chromadb.errors import NotFoundError

        with suppress(NotFoundError):
            return not self._client.get_collection(self.name, embedding_function=None).count()
        return True

    def documents(self, vector: Vector, k: int, where: Where) -> list[Document]:
        return self.store.similarity_search_by_vector(vector.tolist(), k, filter=_filter(where))

    def nearest(self, vector: Vector, k: int, where: Where) -> list[str]:
        found: list[str] = self._chroma.query(vector[None], n_results=k, where=_filter(where), include=[])["ids"][0]
        return found


def _filter(where: Where) -> dict[str, Any] | None:
    conditions: list[dict[str, Any]] = [{field: {"$in": values}} for field, values in where.items()]
    return {"$and": conditions} if len(conditions) > 1 else next(iter(conditions), None)


class _EmbeddedCollection(_Collection):
    def __init__(self, client: Any, folder: Path, preset: PresetEmbeddings) -> None:
        super().__init__(client, "memories", preset)
        self._folder, self._identity = folder, chroma_files.identity(folder)

    def removed(self) -> bool:
        return chroma_files.identity(self._folder) != self._identity

    def close(self) -> None:
        self._client.close()


class EmbeddedChroma(VectorStores):
    kind, disposable = "embedded", True
    settle_seconds = 0.0
    # Chroma shares one engine per path in a process, so a reopen works only if all `Memory` objects share clients.
    _clients: Pool[OpenCollection] = Pool(OPEN_CLIENTS, lambda handle: handle.close())
    _starting = threading.Lock()
    _used_by: int | None = None

    def __init__(self, users: Path) -> None:
        super().__init__(users)
        self.pool, self.proven = self._clients, True

    def name(self, key: str) -> str:
        return str(self.folder(key))

    def let_go(self) -> None:
        self.pool.discard_if(lambda _, handle: handle.removed())

    def prepare(self) -> bool:
        # Chroma hangs in the child of a process that has used it.
        if EmbeddedChroma._used_by not in (None, os.getpid()):
            self.rest()
            return False
        import langchain_chroma  # noqa: F401

        return True

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        import chromadb

        EmbeddedChroma._used_by = os.getpid()
        Path(name).mkdir(mode=0o700, exist_ok=True)
        with self._starting:
            try:
                client: Any = chromadb.PersistentClient(name, chromadb.config.Settings(anonymized_telemetry=False))
            except BaseException:
                _forget_engine(name)
                raise
        try:
            return _EmbeddedCollection(client, Path(name), preset)
        except BaseException:
            client.close()
            raise

    def drop(self, name: str, preset: PresetEmbeddings, recorded: Set[str] | None) -> None:
        # Deleting entries would leave their text in Chroma's log and free pages.
        chroma_files.destroy(Path(name))

    def secure(self, key: str) -> None:
        chroma_files.secure(self.folder(key))

    def close(self) -> None:
        self.pool.discard(f"{self._users}{os.sep}")


def _forget_engine(path: str) -> None:
    """Chroma caches an engine before starting it, and would hand out one that failed to start for ever."""
    from chromadb.api.shared_system_client import SharedSystemClient

    SharedSystemClient._identifier_to_system.pop(path, None)
    SharedSystemClient._identifier_to_refcount.pop(path, None)


class ChromaServer(Server):
    title, kind, integration = "Chroma", "chroma", "langchain_chroma"
    advice = "Check chroma_url and that the server is running, and try again."
    in_format_1 = True
    # It is sent no key, so what one `Memory` may do there, all may.
    _proven_urls: ClassVar[set[str]] = set()

    def __init__(self, users: Path, url: str) -> None:
        super().__init__(users)
        wrong = ConfigurationError("chroma_url must look like http://host:8000.")
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise wrong
        except ValueError:
            raise wrong from None
        # The client keeps a path only as part of a whole URL, and quotes it again.
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{unquote(parts.path).rstrip('/')}"
        self.proven = self._url in self._proven_urls
        self.location = self._url

    def _connect(self) -> Any:
        import chromadb

        client: Any = chromadb.HttpClient(host=self._url, settings=chromadb.config.Settings(anonymized_telemetry=False))
        # The client has no setting for a time-out, and without one a stuck server would hold users' locks.
        client._server._session.timeout = SERVER_SECONDS
        return client

    def _disconnect(self, client: Any) -> None:
        client._server._session.close()
        client.close()

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        return _Collection(self.client, name, preset)

    def drop(self, name: str, preset: PresetEmbeddings, recorded: Set[str] | None) -> None:
        from chromadb.errors import NotFoundError

        with suppress(NotFoundError):  # Opening it first would make a collection only to remove it.
            self.client.delete_collection(name)
            self.client.get_collection(name, embedding_function=None)
            raise self.still_holds()

    def prove(self, handle: OpenCollection, trial: Write) -> None:
        super().prove(handle, trial)
        self._proven_urls.add(self._url)
