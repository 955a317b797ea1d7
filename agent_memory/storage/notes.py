"""A user's facts, knowledge, procedures, episodes and items in the record.

No read gives a withdrawn note, unless it is asked to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Row, Select, delete, false, func, insert, select, true, update

from agent_memory.records import Episode, Fact, Item, Knowledge, Note, Procedure
from agent_memory.records.agents import COMMON
from agent_memory.records.encoded import Encoded
from agent_memory.storage import codec
from agent_memory.storage.backend import digest, is_shared
from agent_memory.storage.codec import KINDS, NOT_ENCODED, Stored, batches
from agent_memory.storage.schedule import NEVER
from agent_memory.storage.schema import note_seq, notes
from agent_memory.storage.segments import Fetched, Segments, ToIndex
from agent_memory.storage.state import RecordState

N = TypeVar("N", Fact, Knowledge, Procedure, Episode, Item)
_c = notes.c
_SHOWN = _c.withdrawn_at.is_(None)
# SQLite keeps the start of a row in a tree's page, where moving it can leave a copy that only compaction removes.
# All after the first page's worth is in overflow pages, which never move and are zeroed when the row goes.
_PADDING = " " * 4096


class Notes:
    def __init__(self, state: RecordState) -> None:
        self._state, self._db = state, state.connection
        self.segments = Segments(state, "notes")

    @property
    def _mine(self) -> ColumnElement[bool]:
        return self._state.seen(notes)

    def put(self, changed: Sequence[Stored]) -> None:
        """Add or replace notes by id. One whose wording changed loses its vectors until it is embedded again."""
        before = self.get([note.id for note in changed], withdrawn_too=True)
        seqs = self.seqs(list(before))
        for note in changed:
            if (old := before.get(note.id)) == note:
                continue
            fresh_at, expires_at = fresh_since(note, self._state.owner), getattr(note, "expires_at", None)
            seq = self._place(note, seqs.get(note.id))
            row: dict[str, Any] = {
                "seq": seq,
                "kind": note.kind,
                "agent": note.agent or COMMON,
                "slot": digest(_slot(note)),
                "topic": digest(note.topic) if isinstance(note, Knowledge) and note.topic else None,
                "part": note.part if isinstance(note, Knowledge) and note.key else None,
                "digest": digest(note.text),
                "revision": self._changed(),
                "fresh_at": fresh_at,
                "expires_at": expires_at,
                "withdrawn_at": getattr(note, "withdrawn_at", None),
                "body": _PADDING * (seq < 0) + codec.to_json(note),
            }
            if old is None or _wording(old) != _wording(note):
                row.update(NOT_ENCODED, embedded=False)
                self.segments.discard([seq] if old and seq > 0 else [])
            if old is None:
                self._db.execute(insert(notes), {"owner": self._state.owner, "id": note.id, **row})
            else:
                self._db.execute(update(notes).where(self._mine, _c.id == note.id), row)
            if not isinstance(note, Item):
                self.segments.touch((each, 1) for each in {seq, seqs.get(note.id, seq)})
            before[note.id], seqs[note.id] = note, seq
            self._state.saw(fresh_at, expires_at)

    def _place(self, note: Stored, seq: int | None) -> int:
        """Return a note's seq, which is below 0 for a short-lived one. A fact that was ever lasting keeps its own."""
        short_lived = isinstance(note, Item) or getattr(note, "expires_at", None) is not None
        if seq is not None and (short_lived if seq < 0 else not isinstance(note, Item)):
            return seq
        seq, self._state.last_note_seq = note_seq(self._state.last_note_seq, len(note.text))
        return -seq if short_lived else seq

    def seqs(self, ids: Sequence[str]) -> dict[str, int]:
        query = select(_c.id, _c.seq).where(self._mine)
        return {row.id: row.seq for batch in batches(ids) for row in self._db.execute(query.where(_c.id.in_(batch)))}

    def leave_no_copies(self, ids: Sequence[str]) -> bool:
        """Whether deleting or replacing these notes takes their text off the disk, with no compaction.

        That holds for items and facts with a `ttl`, which are padded, and are in no saved segment or collection.
        """
        return all(seq < 0 for seq in self.seqs(ids).values())

    def get(self, ids: Sequence[str], *, withdrawn_too: bool = False) -> dict[str, Stored]:
        found = (self._select(_c.id.in_(batch), withdrawn_too=withdrawn_too) for batch in batches(ids))
        return {note.id: note for batch in found for note in batch}

    def all(self, kind: type[N], *, withdrawn_too: bool = False) -> list[N]:
        return self._select(_c.kind == kind.kind, withdrawn_too=withdrawn_too)

    def everything(self, *, withdrawn_too: bool = False) -> list[Stored]:
        return self._select(withdrawn_too=withdrawn_too)

    def withdrawn(self) -> list[Stored]:
        return self._select(~_SHOWN, withdrawn_too=True)

    def in_slot(self, kind: type[N], slot: str) -> list[N]:
        """Return the facts of a line, the versions of a procedure (by casefolded name), or a document's sections."""
        return self._select(_c.kind == kind.kind, _c.slot == digest(slot))

    def with_text(self, kind: type[N], text: str) -> list[N]:
        return self._select(_c.kind == kind.kind, _c.digest == digest(text))

    def knowledge_page(
        self, topic: str | None, key: str | None, offset: int, limit: int
    ) -> tuple[list[Knowledge], int]:
        """Return some texts, newest first or in the order of the document with `key`, and how many there are."""
        chosen = select(_c.seq).where(self._mine, _c.kind == Knowledge.kind)
        if topic is not None:
            chosen = chosen.where(_c.topic == digest(topic))
        if key is not None:
            chosen = chosen.where(_c.slot == digest(document_slot(key)), _SHOWN)
        rows, total = self._page(chosen, [_c.seq.desc()] if key is None else [_c.part, _c.agent], offset, limit)
        return self._in_order([row.seq for row in rows]), total

    def documents_page(self, offset: int, limit: int | None) -> tuple[list[tuple[Knowledge, int]], int]:
        """Return the newest section and the size of some documents, newest first, and how many there are."""
        newest = func.max(_c.seq)
        chosen = select(newest, func.count()).where(self._mine, _c.kind == Knowledge.kind, _c.part.is_not(None))
        rows, total = self._page(chosen.group_by(_c.slot, _c.agent), [newest.desc()], offset, limit)
        return list(zip(self._in_order([row[0] for row in rows]), (row[1] for row in rows), strict=True)), total

    def _page(
        self, chosen: Select[*tuple[Any, ...]], order: Sequence[Any], offset: int, limit: int | None
    ) -> tuple[Sequence[Any], int]:
        total = self._db.scalar(select(func.count()).select_from(chosen.subquery())) or 0
        return self._db.execute(chosen.order_by(*order).offset(min(offset, total)).limit(limit)).all(), total

    def _in_order(self, seqs: Sequence[int]) -> list[Any]:
        found = {row.seq: _note(row) for row in self._at(seqs)}
        return [found[seq] for seq in seqs]

    def _select(self, *conditions: ColumnElement[bool], withdrawn_too: bool = False) -> list[Any]:
        query = select(_c.kind, _c.body).where(self._mine, *conditions)
        return [_note(row) for row in self._db.execute(query if withdrawn_too else query.where(_SHOWN))]

    def counts(self) -> dict[str, int]:
        rows = self._db.execute(select(_c.kind, func.count()).where(self._mine, _SHOWN).group_by(_c.kind))
        return dict.fromkeys(KINDS, 0) | dict(rows.all())

    def count(self, kinds: Sequence[str]) -> int:
        return self._db.scalar(select(func.count()).where(self._mine, _SHOWN, _c.kind.in_(kinds))) or 0

    def ids(self, kinds: Sequence[str] = tuple(KINDS)) -> set[str]:
        return set(self._db.scalars(select(_c.id).where(self._mine, _SHOWN, _c.kind.in_(kinds))))

    def expired(self, now: datetime, cutoff: datetime | None) -> set[str]:
        over = (_c.expires_at <= now) | (_c.fresh_at <= cutoff if cutoff else false())
        return set(self._db.scalars(select(_c.id).where(self._mine, over)))

    def earliest(self) -> tuple[datetime | None, datetime | None]:
        """Return the oldest `fresh_at` and the first `expires_at`."""
        row = self._db.execute(select(func.min(_c.fresh_at), func.min(_c.expires_at)).where(self._mine)).one()
        return row[0], row[1]

    def delete(self, ids: Sequence[str]) -> None:
        self.segments.discard(self.seqs(ids).values())
        for batch in batches(ids):
            self._db.execute(delete(notes).where(self._mine, _c.id.in_(batch)))
            self._changed()

    def unembedded(self, among: Sequence[str] | None = None, limit: int | None = None) -> list[str]:
        if among is None:
            return list(self._db.scalars(select(_c.id).where(self._mine, _SHOWN, _c.embedded == false()).limit(limit)))
        rows = self._db.execute(select(_c.id, _c.embedded).where(self._mine, _c.id.in_(among)))
        return [row.id for row in rows if not row.embedded]

    def set_vectors(self, encoded: Sequence[tuple[Stored, Encoded]]) -> None:
        """Store vectors, but not for a note that has gone, or been reworded, since it was read."""
        now = self.get([note.id for note, _ in encoded])
        seqs = self.seqs([note.id for note in now.values() if not isinstance(note, Item)])
        self.segments.touch((seqs[note.id], len(vectors.spans)) for note, vectors in encoded if note.id in seqs)
        for note, vectors in encoded:
            if note.id in now and _wording(now[note.id]) == _wording(note):
                row = {"embedded": True, "revision": self._changed(), **codec.encoding_columns(vectors)}
                self._db.execute(update(notes).where(self._mine, _c.id == note.id), row)

    def clear_vectors(self) -> None:
        self._db.execute(update(notes).where(self._mine).values(embedded=False, **NOT_ENCODED))
        self.segments.discard()

    def encoded_items(self) -> Iterator[tuple[Item, Encoded | None]]:
        query = select(*_c["kind", "body", "spans", "marks", "vectors"]).where(self._mine, _c.kind == Item.kind)
        for row in self._db.execute(query).all():
            yield _note(row), None if row.vectors is None else codec.encoding_of(row)

    def encoded(self, ids: Sequence[str]) -> list[tuple[Note, Encoded]]:
        """Return those of the notes that have vectors, with them."""
        rows = self._at(list(self.seqs(ids).values()), "spans", "marks", "vectors", "detail")
        return [(_note(row), replace(codec.encoding_of(row), detail=row.detail or b"")) for row in rows if row.vectors]

    def changed_since(self, revision: int, kinds: Sequence[str], *, withdrawn_too: bool = False) -> list[Any]:
        return self._select(_c.revision > revision, _c.kind.in_(kinds), withdrawn_too=withdrawn_too)

    def searchable(self, first: int, last: int) -> Sequence[Sequence[int]]:
        """Return the seq and revision of each note between two seqs that has vectors and is not withdrawn."""
        query = select(_c.seq, _c.revision).where(self._mine, _SHOWN, _c.seq.between(first, last))
        return self._db.execute(query.where(_c.embedded == true(), _c.kind != Item.kind)).all()

    def to_index(self, seqs: Sequence[int]) -> Iterator[ToIndex[Note]]:
        for row in self._at(seqs, "revision", "spans", "marks", "vectors"):
            yield ToIndex(row.seq, row.revision, _note(row), codec.encoding_of(row))

    def fetch(self, seqs: Sequence[int]) -> dict[int, Fetched]:
        return {row.seq: Fetched(_note(row), row.marks, row.detail) for row in self._at(seqs, "marks", "detail")}

    def _at(self, seqs: Sequence[int], *columns: str) -> Iterator[Row[*tuple[Any, ...]]]:
        for batch in batches(seqs):
            query = select(*_c["seq", "kind", "body", *columns]).where(self._mine, _c.seq.in_(batch))
            yield from self._db.execute(query).all()

    def _changed(self) -> int:
        self._state.notes_revision = self._state.next_revision()
        return self._state.notes_revision


def _note(row: Row[*tuple[Any, ...]]) -> Any:
    return codec.from_json(row.body, KINDS[row.kind])


def _wording(note: Stored) -> tuple[object, ...]:
    """Return all that a note's vectors may depend on."""
    return note.text, getattr(note, "topic", None), getattr(note, "situations", ()), getattr(note, "heading", "")


def _slot(note: Stored) -> str:
    match note:
        case Fact():
            return note.line
        case Procedure():
            return note.name.casefold()
        case Knowledge():
            return document_slot(note.key) if note.key else note.id
        case _:
            return note.id


def document_slot(key: str) -> str:
    return f"document\0{key}"


def fresh_since(note: Stored, owner: str) -> datetime:
    """Return what a store's maximum age counts from. It limits what is kept of people, so a handbook never ages."""
    return NEVER if is_shared(owner) and isinstance(note, Fact | Knowledge | Procedure) else _last_stated(note)


def _last_stated(note: Stored) -> datetime:
    """Return when a note was last stated. A fact about long ago is as fresh as the day that we were told it."""
    match note:
        case Fact():
            return max(m.said_at if m.sources else max(m.said_at, note.learned_at) for m in note.mentions)
        case Item():
            return note.updated_at
        case _:
            return note.at
