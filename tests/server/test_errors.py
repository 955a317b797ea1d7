"""A request that fails gets a fitting status, and its cause."""

import pytest

from agent_memory import LimitError
from agent_memory.records import limits
from agent_memory.server.problems import MAX_BODY_BYTES
from tests.helpers import WatchedEmbeddings, texts

JSON = {"Content-Type": "application/json"}


def problem(response):
    return response.status_code, response.json()["error"]


def test_bad_requests_name_their_cause(api, alex):
    alex.add({"role": "user", "content": "Hello", "id": "m1"})
    before = alex.status()
    cases = [
        ("facts", {}, 422, "body.text"),
        ("facts", {"text": " "}, 422, "The fact is empty"),
        ("facts", {"text": "Tea", "pined": True}, 422, "body.pined"),
        ("facts", {"text": "Tea", "at": "2024-01-01T00:00:00"}, 422, "timezone"),
        ("facts", {"text": "x" * (limits.FACT + 1)}, 413, f"the limit is {limits.FACT:,}"),
        ("facts/pin", {"id": "nothing"}, 404, "no fact with that id"),
        ("messages", {"messages": [{"role": "wizard", "content": "Hi"}]}, 422, "The role must be"),
        ("messages", {"messages": [{"role": "user", "content": "Other", "id": "m1"}]}, 409, "already used"),
        ("recall", {"query": "tea", "k": 0}, 422, "body.k"),
        ("chat", {"text": "Hi"}, 409, "OPENAI_API_KEY"),
        ("chat/stream", {"text": "Hi"}, 409, "OPENAI_API_KEY"),
        ("nothing", {}, 404, "openapi.json"),
        ("status", {}, 405, "openapi.json"),
    ]
    for route, body, status, cause in cases:
        response = api.send("POST", route, body)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert alex.status() == before


def test_the_openapi_document_shows_the_limits_that_python_calls_have(api, alex):
    schemas = api.http.get("/openapi.json").json()["components"]["schemas"]
    calls = {
        ("NewFact", "text"): alex.remember,
        ("NewKnowledge", "topic"): lambda topic: alex.add_knowledge("Water boils", topic=topic),
        ("NewProcedure", "description"): lambda text: alex.save_procedure("Tea", ["Boil"], description=text),
        ("NewMessages", "session"): lambda session: alex.add("Hello", session=session),
        ("RecallQuery", "query"): alex.recall,
        ("RecallQuery", "k"): lambda k: alex.recall("tea", k=k),
        ("ContextQuery", "max_tokens"): lambda budget: alex.context("tea", max_tokens=budget),
    }
    for (body, name), call in calls.items():
        field = schemas[body]["properties"][name]
        field = field.get("anyOf", [field])[0]
        most, step = ("x" * field["maxLength"], "x") if field["type"] == "string" else (int(field["maximum"]), 1)
        call(most)
        with pytest.raises(LimitError):
            call(most + step)


def test_a_text_past_its_limit_gets_413_wherever_it_is_and_is_not_quoted(api, memory):
    label, content = ("private" * (limit // 7 + 1) for limit in (limits.LABEL, limits.MESSAGE))
    for response, where in [
        (api.send("GET", "status", user=3 * label), "user id"),
        (api.send("GET", "messages", session=label), "query.session"),
        (api.send("POST", "facts", {"text": "Tea", "sources": ["m1", label]}), "sources.1"),
        (api.send("POST", "messages", {"messages": ["Hello", content]}), "messages.1.content: "),
    ]:
        assert problem(response) == (413, "too_large")
        assert where in response.text and "the limit is" in response.text and "private" not in response.text
    assert memory.users() == []


def test_bodies_that_are_not_sound_json_are_refused(api, memory):
    bodies = [
        b'{"text": ',
        b'{"text": "\xff"}',
        rb'{"text": "\ud800"}',
        rb'{"text": "Tea", "\ud800": 1}',
        rb'{"text": "Tea", "metadata": {"\ud800": 1}}',
        b'{"text": "Tea", "ttl": NaN}',
        b'{"text": "Tea", "ttl": 1e999}',
        b'{"text": "Tea", "metadata": {"a": Infinity}}',
        b'{"text": "Tea", "ttl": ' + b"9" * 5000 + b"}",
        b"[" * 100_000,
    ]
    for body in bodies:
        for route in ("facts", "import"):
            assert api.send("POST", route, content=body, headers=JSON).status_code in (400, 413, 422), body[:50]
    assert "Content-Type" in api.send("POST", "facts", content=b'{"text": "Tea"}').json()["detail"]
    assert memory.users() == []


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body_gets_413(api, memory, chunked):
    parts = [b'{"messages": "Hello"', b" " * MAX_BODY_BYTES, b"}"]
    response = api.send("POST", "messages", content=iter(parts) if chunked else b"".join(parts), headers=JSON)
    assert ("transfer-encoding" in response.request.headers) == chunked
    assert problem(response) == (413, "too_large")
    assert f"{MAX_BODY_BYTES:,}" in response.json()["detail"]
    assert memory.users() == []


def test_a_failed_embedder_gets_502_and_says_that_the_text_was_kept(serve, open_memory):
    embeddings = WatchedEmbeddings()
    memory = open_memory(embeddings=embeddings)
    embeddings.broken = True
    response = serve(memory).send("POST", "messages", {"messages": "Hello"})
    assert problem(response) == (502, "embedder_failed")
    assert "stored" in response.json()["detail"]
    assert texts(memory.user("alex").messages()) == ["Hello"]


def test_a_store_that_cannot_be_read_gets_503_and_fails_the_health_check(api, memory):
    memory.close()
    for response in (api.send("GET", "status"), api.http.get("/health")):
        assert problem(response) == (503, "unavailable")
        assert response.headers["retry-after"]
