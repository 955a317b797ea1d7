"""Listening on a port, until a signal says to stop."""

import os
import socket
from types import FrameType

import uvicorn
from fastapi import FastAPI

from agent_memory.errors import ConfigurationError

_GRACE_SECONDS = 10
# Longer than the minute for which proxies commonly keep an idle connection, so that they never reuse a closed one.
_IDLE_SECONDS = 75


def listen(host: str, port: int) -> socket.socket:
    """Take the port. Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else error
        raise ConfigurationError(f"Cannot listen on {host}, port {port}: {cause}. Try another --port.") from error
    # asyncio does this only for sockets of its own making; without it, each reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches a listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    """It keeps no access log, because a URL names a user."""

    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_level="warning",
                access_log=False,
                server_header=False,
                ws="none",
                timeout_keep_alive=_IDLE_SECONDS,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
        )
        self._state = app.state

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Stop without raising the signal again, so that the caller goes on to close its store."""
        self.force_exit = self.should_exit
        self.stop()

    def stop(self) -> None:
        # uvicorn waits for responses to end, which a stream of events does only when it is told.
        self.should_exit = self._state.stopping = True
