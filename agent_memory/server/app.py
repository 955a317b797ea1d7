"""The ASGI application: the API, the health check and the dashboard's files."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from agent_memory import AgentMemoryError, Memory
from agent_memory.server import origins, problems, tokens
from agent_memory.server.caller import ServedMemory
from agent_memory.server.description import DescribedApp
from agent_memory.server.guard import Guard
from agent_memory.server.openai import routes as openai_routes
from agent_memory.server.openai.upstream import Upstream
from agent_memory.server.registry import TokenRegistry
from agent_memory.server.routes import ROUTERS
from agent_memory.server.throttle import MAIN_RATE, USER_RATE, Throttle
from agent_memory.server.watching import Watcher

STATIC = Path(__file__).with_name("static")


@dataclass(frozen=True, slots=True)
class Health:
    status: Literal["ok"]


async def health(memory: ServedMemory) -> Health:
    """Say whether this worker can read the store. It needs no token, so it does not say why not."""
    try:
        await memory.user("health check").arevision()
    except AgentMemoryError:
        raise problems.Refusal(503, "unavailable", "The store cannot be reached.") from None
    return Health("ok")


def create_app(
    memory: Memory,
    token: str,
    *,
    allowed_hosts: Iterable[str] = (),
    allowed_origins: Iterable[str] = (),
    rate_limit: int = USER_RATE,
    main_rate_limit: int = MAIN_RATE,
    upstream: Upstream | None = None,
) -> FastAPI:
    """Return the API and the dashboard for `memory`, which stays yours to close.

    `token` opens every user. Requests must be addressed to loopback or to a name in `allowed_hosts`. Other sites'
    pages can call it only from `allowed_origins`. `rate_limit` is how many requests a minute each user's token may
    make, and `main_rate_limit` how many `token` may; 0 is no limit. `/v1` relays to `upstream`, or else to the
    provider that the environment names.
    """
    app = DescribedApp(
        title="agent-memory",
        summary="A lasting memory of each user for LLM agents.",
        version=version("agent-memory"),
        # The stock pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Its spans and logs would carry user ids and the values that failed validation.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.memory, app.state.token, app.state.stopping = memory, tokens.checked(token), False
    app.state.registry = registry = TokenRegistry(memory, token)
    app.state.watcher = Watcher(memory, registry)
    app.add_middleware(
        Guard,
        token=token,
        hosts=tuple(allowed_hosts),
        allowed_origins=origins.checked(allowed_origins),
        registry=registry,
        throttle=Throttle(rate_limit, main_rate_limit),
    )
    problems.install(app)
    openai_routes.install(app, memory, token, upstream)
    bearer = Depends(HTTPBearer(auto_error=False))  # For the OpenAPI document: the guard does the checking.
    for router in ROUTERS:
        app.include_router(router, prefix="/api", dependencies=[bearer], responses=problems.DOCUMENTED)
    app.get("/health", tags=["server"], responses={503: {"model": problems.Problem}})(health)
    app.frontend("/", directory=STATIC, fallback=None)
    return app
