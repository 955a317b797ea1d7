"""Every supported vector store passes the contract suite, and stores with a fault fail it."""

from collections import defaultdict

import pytest
from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore

from agent_memory import StorageSettings
from agent_memory.contract import VectorStoreContract
from agent_memory.storage.vector_stores import VectorStores
from tests.behaviour.conftest import faiss_store

pytestmark = pytest.mark.filterwarnings("ignore:Api key is used with an insecure")


class Kept(InMemoryVectorStore):
    """Keeps its entries between calls of the factory, as a server does."""

    @classmethod
    def storage(cls):
        collections = defaultdict(dict)

        def factory(name, embeddings):
            store = cls(embeddings)
            store.store = collections[cls.home(name)]
            return store

        return StorageSettings(vector_store=factory)

    home = str


class Bare(Kept):
    """Like many of LangChain's stores, it cannot be asked for an id, and takes only small batches."""

    get_by_ids = VectorStore.get_by_ids

    def add_documents(self, documents, ids=None):
        return super().add_documents(documents[:100], ids[:100])


class TestContract(VectorStoreContract):
    dimensions = 32

    @pytest.fixture(
        params=["embedded", "chroma", "faiss", "bare", "pgvector", "local", "qdrant", "weaviate", "pinecone"]
    )
    def storage(self, request, tmp_path):
        match request.param:
            case "embedded":
                return StorageSettings()
            case "chroma":
                return StorageSettings(chroma_url=request.getfixturevalue("chroma").url)
            case "faiss":
                return StorageSettings(vector_store=faiss_store)
            case "bare":
                return Bare.storage()
            case "pgvector":
                return StorageSettings(vector_url=request.getfixturevalue("pgvector_url"))
            case "local":
                return StorageSettings(vector_url=f"qdrant+file://{tmp_path}/qdrant")
        return StorageSettings(vector_url=request.getfixturevalue(f"{request.param}_server").url)


class IgnoresTheName(Kept):
    home = bool


class CannotDelete(Kept):
    delete = VectorStore.delete


class PretendsToDelete(Kept):
    def delete(self, ids=None):
        return True


class HidesWhatItKeeps(Kept):
    """Deleted entries are gone by id, and still found by a search."""

    def delete(self, ids=None):
        self.store.update({f"old{key}": self.store.pop(key) for key in ids if key in self.store})


class TakesTenAtATime(Kept):
    def add_documents(self, documents, ids=None):
        return super().add_documents(documents[:10], ids[:10])


class DropsTheLast(Kept):
    def add_documents(self, documents, ids=None):
        return super().add_documents(documents[:99], ids[:99])


class BareDropsTheLast(DropsTheLast):
    get_by_ids = VectorStore.get_by_ids


class BareDropsOne(Bare):
    """It loses one entry in all, from the middle of a batch."""

    def add_documents(self, documents, ids=None):
        kept = [place for place in range(len(ids)) if (place, len(self.store)) != (50, 200)]
        return super().add_documents([documents[place] for place in kept], [ids[place] for place in kept])


class RespellsAndDropsTheLast(DropsTheLast):
    def get_by_ids(self, ids):
        return [Document("", id=each.id.upper()) for each in super().get_by_ids(ids)]


class NeverFindsOne(Kept):
    """It has the entry by its id, and no search returns it."""

    def similarity_search_by_vector(self, embedding, k=4):
        return [
            each for each in super().similarity_search_by_vector(embedding, k) if [each.id] != [*self.store][250:251]
        ]


class RefusesEmoji(Kept):
    def add_documents(self, documents, ids=None):
        return super().add_documents(
            [Document(each.page_content.replace("🐝", "?"), metadata=each.metadata) for each in documents], ids
        )


class ClaimsWhatItLacks(Kept):
    def get_by_ids(self, ids):
        return [Document("", id=key) for key in ids] if self.store else []


class FarthestFirst(Kept):
    def similarity_search_by_vector(self, embedding, k=4):
        return super().similarity_search_by_vector([-value for value in embedding], k)


@pytest.mark.parametrize(
    ("store", "test", "message"),
    [
        (IgnoresTheName, "each_user_has_only_their_own_entries", "holds what it should not"),
        (FarthestFirst, "each_user_has_only_their_own_entries", "nearest first"),
        (CannotDelete, "forget_and_erase_remove_the_text", "cannot delete"),
        (PretendsToDelete, "forget_and_erase_remove_the_text", "cannot delete"),
        (HidesWhatItKeeps, "forget_and_erase_remove_the_text", "cannot delete"),
        (TakesTenAtATime, "many_entries_and_awkward_ones_all_arrive", "does not show"),
        (DropsTheLast, "many_entries_and_awkward_ones_all_arrive", "does not show"),
        (RespellsAndDropsTheLast, "many_entries_and_awkward_ones_all_arrive", "does not show"),
        (BareDropsTheLast, "many_entries_and_awkward_ones_all_arrive", "does not show|lacks 5 "),
        (BareDropsOne, "many_entries_and_awkward_ones_all_arrive", "does not show|lacks 1 "),
        (NeverFindsOne, "many_entries_and_awkward_ones_all_arrive", "lacks 1 "),
        (RefusesEmoji, "many_entries_and_awkward_ones_all_arrive", "holds what it should not"),
        (ClaimsWhatItLacks, "a_write_that_fails_in_silence_is_noticed", "went unnoticed"),
    ],
)
def test_a_store_with_a_fault_fails(store, test, message, tmp_path, monkeypatch):
    monkeypatch.setattr(VectorStores, "settle_seconds", 0)
    with pytest.raises(AssertionError, match=message):
        getattr(TestContract(), f"test_{test}")(store.storage(), tmp_path)


def test_chroma_passes_with_the_suites_own_dimensions(tmp_path):
    VectorStoreContract().test_many_entries_and_awkward_ones_all_arrive(StorageSettings(), tmp_path)


def test_a_store_that_ignores_filters_fails(pinecone_server, tmp_path, monkeypatch):
    answer = pinecone_server.answer
    monkeypatch.setattr(
        pinecone_server, "answer", lambda *call: answer(*call[:3], call[3] and call[3] | {"filter": {}})
    )
    with pytest.raises(AssertionError, match="filter on kind"):
        TestContract().test_filters_choose_the_right_entries(StorageSettings(vector_url=pinecone_server.url), tmp_path)
