"""The tables of `schema.py` as MySQL and MariaDB can hold them."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.mysql.base import MySQLIdentifierPreparer
from sqlalchemy.sql import visitors

from agent_memory.records import limits
from agent_memory.storage import schema
from agent_memory.storage.database_server import STORE_TABLES

PREFIX = "agent_memory_"
"""Of every table's name. A database has no schemas, and the app may have `messages` or `settings` of its own."""
_TABLES = {table.name: table for table in (*schema.metadata.sorted_tables, *STORE_TABLES)}


class _Prefixing(MySQLIdentifierPreparer):
    def quote(self, ident: str, force: Any = None) -> str:
        """Quote every name, since each release of either server reserves more words."""
        return ident if getattr(ident, "quote", None) is False else self.quote_identifier(ident)

    def quote_identifier(self, value: str) -> str:
        return super().quote_identifier(PREFIX + value if value in _TABLES else value)


def prefix_names(dialect: Any) -> None:
    dialect.identifier_preparer = _Prefixing(dialect)


def create(connection: sa.Connection) -> None:
    """Make the tables that are missing, each with its indexes in one statement."""
    # These tell apart all texts that differ, even in trailing space.
    collation = "utf8mb4_nopad_bin" if getattr(connection.dialect, "is_mariadb", False) else "utf8mb4_0900_bin"
    for table in _TABLES.values():
        connection.exec_driver_sql(
            f"CREATE TABLE IF NOT EXISTS {PREFIX}{table.name} ({', '.join(_definitions(table, connection.dialect))}) "
            f"ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARACTER SET utf8mb4 COLLATE {collation}"
        )


def _definitions(table: sa.Table, dialect: sa.Dialect) -> list[str]:
    keyed = {*table.primary_key.columns.keys(), *(column.name for index in table.indexes for column in index.columns)}
    parts = [f"`{c.name}` {_type(c, dialect, keyed=c.name in keyed)}{' NOT NULL' * (not c.nullable)}" for c in table.c]
    primary = list(table.primary_key)
    ids = [column for column in primary if column.type is schema.Words]
    if primary and len(ids) < 2:
        parts.append(f"PRIMARY KEY ({_names(primary)})")
    else:
        # Two ids are past the 3,072 bytes of a key, so the user's lock keeps them unique. Hosts insist on some key.
        parts.append("`row` BIGINT AUTO_INCREMENT PRIMARY KEY")
        parts += [f"INDEX ({_names([column for column in primary if column is not ids[-1]])})"] if primary else []
    for index in sorted(table.indexes, key=lambda index: str(index.name)):
        parts.append(f"{'UNIQUE ' * index.unique}INDEX `{index.name}` ({_names(_indexed(index))})")
    return parts


def _type(column: sa.Column[Any], dialect: sa.Dialect, *, keyed: bool) -> str:
    if column.type is schema.Words:
        return f"VARBINARY({4 * limits.LABEL})" if keyed else "LONGBLOB"
    match column.type:
        case sa.Text():
            return "VARCHAR(64)" if keyed else "LONGTEXT"  # Those in keys are digests, and names of our own.
        case sa.LargeBinary():
            return "LONGBLOB"
        case sa.Float():
            return "DOUBLE"
    return column.type.compile(dialect)


def _indexed(index: sa.Index) -> list[sa.Column[Any]]:
    """There are no partial indexes. With the columns of its condition first, the rows that meet it lie together."""
    condition = index.dialect_kwargs.get("sqlite_where")
    tested = [] if condition is None else [each for each in visitors.iterate(condition) if isinstance(each, sa.Column)]
    first, *rest = index.columns
    return list(dict.fromkeys([first, *tested, *rest]))


def _names(columns: list[sa.Column[Any]]) -> str:
    return ", ".join(f"`{column.name}`" for column in columns)
