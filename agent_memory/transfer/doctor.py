"""Checking a store, and mending what can be made again from its records."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, TypeAlias

from agent_memory.errors import AgentMemoryError, DamagedStoreError, EmbeddingError, LimitError, StorageError
from agent_memory.jobs import indexing
from agent_memory.operations import Store, UserStore, retries, vectors
from agent_memory.records.reports import Progress
from agent_memory.storage import INDEX, VECTORS, Record, bulk, is_shared
from agent_memory.storage.backend import is_key_of
from agent_memory.transfer.language_check import LanguageCheck, sample

Level: TypeAlias = Literal["damaged", "failed", "warning", "healed"]
_PROBED = 8
_MOVED = (
    "The vector collection was in another store, and is now made in this one. "
    "Delete it from the old store yourself, since `forget` and `erase` no longer reach it."
)
_UNCHECKED = (
    "The app keeps vector collections in a `vector_store` of its own, so those were not checked. "
    "To check them too, call `memory.doctor()` from the app."
)


@dataclass(frozen=True, slots=True)
class Finding:
    """`damaged` needs a backup, `failed` could not be checked or mended, and `healed` needs nothing more.

    It is about a `user`, a `shared` memory, or with neither, the whole store.
    """

    columns: ClassVar = ("level", "user", "shared", "text")

    level: Level
    user: str | None
    text: str
    shared: str | None = None


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """`users` and `shared` count the users and the shared memories that were checked."""

    users: int
    findings: tuple[Finding, ...] = ()
    shared: int = 0

    @property
    def damaged(self) -> tuple[str, ...]:
        return tuple(finding.user for finding in self.findings if finding.level == "damaged" and finding.user)

    @property
    def damaged_shared(self) -> tuple[str, ...]:
        return tuple(finding.shared for finding in self.findings if finding.level == "damaged" and finding.shared)

    @property
    def ok(self) -> bool:
        return not any(finding.level in ("damaged", "failed") for finding in self.findings)


def doctor(store: Store, progress: Progress | None = None) -> Diagnosis:
    keys = store.database.user_keys()
    findings, languages, unchecked = [], LanguageCheck(store.embedder), False
    for done, (key, user_id) in enumerate(keys.items(), 1):
        name = user_id or f"users/{key}"
        user, shared = (None, name) if is_shared(key) else (name, None)
        try:
            for level, text in _examine(UserStore(store, key), languages, listed=user_id is not None):
                if text == _UNCHECKED:  # It is said once, of the whole store.
                    unchecked = True
                else:
                    findings.append(Finding(level, user, text, shared))
        except AgentMemoryError as error:
            level = "damaged" if isinstance(error, DamagedStoreError) else "failed"
            findings.append(Finding(level, user, str(error), shared))
        if progress:
            progress(done, len(keys))
    if unchecked:
        findings.append(Finding("warning", None, _UNCHECKED))
    if advice := languages.advice():
        findings.append(Finding("warning", None, advice))
    if store.database.embedded and not store.read_only and (loose := _open_to_others(store.path)):
        text = (
            f"Other accounts have access to {loose:,} of the store's files and folders. Run: chmod -R go= {store.path}"
        )
        findings.append(Finding("warning", None, text))
    if store.read_only:
        findings.append(Finding("warning", None, "The store is read-only, so it was checked but nothing was mended."))
    count = sum(map(is_shared, keys))
    return Diagnosis(len(keys) - count, tuple(findings), count)


def _examine(user: UserStore, languages: LanguageCheck, *, listed: bool) -> Iterator[tuple[Level, str]]:
    # Not through the `UserStore`, which could write to a record before it is known to be sound.
    if not (user_id := user.store.database.run(user.key, _read_through)):
        return
    if not listed:
        listing = "shared_names" if is_shared(user.key) else "users"
        yield "failed", f"The folder's `id` file is lost, so `{listing}()` is wrong. Write this id in it: {user_id}"
    # First, since every other step may have to drop the collection. A server that is down is reported below.
    with suppress(StorageError):
        if user.store.database.run(user.key, lambda record: user.collection(record).move_here()):
            yield "warning", _MOVED
    user.update(Record.finish_scrubbing)
    if languages.applies:
        languages.count(user.read(sample))
    dimensions = user.store.backend.settings().get("dimensions")
    broken = user.update(bulk.clear_broken_vectors, int(dimensions)) if dimensions and not user.store.read_only else 0
    missing = len(user.read(Record.unembedded))
    _, failed, errors = user.read(lambda record: record.messages.unlearned())
    if failed:
        yield "warning", f"Learning failed for {failed:,} messages; `learn` tries again. {' '.join(errors)}".strip()
    yield from (("warning", text) for text in dict.fromkeys(map(str, user.read(user.failing))))
    if missing and not user.store.read_only:
        yield _embed(user, missing, broken)
    if user.read(lambda record: user.collection(record).is_the_apps_own()):
        yield "warning", _UNCHECKED
    elif user.store.vector_stores.prepare() and not user.update(_collection_is_sound, user):
        with user.claim(INDEX):
            indexing.Indexing().run(user, force=True)
        yield "healed", "Rebuilt the vector collection, which was missing, behind or broken."
        user.update(lambda record: record.failures.clear(INDEX))


def _embed(user: UserStore, missing: int, broken: int) -> tuple[Level, str]:
    try:
        with user.claim(VECTORS):
            vectors.embed_missing(user, retry=True)
    except EmbeddingError as error:
        reason: BaseException | None = error
        while isinstance(reason, EmbeddingError):
            reason = reason.__cause__
        if isinstance(reason, LimitError):
            return "failed", f"Some memories cannot be searched, since the database refuses their vectors. {reason}"
        return "failed", f"The embedder failed ({retries.cause(error)}), so some memories still have no vectors."
    return "healed", f"Made the vectors of {missing:,} memories ({broken:,} were broken)."


def _read_through(record: Record) -> str | None:
    """Read every row, and return the user's id."""
    try:
        sound = bulk.file_is_sound(record) and not bulk.has_strays(record)
        for _ in bulk.messages_by_time(record):
            pass
        record.notes.everything(withdrawn_too=True)
        record.summaries()
    except (LookupError, TypeError, ValueError, OverflowError):  # A value that is not of its column's type.
        sound = False
    if not sound or (record.exists and not is_key_of(record.owner, record.state.user_id)):
        whose = "shared memory" if is_shared(record.owner) else "user"
        raise DamagedStoreError(f"This {whose}'s record is damaged, and was left as it is. Restore it from a backup.")
    return record.state.user_id if record.exists else None


def _collection_is_sound(record: Record, user: UserStore) -> bool:
    """Open the collection afresh and search it. One that has the right entries but cannot find them is dropped."""
    with user.index(record) as index:
        notes, collection = index.read_notes(record), user.collection(record)
    if not notes.collected:
        if stale := bool(record.indexed()):
            collection.drop()
        return not stale
    try:
        if collection.held() != notes.collected.keys():
            return False
        if not (found := collection.search(notes.vectors(notes.first_row[:1])[0], _PROBED, {})):
            collection.drop()
        return bool(found)
    except StorageError:
        if not user.store.vector_stores.disposable:
            raise
        return False


def _open_to_others(root: Path) -> int:
    """Count the store's own files and folders that others may use. The root can be an app's, so it is left out."""
    if os.name != "posix":
        return 0
    count = 0
    for path in (root / "store.json", *root.glob("users"), *root.glob("users/**/*")):
        with suppress(FileNotFoundError):
            count += bool(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO))
    return count
