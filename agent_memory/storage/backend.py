"""What the record needs from the place where it is kept."""

import hashlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Protocol

from sqlalchemy import Connection

from agent_memory.errors import StorageError

LOCK_SECONDS = 300.0
LARGEST_VALUE = "largest_value"
"""In a connection's `info`, how many bytes one column of a row can be given, if the server limits that."""
_SHARED = "_shared"


def digest(*parts: str) -> str:
    framed = "".join(f"{len(part)}:{part}" for part in parts)
    return hashlib.sha256(framed.encode(errors="surrogatepass")).hexdigest()[:32]


def user_key(user_id: str) -> str:
    """Return the name that stands for a user in paths, tables and collections."""
    return digest(user_id)


def shared_key(name: str) -> str:
    """As `user_key`, for a shared memory. No user's id gives the same."""
    return digest("shared", name) + _SHARED


def is_shared(key: str) -> bool:
    return key.endswith(_SHARED)


def is_key_of(key: str, name: str) -> bool:
    return key == (shared_key if is_shared(key) else user_key)(name)


def busy() -> StorageError:
    return StorageError(
        f"Another thread or process has held this user's memory for {LOCK_SECONDS:.0f} seconds. "
        "Nothing was changed. Try again, or look for a stuck process."
    )


class UserLock(Protocol):
    """Sole use of one user's record, across threads and processes."""

    def connect(self) -> Connection:
        """Return the connection. For a user who does not exist, its tables are empty."""

    def create(self, user_id: str) -> None:
        """Make room for a new user. The connection may change."""

    def unsealed(self) -> AbstractContextManager[None]:
        """Accept writes meanwhile even if the store is read-only. The connection may change."""
        return nullcontext()

    def explained(self) -> AbstractContextManager[None]:
        """Turn database errors into `StorageError` here, for a caller who goes on after one."""

    def remove(self) -> None:
        """Remove the user and their scheduled work, even if the record is damaged."""

    def commit(self) -> None: ...

    def compact(self) -> None:
        """Give back the space of deleted rows. Call it between transactions."""

    def schedule(self, job: str, at: datetime | None, *, postpone: bool) -> None:
        """Mark a job as due at `at`, or with None as done. Without `postpone`, an earlier mark stays."""


class Backend(Protocol):
    """Where a store keeps its users' records, its settings and its schedule."""

    def lock(self, key: str, *, create: bool) -> AbstractContextManager[UserLock]:
        """Wait for sole use of a user's record. Database errors within become `StorageError`."""

    def claim(self, job: str, key: str, wait: float) -> AbstractContextManager[bool]:
        """Say whether the caller got to be the only one running this job for this user. Dying ends a claim."""

    def users(self, *, shared: bool = False) -> list[str]:
        """Return the ids of the users, or the names of the shared memories, in order."""

    def change_marks(self, keys: list[str]) -> dict[str, object]:
        """Map each user who exists to a value that changes when any process writes to their record."""

    def due(self, job: str, by: datetime | None) -> dict[str, datetime]:
        """Map the keys of users who have this job marked, up to `by`, to its time."""

    def settings(self) -> dict[str, str]:
        """Return what the store has recorded about itself; nothing if it does not exist yet."""

    def update_settings(self, changes: Mapping[str, str], *, overwrite: bool) -> dict[str, str]:
        """Record settings, making the store if need be, and return all of them."""

    def tokens(self) -> AbstractContextManager[Connection | None]:
        """Give a connection that can read the table of `storage/tokens.py`, or None if there is no such table yet."""

    def changing_tokens(self) -> AbstractContextManager[Connection]:
        """Wait to be that table's only writer, making it if need be, and commit at the end."""

    def close(self) -> None: ...


class Source(Backend, Protocol):
    """A backend that can also be read without any write, not even for a lock."""

    @property
    def writable(self) -> bool: ...

    def snapshot(self, key: str) -> AbstractContextManager[tuple[Connection, int]]:
        """Give an unchanging view of a user's record, and its format, which may be an old one."""
