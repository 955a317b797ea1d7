"""Sessions and their messages, a page at a time. Each query starts from a place in an index, however deep that is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, desc, exists, func, select

from agent_memory.records import Message
from agent_memory.records.agents import COMMON
from agent_memory.records.views import Excerpt
from agent_memory.storage.codec import batches
from agent_memory.storage.messages import COLUMNS, SHOWN, message_of
from agent_memory.storage.record import Record
from agent_memory.storage.schema import messages

_c = messages.c
_AT_ONCE = 500


class Place(NamedTuple):
    """A point in the order of messages. It stays valid when the message that was there has gone."""

    at: datetime
    seq: int


class Totals(NamedTuple):
    messages: int
    first_at: datetime
    agents: tuple[str, ...]


def _before(place: Place) -> ColumnElement[bool]:
    return (_c.at <= place.at) & ((_c.at < place.at) | (_c.seq < place.seq))


def latest_first(record: Record, before: Place | None, limit: int, session: str | None) -> list[tuple[str, Place]]:
    """Return sessions, each with the place of its last message."""
    later = messages.alias()
    follows = (later.c.at >= _c.at) & ((later.c.at > _c.at) | (later.c.seq > _c.seq))
    in_session = record.state.seen(later), later.c.session == _c.session
    is_last = ~exists().where(*in_session, follows)
    if record.connection.dialect.name == "mysql":  # It cannot seek by an outer row's time, but can start at the end.
        last = select(later.c.seq).where(*in_session).with_hint(later, "FORCE INDEX (messages_by_session_time)")
        is_last = _c.seq == last.order_by(*map(desc, later.c["session", "at", "seq"])).limit(1).scalar_subquery()
    query = select(_c.session, _c.at, _c.seq).where(record.state.seen(messages), is_last)
    query = query.where(*([_before(before)] if before else []), *([] if session is None else [_c.session == session]))
    rows = record.connection.execute(query.order_by(_c.at.desc(), _c.seq.desc()).limit(limit))
    return [(row.session, Place(row.at, row.seq)) for row in rows]


def totals(record: Record, sessions: Sequence[str]) -> dict[str, Totals]:
    query = select(_c.session, _c.agent, func.count(), func.min(_c.at)).where(record.state.seen(messages))
    parts = defaultdict[str, list[tuple[str, int, datetime]]](list)
    for batch in batches(sessions):
        by_agent = query.where(_c.session.in_(batch)).group_by(_c.session, _c.agent)
        for session, agent, count, first_at in record.connection.execute(by_agent):
            parts[session].append((agent, count, first_at))
    return {
        session: Totals(
            messages=sum(count for _, count, _ in rows),
            first_at=min(first_at for _, _, first_at in rows),
            agents=tuple(sorted(agent for agent, _, _ in rows if agent != COMMON)),
        )
        for session, rows in parts.items()
    }


def opening(record: Record, session: str) -> str:
    """Return the user's first words in a session, or else the assistant's."""
    query = select(_c.content).where(record.state.seen(messages), SHOWN, _c.session == session)
    firsts = (query.where(_c.role == role).order_by(_c.at, _c.seq).limit(1) for role in ("user", "assistant"))
    return next(filter(None, map(record.connection.scalar, firsts)), "")


def said_in(record: Record, sessions: Sequence[str]) -> Iterator[tuple[str, Excerpt]]:
    """Yield the whole text of every message of these sessions that is not withdrawn, in no order.

    Read to the end before the record is used again: on MySQL, another query ends the stream.
    """
    query = select(*_c["session", "id", "at", "content"]).where(record.state.seen(messages), SHOWN)
    options = {"stream_results": True}
    with record.connection.execute(query.where(_c.session.in_(sessions)), execution_options=options) as result:
        for rows in result.partitions(_AT_ONCE):
            yield from ((session, Excerpt(message_id, at, content)) for session, message_id, at, content in rows)


def beside(
    record: Record, session: str | None, place: Place | None, limit: int, *, later: bool
) -> list[tuple[Place, Message]]:
    """Return the messages before a place, or else those from it on, nearest first. With none, start at the end."""
    query = select(*COLUMNS).where(record.state.seen(messages), *([] if session is None else [_c.session == session]))
    if place:
        onwards = (_c.at >= place.at) & ((_c.at > place.at) | (_c.seq >= place.seq))
        query = query.where(onwards if later else _before(place))
    query = query.order_by(_c.at, _c.seq) if later else query.order_by(_c.at.desc(), _c.seq.desc())
    return [(Place(row.at, row.seq), message_of(row)) for row in record.connection.execute(query.limit(limit))]
