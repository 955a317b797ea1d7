"""Chat, and the stream of events."""

import asyncio
import threading

import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from agent_memory.testing import ScriptedChatModel
from tests.helpers import finish, start, texts
from tests.loopback import Answer
from tests.server.helpers import TOKEN, bearer, events

ALEX = {"params": {"user": "alex"}, "headers": bearer(TOKEN)}


@pytest.fixture
def memory(open_memory, openai):
    return open_memory(llm=openai.model())


def streamed(api, **body):
    return list(events(api.send("POST", "chat/stream", body).raise_for_status().iter_lines()))


def test_chat_answers_from_memory(api, alex, openai):
    alex.remember("Allergic to peanuts", pinned=True)
    openai.answers = ["Try a risotto."]
    reply = api.post("chat", {"text": "What should I cook?", "session": "dinner"})
    assert reply["text"] == "Try a risotto." and reply["usage"]["output_tokens"] > 0
    assert reply["context"]["text"] in "".join(message["content"] for message in openai.requests[0]["messages"])
    assert "peanuts" in reply["context"]["text"]
    assert texts(alex.messages("dinner")) == ["What should I cook?", "Try a risotto."]


def test_a_streamed_reply_keeps_its_lines_and_ends_with_the_whole(api, alex, openai):
    openai.answers = [text := "One\n\nevent: reply\ndata: two"]
    *pieces, (last, reply) = streamed(api, text="Hi")
    assert {name for name, _ in pieces} == {"piece"} and len(pieces) > 1
    assert "".join(piece for _, piece in pieces) == reply["text"] == alex.get(reply["id"]).content == text
    assert last == "reply"


def test_a_piece_arrives_before_the_model_has_finished(serve, open_memory):
    seen = threading.Event()

    class Hesitant(ScriptedChatModel):
        def _stream(self, *arguments, **options):
            yield ChatGenerationChunk(message=AIMessageChunk("First"))
            yield ChatGenerationChunk(message=AIMessageChunk(" in time" if seen.wait(20) else " held back"))

    api = serve(open_memory(llm=Hesitant()))
    with api.http.stream("POST", "/api/chat/stream", json={"text": "Hi"}, **ALEX) as response:
        stream = events(response.iter_lines())
        assert next(stream) == ("piece", "First")
        seen.set()
        assert list(stream)[-1][1]["text"] == "First in time"


def test_a_client_that_hangs_up_stops_the_model_and_leaves_the_message_unanswered(serve, open_memory, caplog):
    stopped = threading.Event()

    class Endless(ScriptedChatModel):
        async def _astream(self, *arguments, **options):
            try:
                yield ChatGenerationChunk(message=AIMessageChunk("First"))
                await asyncio.Event().wait()
            finally:
                stopped.set()

    memory = open_memory(llm=Endless())
    api = serve(memory)
    with api.http.stream("POST", "/api/chat/stream", json={"text": "Hi"}, **ALEX) as response:
        assert next(events(response.iter_lines())) == ("piece", "First")
    assert stopped.wait(30)
    api.stop()
    assert (texts(memory.user("alex").messages()), caplog.text) == (["Hi"], "")


@pytest.mark.parametrize("route", ["chat", "chat/stream"])
def test_a_model_that_fails_at_once_gets_502_and_the_message_is_kept(api, alex, openai, route):
    openai.answers = [Answer(status=500)]
    response = api.send("POST", route, {"text": "Hi"})
    assert (response.status_code, response.json()["error"]) == (502, "model_failed")
    assert texts(alex.messages()) == ["Hi"]


def test_a_reply_cut_short_ends_with_an_error_and_can_be_retried(api, alex, openai):
    openai.answers = [Answer("Half of", cut="broken"), "All of it"]
    name, problem = streamed(api, text="Hi", id="turn")[-1]
    assert (name, problem["error"]) == ("error", "model_failed")
    for _ in range(2):
        assert streamed(api, text="Hi", id="turn")[-1][1]["text"] == "All of it"
    assert (texts(alex.messages()), len(openai.requests)) == (["Hi", "All of it"], 2)


def test_events_tell_of_another_processs_writes_and_searches_for_this_user_only(api, path):
    with api.http.stream("GET", "/api/events", **ALEX) as response:
        stream = events(response.iter_lines())
        assert next(stream)[1]["messages"] == 0
        code = """
            memory.user("sam").add(["One", "Two"])
            memory.user("sam").recall("one")
            alex.add({"role": "user", "content": "Hello", "id": "m1"})
            alex.recall("hello")
            memory.close()
        """
        finish(start(path, code))
        counts = []
        for name, data in stream:
            if name == "retrieval":
                break
            counts.append(data["messages"])
    assert (set(counts), data["hits"]) == ({1}, ["m1"])


def test_events_tell_when_the_store_fails(api, memory):
    with api.http.stream("GET", "/api/events", **ALEX) as response:
        stream = events(response.iter_lines())
        next(stream)
        memory.close()
        name, problem = next(stream)
    assert (name, problem["error"]) == ("error", "unavailable")
