"""A store that this process may read but not write, such as a backup on a read-only disk.

Reading sometimes needs a write: an old format to upgrade, expired memories to remove, or vectors to make. Those go
to a copy of the user's record in memory.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Column, Connection, MetaData, Table, bindparam, insert, inspect, select, text, update
from sqlalchemy.exc import DBAPIError

from agent_memory.errors import ReadOnlyStoreError
from agent_memory.runtime import forks
from agent_memory.runtime.pool import Pool
from agent_memory.storage import schema, sqlite
from agent_memory.storage.backend import Source
from agent_memory.storage.state import token

OPEN_COPIES = 8
_ROWS = 500
_HEAD = select(text("*")).where(schema.heads.c.owner == bindparam("key"))  # With the columns of any format.
_READ_ONLY_TRANSACTION = "25006"
MYSQL_REFUSES_WRITES = (1142, 1290, 1792, 1836)
"""Its errors for an account, a server, a transaction and an InnoDB that may not write."""


def refusal() -> ReadOnlyStoreError:
    return ReadOnlyStoreError(
        "This store is read-only to this process, so it can be read, searched and exported but not written. "
        "Nothing was changed. Get write access and open it again, or `backup` it to a folder of your own."
    )


class _Copy(NamedTuple):
    connection: Connection
    version: object
    """Of the record that it was made from."""


class ReadOnly:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.users, self.change_marks, self.due = source.users, source.change_marks, source.due
        self._copies: Pool[_Copy] = Pool(OPEN_COPIES, lambda copy: copy.connection.close())
        self._settings: dict[str, str] = {}

    @contextmanager
    def lock(self, key: str, *, create: bool) -> Iterator["ReadOnlyLock"]:
        if create:
            raise refusal()
        with forks.transactions, self.source.snapshot(key) as (connection, found):
            lock = ReadOnlyLock(connection, found, key, self._copies.take(key))
            try:
                with lock.explained():
                    yield lock
            finally:
                if lock.copy:
                    lock.copy.connection.rollback()
                    self._copies.put(key, lock.copy)

    def claim(self, job: str, key: str, wait: float) -> AbstractContextManager[bool]:
        return nullcontext(True)  # Each process works on copies of its own.

    def settings(self) -> dict[str, str]:
        return {**self._settings, **self.source.settings()}

    def update_settings(self, changes: Mapping[str, str], *, overwrite: bool) -> dict[str, str]:
        """Keep, for this process only, what the store has not recorded."""
        self._settings.update(changes)
        return self.settings()

    def tokens(self) -> AbstractContextManager[Connection | None]:
        return self.source.tokens()

    def changing_tokens(self) -> AbstractContextManager[Connection]:
        raise refusal()

    def close(self) -> None:
        self._copies.discard()
        self.source.close()


class ReadOnlyLock:
    def __init__(self, source: Connection, found: int, key: str, copy: _Copy | None) -> None:
        self._source, self._format, self._key = source, found, key
        self._version = source.execute(_HEAD, {"key": key}).first()
        if copy and copy.version != self._version:
            copy.connection.close()
            copy = None
        self.copy = copy
        if found < schema.FORMAT:
            self._copied()

    def connect(self) -> Connection:
        return self.copy.connection if self.copy else self._source

    def _copied(self) -> Connection:
        self.copy = self.copy or _Copy(_copy(self._source, self._format, self._key), self._version)
        return self.copy.connection

    @contextmanager
    def unsealed(self) -> Iterator[None]:
        (copy := self._copied()).exec_driver_sql("PRAGMA query_only=OFF")
        try:
            yield
        finally:
            copy.exec_driver_sql("PRAGMA query_only=ON")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            codes = getattr(error.orig, "sqlite_errorcode", None), getattr(error.orig, "sqlstate", None)
            if codes[0] == sqlite3.SQLITE_READONLY or codes[1] == _READ_ONLY_TRANSACTION:
                raise refusal() from None
            if error.orig and error.orig.args and error.orig.args[0] in MYSQL_REFUSES_WRITES:
                raise refusal() from None
            raise

    def create(self, user_id: str) -> None:
        raise refusal()

    def remove(self) -> None:
        raise refusal()

    def commit(self) -> None:
        if self.copy:
            self.copy.connection.commit()

    def compact(self) -> None:
        """A copy leaves nothing on the disk."""

    def schedule(self, job: str, at: datetime | None, *, postpone: bool) -> None:
        """A read-only store has no background work."""


def _copy(source: Connection, found: int, key: str) -> Connection:
    """Copy one user's rows into memory, in the format that they have, and upgrade them there."""
    copy, stored = sqlite.in_memory(), inspect(source)
    for table in (table for table in schema.metadata.sorted_tables if stored.has_table(table.name)):
        names = {column["name"] for column in stored.get_columns(table.name)}
        columns = (Column(c.name, c.type, primary_key=c.primary_key) for c in table.c if c.name in names)
        (old := Table(table.name, MetaData(), *columns)).create(copy)
        with source.execute(select(old).filter_by(owner=key), execution_options={"stream_results": True}) as result:
            for rows in result.partitions(_ROWS):
                copy.execute(insert(old), [row._asdict() for row in rows])
    schema.upgrade(copy, found)
    for index in (index for table in schema.metadata.sorted_tables for index in table.indexes):
        index.create(copy, checkfirst=True)
    # Its revisions will part from the record's, so caches must not take one for the other.
    copy.execute(update(schema.heads).values(epoch=token(), life=token()))
    copy.commit()
    copy.exec_driver_sql("PRAGMA query_only=ON")
    return copy
