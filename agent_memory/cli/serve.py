"""The `serve` command, and those for its tokens."""

import os
import secrets
import socket
import sys
import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, urlencode

import typer

import agent_memory
from agent_memory.cli.output import print_json, say
from agent_memory.cli.shell import Model, Shell, command, duration, model_option
from agent_memory.errors import ConfigurationError, InvalidInputError

if TYPE_CHECKING:
    from agent_memory.server.registry import TokenRegistry

# There is no option for it, because any user of a machine can read a process's arguments.
VARIABLE = "AGENT_MEMORY_TOKEN"
LOOPBACK = "127.0.0.1"
_SHORTEST_SAFE_TOKEN = 16

Holder = Annotated[str, typer.Option("--user", "-u", help="The one user that a token opens.")]


@command
def serve(
    shell: Shell,
    port: Annotated[int, typer.Option(help="The port; 0 takes any free one.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name by which clients reach this server, besides loopback. Repeatable.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(help="A site whose pages may call the API, as https://example.com. Repeatable.")
    ] = None,
    rate_limit: Annotated[
        int | None, typer.Option(min=0, help="Requests a minute for each user's token: 20,000 by default, 0 for any.")
    ] = None,
    main_rate_limit: Annotated[
        int | None, typer.Option(min=0, help="Requests a minute for the main token: 120,000 by default, 0 for any.")
    ] = None,
    upstream: Annotated[
        str | None,
        typer.Option(
            envvar="AGENT_MEMORY_UPSTREAM",
            help="The provider behind /v1, whose key is AGENT_MEMORY_UPSTREAM_KEY; by default, OPENAI_BASE_URL.",
        ),
    ] = None,
    llm: Model = None,
) -> None:
    """Serve the HTTP API and the dashboard. The token is AGENT_MEMORY_TOKEN, or a new one in a printed link."""
    from agent_memory.server import Upstream
    from agent_memory.server.running import listen

    given = {"allowed_origins": allow_origin, "rate_limit": rate_limit, "main_rate_limit": main_rate_limit}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if upstream:
        options["upstream"] = Upstream.at(upstream)
    with listen(host, port) as listener:
        run(shell.open(**model_option(llm)), listener, hosts=[host, *(allow_host or ())], as_json=shell.json, **options)


@command
def token(
    shell: Shell,
    user: Holder,
    days: Annotated[float | None, typer.Option(help="How long it lasts; by default, until it is revoked.")] = None,
    agent: Annotated[str | None, typer.Option(help="The one agent as which it sees and records.")] = None,
    shared: Annotated[list[str] | None, typer.Option(help="A shared memory that it can read. Repeatable.")] = None,
) -> None:
    """Print a token that is limited to one user, for every server that has the same AGENT_MEMORY_TOKEN."""
    from agent_memory.server.tokens import user_token

    scope: dict[str, Any] = {"ttl": duration(days, "--days"), "agent": agent, "shared": shared or ()}
    made = _registry(shell).issue(user, **scope)[0] if shell.has_store else user_token(_main_token(), user, **scope)
    shell.report({"token": made}, made)


@command
def tokens(shell: Shell, user: Holder) -> None:
    """List a user's tokens that still work. One that was made without the store is listed from its first use."""
    found, _ = _registry(shell).live(user)
    rows = ([t.id, t.agent or "", ", ".join(t.shared), _time(t.issued_at), _time(t.expires_at)] for t in found)
    shell.report_rows(found, ["id", "agent", "shared", "issued", "expires"], rows, empty="No live tokens.")


@command
def revoke(
    shell: Shell,
    user: Holder,
    id: Annotated[str | None, typer.Argument(help="An id from `tokens`, or - to read the token itself.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every token that the user has been issued so far.")] = False,
) -> None:
    """Revoke one of a user's tokens, or all of them, on every server of this store."""
    if every == (id is not None):
        raise InvalidInputError("Give either one token's id or --all. Nothing was revoked.")
    registry = _registry(shell)
    if id is None:
        registry.revoke_all(user)
    elif id == "-":
        registry.revoke_token(user, sys.stdin.read().strip())
    else:
        registry.revoke(user, id)
    left = registry.live(user, limit=0)[1]
    shell.report({"live": left}, f"Revoked. Live tokens in this user's list: {left:,}.")


def _time(at: datetime | None) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M}" if at else ""


def _registry(shell: Shell) -> "TokenRegistry":
    from agent_memory.server.registry import TokenRegistry
    from agent_memory.server.tokens import checked

    main = checked(_main_token())
    return TokenRegistry(shell.memory(), main)


def _main_token() -> str:
    if not (main := _configured_token()):
        raise ConfigurationError(f"Set {VARIABLE} to the server's token: a user's token is signed with it.")
    return main


def _configured_token() -> str | None:
    configured = os.environ.get(VARIABLE, "").strip()
    if 0 < len(configured) < _SHORTEST_SAFE_TOKEN:
        warnings.warn(f"{VARIABLE} is short enough to guess. Make one with: openssl rand -hex 32", stacklevel=1)
    return configured or None


def run(
    memory: "agent_memory.Memory",
    listener: socket.socket,
    *,
    hosts: Sequence[str] = (),
    user_id: str | None = None,
    as_json: bool = False,
    **options: Any,
) -> None:
    """Serve a store that is open, and print a link to the dashboard, or to one user's. `options` are `create_app`'s."""
    from agent_memory.server import create_app
    from agent_memory.server.running import Server, address

    configured = _configured_token()
    main = configured or secrets.token_urlsafe(32)
    server, url = Server(create_app(memory, main, allowed_hosts=hosts, **options)), address(listener)
    # A browser sends a fragment to no one. A lasting token is not printed, because output often goes to a log.
    fragment = ({} if configured else {"token": main}) | ({} if user_id is None else {"user": user_id})
    link = f"{url}/#{urlencode(fragment, quote_via=quote)}" if fragment else f"{url}/"
    if as_json:
        print_json({"url": url, "link": link, "token": None if configured else main})
    else:
        say(f"Dashboard: {link}")
        say(f"API:       {url}/api, described at {url}/openapi.json")
        say(f"OpenAI:    {url}/v1")
        say(f"The token is {f'the value of {VARIABLE}' if configured else 'in the link'}. Stop with Ctrl-C.")
    server.run([listener])
