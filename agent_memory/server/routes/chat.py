"""Chat, whole or streamed."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated

from fastapi import Depends
from fastapi.sse import EventSourceResponse, ServerSentEvent

from agent_memory import AgentMemoryError, Reply
from agent_memory.chat.stream import AsyncStream
from agent_memory.server import bodies, problems
from agent_memory.server.caller import RequestedUser
from agent_memory.server.routing import router_for

router = router_for("chat")


@router.post("/chat")
async def chat(user: RequestedUser, body: bodies.ChatMessage) -> Reply:
    """Store the message, and answer it from the user's memory."""
    return await user.achat(**dict(body))


async def _started(user: RequestedUser, body: bodies.ChatMessage) -> AsyncIterator[tuple[str, AsyncStream]]:
    """Wait for the first piece before the response starts, so that a failure up to then has its own status."""
    async with aclosing(user.astream(**dict(body))) as stream:
        yield await anext(stream), stream


@router.post("/chat/stream", response_class=EventSourceResponse)
async def stream_chat(started: Annotated[tuple[str, AsyncStream], Depends(_started)]) -> AsyncIterator[ServerSentEvent]:
    """Answer in `piece` events, each a JSON string, and end with one `reply` or one `error`."""
    first, stream = started
    yield ServerSentEvent(event="piece", data=first)
    try:
        async for piece in stream:
            yield ServerSentEvent(event="piece", data=piece)
    except AgentMemoryError as error:
        yield ServerSentEvent(event="error", data=problems.explain(error)[1])
    else:
        yield ServerSentEvent(event="reply", data=stream.reply)
