import json
import shutil
import sqlite3
from contextlib import closing

import chromadb
import pytest

from agent_memory import DamagedStoreError, EmbedderMismatchError, NewerStoreError, StorageError
from agent_memory.storage import schema
from agent_memory.testing import FakeEmbeddings
from tests.helpers import WatchedEmbeddings, finish, start, texts


@pytest.fixture
def folder(open_memory, path):
    """The folder of a user with one current fact, in a store that is closed."""
    with open_memory() as memory:
        memory.user("alex").remember("Plays the lute", key="instrument")
        memory.user("alex").remember("Plays the harpsichord", key="instrument")
    (folder,) = (path / "users").iterdir()
    return folder


def indexed(folder):
    with chromadb.PersistentClient(folder / "chroma", chromadb.Settings(anonymized_telemetry=False)) as client:
        return sorted(client.get_collection("memories").get()["documents"])


def test_the_collection_holds_the_current_facts(folder):
    assert indexed(folder) == ["Plays the harpsichord"]


@pytest.mark.parametrize("harm", ["missing", "chroma.sqlite3", "header.bin", "data_level0.bin", "length.bin", "all"])
@pytest.mark.parametrize("content", [b"", b"garbage" * 100], ids=["emptied", "garbled"])
def test_a_broken_index_heals_without_embedding_again(folder, open_memory, harm, content):
    if harm == "missing":
        shutil.rmtree(folder / "chroma")
    for file in (folder / "chroma").rglob("*" if harm == "all" else harm):
        if file.is_file():
            file.write_bytes(content)
    embeddings = WatchedEmbeddings()
    with open_memory(embeddings=embeddings) as memory:
        assert texts(memory.user("alex").recall("harpsicord")) == ["Plays the harpsichord"]
        assert memory.flush() == []
    assert indexed(folder) == ["Plays the harpsichord"] and embeddings.seen == []


def test_a_stale_index_heals(folder, open_memory, tmp_path):
    shutil.copytree(folder / "chroma", tmp_path / "old")
    with open_memory() as memory:
        memory.user("alex").remember("Plays the viol", key="instrument")
    shutil.rmtree(folder / "chroma")
    shutil.copytree(tmp_path / "old", folder / "chroma")
    with open_memory() as memory:
        assert texts(memory.user("alex").recall("plays")) == ["Plays the viol"]
        assert memory.flush() == []
    assert indexed(folder) == ["Plays the viol"]


@pytest.mark.parametrize("harm", [lambda b: b"", lambda b: b"garbage" * 999, lambda b: b[: len(b) // 3]])
def test_a_damaged_record_is_reported_and_never_overwritten(folder, open_memory, harm):
    record = folder / "record.sqlite3"
    record.write_bytes(damaged := harm(record.read_bytes()))
    memory = open_memory()
    alex = memory.user("alex")
    for call in (alex.facts, lambda: alex.add("hello"), lambda: alex.recall("x")):
        with pytest.raises(DamagedStoreError, match="left as it is"):
            call()
    assert record.read_bytes() == damaged
    assert memory.user("sam").add("unaffected")
    alex.erase()
    assert not folder.exists()


def test_a_missing_record_is_damage_and_not_a_new_user(folder, open_memory):
    (folder / "record.sqlite3").unlink()
    with pytest.raises(DamagedStoreError, match="missing"):
        open_memory().user("alex").add("hello")


def test_a_store_or_record_from_a_newer_release_is_refused(folder, open_memory, path):
    with closing(sqlite3.connect(folder / "record.sqlite3")) as record:
        record.execute("PRAGMA user_version=99")
    with pytest.raises(NewerStoreError, match="Upgrade"):
        open_memory().user("alex").add("hello")
    (path / "store.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(NewerStoreError):
        open_memory()


def test_a_migration_runs_whole_or_not_at_all(folder, open_memory, monkeypatch):
    steps = [lambda db: db.exec_driver_sql("CREATE TABLE extra (x)"), lambda db: db.exec_driver_sql("nonsense")]
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, lambda db: [step(db) for step in steps]])
    monkeypatch.setattr(schema, "FORMAT", schema.FORMAT + 1)
    with pytest.raises(StorageError):
        open_memory().user("alex").facts()
    steps[1] = lambda db: db.exec_driver_sql("INSERT INTO extra VALUES (1)")
    for _ in range(2):
        assert texts(open_memory().user("alex").facts()) == ["Plays the harpsichord"]


def test_another_embedder_is_refused_by_name_or_by_size(folder, open_memory):
    with pytest.raises(EmbedderMismatchError, match=r"built with fake:384.*reindex --embeddings fake:64"):
        open_memory(embeddings=FakeEmbeddings(64))
    impostor = FakeEmbeddings(64)
    impostor.model = "fake:384"
    with pytest.raises(EmbedderMismatchError, match="64 dimensions"):
        open_memory(embeddings=impostor).user("alex").recall("x")


def test_a_tutorials_folders_are_noticed_and_left_alone(open_memory, path):
    (path / "alex").mkdir(parents=True)
    (path / "alex" / "chroma.sqlite3").write_bytes(b"theirs")
    with pytest.warns(UserWarning, match="import_from"):
        memory = open_memory()
    memory.user("alex").add("hello")
    memory.user("alex").erase()
    assert (path / "alex" / "chroma.sqlite3").read_bytes() == b"theirs"


def test_a_closed_memory_says_so(memory, alex):
    memory.close()
    with pytest.raises(StorageError, match="closed"):
        alex.add("hello")


def test_a_full_disk_is_an_error_and_loses_nothing(folder, path, open_memory):
    code = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        try:
            alex.add("word " * 100_000)
        except StorageError as error:
            print(error)
        print(len(alex.facts()))
    """
    assert finish(start(path, code)).endswith("Nothing was changed. Check the disk's free space and permissions.\n1\n")
    assert open_memory().user("alex").messages() == []


def test_search_and_writes_go_on_while_the_chroma_server_is_down(open_memory, servers, chroma):
    memory = open_memory(storage=servers)
    alex = memory.user("alex")
    fact = alex.remember("Plays the harpsichord")
    memory.flush()
    chroma.stop()
    try:
        alex.remember("Sings tenor")
        assert alex.recall("harpsicord")[0].id == fact.id
        assert [failure.job for failure in memory.flush()] == ["index"]
        with pytest.raises(StorageError, match="record is unchanged"):
            alex.forget(fact.id)
    finally:
        chroma.start()
    assert memory.flush() == []
    (collection,) = chroma.client().list_collections()
    assert sorted(collection.get()["documents"]) == ["Plays the harpsichord", "Sings tenor"]
    alex.erase()
    assert chroma.client().list_collections() == []


def test_a_postgres_outage_is_a_clear_error_and_passes(open_memory, servers, postgres):
    alex = open_memory(storage=servers).user("alex")
    alex.add("before")
    postgres.stop()
    try:
        with pytest.raises(StorageError, match="PostgreSQL failed"):
            alex.add("during")
    finally:
        postgres.start()
    assert texts(alex.messages()) == ["before"]
