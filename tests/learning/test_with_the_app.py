"""Learning that comes after the app has acted on the same message, or after it has closed."""

import json

import pytest

from tests.helpers import finish, start, texts
from tests.loopback import Answer

VEGAN = "The user is vegan"


@pytest.fixture
def alex(open_memory, openai):
    openai.default = json.dumps({"facts": [{"text": VEGAN, "sources": [1]}]})
    alex = open_memory(llm=openai.model()).user("alex")
    alex.add({"id": "m", "role": "user", "content": "I am vegan."})
    return alex


def test_learning_does_not_undo_a_retraction(alex):
    alex.retract(alex.remember(VEGAN, sources=["m"]).id)
    assert alex.learn().dropped == () and alex.facts() == []


def test_learning_does_not_undo_a_correction(alex):
    alex.correct(alex.remember(VEGAN, sources=["m"]).id, "The user is pescatarian")
    assert alex.learn().dropped == () and texts(alex.facts()) == ["The user is pescatarian"]


def test_learning_does_not_lift_a_ttl(alex):
    fact = alex.remember(VEGAN, ttl=999)
    alex.learn()
    assert [(f.expires_at, f.sources) for f in alex.facts()] == [(fact.expires_at, ("m",))]


def test_a_process_exits_while_a_learning_call_hangs(path, openai):
    openai.default = Answer(delay=3600)
    code = """
        from langchain_openai import ChatOpenAI
        memory = Memory(memory.path, llm=ChatOpenAI(base_url=sys.argv[1], api_key="key"), embeddings="fake")
        memory.user("alex").add("I have a cat.", learn=True)
        memory.close(timeout=3)
    """
    finish(start(path, code, openai.url))
    assert len(openai.requests) == 1
