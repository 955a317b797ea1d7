"""pgvector, Qdrant, Weaviate and Pinecone, as a deployment sets them up and as they fail."""

import logging
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest
from typer.testing import CliRunner

from agent_memory import ConfigurationError, Memory, StorageError, StorageSettings
from agent_memory.cli import commands
from agent_memory.storage.vector_stores import weaviate
from agent_memory.testing import FakeEmbeddings
from agent_memory.transfer import move
from tests.helpers import files_with, texts
from tests.vector_servers import KEY, Pinecone

pytestmark = pytest.mark.filterwarnings("ignore:Api key is used with an insecure")


@pytest.fixture
def open_memory(open_memory):
    return lambda embeddings=None, **settings: open_memory(
        embeddings=embeddings or FakeEmbeddings(32), storage=StorageSettings(**settings)
    )


@pytest.fixture(params=["qdrant", "weaviate", "pinecone"])
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return sorted(row[0] for row in cursor) if cursor.description else None


def in_pgvector(url):
    return sql(url, "SELECT document FROM agent_memory.langchain_pg_embedding")


def shown(error):
    return "".join(traceback.format_exception(error))


def test_a_database_url_is_all_that_postgresql_needs(pgvector, open_memory, path, tmp_path):
    url = pgvector.new_database()
    with open_memory() as embedded:
        embedded.user("alex").remember("Keeps bees")
        export = embedded.user("alex").export(tmp_path / "alex.json")
    assert move(path, StorageSettings(database_url=url)).complete
    memory = open_memory(database_url=url)
    memory.user("sam").import_from(export)
    assert memory.flush() == [] and in_pgvector(url) == ["Keeps bees", "Keeps bees"]
    memory.user("alex").erase()
    assert in_pgvector(url) == ["Keeps bees"] and memory.doctor().findings == ()
    assert texts(memory.user("sam").recall("bees")) == ["Keeps bees"]
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_workers_that_start_together_set_pgvector_up_once(pgvector, open_memory):
    url = pgvector.new_database()

    def work(name):
        memory = open_memory(database_url=url)
        memory.user(name).remember(f"Is called {name}")
        return memory.flush()

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(work, "abc")) == [[], [], []]
    assert len(in_pgvector(url)) == 3


def test_a_database_that_cannot_have_pgvector_is_refused_at_once(pgvector, open_memory):
    url = pgvector.new_database()
    sql(url, f"CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE {url.rpartition('/')[2]} TO app")
    with pytest.raises(ConfigurationError, match=r"CREATE EXTENSION vector.*chroma_url"):
        open_memory(database_url=url.replace("postgres@", "app@"))


def test_a_wrong_password_for_pgvector_is_named_and_not_shown(pgvector, pgvector_url, open_memory):
    rules = pgvector.folder / "data" / "pg_hba.conf"
    rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
    sql(pgvector_url, "CREATE ROLE guarded LOGIN PASSWORD 'right'")
    sql(pgvector_url, "SELECT pg_reload_conf()")
    memory = open_memory(vector_url=pgvector_url.replace("postgres@", f"guarded:{KEY}@"))
    memory.user("alex").remember("Keeps bees")
    (failure,) = memory.flush()
    assert "password authentication failed" in str(failure.error) and KEY not in shown(failure.error)
    assert texts(memory.user("alex").recall("bees")) == ["Keeps bees"]


def test_searches_ask_the_server_with_their_filters_and_outlast_it(server, open_memory, caplog):
    caplog.set_level(logging.INFO)
    memory = open_memory(vector_url=server.url)
    alex = memory.user("alex")
    fact = alex.remember("Keeps bees", topic="Pets")
    assert memory.flush() == []
    assert texts(alex.recall("bees", kinds=["fact"], topic="pets")) == ["Keeps bees"]
    assert {"kind", "topic"} <= set(server.filters)

    server.stop()
    assert texts(alex.recall("bees")) == ["Keeps bees"]
    alex.remember("Plays chess")
    (failure,) = memory.flush()
    with pytest.raises(StorageError, match=f"{type(server).__name__} failed.*record is unchanged") as refused:
        alex.forget(fact.id)
    assert KEY not in shown(failure.error) + shown(refused.value) + caplog.text
    assert alex.recall("chess")[0].text == "Plays chess"

    server.start()
    assert memory.flush() == [] and server.texts() == ["Keeps bees", "Plays chess"]


def test_a_wrong_key_is_named_and_not_shown(server, open_memory, monkeypatch):
    variable = f"{type(server).__name__.upper()}_API_KEY"
    monkeypatch.setenv(variable, "wr0ng")
    url = server.url.replace(f":{KEY}@", "")
    memory = open_memory(vector_url=url)
    memory.user("alex").remember("Keeps bees")
    (failure,) = memory.flush()
    assert "refused the key" in str(failure.error) and variable in str(failure.error)
    assert "wr0ng" not in shown(failure.error)
    assert texts(memory.user("alex").recall("bees")) == ["Keeps bees"]
    monkeypatch.setenv(variable, f"{KEY}\n")
    assert open_memory(vector_url=url).flush() == [] and server.texts() == ["Keeps bees"]


def test_a_key_that_may_not_delete_is_given_no_text(server, open_memory):
    server.may_delete = False
    memory = open_memory(vector_url=server.url)
    memory.user("alex").remember("Takes zolpidem")
    for _ in range(2):
        (failure,) = memory.flush()
        assert isinstance(failure.error, ConfigurationError) and "cannot delete" in str(failure.error)
    assert server.texts() == ["A test of deleting."]
    memory.user("alex").erase()
    assert memory.users() == []


def test_a_server_that_has_lost_its_data_is_filled_again(weaviate_server, open_memory):
    memory = open_memory(vector_url=weaviate_server.url)
    memory.user("alex").remember("Keeps bees")
    memory.flush()
    weaviate_server.tenants.clear()
    for _ in range(2):
        assert texts(memory.user("alex").recall("beekeeper")) == ["Keeps bees"]
    assert memory.flush() == [] and weaviate_server.texts() == ["Keeps bees"]


def test_weaviate_is_not_retried_for_a_minute_and_asks_nothing_of_other_hosts(
    weaviate_server, open_memory, monkeypatch
):
    import httpx

    def only_loopback(client, request, send=httpx.Client.send, **options):
        return send(client, request, **options) if request.url.host == "127.0.0.1" else pytest.fail(str(request.url))

    monkeypatch.setattr(httpx.Client, "send", only_loopback)
    monkeypatch.setattr(weaviate, "SERVER_SECONDS", 0.2)
    monkeypatch.setattr("weaviate.retry.time", None)
    weaviate_server.stop_grpc()
    memory = open_memory(vector_url=weaviate_server.url)
    memory.user("alex").remember("Keeps bees")
    (failure,) = memory.flush()
    assert "gRPC port" in str(failure.error) and "Deadline" in shown(failure.error)


def test_pinecone_is_sent_nothing_past_its_limits_on_size(open_memory):
    with Pinecone(dimensions=3072, lag=0) as server:
        memory = open_memory(FakeEmbeddings(3072), vector_url=server.url)
        memory.user("alex").add_knowledge("\n\n".join(f"Hive {number}. " + "🐝" * 150 for number in range(40)))
        assert memory.flush() == [] and len(server.texts()) >= 40


def test_qdrant_follows_a_change_of_embedder(qdrant_server, open_memory, path):
    with open_memory(vector_url=qdrant_server.url) as memory:
        memory.user("alex").remember("Keeps bees")
    options = ["--path", str(path), "--vector-url", qdrant_server.url, "--embeddings", "fake"]
    assert CliRunner().invoke(commands(), ["reindex", *options]).exit_code == 0
    assert qdrant_server.texts() == ["Keeps bees"] and qdrant_server.local.count("agent_memory_384").count == 1


def test_qdrants_local_mode_keeps_no_byte_of_what_is_forgotten(open_memory, tmp_path):
    memory = open_memory(vector_url=f"qdrant+file://{tmp_path}/qdrant")
    fact = memory.user("alex").remember("Takes zolpidem")
    memory.user("alex").remember("Keeps bees")
    assert memory.flush() == [] and files_with(tmp_path / "qdrant", "zolpidem")
    memory.user("alex").forget(fact.id)
    assert files_with(tmp_path, "zolpidem") == []


def test_a_command_that_is_not_told_of_the_server_does_not_claim_to_erase(qdrant_server, open_memory, path):
    with open_memory(vector_url=qdrant_server.url) as memory:
        memory.user("alex").remember("Takes zolpidem")
    untold = open_memory().user("alex")
    assert texts(untold.recall("zolpidem")) == ["Takes zolpidem"]
    with pytest.raises(StorageError, match=r"in qdrant.*vector_url"):
        untold.erase()
    assert not open_memory().doctor().ok
    variables = {"AGENT_MEMORY_PATH": str(path), "AGENT_MEMORY_VECTOR_URL": qdrant_server.url}
    assert CliRunner().invoke(commands(), ["erase", "--user", "alex", "--yes"], env=variables).exit_code == 0
    assert qdrant_server.texts() == []


def test_pgvector_by_default_does_not_take_over_from_another_store(pgvector, qdrant_server, open_memory):
    url = pgvector.new_database()
    with open_memory(database_url=url, vector_url=qdrant_server.url) as memory:
        fact = memory.user("alex").remember("Takes zolpidem")
    with pytest.raises(StorageError, match="not told of"):
        open_memory(database_url=url).user("alex").forget(fact.id)
    open_memory(database_url=url, vector_url=url).doctor()
    assert in_pgvector(url) == ["Takes zolpidem"]
    open_memory(database_url=url).user("alex").forget(fact.id)
    assert in_pgvector(url) == []


def test_another_database_cannot_erase_but_another_spelling_can(pgvector, open_memory):
    url, vectors = pgvector.new_database(), pgvector.new_database()
    with open_memory(database_url=url, vector_url=vectors) as memory:
        memory.user("alex").remember("Takes zolpidem")
    with pytest.raises(StorageError, match="not told of"):
        open_memory(database_url=url).user("alex").erase()
    with open_memory(database_url=url, vector_url=vectors.replace("127.0.0.1", "localhost")) as memory:
        memory.user("alex").remember("Keeps bees")
        assert memory.flush() == [] and in_pgvector(vectors) == ["Keeps bees", "Takes zolpidem"]
        memory.user("alex").erase()
    assert in_pgvector(vectors) == []


def test_neither_a_mistyped_store_nor_one_that_was_left_can_erase(open_memory, tmp_path):
    first, second = (f"qdrant+file://{tmp_path}/{name}" for name in ("first", "second"))
    with open_memory(vector_url=first) as memory:
        memory.user("alex").remember("Takes zolpidem")
    with open_memory(vector_url=second) as memory:
        memory.user("alex").remember("Keeps bees")
        assert len(memory.flush()) == 1 and not files_with(tmp_path / "second", "zolpidem")
        with pytest.raises(StorageError, match="does not hold it"):
            memory.user("alex").erase()
        assert memory.doctor().ok and files_with(tmp_path / "second", "zolpidem")
    with pytest.raises(StorageError, match="does not hold it"):
        open_memory(vector_url=first).user("alex").erase()


@pytest.mark.parametrize("name", ["pgvector", "qdrant_server", "weaviate_server", "pinecone_server"])
def test_two_stores_on_one_server_keep_the_same_user_apart(request, name, tmp_path):
    server = request.getfixturevalue(name)
    url = server.new_database() if name == "pgvector" else server.url
    stored = partial(in_pgvector, url) if name == "pgvector" else server.texts
    options = {"llm": None, "embeddings": "fake:32", "background": False, "storage": StorageSettings(vector_url=url)}
    with Memory(tmp_path / "one", **options) as one, Memory(tmp_path / "two", **options) as two:
        one.user("alex").remember("Keeps bees")
        two.user("alex").import_from(one.user("alex").export(tmp_path / "alex.json"))
        assert one.flush() == two.flush() == [] and stored() == ["Keeps bees", "Keeps bees"]
        one.user("alex").erase()
        assert stored() == ["Keeps bees"] and two.doctor().findings == ()


@pytest.mark.parametrize(
    "settings",
    [
        {"vector_url": f"https://:{KEY}@127.0.0.1"},
        {"vector_url": f"qdrant://:{KEY}@127.0.0.1"},
        {"vector_url": f"qdrant+http://{KEY}/more@127.0.0.1"},
        {"vector_url": f"qdrant+http://:{KEY}#more@127.0.0.1"},
        {"vector_url": f"qdrant+http://:{KEY}%0Amore@127.0.0.1"},
        {"vector_url": f"qdrant+http://127.0.0.1?api_key={KEY}"},
        {"vector_url": "qdrant+http://127.0.0.1?collection=a/b"},
        {"vector_url": f"weaviate+http://:{KEY}@127.0.0.1?grpc=x"},
        {"vector_url": "pinecone+http://127.0.0.1"},
        {"vector_url": f"postgresql://app:a@{KEY}@127.0.0.1/app"},
        {"vector_url": "embedded", "chroma_url": "http://127.0.0.1"},
        {"vector_url": "embedded", "database_url": f"postgresql://app:{KEY}@127.0.0.1/app"},
        {"vector_url": print},
    ],
)
def test_a_bad_setting_is_refused_without_showing_the_key(open_memory, settings):
    with pytest.raises(ConfigurationError, match=r"vector_url|API_KEY") as refused:
        open_memory(**settings)
    assert KEY not in shown(refused.value) + repr(StorageSettings(vector_url=KEY))
