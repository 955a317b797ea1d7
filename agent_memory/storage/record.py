"""One user's record, for the length of a transaction."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from sqlalchemy import Table, delete, insert, select

from agent_memory.errors import StorageError, UnfinishedRemovalError
from agent_memory.records.agents import COMMON, View
from agent_memory.records.reports import Retrieval
from agent_memory.runtime import clock
from agent_memory.storage import schema
from agent_memory.storage.backend import LARGEST_VALUE, UserLock, digest
from agent_memory.storage.codec import batches
from agent_memory.storage.failures import Failures
from agent_memory.storage.messages import Messages
from agent_memory.storage.notes import Notes
from agent_memory.storage.schedule import SCRUB
from agent_memory.storage.state import RecordState

KEPT_RETRIEVALS = 200


@dataclass(frozen=True)
class Summary:
    """A session's running summary. `schema.summaries` explains the fields."""

    session: str
    floor: int = 0
    through: int = 0
    stale: bool = False
    text: str = ""
    agent: str | None = None

    @property
    def name(self) -> str:
        """What tells it from the summaries that other agents have of a session with the same name."""
        return digest(self.agent, self.session) if self.agent else self.session


class Record:
    """All that is stored of one user. One who does not `exist` reads as empty, and cannot be written to.

    Its reads pass over whatever is outside its `view`.
    """

    def __init__(self, lock: UserLock, owner: str) -> None:
        self.lock, self.owner = lock, owner
        self.scheduled: dict[str, datetime] = {}
        self._load(None)

    def reload(self) -> None:
        self._load(self.view)

    def _load(self, view: View) -> None:
        self.connection = self.lock.connect()
        self.state = state = RecordState(self.connection, self.owner, view)
        self.messages, self.notes, self.failures = Messages(state), Notes(state), Failures(state)

    @property
    def exists(self) -> bool:
        return self.state.exists

    @property
    def view(self) -> View:
        return self.state.view

    @property
    def agent(self) -> str | None:
        """The agent to which what is written belongs."""
        return self.view or None

    @property
    def largest_value(self) -> int | None:
        """How many bytes one column can be given, if the server limits that."""
        return self.connection.info.get(LARGEST_VALUE)

    @contextmanager
    def viewed(self, view: View) -> Iterator[None]:
        before, self.state.view = self.view, view
        try:
            yield
        finally:
            self.state.view = before

    def agents(self) -> list[str]:
        """Return the agents that have recorded anything in view."""
        queries = (select(table.c.agent).where(self.state.seen(table)) for table in (schema.messages, schema.notes))
        return sorted({agent for query in queries for agent in self.connection.scalars(query.distinct())} - {COMMON})

    def create(self, user_id: str, embedder: str) -> None:
        self.lock.create(user_id)
        self.reload()
        self.state.create(user_id, embedder)

    def commit(self) -> None:
        self.state.save()
        self.lock.commit()

    def derive(self, work: Callable[["Record"], None]) -> None:
        """Make and keep changes that only follow from the record, such as vectors. Call it before any other change.

        This works in a read-only store too, where the changes last as long as this process needs them.
        """
        with self.lock.unsealed(), self.viewed(None):
            if self.lock.connect() is not self.connection:
                self.reload()
            work(self)
            self.commit()

    def scrub(self) -> None:
        """Commit the changes so far, which removed text, and get that text off the disk, now or as soon as possible.

        SQLite overwrites a deleted row, but not the copies that it left behind when it moved that row between pages.
        Only compaction removes those, and it needs time and free space, so the need for it is committed first.
        """
        self.state.unscrubbed = True
        self.schedule(SCRUB, clock.now())
        self.commit()
        self.finish_scrubbing()

    def finish_scrubbing(self) -> None:
        """Compact the record, if a removal waits for that. Call it with nothing left to commit."""
        if not self.state.unscrubbed:
            return
        try:
            with self.lock.explained():
                self.lock.compact()
                self.state.unscrubbed = False
                self.commit()
                self.reschedule(SCRUB, None)
        except StorageError as error:
            self.connection.rollback()
            self.reload()
            raise UnfinishedRemovalError(
                "The change is stored, and no read returns what it removed, but copies of that text may be left on the "
                f"disk: the record could not be compacted ({_cause(error)}). Free about twice the record's size, and "
                "check its permissions. The background, `flush()` and the next start all finish the job."
            ) from error
        self.scheduled.pop(SCRUB, None)

    def schedule(self, job: str, at: datetime) -> None:
        """Ask for a background job to run at `at`, if it is not due sooner."""
        self.lock.schedule(job, at, postpone=False)
        self.scheduled[job] = min(at, self.scheduled.get(job, at))

    def reschedule(self, job: str, at: datetime | None) -> None:
        """Set when a job is next due, whatever was asked before. None marks it as done."""
        self.lock.schedule(job, at, postpone=True)

    def unembedded(self) -> list[str]:
        return [*self.messages.unembedded(), *self.notes.unembedded()]

    def summary(self, session: str) -> Summary:
        """Return this agent's own summary of a session."""
        found = self.summaries(session=session, agent=self.agent or COMMON)
        return found[0] if found else Summary(session, agent=self.agent)

    def summaries(self, **equal_to: object) -> list[Summary]:
        query = select(*schema.summaries.c["session", "floor", "through", "stale", "text", "agent"])
        rows = self.connection.execute(query.filter_by(owner=self.owner, **equal_to))
        return [replace(Summary(*row), agent=row.agent or None) for row in rows if self.view in (None, row.agent)]

    def put_summary(self, summary: Summary) -> None:
        self.delete_summary(summary)
        self.connection.execute(insert(schema.summaries), self._row(summary))

    def delete_summary(self, summary: Summary) -> None:
        whose = {"owner": self.owner, "session": summary.session, "agent": summary.agent or COMMON}
        self.connection.execute(delete(schema.summaries).filter_by(**whose))
        self.state.next_revision()

    def bury(self, ids: Iterable[str]) -> None:
        self.add_tombstones(digest(self.owner, memory_id) for memory_id in ids)

    def buried(self, ids: Sequence[str]) -> set[str]:
        """Return those of the ids that were forgotten."""
        by_digest = {digest(self.owner, memory_id): memory_id for memory_id in ids}
        return {by_digest[tombstone] for tombstone in self._values(schema.tombstones, "digest", list(by_digest))}

    def tombstones(self) -> set[str]:
        return self._values(schema.tombstones, "digest")

    def add_tombstones(self, digests: Iterable[str]) -> None:
        self._include(schema.tombstones, "digest", digests)

    def history(self, name: str) -> str:
        return self.connection.scalar(select(schema.histories.c.seen).filter_by(owner=self.owner, digest=name)) or ""

    def put_history(self, name: str, seen: str) -> None:
        self.connection.execute(delete(schema.histories).filter_by(owner=self.owner, digest=name))
        self.connection.execute(insert(schema.histories), {"owner": self.owner, "digest": name, "seen": seen})

    def indexed(self) -> set[str]:
        return self._values(schema.indexed, "id")

    def add_indexed(self, ids: Iterable[str]) -> None:
        self._include(schema.indexed, "id", ids)

    def remove_indexed(self, ids: Iterable[str]) -> None:
        for batch in batches(list(ids)):
            gone = delete(schema.indexed).filter_by(owner=self.owner).where(schema.indexed.c.id.in_(batch))
            self.connection.execute(gone)

    def retrievals(self) -> list[Retrieval]:
        query = select(schema.retrievals).filter_by(owner=self.owner).order_by(schema.retrievals.c.at)
        return [
            Retrieval(
                row.at, row.operation, row.milliseconds, tuple(json.loads(row.hits)), row.tokens, row.agent or None
            )
            for row in self.connection.execute(query)
            if self.view in (None, row.agent)
        ]

    def log_retrievals(self, new: Sequence[Retrieval]) -> None:
        table = schema.retrievals
        rows = [{**self._row(retrieval), "hits": json.dumps(retrieval.hits)} for retrieval in new]
        self.connection.execute(insert(table), rows)
        newest_first = select(table.c.at).filter_by(owner=self.owner).order_by(table.c.at.desc())
        if too_old := self.connection.scalar(newest_first.offset(KEPT_RETRIEVALS).limit(1)):
            self.connection.execute(delete(table).filter_by(owner=self.owner).where(table.c.at <= too_old))

    def clear_retrievals(self) -> None:
        self.connection.execute(delete(schema.retrievals).filter_by(owner=self.owner))

    def _row(self, stored: Summary | Retrieval) -> dict[str, object]:
        return {**asdict(stored), "owner": self.owner, "agent": stored.agent or COMMON}

    def _values(self, table: Table, column: str, among: Sequence[str] | None = None) -> set[str]:
        query = select(table.c[column]).filter_by(owner=self.owner)
        queries = [query] if among is None else (query.where(table.c[column].in_(batch)) for batch in batches(among))
        return {value for each in queries for value in self.connection.scalars(each)}

    def _include(self, table: Table, column: str, values: Iterable[str]) -> None:
        if new := (wanted := set(values)) - self._values(table, column, list(wanted)):
            self.connection.execute(insert(table), [{"owner": self.owner, column: value} for value in new])


def _cause(error: BaseException) -> str:
    return _cause(error.__cause__) if error.__cause__ else str(error)
