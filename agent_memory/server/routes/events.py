"""A stream of the changes to a user's memory."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from agent_memory import AgentMemoryError, Retrieval, Status
from agent_memory.operations import staleness
from agent_memory.server import problems
from agent_memory.server.caller import RequestedUser, TokenAccess
from agent_memory.server.routing import router_for

router = router_for("events")

_HOUR = 3600


@dataclass(frozen=True, slots=True)
class Removed:
    """Some text is no longer to be shown. With `erased`, none is."""

    erased: bool


def _removed(before: Status, after: Status) -> Removed | None:
    old, new = staleness.parse(before.revision), staleness.parse(after.revision)
    return Removed(erased=old.life != new.life) if old.life and old.epoch != new.epoch else None


@router.get("/events", response_class=EventSourceResponse)
async def stream_events(
    request: Request,
    user: RequestedUser,
    access: TokenAccess,
    seconds: Annotated[float, Query(ge=0, le=_HOUR, description="How long to listen.")] = _HOUR,
) -> AsyncIterator[ServerSentEvent]:
    """Send `status` now and after any process writes, `retrieval` for each search, and `error` if the store fails.

    After a forget, a withdrawal or an erasure, `removed` comes before the `status`, so that a view can drop its text.
    """
    state, deadline = request.app.state, time.monotonic() + seconds
    told: Status | AgentMemoryError | None = None
    last: Status | None = None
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
            if last and (removed := _removed(last, status)):
                yield ServerSentEvent(event="removed", data=removed)
            if status != told:
                yield ServerSentEvent(event="status", data=status)
            for retrieval in retrievals:
                if known is not None and retrieval not in known:
                    yield ServerSentEvent(event="retrieval", data=retrieval)
            told, last, known = status, status, set(retrievals)
