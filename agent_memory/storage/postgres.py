"""What is particular to a store in PostgreSQL: its schema, advisory locks and poolers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from agent_memory.errors import ConfigurationError
from agent_memory.storage import schema
from agent_memory.storage.backend import LOCK_SECONDS, digest
from agent_memory.storage.database_server import CONNECT_SECONDS, STORE_TABLES, DatabaseServer, recorded_format

SCHEMA = "agent_memory"

# Behind a pooler that ignored startup options, release 0.1 made its tables in the default schema. They stay in use.
_SET_UP = f"""
    SELECT pg_backend_pid(), set_config('lock_timeout', '{LOCK_SECONDS:.0f}s', false), CASE
        WHEN to_regclass('{SCHEMA}.heads') IS NOT NULL
            OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('heads') AND attname = 'index_stamp')
        THEN set_config('search_path', '{SCHEMA}', false)
    END
"""


class Postgres(DatabaseServer):
    name, driver, extra = "PostgreSQL", "psycopg", "postgres"
    owner_checksum = sa.func.hashtextextended(schema.heads.c.owner, 0)
    head_version = (sa.literal_column("xmin", sa.Text),)  # The transaction that last wrote the row.

    def _engine(self, url: sa.URL, **options: Any) -> sa.Engine:
        timeout = {} if "connect_timeout" in url.query else {"connect_timeout": CONNECT_SECONDS}
        engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), connect_args=timeout, **options)
        sa.event.listen(engine, "connect", _set_up, insert=True)
        return engine

    def _descriptor(self, driver_connection: Any) -> int:
        return int(driver_connection.fileno())

    def _can_write(self, connection: sa.Connection) -> bool:
        """A standby cannot, and nor can a role that may only read the tables."""
        allowed = sa.func.coalesce(sa.func.has_table_privilege(sa.func.to_regclass("heads"), "UPDATE"), True)
        return bool(connection.scalar(sa.select(allowed & (sa.func.current_setting("transaction_read_only") == "off"))))

    def _make_tables(self, connection: sa.Connection) -> None:
        if not sa.inspect(connection).has_schema(SCHEMA):
            connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
        for table in STORE_TABLES:
            table.create(connection, checkfirst=True)
        schema.upgrade(connection, recorded_format(connection))

    def _try_lock(self, connection: sa.Connection, *names: str) -> bool:
        same_session = sa.func.pg_backend_pid() == connection.info["session"]
        locked = connection.scalar(sa.select(sa.case((same_session, sa.func.pg_try_advisory_lock(_lock_id(*names))))))
        if locked is None:
            raise ConfigurationError(
                "The connection pooler moves connections between sessions, so users cannot be locked. "
                "Nothing was changed. Set its pool_mode to session, or connect directly. "
                "Restart the pooler too, as it may still hold a lock."
            )
        return bool(locked)

    def _unlock(self, connection: sa.Connection, *names: str) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_unlock(_lock_id(*names))))

    def _unlock_all(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))

    @contextmanager
    def _alone(self, connection: sa.Connection, name: str) -> Iterator[None]:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_lock_id(name))))
        yield

    def upsert(self, column: sa.Column[Any], row: Mapping[str, Any], only_if: sa.ColumnElement[bool]) -> sa.Insert:
        new, change = insert(column.table).values(**row), {column.name: row[column.name]}
        return new.on_conflict_do_update(column.table.primary_key, set_=change, where=only_if)


def _set_up(connection: Any, entry: Any) -> None:
    """Poolers refuse or ignore startup options, so the session is set up with a statement."""
    entry.info["session"] = connection.execute(_SET_UP).fetchone()[0]
    connection.commit()


def _lock_id(*names: str) -> object:
    return sa.literal(int(digest(SCHEMA, *names)[:15], 16), sa.BigInteger)
