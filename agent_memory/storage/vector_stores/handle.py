"""One open collection: a LangChain `VectorStore`, and what that interface has no common way to do."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from agent_memory.records.encoded import Vector

if TYPE_CHECKING:
    from langchain_core.vectorstores import VectorStore

Where: TypeAlias = Mapping[str, list[str]]
"""The values that each field of an entry's metadata may have."""

FIELDS = ("collection", "entry", "note", "kind", "topic")
"""An entry's metadata."""


class Passage(NamedTuple):
    """An entry of a collection."""

    text: str
    vector: Vector
    metadata: dict[str, str]


class Write(NamedTuple):
    added: Mapping[str, Passage]
    deleted: Sequence[str]


class PresetEmbeddings(Embeddings):
    """Hands a `VectorStore` the record's own vectors, which it has no other way to accept."""

    def __init__(self, real: Embeddings) -> None:
        self.real = real
        self.queue: deque[list[float]] = deque()

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.queue.popleft() for _ in texts] if self.queue else self.real.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.real.embed_query(text)


class OpenCollection(ABC):
    """An open collection, which held the entries `held` when the record's stamp was `stamp`."""

    store: "VectorStore"
    exact = True
    """Whether the store can be asked for an entry by its id."""

    def __init__(self, name: str, preset: PresetEmbeddings) -> None:
        self.name, self.preset = name, preset
        self.held: set[str] = set()
        self.stamp = ""
        self.mark = ""
        """Of the home, as it was when the collection was first written."""
        self.fingerprint: int | None = None
        """Of the entries that it should hold, once it holds them all."""
        self.searched = False
        self.unconfirmed: Write | None = None

    @abstractmethod
    def ids(self, recorded: Set[str]) -> set[str]:
        """Return the ids of the entries. `recorded` has every id that the record ever sent here."""

    @abstractmethod
    def among(self, ids: Sequence[str]) -> set[str]:
        """Return those of the ids that the store holds."""

    @abstractmethod
    def clear(self, recorded: Set[str] | None) -> None:
        """Remove the entries. `recorded` is None if the record is too damaged to say what they are."""

    def is_clear(self, recorded: Set[str] | None) -> bool:
        return not self.ids(recorded or set())

    @abstractmethod
    def documents(self, vector: Vector, k: int, where: Where) -> list[Document] | None:
        """Return the nearest entries, or None for a filter that the store cannot be given."""

    def nearest(self, vector: Vector, k: int, where: Where) -> list[str] | None:
        found = self.documents(vector, k, where)
        return None if found is None else list(map(entry_of, found))

    def write(self, write: Write) -> None:
        if write.deleted:
            self.delete(list(write.deleted))
        if write.added:
            self.preset.queue = deque(passage.vector.tolist() for passage in write.added.values())
            self.add(
                [passage.text for passage in write.added.values()],
                [{"collection": self.name, "entry": key, **passage.metadata} for key, passage in write.added.items()],
                list(write.added),
            )
            self.preset.queue.clear()

    def shows(self, write: Write) -> bool:
        """Whether a write has taken effect. Some stores report no failure, and some show a write only later."""
        return self.among([*write.added, *write.deleted]) == write.added.keys()

    def add(self, texts: list[str], metadatas: list[dict[str, str]], ids: list[str]) -> None:
        self.store.add_texts(texts, metadatas, ids=ids)

    def delete(self, ids: list[str]) -> None:
        self.store.delete(ids)

    def removed(self) -> bool:
        """Whether another process has removed the files that it has open."""
        return False

    def close(self) -> None:  # noqa: B027
        """Give up what it has open."""


def entry_of(document: Document) -> str:
    """Some stores give a document no `id`, or one in another spelling, so an entry carries its own."""
    return str(document.metadata.get("entry") or document.id)
