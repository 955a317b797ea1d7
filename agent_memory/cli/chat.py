"""The `chat` command."""

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from agent_memory.cli.output import fail, print_json, say
from agent_memory.cli.shell import Model, SessionName, Shell, UserId, command
from agent_memory.errors import AgentMemoryError, ConfigurationError

if TYPE_CHECKING:
    from agent_memory import Memory


@command()
def chat(
    shell: Shell,
    message: Annotated[str | None, typer.Argument(help="One message; without it, chat until Ctrl-D.")] = None,
    user: UserId = "default",
    session: SessionName = "default",
    llm: Model = None,
    system: Annotated[str | None, typer.Option(help="The system prompt.")] = None,
    tools: Annotated[bool, typer.Option("--tools", help="Give the model memory tools and a calculator.")] = False,
    web_search: Annotated[bool, typer.Option("--web-search", help="As --tools, and search the web too.")] = False,
) -> None:
    """Chat with an assistant that remembers you."""
    from agent_memory import ChatSettings

    settings = None if system is None else ChatSettings(system_prompt=system)
    with shell.open_with_model(llm, chat=settings) as memory:
        memory.llm  # noqa: B018  With no model, say so before the first message is typed.
        answer = _answerer(memory, user, session, tools=tools or web_search, web_search=web_search)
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


def _answerer(
    memory: "Memory", user: str, session: str, *, tools: bool, web_search: bool
) -> Callable[[str], Iterator[str]]:
    if tools:
        from agent_memory.integrations.agent import answerer

        return answerer(memory, user, session, web_search=web_search)
    owner = memory.user(user)
    return lambda text: owner.stream(text, session=session)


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
