"""Agents, shared memories, filters and documents, through the API."""

import json

import pytest
from langchain_core.documents import Document

from agent_memory import LimitError
from agent_memory.server import user_token, watching
from agent_memory.storage import notes
from agent_memory.testing import ScriptedChatModel, ScriptedLearner
from tests.server.helpers import TOKEN, bearer, events
from tests.server.test_access import good_requests, stocked

ACME = {"user": None, "shared_memory": "acme"}
READS = {("GET", route) for route in ("facts", "facts/history", "knowledge", "documents", "procedures", "procedure")}
READS |= {("GET", route) for route in ("entities", "relations", "graph", "memory", "procedure/versions")}
READS |= {("POST", "recall"), ("POST", "context")}


def texts(found):
    return [each["text"] for each in (found["items"] if isinstance(found, dict) else found)]


def test_a_users_token_only_reads_a_shared_memory_and_the_main_one_has_every_route(serve, open_memory):
    memory = open_memory(llm=ScriptedLearner())
    api, acme = serve(memory), memory.shared("acme")
    requests = good_requests(acme.remember("Open on Sundays"), **stocked(acme))
    acme.save_procedure("Tea", ["Boil"])
    before, token = acme.status(), user_token(TOKEN, "alex", shared=["acme"])

    for (method, route), (body, query) in requests.items():
        response = api.send(method, route, body, token=token, **ACME, **query)
        assert (route, response.status_code) == (route, 200 if (method, route) in READS else 403)
    assert (acme.status(), acme.retrievals()) == (before, [])

    for (method, route), (body, query) in requests.items():
        response = api.send(method, route, body, **ACME, **query)
        assert response.is_success != route.startswith("tokens"), (route, response.text)
    assert memory.shared_names() == memory.users() == []


def test_a_token_cannot_tell_whether_a_shared_memory_that_it_was_not_given_exists(api, memory):
    fact, token = memory.shared("acme").remember("Open on Sundays"), user_token(TOKEN, "alex", shared=["empty"])
    for (method, route), (body, query) in good_requests(fact).items():
        for scope in (lambda name: {"shared": ["empty", name]}, lambda name: {**ACME, "shared_memory": name}):
            real, made_up = (api.send(method, route, body, token=token, **scope(n), **query) for n in ("acme", "none"))
            assert (real.status_code, real.text) == (403, made_up.text)
    assert api.get("shared", token=token)["items"] == ["empty"]
    assert api.get("shared")["items"] == ["acme"]


def test_a_token_cannot_leave_its_agent(api, memory):
    sales, token = memory.user("alex", agent="sales"), api.post("tokens", {"agent": "support"})["token"]
    fact = sales.remember("Can pay more")
    for (method, route), (body, query) in good_requests(fact).items():
        assert api.send(method, route, body, token=token, agent="sales", **query).status_code == 403
    assert api.send("GET", "facts", token=token, agent="").status_code == 422
    theirs = {"role": "user", "content": "Hello", "agent": "sales"}
    assert api.send("POST", "messages", {"messages": [theirs]}, token=token).status_code == 422
    assert api.send("POST", "facts", {"text": "Likes tea", "agent": "sales"}, token=token).status_code == 422
    api.post("messages", {"messages": [{**theirs, "agent": None}]}, token=token)
    for agent in ("sales", None):
        file = {"format": "agent-memory", "facts": [{"text": f"Imported for {agent}", "agent": agent}]}
        api.send("POST", "import", file, token=token)

    assert (sales.facts(), sales.messages()) == ([fact], [])
    assert api.get("agents", token=token)["items"] == ["support"]
    assert api.get("agents")["items"] == ["sales", "support"]
    assert api.get("me", token=token)["agent"] == "support"
    api.delete("users", token=token)
    assert (memory.user("alex").facts(), memory.user("alex").messages()) == ([fact], [])


def test_each_stream_of_events_has_its_own_agents_counts(api, memory, monkeypatch):
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.02)
    memory.user("alex", agent="sales").add("Hello")

    def listen(token, **query):
        return api.http.stream("GET", "/api/events", params=query or {"user": "alex"}, headers=bearer(token))

    bound = user_token(TOKEN, "alex", agent="support")
    with listen(TOKEN) as whole, listen(bound) as support, listen(TOKEN, shared_memory="alex") as shared:
        streams = [events(response.iter_lines()) for response in (whole, support, shared)]
        assert [next(stream)[1]["messages"] for stream in streams] == [1, 0, 0]
        memory.user("alex").add("Hello")
        memory.shared("alex").add(["One", "Two", "Three"], embed=False)
        assert [next(stream)[1]["messages"] for stream in streams] == [2, 1, 3]


@pytest.mark.parametrize("query", [{}, {"shared": "acme"}, {**ACME, "agent": "a"}, {**ACME, "user": "a"}])
def test_a_request_that_is_unclear_about_whose_memory_changes_nothing(api, memory, query):
    assert api.send("POST", "facts", {"text": "Likes tea"}, **{"user": None} | query).status_code == 422
    assert memory.users() == memory.shared_names() == []


def test_metadata_and_filters_reach_every_search(serve, open_memory):
    model = ScriptedChatModel()
    api = serve(memory := open_memory(llm=model))
    late = {"role": "user", "content": "My order is late.", "order": 7, "at": "2025-01-01T00:00:00Z"}
    api.post("messages", {"messages": [late], "session": "mail", "metadata": {"via": "email"}})
    api.post("messages", {"messages": "My order is broken.", "session": "call", "metadata": {"via": "phone"}})
    api.post("knowledge", {"text": "An order takes two days.", "topic": "post", "metadata": {"via": "web"}}, **ACME)
    api.post("procedures", {"name": "Trace an order", "steps": ["Ask"], "metadata": {"via": "desk"}})
    narrowed = [
        ({"where": {"order": {"$gt": 5}}}, {"email"}),
        ({"session": "call"}, {"phone"}),
        ({"until": "2025-06-01T00:00:00Z"}, {"email"}),
        ({"since": "2025-06-01T00:00:00Z", "roles": ["user"]}, {"phone"}),
        ({"kinds": ["procedure"]}, {"desk"}),
        ({"topic": "post"}, {"web"}),
    ]
    for filters, expected in narrowed:
        body = {"query": "my order", "store": False, **filters}
        context = api.post("context", body, shared="acme")
        for hits in (api.post("recall", body, shared="acme"), context["hits"] + context["dropped"]):
            assert {hit["metadata"]["via"] for hit in hits} == expected

    before = (alex := memory.user("alex")).messages()
    for route in ("chat", "chat/stream"):
        api.send("POST", route, {"text": "Where is my order?", "store": False, "where": {"via": "email"}})
        assert "is late" in model.calls[-1][0].text and "broken" not in model.calls[-1][0].text
    assert (alex.messages(), alex.retrievals(), len(model.calls)) == (before, [], 2)
    assert api.send("POST", "chat", {"text": "Hi", "store": "no"}).status_code == 422
    api.post("chat", {"text": "Hi", "metadata": {"via": "app"}})
    assert [message.metadata for message in alex.messages("default")] == 2 * [{"via": "app"}]


def upload(api, content, name="handbook.md", **options):
    return api.send("POST", "documents/upload", content=content, name=name, **ACME, **options)


def test_an_uploaded_file_replaces_its_earlier_version_and_can_be_forgotten(api):
    about = json.dumps({"region": "eu"})
    for days in (14, 30):
        done = upload(api, f"# Returns\n\n{days} days.\n\n# Post\n\nFree.".encode("utf-16"), metadata=about)
        assert done.json() == {"key": "handbook.md", "sections": 2, "warnings": []}
    sections = api.get("knowledge", key="handbook.md", **ACME)
    assert texts(sections) == ["30 days.", "Free."]
    assert sections["items"][0]["metadata"] == {"heading": "Returns", "region": "eu", "source": "handbook.md"}
    [hit] = api.post("recall", {"query": "returns", "k": 1}, token=user_token(TOKEN, "alex", shared=["acme"]))
    assert (hit["shared"], hit["source"]) == ("acme", "handbook.md")

    refused = [upload(api, b""), upload(api, b"%PDF-1.4 broken"), upload(api, b"Hi", metadata="[1]")]
    refused += [upload(api, b"Hi", metadata="{"), upload(api, b"Hi", headers={"Content-Type": "multipart/form-data"})]
    assert [response.status_code for response in refused] == 5 * [422]
    assert len(api.delete("knowledge", key="handbook.md", dry_run=True, **ACME)["knowledge"]) == 2
    assert api.get("knowledge", key="handbook.md", **ACME) == sections
    api.delete("knowledge", key="handbook.md", **ACME)
    assert api.get("documents", **ACME) == {"items": [], "total": 0, "next": None}


@pytest.mark.parametrize("backend", ["embedded", "servers"])
def test_a_page_of_a_handbook_reads_only_its_own_sections(serve, open_memory, request, backend, monkeypatch):
    memory = open_memory(**({"storage": request.getfixturevalue("servers")} if backend == "servers" else {}))
    api, rules = serve(memory), [f"Rule {n}" for n in range(25)]
    for version in (rules[5:], rules):
        api.post("documents", {"key": "rules", "topic": "law", "sections": [{"text": t} for t in version]}, **ACME)
    memory.shared("acme").add_knowledge([Document("Free.", metadata={"source": "post"}), Document("No key.")])
    read, real = [], notes._note
    monkeypatch.setattr(notes, "_note", lambda row: read.append(row) or real(row))

    page = api.get("knowledge", key="rules", offset=3, limit=4, **ACME)
    assert (texts(page), page["total"], page["next"], len(read)) == (rules[3:7], 25, 7, 4)
    assert texts(api.get("knowledge", limit=2, **ACME)) == ["No key.", "Free."]
    pages = [api.get("knowledge", topic="law", offset=offset, limit=20, **ACME) for offset in (0, 20, 10**30)]
    assert sorted(text for page in pages for text in texts(page)) == sorted(rules)
    listed = api.get("documents", **ACME)["items"]
    assert [(each["key"], each["sections"], each["topic"]) for each in listed] == [
        ("post", 1, None),
        ("rules", 25, "law"),
    ]


def test_a_token_too_long_for_a_header_is_not_made():
    with pytest.raises(LimitError, match="fewer shared"):
        user_token(TOKEN, "alex", shared=[str(n) * 200 for n in range(50)])


def test_the_openapi_document_has_plain_names_and_says_that_responses_are_whole(api):
    document = api.http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert [name for name in schemas if not name.isalpha()] == []
    assert "metadata" in schemas["Hit"]["required"] and schemas["NewMessage"]["required"] == ["role"]
    names = [operation["operationId"] for path in document["paths"].values() for operation in path.values()]
    assert len(names) == len(set(names))


def test_a_users_token_is_not_told_where_a_file_is_on_the_server(api, memory, tmp_path):
    (file := tmp_path / "returns.md").write_text("Returns take 14 days.")
    memory.shared("acme").add_files(file)
    token, [text] = user_token(TOKEN, "alex", shared=["acme"]), memory.shared("acme").knowledge()
    for route, query in (("knowledge", {}), ("documents", {}), ("memory", {"id": text.id})):
        assert str(tmp_path) in str(api.get(route, **query, **ACME))
        assert str(tmp_path) not in (shown := str(api.get(route, token=token, **query, **ACME)))
        assert "returns.md" in shown
