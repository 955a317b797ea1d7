"""Who the caller is, which users, agents and shared memories there are, and one memory as a whole."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

from agent_memory import Removal, Status
from agent_memory.server import bodies
from agent_memory.server.caller import RequestedUser, ServedMemory, TokenAccess, only
from agent_memory.server.paging import Page, Paging
from agent_memory.server.routing import router_for
from agent_memory.storage import LEARN

router = router_for("users")

Contains = Annotated[str, Query(description="In any case. Spaces around it are ignored.")]


@dataclass(frozen=True, slots=True)
class CallerInfo:
    """What the token opens, and what the server can do. For the main token, `user` is null."""

    user: str | None
    agent: str | None
    shared: tuple[str, ...]
    can_chat: bool
    context_tokens: int
    buffer_tokens: int


@router.get("/me")
async def get_caller(memory: ServedMemory, access: TokenAccess) -> CallerInfo:
    """Say what this token opens, and whether the server can chat."""
    chat = memory.chat_settings
    return CallerInfo(
        access.user, access.agent, access.shared, memory.can_chat, chat.context_tokens, chat.buffer_tokens
    )


@router.get("/users")
def list_users(memory: ServedMemory, access: TokenAccess, page: Paging, contains: Contains = "") -> Page[str]:
    """List the ids of the users who have anything stored. A user's token lists only that user."""
    return page.of(containing(memory.users() if access.user is None else [access.user], contains))


@router.get("/shared")
def list_shared_memories(memory: ServedMemory, access: TokenAccess, page: Paging, contains: Contains = "") -> Page[str]:
    """List the names of the shared memories that have anything stored. A user's token lists those it was given."""
    return page.of(containing(memory.shared_names() if access.is_main else sorted(access.shared), contains))


def containing(names: list[str], text: str) -> list[str]:
    """A name that is the whole text comes first, so that it is on the first page."""
    if not (wanted := text.strip().casefold()):
        return names
    found = [name for name in names if wanted in name.casefold()]
    return sorted(found, key=lambda name: (name != text, name != text.strip(), name.casefold() != wanted))


@router.get("/agents")
def list_agents(user: RequestedUser, page: Paging) -> Page[str]:
    """List the agents that have recorded anything for the user. An agent sees only itself."""
    return page.of(user.agents())


@router.delete("/users", dependencies=[only("dry_run")])
def erase(user: RequestedUser, dry_run: bool = False) -> Removal:
    """Remove a user or a shared memory whole. With an agent, remove only what that agent recorded."""
    return user.erase(dry_run=dry_run)


@router.get("/status")
def get_status(user: RequestedUser) -> Status:
    """Count what a user's memory holds, and what waits to be learned from."""
    return user.status()


@router.post("/jobs/retry")
def retry_jobs(memory: ServedMemory, user: RequestedUser) -> Status:
    """Try a user's failing work now, even if the background has given it up, and return the status after that."""
    status = user.status()
    memory._worker.retry(user._store.key, [each.job for each in status.jobs] + ([LEARN] if status.failed else []))
    return user.status()


@router.put("/timezone", status_code=204)
def set_timezone(user: RequestedUser, body: bodies.Timezone) -> None:
    """Set the zone in which the user's dates are read and shown."""
    user.set_timezone(body.name)
