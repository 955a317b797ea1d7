"""Chat histories that LangChain's own classes wrote to Redis and MongoDB."""

import json
import sys
import threading
import time
import traceback
from datetime import timedelta
from functools import partial
from itertools import count

import pytest
import redis
from fakeredis import TcpFakeServer
from langchain_community.chat_message_histories import RedisChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_mongodb import MongoDBChatMessageHistory
from langgraph.checkpoint.mongodb import MongoDBSaver
from pymongo import MongoClient
from typer.testing import CliRunner

from agent_memory import ConfigurationError, InvalidInputError, StorageError, StorageSettings
from agent_memory.cli import commands
from agent_memory.runtime import clock
from tests.conftest import _running
from tests.integrations.agents import ask, make, said
from tests.servers import free_port
from tests.transfer.history_servers import MongoDB, Redis
from tests.transfer.samples import reasons

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
NUMBERS = count()


@pytest.fixture(scope="module")
def redis_server():
    yield from _running(Redis)


@pytest.fixture(scope="module")
def mongodb_server():
    yield from _running(MongoDB)


@pytest.fixture(scope="module")
def mongo(mongodb_server):
    with MongoClient(mongodb_server.url) as client:
        yield client


@pytest.fixture
def in_redis(redis_server):
    redis.Redis.from_url(redis_server.url).flushall()
    return redis_server.url, partial(RedisChatMessageHistory, url=redis_server.url)


@pytest.fixture
def in_mongodb(mongodb_server, mongo):
    mongo.chat_history.message_store.delete_many({})
    return mongodb_server.url, partial(MongoDBChatMessageHistory, None, client=mongo)


@pytest.fixture(params=["in_redis", "in_mongodb"])
def app(request):
    """A server's URL, and what opens a session's history on it."""
    return request.getfixturevalue(request.param)


def say(history, words):
    """Add a message for each word: the user's, or in capitals the assistant's, or with a # the system's."""
    kinds = (
        (SystemMessage if "#" in word else AIMessage if word.isupper() else HumanMessage, word)
        for word in words.split()
    )
    history.add_messages([kind(word) for kind, word in kinds])


def test_a_history_comes_in_whole_and_once(app, alex):
    url, history = app
    call = {"id": "c1", "name": "weather", "args": {"city": "Oslo"}}
    asked = HumanMessage("Rain in Oslo? ☔", additional_kwargs={"via": "email", "time": "noon"})
    history("trip").add_messages([asked, AIMessage("", tool_calls=[call]), ToolMessage("Rain", tool_call_id="c1")])
    assert alex.import_from(url).added == alex.import_from(url).unchanged == {"message": 3}
    question, calling, result = alex.messages("trip")
    assert (question.content, question.metadata) == (asked.content, asked.additional_kwargs)
    assert (calling.tool_calls[0].args, result.tool_call_id, result.metadata) == (call["args"], "c1", {})
    assert alex.recall("Oslo")[0].id == question.id and len(history("trip").messages) == 3


@pytest.mark.parametrize(
    ("first", "rewritten", "new"),
    [
        ("yes OK yes OK", "yes OK yes OK yes OK", "yes OK"),
        ("a A b B", "b B a A", "a A"),
        ("#s a A b B", "#s B c", "c"),
        ("a A b B", "SUMMARY b B c", "SUMMARY c"),
        ("a A b B c C d D", "a A d D e", "e"),
        ("a A b B", "a A b AGAIN", "AGAIN"),
        ("hi HELLO a OK", "hi HELLO b OK", "hi HELLO b OK"),
    ],
)
def test_a_history_that_was_cleared_and_written_again_gives_only_what_is_new(app, alex, first, rewritten, new):
    url, history = app
    say(history("s"), first)
    alex.import_from(url)
    history("s").clear()
    assert "no history was found" in alex.import_from(url).notes[0]
    say(history("s"), rewritten)
    alex.import_from(url)
    assert not alex.import_from(url).added and said(alex) == f"{first} {new}".split()


@pytest.mark.parametrize("rewritten", ["CANCEL yes", "b B yes A"])
def test_no_message_is_lost_to_another_spelling_of_the_host_or_to_an_export(
    app, memory, open_memory, tmp_path, rewritten
):
    url, history = app
    alex, restored = memory.user("alex"), open_memory(tmp_path / "restored").user("alex")
    say(chat := history("s"), "yes A b B")
    alex.import_from(url)
    restored.import_from(alex.export(tmp_path / "alex.json"))
    chat.clear()
    say(chat, rewritten)
    for user in (alex, restored):
        user.import_from(url.replace("127.0.0.1", "localhost"))
        assert not user.import_from(url).added
        assert said(user) == f"yes A b B {rewritten.removeprefix('b B')}".split()


def test_a_session_with_no_name_is_reported(app, memory):
    url, history = app
    for session in ("", "kim"):
        say(history(session), "a")
    reports = memory.import_sessions(url)
    assert "empty user id" in reasons(reports[""]) and memory.users() == ["kim"]


def test_a_list_that_is_trimmed_in_place_gives_only_what_is_new(in_redis, alex):
    url, history = in_redis
    chat = history("s")
    for turn in range(4):
        say(chat, f"yes N{turn}")
        chat.redis_client.ltrim(chat.key, 0, 2)
        assert alex.import_from(url).added == {"message": 2}
    assert said(alex) == [word for turn in range(4) for word in ("yes", f"N{turn}")]


def test_ids_tell_a_repeat_from_what_a_trim_left(in_mongodb, alex):
    url, history = in_mongodb
    say(chat := history("s"), "yes yes")
    alex.import_from(url)
    chat.collection.delete_one({})
    say(chat, "yes")
    assert alex.import_from(url).added == {"message": 1}


def test_what_was_forgotten_stays_gone(app, alex, open_memory, tmp_path):
    url, history = app
    say(chat := history("s"), "a A secret NOTED b B")
    alex.import_from(url)
    alex.forget(alex.messages()[2].id)
    assert alex.import_from(url).skipped[0].count == 2
    restored = open_memory(tmp_path / "restored").user("alex")
    restored.import_from(alex.export(tmp_path / "alex.json"))
    assert not restored.import_from(url).added
    for rewritten in ("secret NOTED b B c", "z secret"):
        chat.clear()
        say(chat, rewritten)
        assert "forgotten" in reasons(alex.import_from(url))
    assert said(alex) == ["a", "A", "b", "B", "c", "z"]
    alex.forget_session("s")
    say(chat, "z")
    alex.import_from(url)
    assert said(alex) == ["z"]


def test_what_has_expired_stays_gone(in_redis, open_memory, monkeypatch):
    url, history = in_redis
    alex = open_memory(storage=StorageSettings(max_age=timedelta(days=1))).user("alex")
    say(history("s"), "a A")
    alex.import_from(url)
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + timedelta(days=2))
    say(history("s"), "b")
    alex.import_from(url)
    assert said(alex) == ["b"]


def test_no_user_gets_a_session_that_was_not_chosen(app, memory, alex):
    url, history = app
    for session in ("alex:1", "alex:2", "kim:1", "*"):
        history(session).add_user_message(f"In {session}")
    with pytest.raises(InvalidInputError, match=r"other people's .*--user-per-session"):
        alex.import_from(url)
    for none in ([], "alex"):
        assert not alex.import_from(url, sessions=none).added
    with pytest.raises(InvalidInputError, match="session_prefix"):
        alex.import_from(url, session_prefix="")
    assert memory.users() == []
    alex.import_from(url, sessions="*")
    memory.user("alex", agent="support").import_from(url, session_prefix="alex:")
    assert sorted((m.session, m.agent) for m in alex.messages()) == [
        ("*", None),
        ("alex:1", "support"),
        ("alex:2", "support"),
    ]
    assert memory.user("all").import_from(url, all_sessions=True).added == {"message": 4}

    for session in ("alex:1", "alex:2", "*"):
        history(session).clear()
    with pytest.raises(InvalidInputError, match="other people's"):
        alex.import_from(url)


def test_each_session_can_be_its_own_user(app, memory, path):
    url, history = app
    for session in ("alex:1", "alex:2", "kim"):
        history(session).add_user_message(f"In {session}")
    assert list(memory.import_sessions(url, user_of={"kim": "k"}.get)) == ["k"]

    def run(*options):
        return CliRunner().invoke(commands(), ["import", url, "--path", str(path), "--embeddings=fake", *options])

    assert "Added 3 messages from the sessions of 2 users" in run("--user-separator", ":").output
    assert (said(memory.user("alex")), said(memory.user("kim"))) == (["In alex:1", "In alex:2"], ["In kim"])
    assert json.loads(run("--user-per-session", "--session=kim", "--json").output)["kim"]["unchanged"] == {"message": 1}
    assert isinstance(run("--user-per-session", "--user=alex").exception, InvalidInputError)


def test_the_classes_options_go_in_the_url(in_redis, in_mongodb, alex):
    url, history = in_redis
    say(chat := history("r", url=f"{url}/3", key_prefix="shop[eu]:"), "a")
    chat.redis_client.lpush(chat.key, b"\xff", "[1]")
    chat.redis_client.set("shop[eu]:count", 1)
    report = alex.import_from(f"{url}/3?key_prefix=shop[eu]:")
    assert report.skipped[0].count == 2 and "s3cret" not in repr(report)

    url, history = in_mongodb
    options = {"database_name": "shop", "collection_name": "chats", "session_id_key": "sid", "history_key": "said"}
    say(history(7, **options), "b")
    alex.import_from(f"{url}/?" + "&".join(map("=".join, options.items())), sessions="7")
    assert sorted(said(alex)) == ["a", "b"]


@pytest.fixture
def redis_with_json():
    """No Redis that Debian or conda-forge builds has the JSON module, so this one is fakeredis's."""
    with TcpFakeServer(("127.0.0.1", port := free_port())) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"redis://127.0.0.1:{port}"
        server.shutdown()


def test_the_documents_of_langchain_redis_are_read(redis_with_json, alex):
    client = redis.Redis.from_url(redis_with_json)

    def add(session, words, prefix="chat:"):
        """As `RedisChatMessageHistory.add_message` of langchain-redis 0.2.6."""
        name, data = f"{99 - next(NUMBERS):026}", {"content": words, "additional_kwargs": {}, "type": "human"}
        document = {"type": "human", "message_id": name, "data": data, "session_id": session, "timestamp": time.time()}
        client.execute_command("JSON.SET", key := f"{prefix}{session}:{name}", "$", json.dumps(document))
        return key

    first, *_ = add("a:1", "yes"), add("a:1", "no"), add("b", "Not Alex's"), add("1", "Nor this", "chat:a:")
    assert alex.import_from(redis_with_json, sessions="a:1").skipped[0].count == 1
    client.delete(first)
    add("a:1", "yes")
    alex.import_from(redis_with_json, sessions="a:1")
    assert said(alex, "a:1") == said(alex) == ["yes", "no", "yes"]


def test_errors_are_clear_and_show_no_password(app, memory, alex):
    url, _ = app
    down = f"{url.rpartition(':')[0]}:{free_port()}" + "/?serverSelectionTimeoutMS=50" * url.startswith("mongodb")
    for wrong, kind, cause in [
        (url.replace("word", "wrong"), StorageError, "127.0.0.1:.* refused the user name or password"),
        (url.partition("//")[0] + "//" + url.rpartition("@")[2], StorageError, "refused the user name or password"),
        (down, StorageError, "could not be reached"),
        (url.replace("%40%2F", "/"), InvalidInputError, "percent-encoded"),
        (f"{url}/?colection=s3cret", InvalidInputError, "unknown option"),
        ("postgresql://app:s3cret@127.0.0.1/db", InvalidInputError, "must begin with redis://"),
    ]:
        for call in (alex.import_from, memory.import_sessions):
            with pytest.raises(kind, match=cause) as raised:
                call(wrong)
            assert "s3cret" not in "".join(traceback.format_exception(raised.value))
    assert memory.users() == []


def test_the_middleware_runs_beside_the_mongodb_checkpointer(in_mongodb, mongo, memory, alex):
    url, history = in_mongodb
    history("before").add_user_message("My dog is called Biscuit.")
    alex.import_from(url)
    for question in ("What is my dog called?", "And how old is he?"):
        agent, model = make(memory, checkpointer=(saver := MongoDBSaver(mongo)))
        ask(agent, question)
    assert "Biscuit" in repr(model.calls) and len(model.calls[0]) == 3
    assert said(alex, "t") == ["What is my dog called?", "OK.", "And how old is he?", "OK."]
    assert "Biscuit" not in repr(list(saver.list(None)))


@pytest.mark.parametrize(("scheme", "driver"), [("redis", "redis"), ("mongodb", "pymongo")])
def test_a_missing_driver_is_installed_from_the_clone(alex, monkeypatch, scheme, driver):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(ConfigurationError, match=rf"pip install '\.\[{scheme}\]'"):
        alex.import_from(f"{scheme}://127.0.0.1:{free_port()}/0")
