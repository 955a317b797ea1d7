"""Collections in an app's own LangChain `VectorStore`, of which nothing but that interface is known."""

from collections.abc import Iterable, Sequence, Set
from pathlib import Path

from langchain_core.documents import Document

from agent_memory.records.encoded import Vector
from agent_memory.storage.codec import batches
from agent_memory.storage.vector_stores.base import LostWriteError, VectorStoreFactory
from agent_memory.storage.vector_stores.handle import OpenCollection, PresetEmbeddings, Where, Write, entry_of
from agent_memory.storage.vector_stores.shareable import Shareable

BATCH = 100
"""The most entries that one call writes, deletes or asks for."""
_SEARCHES = 20
"""How many searches may check one write, in a store that has no `get_by_ids`."""


class FromFactory(Shareable):
    kind, in_format_1 = "vector_store", True

    def __init__(self, users: Path, factory: VectorStoreFactory) -> None:
        super().__init__(users)
        self._factory = factory

    def open(self, name: str, preset: PresetEmbeddings) -> OpenCollection:
        return _Collection(self._factory, name, preset)

    def _which(self, handle: OpenCollection | None) -> str:
        """A function has no address, so only the class of what it returns tells two of them apart."""
        return type(handle.store).__name__ if handle else ""

    def needs_proof(self, *, empty: bool) -> bool:
        return not self.proven  # Here the proof removes only its own entry.

    def prove(self, handle: OpenCollection, trial: Write) -> None:
        try:
            handle.delete(list(trial.added))  # A store with no `delete` is spared even the trial entry.
        except (NotImplementedError, PermissionError):
            raise self.cannot_delete() from None
        super().prove(handle, trial)
        # A store can lose an entry's id and still find its text.
        (vector,) = (passage.vector for passage in trial.added.values())
        if not self.settles(lambda: trial.added.keys().isdisjoint(handle.nearest(vector, 1, {}) or ())):
            raise self.cannot_delete()


class _Collection(OpenCollection):
    def __init__(self, factory: VectorStoreFactory, name: str, preset: PresetEmbeddings) -> None:
        super().__init__(name, preset)
        self.store = factory(name, preset)
        try:
            self.store.get_by_ids(["0" * 32])
        except NotImplementedError:
            self.exact = False

    def ids(self, recorded: Set[str]) -> set[str]:
        if self.exact:
            return self.among(sorted(recorded))
        return set(recorded) if recorded and self._some() else set()

    def among(self, ids: Sequence[str]) -> set[str]:
        if not self.exact:
            return set(map(entry_of, self._some())).intersection(ids)
        return {each for batch in batches(ids, BATCH) for each in self._held(batch)}

    def _held(self, ids: Sequence[str]) -> Iterable[str]:
        found = set(map(entry_of, self.store.get_by_ids(ids)))
        if found.issubset(ids):
            return found
        # A store that returns no metadata may spell the ids in another way.
        return ids if len(found) == len(ids) else [each for each in ids if self.store.get_by_ids([each])]

    def shows(self, write: Write) -> bool:
        if self.exact:
            return super().shows(write)
        unseen = dict(write.added)
        for _ in range(_SEARCHES):
            if not unseen:
                break
            sought, passage = unseen.popitem()
            found = set(self.nearest(passage.vector, BATCH, {}) or ())
            # Entries with one and the same vector can fill an answer.
            if sought not in found and (len(found) < BATCH or found.isdisjoint(write.added)):
                return False
            unseen = {key: each for key, each in unseen.items() if key not in found}
        return not (write.deleted and self.among(write.deleted))

    def documents(self, vector: Vector, k: int, where: Where) -> list[Document] | None:
        return None if where else self.store.similarity_search_by_vector(vector.tolist(), k)

    def add(self, texts: list[str], metadatas: list[dict[str, str]], ids: list[str]) -> None:
        for start in range(0, len(ids), BATCH):
            part = slice(start, start + BATCH)
            self.store.add_texts(texts[part], metadatas[part], ids=ids[part])

    def delete(self, ids: list[str]) -> None:
        for batch in batches(ids, BATCH):
            try:
                self.store.delete(list(batch))
            except (NotImplementedError, PermissionError):
                raise
            except Exception:  # FAISS refuses the call if it lacks one of the ids, and Pinecone if it has none.
                if held := self.among(batch):
                    self._delete_held(held)

    def _delete_held(self, held: Set[str]) -> None:
        try:
            self.store.delete(list(held))
        except Exception as error:
            raise LostWriteError(
                f"The vector store can be read, but its `delete` failed ({type(error).__name__}). "
                "The record is unchanged. Check that it may delete, and try again."
            ) from error

    def clear(self, recorded: Set[str] | None) -> None:
        self.delete(sorted(recorded or ()))

    def is_clear(self, recorded: Set[str] | None) -> bool:
        if recorded is not None:
            return not self.among(sorted(recorded))
        # With no list of ids, entries are deleted as searches find them.
        seen = set[str]()
        while (found := self._ours()) - seen:
            self.delete(sorted(found - seen))
            seen |= found
        return not found

    def _ours(self) -> set[str]:
        return {entry_of(each) for each in self._some() if each.metadata.get("collection", self.name) == self.name}

    def _some(self) -> list[Document]:
        return self.store.similarity_search_by_vector(self.preset.embed_query("anything"), BATCH)
