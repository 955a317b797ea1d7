"""Copying a store's users, with their vectors and background work: to a database server and back, or as a backup."""

import shutil
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from agent_memory.embeddings import embedders
from agent_memory.errors import (
    ConfigurationError,
    DamagedStoreError,
    EmbedderMismatchError,
    InvalidInputError,
    LimitError,
    StorageError,
)
from agent_memory.jobs import indexing
from agent_memory.operations import Store, UserStore
from agent_memory.records.reports import Progress
from agent_memory.runtime import clock
from agent_memory.settings import StorageSettings
from agent_memory.storage import EPISODES, INDEX, LEARN, PURGE, SUMMARY, VECTORS, Record, bulk, is_shared, tokens
from agent_memory.storage.backend import Backend
from agent_memory.storage.database import Database
from agent_memory.storage.embedded import Embedded

_Outcome = Literal["moved", "already_there", "different", "damaged", "too_large"]
_DRAFT = "incomplete"


@dataclass(frozen=True, slots=True)
class Moved:
    """Names, by what became of each. The `different` have other memories at the target, which were kept.

    The `too_large` have a text, or vectors, past the target's `max_allowed_packet`.
    """

    moved: tuple[str, ...] = ()
    already_there: tuple[str, ...] = ()
    different: tuple[str, ...] = ()
    damaged: tuple[str, ...] = ()
    too_large: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class MoveReport(Moved):
    """What became of the users, by id, and of the `shared` memories, by name."""

    shared: Moved = Moved()

    @property
    def complete(self) -> bool:
        return not any(each.different or each.damaged or each.too_large for each in (self, self.shared))


def _refuse_damaged(record: Record) -> None:
    """Call it before locking the target, which would take the source's errors for its own."""
    if not bulk.file_is_sound(record):
        raise DamagedStoreError("This user's record is damaged, and was not copied.")


class _Copier:
    """Copies users out of one backend. `max_age` is the target's, for which its purges are scheduled."""

    def __init__(self, source: Backend, max_age: timedelta | None) -> None:
        self._marks = {job: source.due(job, None) for job in (LEARN, EPISODES, SUMMARY)}
        self._max_age = max_age

    def copy(self, record: Record, target: Record) -> None:
        """Copy a user whom the target does not have."""
        bulk.copy(record, target)
        # Read from the record, since a store in use has moved on from the marks that we took at the start.
        waiting = {
            LEARN: bulk.is_queued(record, "learned"),
            EPISODES: bulk.is_queued(record, "in_episode"),
            SUMMARY: any(summary.stale for summary in record.summaries()),
            VECTORS: bool(record.unembedded()),
            INDEX: any(count for kind, count in record.notes.counts().items() if kind != "item"),
        }
        now = clock.now()
        for job in filter(waiting.get, waiting):
            target.schedule(job, self._marks.get(job, {}).get(record.owner, now))
        if purge := record.state.next_purge(self._max_age):
            target.schedule(PURGE, purge)


def move(path: str | PathLike[str], to: StorageSettings, *, progress: Progress | None = None) -> MoveReport:
    """Copy every user and shared memory of the store at `path` to the servers in `to`, and check each copy.

    The folder is kept. Nothing is embedded again. After an interruption, run it again.
    """
    folder = Path(path).expanduser().resolve()
    if not to.database_url:
        raise ConfigurationError("Say where to move the store: set database_url, or --database-url.")
    with closing(Store(folder, embedders.STORED, StorageSettings())) as source:
        if not (keys := source.database.user_keys()):
            raise ConfigurationError(f"{folder} holds no users. Nothing was changed. Check the path.")
        return _move(source, keys, to, progress)


def move_back(path: str | PathLike[str], source: StorageSettings, *, progress: Progress | None = None) -> MoveReport:
    """As `move`, from the database in `source` to an embedded store at `path`. The database is kept."""
    folder = Path(path).expanduser().resolve()
    if not source.database_url:
        raise ConfigurationError("Say where the store is: set database_url, or --database-url.")
    record_only = StorageSettings(database_url=source.database_url, vector_url="none")
    with closing(Store(folder, embedders.STORED, record_only)) as server:
        if not (keys := server.database.user_keys()):
            raise ConfigurationError("The database holds no users. Nothing was changed. Check database_url.")
        with closing(Database(Embedded(folder))) as here:
            # The folder that the store was first moved from would bring back whoever has been erased since.
            if here.user_keys().keys() - keys.keys():
                raise ConfigurationError(
                    f"{folder} holds users that the database does not, who may have been erased there. "
                    "Nothing was changed. Choose a new folder."
                )
        return _move(server, keys, StorageSettings(), progress)


def _move(source: Store, keys: dict[str, str | None], to: StorageSettings, progress: Progress | None) -> MoveReport:
    outcomes = defaultdict[tuple[bool, _Outcome], list[str]](list)
    with closing(Store(source.path, embedders.STORED, to)) as before:
        _adopt_settings(source.backend.settings(), before.backend)
        tokens.copy(source.backend, before.backend)
        max_age = before.recorded_max_age()
    copier = _Copier(source.backend, max_age)
    with closing(Store(source.path, embedders.STORED, replace(to, max_age=None))) as target:
        for done, (key, user_id) in enumerate(keys.items(), 1):
            try:
                # Not through a `UserStore`, which would purge the source.
                outcome = source.database.run(key, lambda record: _move_user(record, source, target, copier))
                if outcome in ("moved", "already_there"):
                    user = UserStore(target, key)
                    # The copy does not know of a collection that release 0.1 made in the same vector store.
                    source.database.run(key, partial(_vacate, user))
                    with user.claim(INDEX):
                        indexing.Indexing().run(user, force=True)
            except DamagedStoreError:
                outcome = "damaged"
            except LimitError:
                outcome = "too_large"
            except StorageError as error:
                raise error.but(f"{done - 1} of {len(keys)} users are done. Run the move again.") from error
            if outcome:
                outcomes[is_shared(key), outcome].append(user_id or f"users/{key}")
            if progress:
                progress(done, len(keys))
    users, shared = ({name: tuple(sorted(outcomes[s, name])) for name in get_args(_Outcome)} for s in (False, True))
    return MoveReport(**users, shared=Moved(**shared))


def _vacate(target: UserStore, source: Record) -> None:
    target.collection(source).vacate()


def _adopt_settings(ours: dict[str, str], target: Backend) -> None:
    theirs = target.settings()
    here, there = (f"{s.get('embedder')} ({s.get('dimensions')} dimensions)" for s in (ours, theirs))
    if "dimensions" in theirs and "dimensions" in ours and here != there:
        raise EmbedderMismatchError(
            f"This store was built with {here}, and the target with {there}. Nothing was changed. "
            f"First {embedders.how_to_reindex(theirs.get('embedder', ''), theirs.get(embedders.ENDPOINT))}"
        )
    if "dimensions" not in theirs:
        target.update_settings({k: v for k, v in ours.items() if k not in ("format", "max_age")}, overwrite=True)


def _move_user(record: Record, source: Store, target: Store, copier: _Copier) -> _Outcome | None:
    if not record.exists:
        return None
    _refuse_damaged(record)
    expected = bulk.fingerprint(record, now := clock.now())

    def copy(there: Record) -> _Outcome:
        if there.exists:
            return "already_there" if bulk.fingerprint(there, now) == expected else "different"
        copier.copy(record, there)
        if bulk.fingerprint(there, now) != expected:
            raise StorageError("A user's copy did not read back as it was written, and was discarded.")
        # Each store has its own name for current vectors. Those that a reindex has not reached stay out of date.
        there.state.embedder = target.vectors_by if record.state.embedder == source.vectors_by else ""
        return "moved"

    return target.database.run(record.owner, copy, create=True)


def backup(store: Store, folder: Path, progress: Progress | None = None) -> Path:
    """Copy each user as they are at one moment. Collections are left out: the copy rebuilds them from its records."""
    folder = folder.expanduser().resolve()
    if folder.is_relative_to(store.path):
        raise InvalidInputError(f"{folder} is inside the store. Nothing was written. Choose a folder outside it.")
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InvalidInputError(f"{folder} is not an empty folder. Nothing was written. Choose a new one.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Made aside, so that a backup that was killed cannot pass for a whole one.
        (draft := folder / _DRAFT).mkdir(mode=0o700)
        try:
            damaged = _back_up_users(store, draft, progress)
            for part in sorted(draft.iterdir(), key=lambda part: part.name == "users"):
                part.rename(folder / part.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise StorageError(
            f"Could not write the backup {folder}: {error}. The store was not changed. "
            "Check the disk's free space and permissions."
        ) from error
    if damaged:
        shared = sum(map(is_shared, damaged))
        counts = {"user": len(damaged) - shared, "shared memory": shared}
        but = " and ".join(f"every {noun} but {count}" for noun, count in counts.items() if count)
        raise DamagedStoreError(
            f"The backup {folder} holds {but}, whose record is damaged. Keep your earlier "
            "backups; `agent-memory doctor` says who is affected."
        )
    return folder


def _back_up_users(store: Store, folder: Path, progress: Progress | None) -> list[str]:
    """Return the keys of the users and shared memories that were too damaged to copy."""
    keys, damaged = store.database.user_keys(), []
    copier = _Copier(store.backend, store.max_age or store.recorded_max_age())

    def copy(record: Record) -> None:
        _refuse_damaged(record)
        if record.exists:
            target.run(record.owner, partial(copier.copy, record), create=True)

    with closing(Database(Embedded(folder))) as target:
        for done, key in enumerate(keys, 1):
            try:
                with store.database.bulk():
                    UserStore(store, key).read(copy)
            except DamagedStoreError:
                damaged.append(key)
            if progress:
                progress(done, len(keys))
        tokens.copy(store.backend, target.backend)
        target.backend.update_settings(store.backend.settings(), overwrite=True)
    return damaged
