"""The metadata that a note takes from the messages that it came from."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from agent_memory.records import Episode, Fact, Message, Procedure
from agent_memory.storage import Record


def inherited(record: Record, note: Fact | Procedure | Episode) -> dict[str, Any]:
    """Return a note's own metadata over that of its sources."""
    return _of(note, _messages(record, note.sources)) | note.metadata


def without(record: Record, note: Fact | Procedure, gone: Collection[str]) -> dict[str, Any]:
    """Return a note's metadata less what only some of its sources gave it. If none would be left, it keeps all."""
    said = _messages(record, note.sources)
    if not (left := [message for message in said if message.id not in gone]):
        return note.metadata
    lost = [item for message in said if message.id in gone for item in message.metadata.items()]
    return _of(note, left) | {name: value for name, value in note.metadata.items() if (name, value) not in lost}


def _messages(record: Record, ids: Sequence[str]) -> list[Message]:
    found = record.messages.get(ids, withdrawn_too=True)
    return sorted((found[each] for each in ids if each in found), key=lambda message: message.at)


def _of(note: Fact | Procedure | Episode, said: Iterable[Message]) -> dict[str, Any]:
    """Each source states the whole of a fact, so the latest holds. Other notes mix theirs, so these must agree."""
    items = [item for message in said for item in message.metadata.items()]
    latest = dict(items)
    disputed = () if isinstance(note, Fact) else {name for name, value in items if value != latest[name]}
    return {name: value for name, value in latest.items() if name not in disputed}
