"""A store in a folder: a SQLite file for each user, and file locks between processes.

store.json            the format and the embedder
tokens.sqlite3        the server's tokens, once it has any
users/<key>/          id, record.sqlite3, chroma/
due/<job>/<key>       background work; the file's time says when
locks/                store, users/<key>, <job>/<key>
scratch/<key>         users who are being made or removed
"""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from agent_memory.errors import DamagedStoreError, StorageError, UnfinishedRemovalError
from agent_memory.runtime import forks
from agent_memory.runtime.clock import from_micros, to_micros
from agent_memory.runtime.pool import Pool
from agent_memory.storage import schema, sqlite, tokens
from agent_memory.storage.backend import LOCK_SECONDS, UserLock, busy, is_key_of, is_shared
from agent_memory.storage.chroma_files import destroy
from agent_memory.storage.locks import locked

RECORD = "record.sqlite3"
TOKENS = "tokens.sqlite3"
OPEN_RECORDS = 48
_NOBODY = "nobody"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class _Open(NamedTuple):
    connection: Connection
    inode: int | None


class _FileStamp(NamedTuple):
    """What tells that a file or folder has changed, without opening it."""

    inode: int
    changed_at: int
    settled: bool
    """Some file systems keep times to two seconds, so until then another change could get the same time."""


def _stamp(path: Path | str) -> _FileStamp | None:
    now = time.time()
    try:
        found = os.stat(path)  # noqa: PTH116  Making a Path costs more than the call.
    except FileNotFoundError:
        return None
    return _FileStamp(found.st_ino, found.st_mtime_ns, settled=abs(now - found.st_mtime) > 2)


@lru_cache(4096)
def _path(folder: Path, *names: str) -> Path:
    """Making and first using a `Path` costs more than the system calls that a search makes with it."""
    return folder.joinpath(*names)


class Embedded:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._open: Pool[_Open] = Pool(OPEN_RECORDS, lambda opened: opened.connection.close())
        self._listings: dict[bool, tuple[_FileStamp | None, dict[str, str]]] = {}

    def folder(self, key: str) -> Path:
        return _path(self.root, "users", key)

    @contextmanager
    def lock(self, key: str, *, create: bool) -> Iterator["_UserLock"]:
        with self._explained(_path(self.folder(key), RECORD)), ExitStack() as stack:
            present = create or self.folder(key).exists()
            if present:
                stack.enter_context(self._user_lock(key, LOCK_SECONDS))
            stack.enter_context(forks.transactions)
            lock = _UserLock(self, key, locked=present)
            stack.callback(lock.release)
            yield lock

    @property
    def writable(self) -> bool:
        """A part that does not exist yet can be made if the store's folder can be written."""
        with self._explained(self.root):
            parts = (self.root / name for name in ("store.json", "users", "locks"))
            paths = {part if part.exists() else self.root for part in parts}
            effective = os.access in os.supports_effective_ids
            return all(os.access(path, os.W_OK, effective_ids=effective) for path in paths if path.exists())

    @contextmanager
    def snapshot(self, key: str) -> Iterator[tuple[Connection, int]]:
        path = _path(self.folder(key), RECORD)
        with self._explained(path):
            if not self.folder(key).exists():
                with sqlite.empty() as connection:
                    yield connection, schema.FORMAT
                return
            with sqlite.for_reading(path) as connection:
                connection.exec_driver_sql("BEGIN")  # SQLite's own lock keeps out a writer that has more rights.
                yield connection, sqlite.format_of(connection, path)

    @contextmanager
    def claim(self, job: str, key: str, wait: float) -> Iterator[bool]:
        with ExitStack() as stack:
            with self._explained(self.root):
                try:
                    stack.enter_context(locked(self.subfolder("locks", job) / key, wait))
                    claimed = True
                except Timeout:
                    claimed = False
            yield claimed

    def users(self, *, shared: bool = False) -> list[str]:
        """Ids are read once: a user's folder is named for their id, and moves in and out of users/ whole."""
        folder, (listed_at, known) = self.root / "users", self._listings.get(shared, (None, {}))
        with self._explained(self.root):
            if (stamp := _stamp(folder)) is None:
                return []
            if stamp == listed_at:
                return list(known.values())
            # A Path for each user would cost ten times as much.
            keys, others = {key for key in os.listdir(folder) if is_shared(key) == shared}, []  # noqa: PTH208
            ids = {key: user_id for key, user_id in known.items() if key in keys}
            unread = keys - ids.keys()
            for key in unread:
                with suppress(FileNotFoundError, NotADirectoryError):  # Erased meanwhile, or not a user.
                    user_id = (folder / key / "id").read_bytes().decode(errors="replace")
                    if is_key_of(key, user_id):
                        ids[key] = user_id
                    else:  # Damaged, or still being copied in, so it is read again next time.
                        others.append(user_id)
        if unread:
            ids = dict(sorted(ids.items(), key=itemgetter(1)))
        self._listings[shared] = (stamp if stamp.settled and len(ids) == len(keys) else None), ids
        return sorted([*ids.values(), *others])

    def change_marks(self, keys: list[str]) -> dict[str, object]:
        marks: dict[str, object] = {}
        for key in keys:
            with suppress(OSError):  # One user's unreadable folder must not hide the others' changes.
                marks[key] = _stamp(f"{self.root}/users/{key}/{RECORD}")
        return marks

    def due(self, job: str, by: datetime | None) -> dict[str, datetime]:
        marks = {}
        for path in self.root.glob(f"due/{job}/[0-9a-f]*"):
            if (at := _marked(path)) and (by is None or at <= by):
                marks[path.name] = at
        return marks

    def settings(self) -> dict[str, str]:
        path = self.root / "store.json"
        with self._explained(self.root):
            try:
                settings = {name: str(value) for name, value in json.loads(path.read_bytes()).items()}
                schema.refuse_newer(int(settings["format"]))
            except FileNotFoundError:
                return {}
            except (ValueError, KeyError, AttributeError) as error:
                raise DamagedStoreError(
                    f"{path} is damaged, and was left as it is. Restore it from a backup, or delete it: "
                    "it holds no memories, and the next write makes it again."
                ) from error
        return settings

    def update_settings(self, changes: Mapping[str, str], *, overwrite: bool) -> dict[str, str]:
        with self._explained(self.root), locked(self.subfolder("locks") / "store", LOCK_SECONDS):
            before = self.settings()
            after = {**before, **changes} if overwrite else {**changes, **before}
            after["format"] = str(schema.FORMAT)
            if after != before:
                draft = self.root / "store.json.new"
                _write(draft, json.dumps({**after, "format": schema.FORMAT}, indent=2).encode())
                draft.replace(self.root / "store.json")
                _sync(self.root)
        return after

    @contextmanager
    def tokens(self) -> Iterator[Connection | None]:
        path = _path(self.root, TOKENS)
        with (
            self._explained(path),
            forks.transactions,
            sqlite.plain(path) if path.exists() else nullcontext() as opened,
        ):
            yield opened

    @contextmanager
    def changing_tokens(self) -> Iterator[Connection]:
        path = _path(self.root, TOKENS)
        with self._explained(path), locked(self.subfolder("locks") / "tokens", LOCK_SECONDS), forks.transactions:
            if not path.exists():  # Made aside, so that no reader finds it without its table.
                _write(draft := path.with_suffix(".new"), b"")
                with sqlite.plain(draft) as connection, connection.begin():
                    tokens.metadata.create_all(connection)
                draft.replace(path)
                _sync(self.root)
            with sqlite.plain(path) as connection, connection.begin():
                yield connection

    def sweep(self) -> None:
        """Finish removing what a killed process left half made or half erased."""
        for path in self.root.glob("scratch/*"):
            # If the lock is taken, the folder may belong to a living process.
            with self._explained(path), suppress(Timeout, UnfinishedRemovalError), self._user_lock(path.name, 0):
                _destroy(path)

    def let_go(self) -> None:
        """Close the records that another process has erased."""
        self._open.discard_if(lambda key, _: key != _NOBODY and not self.folder(key).exists())

    def close(self) -> None:
        self._open.discard()

    def subfolder(self, *names: str) -> Path:
        """Return a folder of the store, made so that only its owner can enter it."""
        path = _path(self.root, *names)
        if not path.is_dir():
            if names:
                self.subfolder(*names[:-1])
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    def _user_lock(self, key: str, wait: float) -> AbstractContextManager[None]:
        # The file's name is a hash of the user's id, so it must not outlive the user.
        return locked(_path(self.subfolder("locks", "users"), key), wait, keep=self.folder(key).exists)

    @contextmanager
    def _explained(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Timeout as error:
            raise busy() from error
        except (DBAPIError, sqlite3.Error, OSError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if not isinstance(cause, sqlite3.Error | OSError):
                raise  # A database server's, which is being copied from.
            if getattr(cause, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise sqlite.damaged(path, str(cause)) from error
            raise StorageError(
                f"Could not use {path}: {cause}. Nothing was changed. Check the disk's free space and permissions."
            ) from error


class _UserLock(UserLock):
    def __init__(self, backend: Embedded, key: str, *, locked: bool) -> None:
        self._backend, self._key, self._locked = backend, key, locked
        self._folder = backend.folder(key)
        self._opened: _Open | None = None

    def connect(self) -> Connection:
        if self._opened is None:
            self._opened = self._open()
        return self._opened.connection

    def _open(self) -> _Open:
        path, pool = _path(self._folder, RECORD), self._backend._open
        if not (self._locked and self._folder.exists()):
            pool.discard(self._key)
            return pool.take(_NOBODY) or _Open(sqlite.empty(), None)
        try:
            inode = path.stat().st_ino
        except FileNotFoundError:
            raise sqlite.damaged(path, "the file is missing") from None
        if opened := pool.take(self._key):
            if opened.inode == inode:
                return opened
            opened.connection.close()  # Another process erased this user, and made them again.
        return _Open(sqlite.connect(path), inode)

    def create(self, user_id: str) -> None:
        self.release()
        if not self._folder.exists():
            # Made aside and moved in whole, so a folder without a sound record always means damage.
            draft = self._scratch()
            draft.mkdir(mode=0o700)
            _write(draft / "id", user_id.encode())
            _write(draft / RECORD, b"")
            sqlite.connect(draft / RECORD, new=True).close()
            _sync(draft)
            draft.rename(self._backend.subfolder("users") / self._key)
            _sync(self._folder.parent)

    def explained(self) -> AbstractContextManager[None]:
        return self._backend._explained(_path(self._folder, RECORD))

    def remove(self) -> None:
        self.release()
        self._backend._open.discard(self._key)
        for claim in self._backend.root.glob(f"locks/*/{self._key}"):
            if claim.parent.name != "users":  # Ours goes when we let go of it.
                claim.unlink(missing_ok=True)
        if self._locked and self._folder.exists():
            doomed = self._folder.rename(self._scratch())
            _sync(self._folder.parent)
            _destroy(doomed)
        elif (left := self._backend.root / "scratch" / self._key).exists():  # An earlier erasure did not finish.
            with nullcontext() if self._locked else self._backend._user_lock(self._key, LOCK_SECONDS):
                _destroy(left)
        for mark in self._backend.root.glob(f"due/*/{self._key}"):
            mark.unlink(missing_ok=True)

    def commit(self) -> None:
        if self._opened:
            self._opened.connection.commit()

    def compact(self) -> None:
        self.connect().exec_driver_sql("VACUUM")

    def schedule(self, job: str, at: datetime | None, *, postpone: bool) -> None:
        if at is None:
            (self._backend.root / "due" / job / self._key).unlink(missing_ok=True)
            return
        mark = self._backend.subfolder("due", job) / self._key
        if postpone or not (marked := _marked(mark)) or at < marked:
            mark.touch(mode=0o600)
            os.utime(mark, ns=(max(to_micros(at), 0) * 1000,) * 2)

    def release(self) -> None:
        if opened := self._opened:
            self._opened = None
            opened.connection.rollback()
            self._backend._open.put(_NOBODY if opened.inode is None else self._key, opened)

    def _scratch(self) -> Path:
        path = self._backend.subfolder("scratch") / self._key
        shutil.rmtree(path, ignore_errors=True)
        return path


def _destroy(folder: Path) -> None:
    try:
        destroy(folder)
    except OSError as error:
        raise UnfinishedRemovalError(
            f"The user is gone from every read, but {folder} could not be removed ({error.strerror}). "
            "Check its permissions. Erasing again, or the next start, finishes the job."
        ) from error


def _marked(path: Path) -> datetime | None:
    try:
        return from_micros(path.stat().st_mtime_ns // 1000)
    except FileNotFoundError:
        return None


def _write(path: Path, data: bytes) -> None:
    path.touch(mode=0o600)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
