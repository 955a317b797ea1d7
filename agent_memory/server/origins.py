"""Which sites' pages may call the API."""

import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from agent_memory.errors import ConfigurationError
from agent_memory.server.problems import Refusal

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")
_USUAL_PORTS = {"http": ":80", "https": ":443"}


def checked(origins: Iterable[str]) -> frozenset[str]:
    """Return the origins as a browser writes them."""
    found = set()
    for given in [origins] if isinstance(origins, str) else origins:
        if not _ORIGIN.fullmatch(origin := str(given).lower().removesuffix("/")):
            raise ConfigurationError(
                f"{given!r} is not an origin. Give each one in full, in ASCII, with no path and no wildcard, "
                "such as https://app.example.com or http://localhost:3000."
            )
        found.add(origin.removesuffix(_USUAL_PORTS.get(origin.partition(":")[0], "")))
    return frozenset(found)


def opened_to(app: ASGIApp, origins: frozenset[str]) -> ASGIApp:
    """Answer these origins' preflights, and let their pages read every response. No cookie is ever asked for."""
    return CORSMiddleware(
        app,
        allow_origins=sorted(origins),
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=["Retry-After", "Content-Disposition"],
    )


def require_own(headers: Headers, host: str) -> None:
    origin = headers.get("origin", f"http://{host}").lower()
    site = headers.get("sec-fetch-site", "none")
    if origin not in (f"http://{host}", f"https://{host}") or site not in ("same-origin", "none"):
        raise Refusal(403, "cross_origin", "That site's pages cannot call this API. See --allow-origin.")
