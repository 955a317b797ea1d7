"""The queue of messages to learn from, which is a few columns of the messages themselves."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, false, func, or_, select, true, update

from agent_memory.records import Message, Role
from agent_memory.storage.codec import batches
from agent_memory.storage.messages import COLUMNS, SHOWN, message_of
from agent_memory.storage.record import Record
from agent_memory.storage.schema import OUTSIDE_EPISODES, UNLEARNED, messages

_c = messages.c
Lanes = Collection[str | None]


class QueuedMessage(NamedTuple):
    """A message's place in the queue, without its words."""

    at: datetime
    seq: int
    id: str
    session: str
    role: Role
    lane: str | None
    added_at: datetime
    learned: bool
    attempts: int
    retry_at: datetime | None
    agent: str
    """Empty if it is common to all."""


_QUEUED = _c[QueuedMessage._fields]


class Queue:
    """One user's queue. The lane None is that of the messages that were only added."""

    def __init__(self, record: Record) -> None:
        self._state, self._db = record.state, record.connection
        self._mine = record.state.seen(messages)

    def lanes(self) -> set[str | None]:
        """Return the lanes that have work waiting. It steps from one to the next, as DISTINCT reads every message."""
        found: set[str | None] = set()
        for waiting in (UNLEARNED, OUTSIDE_EPISODES):
            first, lane = self._waiting(waiting, _c.lane).limit(1), ""
            found.update(self._db.scalars(first.where(_c.lane.is_(None)).order_by(*self._fixed("lane"))))
            while lane := self._db.scalar(first.where(_c.lane > lane).order_by(_c.lane)):
                found.add(lane)
        return found

    def unlearned(self, lanes: Lanes, limit: int | None) -> list[QueuedMessage]:
        """Return messages to learn from, in time order. Within a `limit`, those that have not failed are preferred."""
        order = ("retry_at", "at", "seq")
        found = self._first(lanes, (*self._fixed("retry_at"), *order[1:]), limit, UNLEARNED, _c.retry_at.is_(None))
        found += self._first(lanes, order, limit and limit - len(found), UNLEARNED, _c.retry_at.is_not(None))
        return sorted(found)

    def outside_episodes(self, lanes: Lanes, limit: int | None, since: datetime | None = None) -> list[QueuedMessage]:
        """Return the oldest messages that no episode covers."""
        return self._first(lanes, ("at", "seq"), limit, OUTSIDE_EPISODES, _c.at >= since if since else true())

    def _first(
        self,
        lanes: Lanes,
        order: Sequence[str],
        limit: int | None,
        waiting: ColumnElement[bool],
        also: ColumnElement[bool],
    ) -> list[QueuedMessage]:
        # One lane at a time, and in the order of its index, or the database reads all that waits in order to sort it.
        query = self._waiting(waiting, *_QUEUED).where(also).order_by(*_c[*self._fixed("lane"), *order]).limit(limit)
        found = (QueuedMessage._make(row) for lane in lanes for row in self._db.execute(query.where(_c.lane == lane)))
        return sorted(found, key=attrgetter(*order))[:limit]

    def _fixed(self, name: str) -> tuple[str, ...]:
        """To order by an index, PostgreSQL needs a column that is null throughout named, and MySQL needs it not."""
        return () if self._db.dialect.name == "mysql" else (name,)

    def _waiting(self, waiting: ColumnElement[bool], *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        # Left to choose, MySQL reads all of a user's messages in time order.
        index = "messages_to_learn" if waiting is UNLEARNED else "messages_outside_episodes"
        return select(*columns).where(self._mine, waiting).with_hint(messages, f"FORCE INDEX ({index})", "mysql")

    def latest(self, count: int) -> list[QueuedMessage]:
        """Return the last of the messages that wait to be learned from, in any lane."""
        # Sorted here, or the database walks every message in time order rather than use the queue's small index.
        return sorted(map(QueuedMessage._make, self._db.execute(self._waiting(UNLEARNED, *_QUEUED))))[-count:]

    def arrivals(self, ids: Sequence[str]) -> dict[str, datetime]:
        query = select(_c.id, _c.added_at).where(self._mine)
        found = (self._db.execute(query.where(_c.id.in_(batch))).all() for batch in batches(ids))
        return {row.id: row.added_at for rows in found for row in rows}

    def has_learned(self, among_last: int) -> bool:
        recent = select(_c.seq).where(self._mine, _c.seq > self._state.last_seq - among_last)
        return self._db.scalar(recent.where(_c.learned == true()).limit(1)) is not None

    def to_learn(self, ids: Sequence[str], lanes: Lanes) -> dict[str, Message]:
        """Return those of the messages that still wait to be learned from."""
        return self._messages(ids, UNLEARNED, _in(lanes))

    def to_summarise(self, ids: Sequence[str], lanes: Lanes) -> dict[str, Message]:
        """Return those of the messages that no episode covers yet."""
        return self._messages(ids, OUTSIDE_EPISODES, _in(lanes))

    def _messages(self, ids: Sequence[str], *conditions: ColumnElement[bool]) -> dict[str, Message]:
        # As a filter, the conditions would make SQLite walk the whole queue for each batch instead of look up its ids.
        query = select(*COLUMNS, and_(*conditions).label("waits")).where(self._mine)
        found = (self._db.execute(query.where(_c.id.in_(batch))).all() for batch in batches(ids))
        return {row.id: message_of(row) for rows in found for row in rows if row.waits}

    def before(self, entry: QueuedMessage, since: datetime, lanes: Lanes, count: int) -> list[Message]:
        """Return the learned turns that led up to a message, oldest first."""
        query = select(*COLUMNS).where(self._mine, _c.session == entry.session, _c.seq < entry.seq, _in(lanes))
        spoken = query.where(SHOWN, _c.role.in_(["user", "assistant"])).order_by(_c.seq.desc()).limit(count)
        rows = self._db.execute(spoken.add_columns(_c.learned)).all()
        # One that is not learned may be the very message that the model refuses.
        return [message_of(row) for row in rows[::-1] if row.learned and since <= row.at <= entry.at]

    def move(self, ids: Sequence[str], old: str, new: str) -> None:
        """Put those of the messages that are in one lane into another."""
        self._set(ids, _c.lane == old, lane=new)

    def mark_learned(self, ids: Sequence[str]) -> None:
        self._set(ids, learned=True, attempts=0, retry_at=None, error=None)

    def mark_summarised(self, ids: Sequence[str]) -> None:
        self._set(ids, in_episode=True)

    def mark_failed(self, ids: Sequence[str], error: str, attempts: int, retry_at: datetime) -> None:
        self._set(ids, UNLEARNED, attempts=attempts, retry_at=retry_at, error=error)

    def count(self) -> int:
        return self._db.scalar(self._waiting(UNLEARNED, func.count())) or 0

    def doubts(self) -> dict[str, dict[str, int]]:
        """Return how many of the model's proposals were `dropped`, and how many `quoted`, by reason."""
        return {"dropped": {}, "quoted": {}, **json.loads(self._state.doubts or "{}")}

    def count_doubts(self, **more: Counter[str]) -> None:
        if any(more.values()):
            self._state.doubts = json.dumps({name: Counter(old) + more[name] for name, old in self.doubts().items()})
            self._state.next_revision()

    def _set(self, ids: Sequence[str], *conditions: ColumnElement[bool], **values: object) -> None:
        for batch in batches(ids):
            self._db.execute(update(messages).where(self._mine, _c.id.in_(batch), *conditions).values(**values))
            self._state.next_revision()


def _in(lanes: Lanes) -> ColumnElement[bool]:
    return or_(_c.lane.in_([lane for lane in lanes if lane]), _c.lane.is_(None) if None in lanes else false())
