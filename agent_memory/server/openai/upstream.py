"""The provider behind the endpoint: its address, its key, and what may cross in each direction."""

import asyncio
import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import httpx
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from agent_memory.errors import ConfigurationError
from agent_memory.providers.clients import OPENAI_URL
from agent_memory.providers.models import OPENROUTER_URL
from agent_memory.server import problems
from agent_memory.server.problems import Refusal

# A reasoning model can be silent for minutes. OpenAI's own clients wait this long.
TIMEOUT = httpx.Timeout(600, connect=10)

_VIA = "x-agent-memory-via"
_TO_UPSTREAM = re.compile(r"(openai|anthropic)-beta|idempotency-key|x-client-request-id|http-referer|x-title")
_TO_CLIENT = re.compile(
    r"content-type|retry-after(-ms)?|x-should-retry|(x-|apim-)?request-id|x-ratelimit-.*"
    r"|openai-(processing-ms|version|model)"
)
_SHORTEST_KEY = 8  # Local servers take a placeholder, such as "none", which is also a word.
_HIDDEN = b"[the server's key]"
_WORD = re.compile(rb"[\w*-]+(?:(?:\.{3,}|\xe2\x80\xa6)[\w*-]+)*")
_MASK = re.compile(rb"\*{2,}|\.{3,}|\xe2\x80\xa6")


@dataclass(frozen=True)
class Upstream:
    """An OpenAI-compatible API, by its base URL, such as `https://api.openai.com/v1`."""

    url: str
    api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url)
        except (httpx.InvalidURL, TypeError):
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigurationError("The upstream must be a URL such as https://api.openai.com/v1.")
        if self.api_key and not re.fullmatch(r"[!-~]+", self.api_key):
            raise ConfigurationError("The upstream's key must be printable ASCII with no spaces.")

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self | None:
        for name, default in (("OPENAI", OPENAI_URL), ("OPENROUTER", OPENROUTER_URL)):
            key, url = (environment.get(f"{name}_{part}", "").strip() for part in ("API_KEY", "BASE_URL"))
            if key or url:
                return cls(url or default, key or None)
        return None

    @classmethod
    def at(cls, url: str) -> Self:
        """Take the key from the environment. One that is set for another address is held back."""
        usual = cls.from_environment()
        key = usual.api_key if usual and usual.url.rstrip("/") == url.rstrip("/") else None
        return cls(url, os.environ.get("AGENT_MEMORY_UPSTREAM_KEY", "").strip() or key)

    def address(self, path: str) -> httpx.URL:
        base = httpx.URL(self.url)
        start, mark, query = base.raw_path.partition(b"?")
        return base.copy_with(raw_path=start.rstrip(b"/") + path.encode() + mark + query)

    def without_key(self, data: bytes, *, is_error: bool) -> bytes:
        """Take the key out of what the upstream sent. An error may quote its two ends, as `sk-abc***wxyz`."""
        key = (self.api_key or "").encode()
        if len(key) < _SHORTEST_KEY:
            return data

        def quotes_key(word: bytes) -> bool:
            first, *rest = _MASK.split(word)
            if rest:
                return (len(first) > 2 and key.startswith(first)) or (len(rest[-1]) > 2 and key.endswith(rest[-1]))
            is_an_end = key.startswith(word) or key.endswith(word)
            return is_an_end and len(word) > 3 and not (word.isalpha() and word.islower())

        data = data.replace(key, _HIDDEN)
        return _WORD.sub(lambda word: _HIDDEN if quotes_key(word[0]) else word[0], data) if is_error else data

    def headers_for_client(self, response: httpx.Response) -> list[tuple[bytes, bytes]]:
        given = ((name.lower(), value) for name, value in response.headers.raw)
        kept = ((name, value) for name, value in given if _TO_CLIENT.fullmatch(name.decode("latin-1")))
        return [(name, self.without_key(value, is_error=False)) for name, value in kept]


class Connections:
    """The calls of one server to its upstream."""

    def __init__(self) -> None:
        self.mark = secrets.token_hex(8)
        """What this server's calls carry, so that it knows one that comes back to it."""
        self._open: tuple[asyncio.AbstractEventLoop, httpx.AsyncClient] | None = None

    async def send(self, upstream: Upstream, path: str, body: bytes | None, asked: Headers) -> httpx.Response:
        """Return the response once its headers have come. The caller closes it."""
        headers = {name: value.encode("latin-1") for name, value in asked.items() if _TO_UPSTREAM.fullmatch(name)}
        headers[_VIA] = " ".join([*asked.getlist(_VIA), self.mark]).encode("latin-1")
        headers |= {"authorization": f"Bearer {upstream.api_key}".encode()} if upstream.api_key else {}
        headers |= {"content-type": b"application/json"} if body else {}
        # Not the client's `build_request`, which would add the cookies that another user's call was given.
        request = httpx.Request(
            "POST" if body else "GET",
            upstream.address(path),
            content=body,
            headers=[(name.encode(), value) for name, value in {"user-agent": b"agent-memory", **headers}.items()],
            extensions={"timeout": TIMEOUT.as_dict()},
        )
        return await self._client().send(request, stream=True)

    def _client(self) -> httpx.AsyncClient:
        # Connections belong to a loop, and a test client starts one for each request.
        loop = asyncio.get_running_loop()
        if not self._open or self._open[0] is not loop:
            self._open = (
                loop,
                httpx.AsyncClient(limits=httpx.Limits(max_connections=None, max_keepalive_connections=20)),
            )
        return self._open[1]

    async def aclose(self) -> None:
        if self._open and self._open[0] is asyncio.get_running_loop():
            await self._open[1].aclose()
        self._open = None


class NoLoops:
    """Refuses a call that this server made. It runs before the guard, which would blame the upstream's key."""

    def __init__(self, app: ASGIApp, mark: str) -> None:
        self._app, self._mark = app, mark

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._mark in Headers(scope=scope).get(_VIA, ""):
            detail = "The upstream is this very server. Set its OPENAI_BASE_URL, or --upstream, to the provider's URL."
            return await problems.respond_as_openai(Refusal(508, "upstream_loop", detail))(scope, receive, send)
        await self._app(scope, receive, send)


def failure(error: httpx.HTTPError, outcome: str) -> Refusal:
    """Name only the kind of error, since its message can hold the upstream's address."""
    if isinstance(error, httpx.TimeoutException):
        return Refusal(504, "upstream_timeout", f"The upstream did not answer in time. {outcome}")
    return Refusal(502, "upstream_failed", f"The call to the upstream failed ({type(error).__name__}). {outcome}")
