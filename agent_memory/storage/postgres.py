"""A store in PostgreSQL: one set of tables for all users, and advisory locks between workers."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import datetime

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Index,
    MetaData,
    Table,
    Text,
    create_engine,
    delete,
    func,
    inspect,
    literal,
    make_url,
    select,
)
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from agent_memory.errors import ConfigurationError, StorageError
from agent_memory.storage import schema
from agent_memory.storage.backend import LOCK_SECONDS, digest

SCHEMA = "agent_memory"

_metadata = MetaData()
_settings = Table("settings", _metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))
_due = Table(
    "due",
    _metadata,
    Column("owner", Text, primary_key=True),
    Column("job", Text, primary_key=True),
    Column("at", schema.Time, nullable=False),
    Index("due_by_time", "job", "at"),
)


class Postgres:
    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
        except (ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgresql", "postgres"):
            raise ConfigurationError("database_url must look like postgresql://user:password@host/database.")
        options = f"-c search_path={SCHEMA} -c lock_timeout={LOCK_SECONDS:.0f}s {parsed.query.get('options', '')}"
        try:
            self._engine = create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                connect_args={"options": options, "connect_timeout": 10},
                pool_pre_ping=True,
                pool_size=10,
                max_overflow=20,
                hide_parameters=True,
            )
        except ImportError as error:
            raise ConfigurationError("PostgreSQL needs psycopg: install agent-memory's `postgres` extra.") from error
        self._pid = os.getpid()
        self._ready = False

    @contextmanager
    def hold(self, key: str, *, create: bool) -> Iterator["_Hold"]:
        with self._connection() as connection, _unlocking(connection):
            connection.execute(select(func.pg_advisory_lock(_lock_id("user", key))))
            yield _Hold(connection, key)

    @contextmanager
    def claim(self, job: str, key: str, wait: float) -> Iterator[bool]:
        deadline = time.monotonic() + wait
        attempt = select(func.pg_try_advisory_lock(_lock_id(job, key)))
        with self._connection() as connection, _unlocking(connection):
            while not (claimed := connection.scalar(attempt)) and time.monotonic() < deadline:
                time.sleep(0.02)
            connection.commit()  # The claim lasts through a model call; an open transaction must not.
            yield bool(claimed)

    def users(self) -> list[str]:
        with self._connection() as connection:
            return sorted(connection.scalars(select(schema.heads.c.user_id)))

    def due(self, job: str, by: datetime | None) -> dict[str, datetime]:
        query = select(_due.c.owner, _due.c.at).where(_due.c.job == job, *([_due.c.at <= by] if by else []))
        with self._connection() as connection:
            return {row.owner: row.at for row in connection.execute(query)}

    def settings(self) -> dict[str, str]:
        with self._connection() as connection:
            return _read_settings(connection)

    def update_settings(self, changes: Mapping[str, str], *, overwrite: bool) -> dict[str, str]:
        with self._connection() as connection:
            _write_settings(connection, changes, overwrite=overwrite)
            connection.commit()
            return _read_settings(connection)

    def close(self) -> None:
        self._engine.dispose(close=self._pid == os.getpid())

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if self._pid != os.getpid():
            self._engine.dispose(close=False)
            self._pid = os.getpid()
        try:
            with self._engine.connect() as connection:
                if not self._ready:
                    _prepare(connection)
                    self._ready = True
                yield connection
        except SQLAlchemyError as error:
            # Only the first line: the later ones can quote a row.
            cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            raise StorageError(
                f"PostgreSQL failed: {cause}. A write under way was stored whole or not at all. "
                "Check the server and try again; a message with an id is never stored twice."
            ) from error


class _Hold:
    def __init__(self, connection: Connection, key: str) -> None:
        self._connection, self._key = connection, key

    def connect(self) -> Connection:
        return self._connection

    def create(self, user_id: str) -> Connection:
        return self._connection

    def explained(self) -> AbstractContextManager[None]:
        return nullcontext()  # An error aborts the transaction, so there is no going on after one.

    def remove(self) -> None:
        for table in (*schema.metadata.sorted_tables, _due):
            self._connection.execute(delete(table).where(table.c.owner == self._key))
        self._connection.commit()

    def commit(self) -> None:
        self._connection.commit()

    def compact(self) -> None:
        """The tables are shared, so this is left to autovacuum."""

    def schedule(self, job: str, at: datetime | None, *, postpone: bool) -> None:
        if at is None:
            self._connection.execute(delete(_due).where(_due.c.owner == self._key, _due.c.job == job))
            return
        mark = insert(_due).values(owner=self._key, job=job, at=at)
        sooner = None if postpone else mark.excluded.at < _due.c.at
        self._connection.execute(mark.on_conflict_do_update(_due.primary_key, set_={"at": at}, where=sooner))


def _lock_id(*names: str) -> object:
    return literal(int(digest(SCHEMA, *names)[:15], 16), BigInteger)


@contextmanager
def _unlocking(connection: Connection) -> Iterator[None]:
    try:
        yield
    finally:
        # A connection that is lost has lost its locks too.
        with suppress(SQLAlchemyError):
            if not connection.invalidated:
                connection.rollback()
                connection.execute(select(func.pg_advisory_unlock_all()))


def _prepare(connection: Connection) -> None:
    connection.execute(select(func.pg_advisory_xact_lock(_lock_id("schema"))))
    if not inspect(connection).has_schema(SCHEMA):
        connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
    _metadata.create_all(connection)
    found = int(_read_settings(connection).get("format", 0))
    if found != schema.FORMAT:
        schema.upgrade(connection, found)
        _write_settings(connection, {"format": str(schema.FORMAT)}, overwrite=True)
    connection.commit()


def _read_settings(connection: Connection) -> dict[str, str]:
    return {row.name: row.value for row in connection.execute(select(_settings))}


def _write_settings(connection: Connection, changes: Mapping[str, str], *, overwrite: bool) -> None:
    for name, value in changes.items():
        row = insert(_settings).values(name=name, value=value)
        if overwrite:
            connection.execute(row.on_conflict_do_update(_settings.primary_key, set_={"value": value}))
        else:
            connection.execute(row.on_conflict_do_nothing())
