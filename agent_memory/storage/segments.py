"""Where the search index lives in the record, and what tells a process which parts of it have changed.

Messages and notes are each numbered by `seq`, and a segment indexes one run of those numbers. A saved segment may be
behind its rows, but it never holds anything of a deleted one: it goes in the same transaction.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Table, bindparam, delete, false, insert, select, update

from agent_memory.language.text import Span
from agent_memory.records import Message, Note
from agent_memory.records.encoded import Encoded
from agent_memory.storage.backend import LARGEST_VALUE
from agent_memory.storage.schema import SEGMENT_SEQS, segment_data, segments
from agent_memory.storage.state import RecordState

R = TypeVar("R", bound=Message | Note, covariant=True)

UNSAVED_PASSAGES = 256
"""A process that opens a segment builds this many passages from their rows, plus an eighth of the segment, at most."""
_MOST_BYTES = 2**29  # SQLite and PostgreSQL refuse a value of a gigabyte.
_c = segments.c
_PART = _c.owner == bindparam("key"), _c.part == bindparam("which")
_CHANGED = select(_c.number, _c.slack, _c.saved).where(*_PART, _c.revision > bindparam("since"))
_TOUCH = (
    update(segments)
    .where(*_PART, _c.number == bindparam("segment"))
    .values(revision=bindparam("write"), saved=False, slack=_c.slack - bindparam("passages"))
)


class ToIndex(NamedTuple, Generic[R]):
    seq: int
    revision: int
    record: R
    encoded: Encoded
    secrets: Sequence[Span] = ()
    """Where a message states secrets, read in the light of the one before it."""


class Fetched(NamedTuple):
    record: Message | Note
    marks: bytes | None
    detail: bytes | None
    references: tuple[tuple[str | None, str], ...] = ()
    """The reference texts that a reply was written with: each one's shared memory, if any, and its id."""


class Change(NamedTuple):
    """A segment whose rows have changed. `schema.segments` explains the fields."""

    number: int
    slack: int
    saved: bool


class Segments:
    """The segments of one part of the index: `messages` or `notes`."""

    def __init__(self, state: RecordState, part: str) -> None:
        self._state, self._db, self._part = state, state.connection, part
        self._key = {"key": state.owner, "which": part}

    def changed(self, since: int) -> list[Change]:
        return [Change(*row) for row in self._db.execute(_CHANGED, {**self._key, "since": since})]

    def due(self) -> list[int]:
        """Return the segments that are to be saved. One of short-lived notes, with a number below 0, never is."""
        due = _CHANGED.where(_c.slack <= 0, _c.number >= 0)
        return list(self._db.scalars(due, {**self._key, "since": -1}))

    def load(self, number: int) -> bytes | None:
        data: bytes | None = self._db.scalar(select(segment_data.c.data).where(*self._of(segment_data, number)))
        return data

    def save(self, number: int, data: bytes, passages: int) -> None:
        self._db.execute(delete(segment_data).where(*self._of(segment_data, number)))
        if saved := 0 < len(data) <= min(_MOST_BYTES, self._db.info.get(LARGEST_VALUE, _MOST_BYTES)):
            self._db.execute(insert(segment_data), {**self._row(number), "data": data})
        self._set(number, slack=UNSAVED_PASSAGES + passages // 8, saved=saved)

    def touch(self, changes: Iterable[tuple[int, int]]) -> None:
        """Note that rows have changed. Each is given as its seq and its number of passages."""
        counts = Counter[int]()
        for seq, passages in changes:
            counts[seq // SEGMENT_SEQS] += passages
        for number, passages in counts.items():
            values = {**self._key, "segment": number, "write": self._state.next_revision(), "passages": passages}
            if not self._db.execute(_TOUCH, values).rowcount:
                # The segments before a new one are complete, so they are saved for good.
                self._db.execute(update(segments).where(*_PART, _c.saved == false()).values(slack=0), self._key)
                row = {"revision": values["write"], "slack": UNSAVED_PASSAGES - passages, "saved": False}
                self._db.execute(insert(segments), self._row(number) | row)

    def discard(self, seqs: Iterable[int] | None = None) -> None:
        """Delete the saved segments that hold these rows, or all, and have them saved afresh."""
        numbers = [c.number for c in self.changed(-1)] if seqs is None else {seq // SEGMENT_SEQS for seq in seqs}
        self.touch((number * SEGMENT_SEQS, 1) for number in numbers)
        for number in numbers:
            if self._db.execute(delete(segment_data).where(*self._of(segment_data, number))).rowcount:
                self._set(number, slack=0)

    def _set(self, number: int, **values: object) -> None:
        self._db.execute(update(segments).where(*self._of(segments, number)).values(values))

    def _row(self, number: int) -> dict[str, object]:
        return {"owner": self._state.owner, "part": self._part, "number": number}

    def _of(self, table: Table, number: int) -> list[ColumnElement[bool]]:
        return [table.c.owner == self._state.owner, table.c.part == self._part, table.c.number == number]
