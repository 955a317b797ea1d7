"""What is particular to a store in MySQL or MariaDB: its sessions, its named locks and the limit on a packet."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.mysql import insert
from sqlalchemy.exc import DBAPIError

from agent_memory.errors import ConfigurationError, LimitError, StorageError
from agent_memory.storage import mysql_tables, schema
from agent_memory.storage.backend import LARGEST_VALUE, LOCK_SECONDS, busy, digest
from agent_memory.storage.database_server import CONNECT_SECONDS, DatabaseServer, recorded_format
from agent_memory.storage.read_only import MYSQL_REFUSES_WRITES

_SESSION = {
    "sql_mode": "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",  # Or what does not fit is cut short in silence.
    "sql_safe_updates": 1,  # Or a DELETE may scan a small table, and wait for other users' rows.
    "max_sort_length": 4096,  # Or long ids are sorted and grouped by how they begin.
    "wait_timeout": 8 * 3600,  # A session that is closed for being idle, as during a model call, loses its locks.
    "net_write_timeout": 3600,  # A slow export holds up the rows that the server is sending.
    "innodb_lock_wait_timeout": int(LOCK_SECONDS),
}
_NO_SUCH_TABLE = 1146


class ValueTooLargeError(StorageError, LimitError):
    """A value is larger than the server's `max_allowed_packet`."""


class MySQL(DatabaseServer):
    name, driver, extra = "MySQL", "PyMySQL", "mysql"
    owner_checksum = sa.cast(sa.func.conv(sa.func.left(schema.heads.c.owner, 15), 16, 10), sa.BigInteger)
    head_version = tuple(schema.heads.c["life", "epoch", "revision"])

    def _engine(self, url: sa.URL, **options: Any) -> sa.Engine:
        from pymysql.converters import conversions

        ours = {
            "charset": "utf8mb4",
            "autocommit": False,
            "conv": {**conversions, _Variable: lambda variable, _: variable.name},
            **({"password": url.password.encode()} if url.password else {}),  # The driver would use Latin-1.
        }
        # The user's lock keeps a transaction apart. REPEATABLE READ would add locks on the gaps between users' rows.
        options |= {"isolation_level": "READ COMMITTED", "connect_args": ours}
        engine = sa.create_engine(url.set(drivername="mysql+pymysql"), **options)
        sa.event.listen(engine, "do_connect", _connect)
        sa.event.listen(engine, "connect", _set_up, insert=True)
        # Last, since the dialect replaces its preparer on finding MariaDB.
        sa.event.listen(engine, "connect", lambda *_, dialect=engine.dialect: mysql_tables.prefix_names(dialect))
        sa.event.listen(engine, "before_cursor_execute", _send_large_values, retval=True)
        sa.event.listen(engine, "after_cursor_execute", _drop_large_values)
        return engine

    def _descriptor(self, driver_connection: Any) -> int:
        return int(driver_connection._sock.fileno())

    def _words(self, error: BaseException | None) -> str:
        match error and error.args:
            case (int(code), str(words)):
                return f"{words or 'the connection was lost'} (error {code})"
        return str(error)

    def _can_write(self, connection: sa.Connection) -> bool:
        """Even an account that may write to a replica must not: its locks there keep out no other worker."""
        try:
            connection.execute(sa.update(schema.heads).filter_by(owner="").values(revision=0))
        except DBAPIError as error:
            if (code := error.orig and error.orig.args[0]) in MYSQL_REFUSES_WRITES:
                return False
            if code != _NO_SUCH_TABLE:
                raise
        return connection.scalar(sa.text("SELECT @@read_only")) in (0, "OFF")

    def _make_tables(self, connection: sa.Connection) -> None:
        # Each statement commits by itself. The format is recorded last, so the next start finishes a set-up.
        found = recorded_format(connection) if sa.inspect(connection).has_table("settings") else 0
        schema.refuse_newer(found)
        if not found:
            mysql_tables.create(connection)

    def _try_lock(self, connection: sa.Connection, *names: str, wait: float = 0) -> bool:
        return bool(connection.exec_driver_sql("SELECT GET_LOCK(%s, %s)", (_lock(connection, names), wait)).scalar())

    def _unlock(self, connection: sa.Connection, *names: str) -> None:
        connection.exec_driver_sql("DO RELEASE_LOCK(%s)", (_lock(connection, names),))

    def _unlock_all(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("DO RELEASE_ALL_LOCKS()")

    @contextmanager
    def _alone(self, connection: sa.Connection, name: str) -> Iterator[None]:
        with self._unlocking(connection):
            if not self._try_lock(connection, name, wait=LOCK_SECONDS):
                raise busy()
            yield

    def upsert(self, column: sa.Column[Any], row: Mapping[str, Any], only_if: sa.ColumnElement[bool]) -> sa.Insert:
        value = sa.case((only_if, sa.literal(row[column.name], column.type)), else_=column)
        return insert(column.table).values(**row).on_duplicate_key_update({column.name: value})


def _connect(dialect: sa.Dialect, entry: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
    # The driver's own time-out ends before the greeting, which a server that hangs, or is not MySQL, never sends.
    greeting = {"read_timeout": options.get("connect_timeout", CONNECT_SECONDS)}
    try:
        connection: Any = dialect.connect(*arguments, **options | greeting)
    except (TypeError, ValueError, OSError) as error:
        raise ConfigurationError(
            f"PyMySQL cannot use an option in database_url: {error}. Nothing was changed. For TLS, set ssl_ca."
        ) from error
    connection._read_timeout = options.get("read_timeout", 2 * LOCK_SECONDS)
    return connection


def _set_up(connection: Any, entry: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET " + ", ".join(f"SESSION {name} = {value}" for name, value in _SESSION.items()))
        cursor.execute("SELECT @@max_allowed_packet, LOWER(DATABASE())")
        entry.info[LARGEST_VALUE], entry.info["database"] = cursor.fetchone()


def _lock(connection: sa.Connection, names: tuple[str, ...]) -> str:
    """A lock's name holds for the whole server, whose other databases may be other stores."""
    return mysql_tables.PREFIX + digest(connection.info["database"], *names)


class _Variable:
    """A parameter whose value is on the server already."""

    def __init__(self, number: int) -> None:
        self.name = f"@value_{number}"


def _send_large_values(
    connection: sa.Connection, cursor: Any, statement: str, parameters: Any, context: Any, many: bool
) -> tuple[str, Any]:
    """Send large values ahead, in pieces, so that `max_allowed_packet` limits only each value.

    It would otherwise limit the whole statement, in which each byte takes two, and the server hangs up on a longer one.
    """
    limit, sent = connection.info[LARGEST_VALUE], connection.info.setdefault("variables", [])
    piece = cursor.max_stmt_length = limit // 4

    def parameter(value: object) -> object:
        if not isinstance(value, bytes | str) or len(value) < limit // 64:
            return value
        value = value.encode() if isinstance(value, str) else value
        if len(value) > limit:
            raise ValueTooLargeError(
                f"A text or its vectors take {len(value):,} bytes, and MySQL's max_allowed_packet is {limit:,}. "
                "Nothing was changed. Set max_allowed_packet=256M, or more, on the server, and open the store again."
            )
        sent.append(variable := _Variable(len(sent)))
        for start in range(0, len(value), piece):
            before, more = variable if start else b"", value[start : start + piece]
            connection.connection.cursor().execute("SET %s = CONCAT(%s, %s)", (variable, before, more))
        return variable

    def row(values: Any) -> Any:
        if isinstance(values, dict):
            return {name: parameter(value) for name, value in values.items()}
        return tuple(map(parameter, values))

    return statement, list(map(row, parameters)) if many else row(parameters)


def _drop_large_values(connection: sa.Connection, *_: object) -> None:
    if sent := connection.info.pop("variables", None):
        connection.connection.cursor().execute("SET " + ", ".join(f"{variable.name} = NULL" for variable in sent))
