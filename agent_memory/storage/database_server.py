"""A store on a database server: one set of tables for all users, and the server's own locks between workers."""

import os
import re
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from agent_memory.errors import ConfigurationError, StorageError
from agent_memory.runtime import forks
from agent_memory.runtime.threads import waiting
from agent_memory.storage import schema, tokens
from agent_memory.storage.backend import LOCK_SECONDS, UserLock, busy, is_shared
from agent_memory.storage.codec import batches

# With one more for claims, a busy process stays within PgBouncer's default of 20, and an idle one leaves most of them.
CONNECTIONS, IDLE_CONNECTIONS = 15, 3
CONNECT_SECONDS = 10

_metadata = sa.MetaData()
_settings = sa.Table(
    "settings", _metadata, sa.Column("name", sa.Text, primary_key=True), sa.Column("value", sa.Text, nullable=False)
)
_due = sa.Table(
    "due",
    _metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("at", schema.Time, nullable=False),
    sa.Index("due_by_time", "job", "at"),
)
STORE_TABLES = (*_metadata.sorted_tables, *tokens.metadata.sorted_tables)
"""The tables besides those of the users' records."""


def parse_url(url: str) -> sa.URL:
    """Return the parts of a `database_url`, whose scheme is then `postgresql` or `mysql`. No error quotes it."""
    # The rest of such a password would be taken for the host or the database, which errors do name.
    if isinstance(url, str) and re.match(r"[^:]*://[^:/]*:[^@]*@[^=]*@", url):
        raise ConfigurationError("database_url has more than one @. Write one that is part of the password as %40.")
    with suppress(ArgumentError, ValueError):
        parts = sa.make_url(url)
        if parts.get_backend_name() in ("postgresql", "postgres"):
            return parts.set(drivername="postgresql")
        if parts.get_backend_name() in ("mysql", "mariadb") and parts.database:
            return parts.set(drivername="mysql")
    raise ConfigurationError(
        "database_url must look like postgresql://user:password@host/database or mysql://user:password@host/database."
    )


class DatabaseServer(ABC):
    """All that PostgreSQL and MySQL do alike. The abstract members are what they do not."""

    name: str
    driver: str
    extra: str
    owner_checksum: sa.ColumnElement[Any]
    """A number made from the key in a row of `heads`."""
    head_version: tuple[sa.ColumnElement[Any], ...]
    """What changes with each write to that row."""

    @abstractmethod
    def _engine(self, url: sa.URL, **options: Any) -> sa.Engine: ...

    @abstractmethod
    def _descriptor(self, driver_connection: Any) -> int: ...

    @abstractmethod
    def _can_write(self, connection: sa.Connection) -> bool: ...

    @abstractmethod
    def _make_tables(self, connection: sa.Connection) -> None:
        """Make the tables, or bring them to the current format. The caller is alone, and records the format."""

    @abstractmethod
    def _try_lock(self, connection: sa.Connection, *names: str) -> bool:
        """Take a lock that lasts until it is released or the session ends, if no other session has it."""

    @abstractmethod
    def _unlock(self, connection: sa.Connection, *names: str) -> None: ...

    @abstractmethod
    def _unlock_all(self, connection: sa.Connection) -> None: ...

    @abstractmethod
    def _alone(self, connection: sa.Connection, name: str) -> AbstractContextManager[None]:
        """Wait for a lock that lasts for one transaction, which is to be committed within."""

    @abstractmethod
    def upsert(self, column: sa.Column[Any], row: Mapping[str, Any], only_if: sa.ColumnElement[bool]) -> sa.Insert:
        """Return a statement that adds a row. If its key is taken, it sets that one column, on a condition."""

    def __init__(self, url: sa.URL) -> None:
        self._sessions: weakref.WeakSet[Any] = weakref.WeakSet()
        try:
            self._pool = self._pooled(url, IDLE_CONNECTIONS, CONNECTIONS - IDLE_CONNECTIONS)
            # Claims last through model calls, and settings are read under a lock. On the pool, either could take
            # the connections that it then needs to go on, so they share one of their own.
            self._control = self._pooled(url, 1, 0)
        except ImportError as error:
            raise ConfigurationError(
                f"{self.name} needs {self.driver}: install agent-memory's `{self.extra}` extra."
            ) from error
        self._claims: set[tuple[str, str]] = set()
        self._ready = self._has_tokens = False
        self._listing: tuple[int, dict[bool, list[str]]] = 0, {}
        _servers.add(self)

    def _pooled(self, url: sa.URL, idle: int, more: int) -> sa.Engine:
        engine = self._engine(
            url, pool_pre_ping=True, pool_size=idle, max_overflow=more, pool_timeout=LOCK_SECONDS, hide_parameters=True
        )
        sessions = self._sessions
        sa.event.listen(engine, "connect", lambda connection, _: sessions.add(connection))
        return engine

    @contextmanager
    def lock(self, key: str, *, create: bool) -> Iterator["_UserLock"]:
        # A thread that waited inside the server would keep a connection from the other users.
        for _ in _attempts(LOCK_SECONDS):
            with self._connection(self._pool) as connection, self._unlocking(connection):
                if self._try_lock(connection, "user", key):
                    with forks.transactions:
                        yield _UserLock(self, connection, key)
                    return
        raise busy()

    @property
    def writable(self) -> bool:
        with self._connection(self._control) as connection:
            return self._can_write(connection)

    @contextmanager
    def snapshot(self, key: str) -> Iterator[tuple[sa.Connection, int]]:
        with self._connection(self._pool) as connection:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield connection, recorded_format(connection)

    @contextmanager
    def claim(self, job: str, key: str, wait: float) -> Iterator[bool]:
        claimed = any(self._try_claim(job, key) for _ in _attempts(wait))
        try:
            yield claimed
        finally:
            if claimed:
                # A connection that is lost has lost its locks too.
                with suppress(StorageError), self._connection(self._control) as connection:
                    self._unlock(connection, job, key)
                self._claims.discard((job, key))

    def _try_claim(self, job: str, key: str) -> bool:
        with self._connection(self._control) as connection:
            # A server gives a session the same lock twice, so our own threads are told apart here.
            if (job, key) in self._claims or not self._try_lock(connection, job, key):
                return False
            self._claims.add((job, key))
            return True

    def users(self, *, shared: bool = False) -> list[str]:
        """The ids are fetched only if a checksum of their keys, which the server adds up, has changed."""
        checksum, (listed_at, names) = self.owner_checksum, self._listing
        with self._connection(self._pool) as connection:
            if connection.scalar(sa.select(sa.func.coalesce(sa.func.sum(checksum), 0))) != listed_at:
                rows = connection.execute(sa.select(*schema.heads.c["user_id", "owner"], checksum)).all()
                names = {each: sorted(row[0] for row in rows if is_shared(row[1]) == each) for each in (False, True)}
                self._listing = sum(row[2] for row in rows), names
        return list(names.get(shared, ()))

    def change_marks(self, keys: list[str]) -> dict[str, object]:
        # Searches and background attempts write only other tables than `heads`.
        owner, others = schema.heads.c.owner, (schema.retrievals, schema.failures, _due)
        sums = (sa.select(sa.func.sum(table.c.at, type_=sa.Numeric)).where(table.c.owner == owner) for table in others)
        query = sa.select(owner, *self.head_version, *(each.scalar_subquery() for each in sums))
        with self._connection(self._pool) as connection:
            found = (connection.execute(query.where(owner.in_(batch))) for batch in batches(keys))
            return {row.owner: tuple(row) for rows in found for row in rows}

    def due(self, job: str, by: datetime | None) -> dict[str, datetime]:
        query = sa.select(_due.c.owner, _due.c.at).where(_due.c.job == job, *([_due.c.at <= by] if by else []))
        with self._connection(self._pool) as connection:
            return {row.owner: row.at for row in connection.execute(query)}

    def settings(self) -> dict[str, str]:
        with self._connection(self._control) as connection:
            return _read_settings(connection)

    def update_settings(self, changes: Mapping[str, str], *, overwrite: bool) -> dict[str, str]:
        with self._connection(self._control) as connection:
            self._write_settings(connection, changes, overwrite=overwrite)
            return _read_settings(connection)

    @contextmanager
    def tokens(self) -> Iterator[sa.Connection | None]:
        with self._connection(self._pool) as connection:
            # Only a store that no writer of this release has opened lacks the table.
            self._has_tokens = self._has_tokens or sa.inspect(connection).has_table("tokens")
            yield connection if self._has_tokens else None

    @contextmanager
    def changing_tokens(self) -> Iterator[sa.Connection]:
        with self._connection(self._pool) as connection, self._alone(connection, "tokens"):
            yield connection
            connection.commit()

    def close(self) -> None:
        for engine in (self._pool, self._control):
            engine.dispose()

    def leave_to_parent(self) -> None:
        """Give up a forked child's copies of the sockets, which would keep the parent's locks alive after its death."""
        with Path(os.devnull).open("rb") as nothing:
            for session in list(self._sessions):
                with suppress(Exception):  # It is closed already.
                    os.dup2(nothing.fileno(), self._descriptor(session), inheritable=False)
        self._sessions.clear()
        self._claims = set()
        for engine in (self._pool, self._control):
            engine.dispose(close=False)

    @contextmanager
    def _connection(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        try:
            with engine.connect() as connection:
                if not self._ready:
                    self._prepare(connection)
                    self._ready = True
                yield connection
        except SQLAlchemyError as error:
            # Only the first line: the later ones can quote a row.
            cause = self._words(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            raise StorageError(
                f"{self.name} failed: {cause}. A write under way was stored whole or not at all. "
                "Check the server and database_url, and try again; a message with an id is never stored twice."
            ) from error

    def _words(self, error: BaseException | None) -> str:
        return str(error)

    @contextmanager
    def _unlocking(self, connection: sa.Connection) -> Iterator[None]:
        try:
            yield
        finally:
            # A connection that is lost has lost its locks too.
            with suppress(SQLAlchemyError):
                if not connection.invalidated:
                    connection.rollback()
                    self._unlock_all(connection)

    def _prepare(self, connection: sa.Connection) -> None:
        if self._can_write(connection):
            with self._alone(connection, "schema"):
                self._make_tables(connection)
                if recorded_format(connection) != schema.FORMAT:
                    self._write_settings(connection, {"format": str(schema.FORMAT)}, overwrite=True)
                connection.commit()
        else:
            schema.refuse_newer(recorded_format(connection))
        connection.rollback()

    def _write_settings(self, connection: sa.Connection, changes: Mapping[str, str], *, overwrite: bool) -> None:
        for name, value in sorted(changes.items()):  # In one order, so that two writers cannot deadlock.
            row = {"name": name, "value": value}
            connection.execute(self.upsert(_settings.c.value, row, sa.true() if overwrite else sa.false()))
        connection.commit()


class _UserLock(UserLock):
    def __init__(self, server: DatabaseServer, connection: sa.Connection, key: str) -> None:
        self._server, self._connection, self._key = server, connection, key

    def connect(self) -> sa.Connection:
        return self._connection

    def create(self, user_id: str) -> None:
        """The tables are shared, so there is nothing to make."""

    def explained(self) -> AbstractContextManager[None]:
        return nullcontext()  # An error can abort the transaction, so there is no going on after one.

    def remove(self) -> None:
        for table in (*schema.metadata.sorted_tables, _due):
            self._connection.execute(sa.delete(table).where(table.c.owner == self._key))
        self._connection.commit()

    def commit(self) -> None:
        self._connection.commit()

    def compact(self) -> None:
        """The tables are shared, so this is left to the server."""

    def schedule(self, job: str, at: datetime | None, *, postpone: bool) -> None:
        if at is None:
            self._connection.execute(sa.delete(_due).where(_due.c.owner == self._key, _due.c.job == job))
            return
        mark = {"owner": self._key, "job": job, "at": at}
        self._connection.execute(self._server.upsert(_due.c.at, mark, sa.true() if postpone else _due.c.at > at))


def recorded_format(connection: sa.Connection) -> int:
    return int(_read_settings(connection).get("format", 0))


def _read_settings(connection: sa.Connection) -> dict[str, str]:
    return {row.name: row.value for row in connection.execute(sa.select(_settings))}


def _attempts(wait: float) -> Iterator[None]:
    """Yield at once, and then after ever longer pauses until `wait` seconds have passed."""
    deadline, pause = time.monotonic() + wait, 0.002
    yield
    while time.monotonic() < deadline:
        with waiting():
            time.sleep(pause)
        pause = min(2 * pause, 0.05)
        yield


def _after_fork() -> None:
    for server in list(_servers):
        server.leave_to_parent()


_servers: weakref.WeakSet[DatabaseServer] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
