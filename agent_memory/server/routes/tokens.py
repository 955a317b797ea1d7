"""Users' tokens. Only the main token can make, list or revoke them."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from agent_memory import SharedMemory, User
from agent_memory.server import bodies
from agent_memory.server.caller import RequestedUser, TokenAccess
from agent_memory.server.paging import Page, Paging
from agent_memory.server.problems import Refusal
from agent_memory.server.registry import TokenRegistry
from agent_memory.server.routing import router_for
from agent_memory.storage.tokens import TokenInfo

router = router_for("tokens")


@dataclass(frozen=True, slots=True)
class NewToken:
    """`token` is shown only now. `info.id` names it in the user's list."""

    token: str
    info: TokenInfo


async def _registry(request: Request, access: TokenAccess) -> TokenRegistry:
    if not access.is_main:
        raise Refusal(403, "forbidden", "Only the main token can make, list or revoke tokens.")
    registry: TokenRegistry = request.app.state.registry
    return registry


async def _holder(user: RequestedUser) -> User:
    if isinstance(user, SharedMemory):
        raise Refusal(422, "invalid", "A token belongs to a user. Give `user`, and name shared memories in `shared`.")
    return user


Registry = Annotated[TokenRegistry, Depends(_registry)]
Holder = Annotated[User, Depends(_holder)]


@router.post("/tokens")
def make_token(registry: Registry, user: Holder, body: bodies.TokenRequest | None = None) -> NewToken:
    """Make a token that opens only this user. Its `agent` and `shared` are the body's, or else the query's."""
    asked = body or bodies.TokenRequest(ttl=None, agent=None, shared=None)
    shared = user.shared if asked.shared is None else asked.shared
    return NewToken(*registry.issue(user.id, ttl=asked.ttl, agent=asked.agent or user.agent, shared=shared))


@router.get("/tokens")
def list_tokens(registry: Registry, user: Holder, page: Paging) -> Page[TokenInfo]:
    """List the user's tokens that still work, of every agent, newest first."""
    return page.holding(*registry.live(user.id, page.offset, page.limit))


@router.post("/tokens/revoke", status_code=204)
def revoke_tokens(registry: Registry, user: Holder, body: bodies.Revocation) -> None:
    """Revoke one of the user's tokens or all of them, on every worker. Their streams of events end."""
    if body.id is not None:
        registry.revoke(user.id, body.id)
    elif body.token is not None:
        registry.revoke_token(user.id, body.token)
    else:
        registry.revoke_all(user.id)
