"""What has been read from a file and checked, kept on disk until all of it is known to be good."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeAlias, TypeVar
from zoneinfo import ZoneInfo

from agent_memory.errors import InvalidInputError
from agent_memory.records import Message, limits
from agent_memory.storage import Stored, digest
from agent_memory.storage.spool import Spool
from agent_memory.transfer.report import Tally

T = TypeVar("T")
_NAMED = 10


@dataclass(frozen=True, slots=True)
class IncomingMessage:
    """`spare_id` is for a message whose own id may be unique only in its file.

    An id that we derive includes the importing agent, and `common_id` is what it would be without one.
    """

    message: Message
    place: str
    spare_id: str | None = None
    learned: bool = False
    in_episode: bool = False
    exported: bool = False
    common_id: str | None = None


@dataclass(frozen=True, slots=True)
class IncomingNote:
    """`edited` names the fields that are to replace a stored note's.

    A note is `exported` if it comes from a store of ours, with its history worked out. `spare_id` is for a later
    wording of another tool's fact. `common_id` is as for a message, and `origin` is its agent in the file.
    """

    note: Stored
    place: str
    edited: frozenset[str] = frozenset()
    exported: bool = False
    spare_id: str | None = None
    common_id: str | None = None
    origin: str | None = None


@dataclass(frozen=True, slots=True)
class IncomingSummary:
    """`cleared_through` and `through` are message ids, and `covers` is a digest of the ids between them."""

    session: str
    text: str
    cleared_through: str | None
    through: str | None
    covers: str | None
    stale: bool
    place: str
    agent: str | None = None


class Seen(NamedTuple):
    """Digests of a message on a history server: of its words, and of the server's id for it if it has one."""

    words: str
    key: str


@dataclass(frozen=True, slots=True)
class IncomingHistory:
    """A session on a server, oldest first. Its messages get their ids once it is known which are new."""

    session: str
    place: str
    entries: list[tuple[Seen, IncomingMessage]]


Incoming: TypeAlias = IncomingMessage | IncomingNote | IncomingSummary | IncomingHistory


class Staging:
    """An import that has been read so far. Readers `put` records here, and `Merge` takes them a kind at a time."""

    def __init__(self, spool: Spool, source_user: str | None, zone: str | None, agent: str | None) -> None:
        self.spool, self.tally, self.agent = spool, Tally(), agent
        self.agents: set[str] = set()
        """The agents that the file names."""
        self.timezone: str | None = None
        self.tombstones: list[str] = []
        self.exported_by: str | None = None
        """The key of the user or shared memory whose export this is."""
        self._wanted, self._zone = source_user, zone
        self._users: dict[str, None] = {}
        self._found = False

    def put(self, kind: str, record: Incoming, owner: str | None, position: float = float("inf")) -> None:
        match record:
            case IncomingMessage(message=Message(agent=str(agent))) | IncomingSummary(agent=str(agent)):
                self.agents.add(agent)
            case IncomingNote(note=note) if note.agent:
                self.agents.add(note.agent)
        self.spool.put(kind, record, position, record.place, owned=owner is not None)

    def each(self, kind: str, shape: type[T]) -> Iterator[T]:
        return (record for batch in self.spool.batches(kind) for record in batch)

    @property
    def empty(self) -> bool:
        return self.spool.empty and not (self.timezone or self.tombstones)

    def made_id(self, prefix: str, content: str, length: int = 16) -> str:
        """Return an id that another import of the same file gives too, and a repeat within the file does not."""
        self.spool.set(content, count := (self.spool.get(content) or 0) + 1)
        return f"{prefix}-{digest(content, str(count))[:length]}"

    def own_id(self, derived: str) -> str:
        """Return a derived id for the importing agent, so that each of two agents can import the same file."""
        return f"{derived.partition('-')[0]}-{digest(derived, self.agent)[:20]}" if self.agent else derived

    def takes(self, owner: str | None, kind: str, place: str) -> bool:
        """Note whose a record is, and say whether it is wanted."""
        if owner is None:
            return True
        if len(self._users) <= _NAMED:
            self._users[owner] = None
        wanted = owner == (next(iter(self._users)) if self._wanted is None else self._wanted)
        self._found |= wanted
        if not wanted:
            self.tally.skip(kind, "it is another user's", place)
        return wanted

    def settle_owner(self, name: str) -> None:
        """Once all is read, refuse to guess whose records were meant."""
        users = ", ".join(map(_shown, list(self._users)[:_NAMED]))
        users += " and more" if len(self._users) > _NAMED else ""
        if len(self._users) > 1 and self._wanted is None:
            raise InvalidInputError(
                f"{name} holds the records of several users ({users}). "
                "Say whose to take with source_user=, or --source-user."
            )
        if self._users and not self._found:
            raise InvalidInputError(f"{name} holds no records of the user {self._wanted!r}, only of {users}.")
        if len(self._users) > 1:
            for kind, place, count in self.spool.drop_unowned():
                self.tally.skip(kind, "it names no user, in a file of several", place, count)

    def time(self, value: object, what: str) -> datetime | None:
        """Read an ISO 8601 date or time, or Unix time in seconds, milliseconds or microseconds."""
        if isinstance(value, str):
            value = _written_time(value.strip(), what)
        if isinstance(value, int | float) and not isinstance(value, bool):
            # 10**11 is the year 5138 in seconds and 1973 in milliseconds, so the size tells the unit.
            value = value / (10**6 if 10**14 < value < 10**18 else 10**3) if 10**11 < value < 10**18 else value
        if isinstance(value, datetime) and value.utcoffset() is None:
            zone = self._zone or self.timezone or "UTC"
            self.tally.notes.add(f"Times with no zone were read as {zone}. `set_timezone` sets a user's zone.")
            value = value.replace(tzinfo=ZoneInfo(zone))
        return None if value is None else limits.utc(value, what)


def _shown(user: str) -> str:
    """Ids are compared exactly, so two that differ only in how an accent is stored must not look the same."""
    return (repr if unicodedata.is_normalized("NFC", user) else ascii)(user[:80])


def _written_time(text: str, what: str) -> datetime | float | None:
    if not text:
        return None
    try:
        # Eight digits are a date such as 20250301; as seconds they would be in the 1970s.
        if len(text) > 8 and text.replace(".", "", 1).isdecimal():
            return float(text)
        return datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        raise InvalidInputError(
            f"{what} is {text[:40]!r}, which is not a time that can be read in only one way. "
            "Write it as 2025-03-31 or 2025-03-31T09:30:00Z."
        ) from None
