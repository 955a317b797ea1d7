"""Which agent a run speaks as, which shared memories it reads, what it may recall, and whether it is stored.

All of this comes from the app: from the arguments of our classes, or from the run. None of it comes from a model.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from agent_memory.errors import AgentMemoryError, ConfigurationError, InvalidInputError
from agent_memory.integrations import run
from agent_memory.memory import Memory
from agent_memory.records import limits
from agent_memory.records.where import has_operators
from agent_memory.search.filters import Filter
from agent_memory.shared import SharedMemory
from agent_memory.user import User

_CHECKS: dict[str, Callable[[Any], Any]] = {
    "agent": lambda value: limits.label(run.as_id(value, "agent"), "The agent"),
    # A dict is iterable too, and its keys are not names.
    "shared": lambda value: limits.shared_names(
        value if isinstance(value, list | tuple | set | frozenset) else [value]
    ),
    # A form or a query string says no in other ways, and storing that turn would be the worse mistake.
    "store": lambda value: str(value).lower() not in ("0", "false", "no") and limits.flag(value, "store"),
    "metadata": limits.metadata,
    "where": lambda value: Filter.of(where=value).where,
}
# Any dict passes for metadata or a filter, so an app's own would be stored, or would hide every memory.
_READ_UNASKED = ("agent", "shared", "store")


class NotStoredError(InvalidInputError):
    """A tool or a node tried to write in a turn that must leave no trace."""

    def __init__(self) -> None:
        super().__init__("This turn is not being stored, so nothing was saved or changed. Tell the user.")


@dataclass(frozen=True)
class Scope:
    """The app's settings for one of our classes. An `agent` or `shared` of None is left to the run."""

    agent: str | None = None
    shared: tuple[str, ...] | None = None
    store: bool = True
    metadata: Mapping[str, Any] = field(default_factory=dict)
    where: Mapping[str, Any] = field(default_factory=dict)
    from_run: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls,
        *,
        agent: str | None = None,
        shared: Iterable[str] | None = None,
        store: bool = True,
        metadata: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None,
        from_run: Iterable[str] | None = None,
    ) -> "Scope":
        names = None if from_run is None else tuple(from_run if isinstance(from_run, Iterable) else [from_run])
        if any(name not in _CHECKS for name in names or ()):
            raise ConfigurationError(f"from_run must be a list that holds only: {', '.join(_CHECKS)}.")
        return cls(
            agent=limits.optional_label(agent, "The agent"),
            shared=None if shared is None else limits.shared_names(shared),
            store=limits.flag(store, "store"),
            metadata=limits.metadata(metadata),
            where=Filter.of(where=where).where,
            from_run=names,
        )

    def in_run(self, user_id: str | None, *, nested: bool = False) -> "Scope":
        """Add what the current run says, and the scope of the agent whose tool is running.

        That agent has read the run already, so a tool does not read it again. A `nested` agent has a run of its own.
        """
        outer = _caller.get()
        inherited = outer.scope if outer and outer.user_id == user_id else None
        scope = self if inherited and not nested and self.from_run is None else self._over(self._of_run())
        return scope._over(inherited or Scope(store=not outer or outer.scope.store))

    def _over(self, other: "Scope") -> "Scope":
        return replace(
            self,
            agent=self.agent or other.agent,
            shared=other.shared if self.shared is None else self.shared,
            store=self.store and other.store,
            metadata={**other.metadata, **self.metadata},
            where=narrowed(self.where, other.where),
        )

    def _of_run(self) -> "Scope":
        found: dict[str, Any] = {}
        for name in _READ_UNASKED if self.from_run is None else self.from_run:
            if name in ("agent", "shared") and getattr(self, name) is not None:
                continue
            values = [value for value in self._checked(name) if value or name == "store"]
            if values:
                found[name] = all(values) if name == "store" else run.agreed(name, values)
        return Scope(**found)

    def _checked(self, name: str) -> Iterator[Any]:
        for value in run.given(name):
            # Unless the app has said that this field is ours, a value that we cannot use is the app's own.
            with suppress(*([AgentMemoryError] if self.from_run is None else [])):
                yield _CHECKS[name](value)

    def user(self, memory: Memory, user_id: str) -> User:
        return memory.user(user_id, agent=self.agent, shared=self.shared or ())

    def bound(self, user: User) -> "tuple[User, Scope]":
        """Return a handle and its scope in this run. The run fills in only what the handle leaves open."""
        if isinstance(user, SharedMemory):
            return user, replace(self, store=self.in_run(None).store)
        scope = replace(self, agent=user.agent or self.agent, shared=user.shared or self.shared).in_run(user.id)
        return viewing(user, scope.agent, scope.shared or ()), scope


def viewing(user: User, agent: str | None, shared: tuple[str, ...] = ()) -> User:
    """Return another handle on the same user."""
    other = copy(user)
    other._store = replace(user._store, view=agent, shared=shared)
    return other


def narrowed(where: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Return a filter that only what passes both of these passes."""
    both = dict(where)
    for name, wanted in more.items():
        if both.setdefault(name, wanted) == wanted:
            continue
        first, second = (each if isinstance(each, Mapping) else {"$eq": each} for each in (both[name], wanted))
        if name.startswith("$") or has_operators(first) != has_operators(second):
            raise InvalidInputError("The app's filter already sets that condition, and it stays. Nothing was read.")
        both[name] = narrowed(first, second)
    return both


class Caller(NamedTuple):
    """The recorded run whose model called a tool, with its agent and its state at that call."""

    user_id: str
    session: str
    agent: str | None
    messages: Sequence[BaseMessage]
    scope: Scope
    """That of the agent nearest to the tool, which may be a subagent."""


_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


@contextmanager
def calling_tool(messages: Sequence[BaseMessage], scope: Scope) -> Iterator[None]:
    """Make this run, whose state has these `messages`, the `caller` of the tools that run meanwhile."""
    user_id = run.user_id()
    # A subagent's task is as old as the call that gave it.
    outer = caller(user_id) or Caller(user_id, run.session(), scope.agent, messages, scope)
    token = _caller.set(outer._replace(scope=scope))
    try:
        yield
    finally:
        _caller.reset(token)


def caller(user_id: str) -> Caller | None:
    """Return the run that called the current tool, if the middleware serves this user in it."""
    return outer if (outer := _caller.get()) and outer.user_id == user_id else None
