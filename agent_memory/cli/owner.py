"""Whose memory a command works on: a user's, one agent's part of it, or a shared memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated

import typer

import agent_memory
from agent_memory.errors import InvalidInputError, NotFoundError

UserId = Annotated[str, typer.Option("--user", "-u", envvar="AGENT_MEMORY_USER", help="Whose memory.")]
Agent = Annotated[str | None, typer.Option("--agent", help="Act as this agent of the user's.")]
InShared = Annotated[
    str | None, typer.Option("--shared", metavar="NAME", help="Work on this shared memory, instead of a user's.")
]
WithShared = Annotated[
    list[str] | None,
    typer.Option("--shared", metavar="NAME", help="Search this shared memory as well as the user's. Repeatable."),
]


@dataclass(frozen=True)
class Owner:
    """The options that choose one memory."""

    user: UserId = "default"
    agent: Agent = None
    shared: InShared = None

    def check(self, *, user_typed: bool) -> None:
        if self.shared is not None and (user_typed or self.agent is not None):
            raise InvalidInputError(
                "This command works on one memory: give --shared, or else --user and --agent. Nothing was changed."
            )

    def open(self, memory: "agent_memory.Memory", *, create: bool = False) -> "agent_memory.User":
        if self.shared is None:
            return memory.user(self.user, agent=self.agent)
        if not create:
            require_shared(memory, [self.shared])
        return memory.shared(self.shared)

    def __str__(self) -> str:
        if self.shared is not None:
            return f"the shared memory {self.shared!r}"
        return f"the user {self.user!r}" + ("" if self.agent is None else f", as the agent {self.agent!r}")

    @property
    def where(self) -> str:
        """The words that end a report of a write, if it was not to a user's common memory."""
        return f" in {self}" if self.shared is not None else "" if self.agent is None else f" for {self}"


def require_shared(memory: "agent_memory.Memory", names: Iterable[str]) -> None:
    """A mistyped name must not pass for a shared memory that has nothing to say."""
    for name in names:
        if name not in (known := memory.shared_names()):
            close = [other for other in known if other.casefold() == name.casefold()] or get_close_matches(name, known)
            advice = f"Did you mean {close[0]!r}?" if close else "`agent-memory shared` lists them."
            raise NotFoundError(f"The store has no shared memory {name!r}. Nothing was changed. {advice}")
