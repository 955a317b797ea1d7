"""OpenAI's own clients, unmodified, and what is learned from their conversations."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import threading
from datetime import timedelta
from pathlib import Path

import pytest
from openai import AsyncOpenAI

from agent_memory import LearningSettings, Memory
from agent_memory.server import Upstream
from agent_memory.testing import FakeEmbeddings, ScriptedLearner
from tests.endpoint.helpers import MODEL, history, sessions
from tests.endpoint.upstream import DONE, KEY, calling, chunk, stream, whole
from tests.server.helpers import TOKEN

NODE = Path(__file__).with_name("node")
ALLERGY = {"quote": "I am allergic to peanuts", "text": "Is allergic to peanuts", "kind": "lasting"}
WITH_TOOLS = [
    "I am allergic to peanuts.",
    "Noted.",
    "What is the weather in Oslo?",
    "",
    "Sunny in Oslo",
    "It is sunny.",
]


def all_at_once(count):
    """Answer with the number in the request, but finish no stream until all have begun."""
    barrier = threading.Barrier(count, timeout=60)

    def reply(request):
        number = re.search(r"\d+", request["messages"][-1]["content"])[0]
        return stream(chunk(content="Yours is "), barrier.wait, chunk("stop", content=f"{number}."), DONE)

    return reply


def test_the_python_client_streams_calls_tools_and_is_remembered(api, upstream, user):
    upstream.answers = ["Noted.", calling("weather", city="Oslo"), "It is sunny."]
    completions, asked = api.client().chat.completions, {"model": MODEL, "user": user.id}
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
    messages = history("I am allergic to peanuts.")
    messages += [completions.create(messages=messages, **asked).choices[0].message, *history(WITH_TOOLS[2])]
    with completions.stream(messages=messages, tools=tools, **asked) as events:
        reply = events.get_final_completion().choices[0].message
    (call,) = reply.tool_calls
    city = json.loads(call.function.arguments)["city"]
    messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": f"Sunny in {city}"}]
    pieces = [c.choices[0].delta.content for c in completions.create(messages=messages, stream=True, **asked)]
    assert list(filter(None, pieces)) == ["It ", "is ", "sunny."]
    assert sessions(user) == [WITH_TOOLS]
    completions.create(messages=history("Am I allergic to anything?"), **asked)
    assert "peanuts" in upstream.prompt


async def test_forty_streams_run_at_once_with_nothing_crossed(api, upstream):
    """Ten users have four conversations each."""
    upstream.default = all_at_once(40)

    async def converse(client, number):
        messages = []
        for text in (f"My number is {number}.", f"Again, {number}?"):
            messages += history(text)
            chunks = await client.create(model=MODEL, user=f"of ten {number % 10}", messages=messages, stream=True)
            messages += [{"role": "assistant", "content": "".join([c.choices[0].delta.content async for c in chunks])}]
        return [message["content"] for message in messages]

    async with AsyncOpenAI(base_url=f"{api.url}/v1", api_key=TOKEN, max_retries=0) as client:
        held = await asyncio.gather(*(converse(client.chat.completions, number) for number in range(1000, 1040)))
    assert held == [
        [f"My number is {n}.", f"Yours is {n}.", f"Again, {n}?", f"Yours is {n}."] for n in range(1000, 1040)
    ]
    for digit in range(10):
        assert sessions(api.memory.user(f"of ten {digit}")) == held[digit::10]
    for request in upstream.requests:
        assert set(re.findall(r"\b10\d(\d)\b", json.dumps(request))) == {request["user"][-1]}


def test_the_node_client_streams_calls_tools_and_is_remembered(api, upstream):
    if not (shutil.which("node") and (NODE / "node_modules").exists()):
        pytest.skip("OpenAI's client for Node is not installed (run: make node-client)")
    upstream.answers = ["Noted.", calling("weather", city="Oslo"), "It is sunny.", "Yes, you are."]
    upstream.default = all_at_once(40)
    env = os.environ | {"OPENAI_BASE_URL": f"{api.url}/v1", "OPENAI_API_KEY": TOKEN}
    done = subprocess.run(["node", NODE / "converse.js"], env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "withTools": "It is sunny.",
        "later": "Yes, you are.",
        "forty": [f"Yours is {n}." for n in range(40)],
        "models": [MODEL],
        "refused": [400, "no_user"],
    }
    assert sessions(api.memory.user("alex")) == [["Am I allergic to anything?", "Yes, you are."], WITH_TOOLS]
    assert "peanuts" in upstream.requests[3]["messages"][0]["content"]
    for first in range(4):
        expected = sorted([f"My number is {n}.", f"Yours is {n}."] for n in range(first, 40, 4))
        assert sessions(api.memory.user(f"user {first}")) == expected


def learning(upstream):
    """Have the upstream learn the allergy, and return the list of the models that are asked to."""
    learner, models = ScriptedLearner([ALLERGY]), []

    def reply(request):
        if request["model"] == "mistyped":
            return whole({"error": {"message": "No such model."}}, 404)
        if "user" in request:
            return "Noted."
        models.append(request["model"])
        return learner.invoke(request["messages"]).text

    upstream.default = reply
    return models


@pytest.mark.parametrize("model", [MODEL, "llama3"])
def test_with_only_a_key_and_a_url_the_conversations_own_model_learns(serve, upstream, path, monkeypatch, model):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)
    models, learned = learning(upstream), threading.Event()
    soon = LearningSettings(wait=timedelta(milliseconds=1))
    with Memory(path, embeddings=FakeEmbeddings(), learning=soon) as memory:
        memory.on_learn(lambda *_: learned.set())
        api = serve(memory)
        assert api.call("I am allergic to peanuts.", model="mistyped").status_code == 404
        api.say("I am allergic to peanuts.", model=model)
        assert learned.wait(60)
        assert [fact.text for fact in memory.user("alex").facts()] == [ALLERGY["text"]]
    assert set(models) == {model}


def test_the_words_go_to_no_other_provider_unless_the_app_chose_one(serve, upstream, openai, open_memory, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    models = learning(upstream)
    with Memory(open_memory().path, embeddings=FakeEmbeddings(), background=False) as default:
        for name, memory in (("default", default), ("chosen", open_memory(llm=ScriptedLearner([ALLERGY])))):
            serve(memory, upstream=Upstream(upstream.url)).say("I am allergic to peanuts.", user=name)
            assert memory.flush() == []
            assert [fact.text for fact in memory.user(name).facts()] == [ALLERGY["text"]]
    assert (models, openai.requests) == ([MODEL], [])
    assert not any(KEY in str(headers) for headers in upstream.headers)
