"""The routes under `/v1`. OpenAI documents them, so our OpenAPI document leaves them out."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import cached_property, partial
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request, Response

from agent_memory.memory import Memory
from agent_memory.runtime.threads import in_thread
from agent_memory.server import tokens
from agent_memory.server.caller import TokenAccess, handle_for
from agent_memory.server.openai import request as requests
from agent_memory.server.openai.learners import Learners
from agent_memory.server.openai.relay import Relay
from agent_memory.server.openai.turn import ToolRounds, Turn
from agent_memory.server.openai.upstream import Connections, NoLoops, Upstream
from agent_memory.server.problems import Refusal


class Endpoint:
    def __init__(self, memory: Memory, token: str, upstream: Upstream | None) -> None:
        self._memory, self._token, self._given = memory, token, upstream
        self._environment = dict(os.environ)
        self._rounds = ToolRounds()
        self.connections = Connections()

    @cached_property
    def _upstream(self) -> Upstream:
        """It is checked at first use, so that a server with no use for these routes starts whatever is set."""
        if not (upstream := self._given or Upstream.from_environment(self._environment)):
            cause = "This server has no upstream. Start it with OPENAI_API_KEY or OPENAI_BASE_URL, or with --upstream."
        elif upstream.api_key and tokens.access_of(upstream.api_key, self._token):
            cause = "The upstream's key is a token of this very server. Start it with the provider's key and URL."
        else:
            return upstream
        raise Refusal(409, "not_configured", f"{cause} Nothing was stored.")

    @cached_property
    def _learners(self) -> Learners:
        return Learners(self._memory._models, self._upstream, is_default=self._given is None)

    async def complete(self, request: Request, access: TokenAccess) -> Response:
        # Not `request.body()`, which would keep a copy of every image until the reply has ended.
        pieces = [piece async for piece in request.stream()]

        def begin() -> Turn:
            asked = requests.read(b"".join(pieces), request.headers, access)
            user = handle_for(
                self._memory, access, asked.user_id, agent=asked.options.agent, shared=asked.options.shared
            )
            return Turn(user, asked, self._learners, self._rounds)

        turn = await in_thread(begin)
        return self._relay(request, "/chat/completions", turn)

    async def models(self, request: Request) -> Response:
        return self._relay(request, "/models")

    async def model(self, request: Request, name: str) -> Response:
        if {"", ".", ".."} & set(name.replace("\\", "/").split("/")):
            raise Refusal(404, "not_found", "No model has that name.")
        return self._relay(request, f"/models/{quote(name, safe=':@')}")

    def _relay(self, request: Request, path: str, turn: Turn | None = None) -> Relay:
        call = partial(self.connections.send, self._upstream, path, turn.body if turn else None, request.headers)
        return Relay(self._upstream, call, turn)


def install(app: FastAPI, memory: Memory, token: str, upstream: Upstream | None) -> None:
    """Add the routes. Call it after the guard is added."""
    endpoint = Endpoint(memory, token, upstream)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(endpoint.connections):
            yield

    router = APIRouter(prefix="/v1", include_in_schema=False, lifespan=lifespan)
    router.post("/chat/completions")(endpoint.complete)
    router.get("/models")(endpoint.models)
    router.get("/models/{name:path}")(endpoint.model)
    app.include_router(router)
    app.add_middleware(NoLoops, mark=endpoint.connections.mark)
