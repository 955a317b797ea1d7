"""One user's part of a store, and the way in to their record."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Concatenate, ParamSpec, TypeVar

from agent_memory.index.search_index import SearchIndex
from agent_memory.operations import retries, staleness
from agent_memory.operations.removal import cascade
from agent_memory.operations.store import Store
from agent_memory.records.agents import View
from agent_memory.records.reports import FailingJob
from agent_memory.runtime import clock
from agent_memory.storage import INDEX, PURGE, VECTORS, Record, shared_key
from agent_memory.storage.backend import LOCK_SECONDS
from agent_memory.storage.collection import Collection

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class UserStore:
    """One user's part of a store. An operation is a function of a `Record`, which `read`, `update` or `write` runs.

    It has the record to itself, with nothing expired in it. Calls do not nest, and nothing slow, such as a model call,
    belongs inside one. Background jobs know only the `key`, so they cannot bring back an erased user.
    """

    store: Store
    key: str
    user_id: str | None = None
    since: staleness.Start | None = None
    """Set if what is written through it was made from the memory as it stood earlier."""
    view: View = None
    shared: tuple[str, ...] = ()
    """The shared memories that its searches read too."""

    @property
    def agent(self) -> str | None:
        return self.view or None

    def name(self) -> str:
        """Return the user's id, or the shared memory's name. Call it outside a transaction."""
        return self.user_id or self.read(lambda record: record.state.user_id)

    def alone(self, view: View) -> "UserStore":
        """Return this user in another view, with no shared memory."""
        return replace(self, view=view, shared=())

    def shared_stores(self) -> list["UserStore"]:
        return [UserStore(self.store, shared_key(name)) for name in self.shared]

    def read(self, work: Callable[Concatenate[Record, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Return `work(record, ...)`. A user who does not exist has an empty record."""
        return self.run(lambda record: work(record, *args, **kwargs))

    update = read
    """`read`, by the name for work that changes the record if it exists. All of its changes are kept, or none."""

    def write(self, work: Callable[Concatenate[Record, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """As `update`, but a user who does not exist is made first."""
        return self.run(lambda record: work(record, *args, **kwargs), create=True)

    def run(self, work: Callable[[Record], T], *, create: bool = False) -> T:
        """As `write` if `create` is set, or else as `update`."""

        def kept_current(record: Record) -> T:
            self._bring_up_to_date(record, create=create)
            revision = record.state.revision
            with record.viewed(self.view):
                result = work(record)
            if record.state.revision != revision:
                self.plan_purge(record)
            return result

        return self.store.database.run(self.key, kept_current, create=create)

    def derive(self, work: Callable[[Record], None]) -> None:
        """Run `Record.derive`, if the user exists."""
        self.run(lambda record: record.derive(work) if record.exists else None)

    def claim(self, job: str, wait: float = LOCK_SECONDS) -> AbstractContextManager[bool]:
        """Be the only one, in any process, who runs `job` for this user. Take it outside a transaction."""
        if job != VECTORS:
            self.store.require_writable()  # Before a model is paid for work that could not be stored.
        return self.store.backend.claim(job, self.key, wait)

    def failing(self, record: Record) -> tuple[FailingJob, ...]:
        unsaved = [failed for (_, key), failed in self.store.unsaved_failures.copy().items() if key == self.key]
        return retries.failing(record, unsaved) if record.exists else ()

    def next_purge(self, record: Record) -> datetime | None:
        # A process that was not given the store's maximum age still leaves the mark for one that was.
        return record.state.next_purge(self.store.max_age or self.store.recorded_max_age())

    def plan_purge(self, record: Record) -> None:
        if due := self.next_purge(record):
            record.schedule(PURGE, due)

    def collection(self, record: Record) -> Collection:
        return Collection(self.store.vector_stores, record, self.store.embeddings)

    @contextmanager
    def index(self, record: Record) -> Iterator[SearchIndex]:
        """Borrow the index within a transaction. After an error it may be half updated, so it is let go."""
        index = self.store.indexes.take(self.key)
        if index is None or not index.follows(record):
            index = SearchIndex(record)
        yield index
        if record.exists:
            self.store.indexes.put(self.key, index)

    def _bring_up_to_date(self, record: Record, *, create: bool) -> None:
        store = self.store
        store.vector_stores.let_go()
        if record.exists:
            if record.state.embedder != store.vectors_by:
                store.confirm_embedder()  # It may be our own view of the store that is behind.
            if record.state.embedder != store.vectors_by:
                record.derive(self._drop_vectors)
            if (due := record.state.next_purge(store.max_age)) and due <= clock.now():
                record.derive(lambda record: cascade.purge(record, self.collection(record), store.max_age))
        else:
            store.indexes.discard(self.key)
            if create and self.user_id is not None and staleness.may_create(self.since):
                store.confirm_embedder()
                record.create(self.user_id, store.vectors_by)

    def _drop_vectors(self, record: Record) -> None:
        """Drop vectors made before the store switched embedders. The text stays, so a reindex can stop anywhere."""
        self.collection(record).drop()
        record.messages.clear_vectors()
        record.notes.clear_vectors()
        record.state.embedder = self.store.vectors_by
        record.state.start_epoch()
        record.schedule(VECTORS, clock.now())
        record.schedule(INDEX, clock.now())
