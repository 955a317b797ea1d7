"""Storing messages, once each."""

from collections.abc import Sequence
from contextlib import nullcontext

from agent_memory import clock
from agent_memory.core import vectors
from agent_memory.core.schedule import EPISODES, LEARN, SHORTLY, VECTORS
from agent_memory.core.space import Space
from agent_memory.errors import ConflictError
from agent_memory.records import Message
from agent_memory.reports import Progress
from agent_memory.storage.codec import batches
from agent_memory.storage.record import Record


def add(
    space: Space,
    messages: Sequence[Message],
    lane: str | None,
    reply_to: str | None = None,
    progress: Progress | None = None,
) -> list[Message]:
    """Store all of the new messages or none, then embed them."""
    # The claim keeps other readers from embedding the same backlog.
    with space.claim(VECTORS, wait=1) if len(messages) > vectors.FEW else nullcontext():
        new = store(space, messages, lane, reply_to)
        with vectors.already_stored("The text was"):
            done = 0
            for batch in batches(new, vectors.BATCH):
                vectors.embed(space, batch)
                done += len(batch)
                if progress:
                    progress(done, len(new))
    return new


def store(space: Space, messages: Sequence[Message], lane: str | None, reply_to: str | None) -> list[Message]:
    with space.transaction(create=bool(messages) and reply_to is None) as record:
        if reply_to is not None and not record.messages.get([reply_to]):
            return []
        return append(record, messages, lane)


def append(record: Record, messages: Sequence[Message], lane: str | None) -> list[Message]:
    """Write the messages that are neither stored nor forgotten, and return them. Their vectors are still to make."""
    ids = [message.id for message in messages]
    known, forgotten = record.messages.get(ids), record.buried(ids)
    notes = record.notes.get(ids)
    new = []
    for message in messages:
        earlier = known.get(message.id)
        if message.id in notes or (earlier and (earlier.role, earlier.content) != (message.role, message.content)):
            raise ConflictError(
                f"The id {message.id!r} is already used for other content. Nothing was stored. "
                "An id must be unique across all of a user's sessions."
            )
        if not earlier and message.id not in forgotten:
            known[message.id] = message
            new.append(message)
    if new:
        record.messages.append(new, lane=lane)
        vectors.expect(record)
        if lane:
            record.schedule(LEARN, clock.now())
            record.schedule(EPISODES, clock.now() + SHORTLY)
    return new
