"""One memory of any kind, by its id."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Annotated

from fastapi import Query

from agent_memory import Fact, Message, NotFoundError, Procedure, Removal, RemovalPreview, User
from agent_memory.operations.reading import origin_of, state_of
from agent_memory.operations.removal import preview
from agent_memory.records import Kind, Note
from agent_memory.records.limits import Label, Line
from agent_memory.records.views import FactState, Origin
from agent_memory.runtime import clock
from agent_memory.server import bodies
from agent_memory.server.caller import ReadableUser, RequestedUser, TokenAccess, only
from agent_memory.server.disclosure import key_meant, without_path
from agent_memory.server.paging import Page, Paging
from agent_memory.server.routing import router_for

router = router_for("memories")

_MOST_SOURCES = 50


@dataclass(frozen=True, slots=True)
class MemoryWithSources:
    """A memory, with the last 50 of the messages that it cites.

    A fact has a `state`, and a fact or a procedure an `origin`.
    """

    kind: Kind
    memory: Message | Note
    sources: list[Message]
    state: FactState | None
    origin: Origin | None


@dataclass(frozen=True, slots=True)
class PreviewPage(RemovalPreview):
    """What a removal would take, with pinned facts first. `totals` gives each list's length before it was cut."""

    totals: dict[str, int]


def existing(user: User, ids: Iterable[str]) -> Iterator[Message | Note]:
    """Yield the memories with these ids, but not those that have been removed since the ids were read."""
    for memory_id in ids:
        with suppress(NotFoundError):
            yield user.get(memory_id)


@router.get("/memory")
def get_memory(user: ReadableUser, access: TokenAccess, id: Label) -> MemoryWithSources:
    """Return a memory and its source messages."""
    memory = user.get(id)
    cited = existing(user, getattr(memory, "sources", ())[-_MOST_SOURCES:])
    sources = {source.id: source for source in cited if isinstance(source, Message)}
    return MemoryWithSources(
        kind=memory.kind,
        memory=without_path(access, memory),
        sources=list(sources.values()),
        state=state_of(memory, clock.now()) if isinstance(memory, Fact) else None,
        origin=origin_of(memory, sources) if isinstance(memory, Fact | Procedure) else None,
    )


@router.get("/forget/preview")
def preview_forget(
    user: RequestedUser,
    access: TokenAccess,
    id: Label | None = None,
    session: Label | None = None,
    key: Line | None = None,
    limit: Annotated[int | None, Query(ge=1, description="The most items of each list. By default, all.")] = None,
    offset: Annotated[int, Query(ge=0, description="How many items of each list to pass over.")] = 0,
) -> PreviewPage:
    """Return in full what forgetting a memory, a session or a document would remove; with none named, erasing."""
    key, part = key and key_meant(access, user, key), slice(offset, limit and offset + limit)
    found, messages = user._store.read(preview.with_some_messages, id, session, key, part)
    lists = {each.name: getattr(found, each.name) for each in fields(found)}
    lists["facts"] = sorted(found.facts, key=lambda fact: not fact.pinned)
    cut = {name: tuple(without_path(access, each) for each in whole[part]) for name, whole in lists.items()}
    totals = {name: len(whole) for name, whole in lists.items()}
    cut["messages"], totals["messages"] = found.messages, messages  # Only their part was read.
    return PreviewPage(**cut, totals=totals)


@router.delete("/memory", dependencies=[only("id", "dry_run")])
def forget(user: RequestedUser, id: Label, dry_run: bool = False) -> Removal:
    """Remove a memory, with what it came from or what rests on it. `dry_run` only lists what would go."""
    return user.forget(id, dry_run=dry_run)


@router.post("/withdraw")
def withdraw(user: RequestedUser, body: bodies.MemoryId) -> Removal:
    """Keep a message, fact or procedure out of every search, prompt and later learning, without deleting it."""
    return user.withdraw(body.id)


@router.get("/withdrawn")
def list_withdrawn(user: RequestedUser, page: Paging) -> Page[Message | Fact | Procedure]:
    """List the withdrawn messages, and any withdrawn fact or procedure that came from none, newest first."""
    return page.of(user.withdrawn()[::-1])


@router.post("/restore")
def restore(user: RequestedUser, body: bodies.MemoryId) -> Removal:
    """Undo a withdrawal, and list what came back."""
    return user.restore(body.id)
