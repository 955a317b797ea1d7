"""Making the vectors of stored text. Text is committed first, so a failing embedder loses nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import chain
from typing import TypeVar

from agent_memory.embeddings.fitting import fitted
from agent_memory.embeddings.reuse import Earlier
from agent_memory.errors import AgentMemoryError, EmbeddingError, LimitError
from agent_memory.operations import UserStore, retries
from agent_memory.records import Item, Message
from agent_memory.records.reports import Progress
from agent_memory.runtime import clock
from agent_memory.storage import INDEX, SHORTLY, VECTORS, Failed, Record, Stored, batches

T = TypeVar("T")

BATCH = 512
FEW = 16
"""Embedding up to this many messages twice costs less than taking the `VECTORS` claim."""
_FAILED_CALLS = 20
"""Enough to single out two texts in a full batch."""


class RefusedTextError(EmbeddingError):
    """The embedder works, but failed on some texts. The rest have their vectors."""


def expect(record: Record) -> None:
    """Have the background make the vectors of what was just written, should the writer not get to it."""
    record.schedule(VECTORS, clock.now() + SHORTLY)


def embed(user: UserStore, items: Sequence[Message | Stored], earlier: Earlier | None = None) -> None:
    """Make and store vectors, outside any transaction."""
    if not items:
        return
    encoded = user.store.encode(items, earlier)

    def put(record: Record) -> None:
        pairs = [(item, fitted(each, record.largest_value)) for item, each in zip(items, encoded, strict=True)]
        record.messages.set_vectors([(item, e) for item, e in pairs if isinstance(item, Message)])
        record.notes.set_vectors([(item, e) for item, e in pairs if not isinstance(item, Message)])
        with user.index(record) as index:
            index.save(record)
        if not all(isinstance(item, Message | Item) for item in items):
            record.schedule(INDEX, clock.now() + SHORTLY)

    try:
        user.derive(put)
    except LimitError as error:  # What is too large even so must hold back no other text, and fail no search.
        raise EmbeddingError(str(error)) from error


def embed_notes(user: UserStore, among: Sequence[str] | None = None, earlier: Earlier | None = None) -> None:
    """Embed the notes that lack vectors: what a writer calls after its transaction."""
    _embed_all(user, batches(user.read(_untried_notes, among), BATCH), earlier)


def _untried_notes(record: Record, among: Sequence[str] | None) -> list[Stored]:
    ids = record.notes.unembedded(among)
    # An earlier note's failure is not this writer's to report.
    refused = record.failures.parts(VECTORS) if ids else {}
    return list(record.notes.get([n for n in ids if retries.part(record, n) not in refused]).values())


def embed_again(user: UserStore, messages: Sequence[Message]) -> None:
    """Embed a few messages that were left without vectors."""
    due = set(user.read(_not_resting, [message.id for message in messages]))
    _embed_all(user, [[message for message in messages if message.id in due]])


def embed_missing(user: UserStore, progress: Progress | None = None, *, retry: bool = False) -> None:
    """Embed all that lacks vectors. Hold the `VECTORS` claim, or others repeat the work.

    What the embedder refused before waits for its time, unless `retry` is set.
    """
    ids, notes = user.read(_missing, retry=retry)

    def messages() -> Iterator[list[Message]]:
        for batch in reported(ids, progress):
            found = user.read(lambda record, ids: record.messages.get(ids), batch)
            yield [found[message_id] for message_id in batch if message_id in found]

    _embed_all(user, chain(batches(notes, BATCH), messages()))


def reported(items: Sequence[T], progress: Progress | None) -> Iterator[Sequence[T]]:
    """Yield batches to embed, and tell `progress` as each is done."""
    for number, batch in enumerate(batches(items, BATCH), 1):
        yield batch
        if progress:
            progress(min(number * BATCH, len(items)), len(items))


def _missing(record: Record, *, retry: bool) -> tuple[list[str], list[Stored]]:
    messages, notes = record.messages.unembedded(), record.notes.unembedded()
    if not retry:
        messages, notes = _not_resting(record, messages), _not_resting(record, notes)
    return messages, list(record.notes.get(notes).values())


def next_due(record: Record) -> datetime | None:
    """Return when there is something to embed, and drop the failures of what is now embedded or gone."""
    refused, now = record.failures.parts(VECTORS), clock.now()
    waiting = [refused.pop(retries.part(record, memory_id), None) for memory_id in record.unembedded()]
    for part in refused:
        record.failures.clear(VECTORS, part)
    return min((max(now, _due(record, failed)) if failed else now for failed in waiting), default=None)


def _due(record: Record, failed: Failed) -> datetime:
    return retries.due(failed) if failed.state == record.state.embedder else clock.EPOCH


def _not_resting(record: Record, ids: list[str]) -> list[str]:
    refused, now = record.failures.parts(VECTORS) if ids else {}, clock.now()
    # One failure can be chance, and the next search should not miss the text for that.
    resting = {part for part, failed in refused.items() if failed.attempts > 1 and _due(record, failed) > now}
    return [memory_id for memory_id in ids if retries.part(record, memory_id) not in resting] if resting else ids


def _embed_apart(user: UserStore, items: Sequence[Message | Stored], earlier: Earlier | None) -> EmbeddingError | None:
    """Embed a batch, in halves if need be, so that a text that is refused holds back no other. An outage raises."""
    todo, failed_calls, refusal = [items], 0, None
    while todo:
        try:
            embed(user, group := todo.pop(), earlier)
        except EmbeddingError as error:
            if not failed_calls:
                user.store.encode([Message("probe", "user", "a test", clock.now(), "probe")])
            failed_calls += 1
            if len(group) > 1 and failed_calls < _FAILED_CALLS:
                todo += [group[len(group) // 2 :], group[: len(group) // 2]]
            else:
                user.derive(partial(_note_refusal, items=group, error=(refusal := error)))
    return refusal


def _note_refusal(record: Record, items: Sequence[Message | Stored], error: EmbeddingError) -> None:
    for part in (retries.part(record, item.id) for item in items):
        before = record.failures.get(VECTORS, part)
        record.failures.put(retries.failure(before, VECTORS, error, record.state.embedder, part))
    expect(record)


def _embed_all(user: UserStore, groups: Iterable[Sequence[Message | Stored]], earlier: Earlier | None = None) -> None:
    refusals = [_embed_apart(user, group, earlier) for group in groups]
    if error := next(filter(None, refusals), None):
        raise RefusedTextError(str(error)) from error


@contextmanager
def already_stored(what: str) -> Iterator[None]:
    """Make an error in what follows a commit say that the text is safe."""
    try:
        yield
    except AgentMemoryError as error:
        raise error.but(f"{what} stored; its vectors will be made later, so do not add it again.") from error
