"""Who may call the API, and from where."""

import time

import pytest
from fastapi import FastAPI

from agent_memory import ConfigurationError
from agent_memory.server import create_app, user_token
from agent_memory.testing import ScriptedLearner
from tests.helpers import eventually
from tests.server.helpers import TOKEN, bearer, events

SECRET = "the safe's code is 4711"
ABOUT_THE_CALLER = {("GET", "me"), ("GET", "users"), ("GET", "shared")}


def routes(api):
    paths = api.http.get("/openapi.json").json()["paths"]
    assert [path for path in paths if not path.startswith("/api/")] == ["/health"]
    return {(method.upper(), path[5:]) for path in paths if path != "/health" for method in paths[path]}


def stocked(owner):
    """Store the other memories that routes ask for by id, and return the ids."""
    _, reply = owner.add(["Hello", {"role": "assistant", "content": "Hi"}])
    knowledge, procedure = owner.add_knowledge("Ice melts"), owner.save_procedure("Coffee", ["Grind"])
    return {"reply": reply.id, "knowledge": knowledge.id, "procedure": procedure.id}


def good_requests(fact, reply="none", knowledge="none", procedure="none"):
    """A body and a query that each route accepts, with those that remove things last."""
    return {
        **{("GET", route): (None, {}) for route in ("status", "messages", "sessions", "short-term", "episodes")},
        **{("GET", route): (None, {}) for route in ("facts", "knowledge", "procedures", "entities", "relations")},
        **{("GET", route): (None, {}) for route in ("graph", "retrievals", "retrievals/top", "export")},
        **{("GET", route): (None, {}) for route in ("agents", "documents", "tokens")},
        **{("GET", route): (None, {}) for route in ("conversations", "facts/all", "overview", "overview/failing")},
        ("GET", "transcript"): (None, {"session": "default"}),
        ("GET", "reply/context"): (None, {"id": reply}),
        ("GET", "forget/preview"): (None, {"id": fact.id}),
        ("GET", "events"): (None, {"seconds": 0}),
        ("GET", "memory"): (None, {"id": fact.id}),
        ("GET", "facts/history"): (None, {"id": fact.id}),
        ("POST", "learn"): (None, {}),
        ("POST", "jobs/retry"): (None, {}),
        ("POST", "messages"): ({"messages": "Hello"}, {}),
        ("POST", "facts"): ({"text": "Likes tea"}, {}),
        ("POST", "withdraw"): ({"id": fact.id}, {}),
        ("GET", "withdrawn"): (None, {}),
        ("POST", "restore"): ({"id": fact.id}, {}),
        ("POST", "facts/pin"): ({"id": fact.id}, {}),
        ("POST", "facts/correct"): ({"id": fact.id, "text": "Changed"}, {}),
        ("POST", "facts/retract"): ({"id": fact.id}, {}),
        ("POST", "knowledge"): ({"text": "Water boils", "topic": "science"}, {}),
        ("POST", "knowledge/edit"): ({"id": knowledge, "topic": "science"}, {}),
        ("POST", "procedures/edit"): ({"id": procedure, "steps": ["Grind", "Pour"]}, {}),
        ("POST", "procedures"): ({"name": "Tea", "steps": ["Boil"]}, {}),
        ("GET", "procedure"): (None, {"name": "Tea"}),
        ("GET", "procedure/versions"): (None, {"name": "Tea"}),
        ("POST", "recall"): ({"query": "code"}, {}),
        ("POST", "context"): ({"query": "code"}, {}),
        ("POST", "chat/preview"): ({"text": "Hi"}, {}),
        ("POST", "chat"): ({"text": "Hi"}, {}),
        ("POST", "chat/stream"): ({"text": "Hi again"}, {}),
        ("POST", "import"): ([{"role": "user", "content": "Imported"}], {}),
        ("POST", "tokens"): (None, {}),
        ("POST", "tokens/revoke"): ({"token": user_token(TOKEN, "alex")}, {}),
        ("POST", "documents"): ({"key": "tea", "sections": [{"text": "Steep it."}]}, {}),
        ("POST", "documents/upload"): ("Any text.", {"name": "notes.txt"}),
        ("DELETE", "knowledge"): (None, {"key": "tea"}),
        ("PUT", "timezone"): ({"name": "Europe/Paris"}, {}),
        ("DELETE", "short-term"): (None, {}),
        ("DELETE", "memory"): (None, {"id": fact.id}),
        ("DELETE", "sessions"): (None, {"session": "default"}),
        ("DELETE", "users"): (None, {}),
    }


def test_every_data_route_refuses_no_token_and_another_users_but_takes_the_owners(serve, open_memory):
    model = ScriptedLearner()
    memory = open_memory(llm=model)
    api, alex = serve(memory), memory.user("alex")
    requests = good_requests(alex.remember(SECRET), **stocked(alex))
    assert requests.keys() | ABOUT_THE_CALLER == routes(api)
    before = alex.status()

    refused = {None: 401, "wrong": 401, user_token("another-main-token", "alex"): 401}
    refused |= {user_token(TOKEN, other): 403 for other in ("sam", "Alex", "alex ")}
    for (method, route), (body, query) in requests.items():
        for token, status in refused.items():
            response = api.send(method, route, body, token=token, **query)
            assert (route, response.status_code) == (route, status)
            assert SECRET not in response.text
    for method, route in ABOUT_THE_CALLER:
        assert api.send(method, route, token=None).status_code == 401
    assert (alex.status(), alex.retrievals(), model.calls) == (before, [], [])

    for (method, route), (body, query) in requests.items():
        token = TOKEN if route.startswith(("tokens", "overview")) else user_token(TOKEN, "alex")
        response = api.send(method, route, body, token=token, **query)
        assert response.is_success, (route, response.text)


def test_a_user_cannot_reach_anothers_memory_by_its_id(api, alex, memory):
    fact, (message,) = alex.remember(SECRET), alex.add(SECRET)
    memory.user("sam").add("Hello")
    sam = {"user": "sam", "token": user_token(TOKEN, "sam")}
    attempts = [
        api.send("GET", "memory", id=fact.id, **sam),
        api.send("GET", "facts/history", id=fact.id, **sam),
        api.send("GET", "messages", before=message.id, **sam),
        api.send("DELETE", "memory", id=message.id, **sam),
        api.send("POST", "facts/correct", {"id": fact.id, "text": "Mine now"}, **sam),
    ]
    assert {response.status_code for response in attempts} == {404}
    assert api.send("POST", "facts", {"text": "Mine", "sources": [message.id]}, **sam).status_code == 422
    assert alex.facts() == [fact]


def test_a_users_token_lists_only_that_user_and_makes_no_tokens(api, alex, memory):
    alex.add("Hello")
    memory.user("sam").add("Hello")
    token = api.post("tokens", user="sam")["token"]
    assert api.get("users")["items"] == ["alex", "sam"]
    assert api.get("users", token=token) == {"items": ["sam"], "total": 1, "next": None}
    assert api.get("me", token=token)["user"] == "sam"
    assert api.send("POST", "tokens", user="sam", token=token).status_code == 403


def test_a_users_token_works_on_every_server_with_the_same_main_token(api, serve, memory):
    token = api.post("tokens")["token"]
    assert serve(memory).send("GET", "status", token=token).status_code == 200
    assert serve(memory, token="rotated").send("GET", "status", token=token).status_code == 401


def test_the_tokens_that_release_0_1_issued_still_work(api):
    issued = {
        "alex": "user.YWxleA.0.FihRXyoVK7wM3XhOM508qMez0TJeYHFp2G9nbTk5wkw",
        "é/😀": "user.w6kv8J-YgA.4000000060.URMSCeTsi2hrQ1xidVHRVkIZvDOZBVARNoFTyMfptxE",
    }
    assert [api.get("me", token=token)["user"] for token in issued.values()] == list(issued)


def test_an_edited_token_opens_nothing(api):
    mine, theirs = user_token(TOKEN, "sam", ttl=60).split("."), user_token(TOKEN, "alex").split(".")
    edits = [[*theirs[:4], mine[4]], [*mine[:2], "0", *mine[3:]], [*mine[:3], theirs[3], mine[4]], [*mine[:3], mine[4]]]
    for parts, user in zip([theirs[:4], *edits], ["alex", "alex", "sam", "sam", "sam"], strict=True):
        assert api.send("GET", "status", token=".".join(parts), user=user).status_code == 401
    assert api.send("GET", "status", token=None, headers={"Authorization": b"Bearer \xe9"}).status_code == 401


def test_a_token_that_expires_ends_its_stream_of_events_too(api, monkeypatch):
    token, now = user_token(TOKEN, "alex", ttl=600), time.time
    with api.http.stream("GET", "/api/events", params={"user": "alex"}, headers=bearer(token)) as response:
        stream = events(response.iter_lines())
        assert next(stream)[0] == "status"
        monkeypatch.setattr(time, "time", lambda: now() + 602)
        assert list(stream) == []
    assert "expired" in api.send("GET", "status", token=token).json()["detail"]


def test_a_token_is_read_only_from_the_header(api):
    for name in ("token", "access_token"):
        assert api.http.get("/api/users", params={name: TOKEN}).status_code == 401
    assert api.http.get("/api/users", headers={"Cookie": f"token={TOKEN}"}).status_code == 401


@pytest.mark.parametrize("token", ["", "two words", "é", None, user_token(TOKEN, "alex")])
def test_there_is_no_server_without_a_usable_main_token(memory, token):
    with pytest.raises(ConfigurationError, match="token"):
        create_app(memory, token)


def test_other_sites_pages_are_refused_even_with_the_token(api):
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{api.port + 1}"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        for method in ("GET", "OPTIONS"):
            response = api.send(method, "users", headers=headers)
            assert (response.status_code, response.json()["error"]) == (403, "cross_origin")
            assert "access-control-allow-origin" not in response.headers
    assert api.send("GET", "users", headers={"Origin": api.url, "Sec-Fetch-Site": "same-origin"}).is_success


def test_the_server_answers_only_to_its_own_names(serve, memory):
    api = serve(memory, allowed_hosts=["Memory.example"])
    names = {"localhost:1": 200, "[::1]:1": 200, "memory.example": 200, "other.example": 400, "localhost.example": 400}
    for host, status in names.items():
        for path in ("/", "/api/users"):
            assert api.http.get(path, headers={"Host": host, **bearer(TOKEN)}).status_code == status


def test_a_query_that_could_name_two_users_is_refused(api):
    for query in ("user=sam&user=alex", "user=alex&%75ser=sam", "user=%FF"):
        assert api.http.get(f"/api/status?{query}", headers=bearer(user_token(TOKEN, "sam"))).status_code == 400


def test_every_response_forbids_other_hosts_frames_and_caching(api):
    for response in (api.http.get("/"), api.send("GET", "status"), api.send("GET", "status", token=None)):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert not any(loophole in policy for loophole in ("unsafe", "*", ":"))
        assert (response.headers["referrer-policy"], response.headers["cache-control"]) == ("no-referrer", "no-store")
    assert {api.http.get(path).status_code for path in ("/docs", "/redoc", "/%2e%2e/app.py")} == {404}


def test_the_app_keeps_its_guard_when_mounted_in_another(serve, memory):
    site = FastAPI()
    site.mount("/memory", create_app(memory, TOKEN))
    http = serve(app=site).http
    assert http.get("/memory/api/users").status_code == 401
    assert http.get("/memory/api/users", headers=bearer(TOKEN)).json()["total"] == 0


def test_a_crash_is_logged_without_what_the_user_said(api, memory, monkeypatch, caplog):
    def crash():
        raise RuntimeError(SECRET)

    monkeypatch.setattr(memory, "users", crash)
    response = api.send("GET", "users")
    assert (response.status_code, response.json()["error"]) == (500, "internal")
    eventually(lambda: "RuntimeError" in caplog.text)
    assert "in crash" in caplog.text
    assert SECRET not in caplog.text + response.text
