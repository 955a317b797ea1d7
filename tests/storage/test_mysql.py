"""What can go wrong only on MySQL or MariaDB, on a real server. tests/behaviour has the rest."""

import logging
import os
import signal
import socket
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa
from langchain_core.vectorstores import InMemoryVectorStore

from agent_memory import (
    ConfigurationError,
    EmbeddingError,
    LimitError,
    NewerStoreError,
    ReadOnlyStoreError,
    StorageError,
    StorageSettings,
)
from agent_memory.records import limits
from agent_memory.storage import Queue, conversations, schema, tokens, user_key
from agent_memory.testing import FakeEmbeddings, ScriptedLearner
from agent_memory.transfer import move
from tests.helpers import day, locked, texts
from tests.servers import free_port

PASSWORD = "s3cret-пароль"
MEGABYTE = 2**20


def at(url):
    return StorageSettings(database_url=url, vector_store=lambda name, embeddings: InMemoryVectorStore(embeddings))


def database(storage):
    return sa.make_url(storage.database_url).database


@pytest.fixture
def storage(mysql):
    return at(mysql.new_database())


@pytest.fixture
def memory(open_memory, storage):
    return open_memory(storage=storage)


@pytest.fixture
def set_global(mysql):
    before = {}

    def set_(name, value):
        before.setdefault(name, mysql.run(f"SELECT @@global.{name}")[0][0])
        mysql.run(f"SET GLOBAL {name} = {value}")

    yield set_
    for name, value in before.items():
        set_(name, value)


def account(mysql, storage, rights):
    name = database(storage)
    created = f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'"
    mysql.run("SET NAMES utf8mb4", created, f"GRANT {rights} ON {name}.* TO {name}")
    return replace(storage, database_url=storage.database_url.replace("root@", f"{name}:{PASSWORD}@"))


def test_ids_that_a_collation_would_confuse_stay_apart(memory):
    long = "😀" * (limits.LABEL - 1)
    ids = ["alex", "Alex", "alex ", "álex", "alex\0", "al'e\\x", f"{long}😀", f"{long}😁"]
    alex = memory.user("alex")
    for n, name in enumerate(ids):
        memory.user(name).remember(f"User {n}", key="number")
        alex.add({"id": name, "role": "user", "content": f"Message {n} \0😀\\"}, session=name)
        alex.add_knowledge(f"Text {n}", key=name)
        memory.user("alex", agent=name).add(f"Agent {n}", session=ids[-1])
    assert memory.users() == alex.agents() == sorted(ids)
    assert sorted(session.name for session in alex.sessions()) == sorted(ids)
    for n, name in enumerate(ids):
        assert texts(memory.user(name).facts()) == [f"User {n}"]
        assert alex.get(name).content == alex.messages(session=name)[-1 - (name == ids[-1])].content
        assert alex.get(name).content == f"Message {n} \0😀\\"
        assert texts(alex.knowledge(key=name)) == [f"Text {n}"]
        assert [m.content for m in memory.user("alex", agent=name).messages() if m.agent] == [f"Agent {n}"]


def test_a_row_many_times_the_size_of_a_packet_is_stored_whole(open_memory, storage, set_global):
    set_global("max_allowed_packet", MEGABYTE)
    text = "".join(f"{n} \0😀'\\ {'𠀀' * 60}. " for n in range(3500)) + "The boiler has a red button."
    assert 0.85 * MEGABYTE < len(text.encode()) < MEGABYTE
    options = {"storage": storage, "embeddings": FakeEmbeddings(256)}
    saved = open_memory(**options).user("alex").add_knowledge(text)
    alex = open_memory(**options).user("alex")
    assert alex.knowledge()[0].text == text and saved
    assert "red button" in alex.recall("boiler button", k=1)[0].text


@pytest.mark.parametrize(
    ("embeddings", "filler", "needle", "query"),
    [
        ("fake:1536", "Crate {} left the harbour on time. ", "The boiler has a red button.", "boiler button"),
        ("fake:1536", "第{}箱货物已经准时离开港口。", "锅炉上有一个红色按钮。", "锅炉按钮"),
        (None, "{} ox ax go. ", "The boiler has a red button.", "restart the heating"),
    ],
)
def test_a_text_whose_vectors_are_past_max_allowed_packet_is_searched(
    open_memory, storage, set_global, embeddings, filler, needle, query
):
    set_global("max_allowed_packet", MEGABYTE // 16)
    sentences = [filler.format(number) for number in range(1200)]
    alex = open_memory(storage=storage, embeddings=embeddings).user("alex")
    for place in (600, 1200):  # The second replaces the first, whose joined passages it can use again.
        alex.add_knowledge(text := "".join([*sentences[:place], needle, *sentences[place:]]), key="log")
        (hit,) = alex.recall(query, k=1)
        assert needle in hit.text and len(hit.text) < len(text) // 4
    alex.add(f"I am allergic to nuts. {text}")
    memory = open_memory(storage=storage, embeddings=embeddings)
    assert needle in memory.user("alex").recall(query, kinds=["message"])[0].text
    assert texts(alex.knowledge()) == [text] and memory.flush() == []
    assert {finding.level for finding in memory.doctor().findings} <= {"healed"}


def test_what_is_past_max_allowed_packet_gets_a_clear_error_and_loses_nothing(open_memory, storage, set_global):
    set_global("max_allowed_packet", MEGABYTE // 16)
    alex = open_memory(storage=storage).user("alex")
    alex.remember("Keeps bees")
    with pytest.raises(LimitError, match=r"max_allowed_packet is 65,536\. Nothing was changed"):
        alex.add(["Hello", "word " * 14_000])
    assert alex.messages() == []
    with pytest.raises(EmbeddingError, match=r"max_allowed_packet.*stored; its vectors will be made later"):
        alex.add(text := "I am vegan. " * 4000 + "boiler")  # The marks of its sentences are what does not fit.
    assert texts(alex.recall("bees", k=1)) == ["Keeps bees"]
    (failed,) = (
        finding.text for finding in open_memory(storage=storage).doctor().findings if finding.level == "failed"
    )
    assert "max_allowed_packet" in failed and "embedder" not in failed
    set_global("max_allowed_packet", MEGABYTE)
    memory = open_memory(storage=storage)
    assert memory.flush() == []
    alex = memory.user("alex")
    assert texts(alex.messages()) == [text] and "boiler" in alex.recall("boiler", k=1)[0].text


def test_a_move_names_a_user_who_is_too_large_and_goes_on(open_memory, storage, set_global, path):
    with open_memory(storage=StorageSettings(vector_store=storage.vector_store)) as memory:
        memory.user("b").add_knowledge("word " * 12_000)
        for name in "acd":
            memory.user(name).add("Hello")
    set_global("max_allowed_packet", MEGABYTE // 16)
    report = move(path, storage)
    assert (report.moved, report.too_large, report.complete) == (("a", "c", "d"), ("b",), False)
    set_global("max_allowed_packet", MEGABYTE)
    assert move(path, storage).moved == ("b",)


def test_the_apps_own_tables_are_left_alone(mysql, open_memory, storage):
    tables = [f"{database(storage)}.{name}" for name in ("messages", "settings", "tokens")]
    mysql.run(*(f"CREATE TABLE {table} (owner INT PRIMARY KEY) SELECT 0 AS owner" for table in tables))
    alex = open_memory(storage=storage).user("alex")
    alex.add("Hello")
    alex.erase()
    assert [mysql.run(f"SELECT * FROM {table}") for table in tables] == 3 * [((0,),)]
    where = f"table_schema = '{database(storage)}' AND column_name LIKE 'agent_memory%'"
    assert not mysql.run(f"SELECT column_name FROM information_schema.columns WHERE {where}")


def test_a_set_up_that_was_cut_short_is_finished_and_a_newer_store_is_refused(mysql, memory, open_memory, storage):
    assert schema.FORMAT == 2, "Give MySQL's tables a way up from format 2."
    use = f"USE {database(storage)}"
    mysql.run(use, "DROP TABLE agent_memory_notes", "DELETE FROM agent_memory_settings")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: open_memory(storage=storage).user(name).remember("Keeps bees"), "abc"))
    assert memory.users() == ["a", "b", "c"]
    mysql.run(use, "UPDATE agent_memory_settings SET value = '99' WHERE name = 'format'")
    with pytest.raises(NewerStoreError):
        open_memory(storage=storage)


@pytest.mark.parametrize("learn", [True, False])
def test_the_queue_and_a_removal_read_few_rows_of_a_long_history(open_memory, storage, learn):
    alex = open_memory(storage=storage, llm=ScriptedLearner()).user("alex")
    said = [{"id": f"m{n}", "role": "user", "content": "Hello", "session": f"s{n // 2 % 2}"} for n in range(1000)]
    alex.add([{**m, "at": day(2024) + timedelta(minutes=n)} for n, m in enumerate(said)], learn=learn, embed=False)

    def rows_read(record):
        def count():
            status = record.connection.exec_driver_sql("SHOW SESSION STATUS LIKE 'Handler_read%%'")
            return sum(int(value) for _, value in status)

        before, queue = count(), Queue(record)
        lanes = queue.lanes()
        assert len(queue.unlearned(lanes, 5)) == len(queue.outside_episodes(lanes, 5)) == 5
        assert [name for name, _ in conversations.latest_first(record, None, 2, None)] == ["s1", "s0"]
        record.messages.set_withdrawn(["m500", "m501"], day(2025))
        return count() - before

    def catch_up(record):
        Queue(record).mark_learned(done := [message["id"] for message in said[:-10]])
        Queue(record).mark_summarised(done)

    assert alex._store.update(rows_read) < 150
    alex._store.update(catch_up)
    assert alex._store.update(rows_read) < 150


def test_an_open_transaction_makes_no_other_user_wait(memory, open_memory, storage):
    users = [memory.user(name) for name in "abc"]
    for user in users:
        user.add([{"id": f"m{n}", "role": "user", "content": f"Hello {n}"} for n in range(3)])
        user.remember("Keeps bees")

    def use(user):
        user.withdraw("m0")
        user.forget("m1")
        user.forget(user.facts()[0].id)
        memory.flush()
        user.erase()

    memory.flush()
    with ThreadPoolExecutor(1) as pool, locked(users[1]) as lock:
        for table in schema.metadata.sorted_tables:
            lock.connect().execute(sa.delete(table).filter_by(owner=users[1]._store.key))
        pool.submit(lambda: [use(users[0]), use(users[2])]).result(30)
    assert memory.users() == ["b"] and len(users[1].messages()) == 3


def test_a_lock_holds_for_one_store_and_outlasts_the_servers_idle_limit(mysql, open_memory, storage, set_global):
    set_global("wait_timeout", 1)
    stores = storage, storage, at(mysql.new_database())
    ours, theirs, elsewhere = (open_memory(storage=each).user("alex")._store for each in stores)
    with (
        ours.claim("learn") as first,
        ours.claim("learn", 0) as second,
        elsewhere.claim("learn", 0) as apart,
        theirs.claim("learn", 1.5) as third,
    ):
        assert (first, second, third, apart) == (True, False, False, True)
    with theirs.claim("learn", 0) as claimed:
        assert claimed


@pytest.mark.parametrize("server", ["mysql", "postgres"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_lock_dies_with_its_holder_though_a_forked_child_lives_on(open_memory, request, server):
    alex = open_memory(storage=at(request.getfixturevalue(server).new_database())).user("alex")
    alex.add("Before", embed=False)
    reader, writer = os.pipe()
    if not (holder := os.fork()):
        try:
            os.close(writer)
            alex.add("From the child", embed=False)
            with alex._store.claim("learn"):
                if not os.fork():
                    os.read(reader, 1)
                os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    try:
        assert os.waitpid(holder, 0)[1] == signal.SIGKILL
        with alex._store.claim("learn", 10) as claimed:
            assert claimed and texts(alex.messages()) == ["Before", "From the child"]
    finally:
        os.close(writer)
        os.close(reader)


def test_one_worker_sees_anothers_writes_and_revocations(memory, open_memory, storage):
    other, token = open_memory(storage=storage), tokens.TokenInfo("t", "alex", None, (), day(2024), None)
    other.user("alex").add("Hello")
    before = memory._change_marks([key := user_key("alex"), user_key("nobody")])
    assert list(before) == [key] and memory._change_marks([key]) == before
    other.user("alex").add("Again")
    assert memory._change_marks([key]) != before
    tokens.note(other._store.backend, token, "signer")
    assert tokens.live(memory._store.backend, "alex", "signer", 0, None) == ([token], 1)
    assert [tokens.revoke(other._store.backend, "alex", name) for name in ("T", "t ", "t")] == [False, False, True]
    tokens.revoke_all(other._store.backend, "alex")
    assert tokens.revoked(memory._store.backend, [token]) == {"t": True}


@pytest.mark.parametrize("how", ["account", "replica"])
def test_a_store_that_may_not_be_written_is_read(mysql, memory, open_memory, storage, set_global, tmp_path, how):
    fact = memory.user("alex").remember("Keeps bees")
    memory.user("alex").add("I sing tenor", embed=False)
    if how == "replica":
        set_global("read_only", 1)
    alex = open_memory(storage=account(mysql, storage, "SELECT") if how == "account" else storage).user("alex")
    for _ in ("on the server", "on the copy that has the message's vectors"):
        with pytest.raises(ReadOnlyStoreError):
            alex.pin(fact.id)
        assert texts(alex.recall("tenor", k=1)) == ["I sing tenor"]
    assert "Keeps bees" in alex.export(tmp_path / "alex.json").read_text()


@contextmanager
def raises_without_password(caplog, kind, words):
    with caplog.at_level(logging.DEBUG), pytest.raises(kind, match=words) as caught:
        yield
    shown, error = [caplog.text, *traceback.format_exception(caught.value)], caught.value
    while error:
        shown.append(repr(error))
        error = error.__cause__ or error.__context__
    assert "s3cret" not in "".join(shown)


def test_a_wrong_address_or_password_gets_a_clear_error_without_it(mysql, memory, open_memory, storage, caplog):
    memory.user("alex").remember("Keeps bees")
    right, nobody = account(mysql, storage, "SELECT, INSERT, UPDATE, DELETE").database_url, free_port()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hangs = right.replace(f":{mysql.port}/", f":{silent.getsockname()[1]}/")
        for url, kind, words in [
            (right.replace(PASSWORD, f"{PASSWORD}!"), StorageError, "MySQL failed: Access denied"),
            (right.replace(f":{mysql.port}/", f":{nobody}/"), StorageError, "MySQL failed: Can't connect"),
            (f"{hangs}&connect_timeout=1", StorageError, "timed out"),
            (f"postgresql://app:{PASSWORD}@127.0.0.1:{nobody}/app", StorageError, "PostgreSQL failed"),
            (right.replace(PASSWORD, f"a@{PASSWORD}"), ConfigurationError, "%40"),
            (f"postgresql://app:a@b/{PASSWORD}@127.0.0.1/app", ConfigurationError, "%40"),
            (f"mysql://app:{PASSWORD}/app", ConfigurationError, "must look like"),
            (right.rpartition("/")[0], ConfigurationError, "must look like"),
            (f"{right}&sslmode=require", ConfigurationError, "sslmode"),
        ]:
            with raises_without_password(caplog, kind, words):
                open_memory(storage=at(url))
    alex = open_memory(storage=at(right.replace("mysql:", "mariadb:") + "&connect_timeout=1")).user("alex")
    assert alex._store.read(lambda record: record.connection.exec_driver_sql("SELECT SLEEP(1.1)").scalar()) == 0
    assert alex.add("Hello") and texts(alex.facts()) == ["Keeps bees"]


def test_a_crash_of_the_server_is_a_clear_error_and_loses_nothing(mysql, open_memory, storage, caplog):
    alex = open_memory(storage=account(mysql, storage, "ALL")).user("alex")
    alex.add({"id": "m", "role": "user", "content": "Before"})
    try:
        with raises_without_password(caplog, StorageError, "MySQL failed"):
            alex._store.update(lambda record: (record.messages.delete(["m"]), mysql.stop()))
        with raises_without_password(caplog, StorageError, "MySQL failed: Can't connect"):
            alex.add("Meanwhile")
    finally:
        mysql.restart()
    alex.add("After")
    assert texts(alex.messages()) == ["Before", "After"]
