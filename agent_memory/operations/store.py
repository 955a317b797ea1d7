"""A whole store: its backend, its embedder, and the users that this process has open."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import BaseDocumentCompressor
from langchain_core.embeddings import Embeddings

from agent_memory.embeddings import embedders
from agent_memory.embeddings.encoding import encode
from agent_memory.embeddings.patience import Patience
from agent_memory.embeddings.reuse import Earlier
from agent_memory.errors import EmbedderMismatchError, EmbeddingError
from agent_memory.index.search_index import SearchIndex
from agent_memory.minilm import MiniLMEmbeddings
from agent_memory.records import Message
from agent_memory.records.encoded import Encoded
from agent_memory.runtime.pool import Pool
from agent_memory.runtime.subscribers import Subscribers
from agent_memory.runtime.threads import slow
from agent_memory.search.query import Query, read_query
from agent_memory.settings import StorageSettings
from agent_memory.storage import Failed, Stored
from agent_memory.storage.backend import Source
from agent_memory.storage.database import Database
from agent_memory.storage.embedded import Embedded
from agent_memory.storage.read_only import refusal
from agent_memory.storage.vector_stores import NoCollections
from agent_memory.storage.vector_stores.choosing import choose

INDEX_BYTES = 256_000_000
"""How much of users' indexes a process keeps in memory, besides the largest."""
_QUICK_CHARACTERS = 10_000


class Store:
    """What all users share: the database, the vector stores and the embedder.

    With `switch_embedder`, the store adopts `embeddings`, and each user is embedded again when next used.
    """

    def __init__(
        self,
        path: Path,
        embeddings: Embeddings | str | None,
        settings: StorageSettings,
        *,
        switch_embedder: bool = False,
    ) -> None:
        self.path, self.max_age = path, settings.max_age
        self.vector_stores = choose(
            path / "users",
            database_url=settings.database_url,
            vector_url=settings.vector_url,
            chroma_url=settings.chroma_url,
            factory=settings.vector_store,
        )
        self.database = Database(_backend(path, settings))
        self.backend, self.read_only = self.database.backend, self.database.read_only
        if self.read_only:
            self.vector_stores = NoCollections(path / "users")
        self.vector_stores.serve(self.backend)
        try:
            self.vector_stores.check()
        except BaseException:
            self.database.close()
            raise
        self.reranker: BaseDocumentCompressor | None = None
        self.callbacks: Sequence[BaseCallbackHandler] = ()
        self.learned = Subscribers[Any]()
        """Told of each `LearnReport`."""
        self.unsaved_failures: dict[tuple[str, str], Failed] = {}
        """By job and user's key: the failures that the record could not take, as when the disk is full."""
        self.indexes: Pool[SearchIndex] = Pool(INDEX_BYTES, lambda _: None, lambda index: index.nbytes)
        self._patience = Patience()

        self._settings = self.backend.settings()
        self.embeddings = embedders.resolve(embeddings, self._settings, switching=switch_embedder)
        self.embedder = embedders.name_of(self.embeddings)
        self._endpoint = embedders.endpoint_setting(self.embeddings)
        if switch_embedder:
            self.require_writable()
            with _embedding():
                size = len(self.embeddings.embed_query("a test"))
            chosen = {"embedder": self.embedder, "dimensions": str(size)}
            if any(self._settings.get(name) != value for name, value in chosen.items()):
                switches = str(int(self._settings.get("switches", 0)) + 1)
                self._settings = self.backend.update_settings({**chosen, "switches": switches}, overwrite=True)
            self._record_endpoint()
        self._check_name()

    @property
    def vectors_by(self) -> str:
        """What a user's record says of its vectors when they are current. Two embedders can share a name."""
        return f"{self.embedder}#{self._settings['switches']}" if "switches" in self._settings else self.embedder

    def require_writable(self) -> None:
        if self.read_only:
            raise refusal()

    def confirm_embedder(self) -> None:
        """Record our embedder in a store that has no vectors, and raise if the store has gone over to another."""
        self._settings = self.backend.settings()
        self._check_name()
        if self._settings.get("embedder") != self.embedder:
            self._settings = self.backend.update_settings({"embedder": self.embedder}, overwrite=True)
        self._record_endpoint()

    def encode(self, items: Sequence[Message | Stored], earlier: Earlier | None = None) -> list[Encoded]:
        with _embedding(), self._pace(item.content if isinstance(item, Message) else item.text for item in items):
            encoded = encode(self.embeddings, items, earlier)
        if encoded:
            self._patience.answered()
            size = encoded[0].vectors.shape[1]
            if "dimensions" not in self._settings:
                self._settings = self.backend.update_settings({"dimensions": str(size)}, overwrite=False)
            self._check_size(size)
            self._record_endpoint()
        return encoded

    def query(self, text: str, recent: Sequence[Message] = ()) -> Query:
        read = partial(read_query, self.embeddings, text, recent)
        with _embedding(), self._pace([text]):
            query = read() if embedders.is_local(self.embeddings) else self._patience.wait_for(read)
        if "dimensions" not in self._settings:
            self._settings = self.backend.settings()
        self._check_size(len(query.vector))
        return query

    def recorded_max_age(self) -> timedelta | None:
        """Return the maximum age for which every user's purge was last scheduled."""
        seconds = self._settings.get("max_age")
        return timedelta(seconds=float(seconds)) if seconds else None

    def let_go(self) -> None:
        """Give up the files and caches of users whom another process has erased."""
        self.vector_stores.let_go()
        if (backend := self.database.embedded) and not self.read_only:
            backend.let_go()
            self.indexes.discard_if(lambda key, _: not backend.folder(key).exists())

    def close(self) -> None:
        self.database.close()
        self.indexes.discard()
        self.vector_stores.close()

    def _pace(self, texts: Iterable[str]) -> AbstractContextManager[None]:
        """Only a short text on our own model is sure to be quick. Any other embedder may be a server that hangs."""
        quick = isinstance(self.embeddings, MiniLMEmbeddings) and sum(map(len, texts)) <= _QUICK_CHARACTERS
        return nullcontext() if quick else slow()

    def _record_endpoint(self) -> None:
        if self._endpoint is not None and self._settings.get(embedders.ENDPOINT, "") != self._endpoint:
            self._settings = self.backend.update_settings({embedders.ENDPOINT: self._endpoint}, overwrite=True)

    def _check_name(self) -> None:
        if "dimensions" in self._settings and self._settings.get("embedder", self.embedder) != self.embedder:
            raise self._mismatch(self.embedder)

    def _check_size(self, size: int) -> None:
        self._check_name()
        if self._settings.get("dimensions", str(size)) != str(size):
            raise self._mismatch(f"{self.embedder} ({size} dimensions)")

    def _mismatch(self, ours: str) -> EmbedderMismatchError:
        return EmbedderMismatchError(
            f"This store was built with {self._settings.get('embedder')} ({self._settings['dimensions']} dimensions), "
            f"not {ours}. Its vectors were not changed. "
            f"To switch, {embedders.how_to_reindex(self.embedder, self._endpoint)}"
        )


@contextmanager
def _embedding() -> Iterator[None]:
    try:
        yield
    except EmbeddingError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise EmbeddingError(f"The embedder failed ({type(error).__name__}: {cause}).") from error


def _backend(path: Path, settings: StorageSettings) -> Source:
    if settings.database_url:
        from agent_memory.storage import database_server, mysql, postgres

        url = database_server.parse_url(settings.database_url)
        return mysql.MySQL(url) if url.drivername == "mysql" else postgres.Postgres(url)
    if strays := sum(1 for _ in path.glob("*/chroma.sqlite3")):
        warnings.warn(
            f"{path} has {strays} LangChain Chroma folder(s) that are not part of this store, and are left untouched. "
            "To bring one in, call memory.user(id).import_from(folder), or run: agent-memory import FOLDER --user ID",
            stacklevel=4,
        )
    backend = Embedded(path)
    backend.settings()  # A store from a newer release is refused before anything in it is touched.
    return backend
