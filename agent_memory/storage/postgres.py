"""A store in PostgreSQL: one set of tables for all users, and advisory locks between workers."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from agent_memory.errors import ConfigurationError, StorageError
from agent_memory.runtime import forks
from agent_memory.runtime.threads import waiting
from agent_memory.storage import schema, tokens
from agent_memory.storage.backend import LOCK_SECONDS, UserLock, busy, digest, is_shared

SCHEMA = "agent_memory"
# With one more for claims, a busy process stays within PgBouncer's default of 20, and an idle one leaves most of them.
CONNECTIONS, IDLE_CONNECTIONS = 15, 3

# Behind a pooler that ignored startup options, release 0.1 made its tables in the default schema. They stay in use.
_SET_UP = f"""
    SELECT pg_backend_pid(), set_config('lock_timeout', '{LOCK_SECONDS:.0f}s', false), CASE
        WHEN to_regclass('{SCHEMA}.heads') IS NOT NULL
            OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('heads') AND attname = 'index_stamp')
        THEN set_config('search_path', '{SCHEMA}', false)
    END
"""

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


class Postgres:
    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except (ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgresql", "postgres"):
            raise ConfigurationError("database_url must look like postgresql://user:password@host/database.")
        try:
            self._pool = _engine(parsed, IDLE_CONNECTIONS, CONNECTIONS - IDLE_CONNECTIONS)
            # Claims last through model calls, and settings are read under a lock. On the pool, either could take
            # the connections that it then needs to go on, so they share one of their own.
            self._control = _engine(parsed, 1, 0)
        except ImportError as error:
            raise ConfigurationError("PostgreSQL needs psycopg: install agent-memory's `postgres` extra.") from error
        self._claims: set[tuple[str, str]] = set()
        self._pid = os.getpid()
        self._ready = self._has_tokens = False
        self._listing: tuple[int, dict[bool, list[str]]] = 0, {}

    @contextmanager
    def lock(self, key: str, *, create: bool) -> Iterator["_UserLock"]:
        # A thread that waited inside PostgreSQL would keep a connection from the other users.
        for _ in _attempts(LOCK_SECONDS):
            with self._connection(self._pool) as connection, _unlocking(connection):
                if _try_lock(connection, "user", key):
                    with forks.transactions:
                        yield _UserLock(connection, key)
                    return
        raise busy()

    @property
    def writable(self) -> bool:
        with self._connection(self._control) as connection:
            return _writable(connection)

    @contextmanager
    def snapshot(self, key: str) -> Iterator[tuple[sa.Connection, int]]:
        with self._connection(self._pool) as connection:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield connection, int(_read_settings(connection)["format"])

    @contextmanager
    def claim(self, job: str, key: str, wait: float) -> Iterator[bool]:
        claimed = any(self._try_claim(job, key) for _ in _attempts(wait))
        try:
            yield claimed
        finally:
            if claimed:
                # A connection that is lost has lost its locks too.
                with suppress(StorageError), self._connection(self._control) as connection:
                    connection.execute(sa.select(sa.func.pg_advisory_unlock(_lock_id(job, key))))
                self._claims.discard((job, key))

    def _try_claim(self, job: str, key: str) -> bool:
        with self._connection(self._control) as connection:
            # PostgreSQL gives a session the same lock twice, so our own threads are told apart here.
            if (job, key) in self._claims or not _try_lock(connection, job, key):
                return False
            self._claims.add((job, key))
            return True

    def users(self, *, shared: bool = False) -> list[str]:
        """The ids are fetched only if a checksum of their keys, which the server adds up, has changed."""
        checksum, (listed_at, names) = sa.func.hashtextextended(schema.heads.c.owner, 0), self._listing
        with self._connection(self._pool) as connection:
            if connection.scalar(sa.select(sa.func.coalesce(sa.func.sum(checksum), 0))) != listed_at:
                rows = connection.execute(sa.select(*schema.heads.c["user_id", "owner"], checksum)).all()
                names = {each: sorted(row[0] for row in rows if is_shared(row[1]) == each) for each in (False, True)}
                self._listing = sum(row[2] for row in rows), names
        return list(names.get(shared, ()))

    def change_marks(self, keys: list[str]) -> dict[str, object]:
        # `xmin` is the transaction that last wrote the row. Searches and background attempts write only other tables.
        owner, others = schema.heads.c.owner, (schema.retrievals, schema.failures, _due)
        sums = (sa.select(sa.func.sum(table.c.at, type_=sa.Numeric)).where(table.c.owner == owner) for table in others)
        query = sa.select(owner, sa.literal_column("xmin", sa.Text), *(each.scalar_subquery() for each in sums))
        query = query.where(owner == sa.any_(sa.literal(keys, sa.ARRAY(sa.Text))))
        with self._connection(self._pool) as connection:
            return {row.owner: tuple(row) for row in connection.execute(query)}

    def due(self, job: str, by: datetime | None) -> dict[str, datetime]:
        query = sa.select(_due.c.owner, _due.c.at).where(_due.c.job == job, *([_due.c.at <= by] if by else []))
        with self._connection(self._pool) as connection:
            return {row.owner: row.at for row in connection.execute(query)}

    def settings(self) -> dict[str, str]:
        with self._connection(self._control) as connection:
            return _read_settings(connection)

    def update_settings(self, changes: Mapping[str, str], *, overwrite: bool) -> dict[str, str]:
        with self._connection(self._control) as connection:
            _write_settings(connection, changes, overwrite=overwrite)
            connection.commit()
            return _read_settings(connection)

    @contextmanager
    def tokens(self) -> Iterator[sa.Connection | None]:
        with self._connection(self._pool) as connection:
            # Only a store that no writer of this release has opened lacks the table.
            self._has_tokens = self._has_tokens or sa.inspect(connection).has_table("tokens")
            yield connection if self._has_tokens else None

    @contextmanager
    def changing_tokens(self) -> Iterator[sa.Connection]:
        with self._connection(self._pool) as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_lock_id("tokens"))))
            yield connection
            connection.commit()

    def close(self) -> None:
        for engine in (self._pool, self._control):
            engine.dispose(close=self._pid == os.getpid())

    @contextmanager
    def _connection(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        if self._pid != os.getpid():
            self.close()
            self._claims, self._pid = set(), os.getpid()
        try:
            with engine.connect() as connection:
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


class _UserLock(UserLock):
    def __init__(self, connection: sa.Connection, key: str) -> None:
        self._connection, self._key = connection, key

    def connect(self) -> sa.Connection:
        return self._connection

    def create(self, user_id: str) -> None:
        """The tables are shared, so there is nothing to make."""

    def explained(self) -> AbstractContextManager[None]:
        return nullcontext()  # An error aborts the transaction, so there is no going on after one.

    def remove(self) -> None:
        for table in (*schema.metadata.sorted_tables, _due):
            self._connection.execute(sa.delete(table).where(table.c.owner == self._key))
        self._connection.commit()

    def commit(self) -> None:
        self._connection.commit()

    def compact(self) -> None:
        """The tables are shared, so this is left to autovacuum."""

    def schedule(self, job: str, at: datetime | None, *, postpone: bool) -> None:
        if at is None:
            self._connection.execute(sa.delete(_due).where(_due.c.owner == self._key, _due.c.job == job))
            return
        mark = insert(_due).values(owner=self._key, job=job, at=at)
        sooner = None if postpone else mark.excluded.at < _due.c.at
        self._connection.execute(mark.on_conflict_do_update(_due.primary_key, set_={"at": at}, where=sooner))


def _engine(url: sa.URL, idle: int, more: int) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={} if "connect_timeout" in url.query else {"connect_timeout": 10},
        pool_pre_ping=True,
        pool_size=idle,
        max_overflow=more,
        pool_timeout=LOCK_SECONDS,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _set_up, insert=True)
    return engine


def _set_up(connection: Any, entry: Any) -> None:
    """Poolers refuse or ignore startup options, so the session is set up with a statement."""
    entry.info["session"] = connection.execute(_SET_UP).fetchone()[0]
    connection.commit()


def _attempts(wait: float) -> Iterator[None]:
    """Yield at once, and then after ever longer pauses until `wait` seconds have passed."""
    deadline, pause = time.monotonic() + wait, 0.002
    yield
    while time.monotonic() < deadline:
        with waiting():
            time.sleep(pause)
        pause = min(2 * pause, 0.05)
        yield


def _try_lock(connection: sa.Connection, *names: str) -> bool:
    same_session = sa.func.pg_backend_pid() == connection.info["session"]
    locked = connection.scalar(sa.select(sa.case((same_session, sa.func.pg_try_advisory_lock(_lock_id(*names))))))
    if locked is None:
        raise ConfigurationError(
            "The connection pooler moves connections between sessions, so users cannot be locked. Nothing was changed. "
            "Set its pool_mode to session, or connect directly. Restart the pooler too, as it may still hold a lock."
        )
    return bool(locked)


def _lock_id(*names: str) -> object:
    return sa.literal(int(digest(SCHEMA, *names)[:15], 16), sa.BigInteger)


@contextmanager
def _unlocking(connection: sa.Connection) -> Iterator[None]:
    try:
        yield
    finally:
        # A connection that is lost has lost its locks too.
        with suppress(SQLAlchemyError):
            if not connection.invalidated:
                connection.rollback()
                connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))


def _writable(connection: sa.Connection) -> bool:
    """A standby is not, and nor is a store whose tables this role may only read."""
    allowed = sa.func.coalesce(sa.func.has_table_privilege(sa.func.to_regclass("heads"), "UPDATE"), True)
    return bool(connection.scalar(sa.select(allowed & (sa.func.current_setting("transaction_read_only") == "off"))))


def _prepare(connection: sa.Connection) -> None:
    if not _writable(connection):
        schema.refuse_newer(int(_read_settings(connection).get("format", 0)))
        connection.rollback()
        return
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_lock_id("schema"))))
    if not sa.inspect(connection).has_schema(SCHEMA):
        connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
    _metadata.create_all(connection)
    tokens.metadata.create_all(connection)
    found = int(_read_settings(connection).get("format", 0))
    if found != schema.FORMAT:
        schema.upgrade(connection, found)
        _write_settings(connection, {"format": str(schema.FORMAT)}, overwrite=True)
    connection.commit()


def _read_settings(connection: sa.Connection) -> dict[str, str]:
    return {row.name: row.value for row in connection.execute(sa.select(_settings))}


def _write_settings(connection: sa.Connection, changes: Mapping[str, str], *, overwrite: bool) -> None:
    for name, value in changes.items():
        row = insert(_settings).values(name=name, value=value)
        if overwrite:
            connection.execute(row.on_conflict_do_update(_settings.primary_key, set_={"value": value}))
        else:
            connection.execute(row.on_conflict_do_nothing())
