"""One row per user that says, in a single read, whether anything has changed or expired."""

import secrets
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, FromClause, bindparam, insert, select, update

from agent_memory.records.agents import COMMON, View
from agent_memory.storage.schema import heads

_READ = select(heads).where(heads.c.owner == bindparam("key"))
_WRITE = update(heads).where(heads.c.owner == bindparam("key"))


def token() -> str:
    return secrets.token_hex(8)


class RecordState:
    """A user's row of `schema.heads`, which explains each field. Set them freely: `save` writes what changed."""

    user_id: str = ""
    embedder: str = ""
    timezone: str | None = None
    epoch: str = ""
    revision: int = 0
    notes_revision: int = 0
    last_seq: int = 0
    last_note_seq: int = 0
    index_stamp: str = ""
    next_expiry: datetime | None = None
    oldest: datetime | None = None
    doubts: str | None = None
    life: str = ""
    forgot_in: int = 0
    withdrew_in: int = 0
    unscrubbed: bool = False

    def __init__(self, connection: Connection, owner: str, view: View = None) -> None:
        self.connection, self.owner = connection, owner
        self.view = view
        """Whose memories this transaction reads. It is not stored."""
        row = connection.execute(_READ, {"key": owner}).first()
        self._saved: dict[str, Any] = row._asdict() if row else {}
        vars(self).update(self._saved)

    @property
    def exists(self) -> bool:
        return bool(self._saved)

    @property
    def version(self) -> str:
        return f"{self.epoch}.{self.revision}.{self.life}"

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else UTC

    def seen(self, table: FromClause) -> ColumnElement[bool]:
        """Return the condition for this user's rows that are in view."""
        mine = table.c.owner == self.owner
        return mine if self.view is None else mine & table.c.agent.in_([COMMON, self.view])

    def create(self, user_id: str, embedder: str) -> None:
        self.user_id, self.embedder, self.epoch, self.life = user_id, embedder, token(), token()
        self._saved = self._values()
        self.connection.execute(insert(heads), self._saved)

    def set_timezone(self, name: str) -> None:
        self.timezone = name
        self.next_revision()

    def next_revision(self) -> int:
        """Return the number of the write under way."""
        self.revision = int(self._saved["revision"]) + 1
        return self.revision

    def start_epoch(self) -> None:
        """Make every process discard the work that it began before now."""
        self.epoch = token()
        self.next_revision()

    def saw(self, fresh_at: datetime, expires_at: datetime | None = None) -> None:
        self.oldest = min(fresh_at, self.oldest or fresh_at)
        if expires_at:
            self.next_expiry = min(expires_at, self.next_expiry or expires_at)

    def next_purge(self, max_age: timedelta | None) -> datetime | None:
        """Return when something next expires, or passes the maximum age."""
        too_old = self.oldest + max_age if self.oldest and max_age else None
        return min(filter(None, (self.next_expiry, too_old)), default=None)

    def save(self) -> None:
        if self._saved and (values := self._values()) != self._saved:
            self.connection.execute(_WRITE, {"key": self.owner, **values})
            self._saved = values

    def _values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _COLUMNS}


_COLUMNS = heads.c.keys()
