"""Whole-record work: reading every row in a stream, checking it, and copying a user to another backend."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Row, Select, Table, false, func, insert, or_, select, update

from agent_memory.records import Message
from agent_memory.storage import schema
from agent_memory.storage.codec import NOT_ENCODED, batches
from agent_memory.storage.messages import COLUMNS, SHOWN, message_of
from agent_memory.storage.record import Record

_m, _n = schema.messages.c, schema.notes.c
_ROWS = 200
# `indexed` describes a vector collection, and a copy makes its own. It also tries failed work afresh.
_COPIED = [
    table for table in schema.metadata.sorted_tables if table not in (schema.heads, schema.indexed, schema.failures)
]


class Placed(NamedTuple):
    """A message, its place in the order of arrival (from 1), and what has been made of it."""

    message: Message
    order: int
    learned: bool
    in_episode: bool


def _stream(record: Record, query: Select[*tuple[Any, ...]]) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Read to the end before the record is used again: on MySQL, another query ends the stream."""
    with record.connection.execute(query, execution_options={"stream_results": True}) as result:
        yield from result.partitions(_ROWS)


def messages_by_time(record: Record) -> Iterator[Placed]:
    mine = record.state.seen(schema.messages)
    order = {seq: n for n, seq in enumerate(record.connection.scalars(select(_m.seq).where(mine).order_by(_m.seq)), 1)}
    for rows in _stream(record, select(*COLUMNS, _m.learned, _m.in_episode).where(mine).order_by(_m.at, _m.seq)):
        yield from (Placed(message_of(row), order[row.seq], row.learned, row.in_episode) for row in rows)


def session_ids(record: Record, session: str, after: int, through: int, *, withdrawn_too: bool = False) -> list[str]:
    """Return the ids of a session's messages between two seqs, in order."""
    query = select(_m.id).where(
        record.state.seen(schema.messages), _m.session == session, _m.seq.between(after + 1, through)
    )
    return list(record.connection.scalars((query if withdrawn_too else query.where(SHOWN)).order_by(_m.seq)))


def mark(record: Record, ids: Sequence[str], flag: str, value: bool) -> None:
    """Set `learned` or `in_episode` on messages."""
    for batch in batches(ids):
        differing = update(schema.messages).where(_m.owner == record.owner, _m.id.in_(batch), _m[flag] != value)
        if record.connection.execute(differing.values({flag: value})).rowcount:
            record.state.next_revision()


def is_queued(record: Record, flag: str) -> bool:
    """Say whether a message that the background may work on still lacks `learned` or `in_episode`."""
    query = select(_m.seq).where(_m.owner == record.owner, SHOWN, _m.lane.is_not(None), _m[flag] == false())
    return record.connection.scalar(query.limit(1)) is not None


def copy(source: Record, target: Record) -> None:
    """Copy a user's rows to a backend that does not have them."""
    target.lock.create(source.state.user_id)
    connection = target.lock.connect()
    state = source.connection.execute(select(schema.heads).filter_by(owner=source.owner)).one()
    connection.execute(insert(schema.heads), {**state._asdict(), "index_stamp": "", "unscrubbed": False})
    for table in _COPIED:
        for rows in _stream(source, select(table).filter_by(owner=source.owner)):
            connection.execute(insert(table), [row._asdict() for row in rows])
    target.reload()


def fingerprint(record: Record, now: datetime) -> int:
    """Return a digest of every memory that has not expired, with its vectors, the same on any backend."""
    total = _hash((record.state.user_id, record.state.timezone))
    for table in _COPIED:
        if table not in (schema.retrievals, schema.segments, schema.segment_data):
            query = select(table).filter_by(owner=record.owner)
            if table is schema.notes:
                query = query.where(or_(_n.expires_at.is_(None), _n.expires_at > now))
            # A sum, because the databases sort text differently.
            total += sum(_hash(row) for rows in _stream(record, query) for row in rows)
    return total


def _hash(row: Sequence[object]) -> int:
    state = hashlib.blake2b(digest_size=16)
    for value in row:
        data = value if isinstance(value, bytes) else repr(value).encode()
        state.update(len(data).to_bytes(8) + data)
    return int.from_bytes(state.digest())


def file_is_sound(record: Record) -> bool:
    """Have SQLite check its pages and indexes. A server checks its own."""
    if record.connection.dialect.name != "sqlite":
        return True
    record.connection.exec_driver_sql("PRAGMA shrink_memory")  # Or it checks the pages that it has cached.
    return list(record.connection.exec_driver_sql("PRAGMA integrity_check(1)").scalars()) == ["ok"]


def has_strays(record: Record) -> bool:
    """Say whether there are rows that no read would find: with no row in `heads`, or in another user's file."""
    own_file = record.connection.dialect.name == "sqlite"
    for table in (schema.heads, schema.messages, schema.notes):
        query = select(table.c.owner).limit(1)
        if not record.exists and record.connection.scalar(query.where(table.c.owner == record.owner)):
            return True
        if own_file and record.connection.scalar(query.where(table.c.owner != record.owner)):
            return True
    return False


def clear_broken_vectors(record: Record, dimensions: int) -> int:
    """Mark for embedding the rows whose vectors are not of the size that their spans call for; return how many."""

    def clear(table: Table, has_vectors: Any, **values: object) -> int:
        spans, vectors = (func.coalesce(func.length(table.c[name]), -1) for name in ("spans", "vectors"))
        # A span takes 8 bytes, and its vector 2 for each dimension.
        broken = or_(spans % 8 != 0, vectors * 4 != spans * dimensions)
        change = update(table).where(table.c.owner == record.owner, has_vectors, broken).values(**NOT_ENCODED, **values)
        return record.connection.execute(change).rowcount

    count = clear(schema.messages, _m.revision.is_not(None), revision=None)
    count += clear(schema.notes, _n.embedded, embedded=False)
    if count:
        record.messages.segments.discard()
        record.notes.segments.discard()
        record.state.start_epoch()
    return count
