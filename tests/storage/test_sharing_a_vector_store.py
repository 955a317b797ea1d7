"""Stores that share a Chroma server or a `vector_store` keep apart, and clear what release 0.1 left there."""

import shutil
from collections import defaultdict

import pytest
from langchain_core.vectorstores import InMemoryVectorStore

from agent_memory import StorageError, StorageSettings
from agent_memory.storage import user_key
from agent_memory.transfer import move
from tests.helpers import files_with, texts

PLAIN = f"memories_{user_key('alex')}"
"""The name that release 0.1 gave Alex's collection."""
BEES, CHESS, PILLS = "Keeps bees", "Plays chess", "Takes zolpidem"


class OnChroma:
    def __init__(self, server):
        server.clear()
        self.client, self.settings = server.client(), {"chroma_url": server.url}

    def put(self, name, key, text):
        self.client.get_or_create_collection(name).add(key, [1.0] * 384, {"entry": key}, text)

    def texts(self):
        return sorted(text for each in self.client.list_collections() for text in each.get()["documents"])


class InFunction:
    def __init__(self):
        self.collections, self.settings = defaultdict(dict), {"vector_store": self.open}

    def open(self, name, embeddings):
        store = InMemoryVectorStore(embeddings)
        store.store = self.collections[name]
        return store

    def put(self, name, key, text):
        self.collections[name][key] = {"id": key, "vector": [1.0] * 384, "text": text, "metadata": {"entry": key}}

    def texts(self):
        return sorted(entry["text"] for each in self.collections.values() for entry in each.values())


@pytest.fixture(params=["chroma", "function"])
def home(request):
    return OnChroma(request.getfixturevalue("chroma")) if request.param == "chroma" else InFunction()


@pytest.fixture
def store(open_memory, home, tmp_path):
    return lambda name: open_memory(tmp_path / name, storage=StorageSettings(**home.settings))


@pytest.fixture
def released(open_memory, home, tmp_path):
    """Make a store whose one fact is in the collection, and noted in the record, as release 0.1 had it."""

    def make(name, text):
        memory, key = open_memory(tmp_path / name), user_key(name)
        fact = memory.user("alex").remember(text)

        def note(record):
            record.add_indexed([key])
            record.state.index_stamp = "0123456789abcdef"

        memory.user("alex")._store.update(note)
        memory.close(timeout=0)
        home.put(PLAIN, key, text)
        return fact

    return make


def test_the_same_user_id_in_two_stores_has_two_collections(store, home):
    one, two = store("one"), store("two")
    for memory, text in ((one, BEES), (two, CHESS)):
        memory.user("alex").remember(text)
        assert memory.flush() == []
    assert home.texts() == [BEES, CHESS]
    assert texts(one.user("alex").recall("beekeeper")) == [BEES]
    one.user("alex").erase()
    assert home.texts() == [CHESS] and two.doctor().findings == ()


def test_two_stores_can_import_the_same_export(store, home, tmp_path):
    one, two = store("one"), store("two")
    one.user("alex").remember(BEES)
    two.user("alex").import_from(one.user("alex").export(tmp_path / "alex.json"))
    assert one.flush() == two.flush() == [] and home.texts() == [BEES, BEES]
    one.user("alex").erase()
    assert home.texts() == [BEES]


def test_a_new_store_leaves_a_released_stores_collection_alone(store, released, home, open_memory, tmp_path):
    released("old", PILLS)
    with open_memory(tmp_path / "new") as embedded:
        embedded.user("alex").remember(BEES)
    new = store("new")
    assert new.doctor().ok and home.texts() == [BEES, PILLS]
    new.user("alex").erase()
    assert home.texts() == [PILLS]


@pytest.mark.parametrize("first", ["nothing", "flush", "doctor", "command", "damage"])
def test_a_released_store_erases_its_old_collection(store, released, home, open_memory, tmp_path, first):
    released("old", PILLS)
    if first == "command":  # It is not told of the collection, and makes an embedded one.
        assert open_memory(tmp_path / "old").doctor().ok
    if first == "damage":
        (record,) = files_with(tmp_path / "old", "zolpidem")
        record.write_bytes(b"not a record" * 100)
    memory = store("old")
    if first in ("flush", "doctor"):
        assert memory.flush() == [] if first == "flush" else memory.doctor().ok
        assert home.texts() == [PILLS] and texts(memory.user("alex").recall("zolpidem")) == [PILLS]
    memory.user("alex").erase()
    assert home.texts() == []
    assert not isinstance(home, OnChroma) or home.client.list_collections() == []


def test_two_released_stores_take_only_their_own_entries_from_one_collection(store, released, home):
    pills, _ = released("one", PILLS), released("two", CHESS)
    store("one").user("alex").forget(pills.id)
    assert home.texts() == [CHESS]
    two = store("two")
    assert two.doctor().ok and home.texts() == [CHESS]
    two.user("alex").erase()
    assert home.texts() == []


@pytest.mark.parametrize("home", ["chroma"], indirect=True)
def test_a_released_store_cannot_erase_on_a_server_that_lacks_its_collection(store, released, home):
    released("old", PILLS)
    home.client.delete_collection(PLAIN)
    with pytest.raises(StorageError, match="does not hold it"):
        store("old").user("alex").erase()
    assert store("old").doctor().ok and home.texts() == [PILLS]


def test_a_released_store_that_is_moved_leaves_no_collection_behind(released, home, postgres, open_memory, tmp_path):
    released("old", PILLS)
    servers = StorageSettings(database_url=postgres.new_database(), **home.settings)
    for _ in range(2):
        assert move(tmp_path / "old", servers).complete and home.texts() == [PILLS]
    shutil.rmtree(tmp_path / "old")
    open_memory(storage=servers).user("alex").erase()
    assert home.texts() == []


def test_a_store_that_has_lost_its_id_still_erases(store, home, tmp_path):
    with store("one") as memory:
        memory.user("alex").remember(PILLS)
    (tmp_path / "one" / "store.json").unlink()
    store("one").user("alex").erase()
    assert home.texts() == []
