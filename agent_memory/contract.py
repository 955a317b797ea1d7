"""Tests that a vector store must pass, for pytest. Subclass `VectorStoreContract`, and give it a `storage` fixture."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
from langchain_core.documents import Document

from agent_memory.errors import AgentMemoryError
from agent_memory.memory import Memory
from agent_memory.settings import StorageSettings
from agent_memory.storage import digest, user_key
from agent_memory.storage.collection import WRITE_BATCH
from agent_memory.storage.vector_stores import OpenCollection, PresetEmbeddings, Where
from agent_memory.testing import FakeEmbeddings
from agent_memory.user import User

__all__ = ["VectorStoreContract"]

BEES, CHESS, PILLS = "Keeps bees", "Plays chess", "Takes zolpidem"


class VectorStoreContract:
    """`storage` is a pytest fixture of yours that returns `StorageSettings`.

    Each test makes users with random ids, looks into the store itself to see what it holds, and erases them after.
    """

    dimensions = 384
    """The size of the test's vectors. Set it if your store takes only one size."""

    def test_each_user_has_only_their_own_entries(self, storage: StorageSettings, tmp_path: Path) -> None:
        with _trial(storage, tmp_path, self.dimensions) as trial:
            alex, sam = trial.user(BEES, PILLS), trial.user(CHESS)
            trial.expect(alex, [BEES, PILLS])
            trial.expect(sam, [CHESS])
            assert trial.stored(alex, near="zolpidem", k=1) == [PILLS], "The store does not put the nearest first."
            assert [hit.text for hit in sam.recall("bees and chess")] == [CHESS]

    def test_two_users_can_import_the_same_export(self, storage: StorageSettings, tmp_path: Path) -> None:
        with _trial(storage, tmp_path, self.dimensions) as trial:
            first, second = trial.user(BEES), trial.user()
            second.import_from(first.export(tmp_path / "export.json"))
            trial.flush()
            trial.expect(first, [BEES])
            first.erase()
            trial.expect(second, [BEES])

    def test_filters_choose_the_right_entries(self, storage: StorageSettings, tmp_path: Path) -> None:
        topics = {"Bees swarm": "bees", "Bees sting": "bees and wasps", "Bees dance": "the", "Bees hum": 'l\'été "%*"'}
        with _trial(storage, tmp_path, self.dimensions) as trial:
            alex = trial.user()
            alex.remember(BEES, topic="bees")
            for text, topic in topics.items():
                alex.add_knowledge(text, topic=topic)
            trial.flush()
            assert [hit.text for hit in alex.recall("bees", kinds=["fact"])] == [BEES]
            assert trial.stored(alex, {"kind": ["fact", "episode"]}) in (None, [BEES]), "A filter on kind failed."
            for text, topic in topics.items():
                assert [hit.text for hit in alex.recall("bees", kinds=["knowledge"], topic=topic)] == [text]
                found = trial.stored(alex, {"kind": ["knowledge"], "topic": [topic]})
                assert found in (None, [text]), f"A filter on the topic {topic!r} found {found}."

    def test_many_entries_and_awkward_ones_all_arrive(self, storage: StorageSettings, tmp_path: Path) -> None:
        with _trial(storage, tmp_path, self.dimensions) as trial:
            # Among texts that are much alike, even a sound approximate index leaves some that no search reaches.
            alex, texts = trial.user(), [digest(str(number))[:16] for number in range(WRITE_BATCH + 1)]
            alex.add_knowledge([Document(text) for text in texts])
            sam = trial.user()
            sam.remember("Null\0byte", topic="a\0b")
            sam.remember("🐝" * 150, topic="🐝" * 512)
            trial.flush()
            trial.expect(alex, texts)
            trial.expect(sam, ["Null byte", "🐝" * 150])
            assert [hit.text for hit in sam.recall("byte", topic="a\0b")] == ["Null\0byte"]
            alex.erase()
            trial.expect(alex, [])

    def test_a_write_that_fails_in_silence_is_noticed(self, storage: StorageSettings, tmp_path: Path) -> None:
        with _trial(storage, tmp_path, self.dimensions) as trial:
            alex = trial.user(BEES)
            with trial.losing_writes(alex):
                alex.remember(CHESS)
                assert trial.memory.flush(), "A lost write went unnoticed: the store claims entries that it lacks."
                assert alex.recall("chess")[0].text == CHESS
            trial.flush()
            trial.expect(alex, [BEES, CHESS])

    def test_forget_and_erase_remove_the_text(self, storage: StorageSettings, tmp_path: Path) -> None:
        with _trial(storage, tmp_path, self.dimensions) as trial:
            alex, sam = trial.user(BEES), trial.user(CHESS)
            pills = alex.remember(PILLS)
            for days in (14, 30):
                alex.add_knowledge(f"Returns take {days} days", key="returns")
                trial.flush()
            trial.expect(alex, [BEES, PILLS, "Returns take 30 days"])
            trial.reopen()
            trial.memory.user(alex.id).forget(pills.id)
            assert PILLS not in (trial.stored(alex) or ()), "The store still holds a forgotten fact."
            trial.flush()
            trial.expect(alex, [BEES, "Returns take 30 days"])
            trial.memory.user(alex.id).erase()
            trial.expect(alex, [])
            assert trial.stored(sam) == [CHESS] or not trial.persistent, "Erasing one user took another's entries."


class _Trial:
    """A store of memories on the vector store under test, and a way to look into that."""

    def __init__(self, storage: StorageSettings, folder: Path, dimensions: int) -> None:
        self._storage, self._folder, self._embeddings = storage, folder, FakeEmbeddings(dimensions)
        self.memory, self.ids, self.persistent = self._open(), list[str](), True

    def user(self, *facts: str) -> User:
        self.ids.append(f"contract-{secrets.token_hex(8)}")
        user = self.memory.user(self.ids[-1])
        for fact in facts:
            user.remember(fact)
        self.flush()
        return user

    def flush(self) -> None:
        if failures := self.memory.flush():
            raise AssertionError(f"The store could not be filled: {failures[0].error}") from failures[0].error

    def reopen(self) -> None:
        """Go on as another process would."""
        self.memory.close()
        self.memory = self._open()
        self.persistent = any(self.stored(self.memory.user(each)) for each in self.ids)

    def stored(self, user: User, where: Where | None = None, *, near: str = "bees", k: int = 1000) -> list[str] | None:
        """Return the texts that the store finds, or None if it cannot be given the filter."""
        stores = self.memory._store.vector_stores
        if stores.disposable and not stores.folder(user_key(user.id)).exists():
            return []
        with self._collection(user) as collection:
            found = collection.documents(np.array(self._embeddings.embed_query(near), np.float32), k, where or {})
        return None if found is None else [document.page_content for document in found]

    def expect(self, user: User, texts: list[str]) -> None:
        found = self.stored(user) or []
        assert not (extra := set(found) - set(texts)), f"The store holds what it should not: {sorted(extra)[:3]}"
        assert len(found) == len(set(found)), "The store holds an entry twice."
        lacking = [text for text in set(texts) - set(found) if text not in (self.stored(user, near=text, k=100) or ())]
        assert not lacking, f"The store lacks {len(lacking)} of {len(texts)} entries, such as {lacking[0]!r}."

    @contextmanager
    def losing_writes(self, user: User) -> Iterator[None]:
        stores = self.memory._store.vector_stores
        with self._collection(user) as collection:
            kind = type(collection)
        with mock.patch.object(kind, "add"), mock.patch.object(stores, "settle_seconds", 0):
            yield

    @contextmanager
    def _collection(self, user: User) -> Iterator[OpenCollection]:
        stores, key = self.memory._store.vector_stores, user_key(user.id)
        if collection := stores.pool.peek(stores.name(key)):
            yield collection
            return
        with closing(stores.open(stores.name(key), PresetEmbeddings(self._embeddings))) as collection:
            yield collection

    def _open(self) -> Memory:
        return Memory(self._folder, llm=None, embeddings=self._embeddings, background=False, storage=self._storage)


@contextmanager
def _trial(storage: StorageSettings, folder: Path, dimensions: int) -> Iterator[_Trial]:
    trial = _Trial(storage, folder / "memory_db", dimensions)
    try:
        yield trial
    finally:
        for user_id in trial.ids:
            with suppress(AgentMemoryError):  # The test's own failure says more.
                trial.memory.user(user_id).erase()
        trial.memory.close(timeout=0)
