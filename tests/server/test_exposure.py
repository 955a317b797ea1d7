"""What a server that faces browsers needs: allowed origins, tokens that can be revoked, and rate limits."""

import asyncio
import json
import time
from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from agent_memory import ConfigurationError, StorageError
from agent_memory.cli import commands
from agent_memory.server import create_app, user_token, watching
from agent_memory.server.registry import TokenRegistry
from agent_memory.storage.embedded import Embedded
from agent_memory.testing import ScriptedChatModel
from agent_memory.transfer import move
from tests.helpers import eventually, files_with
from tests.server.helpers import TOKEN, bearer, events

APP = "https://app.example"
FROM_APP = {"Origin": APP, "Sec-Fetch-Site": "cross-site"}
RELEASED = "user.YWxleA.0.FihRXyoVK7wM3XhOM508qMez0TJeYHFp2G9nbTk5wkw"
"""For alex, from release 0.1."""


def work(api, *tokens):
    return [api.send("GET", "me", token=token).status_code == 200 for token in tokens]


def test_an_allowed_origin_can_read_preflights_streams_and_errors(serve, open_memory):
    api = serve(open_memory(llm=ScriptedChatModel()), allowed_origins=["HTTPS://App.example:443/"], rate_limit=1)
    asking = {"Access-Control-Request-Method": "DELETE", "Access-Control-Request-Headers": "authorization, x-own"}
    preflight = api.send("OPTIONS", "users", token=None, headers=FROM_APP | asking)
    assert preflight.headers["access-control-allow-headers"] == "authorization, x-own"
    assert "DELETE" in preflight.headers["access-control-allow-methods"]
    responses = [
        preflight,
        api.send("GET", "events", seconds=0, headers=FROM_APP),
        api.send("POST", "chat/stream", {"text": "Hi"}, headers=FROM_APP),
        api.send("GET", "status", token=None, headers=FROM_APP),
        api.send("GET", "status", token=RELEASED, user="sam", headers=FROM_APP),
        api.send("GET", "nowhere", headers=FROM_APP),
        api.send("POST", "facts", {}, headers=FROM_APP),
        api.send("GET", "status", token=RELEASED, headers=FROM_APP),
    ]
    assert [response.status_code for response in responses] == [200, 200, 200, 401, 403, 404, 422, 429]
    for response in responses:
        assert response.headers["access-control-allow-origin"] == APP
        assert "access-control-allow-credentials" not in response.headers
    assert "Retry-After" in responses[-1].headers["access-control-expose-headers"]

    for origin in ("http://app.example", f"{APP}:8443", f"{APP}.example", "null"):
        for method, more in (("GET", {}), ("OPTIONS", asking)):
            response = api.send(method, "status", headers={"Origin": origin, **more})
            assert response.status_code == 403 and "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("origin", ["*", "null", "app.example", "https://*.example", "https://app.example/chat"])
def test_what_is_not_an_origin_is_refused_at_the_start(memory, origin):
    with pytest.raises(ConfigurationError, match="not an origin"):
        create_app(memory, TOKEN, allowed_origins=[origin])


@pytest.mark.parametrize("backend", ["embedded", "servers"])
def test_a_revocation_holds_on_every_worker_and_ends_streams(serve, open_memory, request, backend, monkeypatch):
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.02)
    options = {"storage": request.getfixturevalue("servers")} if backend == "servers" else {}
    staff, worker = serve(open_memory(**options)), serve(open_memory(**options))
    phone, laptop = (staff.post("tokens", body) for body in ({"agent": "support", "shared": ["acme"]}, {"ttl": 600}))
    sams, unused, leaked = (user_token(TOKEN, user) for user in ("sam", "alex", "alex"))
    assert staff.get("tokens")["items"] == [laptop["info"], phone["info"]]
    assert (phone["info"]["agent"], phone["info"]["shared"]) == ("support", ["acme"])
    assert work(worker, RELEASED, sams) == [True, True] and staff.get("tokens", limit=1)["total"] == 3

    with ExitStack() as stack:
        opened = (
            worker.http.stream("GET", "/api/events?user=alex", headers=bearer(t["token"])) for t in (phone, laptop)
        )
        on_phone, on_laptop = (events(stack.enter_context(each).iter_lines()) for each in opened)
        assert next(on_phone)[0] == next(on_laptop)[0] == "status"
        assert staff.send("POST", "tokens/revoke", {"id": phone["info"]["id"]}, user="sam").status_code == 404
        staff.send("POST", "tokens/revoke", {"id": phone["info"]["id"]}).raise_for_status()
        staff.send("POST", "tokens/revoke", {"token": leaked}).raise_for_status()
        assert work(worker, phone["token"], leaked, laptop["token"], RELEASED) == [False, False, True, True]
        staff.post("messages", {"messages": "Hello"})
        assert list(on_phone) == [] and next(on_laptop)[0] == "status"
        staff.send("POST", "tokens/revoke", {"all": True}).raise_for_status()
        assert {name for name, _ in on_laptop} <= {"status"}

    staff.delete("users")
    assert staff.get("tokens")["items"] == []
    restarted, later = serve(open_memory(**options)), user_token(TOKEN, "alex")
    assert work(restarted, phone["token"], laptop["token"], RELEASED, unused) == 4 * [False]
    assert work(restarted, sams, later, staff.post("tokens")["token"]) == 3 * [True]
    assert "revoked" in restarted.send("GET", "status", token=unused).json()["detail"]


def test_another_spelling_of_a_revoked_token_is_revoked_too(api):
    assert work(api, respelt := f"{RELEASED[:-1]}x") == [True]
    api.send("POST", "tokens/revoke", {"token": RELEASED}).raise_for_status()
    assert work(api, respelt) == [False]


def test_an_unclear_revocation_revokes_nothing(api):
    for body in ({}, {"all": False}, {"all": "yes"}, {"all": True, "id": "1"}, {"token": TOKEN}, {"token": "é"}):
        assert api.send("POST", "tokens/revoke", body).status_code == 422
    assert api.send("POST", "tokens/revoke", {"all": True}, token=RELEASED).status_code == 403
    assert work(api, RELEASED) == [True]


def test_the_list_has_no_expired_token_nor_an_old_main_tokens_and_the_store_has_no_token(api, serve, memory, path):
    api.post("tokens", {"ttl": 0.001})
    lasting = api.post("tokens")
    assert serve(memory, token="rotated").get("tokens", token="rotated")["items"] == []
    eventually(lambda: api.get("tokens")["items"] == [lasting["info"]])
    assert not any(files_with(path, text) for text in (lasting["token"].rpartition(".")[2], TOKEN, "alex"))


def test_a_token_is_not_let_in_while_revocations_cannot_be_read(api, monkeypatch):
    def fail(_):
        raise StorageError("The disk failed.")

    monkeypatch.setattr(Embedded, "changing_tokens", fail)
    assert work(api, RELEASED) == [True]
    monkeypatch.setattr(Embedded, "tokens", fail)
    assert api.send("GET", "me", token=RELEASED).status_code == 503


def test_a_backup_and_a_move_keep_revocations(memory, open_memory, serve, path, tmp_path, servers):
    memory.user("alex").add("Hello")
    TokenRegistry(memory, TOKEN).revoke_all("alex")
    move(path, servers)
    for copy in (open_memory(memory.backup(tmp_path / "backup")), open_memory(storage=servers)):
        assert work(serve(copy), RELEASED, user_token(TOKEN, "alex")) == [False, True]


def test_the_command_makes_lists_and_revokes_tokens(api, alex, path):
    def run(*arguments, stdin=None):
        variables = {"AGENT_MEMORY_TOKEN": TOKEN, "AGENT_MEMORY_PATH": str(path)}
        return CliRunner().invoke(commands(), [*arguments, "--user", "alex"], input=stdin, env=variables)

    offline = run("token").stdout.strip()
    assert not path.exists() and "holds no store" in str(run("revoke", "--all").exception)
    alex.add("Hello")
    made = run("token", "--agent", "support", "--shared", "acme", "--shared", "eu", "--days", "1").stdout.strip()
    [listed] = json.loads(run("tokens", "--json").stdout)
    assert (listed["agent"], listed["shared"]) == ("support", ["acme", "eu"]) and listed["id"] in run("tokens").stdout
    assert "Nothing was revoked" in str(run("revoke").exception)
    assert run("revoke", listed["id"]).exit_code == 0
    assert work(api, made, offline, RELEASED) == [False, True, True]
    assert run("revoke", "-", stdin=f"{offline}\n").exit_code == 0
    assert work(api, offline, RELEASED) == [False, True]
    assert json.loads(run("revoke", "--all", "--json").stdout) == {"live": 0}
    assert work(api, RELEASED) == [False]


def test_a_token_over_its_rate_is_told_how_long_to_wait_and_delays_no_other(serve, memory, monkeypatch):
    api, now = serve(memory, rate_limit=3, main_rate_limit=5), time.monotonic()
    monkeypatch.setattr("throttled.utils.now_mono_f", lambda: now)
    monkeypatch.setattr("agent_memory.server.throttle._HELD_SECONDS", 0)
    assert work(api, *3 * [RELEASED]) == 3 * [True]
    refused = api.send("POST", "facts", {"text": "Likes tea"}, token=RELEASED)
    assert (refused.status_code, refused.json()["error"], memory.users()) == (429, "rate_limited", [])
    assert work(api, user_token(TOKEN, "alex"), *6 * [TOKEN]) == 6 * [True] + [False]
    assert api.http.get("/health").is_success
    wait = int(refused.headers["retry-after"])
    assert 20 <= wait <= 21
    now += wait + 0.01
    assert work(api, RELEASED, RELEASED) == [True, False]


def test_a_refusal_is_held_back_while_other_tokens_are_served(serve, memory, monkeypatch):
    api, meanwhile = serve(memory, rate_limit=1), []

    async def sleep(seconds):
        meanwhile.append((seconds, await asyncio.to_thread(work, api, user_token(TOKEN, "alex"))))

    monkeypatch.setattr("agent_memory.server.throttle.sleep", sleep)
    assert (work(api, RELEASED, RELEASED), meanwhile) == ([True, False], [(1, [True])])
