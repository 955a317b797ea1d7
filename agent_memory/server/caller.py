"""What routes are given: the store, what the token opens, and the user who is asked about.

These are coroutines because FastAPI would send each plain function to a thread.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from agent_memory import Memory, User
from agent_memory.records import limits
from agent_memory.server.guard import ACCESS
from agent_memory.server.problems import Refusal
from agent_memory.server.tokens import Access


def handle_for(
    memory: Memory, access: Access, user_id: str, *, agent: str | None = None, shared: Sequence[str] | None = None
) -> User:
    """Return the handle through which a token uses a user's memory, or refuse what the token does not open.

    `agent` and `shared` are what the request asks for. Left out, they are the token's own.
    """
    if not access.is_main:
        if user_id != access.user:
            raise Refusal(403, "forbidden", "This token is limited to another user.")
        if access.agent is not None and agent not in (None, access.agent):
            raise Refusal(403, "forbidden", "This token is limited to another agent.")
        if not set(shared or ()) <= set(access.shared):
            raise Refusal(403, "forbidden", "This token was not given that shared memory.")
    return memory.user(
        user_id, agent=access.agent if agent is None else agent, shared=access.shared if shared is None else shared
    )


async def _memory(request: Request) -> Memory:
    memory: Memory = request.app.state.memory
    return memory


async def _access(request: Request) -> Access:
    access: Access = request.scope[ACCESS]
    return access


async def _user(
    request: Request,
    # Not in the path, where browsers and proxies rewrite ids such as ".." and "a//b" even when they are escaped.
    user: Annotated[limits.UserId, Query(description="The user's id: any string, compared exactly.")],
) -> AsyncIterator[User]:
    handle = handle_for(await _memory(request), await _access(request), user)
    try:
        yield handle
    finally:
        if request.method != "GET":
            request.app.state.watcher.expect_news(user)


def only(*names: str) -> Any:
    """Refuse any other input to a route that removes things, where a misplaced `dry_run` must not pass unseen."""

    async def check(request: Request) -> None:
        if set(request.query_params) - set(names) or await request.body():
            raise Refusal(422, "invalid", f"This takes only {', '.join(names)}, in the query. Nothing was removed.")

    return Depends(check)


ServedMemory = Annotated[Memory, Depends(_memory)]
TokenAccess = Annotated[Access, Depends(_access)]
RequestedUser = Annotated[User, Depends(_user)]
