"""What routes are given: the store, what the token opens, and the memory that is asked about.

These are coroutines because FastAPI would send each plain function to a thread.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from agent_memory import Memory, SharedMemory, User
from agent_memory.records import limits
from agent_memory.server.guard import ACCESS
from agent_memory.server.problems import Refusal
from agent_memory.server.tokens import Access

_WHOSE = ("user", "agent", "shared", "shared_memory")


def handle_for(
    memory: Memory, access: Access, user_id: str, *, agent: str | None = None, shared: Sequence[str] | None = None
) -> User:
    """Return the handle through which a token uses a user's memory, or refuse what the token does not open.

    `agent` and `shared` are what the request asks for. Left out, they are the token's own.
    """
    if not access.is_main and user_id != access.user:
        raise Refusal(403, "forbidden", "This token is limited to another user.")
    if access.agent is not None and agent not in (None, access.agent):
        raise Refusal(403, "forbidden", "This token is limited to another agent.")
    _require_given(access, shared or ())
    return memory.user(
        user_id, agent=access.agent if agent is None else agent, shared=access.shared if shared is None else shared
    )


def _require_given(access: Access, names: Sequence[str]) -> None:
    """The store is not asked, so the answer is the same whether or not they exist."""
    if not access.is_main and not set(names) <= set(access.shared):
        raise Refusal(403, "forbidden", "This token was not given that shared memory.")


def may_write(access: Access, handle: User) -> bool:
    return access.is_main or not isinstance(handle, SharedMemory)


async def _memory(request: Request) -> Memory:
    memory: Memory = request.app.state.memory
    return memory


async def _access(request: Request) -> Access:
    access: Access = request.scope[ACCESS]
    return access


ServedMemory = Annotated[Memory, Depends(_memory)]
TokenAccess = Annotated[Access, Depends(_access)]


async def _readable(
    request: Request,
    # Not in the path, where browsers and proxies rewrite ids such as ".." and "a//b" even when they are escaped.
    user: Annotated[limits.UserId | None, Query(description="The user's id: any string, compared exactly.")] = None,
    agent: Annotated[
        limits.Label | None, Query(description="See and record as this agent. By default, as the token's.")
    ] = None,
    shared: Annotated[
        list[limits.Label] | None,
        Query(description="A shared memory to recall from too. Repeatable. By default, those of the token."),
    ] = None,
    shared_memory: Annotated[
        limits.Label | None, Query(description="In place of `user`: act on the shared memory with this name.")
    ] = None,
) -> AsyncIterator[User]:
    memory, access = await _memory(request), await _access(request)
    handle: User
    if user is not None and shared_memory is None:
        handle = handle_for(memory, access, user, agent=agent, shared=shared)
    elif shared_memory is not None and (user, agent, shared) == (None, None, None):
        _require_given(access, [shared_memory])
        handle = memory.shared(shared_memory)
    else:
        raise Refusal(
            422,
            "invalid",
            "Say whose memory in the query: `user`, with any `agent` and `shared`, or else `shared_memory` alone. "
            "Nothing was changed.",
        )
    try:
        yield handle
    finally:
        if request.method != "GET":
            request.app.state.watcher.expect_news(handle)


ReadableUser = Annotated[User, Depends(_readable)]
"""For the few routes at which a user's token may name a shared memory that it was given."""


async def _requested(handle: ReadableUser, access: TokenAccess) -> User:
    if not may_write(access, handle):
        raise Refusal(403, "forbidden", "A user's token can only search a shared memory and read what it holds.")
    return handle


RequestedUser = Annotated[User, Depends(_requested)]


def file_type(request: Request) -> str:
    """Return the content type of a body that must be a file, and refuse a form."""
    if (kind := request.headers.get("content-type", "").lower()).startswith("multipart/"):
        raise Refusal(422, "invalid", "Send the file itself as the body, not in a form. Nothing was changed.")
    return kind


def only(*names: str) -> Any:
    """Refuse any other input to a route that removes things, where a misplaced `dry_run` must not pass unseen."""
    names = (*_WHOSE, *names)

    async def check(request: Request) -> None:
        if set(request.query_params) - set(names) or await request.body():
            raise Refusal(422, "invalid", f"This takes only {', '.join(names)}, in the query. Nothing was removed.")

    return Depends(check)
