from datetime import datetime, timedelta, timezone

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agent_memory import ConflictError, EmbeddingError, InvalidInputError
from tests.helpers import WatchedEmbeddings, day, texts


def test_messages_come_back_word_for_word_after_a_restart(open_memory):
    said = ["  spaces and\r\nlines ", "nul \0 byte", "{braces} <|endoftext|> %s '); --", "日本語 🙂"]
    with open_memory() as memory:
        memory.user("alex").add(said)
    assert texts(open_memory().user("alex").messages()) == said


def test_strings_dicts_and_langchain_messages_are_all_taken(alex):
    at = datetime(2024, 5, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    alex.add({"role": "assistant", "content": "Hello", "name": "Ada L.", "at": at, "id": 7, "session": "s"})
    alex.add(
        [
            HumanMessage([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": "data:,"}}]),
            AIMessage("", tool_calls=[{"id": "c1", "name": "zoom", "args": {"by": 2}}]),
            ToolMessage("done", tool_call_id="c1"),
        ]
    )
    first, look, call, result = alex.messages()
    assert (first.id, first.role, first.name, first.at, first.session) == ("7", "assistant", "Ada L.", at, "s")
    assert (look.content, call.tool_calls[0].args, result.tool_call_id) == ("Look", {"by": 2}, "c1")
    assert alex.messages("s") == [first]


def test_adding_a_history_again_adds_nothing(alex):
    history = [{"role": "user", "content": "one", "id": "a"}] + 2 * [{"role": "user", "content": "ok", "at": day(2024)}]
    assert len(alex.add(history)) == 3
    assert alex.add(history) == []
    assert len(alex.messages()) == 3


def test_an_id_with_other_content_raises_and_stores_none_of_the_batch(alex):
    alex.add({"role": "user", "content": "one", "id": "a"})
    with pytest.raises(ConflictError, match="Nothing was stored"):
        alex.add(["new", {"role": "user", "content": "two", "id": "a"}])
    assert texts(alex.messages()) == ["one"]


def test_a_bad_message_is_named_and_none_of_the_batch_is_stored(memory, alex):
    with pytest.raises(InvalidInputError, match="Message 2: The role"):
        alex.add(["fine", {"role": "narrator", "content": "x"}])
    assert memory.users() == []


def test_messages_page_backwards_in_time(alex):
    alex.add([{"role": "user", "content": str(n), "at": day(2024, 1, 1 + n // 2)} for n in range(7)])
    last = alex.messages(limit=3)
    assert texts(last) == ["4", "5", "6"]
    assert texts(alex.messages(limit=3, before=last[0].id)) == ["1", "2", "3"]
    assert [(session.name, session.messages) for session in alex.sessions()] == [("default", 7)]


def test_a_failing_embedder_is_never_a_false_success_and_loses_nothing(open_memory):
    embeddings = WatchedEmbeddings()
    alex = open_memory(embeddings=embeddings).user("alex")
    embeddings.broken = True
    with pytest.raises(EmbeddingError, match=r"the service is down.*text was stored"):
        alex.add("The locker code is in the blue folder")
    with pytest.raises(EmbeddingError, match="fact was stored"):
        alex.remember("Plays the oboe")
    with pytest.raises(EmbeddingError, match="nothing was searched"):
        alex.recall("oboe")
    embeddings.broken = False
    assert alex.recall("blue folder")[0].text == "The locker code is in the blue folder"
    assert alex.recall("oboe")[0].text == "Plays the oboe"


def test_reading_about_a_user_does_not_make_one(memory, alex):
    assert (alex.recall("x"), alex.context("x").text, alex.facts(), alex.messages()) == ([], "", [], [])
    assert alex.status().messages == 0
    memory.flush()
    assert memory.users() == []


def test_ids_that_look_like_paths_or_patterns_never_cross(memory):
    ids = ["../x", "*", "a/../b", "b", "B", "alex@example.com", "%", " ", "a\0b", "é", "e\u0301"]
    for turn in range(2):
        for number, user in enumerate(ids):
            memory.user(user).add({"role": "user", "content": f"note {turn} of owner{number}", "id": f"m{turn}"})
            memory.user(user).remember(f"fact {turn} of owner{number}", key=f"k{turn}")
        memory.flush()
    assert memory.users() == sorted(ids)
    for number, user in enumerate(ids):
        found = texts(memory.user(user).recall("note fact owner", k=50))
        assert len(found) == 4 and all(text.endswith(f"owner{number}") for text in found)


async def test_async_twins_do_the_same(open_memory):
    async with open_memory() as memory:
        alex = memory.user("alex")
        await alex.aadd("I ride a tandem")
        fact = await alex.aremember("Owns a kayak")
        assert await alex.afacts() == [fact]
        assert texts(await alex.arecall("tandem", k=1)) == ["I ride a tandem"]
        assert "kayak" in (await alex.acontext("kayak")).text
        assert await memory.ausers() == ["alex"]


def test_a_role_and_content_pair_is_one_message(alex):
    alex.add(("user", "hi"))
    alex.add([("ai", "hello"), "bye"])
    assert [(m.role, m.content) for m in alex.messages()] == [("user", "hi"), ("assistant", "hello"), ("user", "bye")]
