"""A user's vector collection, kept in step with the record. Use it only while holding that user's record."""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import closing, contextmanager
from itertools import islice

import numpy as np
from langchain_core.embeddings import Embeddings

from agent_memory.errors import StorageError
from agent_memory.records.encoded import Vector
from agent_memory.runtime import clock
from agent_memory.storage import chroma_files
from agent_memory.storage.backend import digest, is_shared
from agent_memory.storage.record import Record
from agent_memory.storage.state import token
from agent_memory.storage.vector_stores import NoCollections, OpenCollection, PresetEmbeddings, VectorStores, Where
from agent_memory.storage.vector_stores.chroma import EmbeddedChroma
from agent_memory.storage.vector_stores.factory import FromFactory
from agent_memory.storage.vector_stores.handle import Passage, Write

WRITE_BATCH = 500
_SHARED_BATCH = 100
"""Every user of a shared memory waits while a batch is written."""
UNSECURED = "unsecured"
"""The mark, in the schedule, of a collection whose files may hold stray memory until they are secured."""
_WRITING = "writing"
_TRIAL = "0" * 32
"""The entry with which a store proves that it can delete. No note has this id."""
_ENTRY = re.compile("[0-9a-f]{32}")
_TEXT_CHARACTERS = 1000
"""Searches read text from the record, and Pinecone takes only 40 KB with an entry."""


class ElsewhereError(StorageError):
    """The collection is in another vector store than this process names, so a removal would leave its text there."""

    def __init__(self, kind: str, *, named: bool) -> None:
        where = {"": "another vector store", FromFactory.kind: "the app's own vector_store"}.get(kind, kind)
        cause = (
            "and the store that this process names does not hold it" if named else "which this process was not told of"
        )
        super().__init__(
            f"This user's vector collection is in {where}, {cause}. The record is unchanged. "
            "Give the process the vector_url, chroma_url or vector_store that the app has used. If that store is gone "
            "for good, or you are leaving it, name the new one and run `memory.doctor()` or "
            "`agent-memory doctor --vector-url URL`, where URL can be `embedded` or a PostgreSQL database_url."
        )


class Collection:
    """The record's stamp ends with the mark of the collection's home, and no other home is written to or cleared."""

    def __init__(self, stores: VectorStores, record: Record, embeddings: Embeddings) -> None:
        self._stores, self._record, self._embeddings = stores, record, embeddings

    @property
    def _name(self) -> str:
        return self._stores.name(self._record.owner)

    @property
    def _former_name(self) -> str | None:
        """The name that the collection still has, if it was made in format 1 or under another id of the store."""
        return self._stores.former_name(self._record.owner, self._mark()) if self._record.state.index_stamp else None

    def search(self, vector: Vector, k: int, where: Where) -> list[str] | None:
        """Return the ids of the nearest entries of an open collection, or None if the record should be scanned."""
        if not all(where.values()):
            return []
        with self._handle() as handle:
            k = min(k, len(handle.held))
            found = handle.nearest(vector, k, {field: list(map(_plain, values)) for field, values in where.items()})
            if found is None:
                return None
            found = [entry_id for entry_id in self._swapped(handle, found) if entry_id in handle.held]
            if self._stores.disposable:
                if not where and len(found) < k // 2:
                    raise LookupError("the collection lists entries that it cannot find")
                return found
            if not (found or where):
                handle.stamp = ""  # The store has lost the collection, and opening it again fills it.
            return found if len(found) >= (1 if where else k) else None

    def is_open(self, fingerprint: int) -> bool:
        """Whether this process has the collection open, holding just the entries that `fingerprint` stands for."""
        handle = self._stores.pool.peek(self._name)
        return handle is not None and (handle.stamp, handle.fingerprint) == (
            self._record.state.index_stamp,
            fingerprint,
        )

    def held(self) -> set[str]:
        """Open the collection afresh, and return the ids of its entries."""
        self._stores.pool.discard(self._name)
        if not self._record.state.index_stamp or self._broken() or self._former_name or not self._stores.prepare():
            return set()
        with self._handle() as handle:
            # Until it is written to, the record names the home that the collection has left.
            return handle.held if self._mark() == handle.mark else set()

    def sync(self, wanted: Set[str], fingerprint: int, read: Callable[[list[str]], list[Passage]]) -> bool:
        """Write one batch of what differs, and say whether the collection is then complete, and open for searches."""
        record, stores = self._record, self._stores
        if not (wanted or record.state.index_stamp) or not stores.prepare():
            return True
        if self._broken():
            self.drop()
        if self._former_name:
            self._require_home()
            self.vacate()
            self._give_up(used=False)
            record.commit()
        with self._handle() as handle:
            if not handle.unconfirmed:
                size = _SHARED_BATCH if is_shared(record.owner) else WRITE_BATCH
                stale = list(islice(handle.held - wanted, size))
                missing = list(islice((entry_id for entry_id in wanted if entry_id not in handle.held), size))
                if missing and stores.needs_proof(empty=handle.held <= {_TRIAL}):
                    self._prove(handle, len(read(missing[:1])[0].vector))
                    return False
                if stale or missing or self._mark() != handle.mark:
                    self._write(handle, stale, missing, read(missing))
            if write := handle.unconfirmed:
                if not stores.confirmed(handle, write):
                    return False
                record.remove_indexed(write.deleted)
                handle.unconfirmed = None
            if handle.held != wanted:
                return False
            if wanted and stores.disposable and not handle.searched:
                with self._securing():  # The first search of a small collection writes its index files afresh.
                    handle.searched = bool(handle.nearest(read([next(iter(wanted))])[0].vector, 1, {}))
                if not handle.searched:
                    raise LookupError("the collection lists entries that it cannot find")
            handle.fingerprint = fingerprint
            return True

    def drop(self) -> None:
        """Remove the collection. Searches score the record's vectors directly until `sync` has made it again."""
        self._require_home()
        self.vacate()
        self._give_up(used=bool(self._record.state.index_stamp or self._record.indexed()))

    def vacate(self) -> None:
        """Delete the record's entries from the collection of a former name. The record is not changed."""
        if name := self._former_name:
            with _explained(self._stores):
                self._stores.vacate(name, PresetEmbeddings(self._embeddings), self._record.indexed())

    def is_the_apps_own(self) -> bool:
        """Whether it is in a `vector_store`, and this process, like any command, was given none."""
        return self._stores.by_default and self._mark().partition(":")[0] == FromFactory.kind

    def move_here(self) -> bool:
        """Give up a collection in another store, if a setting names this one, and say whether there was one."""
        if self._stores.by_default or not self._stores.prepare():
            return False
        try:
            self._require_home()
        except ElsewhereError:
            self._give_up(used=True)  # It may have been here before.
            return True
        return False

    def _give_up(self, *, used: bool) -> None:
        record, recorded = self._record, self._record.indexed()
        drop(self._stores, record.owner, self._embeddings, recorded, used=used)
        record.remove_indexed(recorded)
        record.state.index_stamp = ""

    def _write(self, handle: OpenCollection, stale: list[str], new: list[str], passages: list[Passage]) -> None:
        record, stores = self._record, self._stores
        added = dict(zip(self._swapped(handle, new), map(_storable, passages), strict=True))
        write = Write(added, self._swapped(handle, stale))
        # Committed first: if we are killed, the next process knows not to trust the collection.
        record.add_indexed(write.added)
        record.state.index_stamp, handle.fingerprint = f"{_WRITING}{token()}@{handle.mark}", None
        record.commit()
        with self._securing():
            handle.write(write)
        handle.held = handle.held.difference(stale).union(new)
        if not handle.exact:
            stores.wait_for(handle, write)  # Once the stamp is set, nothing could tell what is missing.
        if handle.exact and (new or stale):
            handle.unconfirmed = write
        else:
            record.remove_indexed(write.deleted)
        record.state.index_stamp = handle.stamp = f"{token()}@{handle.mark}"
        record.commit()

    def _prove(self, handle: OpenCollection, size: int) -> None:
        vector = np.full(size, size**-0.5, np.float32)
        passage = Passage("A test of deleting.", vector, {"note": "none", "kind": "none", "topic": "none"})
        self._stores.prove(handle, Write(dict.fromkeys(self._swapped(handle, [_TRIAL]), passage), []))
        self._stores.proven, handle.stamp = True, ""

    def _swapped(self, handle: OpenCollection, ids: Iterable[str]) -> list[str]:
        """Turn the index's ids into the store's, or back.

        Two users who import the same export have the same ids in their indexes, and some stores keep one row an id.
        The mark keeps a copy that a move left behind from passing for the collection.
        """
        salt = int(self._record.owner[:32], 16) ^ (0 if self._stores.disposable else int(digest(handle.mark), 16))
        return [f"{int(each, 16) ^ salt:032x}" if _ENTRY.fullmatch(each) else each for each in ids]

    def _mark(self) -> str:
        return self._record.state.index_stamp.partition("@")[2]

    def _entries_at_stake(self) -> set[str]:
        """Return the entries that this home must show to be the collection's, and raise if it is of another kind.

        There are none if the collection is empty, or is embedded, which every process can remove.
        """
        stores, record, kind = self._stores, self._record, self._mark().partition(":")[0]
        if not record.state.index_stamp or kind == EmbeddedChroma.kind:
            return set()
        # Format 1 noted no home. It allowed a lost folder, and a `vector_store` that is empty after each restart.
        if not kind and (stores.disposable or stores.folder(record.owner).exists() or isinstance(stores, FromFactory)):
            return set()
        recorded = record.indexed()
        if recorded and kind != stores.kind and (kind or stores.by_default):
            raise ElsewhereError(kind, named=not stores.by_default)
        return recorded

    def _verified_mark(self, handle: OpenCollection, at_stake: Set[str]) -> str:
        """Return the mark to write with. A home with another mark is the same one if it has the entries."""
        ours, noted = self._stores.mark(handle), self._mark()
        if not at_stake or ours.partition("#")[0] == noted.partition("#")[0]:
            return ours
        if at_stake.isdisjoint(handle.ids(at_stake)):
            raise ElsewhereError(noted.partition(":")[0], named=not self._stores.by_default)
        return noted or ours

    def _require_home(self) -> None:
        stores = self._stores
        if isinstance(stores, NoCollections):
            return
        if (at_stake := self._entries_at_stake()) and stores.mark() != self._mark():
            preset = PresetEmbeddings(self._embeddings)
            with _explained(stores), closing(stores.open(self._former_name or self._name, preset)) as handle:
                self._verified_mark(handle, at_stake)

    def _interrupted(self) -> bool:
        return self._record.state.index_stamp.startswith(_WRITING)

    def _broken(self) -> bool:
        return self._stores.disposable and self._interrupted()

    @contextmanager
    def _securing(self) -> Iterator[None]:
        """Secure what Chroma writes within. If we are killed first, the next start finds the mark."""
        if not self._stores.disposable:
            yield
            return
        lock = self._record.lock
        lock.schedule(UNSECURED, clock.now(), postpone=False)
        yield
        self._stores.secure(self._record.owner)
        lock.schedule(UNSECURED, None, postpone=True)

    @contextmanager
    def _handle(self) -> Iterator[OpenCollection]:
        stores, record = self._stores, self._record
        handle = stores.pool.take(self._name)
        # Chroma keeps its index in memory and never sees another process's writes.
        if handle and not (handle.stamp and handle.stamp == record.state.index_stamp):
            handle.close()
            handle = None
        at_stake = set() if handle else self._entries_at_stake()
        if stores.disposable and record.state.index_stamp and not self._mark():
            # Until now only the folder said so, and a failure below removes that.
            record.state.index_stamp += f"@{stores.kind}"
            record.commit()
        try:
            with _explained(stores):
                if handle is None:
                    with self._securing():
                        handle = stores.open(self._name, PresetEmbeddings(self._embeddings))
                        handle.mark = self._verified_mark(handle, at_stake)
                        if self._interrupted() and not handle.exact:
                            stores.clear(handle, record.indexed())
                        handle.held = set(self._swapped(handle, handle.ids(record.indexed())))
                    handle.stamp = record.state.index_stamp
                yield handle
        except BaseException:
            if handle:
                handle.close()
            if stores.disposable:
                stores.drop(self._name, PresetEmbeddings(self._embeddings), set())
            raise
        stores.pool.put(self._name, handle)


def drop(stores: VectorStores, key: str, embeddings: Embeddings, recorded: set[str] | None, *, used: bool) -> None:
    """Remove a user's collection, and any embedded one that a process with other settings has made."""
    if isinstance(stores, NoCollections):
        return
    stores.pool.discard(stores.name(key))
    with _explained(stores):
        if used:
            stores.drop(stores.name(key), PresetEmbeddings(embeddings), recorded)
        # A record that is too damaged to read may be of format 1.
        if recorded is None and (former := stores.former_name(key, "")):
            stores.drop(former, PresetEmbeddings(embeddings), None)
        chroma_files.destroy(stores.folder(key))


def _storable(passage: Passage) -> Passage:
    metadata = {field: _plain(value) for field, value in passage.metadata.items()}
    return Passage(_plain(passage.text[:_TEXT_CHARACTERS]), passage.vector, metadata)


def _plain(text: str) -> str:
    """PostgreSQL refuses U+0000, and Chroma's full-text tables cut a document there."""
    return text.replace("\0", " ")


@contextmanager
def _explained(stores: VectorStores) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit, GeneratorExit, StorageError):
        raise
    except BaseException as error:  # A panic in Chroma's Rust core is not an Exception.
        raise stores.failure(error) from (None if stores.quotes_key(error) else error)
