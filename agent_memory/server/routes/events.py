"""A stream of the changes to a user's memory."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from agent_memory import AgentMemoryError, Retrieval, Status
from agent_memory.server import problems
from agent_memory.server.caller import RequestedUser, TokenAccess
from agent_memory.server.routing import router_for

router = router_for("events")

_HOUR = 3600


@router.get("/events", response_class=EventSourceResponse)
async def stream_events(
    request: Request,
    user: RequestedUser,
    access: TokenAccess,
    seconds: Annotated[float, Query(ge=0, le=_HOUR, description="How long to listen.")] = _HOUR,
) -> AsyncIterator[ServerSentEvent]:
    """Send `status` now and after any process writes, `retrieval` for each search, and `error` if the store fails."""
    state, deadline = request.app.state, time.monotonic() + seconds
    told: Status | AgentMemoryError | None = None
    known: set[Retrieval] | None = None
    readings = state.watcher.follow(user, access, lambda: state.stopping or time.monotonic() >= deadline)
    async with aclosing(readings):
        async for reading in readings:
            if isinstance(reading, AgentMemoryError):
                if not isinstance(told, AgentMemoryError):
                    yield ServerSentEvent(event="error", data=problems.explain(reading)[1])
                told = reading
                continue
            status, retrievals = reading
            if status != told:
                yield ServerSentEvent(event="status", data=status)
            for retrieval in retrievals:
                if known is not None and retrieval not in known:
                    yield ServerSentEvent(event="retrieval", data=retrieval)
            told, known = status, set(retrievals)
