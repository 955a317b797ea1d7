"""The checks on every request before its body is read, and the headers on every response."""

import logging
import re
import sys
import traceback
from collections.abc import Iterable
from urllib.parse import parse_qsl

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_memory.errors import AgentMemoryError
from agent_memory.runtime.threads import in_thread
from agent_memory.server import origins, problems, tokens
from agent_memory.server.counting import CountedBody
from agent_memory.server.problems import Refusal
from agent_memory.server.registry import TokenRegistry
from agent_memory.server.throttle import Throttle

log = logging.getLogger("agent_memory")

ACCESS = "agent_memory.access"
"""The key, in a request's scope, of what its token opens."""
LOOPBACK = ("127.0.0.1", "localhost", "::1")

_GUARDED = ("/api/", "/v1/")
_UPLOAD, _IMPORT, _COMPLETION = "/api/documents/upload", "/api/import", "/v1/chat/completions"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LASTING = {"Cache-Control": "max-age=31536000, immutable"}  # An asset's name has a hash of its content.


class Guard:
    """All of `/api` and `/v1` needs a token here, so a new route cannot be left open by mistake."""

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        *,
        hosts: Iterable[str],
        allowed_origins: frozenset[str],
        registry: TokenRegistry,
        throttle: Throttle,
    ) -> None:
        self._app, self._token, self._registry, self._throttle = app, token, registry, throttle
        self._hosts = {host.lower().strip("[]") for host in (*LOOPBACK, *hosts)}
        # Around the checks, so that a page can read why it was refused.
        self._origins, self._for_other_sites = allowed_origins, origins.opened_to(self._guarded, allowed_origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif _route(scope).startswith(_GUARDED) and Headers(scope=scope).get("origin") in self._origins:
            await self._for_other_sites(scope, receive, send)
        else:
            await self._guarded(scope, receive, send)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                lasting = message["status"] in (200, 304) and _route(scope).startswith("/assets/")
                MutableHeaders(scope=message).update(_HEADERS | _LASTING if lasting else _HEADERS)
            await send(message)

        try:
            await self._check(scope)
            if _is_read_as_json(scope):
                receive = CountedBody(receive, is_import=_route(scope) == _IMPORT)
            # This counts chunked bodies. A stated length has been refused already, in our own words.
            await RequestBodyLimitMiddleware(self._app, _body_limit(scope))(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, Refusal | AgentMemoryError):
                # Without its message, which can quote what a user said.
                frames = "".join(traceback.format_tb(error.__traceback__))
                log.error("A request failed with %s:\n%s", type(error).__name__, frames)
            if not started:
                await problems.respond(error, _route(scope))(scope, receive, send_with_headers)

    async def _check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # A page whose own name has been pointed at this machine is of the same origin, and only its Host shows it.
        if re.sub(r":\d+$", "", host).strip("[]") not in self._hosts:
            raise Refusal(400, "wrong_host", "This server does not answer to that Host. See --allow-host.")
        if _route(scope).startswith(_GUARDED):
            if headers.get("origin") not in self._origins:
                origins.require_own(headers, host)
            scope[ACCESS] = await self._access(headers)
            _check_query(scope["query_string"])
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > _body_limit(scope):
            raise Refusal(413, "too_large", problems.TOO_LARGE)

    async def _access(self, headers: Headers) -> tokens.Access:
        scheme, _, presented = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal(401, "unauthorized", "Send a token in the header Authorization: Bearer TOKEN.")
        if not (access := tokens.access_of(presented.strip(), self._token)):
            raise Refusal(401, "unauthorized", "That token is not valid on this server.")
        if access.expired:
            raise Refusal(401, "unauthorized", "That token has expired.")
        await self._throttle.count(access)
        if not access.is_main and not await in_thread(self._registry.admits, access):
            raise Refusal(401, "unauthorized", "That token has been revoked.")
        return access


def _is_read_as_json(scope: Scope) -> bool:
    says_json = "json" in Headers(scope=scope).get("content-type", "json").lower()
    return _route(scope) == _COMPLETION or (says_json and _route(scope) != _UPLOAD)


def _body_limit(scope: Scope) -> int:
    if _route(scope) == _IMPORT:  # It goes to a file as it arrives, and must take back whatever an export gave.
        return sys.maxsize if scope[ACCESS].is_main else problems.MAX_USER_IMPORT_BYTES
    return problems.MAX_COMPLETION_BYTES if _route(scope) == _COMPLETION else problems.MAX_BODY_BYTES


def _route(scope: Scope) -> str:
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def _check_query(query: bytes) -> None:
    """Refuse what could be read in two ways. Decoded leniently, different user ids would become one."""
    try:
        pairs = parse_qsl(query.decode("ascii"), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Refusal(400, "bad_request", "The query string must be percent-encoded UTF-8.") from None
    names = [name for name, _ in pairs if name != "shared"]
    if len(names) != len(set(names)):
        raise Refusal(400, "bad_request", "The query string gives a parameter more than once.")
