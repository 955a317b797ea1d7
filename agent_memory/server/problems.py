"""Every failure as one shape of JSON, with the status that fits its cause."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from agent_memory import errors
from agent_memory.server.counting import TooManyValues

MAX_BODY_BYTES = 8 * 2**20
MAX_USER_IMPORT_BYTES = 128 * 2**20
MAX_COMPLETION_BYTES = 128 * 2**20
"""A client resends every photo of its conversation at each turn, in Base64."""
TOO_LARGE = (
    "The request's body is too large. Nothing was changed. "
    f"The limit is {MAX_BODY_BYTES:,} bytes under /api, and {MAX_COMPLETION_BYTES:,} for a chat completion. "
    f"An import may have {MAX_USER_IMPORT_BYTES:,} bytes with a user's token, and any size with the main one."
)
_MOST_CAUSES = 5


@dataclass(frozen=True, slots=True)
class Problem:
    """`error` is a fixed word for programs; `detail` says what happened, what was stored, and what to do."""

    error: str
    detail: str


class Refusal(Exception):
    """A request that is turned down before it reaches the library."""

    def __init__(self, status: int, error: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.problem, self.headers = status, Problem(error, detail), headers


# Subclasses come before their bases.
_LIBRARY: list[tuple[type[errors.AgentMemoryError], int, str]] = [
    (errors.LimitError, 413, "too_large"),
    (errors.ConflictError, 409, "conflict"),
    (errors.InvalidInputError, 422, "invalid"),
    (errors.NotFoundError, 404, "not_found"),
    (errors.ModelError, 502, "model_failed"),
    (errors.EmbeddingError, 502, "embedder_failed"),
    (errors.EmbedderMismatchError, 503, "unavailable"),
    # Not 503: no retry helps a server that has no model, and a load balancer would take it for broken.
    (errors.ConfigurationError, 409, "not_configured"),
    (errors.ReadOnlyStoreError, 409, "read_only"),
    (errors.AgentMemoryError, 503, "unavailable"),
]

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for status, description in {
        400: "The request cannot be read, or is for another host.",
        401: "The token is missing, wrong, expired or revoked.",
        403: "The token does not open this, or another site's page sent the request.",
        404: "The user has no such memory.",
        409: "The id is in use for other content, the server has no model, or the store is read-only.",
        413: "The body, or a text in it, is over its limit.",
        422: "A value is not acceptable.",
        429: "The token is over its rate limit. `Retry-After` says for how many seconds.",
        502: "The model or the embedder failed.",
        503: "The store cannot be reached.",
    }.items()
}


def explain(error: Exception) -> tuple[int, Problem]:
    match error:
        case Refusal():
            return error.status, error.problem
        case errors.AgentMemoryError():
            status, name = next((status, name) for kind, status, name in _LIBRARY if isinstance(error, kind))
            return status, Problem(name, str(error))
        case RequestValidationError():
            return _invalid(error.errors()[:_MOST_CAUSES])
        case TooManyValues():
            return 422, Problem("invalid", error.detail)
        case HTTPException(status_code=413):
            return 413, Problem("too_large", TOO_LARGE)
        case HTTPException(status_code=400):
            return 400, Problem("bad_request", "The body cannot be read as JSON in UTF-8. Nothing was changed.")
        case HTTPException():
            name = HTTPStatus(error.status_code).name.lower()
            return error.status_code, Problem(name, f"{error.detail}. /openapi.json lists the routes.")
    return 500, Problem("internal", f"The server failed with {type(error).__name__}. Its log says where.")


def _invalid(causes: Sequence[Mapping[str, Any]]) -> tuple[int, Problem]:
    match causes:
        case [{"loc": ("body", _), "ctx": {"error": errors.InvalidInputError() as error}}]:
            return explain(error)  # The library's own words name the field.
    too_long = [cause for cause in causes if isinstance(cause.get("ctx", {}).get("error"), errors.LimitError)]
    kind = errors.LimitError if too_long else errors.InvalidInputError
    return explain(kind(f"{'; '.join(map(_cause, too_long or causes))}. Nothing was changed."))


def _cause(cause: Mapping[str, Any]) -> str:
    if cause["type"] == "json_invalid":
        return f"The body is not JSON: {cause['ctx']['error']}, at character {cause['loc'][-1]}"
    if isinstance(cause.get("input"), bytes):
        return "The body must be sent with Content-Type: application/json"
    # Pydantic also names the member of a union that it tried, which for our types is a function.
    where = ".".join(part[:100] for part in map(str, cause["loc"]) if not part.startswith("function-"))
    return f"{where}: {cause['msg'].removeprefix('Value error, ').removesuffix('. Nothing was changed.')}"


def respond(error: Exception, path: str = "") -> Response:
    """`path` is the request's, within the app."""
    if path.startswith("/v1/"):
        return respond_as_openai(error)
    status, problem = explain(error)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    # ASCII, because a detail can name a field that is not valid Unicode.
    return Response(json.dumps(asdict(problem)), status, getattr(error, "headers", None) or headers, "application/json")


def respond_as_openai(error: Exception) -> Response:
    """Answer in the shape that OpenAI's clients read."""
    status, problem = explain(error)
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    body = {"error": {"message": problem.detail, "type": kind, "param": None, "code": problem.error}}
    headers = {name: value for name, value in respond(error).headers.items() if name != "content-length"}
    if status in (409, 508):  # They would send it twice more, and no retry helps.
        headers["x-should-retry"] = "false"
    return Response(json.dumps(body), 400 if status == 422 else status, headers)


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return respond(error, request.scope["path"].removeprefix(request.scope.get("root_path", "")))

    for kind in (Refusal, errors.AgentMemoryError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)
