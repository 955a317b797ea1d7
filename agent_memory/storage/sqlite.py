"""Connections to a user's SQLite file, or to a database in memory."""

import sqlite3
import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine

from agent_memory.errors import DamagedStoreError
from agent_memory.storage import schema
from agent_memory.storage.backend import LOCK_SECONDS

# One engine for every file, so that each statement is compiled once and not once per user.
_opening = threading.local()
_engine = create_engine(
    "sqlite://",
    creator=lambda: sqlite3.connect(_opening.uri, uri=True, check_same_thread=False, timeout=LOCK_SECONDS),
    poolclass=NullPool,
    hide_parameters=True,
)


def connect(path: Path, *, new: bool = False) -> Connection:
    """Open a record, and bring it to the current format."""
    with ExitStack() as failure:
        connection = failure.enter_context(_open(f"{path.as_uri()}?mode=rw"))
        found = 0 if new else format_of(connection, path)
        cache_kib = 1000 + min(path.stat().st_size // 40_000, 20_000)  # About what its trees' inner pages need.
        # A write-ahead log would keep deleted text, and under our lock no reader needs one.
        for pragma in ("journal_mode=TRUNCATE", "synchronous=FULL", "secure_delete=ON", f"cache_size=-{cache_kib}"):
            connection.exec_driver_sql(f"PRAGMA {pragma}")
        if found < schema.FORMAT:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            if found:
                schema.upgrade(connection, found)
            else:
                _create(connection)
            connection.exec_driver_sql(f"PRAGMA user_version={schema.FORMAT}")
        connection.commit()
        failure.pop_all()
    return connection


def for_reading(path: Path) -> Connection:
    if not path.exists():
        raise damaged(path, "the file is missing")
    return _open(f"{path.as_uri()}?mode=ro")


def plain(path: Path) -> Connection:
    """Open a database that is not a record. If the file is read-only, so is the connection."""
    return _open(f"{path.as_uri()}?mode=rw")


def in_memory() -> Connection:
    return _open("file::memory:")


def empty() -> Connection:
    """Return the record of a user who does not exist, so that reading about them creates nothing."""
    _create(connection := in_memory())
    connection.commit()
    return connection


def format_of(connection: Connection, path: Path) -> int:
    found: int = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
    if not found:
        raise damaged(path, "it is empty, or is not a record")
    schema.refuse_newer(found)
    return found


def damaged(path: Path, cause: str) -> DamagedStoreError:
    return DamagedStoreError(
        f"The record {path} is damaged ({cause}), and was left as it is. "
        "Restore this user's folder from a backup; `agent-memory doctor` checks the other users."
    )


def _create(connection: Connection) -> None:
    for statement in _definitions():
        connection.exec_driver_sql(statement)


@cache
def _definitions() -> tuple[str, ...]:
    """Return the statements that make a record. Writing them takes SQLAlchemy longer than SQLite needs to run them."""
    with in_memory() as connection:
        schema.upgrade(connection, 0)
        made = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*' ORDER BY rowid")
        return tuple(made.scalars())


def _open(uri: str) -> Connection:
    _opening.uri = uri
    return _engine.connect()
