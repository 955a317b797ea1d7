"""Removal reaches an app's own vector store, whatever it makes of ids."""

from dataclasses import replace

import pytest
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore
from langchain_qdrant import QdrantVectorStore
from qdrant_client import QdrantClient, models

from agent_memory import ConfigurationError, StorageError, StorageSettings
from agent_memory.storage.vector_stores import VectorStores
from agent_memory.testing import FakeEmbeddings
from tests.helpers import files_with, texts
from tests.vector_servers import KEY


@pytest.fixture
def qdrant(tmp_path):
    client = QdrantClient(path=str(tmp_path / "qdrant"))
    yield client
    client.close()


@pytest.fixture
def storage(qdrant):
    def collection(name, embeddings):
        if not qdrant.collection_exists(name):
            qdrant.create_collection(name, models.VectorParams(size=384, distance=models.Distance.COSINE))
        return QdrantVectorStore(qdrant, name, embeddings)

    return StorageSettings(vector_store=collection)


def stored(qdrant):
    points = (
        point for each in qdrant.get_collections().collections for point in qdrant.scroll(each.name, limit=1000)[0]
    )
    return sorted(point.payload["page_content"] for point in points)


@pytest.fixture
def pills(open_memory, storage, qdrant):
    with open_memory(storage=storage) as memory:
        memory.user("sam").remember("Plays chess")
        memory.user("alex").remember("Keeps bees")
        fact = memory.user("alex").remember("Takes zolpidem")
    assert stored(qdrant) == ["Keeps bees", "Plays chess", "Takes zolpidem"]
    return fact


@pytest.mark.parametrize("removal", ["forget", "withdraw", "retract"])
def test_a_fact_leaves_qdrant(open_memory, storage, qdrant, pills, removal):
    memory = open_memory(storage=storage)
    getattr(memory.user("alex"), removal)(pills.id)
    assert removal == "retract" or "Takes zolpidem" not in stored(qdrant)
    assert memory.flush() == [] and stored(qdrant) == ["Keeps bees", "Plays chess"]
    assert texts(memory.user("alex").recall("bees")) == ["Keeps bees"] and memory.doctor().findings == ()


@pytest.mark.parametrize("damaged", [False, True])
def test_an_erased_user_leaves_qdrant(open_memory, storage, qdrant, pills, path, damaged):
    if damaged:
        (record,) = files_with(path, "zolpidem")
        record.write_bytes(b"not a record" * 100)
    open_memory(storage=storage).user("alex").erase()
    assert stored(qdrant) == ["Plays chess"]


def test_forgetting_also_removes_the_collection_of_a_process_with_other_settings(open_memory, storage, path):
    with open_memory() as command:
        pills = command.user("alex").remember("Takes zolpidem")
    assert len(files_with(path, "zolpidem")) > 1
    open_memory(storage=storage).user("alex").forget(pills.id)
    assert files_with(path, "zolpidem") == []


@pytest.mark.parametrize("other", [None, lambda name, embeddings: InMemoryVectorStore(embeddings)])
def test_a_process_with_another_store_or_none_removes_nothing(open_memory, storage, qdrant, pills, other):
    with open_memory(storage=StorageSettings(vector_store=other)) as memory:
        alex = memory.user("alex")
        alex.remember("Sings tenor")
        assert len(memory.flush()) == 1 and alex.recall("tenor")[0].text == "Sings tenor"
        for remove in (alex.erase, lambda: alex.forget(pills.id)):
            with pytest.raises(StorageError, match=r"app's own vector_store.*unchanged.*doctor"):
                remove()
    open_memory(storage=storage).user("alex").erase()
    assert stored(qdrant) == ["Plays chess"]


def test_only_a_doctor_that_is_given_a_store_moves_collections_to_it(open_memory, pills):
    assert ["were not checked" in finding.text for finding in open_memory().doctor().findings] == [True]
    with pytest.raises(StorageError, match="was not told of"):
        open_memory().user("alex").forget(pills.id)
    diagnosis = open_memory(storage=StorageSettings(vector_url="embedded")).doctor()
    assert diagnosis.ok and "Delete it from the old store" in diagnosis.findings[0].text
    assert open_memory().user("alex").forget(pills.id).facts == (pills.id,)


@pytest.mark.parametrize("server", [None, "mysql", "postgres"])
def test_the_command_finds_such_a_store_healthy_and_removes_nothing(open_memory, storage, qdrant, cli, request, server):
    url = server and request.getfixturevalue(server).new_database()
    with open_memory(storage=replace(storage, database_url=url)) as memory:
        memory.user("alex").remember("Takes zolpidem")
        memory.shared("acme").add_knowledge("Returns take 14 days")
    options = ("--database-url", url, "--vector-url", "none") if url else ()
    checked = cli("doctor", *options)
    assert checked.returncode == 0 and checked.stdout.count("were not checked") == 1
    assert "own vector_store" in cli("erase", "--user", "alex", "--yes", *options).stderr
    assert stored(qdrant) == ["Returns take 14 days", "Takes zolpidem"]
    assert open_memory(storage=replace(storage, database_url=url)).doctor().findings == ()


def test_a_store_that_is_empty_after_a_restart_forgets_at_once(open_memory):
    storage = StorageSettings(vector_store=lambda name, embeddings: InMemoryVectorStore(embeddings))
    with open_memory(storage=storage) as memory:
        fact = memory.user("alex").remember("Takes zolpidem")
    assert open_memory(storage=storage).user("alex").forget(fact.id).facts == (fact.id,)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(VectorStores, "settle_seconds", 0)


def only(store):
    def factory(name, embeddings):
        store.embedding = embeddings
        return store

    return StorageSettings(vector_store=factory)


class Bare(InMemoryVectorStore):
    get_by_ids = VectorStore.get_by_ids


@pytest.mark.parametrize("kind", [InMemoryVectorStore, Bare])
@pytest.mark.parametrize("answer", [True, False, None])
def test_a_store_that_does_not_delete_is_given_no_text(open_memory, impatient, kind, answer):
    store = kind(None)
    store.delete = lambda ids: answer
    memory = open_memory(storage=only(store))
    fact = memory.user("alex").remember("Takes zolpidem")
    (failure,) = memory.flush()
    assert isinstance(failure.error, ConfigurationError) and "zolpidem" not in str(store.store)
    assert texts(memory.user("alex").recall("zolpidem")) == ["Takes zolpidem"]
    memory.user("alex").forget(fact.id)
    assert memory.user("alex").facts() == []


def test_a_store_with_no_delete_is_given_nothing_at_all(open_memory):
    class WriteOnly(InMemoryVectorStore):
        delete = VectorStore.delete

    memory = open_memory(storage=only(store := WriteOnly(None)))
    memory.user("alex").remember("Takes zolpidem")
    assert "cannot delete" in str(memory.flush()[0].error) and store.store == {}


@pytest.mark.parametrize("kind", [InMemoryVectorStore, Bare])
def test_a_store_that_stops_deleting_is_an_error(open_memory, impatient, kind):
    memory = open_memory(storage=only(store := kind(None)))
    fact = memory.user("alex").remember("Takes zolpidem")
    memory.flush()
    store.delete = lambda ids: True
    with pytest.raises(StorageError, match="record is unchanged"):
        memory.user("alex").forget(fact.id)
    assert memory.user("alex").facts() == [fact]


def test_a_delete_that_is_refused_is_not_taken_for_an_outage(open_memory):
    def refuse(ids):
        raise RuntimeError("403 Forbidden")

    with open_memory(storage=only(store := InMemoryVectorStore(None))) as memory:
        memory.user("alex").remember("Takes zolpidem")
    store.delete = refuse
    memory = open_memory(storage=only(store))
    with pytest.raises(StorageError, match=r"`delete` failed.*may delete"):
        memory.user("alex").erase()
    memory.user("sam").remember("Plays chess")
    assert "cannot delete" in str(memory.flush()[0].error)


def test_two_users_with_one_export_both_get_rows_where_ids_are_global(open_memory, pgvector, tmp_path):
    import sqlalchemy as sa
    from langchain_postgres import PGVector

    engine = sa.create_engine(pgvector.new_database().replace("postgresql", "postgresql+psycopg"))
    storage = StorageSettings(vector_store=lambda name, e: PGVector(e, connection=engine, collection_name=name))
    memory = open_memory(storage=storage)
    memory.user("alex").remember("Keeps bees")
    memory.user("sam").import_from(memory.user("alex").export(tmp_path / "alex.json"))
    assert memory.flush() == []
    memory.user("alex").erase()
    with engine.connect() as connection:
        assert connection.scalars(sa.text("SELECT document FROM langchain_pg_embedding")).all() == ["Keeps bees"]
    assert memory.doctor().findings == ()
    engine.dispose()


def test_a_store_that_shows_writes_late_and_refuses_to_delete_from_nothing_works(open_memory, pinecone_server):
    from langchain_pinecone import PineconeVectorStore
    from pinecone import Pinecone

    index = Pinecone(api_key=KEY).Index(host=f"http://127.0.0.1:{pinecone_server.port}")
    storage = StorageSettings(vector_store=lambda name, e: PineconeVectorStore(index, e, namespace=name))
    memory = open_memory(storage=storage, embeddings=FakeEmbeddings(32))
    memory.user("alex").remember("Takes zolpidem")
    assert memory.flush() == [] and pinecone_server.texts() == ["Takes zolpidem"]
    memory.user("alex").erase()
    assert pinecone_server.texts() == []


def test_doctor_notes_where_the_collection_of_a_format_1_record_is(open_memory, storage, pills):
    open_memory().user("alex")._store.update(lambda record: setattr(record.state, "index_stamp", "0123456789abcdef"))
    assert open_memory(storage=storage).doctor().ok
    with pytest.raises(StorageError, match="was not told of"):
        open_memory().user("alex").erase()
