"""Idle streams and a page of users take the same work however many there are, and still miss no change."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import Mock

import httpx
import pytest
from sqlalchemy import Engine, event

from agent_memory import StorageError, User
from agent_memory.server import watching
from agent_memory.storage.backend import user_key
from tests.helpers import eventually
from tests.server.helpers import TOKEN, bearer, events


@pytest.fixture(params=["embedded", "servers"])
def options(request):
    return {"storage": request.getfixturevalue("servers")} if request.param == "servers" else {}


@pytest.fixture
def memory(open_memory, options):
    return open_memory(**options)


@pytest.fixture
def other(open_memory, options):
    """It shares only the store with the server, as another process does."""
    return open_memory(**options)


@pytest.fixture(autouse=True)
def only_marks_wake_a_stream(monkeypatch):
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(watching, "REREAD_SECONDS", 3600)


@pytest.fixture
def listen(api):
    with ExitStack() as stack:
        unlimited = httpx.Limits(max_connections=None)
        http = stack.enter_context(httpx.Client(headers=bearer(TOKEN), limits=unlimited, timeout=10, trust_env=False))

        def listen_(user):
            response = stack.enter_context(http.stream("GET", f"{api.url}/api/events", params={"user": user}))
            stream = events(response.iter_lines())
            assert next(stream)[0] == "status"
            stack.callback(stream.close)
            return stream

        yield listen_


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


@pytest.fixture
def pass_polls(memory, monkeypatch):
    polls = calls_of(monkeypatch, memory, "_change_marks")

    def pass_(count):
        polls.clear()
        eventually(lambda: len(polls) > count)
        return polls

    return pass_


@contextmanager
def rows_fetched():
    counts = []

    def count(connection, cursor, *_):
        counts.append(max(cursor.rowcount, 0))

    event.listen(Engine, "after_cursor_execute", count)
    try:
        yield counts
    finally:
        event.remove(Engine, "after_cursor_execute", count)


def age(path):
    """As if the store had been written long ago."""
    for part in path.glob("users/**/*"), path.glob("users"):
        for file in part:
            os.utime(file, (1e9, 1e9))


def test_idle_streams_read_no_record_and_a_change_is_read_once(other, path, listen, pass_polls, monkeypatch):
    users = [f"user {n}" for n in range(10)]
    for user in users:
        other.user(user).add("Hello")
    age(path)
    streams = {user: [listen(user) for _ in range(12)] for user in users}
    pass_polls(10)
    reads = calls_of(monkeypatch, User, "status")
    assert all(ids == [*map(user_key, users)] for (ids,) in pass_polls(10)) and reads == []

    other.user("user 3").add("Again")
    assert [next(stream)[1]["messages"] for stream in streams["user 3"]] == 12 * [2]
    # On a disk, the write can be seen as it starts, as it ends, and as the file's time settles.
    assert {user.id for (user,) in reads} == {"user 3"} and len(reads) < 6


def test_a_stream_hears_of_a_user_being_made_searched_and_erased(api, other, listen, pass_polls):
    stream, alex = listen("alex"), other.user("alex")
    alex.add("Hello")
    assert next(data for _, data in stream if data["messages"])["messages"] == 1
    for search in (lambda: (alex.recall("hello"), other.flush()), lambda: api.post("recall", {"query": "hello"})):
        pass_polls(5)
        search()
        assert next(data for name, data in stream if name == "retrieval")["hits"]
    alex.erase()
    assert next(stream) == ("removed", {"erased": True})
    assert next(stream)[1]["messages"] == 0


def test_what_leaves_no_mark_still_reaches_each_user_in_turn(memory, listen, pass_polls, monkeypatch):
    monkeypatch.setattr(memory, "_change_marks", lambda ids: {})
    streams = [listen(user) for user in ("alex", "sam")]
    monkeypatch.setattr(watching, "REREAD_SECONDS", 0.1)
    for user in ("alex", "sam"):
        memory.user(user).remember("Likes tea")
    assert [next(data for _, data in stream if data["facts"])["facts"] for stream in streams] == [1, 1]


def test_a_stream_recovers_from_a_failed_read_without_a_write(listen, other, path, pass_polls, monkeypatch):
    stream = listen("alex")
    with monkeypatch.context() as patch:
        patch.setattr(User, "retrievals", Mock(side_effect=StorageError("The user is busy.")))
        other.user("alex").add("Hello")
        age(path)
        assert next(data for name, data in stream if name == "error")["error"] == "unavailable"
        pass_polls(5)
    assert next(stream)[1]["messages"] == 1


def test_polling_stops_when_the_last_client_hangs_up(api):
    watcher = api._server.config.app.state.watcher
    with api.http.stream("GET", "/api/events", params={"user": "alex"}, headers=bearer(TOKEN)) as response:
        stream = events(response.iter_lines())
        next(stream)
        assert not watcher._polling.done()
    eventually(watcher._polling.done, 10)


def test_a_page_of_users_reads_no_id_again_and_follows_other_processes(api, other, path, monkeypatch):
    users = [f"user {n:02}" for n in range(20)]
    for user in reversed(users):
        other.user(user).add("Hello")
    age(path)
    assert api.get("users", limit=3) == {"items": users[:3], "total": 20, "next": 3}
    files, folders = calls_of(monkeypatch, Path, "read_bytes"), calls_of(monkeypatch, os, "listdir")
    with rows_fetched() as rows:
        assert api.get("users", limit=3, offset=3)["items"] == users[3:6]
        assert api.get("users", contains="R 1")["total"] == 10
    assert (files, folders) == ([], []) and sum(rows) <= 2

    other.user("user 00").erase()
    other.user("a newcomer").add("Hello")
    files.clear()
    assert api.get("users", limit=2) == {"items": ["a newcomer", "user 01"], "total": 20, "next": 2}
    assert len(files) <= 1


def test_a_user_whose_folder_is_slowly_copied_in_is_listed_once_it_is_whole(open_memory, path, tmp_path):
    memory, folder = open_memory(), Path("users", user_key("sam"))
    memory.user("alex").add("Hello")
    open_memory(tmp_path / "backup").user("sam").add("Hello")
    (path / folder).mkdir()
    age(path)
    assert memory.users() == ["alex"]
    (path / folder / "id").write_text("s")
    memory.users()
    shutil.copytree(tmp_path / "backup" / folder, path / folder, dirs_exist_ok=True)
    assert memory.users() == ["alex", "sam"]
