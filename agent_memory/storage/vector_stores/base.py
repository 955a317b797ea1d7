"""A home for every user's collection, and the checks that it does what it says."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Set
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from langchain_core.embeddings import Embeddings

from agent_memory.errors import ConfigurationError, StorageError
from agent_memory.runtime.pool import Pool
from agent_memory.runtime.threads import waiting
from agent_memory.storage.backend import Backend
from agent_memory.storage.codec import batches
from agent_memory.storage.read_only import refusal
from agent_memory.storage.vector_stores.handle import OpenCollection, PresetEmbeddings, Write

if TYPE_CHECKING:
    from langchain_core.vectorstores import VectorStore

VectorStoreFactory: TypeAlias = Callable[[str, Embeddings], "VectorStore"]

OPEN_COLLECTIONS = 256
IDLE_SECONDS, OUTAGE_SECONDS = 60, 30
WITHOUT_THE_FUNCTION = "If the app has a vector_store function, give the command --vector-url none."


class CannotDeleteError(ConfigurationError, StorageError):
    """The vector store could not forget, so it is given no text."""


class LostWriteError(StorageError):
    """The vector store took a write or a deletion, and does not show it."""


class VectorStores(ABC):
    title = "The vector store"
    kind = ""
    """The kind of home, as records and messages name it."""
    by_default = False
    """Whether no setting named this home."""
    disposable = False
    """Whether a failure means damage, which dropping the collection mends, rather than an outage."""
    settle_seconds = 5.0
    """How long a write may take to show."""

    def __init__(self, users: Path) -> None:
        self._users = users
        self._resting_until = 0.0
        self._waiting_since: dict[str, float] = {}
        self.proven = False
        """Whether this process has seen an entry written here and removed again."""
        self.pool: Pool[OpenCollection] = Pool(OPEN_COLLECTIONS, lambda handle: handle.close())

    def name(self, key: str) -> str:
        return f"memories_{key}"

    def former_name(self, key: str, mark: str) -> str | None:
        """Return the name under which a record with this mark may have entries here, if it is not today's."""
        return None

    def folder(self, key: str) -> Path:
        """Return where an embedded collection lives, or would if some process had been given no other store."""
        return self._users / key / "chroma"

    def check(self) -> None:  # noqa: B027
        """Refuse, when a store is opened for writing, a home that can never work."""

    def serve(self, backend: Backend) -> None:  # noqa: B027
        """Learn whose collections these are."""

    def mark(self, handle: OpenCollection | None = None) -> str:
        """Return what a record notes of this home: `kind`, or `kind:which#store` if there can be several of that kind.

        It holds no secret, and it can differ between two spellings of one address.
        """
        return self.kind

    def let_go(self) -> None:  # noqa: B027
        """Close the collections that another process has removed."""

    def prepare(self) -> bool:
        """Do the slow imports, which need no lock, and say whether this process can use the collections."""
        return True

    def rest(self, seconds: float = OUTAGE_SECONDS) -> None:
        """Open no collection for searches for a while, as after a failure."""
        self._resting_until = max(self._resting_until, time.monotonic() + seconds)

    def can_open_another(self) -> bool:
        """Whether to open a collection just for searches. With more users than places, each would evict the next."""
        return time.monotonic() >= self._resting_until and self.pool.has_room(IDLE_SECONDS)

    @abstractmethod
    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        """Open or make a collection."""

    def drop(self, name: str, preset: PresetEmbeddings, recorded: Set[str] | None) -> None:
        """Remove a collection, and see that it is gone. `recorded` is None if the record is too damaged to say."""
        with closing(self.open(name, preset)) as handle:
            self.clear(handle, recorded)

    def vacate(self, name: str, preset: PresetEmbeddings, recorded: Set[str]) -> None:
        """As `drop`, for a collection that another store may be using too. Its entries stay."""
        with closing(self.open(name, preset)) as handle:
            if (held := handle.ids(recorded)) <= recorded:
                self.clear(handle, held)
                return
            for batch in batches(sorted(held & recorded)):
                handle.delete(list(batch))
            if not self.settles(lambda: recorded.isdisjoint(handle.ids(recorded))):
                raise self.still_holds()

    def clear(self, handle: OpenCollection, recorded: Set[str] | None) -> None:
        handle.clear(recorded)
        if not self.settles(lambda: handle.is_clear(recorded)):
            raise self.still_holds()

    def settles(self, done: Callable[[], bool]) -> bool:
        since = time.monotonic()
        while not done():
            if time.monotonic() - since >= self.settle_seconds:
                return False
            _pause(since)
        return True

    def needs_proof(self, *, empty: bool) -> bool:
        """The proof clears a collection. One that holds entries was proven by the process that wrote them."""
        return empty and not self.proven

    def prove(self, handle: OpenCollection, trial: Write) -> None:
        """Write an entry that is nobody's, and remove it as `forget` would. The handle is then of no more use."""
        handle.write(trial)
        self.wait_for(handle, trial)
        try:
            self.clear(handle, trial.added.keys())
        except Exception as error:
            if isinstance(error, LostWriteError) or self.forbids(error):
                raise self.cannot_delete() from None
            raise

    def confirmed(self, handle: OpenCollection, write: Write) -> bool:
        """Say whether a write shows yet, and raise if it should have by now."""
        since = self._waiting_since.pop(handle.name, time.monotonic())
        if handle.shows(write):
            return True
        if time.monotonic() - since >= self.settle_seconds:
            raise LostWriteError(
                f"{self.title} took a write that it does not show. The record is unchanged, and searches use it. "
                "The write will be tried again; look in the store's log for the cause."
            )
        self._waiting_since[handle.name] = since
        return False

    def wait_for(self, handle: OpenCollection, write: Write) -> None:
        while not self.confirmed(handle, write):
            _pause(self._waiting_since[handle.name])

    def pause(self, key: str) -> None:
        """Give an unconfirmed write time to show. Call it without the user's lock."""
        if (since := self._waiting_since.get(self.name(key))) is not None:
            _pause(since)

    def forbids(self, error: BaseException) -> bool:
        """Whether an error means that a call is not allowed, so that trying again will not help."""
        return isinstance(error, NotImplementedError | PermissionError)

    def still_holds(self) -> LostWriteError:
        return LostWriteError(
            f"{self.title} still holds entries that it was told to delete. The record is unchanged. "
            "Check that it may delete, and try again."
        )

    def cannot_delete(self) -> CannotDeleteError:
        return CannotDeleteError(
            f"{self.title} cannot delete, so it was given no memories. They are in the record, and searches use it. "
            "Allow it to delete, or use another vector store."
        )

    def failure(self, error: BaseException) -> StorageError:
        """Explain an error without its message, which can quote a key or what a user said."""
        return StorageError(
            f"The vector collection failed ({type(error).__name__}). The record is unchanged. "
            "If it is on a server, check that the server is up and lets this app read, write and delete."
        )

    def quotes_key(self, error: BaseException) -> bool:
        return False

    def secure(self, key: str) -> None:  # noqa: B027
        """Keep what was just written from other accounts, and from holding more than this user's entries."""

    def close(self) -> None:
        self.pool.discard()


class RecordsOnly(VectorStores):
    """No home, so searches scan the record's vectors. It lets a command open a store whose app has a `vector_store`."""

    kind, by_default = "none", True

    def prepare(self) -> bool:
        return False

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        raise refusal()

    def drop(self, name: str, preset: PresetEmbeddings, recorded: Set[str] | None) -> None:
        """It has made no collection."""


class NoCollections(RecordsOnly):
    """For a read-only store: Chroma writes even when it only reads. What expires in its copies is removed nowhere."""


def _pause(since: float) -> None:
    """Wait for as long again as we have waited, within bounds."""
    with waiting():
        time.sleep(min(max(time.monotonic() - since, 0.01), 0.5))
