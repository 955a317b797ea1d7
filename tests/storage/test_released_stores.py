"""What users stored with each released format opens, whole."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.fixtures.contents import USERS, contents

RELEASED = [1, 2]


def holds(actual, expected):
    """Whether all that was stored is there. A later release may add fields."""
    if isinstance(expected, dict):
        return all(name in actual and holds(actual[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected))
    return actual == expected


@pytest.mark.parametrize("backend", ["embedded", "postgres"])
@pytest.mark.parametrize("version", RELEASED)
def test_a_released_store_opens_whole(open_memory, tmp_path, request, version, backend):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    storage = None
    if backend == "postgres":
        storage, psql = request.getfixturevalue("servers"), request.getfixturevalue("postgres").programs() / "psql"
        restore = [psql, "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "postgres.sql", storage.database_url]
        subprocess.run(restore, check=True, capture_output=True)
    memory = open_memory(tmp_path / "store", embeddings=None, storage=storage)
    expected = json.loads((tmp_path / f"{backend}.json").read_text())
    assert all(expected[USERS[0]].values()) and holds(contents(memory), expected)

    alex = memory.user(USERS[0])
    assert "red button" in alex.recall("How do I restart the heating?", kinds=["knowledge", "procedure"])[0].text
    assert "Rex" in alex.recall("What is my dog called?")[0].text
    assert [text.source for text in alex.knowledge("house")] == ["manual"]
    assert "red button" in alex.recall("How do I restart the heating?", topic="house")[0].text
    support = memory.user(USERS[0], agent="support")
    assert (support.messages(), support.facts(), alex.agents()) == (alex.messages(), alex.facts(), [])
    support.add("Where is my order?", metadata={"via": "email"})
    support.clear_short_term()  # A second summary of one session, which the key of format 1 did not allow.
    assert alex.short_term().summary == expected[USERS[0]]["summary"]
    assert alex.add({"id": "gone", "role": "user", "content": "Forget this."}) == []
    alex.remember("Lives in Lisbon", key="home")
    assert memory.doctor().ok


def test_what_a_released_store_holds_is_judged_as_new_text_is(open_memory, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    alex = open_memory(tmp_path / "store", embeddings=None).user(USERS[0])
    lasting = [hit for hit in alex.context("What should I do this weekend?").hits if hit.standing and not hit.pinned]
    assert {hit.kind for hit in lasting} == {"message", "fact"}


def test_a_released_store_that_has_lost_its_collections_is_mended_and_can_forget(open_memory, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    lost = list(tmp_path.glob("store/users/*/chroma"))
    for folder in lost:
        shutil.rmtree(folder)
    memory = open_memory(tmp_path / "store", embeddings=None)

    assert memory.user(USERS[0]).forget("dog").messages == ("dog",)
    assert memory.doctor().ok
    assert lost and all(folder.exists() for folder in lost)
