"""The background jobs that serve searches: saving the index, filling the vector collection, and keeping the log."""

import time
from datetime import datetime
from functools import partial

from agent_memory.errors import StorageError
from agent_memory.index.building import topic_of
from agent_memory.index.notes import NoteTable
from agent_memory.operations import UserStore
from agent_memory.operations.searching import save_retrievals
from agent_memory.records import Note
from agent_memory.storage import INDEX, Record
from agent_memory.storage.schedule import OPEN, RETRIEVALS
from agent_memory.storage.segments import ToIndex
from agent_memory.storage.vector_stores import Passage

_TURN_SECONDS = 0.06
"""Longer than another process sleeps between its tries for a lock."""


class _NeverDueAgain:
    """A job that needs no model, and is scheduled by each write or search that calls for it."""

    eager, uses_model = True, False

    def next_due(self, user: UserStore, record: Record) -> datetime | None:
        return None


class Indexing(_NeverDueAgain):
    name = INDEX

    def run(self, user: UserStore, *, force: bool) -> None:
        if user.update(_save, user):
            _sync(user)


class Opening(_NeverDueAgain):
    """Opens the collection of a user who is being searched. Their searches go on without it if that fails."""

    name = OPEN

    def run(self, user: UserStore, *, force: bool) -> None:
        try:
            if user.store.vector_stores.can_open_another():
                _sync(user)
        except StorageError:
            user.store.vector_stores.rest()


class Retrievals(_NeverDueAgain):
    name = RETRIEVALS

    def run(self, user: UserStore, *, force: bool) -> None:
        user.update(save_retrievals, user)


def _save(record: Record, user: UserStore) -> bool:
    """Save the index, and say whether the user has a collection or needs one."""
    with user.index(record) as index:
        index.save(record)
        return bool(record.state.index_stamp or index.read_notes(record).fingerprint)


def _sync(user: UserStore) -> None:
    last_read: dict[tuple[int, int], ToIndex[Note]] = {}

    def step(record: Record) -> bool:
        with user.index(record) as index:
            notes = index.read_notes(record)
            read = partial(_passages, record, notes, last_read)
            return user.collection(record).sync(notes.collected.keys(), notes.fingerprint, read)

    def every_step() -> None:
        while not user.update(step):
            # The lock is given up after each batch, so that the user's searches get their turns.
            user.store.vector_stores.pause(user.key)
            time.sleep(_TURN_SECONDS)

    try:
        if user.store.vector_stores.prepare():
            every_step()
    except StorageError:
        if not user.store.vector_stores.disposable:
            raise
        every_step()  # The failure dropped a broken collection, so this starts from nothing.


def _passages(
    record: Record, table: NoteTable, last_read: dict[tuple[int, int], ToIndex[Note]], entry_ids: list[str]
) -> list[Passage]:
    """`last_read` carries notes, by seq and revision, from one batch to the next, since a long text fills many."""
    rows = [table.collected[entry_id] for entry_id in entry_ids]
    versions = table.memories[["seq", "revision"]][table.owner[rows]].tolist()
    for done in last_read.keys() - set(versions):
        del last_read[done]
    unread = [seq for seq, _ in set(versions) - last_read.keys()]
    last_read |= {(each.seq, each.revision): each for each in record.notes.to_index(unread)}
    passages = []
    for row, stored in zip(rows, map(last_read.__getitem__, versions), strict=True):
        note, vector = stored.record, stored.encoded.vectors[row - table.first_row[table.owner[row]]]
        metadata = {"note": note.id, "kind": note.kind, "topic": topic_of(note)}
        passages.append(Passage(note.text[slice(*table.span(row))], vector, metadata))
    return passages
