"""One user's index in a process, kept up to date by reading only the segments that changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np

from agent_memory.index import segment
from agent_memory.index.building import build, text_of
from agent_memory.index.graph import Graph
from agent_memory.index.messages import MessageTable
from agent_memory.index.notes import NoteTable
from agent_memory.index.segment import Array, Segment
from agent_memory.records import Fact, Message, Note, Procedure
from agent_memory.records.agents import COMMON, View, sees
from agent_memory.records.reports import Retrieval
from agent_memory.runtime import clock
from agent_memory.storage import Record
from agent_memory.storage.schema import SEGMENT_SEQS
from agent_memory.storage.segments import UNSAVED_PASSAGES, Fetched, Segments, ToIndex

_VERSIONED = (Fact.kind, Procedure.kind)
_BASE_BYTES, _RECORD_BYTES = 50_000, 700
_CACHED_MESSAGE_BYTES, _CACHED_NOTE_BYTES = 6_000_000, 64_000_000


class Rows(Protocol):
    """What the index reads of a record's messages, or of its notes."""

    segments: Segments

    def searchable(self, first: int, last: int) -> Sequence[Sequence[int]]: ...

    def to_index(self, seqs: Sequence[int]) -> Iterator[ToIndex[Message | Note]]: ...

    def fetch(self, seqs: Sequence[int]) -> dict[int, Fetched]: ...


class SearchIndex:
    """Use it only while its user is locked, with a record that shows everything. Its tables can be read after that.

    An agent's tables are made without the others' memories, so that those cannot even sway its ranking.
    """

    def __init__(self, record: Record) -> None:
        self._of = record.state.life, record.state.embedder
        self._messages, self._notes = _Part(_CACHED_MESSAGE_BYTES), _Part(_CACHED_NOTE_BYTES)
        self._versioned: dict[str, Fact | Procedure] = {}
        self._message_tables: dict[View, MessageTable] = {}
        self._note_tables: dict[View, NoteTable] = {}
        self._graphs = defaultdict[View, Graph](Graph)
        self.embedded_at = -1
        """The last revision at which nothing lacked vectors."""
        self.retrievals: list[Retrieval] = []
        """Searches that are not in the record's log yet."""
        self._epoch = record.state.epoch

    @property
    def nbytes(self) -> int:
        tables = sum(table.nbytes for table in {*self._message_tables.values(), *self._note_tables.values()})
        return _BASE_BYTES + tables + _RECORD_BYTES * len(self._versioned) + self._messages.nbytes + self._notes.nbytes

    @property
    def unsaved(self) -> bool:
        """Whether it has had to build a segment that should be saved for the next process."""
        return bool(self._messages.unsaved or self._notes.unsaved)

    def follows(self, record: Record) -> bool:
        """Say whether this is still the record that it was read from. A restored backup can be behind us."""
        state = record.state
        if self._epoch != state.epoch:  # The log must not name what was removed.
            self._epoch, self.retrievals = state.epoch, []
        read_at = max(self._messages.read_at, self._notes.read_at)
        return self._of == (state.life, state.embedder) and read_at <= state.revision

    def read_messages(self, record: Record, view: View = None) -> MessageTable:
        def read(memories: Array) -> list[Any]:
            return [each.record for each in self.fetch_messages(record, memories["seq"].tolist())]

        tables = self._message_tables
        if self._messages.refresh(record.messages, record.state.revision):
            tables.clear()  # A large one takes tens of megabytes, which the next can then use.
        if view not in tables:
            same = view is not None and not self._messages.hides(view)
            tables[view] = self.read_messages(record) if same else MessageTable(self._messages.in_order(view), read)
        return tables[view]

    def read_notes(self, record: Record, view: View = None) -> NoteTable:
        now, since, tables = clock.now(), self._notes.read_at, self._note_tables
        if self._notes.refresh(record.notes, record.state.notes_revision):
            tables.clear()
            self._versioned.update((note.id, note) for note in record.notes.changed_since(since, _VERSIONED))
            if record.notes.count(_VERSIONED) != len(self._versioned):
                for gone in self._versioned.keys() - record.notes.ids(_VERSIONED):
                    del self._versioned[gone]
        if view not in tables or ((ending := tables[view].next_ending) and ending <= now):
            seen = [note for note in self._versioned.values() if sees(view, note.agent)]
            same = view is not None and len(seen) == len(self._versioned) and not self._notes.hides(view)
            tables[view] = self.read_notes(record) if same else NoteTable(self._notes.in_order(view), seen, now)
        return tables[view]

    def graph(self, view: View) -> Graph:
        """Return the graph of the facts that `read_notes` has just given."""
        self._graphs[view].follow(self._note_tables[view].facts)
        return self._graphs[view]

    def catch_up(self, record: Record) -> None:
        """Bring what is loaded up to date, so that this process keeps nothing of what was just removed."""
        self._graphs.clear()
        if self._messages.read_at >= 0:
            self.read_messages(record)
        if self._notes.read_at >= 0:
            self.read_notes(record)

    def fetch_messages(self, record: Record, seqs: Sequence[int]) -> list[Fetched]:
        return self._messages.fetch(record.messages, seqs)

    def fetch_notes(self, record: Record, seqs: Sequence[int]) -> list[Fetched]:
        return self._notes.fetch(record.notes, seqs)

    def save(self, record: Record) -> None:
        """Save the segments that are due."""
        self._messages.save(record.messages)
        self._notes.save(record.notes)


class _Part:
    """The segments of the messages, or of the notes, and some of their records."""

    def __init__(self, cache_limit: int) -> None:
        self._cache_limit = cache_limit
        self.read_at = -1
        self.unsaved = set[int]()
        self.cached_bytes = 0
        self._segments: dict[int, Segment] = {}
        self._in_view = defaultdict[int, dict[str, Segment | None]](dict)
        """By its number, each segment as each agent sees it."""
        self._segment_bytes = 0
        self._cache: dict[int, Fetched] = {}

    @property
    def nbytes(self) -> int:
        return self._segment_bytes + self.cached_bytes

    def hides(self, view: str) -> bool:
        return not all(_in_view(each, view).all() for each in self._segments.values())

    def in_order(self, view: View) -> list[Segment]:
        found = [self._seen(number, view) for number in sorted(self._segments)]
        copies = (each for views in self._in_view.values() for each in views.values() if each)
        self._segment_bytes = sum(each.nbytes for each in (*self._segments.values(), *copies))
        return list(filter(None, found))

    def _seen(self, number: int, view: View) -> Segment | None:
        whole = self._segments[number]
        if view is None or (kept := _in_view(whole, view)).all():
            return whole
        if view not in self._in_view[number]:
            self._in_view[number][view] = segment.merged([whole], kept) if kept.any() else None
        return self._in_view[number][view]

    def refresh(self, rows: Rows, revision: int) -> bool:
        """Catch up with the record, and say whether anything had changed."""
        changes = rows.segments.changed(self.read_at) if revision != self.read_at else []
        for number, slack, saved in changes:
            held = self._segments.pop(number, None)
            self._in_view.pop(number, None)
            old = _saved(rows, number) if saved or not held else held
            if new := old if old and saved else _updated(rows, number, old or held):
                self._segments[number] = new
                if number >= 0 and (slack <= 0 or (not old and len(new.rows) > UNSAVED_PASSAGES)):
                    self.unsaved.add(number)
        if numbers := {change.number for change in changes}:
            self._uncache(seq for seq in self._cache if seq // SEGMENT_SEQS in numbers)
        self.read_at = revision
        return bool(changes)

    def fetch(self, rows: Rows, seqs: Sequence[int]) -> list[Fetched]:
        """Return records by seq. They are kept, since the same few come up for most requests."""
        if self.cached_bytes > self._cache_limit:
            self._uncache(islice(self._cache, len(self._cache) // 4 + 1))
        if missing := [seq for seq in seqs if seq not in self._cache]:
            self._cache |= (found := rows.fetch(missing))
            self.cached_bytes += sum(map(_size, found.values()))
        return [self._cache[seq] for seq in seqs]

    def save(self, rows: Rows) -> None:
        for number in self.unsaved.union(rows.segments.due()):
            new = _updated(rows, number, self._segments.get(number) or _saved(rows, number))
            rows.segments.save(number, new.dump() if new else b"", len(new.rows) if new else 0)
        self.unsaved.clear()

    def _uncache(self, seqs: Iterable[int]) -> None:
        self.cached_bytes -= sum(_size(self._cache.pop(seq)) for seq in list(seqs))


def _in_view(whole: Segment, view: str) -> Array:
    return np.isin(whole.memories["agent"], segment.hashes([COMMON, view]))


def _size(fetched: Fetched) -> int:
    return _RECORD_BYTES + len(text_of(fetched.record)) + len(fetched.detail or b"")


def _saved(rows: Rows, number: int) -> Segment | None:
    data = rows.segments.load(number)
    return segment.load(data) if data else None


def _updated(rows: Rows, number: int, old: Segment | None) -> Segment | None:
    """Return a segment as its rows now are, or None if it is empty. Only what `old` lacks is built."""
    if not (listed := rows.searchable(number * SEGMENT_SEQS, (number + 1) * SEGMENT_SEQS - 1)):
        return None
    seqs, revisions = np.fromiter(chain.from_iterable(listed), np.int64).reshape(-1, 2).T
    wanted = np.zeros(SEGMENT_SEQS, np.int64)
    wanted[seqs % SEGMENT_SEQS] = revisions
    parts, kept = [], []
    if old:
        places = old.memories["seq"] % SEGMENT_SEQS
        parts, kept = [old], [wanted[places] == old.memories["revision"]]
        wanted[places[kept[0]]] = 0
    if missing := (np.flatnonzero(wanted) + number * SEGMENT_SEQS).tolist():
        parts.append(build(sorted(rows.to_index(missing), key=lambda each: each.seq)))
        kept.append(np.ones(len(missing), np.bool_))
    return parts[0] if len(parts) == 1 and kept[0].all() else segment.merged(parts, np.concatenate(kept))
