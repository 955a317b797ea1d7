"""The `chat` command."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

import typer

import agent_memory
from agent_memory.cli.options import Metadata, Stored, Where, filter_of, metadata_of
from agent_memory.cli.output import fail, print_json, say
from agent_memory.cli.owner import Agent, UserId, WithShared, require_shared
from agent_memory.cli.shell import Model, SessionName, Shell, command, model_option
from agent_memory.errors import AgentMemoryError, ConfigurationError


@command
def chat(
    shell: Shell,
    message: Annotated[str | None, typer.Argument(help="One message; without it, chat until Ctrl-D.")] = None,
    user: UserId = "default",
    agent: Agent = None,
    shared: WithShared = None,
    session: SessionName = "default",
    llm: Model = None,
    system: Annotated[str | None, typer.Option(help="The system prompt.")] = None,
    tools: Annotated[bool, typer.Option("--tools", help="Give the model memory tools and a calculator.")] = False,
    web_search: Annotated[bool, typer.Option("--web-search", help="As --tools, and search the web too.")] = False,
    metadata: Metadata = None,
    where: Where = None,
    store: Stored = True,
) -> None:
    """Chat with an assistant that remembers you."""
    settings = None if system is None else agent_memory.ChatSettings(system_prompt=system)
    memory = shell.open(chat=settings, **model_option(llm))
    _ = memory.llm  # With no model, say so before the first message is typed.
    require_shared(memory, shared or ())
    handle = memory.user(user, agent=agent, shared=shared or ())
    turn: dict[str, Any] = {"metadata": metadata_of(metadata), "where": filter_of(where), "store": store}
    answer: Callable[[str], Iterator[str]] = partial(handle.stream, session=session, **turn)
    if tools or web_search:
        from agent_memory.integrations.agent import answerer

        answer = answerer(memory, user, session, web_search=web_search, agent=agent, shared=handle.shared, **turn)
    failed = False
    for text in _typed() if message is None else [message]:
        try:
            _show(answer(text), as_json=shell.json)
        except ConfigurationError:
            raise
        except AgentMemoryError as error:
            fail(str(error))
            failed = True
    raise typer.Exit(1 if failed and (message is not None or not sys.stdin.isatty()) else 0)


def _typed() -> Iterator[str]:
    interactive = sys.stdin.isatty()
    while True:
        if interactive:
            print("you> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.rstrip("\r\n")


def _show(pieces: Iterator[str], *, as_json: bool) -> None:
    if as_json:
        text = "".join(pieces)
        print_json(getattr(pieces, "reply", {"text": text}))
        return
    started = False
    try:
        for piece in pieces:
            started = True
            say(piece, end="")
    finally:
        if started:
            say()
