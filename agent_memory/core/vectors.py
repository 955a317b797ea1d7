"""Making the vectors of stored text. Text is committed first, so a failing embedder loses nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from agent_memory import clock
from agent_memory.core.schedule import INDEX, SHORTLY, VECTORS
from agent_memory.core.space import Space
from agent_memory.errors import AgentMemoryError
from agent_memory.records import Item, Message
from agent_memory.reports import Progress
from agent_memory.storage.codec import Stored, batches
from agent_memory.storage.record import Record

BATCH = 512
FEW = 16
"""Embedding up to this many messages twice costs less than taking the `VECTORS` claim."""


def expect(record: Record) -> None:
    """Have the background make the vectors of what was just written, should the writer not get to it."""
    record.schedule(VECTORS, clock.now() + SHORTLY)


def embed(space: Space, items: Sequence[Message | Stored]) -> None:
    """Make and store vectors, outside any transaction."""
    if not items:
        return
    pairs = list(zip(items, space.store.encode(items), strict=True))
    with space.transaction() as record:
        record.messages.set_vectors([(item, e) for item, e in pairs if isinstance(item, Message)])
        record.notes.set_vectors([(item, e) for item, e in pairs if not isinstance(item, Message)])
        if record.exists and not all(isinstance(item, Message | Item) for item in items):
            record.schedule(INDEX, clock.now() + SHORTLY)


def embed_notes(space: Space) -> None:
    """Embed the notes that lack vectors: what a writer calls after its transaction."""
    with space.transaction() as record:
        notes = list(record.notes.get(record.notes.unembedded()).values())
    for batch in batches(notes, BATCH):
        embed(space, batch)


def embed_missing(space: Space, progress: Progress | None = None) -> None:
    """Embed all that lacks vectors. Hold the `VECTORS` claim, or others repeat the work."""
    with space.transaction() as record:
        ids, notes = record.messages.unembedded(), record.notes.unembedded()
    if notes:
        embed_notes(space)
    done = 0
    for batch in batches(ids, BATCH):
        with space.transaction() as record:
            messages = record.messages.get(batch)
        embed(space, [messages[message_id] for message_id in batch if message_id in messages])
        done += len(batch)
        if progress:
            progress(done, len(ids))


@contextmanager
def already_stored(what: str) -> Iterator[None]:
    """Make an error in what follows a commit say that the text is safe."""
    try:
        yield
    except AgentMemoryError as error:
        raise error.but(f"{what} stored; its vectors will be made later, so do not add it again.") from error
