"""Passing the upstream's response to the client as it comes, and hanging up on the upstream if the client leaves."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing

import httpx
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agent_memory.errors import AgentMemoryError
from agent_memory.runtime.threads import in_thread
from agent_memory.server import problems
from agent_memory.server.openai.completion import Completion, events
from agent_memory.server.openai.turn import Turn
from agent_memory.server.openai.upstream import Upstream, failure
from agent_memory.server.problems import Refusal

log = logging.getLogger("agent_memory")


class Relay(Response):
    """The response to one call. With a `turn`, the reply is on disk before the client can know that it is whole."""

    def __init__(
        self, upstream: Upstream, call: Callable[[], Awaitable[httpx.Response]], turn: Turn | None = None
    ) -> None:
        super().__init__()
        self._upstream, self._call, self._turn = upstream, call, turn
        self._completion = Completion(turn.choices if turn else 1)
        self._outcome = (
            "The user's message was stored; send it again to retry." if turn and turn.stores else "Try again."
        )
        self._to_do: list[Callable[[Completion], None]] = [turn.run.end] if turn else []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        relaying, leaving = asyncio.create_task(self._relay(send)), asyncio.create_task(_until_gone(receive))
        try:
            await asyncio.wait([relaying, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            relaying.cancel()
            leaving.cancel()
            await asyncio.wait([relaying, leaving])
            await self._record()
        if not relaying.cancelled():
            relaying.result()

    async def _relay(self, send: Send) -> None:
        try:
            async with aclosing(await self._call()) as response:
                if 300 <= response.status_code < 400:
                    detail = "The upstream answered with a redirect, which is not followed. Set it to its final URL."
                    raise Refusal(502, "upstream_redirect", f"{detail} {self._outcome}")
                if response.is_success and self._turn:
                    self._to_do.insert(0, self._turn.finish)
                is_stream = response.is_success and "text/event-stream" in response.headers.get("content-type", "")
                await (self._stream if is_stream else self._whole)(response, send)
        except httpx.HTTPError as error:
            raise failure(error, self._outcome) from None

    async def _whole(self, response: httpx.Response, send: Send) -> None:
        body = await response.aread()
        is_error = not response.is_success or self._completion.take_body(body)
        await self._record()
        body = self._upstream.without_key(body, is_error=is_error)
        await self._start(response, send, (b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.body", "body": body})

    async def _stream(self, response: httpx.Response, send: Send) -> None:
        await self._start(response, send, (b"x-accel-buffering", b"no"))
        completion, ending = self._completion, b""
        try:
            async for event in events(response.aiter_bytes()):
                is_error = completion.take_event(event)
                if completion.is_whole:  # Usage can come after the last choice has ended.
                    await self._record(leaving=0 if completion.ended else 1)
                body = self._upstream.without_key(event, is_error=is_error)
                await send({"type": "http.response.body", "body": body, "more_body": True})
        except httpx.HTTPError as error:
            if not completion.is_whole:
                ending = b"data: %b\n\n" % bytes(problems.respond_as_openai(failure(error, self._outcome)).body)
        await self._record()
        await send({"type": "http.response.body", "body": ending})

    async def _start(self, response: httpx.Response, send: Send, header: tuple[bytes, bytes]) -> None:
        headers = [*self._upstream.headers_for_client(response), header]
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})

    async def _record(self, *, leaving: int = 0) -> None:
        """Do what is left to do with the reply, but for the last `leaving` steps. A client that leaves stops none."""
        if steps := self._to_do[: max(0, len(self._to_do) - leaving)]:
            del self._to_do[: len(steps)]
            await asyncio.shield(in_thread(_attempt, steps, self._completion))


def _attempt(steps: list[Callable[[Completion], None]], completion: Completion) -> None:
    for step in steps:
        try:
            step(completion)
        except AgentMemoryError as error:
            # The reply is paid for, and the client's next request brings it back.
            log.warning("A reply was passed on, but could not be recorded (%s).", type(error).__name__)


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
