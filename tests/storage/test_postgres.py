"""Many users at once on real PostgreSQL, directly and through real PgBouncer."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import psycopg
import pytest
from langchain_core.vectorstores import InMemoryVectorStore

from agent_memory import ConfigurationError, StorageSettings
from agent_memory.storage import database_server as backend
from agent_memory.storage.database import BULK_TRANSACTIONS
from agent_memory.testing import FakeEmbeddings
from agent_memory.transfer import exporting
from agent_memory.transfer.importing import Merge
from tests.helpers import eventually, locked, texts
from tests.servers import PgBouncer


@pytest.fixture
def direct(postgres):
    return StorageSettings(
        database_url=postgres.new_database(), vector_store=lambda name, embeddings: InMemoryVectorStore(embeddings)
    )


@pytest.fixture
def pooled(postgres, direct):
    if reason := PgBouncer.missing():
        pytest.skip(reason)
    with ExitStack() as stack:

        def start(**settings):
            pooler = stack.enter_context(PgBouncer(postgres, **settings))
            return replace(direct, database_url=pooler.in_front_of(direct.database_url))

        yield start


def schemas(storage):
    with psycopg.connect(storage.database_url) as connection:
        return [name for (name,) in connection.execute("SELECT schemaname FROM pg_tables WHERE tablename = 'heads'")]


class Together(FakeEmbeddings):
    """Answers only once every user is waiting for it."""

    def __init__(self, users):
        super().__init__()
        self.barrier = threading.Barrier(users)

    def embed_documents(self, texts):
        self.barrier.wait(60)
        return super().embed_documents(texts)


@pytest.mark.parametrize("pooler", [False, True])
def test_forty_new_users_add_many_messages_at_once(open_memory, direct, request, pooler):
    memory = open_memory(storage=request.getfixturevalue("pooled")() if pooler else direct, embeddings=Together(40))
    users = [memory.user(f"user {n}") for n in range(40)]
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda user: user.add([f"{user.id} says {n}" for n in range(17)]), users))
    assert [user.status().messages for user in users] == 40 * [17]


@pytest.mark.parametrize("settings", [{}, {"ignore_startup_parameters": "options"}], ids=["refuses", "ignores"])
def test_a_pooler_in_session_mode_reaches_the_same_store(open_memory, direct, pooled, settings):
    through = open_memory(storage=pooled(**settings))
    through.user("alex").remember("Keeps bees")
    open_memory(storage=direct).user("alex").remember("Sings tenor")
    assert texts(through.user("alex").facts()) == ["Keeps bees", "Sings tenor"]
    assert through.flush() == [] and through.user("alex").recall("bees")[0].text == "Keeps bees"
    assert schemas(direct) == ["agent_memory"]


def test_tables_that_a_pooler_sent_to_the_default_schema_stay_in_use(open_memory, direct):
    with open_memory(storage=direct) as memory:
        memory.user("alex").remember("Keeps bees")
    with psycopg.connect(direct.database_url) as connection:
        connection.execute("DROP SCHEMA public; ALTER SCHEMA agent_memory RENAME TO public; CREATE SCHEMA agent_memory")
    assert texts(open_memory(storage=direct).user("alex").facts()) == ["Keeps bees"]
    assert schemas(direct) == ["public"]


def test_a_pooler_in_transaction_mode_is_refused_once_it_moves_a_connection(open_memory, pooled):
    storage = pooled(pool_mode="transaction")
    memory = open_memory(storage=storage)
    memory.user("alex").facts()
    with psycopg.connect(storage.database_url) as other:
        other.execute("SELECT 1")  # Its open transaction keeps the session that we had.
        with pytest.raises(ConfigurationError, match="pool_mode to session"):
            memory.user("alex").add("hello")


def test_users_whom_another_worker_holds_take_no_connection_from_the_rest(open_memory, direct, monkeypatch):
    holder = open_memory(storage=direct)
    monkeypatch.setattr(backend, "CONNECTIONS", backend.IDLE_CONNECTIONS)
    memory, names = open_memory(storage=direct), [f"user {n}" for n in range(backend.CONNECTIONS + 1)]
    with ThreadPoolExecutor(len(names) + 1) as pool:
        with ExitStack() as stack:
            for name in names:
                stack.enter_context(locked(holder.user(name)))
            held = [pool.submit(memory.user(name).add, "hello") for name in names]
            for n in range(5):
                assert pool.submit(memory.user("sam").add, f"hello {n}").result(30)
            assert not any(call.done() for call in held)
        assert all(call.result(30) for call in held)


def test_a_job_is_claimed_by_one_thread_of_one_worker_and_a_lost_connection_frees_it(open_memory, direct):
    ours, theirs = (open_memory(storage=direct).user("alex")._store for _ in range(2))
    with ours.claim("learn") as first, ours.claim("learn", 0) as second, theirs.claim("learn", 0) as third:
        assert (first, second, third) == (True, False, False)
    with theirs.claim("learn", 0) as claimed:
        assert claimed
        with psycopg.connect(direct.database_url) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
    for space in (ours, theirs):
        with space.claim("learn", 0) as claimed:
            assert claimed


@pytest.mark.parametrize("verb", ["export", "import_from"])
def test_long_transfers_leave_connections_for_other_users(open_memory, direct, tmp_path, monkeypatch, verb):
    memory, release, begun = open_memory(storage=direct), threading.Event(), []
    users = [memory.user(f"user {n}") for n in range(backend.CONNECTIONS + 2)]
    for user in users:
        (tmp_path / f"{user.id}.json").write_text("" if verb == "export" else '[{"role": "user", "content": "hi"}]')
    owner, name = (exporting, "_write_single") if verb == "export" else (Merge, "run")
    work = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (begun.append(1), release.wait(120), work(*given)))
    with ThreadPoolExecutor(len(users) + 1) as pool:
        try:
            transfers = [pool.submit(getattr(user, verb), tmp_path / f"{user.id}.json") for user in users]
            eventually(lambda: len(begun) >= BULK_TRANSACTIONS, 30)
            assert texts(pool.submit(memory.user("sam").add, "hello").result(30)) == ["hello"]
            assert len(begun) == BULK_TRANSACTIONS
        finally:
            release.set()
    assert all(transfer.result() for transfer in transfers) and len(begun) == len(users)
