"""Each user's Chroma collection answers the search of their notes, and no search waits for it."""

import pytest
from chromadb.api.models.Collection import Collection

from agent_memory.storage.vector_stores import chroma as vector_stores
from tests.helpers import texts
from tests.recall.filler import facts

# The fake embedder finds this near the fact, but they share no word.
FACT, MISSPELT = "Plays the harpsichord", "What did I say about the harpsicord?"


@pytest.fixture
def queries(monkeypatch):
    """Each query that Chroma was sent, with its answer."""
    seen, query = [], Collection.query

    def spy(self, *arguments, **options):
        seen.append((options, query(self, *arguments, **options)))
        return seen[-1][1]

    monkeypatch.setattr(Collection, "query", spy)
    return seen


@pytest.fixture
def player(memory, alex):
    for text in facts(99):
        alex.remember(text, topic="Other")
    alex.remember(FACT, topic="Music")
    memory.flush()
    return alex


def test_a_fact_that_only_its_meaning_finds_comes_from_chroma(player, monkeypatch, caplog):
    assert texts(player.recall(MISSPELT))[0] == FACT
    query = Collection.query

    def without_the_best(self, *arguments, **options):
        return {"ids": [query(self, *arguments, **options)["ids"][0][1:]]}

    monkeypatch.setattr(Collection, "query", without_the_best)
    assert FACT not in texts(player.recall(MISSPELT))
    assert "collection failed" not in caplog.text


def test_chroma_applies_the_filter(player, queries):
    assert texts(player.recall("anything", topic="music", kinds=["fact", "episode"])) == [FACT]
    ((options, answer),) = queries
    assert options["where"] and len(answer["ids"][0]) == 1


def test_a_closed_collection_is_opened_in_the_background_and_not_by_a_search(memory, player, open_memory, queries):
    memory.close()
    alex = (memory := open_memory()).user("alex")
    scanned = alex.recall(MISSPELT, k=3)
    assert texts(scanned)[0] == FACT and queries == []
    memory.flush()
    queries.clear()
    assert texts(alex.recall(MISSPELT, k=3)) == texts(scanned) and len(queries) == 1


def test_a_collection_that_is_behind_is_not_asked(player, open_memory, queries):
    open_memory().user("alex").remember("Tunes the harpsichord")
    assert {FACT, "Tunes the harpsichord"} <= set(texts(player.recall(MISSPELT))) and queries == []


def test_more_users_than_open_collections_do_not_evict_each_other(memory, monkeypatch):
    users = [memory.user(str(number)) for number in range(vector_stores.OPEN_CLIENTS + 2)]
    for user in users:
        user.remember(FACT)
    memory.flush()
    monkeypatch.setattr(vector_stores.EmbeddedChroma, "open", lambda *_: pytest.fail("A collection was opened."))
    for user in users * 2:
        assert texts(user.recall(MISSPELT)) == [FACT] and memory.flush() == []


def test_a_long_text_does_not_crowd_the_facts_out_of_chromas_answer(memory, alex):
    alex.add_knowledge("What did I say about the harpsicord? " * 3000, topic="echo")
    alex.remember(FACT)
    memory.flush()
    assert FACT in texts(alex.recall(MISSPELT))
