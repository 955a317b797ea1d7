"""One memory of any kind, by its id."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from agent_memory import Fact, Message, NotFoundError, Procedure, Removal, RemovalPreview, User
from agent_memory.operations.reading import origin_of, state_of
from agent_memory.records import Kind, Note
from agent_memory.records.limits import Label, Line
from agent_memory.records.views import FactState, Origin
from agent_memory.runtime import clock
from agent_memory.server import bodies
from agent_memory.server.caller import ReadableUser, RequestedUser, TokenAccess, only
from agent_memory.server.disclosure import without_path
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
    user: RequestedUser, id: Label | None = None, session: Label | None = None, key: Line | None = None
) -> RemovalPreview:
    """Return in full what forgetting a memory, a session or a document would remove; with none named, erasing."""
    return user.preview_forget(id, session=session, key=key)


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
