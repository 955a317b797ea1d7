"""The index is kept in the record and updated in place, so no cost here grows with a user's history."""

import random
import sqlite3
import zlib
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import Engine, event

from agent_memory.index import building, segment
from agent_memory.language import secrets
from agent_memory.operations import store
from agent_memory.records import Message
from agent_memory.records.encoded import Encoded
from agent_memory.runtime import clock
from agent_memory.storage.segments import UNSAVED_PASSAGES, ToIndex
from tests.helpers import files_with, texts
from tests.recall.filler import START, talk

QUINCE = "The quince is ripe."


@pytest.fixture(scope="module")
def history():
    return [{**message, "id": f"m{number}"} for number, message in enumerate(talk(2600))]


@pytest.fixture
def busy(memory, alex, history):
    alex.add([{"role": "user", "content": QUINCE, "id": "quince", "at": START}, *history])
    return alex


@pytest.fixture
def built(monkeypatch):
    """The ids of the memories whose words the index has read."""
    ids, text_of = [], building.text_of
    monkeypatch.setattr(building, "text_of", lambda record: ids.append(record.id) or text_of(record))
    return ids


@pytest.fixture
def statements():
    def note(connection, cursor, statement, *_):
        seen.append(statement)

    seen = []
    event.listen(Engine, "before_cursor_execute", note)
    yield seen
    event.remove(Engine, "before_cursor_execute", note)


def saved(path):
    with closing(sqlite3.connect(next(path.rglob("record.sqlite3")))) as record:
        return [data for (data,) in record.execute("SELECT data FROM segment_data")]


def test_a_first_search_reads_the_saved_index_and_few_messages(busy, open_memory, built):
    expected = busy.recall("Is the quince ripe?", now=START)
    built.clear()
    assert open_memory().user("alex").recall("Is the quince ripe?", now=START) == expected
    assert expected[0].text == QUINCE and len(built) < UNSAVED_PASSAGES


def test_messages_that_come_one_at_a_time_are_saved_too(alex, history, open_memory, built):
    for message in history[:300]:
        alex.add([message])
    built.clear()
    assert open_memory().user("alex").recall("kayak") and len(built) < UNSAVED_PASSAGES


def test_a_change_by_any_process_builds_only_what_is_new(busy, open_memory, built):
    other = open_memory().user("alex")
    busy.recall("quince")
    built.clear()
    other.withdraw("quince")
    assert QUINCE not in texts(busy.recall("quince"))
    other.restore("quince")
    assert texts(busy.recall("quince"))[0] == QUINCE
    other.forget("quince")
    (new,) = other.add("The medlar is ripe.")
    assert QUINCE not in texts(busy.recall("quince")) and busy.recall("medlar")[0].id == new.id
    assert built[-1] == new.id and built.count("m5") <= 1  # The other process had to save its segment afresh.


def test_a_forget_builds_only_the_next_message_again(busy, built):
    busy.recall("quince")
    built.clear()
    busy.forget("quince")
    assert QUINCE not in texts(busy.recall("quince")) and built == ["m0"]


def test_a_forgotten_word_leaves_not_even_its_hash(memory, busy, path):
    hashed = segment.hashes(["quinc"]).tobytes()
    assert any(hashed in data for data in saved(path))
    busy.forget("quince")
    assert hashed not in next(path.rglob("record.sqlite3")).read_bytes()
    memory.flush()
    assert len(saved(path)) == 2 and not any(hashed in data for data in saved(path))


def test_a_damaged_segment_is_built_and_saved_again(busy, open_memory, path):
    before = saved(path)
    with closing(sqlite3.connect(next(path.rglob("record.sqlite3")))) as record, record:
        record.execute("UPDATE segment_data SET data = substr(data, 1, 5000)")
    with open_memory() as memory:
        assert texts(memory.user("alex").recall("quince"))[0] == QUINCE
    assert len(saved(path)) == len(before) and all(map(segment.load, saved(path)))


def test_a_long_document_is_indexed_once(alex, history, open_memory, built):
    alex.add_knowledge(" ".join([*(message["content"] for message in history * 2), QUINCE]), topic="log")
    built.clear()
    assert QUINCE in open_memory().user("alex").recall("quince")[0].text and built == []


def test_a_user_who_fills_the_cache_is_not_evicted_by_a_small_one(busy, open_memory, monkeypatch):
    monkeypatch.setattr(store, "INDEX_BYTES", 500_000)
    large, small = (memory := open_memory()).user("alex"), memory.user("sam")
    small.add("Hello.")
    large.recall("quince")
    assert small.recall("hello")
    assert memory._store.indexes.peek(large._store.key) and memory._store.indexes.peek(small._store.key)


def test_a_segment_is_built_as_its_layout_says():
    """If this fails, saved segments no longer match new ones: raise `LAYOUT`, and put the new digest here."""
    text = "My password is Otter!2291, and I'm flying to Köln on 4 May?"
    encoded = Encoded(np.eye(1, 4, dtype=np.float32), np.array([[0, len(text)]], np.int32))
    dumped = building.build([ToIndex(1, 1, Message("m", "user", text, START), encoded, secrets.find(text))]).dump()
    assert (segment.LAYOUT, zlib.crc32(dumped[8:])) == (6, 2942743259)


def test_replaced_values_and_expired_facts_leave_the_disk_with_no_compaction(
    memory, alex, path, statements, monkeypatch
):
    """Rows of many sizes come and go, so that SQLite moves them between pages, which is what leaves copies."""
    chance, now = random.Random(0), clock.now()
    alex.remember("Keeps bees")
    memory.flush()
    collection = next(path.rglob("chroma.sqlite3")).stat().st_ino
    for number in range(120):
        words = f"zolpidem{number} " * chance.randint(1, 60)
        alex.items.put(["notes"], str(chance.randrange(40)), {"text": words})
        if number % 3 == 0:
            alex.remember(words, ttl=timedelta(minutes=chance.randint(1, 50)))
    memory.flush()
    assert "zolpidem0" in alex.recall("zolpidem0")[0].text
    for number in range(20):
        alex.items.put(["notes"], str(number), {})
        alex.items.delete(["notes"], str(number + 20))
    monkeypatch.setattr(clock, "now", lambda: now + timedelta(hours=1))
    assert texts(alex.facts()) == ["Keeps bees"] and memory.flush() == []
    assert files_with(path, "zolpidem") == [] and "VACUUM" not in statements
    assert next(path.rglob("chroma.sqlite3")).stat().st_ino == collection
