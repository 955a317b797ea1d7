"""The ready agent, its calculator and its web search."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from ddgs.engines import ENGINES
from ddgs.engines.duckduckgo import Duckduckgo
from langchain_core.callbacks import BaseCallbackHandler

from agent_memory import ChatSettings, ConfigurationError, ModelError
from agent_memory.integrations.agent import MOST_MODEL_CALLS, answerer
from agent_memory.integrations.calculator import calculator
from agent_memory.testing import ScriptedChatModel
from tests.integrations.agents import call, said
from tests.loopback import Answer


def reply(memory, text, *, web_search=False):
    return "".join(answerer(memory, "alex", "s", web_search=web_search)(text))


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def test_the_command_uses_tools_and_streams_the_answer(cli, openai, alex):
    calls = [("calculator", {"expression": "17 * 23"}), ("remember", {"text": "Owns 391 stamps"})]
    openai.answers = [Answer("Let me see.", tool_calls=calls), "It is 391."]
    keys = {"OPENAI_API_KEY": "test-key", "OPENAI_BASE_URL": openai.url}
    openai.default = '{"facts": []}'
    done = cli("chat", "--tools", "--user", "alex", "I have 17 pages of 23 stamps.", **keys)
    complaints = [line for line in done.stderr.splitlines() if not line.startswith("tiktoken could not load")]
    assert (done.returncode, done.stdout, complaints) == (0, "Let me see.\n\nIt is 391.\n", [])
    assert offered(openai.requests[0]) == {
        "remember",
        "recall",
        "retract",
        "procedures",
        "save_procedure",
        "calculator",
    }
    assert said(alex) == ["I have 17 pages of 23 stamps.", "Let me see.", "391", "It is 391."]
    assert [fact.text for fact in alex.facts()] == ["Owns 391 stamps"]


def test_a_session_goes_on_after_a_restart(open_memory):
    reply(open_memory(llm=ScriptedChatModel([call("calculator", expression="6 * 7"), "It is 42."])), "Six sevens?")
    model = ScriptedChatModel(["84."])
    memory = open_memory(llm=model, chat=ChatSettings(system_prompt="Be brief."))
    assert reply(memory, "Double it.") == "84."
    assert model.calls[0][0].text.startswith("Be brief.")
    assert [message.text for message in model.calls[0][1:]] == ["Six sevens?", "", "42", "It is 42.", "Double it."]
    assert said(memory.user("alex")) == ["Six sevens?", "", "42", "It is 42.", "Double it.", "84."]


@pytest.mark.parametrize("store", [True, False])
def test_its_calls_reach_the_callbacks_and_are_counted_if_the_turn_is_stored(open_memory, store):
    seen = []

    class Watching(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, tags, metadata, **_):
            seen.append((metadata["user_id"], metadata["job"], "agent-memory" in tags))

    model = ScriptedChatModel([call("calculator", expression="6 * 7"), "It is 42."])
    memory = open_memory(llm=model, callbacks=[Watching()])
    assert "".join(answerer(memory, "alex", "s", store=store)("Six sevens?")) == "It is 42."
    assert seen == [("alex", "chat", True)] * 2
    assert (memory.user("alex").status().calls, "alex" in memory.users()) == (2 * store, store)


def test_older_turns_come_back_as_a_summary(open_memory):
    model = ScriptedChatModel([lambda prompt: "They counted sheep." if "Summary so far" in prompt[0].text else "OK."])
    memory = open_memory(llm=model, chat=ChatSettings(buffer_tokens=60))
    for number in range(6):
        reply(memory, f"That makes sheep number {number}.")
    memory.flush()
    reply(memory, "Where were we?")
    assert "They counted sheep." in model.calls[-1][0].text


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(status=401), "refused the API key"),
        (Answer(""), "was empty"),
        (Answer("Half a", cut="clean"), "cut short"),
        (Answer("Half a", cut="broken"), "model"),
    ],
)
def test_a_failure_is_one_line_and_the_retry_is_stored_once(open_memory, openai, answer, cause):
    memory, text = open_memory(llm=openai.model()), "A long question. " * 300
    openai.answers = [answer]
    with pytest.raises(ModelError, match=rf"{cause}.*Your message was stored") as failure:
        reply(memory, text)
    assert "\n" not in str(failure.value)
    assert reply(memory, text) == "OK."
    assert said(memory.user("alex")) == [text, "OK."]


def test_a_model_that_never_stops_calling_tools_is_stopped(open_memory):
    model = ScriptedChatModel([lambda prompt: call("calculator", f"call-{len(prompt)}", expression="1")])
    with pytest.raises(ModelError, match="still calling tools"):
        reply(open_memory(llm=model), "Go")
    assert len(model.calls) == MOST_MODEL_CALLS


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        (" (17.5 * 3) / 4 ", "13.125"),
        ("0.1 + 0.2", "0.3"),
        ("2^10 + 1", "1025"),
        ("2 ** 100", str(2**100)),
        ("round(sqrt(2) * pi, 2)", "4.44"),
        ("factorial(5) % 7 - max(1, -2)", "0"),
        ("1 ** 10 ** 900", "1"),
    ],
)
def test_the_calculator_does_arithmetic(expression, result):
    assert calculator.invoke(expression) == result


@pytest.mark.parametrize(
    ("reason", "expressions"),
    [
        ("digits", ["9 ** 9 ** 9", "99 ** 3999999", "10 ** 999 * 10 ** 999", "factorial(10 ** 9)", "1e308 * 10"]),
        ("digits", ["round(1, -10 ** 9)", "1e999", "(10 ** 999) ** 10 ** 999", "0.5 ** -10 ** 9"]),
        ("not arithmetic", ["", "1; 2", "x = 1", "'a' * 9", "pi.real", "open(1)", "[1]", "1 << 99", "round(1, a=1)"]),
        ("no answer", ["1 / 0", "sqrt(-1)", "(-8) ** 0.5", "sqrt", "sqrt()"]),
        ("longer than", ["1+" * 1000]),
    ],
)
def test_the_calculator_says_why_it_refuses(reason, expressions):
    for expression in expressions:
        assert reason in calculator.invoke(expression), expression


@pytest.fixture
def engine(monkeypatch):
    """Leave ddgs one search engine, which is on loopback."""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            server.queries += parse_qs(form or urlsplit(self.path).query)["q"]
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(b'<div class="body"><h2>Tides</h2><a href="https://example.com/t">High at noon</a></div>')

        do_POST = do_GET  # Earlier releases of ddgs post a form.

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Page) as server:
        server.queries, server.status = [], 200
        monkeypatch.setitem(ENGINES, "text", {"duckduckgo": Duckduckgo})
        monkeypatch.setattr(Duckduckgo, "search_url", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.delenv("DDGS_PROXY", raising=False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_web_search_gives_the_model_pages_or_the_reason_for_none(open_memory, engine):
    model = ScriptedChatModel([call("web_search", query="tides"), "At noon."] * 2)
    memory = open_memory(llm=model)
    assert reply(memory, "When is high tide?", web_search=True) == "At noon."
    assert engine.queries == ["tides"]
    assert json.loads(model.calls[1][-1].text) == [
        {"title": "Tides", "url": "https://example.com/t", "text": "High at noon"}
    ]
    engine.status = 503
    reply(memory, "And tomorrow?", web_search=True)
    assert "The search gave nothing" in model.calls[3][-1].text


def test_web_search_without_its_extra_says_what_to_install(open_memory, monkeypatch):
    monkeypatch.setitem(sys.modules, "ddgs", None)
    memory = open_memory(llm=ScriptedChatModel())
    assert reply(memory, "Hello") == "OK."
    with pytest.raises(ConfigurationError, match=r"pip install '\.\[search\]'"):
        reply(memory, "Hello", web_search=True)


def test_each_step_keeps_the_context_that_its_model_call_was_given(open_memory):
    model = ScriptedChatModel()
    memory = open_memory(llm=model)
    alex = memory.user("alex")
    alex.remember("Owns 391 stamps", pinned=True)
    model.replies = [call("calculator", expression="391 + 1"), "It is 392."]
    reply(memory, "How many with one more?")
    kept = [alex.context_of(message.id).context.text for message in alex.messages() if message.role == "assistant"]
    assert len(kept) == 2 and all("391 stamps" in text for text in kept)
    assert all(any(text in m.text for m in prompt) for text, prompt in zip(kept, model.calls, strict=True))
