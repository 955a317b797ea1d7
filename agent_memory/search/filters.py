"""Which memories a search may return. A filter applies before any is ranked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self, TypedDict, Unpack, get_args

import numpy as np

from agent_memory.errors import InvalidInputError
from agent_memory.index import attributes
from agent_memory.index.messages import MessageTable
from agent_memory.index.notes import NoteTable
from agent_memory.index.segment import Array, hashed
from agent_memory.index.table import Table
from agent_memory.records import Kind, Role, limits, where

_USUAL_ROLES: tuple[Role, ...] = ("assistant", "user")


class Filters(TypedDict, total=False):
    """The keyword arguments that narrow a search. A memory must pass all that are given."""

    where: Mapping[str, Any] | None
    """Values of its metadata, or conditions on them, such as `{"channel": "email", "total": {"$gt": 50}}`."""
    session: str | None
    """The session that it was said in, or was learned from."""
    since: datetime | str | None
    until: datetime | str | None
    """Its `at` is no earlier than `since`, and is before `until`."""
    roles: Iterable[str] | None
    """Who said it. This asks for messages alone, unless `kinds` says otherwise."""
    kinds: Iterable[str] | None
    topic: str | None


@dataclass(frozen=True)
class Filter:
    """`Filters`, once they are checked."""

    kinds: frozenset[Kind] | None = None
    topic: str | None = None
    roles: frozenset[Role] | None = None
    where: Mapping[str, Any] = field(default_factory=dict, hash=False)
    session: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(cls, **given: Unpack[Filters]) -> Self:
        limits.keywords(given, Filters)
        since, until = given.get("since"), given.get("until")
        return cls(
            kinds=_among(given.get("kinds"), get_args(Kind), "kinds"),
            topic=limits.optional_label(given.get("topic"), "The topic"),
            roles=_among(given.get("roles"), (*_USUAL_ROLES, "tool"), "roles"),
            where=_where(given.get("where")),
            session=limits.optional_label(given.get("session"), "The session"),
            since=None if since is None else limits.utc(since, "since"),
            until=None if until is None else limits.utc(until, "until"),
        )

    @property
    def takes_messages(self) -> bool:
        return self.topic is None and (self.kinds is None or "message" in self.kinds)

    @property
    def ranks_notes(self) -> bool:
        return self.roles is None or self.kinds is not None

    @property
    def is_narrower(self) -> bool:
        """Whether it asks for more than `of_collection` can."""
        return bool(self.where or self.session or self.since or self.until)

    def of_messages(self, table: MessageTable) -> Array:
        roles = _USUAL_ROLES if self.roles is None else self.roles
        allowed: Array = table.live & table.of_kinds(roles if self.takes_messages else ())
        if self.session is not None:
            allowed &= self._in_session(table.memories["group"])
        return self._narrowed(table, allowed)

    def of_notes(self, table: NoteTable, messages: MessageTable) -> Array:
        allowed = table.live.copy() if self.kinds is None else table.live & table.of_kinds(self.kinds)
        if self.topic is not None:
            allowed &= table.memories["group"] == hashed(self.topic.casefold())
        if self.session is not None and len(table):
            within = self._in_session(table.memories["speaker"]) & table.of_kinds(["episode"])
            within[table.citing(messages.memories["id"][self._in_session(messages.memories["group"])])] = True
            allowed &= within
        return self._narrowed(table, allowed)

    def of_collection(self) -> dict[str, list[str]]:
        """Return as much of the filter as a vector collection can apply: the values that each field may have."""
        kinds = {} if self.kinds is None else {"kind": sorted(map(str, self.kinds))}
        return kinds | ({} if self.topic is None else {"topic": [self.topic.casefold()]})

    def _in_session(self, sessions: Array) -> Array:
        found: Array = sessions == np.uint64(hashed(self.session or ""))
        return found

    def _narrowed(self, table: Table, allowed: Array) -> Array:
        if self.since:
            allowed &= table.at >= self.since.timestamp()
        if self.until:
            allowed &= table.at < self.until.timestamp()
        if self.where and len(table):
            allowed &= attributes.matching(table, self.where)
        return allowed


def _among(given: Iterable[str] | None, choices: Sequence[Any], what: str) -> frozenset[Any] | None:
    if given is None:
        return None
    chosen = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(each in choices for each in chosen):
        raise InvalidInputError(f"{what} may hold only: {', '.join(choices)}.")
    return frozenset(chosen)


def _where(given: object) -> dict[str, Any]:
    if given is None:
        return {}
    wanted = limits.json_object(dict(given) if isinstance(given, Mapping) else given, "`where`", limits.METADATA)
    where.check(wanted)
    if where.has_operators(wanted):
        raise InvalidInputError('`where` starts with a field, as in {"total": {"$gt": 50}}. Nothing was read.')
    attributes.check(wanted)
    return wanted
