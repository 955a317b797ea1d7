"""What a request says to the memory. All else in it is the upstream's to read, and to refuse."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from pydantic import ValidationError

from agent_memory.records import limits
from agent_memory.server.bodies import Body, Many
from agent_memory.server.problems import Refusal
from agent_memory.server.tokens import Access

HEADERS = {"x-memory-session": "session", "x-memory-agent": "agent", "x-memory-store": "store"}
"""For clients that can add a header, but not a field."""


class Options(Body):
    """The request's `memory` field, which the upstream never sees."""

    session: limits.Label | None = None
    agent: limits.Label | None = None
    shared: Many[limits.Label] | None = None
    where: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    store: bool = True


@dataclass(frozen=True)
class ChatRequest:
    body: dict[str, Any]
    user_id: str
    options: Options
    is_retry: bool
    """Whether one of OpenAI's clients says that it has sent this before."""


def read(raw: bytes, headers: Mapping[str, str], access: Access) -> ChatRequest:
    try:
        body = json.loads(raw)
    except (ValueError, RecursionError):
        raise _bad("The body cannot be read as JSON in UTF-8.") from None
    messages = body.get("messages") if isinstance(body, dict) else None
    if not (messages and isinstance(messages, list) and all(isinstance(message, dict) for message in messages)):
        raise _bad("`messages` must be a list of one or more objects.")
    is_retry = headers.get("x-stainless-retry-count", "0") != "0"
    return ChatRequest(body, _user_id(body, access), _options(body.pop("memory", None), headers), is_retry)


def _user_id(body: Mapping[str, Any], access: Access) -> str:
    # A `safety_identifier` is commonly a hash of the id, so it names the user only if nothing else does.
    given = (body.get("user"), access.user, body.get("safety_identifier"))
    if (user_id := next((each for each in given if each not in (None, "")), None)) is None:
        raise Refusal(
            400, "no_user", "The request names no user. Nothing was stored. Set `user`, or use a user's own token."
        )
    return limits.user_id(user_id)


def _options(field: object, headers: Mapping[str, str]) -> Options:
    if not isinstance(field, dict | None):
        raise _bad("`memory` must be an object.")
    # A misspelt X-Memory-Store must not pass for a turn that leaves no trace.
    if unknown := [name for name in headers if name.startswith("x-memory-") and name not in HEADERS]:
        raise _bad(f"The header {unknown[0][:100]} is not one of {', '.join(HEADERS)}.")
    try:
        named = {
            key: unquote_to_bytes(headers[name].encode("latin-1")).decode()
            for name, key in HEADERS.items()
            if name in headers
        }
        in_headers, in_body = Options.model_validate(named), Options.model_validate(field or {})
    except UnicodeDecodeError:
        raise _bad("A header of the memory's must be percent-encoded UTF-8.") from None
    except ValidationError as error:
        cause = error.errors()[0]
        where = ".".join(str(part)[:100] for part in ("memory", *cause["loc"]))
        raise _bad(f"{where}: {cause['msg'].removeprefix('Value error, ').partition('. Nothing')[0]}.") from None
    merged = in_headers.model_dump(exclude_unset=True) | in_body.model_dump(exclude_unset=True, exclude_none=True)
    return in_body.model_copy(update=merged | {"store": in_headers.store and in_body.store})


def _bad(cause: str) -> Refusal:
    return Refusal(400, "invalid", f"{cause} Nothing was stored.")
