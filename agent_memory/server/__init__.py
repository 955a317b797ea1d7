"""The HTTP API and the dashboard. They need the `server` extra."""

from agent_memory.errors import ConfigurationError

try:
    import fastapi  # noqa: F401
    import itsdangerous  # noqa: F401
    import throttled  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise ConfigurationError(
        "The server needs the server extra. In agent-memory's folder, run: pip install '.[server]'"
    ) from error

from agent_memory.server.app import create_app
from agent_memory.server.openai.upstream import Upstream
from agent_memory.server.tokens import user_token

__all__ = ["Upstream", "create_app", "user_token"]
