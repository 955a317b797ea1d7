"""Transactions. The rest of the package passes in a function of a `Record`, and this locks, runs it and commits."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TypeVar

from agent_memory.errors import DamagedStoreError, StorageError, UnfinishedRemovalError
from agent_memory.runtime import clock
from agent_memory.runtime.threads import waiting
from agent_memory.storage.backend import LOCK_SECONDS, Backend, Source, UserLock, busy, shared_key, user_key
from agent_memory.storage.embedded import Embedded
from agent_memory.storage.read_only import ReadOnly
from agent_memory.storage.record import Record
from agent_memory.storage.schedule import SCRUB

T = TypeVar("T")

BULK_TRANSACTIONS = 8
"""How many of a process's connections to a database server can be in long use. The rest are for short calls."""


class Database:
    """The records of all users, each of which one thread of one process uses at a time."""

    def __init__(self, source: Source) -> None:
        self.read_only, self.closed = not source.writable, False
        self.embedded = source if isinstance(source, Embedded) else None
        self.backend: Backend = ReadOnly(source) if self.read_only else source
        self.on_use: Callable[[str, dict[str, datetime]], None] = lambda key, scheduled: None
        """Told of each finished transaction, and of the jobs that it scheduled."""
        # These are kept by process id, since a forked child must not inherit a lock that is held.
        self._thread_locks: weakref.WeakValueDictionary[tuple[int, str], threading.Lock] = weakref.WeakValueDictionary()
        self._guards: dict[int, threading.Lock] = {}
        self._bulk: dict[int, threading.Semaphore] = {}
        if self.embedded and not self.read_only:
            self.embedded.sweep()

    def run(self, key: str, work: Callable[[Record], T], *, create: bool = False) -> T:
        """Return `work(record)`, and keep all of its changes or none. With `create`, it may make the user."""
        with self._locked(key, create=create) as lock:
            record = Record(lock, key)
            try:
                result = work(record)
            except UnfinishedRemovalError:  # Its transaction is committed, and its jobs are still to be run.
                self.on_use(key, record.scheduled)
                raise
            if record.state.unscrubbed:
                record.scheduled[SCRUB] = clock.now()
            record.commit()
        self.on_use(key, record.scheduled)
        return result

    def erase(self, key: str, survey: Callable[[Record], T], prepare: Callable[[Record | None], None]) -> T | None:
        """Remove a user, and return what `survey` found. Of a damaged record it finds None, which `prepare` gets."""
        record: Record | None
        with self._locked(key) as lock:
            try:
                with lock.explained():
                    record = Record(lock, key)
                    found = survey(record)
            except DamagedStoreError:
                record = found = None
            prepare(record)
            lock.remove()
        return found

    def schedule(self, key: str, job: str, at: datetime) -> None:
        """As `Record.schedule`, without reading the record, which may be damaged."""
        with self._locked(key) as lock:
            lock.schedule(job, at, postpone=False)
            lock.commit()

    def settle(self, key: str, job: str, work: Callable[[], None]) -> None:
        """Do a job and unmark it, if it is still marked once the user is ours. The record is not read."""
        with self._locked(key) as lock:
            if key in self.backend.due(job, None):
                work()
                lock.schedule(job, None, postpone=True)
                lock.commit()

    def listed_keys(self) -> list[str]:
        return [*map(user_key, self.backend.users()), *map(shared_key, self.backend.users(shared=True))]

    def user_keys(self) -> dict[str, str | None]:
        """Map the key of every user and shared memory to its name, or to None if its folder's `id` file is lost."""
        backend = Embedded(self.embedded.root) if self.embedded else self.backend  # Ours would remember a lost id.
        ids = {user_key(user_id): user_id for user_id in backend.users()}
        ids |= {shared_key(name): name for name in backend.users(shared=True)}
        keys = [folder.name for folder in sorted(self.embedded.root.glob("users/*/"))] if self.embedded else ids
        return {key: ids.get(key) for key in keys}

    @contextmanager
    def bulk(self) -> Iterator[None]:
        """Queue for work that reads or writes a whole user. Enter it first, so that the user is not held."""
        if self.embedded:
            yield
            return
        places = self._bulk.setdefault(os.getpid(), threading.Semaphore(BULK_TRANSACTIONS))
        with waiting():
            places.acquire()
        try:
            yield
        finally:
            places.release()

    def close(self) -> None:
        self.closed = True
        self.backend.close()

    @contextmanager
    def _locked(self, key: str, *, create: bool = False) -> Iterator[UserLock]:
        """This process's threads queue among themselves, so that only one at a time waits on the backend's lock."""
        if self.closed:
            raise StorageError("This Memory is closed. Nothing was changed. Open another to go on.")
        with self._guards.setdefault(pid := os.getpid(), threading.Lock()):
            ours = self._thread_locks.setdefault((pid, key), threading.Lock())
        if not ours.acquire(blocking=False):
            with waiting():
                if not ours.acquire(timeout=LOCK_SECONDS):
                    raise busy()
        try:
            with self.backend.lock(key, create=create) as lock:
                yield lock
        finally:
            ours.release()
