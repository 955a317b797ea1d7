"""`context`, chat, the middleware and the HTTP API choose the same memories, also while the embedder is down."""

import json
from dataclasses import asdict

import pytest
from starlette.testclient import TestClient
from typer.testing import CliRunner

from agent_memory.cli import commands
from agent_memory.integrations import MemoryRetriever
from agent_memory.integrations.actions import Actions
from agent_memory.integrations.scope import Scope
from agent_memory.server import create_app
from agent_memory.testing import ScriptedChatModel
from tests.helpers import WatchedEmbeddings, texts
from tests.integrations.agents import ask, make
from tests.server.helpers import TOKEN, bearer


@pytest.fixture
def embeddings():
    return WatchedEmbeddings()


@pytest.fixture
def model():
    return ScriptedChatModel()


@pytest.fixture
def memory(open_memory, embeddings, model):
    memory = open_memory(llm=model, embeddings=embeddings)
    alex = memory.user("alex")
    alex.remember("Is allergic to peanuts", pinned=True)
    alex.add([f"Tram {n} leaves from platform {n}" for n in range(30)], session="travel")
    alex.add(["The spare key is under the blue flowerpot", "The invoice is overdue"], session="home")
    return memory


@pytest.fixture
def post(memory):
    def post_(route, **body):
        return http.post(f"/api/{route}?user=alex", json=body).raise_for_status().json()

    with TestClient(create_app(memory, TOKEN), "http://127.0.0.1", headers=bearer(TOKEN)) as http:
        yield post_


@pytest.fixture(params=["chat", "stream", "middleware", "HTTP context", "HTTP chat"])
def turn(request, memory, alex, model, post):
    """Ask in a new session, and return the memories that were chosen and whether they are said to be degraded."""

    def through(text):
        if request.param == "middleware":
            agent, its_model = make(memory)
            note = ask(agent, text)["messages"][-1].response_metadata["agent_memory"]
            return its_model.calls[0][-1].text.removeprefix(f"{text}\n\n"), note["degraded"]
        if request.param == "HTTP context":
            context = post("context", query=text)
        elif request.param == "HTTP chat":
            context = post("chat", text=text)["context"]
        elif request.param == "chat":
            context = asdict(alex.chat(text).context)
        else:
            stream = alex.stream(text)
            assert list(stream) == ["OK."]
            context = asdict(stream.reply.context)
        assert all(context["text"] in prompt[0].text for prompt in model.calls)
        return context["text"], context["degraded"]

    return through


@pytest.mark.parametrize("text", ["Which platform does the tram leave from?", "What did we talk about last time?"])
def test_each_way_in_gives_the_same_context_by_default(alex, turn, text):
    expected = alex.context(text)
    assert len(expected.hits) > 1
    assert turn(text) == (expected.text, False)


def test_a_turn_goes_on_with_keywords_and_pinned_facts_and_says_so(alex, turn, embeddings, caplog):
    embeddings.broken = True
    shown, degraded = turn("Where is the spare key?")
    assert degraded and "keywords" in caplog.text
    assert "blue flowerpot" in shown and "peanuts" in shown


def test_a_turn_without_the_embedder_is_stored_and_is_embedded_once_it_is_back(memory, alex, embeddings):
    embeddings.broken = True
    alex.chat("I play the oboe")
    ask(make(memory)[0], "I keep bees")
    embeddings.broken = False
    assert not alex.context("oboe").degraded and "I keep bees" in str(embeddings.seen)
    assert [texts(alex.recall(word, k=1)) for word in ("oboe", "bees")] == [["I play the oboe"], ["I keep bees"]]


def test_the_context_tool_tells_the_model_that_the_embedder_is_down(alex, embeddings):
    context = Actions(lambda: (alex, Scope())).context
    assert "only keywords" not in context("spare key")
    embeddings.broken = True
    assert "blue flowerpot" in context("spare key") and "only keywords" in context("spare key")


@pytest.fixture(params=["HTTP", "retriever", "command"])
def recall(request, alex, post, path):
    def through(query, *, roles=None, min_score=0):
        if request.param == "retriever":
            return [found.id for found in MemoryRetriever(user=alex, roles=roles, min_score=min_score).invoke(query)]
        if request.param == "HTTP":
            return [hit["id"] for hit in post("recall", query=query, roles=roles, min_score=min_score)]
        options = [f"--path={path}", f"--min-score={min_score}", *(f"--role={role}" for role in roles or ())]
        done = CliRunner().invoke(commands(), ["recall", query, "--user=alex", "--json", *options])
        return [hit["id"] for hit in json.loads(done.stdout)]

    return through


@pytest.fixture
def result(alex):
    return alex.add({"role": "tool", "content": "Locker 12 holds the spare key", "tool_call_id": "c"})[0]


def test_each_way_to_recall_takes_roles_and_a_lowest_score(alex, recall, result):
    best, second, *_ = hits = alex.recall("spare key")
    assert recall("spare key") == [hit.id for hit in hits] and result.id not in recall("spare key")
    assert recall("spare key", roles=["tool"]) == [result.id]
    assert recall("spare key", min_score=(best.score + second.score) / 2) == [best.id]


def test_a_context_over_http_takes_roles_and_says_why_it_dropped_each_hit(alex, post, result):
    assert [result.content in post("context", query="spare key", roles=r)["text"] for r in (None, ["tool"])] == [
        False,
        True,
    ]
    dropped = [(hit["id"], hit["reason"]) for hit in post("context", query="tram", max_tokens=90)["dropped"]]
    assert dropped == [(hit.id, hit.reason) for hit in alex.context("tram", max_tokens=90).dropped]
    assert "no room" in dict(dropped).values()
