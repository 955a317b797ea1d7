"""What crosses the endpoint in each direction, and what does not."""

import gzip
import json
import socket
import threading

import httpx
import openai
import pytest
from langchain_core.callbacks import BaseCallbackHandler

from agent_memory.language.tokens import count_tokens
from agent_memory.server import Upstream, create_app, user_token
from agent_memory.server.openai import upstream as upstreams
from agent_memory.server.registry import TokenRegistry
from agent_memory.server.running import Server, address, listen
from tests.endpoint.helpers import history, sessions
from tests.endpoint.upstream import BREAK, DONE, KEY, Raw, answer, calling, chunk, event, stream, whole
from tests.server.helpers import TOKEN, bearer


def refusal(response):
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"} and error["message"]
    return response.status_code, error["code"]


def spent(user):
    return [(job, each.calls, each.input_tokens, each.output_tokens) for job, each in user.status().spending.items()]


def test_the_upstream_gets_the_request_as_it_was_with_memories_after_the_latest_words(api, upstream, user):
    user.remember("Is allergic to peanuts", pinned=True)
    parts = [
        {"type": "text", "text": "Can I eat this?", "refusal": None},
        {"type": "image_url", "image_url": {"url": "data:,x"}},
    ]
    messages = history({"role": "developer", "content": "Be brief."}, "Hi", "Hello", {"role": "user", "content": parts})
    fields = {"store": False, "metadata": {"a": "b"}, "not_invented_yet": [1, {"x": None}], "base_url": "unused"}
    api.say(*messages, memory={"metadata": {"channel": "web"}}, **fields)
    memories = upstream.requests[0]["messages"][-1]["content"].pop()
    assert "peanuts" in memories["text"]
    assert upstream.requests == [{"model": "gpt-4o-mini", "user": user.id, "messages": messages, **fields}]
    assert sessions(user) == [["Hi", "Hello", "Can I eat this?", "OK."]]
    assert user.messages()[-1].metadata == {"channel": "web"}


def test_the_conversation_in_the_prompt_is_not_recalled_too(api, upstream):
    api.say("My sister Maya visits in June.")
    api.say("My sister Maya visits in June.", "OK.", "When does my sister Maya visit?")
    assert upstream.prompt.count("in June") == 1


def test_thinking_that_was_signed_for_earlier_memories_is_left_out(api, upstream):
    thought = {"role": "assistant", "content": "Hello", "reasoning_details": [{"format": "anthropic-claude-v1"}]}
    api.say("Hi", thought, "Go on", thought)
    assert upstream.requests[0]["messages"][1::2] == [{"role": "assistant", "content": "Hello"}, thought]


def test_only_the_servers_key_reaches_the_upstream(api, upstream, user):
    token = user_token(TOKEN, user.id)
    upstream.answers = [whole({}, **{"Set-Cookie": "seen=1"})]
    assert "set-cookie" not in api.call("Hi").headers
    copies = dict.fromkeys(("api-key", "x-api-key", "cookie", "openai-organization"), token)
    api.say("Hi", token=token, headers=copies | {"OpenAI-Beta": "new"})
    sent = upstream.headers[-1]
    assert (sent["authorization"], sent["openai-beta"], sent["cookie"]) == (f"Bearer {KEY}", "new", None)
    assert token not in str(sent) and TOKEN not in str(upstream.headers[0])


@pytest.mark.parametrize("streamed", [False, True])
def test_the_providers_errors_pass_through_and_lose_no_message(api, upstream, user, streamed):
    body = {"error": {"message": "Slow down... the upstream is busy.", "code": "rate_limit_exceeded"}}
    headers = {"retry-after": "7", "x-request-id": "req_1", "x-ratelimit-remaining-tokens": "0"}
    upstream.answers = [whole(body, 429, **headers)]
    response = api.call("Hi", stream=streamed)
    assert (response.status_code, response.content) == (429, json.dumps(body).encode())
    assert headers.items() <= response.headers.items()
    assert (sessions(user), spent(user)) == ([["Hi"]], [("chat", 1, 0, 0)])


@pytest.mark.parametrize(
    "quoted", [KEY, f"{KEY[:12]}*******{KEY[-4:]}", f"****{KEY[-4:]}", f"sk-...{KEY[-4:]}", KEY[-4:]]
)
def test_no_part_of_the_key_reaches_the_client(api, upstream, quoted):
    body = {"error": {"message": f"Incorrect API key provided: {quoted}. See the docs."}}
    upstream.answers = [whole(body, 401), stream(event(body))]
    for response in (api.call("Hi"), api.call("Hi", stream=True)):
        assert "Incorrect API key provided: [the server's key]. See the docs." in response.text


def test_a_stream_arrives_byte_for_byte_and_as_it_is_written(api, upstream, user):
    seen = threading.Event()
    word = 'data: {"choices": [{"delta": {"content": "Café\u2028"}}]}\r\n\r\n'.encode()
    first = [b": keep-alive\n\n", chunk(reasoning_content="Hmm"), word[:43], word[43:-1], word[-1:]]
    rest = [b"data: not JSON\n\n", chunk("stop", content="?"), event({"usage": {"prompt_tokens": 3}}), DONE]
    upstream.answers = [stream(*first, lambda: seen.wait(20) or 1 / 0, *rest)]
    received = b""
    for piece in api.http.send(api.request("Hi", stream=True), stream=True).iter_raw():
        received += piece
        if received == b"".join(first):
            seen.set()
    assert received == b"".join([*first, *rest])
    assert (sessions(user), spent(user)) == ([["Hi", "Café\u2028?"]], [("chat", 1, 3, 0)])


@pytest.mark.parametrize("streamed", [False, True])
def test_a_compressed_body_is_read(api, upstream, user, streamed):
    plain = answer({"stream": streamed}, "Hello there")
    upstream.answers = [Raw([gzip.compress(b"".join(plain.pieces))], 200, plain.headers | {"Content-Encoding": "gzip"})]
    assert api.call("Hi", stream=streamed).content == b"".join(plain.pieces)
    assert sessions(user) == [["Hi", "Hello there"]]


def test_usage_is_counted_and_never_asked_for(api, upstream, user):
    api.call("One")
    assert '"usage"' in api.call("Two", stream=True, stream_options={"include_usage": True}).text
    assert spent(user) == [("chat", 2, 22, 14)]
    assert '"usage"' not in api.call("Three", stream=True).text
    sent = count_tokens(upstream.requests[-1]["messages"][0]["content"])
    assert spent(user) == [("chat", 3, 22 + sent, 14 + count_tokens("OK."))]


def test_callbacks_see_each_call_whether_it_fails_or_is_not_stored(serve, open_memory, upstream):
    seen = []

    class Watching(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, *, tags, metadata, **_):
            seen.append((messages[0][-1].text, sorted(tags), metadata["user_id"], metadata["job"]))

        def on_llm_end(self, response, **_):
            reply = response.generations[0][0].message
            seen.append((reply.text or reply.tool_calls[0]["args"], reply.usage_metadata["output_tokens"] > 0))

        def on_llm_error(self, error, **_):
            seen.append("failed")

    api = serve(open_memory(callbacks=[Watching()]), upstream=Upstream(upstream.url))
    upstream.answers = [whole({"error": {}}, 500), "Hello", calling("weather", city="Oslo")]
    api.call("One")
    api.call({"role": "critic", "content": 7}, "Two", memory={"store": False})
    api.call("Three", stream=True)
    whose = ["agent-memory", "job:chat", "user:alex"], "alex", "chat"
    assert seen[::2] == [(text, *whose) for text in ("One", "Two", "Three")]
    assert seen[1::2] == ["failed", ("Hello", True), ({"city": "Oslo"}, True)]
    assert api.memory.user("alex").status().calls == 2


@pytest.mark.parametrize(
    "message, reason, stored",
    [
        ({"content": None, "refusal": "I cannot."}, "stop", ["I cannot."]),
        ({"content": "<think>Hmm</think>Yes.", "reasoning": "Hmm"}, "stop", ["Yes."]),
        ({"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Yes."}]}, "stop", ["Yes."]),
        ({"content": None, "audio": {"data": "AAAA", "transcript": "Yes."}}, "stop", ["Yes."]),
        ({"content": None, "function_call": {"name": "f", "arguments": "{broken"}}, "function_call", [""]),
        ({"content": "It is"}, "length", ["It is […]"]),
        ({"content": "It is"}, "error", []),
        ({"content": ""}, "stop", []),
    ],
)
def test_only_what_the_model_said_is_stored(api, upstream, user, message, reason, stored):
    choice = {"message": message, "finish_reason": reason}
    upstream.answers = [whole({"choices": [choice]}), stream(chunk(reason, **message), DONE)]
    assert api.call("One").json() == {"choices": [choice]}
    api.call("Two", stream=True)
    assert sessions(user) == [["One", *stored], ["Two", *stored]]


@pytest.mark.parametrize("ending", [[BREAK], [event({"error": {"message": "Overloaded."}}), DONE]])
def test_a_stream_that_fails_raises_in_the_client_and_can_be_retried(api, upstream, user, ending):
    upstream.answers = [stream(chunk(content="It is"), *ending)]
    with pytest.raises(openai.APIError, match=r"Overloaded|message was stored"):
        list(api.client().chat.completions.create(model="m", user=user.id, messages=history("Hi"), stream=True))
    assert sessions(user) == [["Hi"]]
    api.say("Hi")
    assert sessions(user) == [["Hi", "OK."]]


def test_a_client_that_leaves_a_stream_stops_the_upstream_and_loses_nothing(api, upstream, user):
    upstream.answers = [stream(chunk(content="It is"), upstream.until_hung_up)]
    response = api.http.send(api.request("Hi", stream=True), stream=True)
    next(response.iter_raw())
    response.close()
    assert upstream.hung_up.wait(20) and sessions(user) == [["Hi"]]
    api.say("Hi", "It is", "Never mind")
    assert sessions(user) == [["Hi", "It is", "Never mind", "OK."]]


def test_a_client_that_leaves_before_any_answer_stops_the_upstream(api, upstream, user):
    asked = threading.Event()
    upstream.answers = [lambda _: (asked.set(), upstream.until_hung_up(), "Too late")[2]]
    request = api.request("Hi")
    with socket.create_connection(("127.0.0.1", api.port)) as client:
        headers = b"".join(b"%b: %b\r\n" % header for header in request.headers.raw)
        client.sendall(b"POST /v1/chat/completions HTTP/1.1\r\n%b\r\n%b" % (headers, request.content))
        assert asked.wait(20)
    assert upstream.hung_up.wait(20) and sessions(user) == [["Hi"]]


def test_an_upstream_that_is_slow_or_redirects_is_reported(api, upstream, user, monkeypatch):
    upstream.answers = [whole({}, 307, Location=f"{upstream.url}/elsewhere"), Raw([upstream.until_hung_up])]
    assert refusal(api.call("Hi")) == (502, "upstream_redirect")
    monkeypatch.setattr(upstreams, "TIMEOUT", httpx.Timeout(20, read=0.05))
    assert refusal(api.call("Hi")) == (504, "upstream_timeout")
    assert (upstream.paths, sessions(user)) == (["/v1/chat/completions"] * 2, [["Hi"]])


def test_an_upstream_that_is_down_is_reported_without_its_address(serve):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        api = serve(upstream=Upstream(f"http://127.0.0.1:{unused.getsockname()[1]}/v1?key=hidden"))
        response = api.call("Hi")
    assert refusal(response) == (502, "upstream_failed") and "hidden" not in response.text
    assert sessions(api.memory.user("alex")) == [["Hi"]]


@pytest.mark.parametrize("key, expected", [(KEY, (508, "upstream_loop")), (TOKEN, (409, "not_configured"))])
def test_a_server_is_not_its_own_upstream(memory, key, expected):
    with listen("127.0.0.1", 0) as listener:
        url = f"{address(listener)}/v1"
        server = Server(create_app(memory, TOKEN, upstream=Upstream(url, key)))
        threading.Thread(target=server.run, args=([listener.dup()],)).start()
    try:
        body = {"user": "alex", "messages": history("Hi")}
        response = httpx.post(f"{url}/chat/completions", json=body, headers=bearer(TOKEN), trust_env=False, timeout=30)
    finally:
        server.stop()
    assert refusal(response) == expected and "this very server" in response.text


def test_a_server_with_no_upstream_says_how_to_set_one(serve):
    api = serve()
    response = api.call("Hi")
    assert refusal(response) == (409, "not_configured") and "OPENAI_API_KEY" in response.text
    assert api.memory.users() == []


def test_models_are_the_upstreams_and_a_name_cannot_choose_another_path(api, upstream):
    assert [model.id for model in api.client().models.list()] == ["gpt-4o-mini"]
    api.client().models.retrieve("org/model:free?x")
    assert refusal(api.http.get("/v1/models/%2E%2E/files", headers=bearer(TOKEN))) == (404, "not_found")
    assert upstream.paths == ["/v1/models", "/v1/models/org%2Fmodel:free%3Fx"]


@pytest.mark.parametrize(
    "options, expected",
    [
        ({"token": "wrong"}, (401, "unauthorized")),
        ({"token": user_token(TOKEN, "someone else")}, (403, "forbidden")),
        ({"headers": {"Origin": "https://elsewhere.example"}}, (403, "cross_origin")),
        ({"user": None}, (400, "no_user")),
        ({"user": ["alex"]}, (400, "invalid")),
        ({"messages": []}, (400, "invalid")),
        ({"messages": ["Hi"]}, (400, "invalid")),
        ({"messages": history("x" * 1_000_001)}, (413, "too_large")),
        ({"memory": {"stor": False}}, (400, "invalid")),
        ({"memory": {"session": " "}}, (400, "invalid")),
        ({"memory": {"where": {"a": {"$near": 1}}}}, (400, "invalid")),
        ({"headers": {"X-Memory-Store": "maybe"}}, (400, "invalid")),
        ({"headers": {"X-Memory-Stor": "false"}}, (400, "invalid")),
    ],
)
def test_our_refusals_have_openais_shape_and_store_nothing(api, upstream, user, options, expected):
    assert refusal(api.call("Hi", **options)) == expected
    assert not upstream.requests and user.id not in api.memory.users()


def test_a_chat_with_several_phone_photos_in_its_history_passes_through(api, upstream, user):
    photo = {"type": "image_url", "image_url": {"url": "data:image/jpeg;base64," + "A" * 5_000_000}}
    turns = []
    for n in range(3):
        turns.append({"role": "user", "content": [{"type": "text", "text": f"Photo {n}"}, photo]})
        turns.append(api.say(*turns))
    assert [message["content"][1] for message in upstream.requests[-1]["messages"][::2]] == 3 * [photo]
    assert sessions(user) == [["Photo 0", "OK.", "Photo 1", "OK.", "Photo 2", "OK."]]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_still_has_a_largest_size(api, upstream, monkeypatch, chunked):
    monkeypatch.setattr("agent_memory.server.problems.MAX_COMPLETION_BYTES", 1000)
    body = api.request("Hi " * 1000).read()
    response = api.http.post("/v1/chat/completions", content=iter([body]) if chunked else body, headers=bearer(TOKEN))
    assert (refusal(response), upstream.requests) == ((413, "too_large"), [])


def test_very_many_values_are_refused_whatever_the_content_type(api, upstream):
    response = api.call("Hi", padding=[0] * 250_001, headers={"Content-Type": "text/plain"})
    assert (refusal(response), "JSON values" in response.text, upstream.requests) == ((400, "invalid"), True, [])


def test_the_user_is_the_tokens_or_else_the_requests(api, user):
    api.say("One", token=user_token(TOKEN, user.id), user=None, safety_identifier="a hash")
    api.say("Two", safety_identifier="a hash")
    api.say("Three", user=None, safety_identifier=user.id)
    assert [session[0] for session in sessions(user)] == ["One", "Three", "Two"]


def test_a_token_keeps_to_its_agent_and_its_shared_memories(api, upstream, user):
    api.memory.shared("acme").remember("Returns take 14 days", pinned=True)
    api.memory.user(user.id, agent="doctor").remember("Has asthma", pinned=True)
    token = user_token(TOKEN, user.id, agent="shop", shared=["acme"])
    api.say("How long do returns take?", token=token)
    assert "14 days" in upstream.prompt and "asthma" not in upstream.prompt
    api.say("How long do returns take?", "OK.", "Thanks", memory={"agent": "other"})
    assert [message.agent for message in user.messages()] == ["shop"] * 2 + ["other"] * 4
    for beyond in ({"agent": "doctor"}, {"shared": ["payroll"]}):
        assert refusal(api.call("Hi", token=token, memory=beyond)) == (403, "forbidden")


@pytest.mark.parametrize("options", [{"memory": {"store": False}}, {"headers": {"X-Memory-Store": "false"}}])
def test_a_turn_can_recall_and_leave_no_trace(api, upstream, user, options):
    api.say("Hi", **options)
    assert user.id not in api.memory.users()
    user.remember("Is allergic to peanuts", pinned=True)
    before = user.revision()
    api.say("Just curious", **options)
    assert "peanuts" in upstream.prompt and "memory" not in upstream.requests[-1]
    assert (user.revision(), user.retrievals(), spent(user)) == (before, [], [])


def test_origins_rate_limits_and_revocation_apply(serve, upstream):
    site = "https://app.example"
    api = serve(upstream=Upstream(upstream.url), allowed_origins=[site], rate_limit=1)
    spent_token, revoked = (user_token(TOKEN, "alex") for _ in range(2))
    response = api.call("Hi", stream=True, token=spent_token, headers={"Origin": site})
    assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, site)
    with pytest.raises(openai.RateLimitError) as raised:
        api.client(spent_token).models.list()
    assert raised.value.response.headers["retry-after"] and refusal(raised.value.response)
    TokenRegistry(api.memory, TOKEN).revoke_all("alex")
    assert refusal(api.call("Hi", token=revoked)) == (401, "unauthorized")


def test_a_key_for_another_address_is_held_back(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Upstream.at("https://api.openai.com/v1/").api_key == KEY
    assert Upstream.at("http://127.0.0.1:1/v1").api_key is None
    monkeypatch.setenv("AGENT_MEMORY_UPSTREAM_KEY", "its-own")
    assert Upstream.at("http://127.0.0.1:1/v1").api_key == "its-own"
