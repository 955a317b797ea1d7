"""The routes that the dashboard's staff screens need."""

import io
import json
import zipfile
from urllib.parse import urlsplit

import chromadb
import psycopg

from agent_memory import ChatSettings
from agent_memory.operations import retries
from agent_memory.server import problems, user_token
from agent_memory.testing import ScriptedChatModel, ScriptedLearner
from tests.server.helpers import TOKEN, bearer, events, related, take_in

JSON = {"Content-Type": "application/json"}


def test_a_conversation_is_found_read_and_explained(serve, open_memory):
    api = serve(open_memory(llm=ScriptedChatModel()))
    api.post("facts", {"text": "Is allergic to peanuts", "pinned": True})
    turn = {"text": "Any snack ideas?", "session": "food"}
    preview = api.post("chat/preview", turn)
    reply = api.post("chat", turn)
    assert preview["context"]["text"] == reply["context"]["text"] and "recipe" not in reply["context"]
    assert api.get("retrievals")["total"] == 1 and "Recipe" not in api.http.get("/openapi.json").text
    assert api.get("reply/context", id=reply["id"])["context"]["text"] == reply["context"]["text"]
    api.post("messages", {"messages": "Hello"})
    first = api.get("conversations", limit=1)
    assert [each["session"] for each in api.get("conversations", before=first["next"])["items"]] == ["food"]
    [found] = api.get("conversations", contains="SNACK")["items"]
    page = api.get("transcript", around=found["match"]["id"])
    assert [each["content"] for each in page["messages"]] == ["Any snack ideas?", "OK."]
    assert api.get("forget/preview", session="food")["messages"] == page["messages"]


def test_paging_messages_goes_on_when_the_last_one_shown_is_forgotten(api, alex):
    said = [alex.add(text)[0] for text in ("one", "two", "three")]
    page = api.get("messages", limit=2)
    assert api.get("messages", before=said[1].id)["items"][0]["content"] == "one"
    alex.forget(said[1].id)
    assert [each["content"] for each in api.get("messages", before=page["next"])["items"]] == ["one"]


def test_a_preview_is_whole_or_cut_with_pinned_facts_first_and_shows_a_user_no_path(api, alex, tmp_path):
    alex.add([f"Remark {number}" for number in range(5)])
    alex.remember("Likes tea")
    alex.remember("Is allergic to peanuts", pinned=True)
    (tmp_path / "notes.txt").write_text("We open at nine.")
    alex.add_files(tmp_path / "notes.txt")
    whole, pages = api.get("forget/preview"), [api.get("forget/preview", limit=2, offset=n) for n in (0, 2, 4)]
    assert [fact["text"] for fact in whole["facts"]] == ["Is allergic to peanuts", "Likes tea"]
    assert [len(page["messages"]) for page in pages] == [2, 2, 1]
    for name, total in pages[-1]["totals"].items():
        assert [each for page in pages for each in page[name]] == whole[name] and len(whole[name]) == total

    token, [text] = user_token(TOKEN, "alex"), whole["knowledge"]
    assert api.get("forget/preview", token=token)["knowledge"][0]["key"] == "notes.txt" != text["key"]
    assert api.post("knowledge/edit", {"id": text["id"], "topic": "hours"}, token=token)["key"] == "notes.txt"
    as_shown = {"token": token, "key": "notes.txt"}
    assert api.get("knowledge", **as_shown)["total"] == 1
    assert api.get("forget/preview", **as_shown)["totals"]["knowledge"] == 1
    assert api.delete("knowledge", **as_shown)["knowledge"] == [text["id"]]


def test_a_retry_runs_one_users_failing_work_even_after_it_was_given_up(serve, open_memory):
    memory = open_memory(llm=(model := ScriptedChatModel([RuntimeError("The provider is down")])))
    for user in map(memory.user, ("alex", "sam")):
        user.add([f"Remark {number}. " + "So it goes. " * 40 for number in range(12)], learn=False)
        user.summarise("default")
    memory.flush()
    api = serve(memory)
    for _ in range(retries.ATTEMPTS - 1):
        [job] = api.post("jobs/retry")["jobs"]
    assert (job["attempts"], job["retry_at"]) == (retries.ATTEMPTS, None)
    assert serve(open_memory()).send("POST", "jobs/retry").json()["error"] == "not_configured"
    model.replies = ["They made remarks."]
    assert api.post("jobs/retry")["jobs"] == []
    assert api.get("short-term")["summary"] == "They made remarks."
    assert [job.attempts for job in memory.user("sam").status().jobs] == [1]


def test_a_retry_learns_from_the_messages_that_learning_failed_on(serve, open_memory):
    failing = open_memory(llm=ScriptedChatModel("Not what was asked for."))
    failing.user("alex").add("I live in Denver.", learn=True)
    failing.flush()
    api = serve(open_memory(llm=ScriptedLearner([{"quote": "I live in Denver", "text": "Lives in Denver"}])))
    assert api.get("status")["failed"] == 1
    assert [api.post("jobs/retry")[name] for name in ("failed", "facts")] == [0, 1]


def test_a_part_of_a_large_graph_shows_no_related_entity_as_if_it_stood_alone(api, alex, tmp_path):
    take_in(alex, tmp_path, facts=[related(f"Person {n % 4}", "visited", f"Place {n}") for n in range(12)])
    graph = api.get("graph", limit=5)
    ends = {relation[end] for relation in graph["relations"] for end in ("subject", "object")}
    assert {entity["name"] for entity in graph["entities"]} == ends and len(ends) == 5


def test_edits_change_only_what_is_sent(api, alex):
    text, steps = alex.add_knowledge("Old", topic="Terms", source="wiki"), alex.save_procedure("Ship", ["Pack"])
    edited = api.post("knowledge/edit", {"id": text.id, "text": "New", "source": None})
    assert (edited["text"], edited["topic"], edited["source"]) == ("New", "Terms", None)
    assert api.send("POST", "knowledge/edit", {"id": edited["id"], "text": None}).status_code == 422
    assert api.post("procedures/edit", {"id": steps.id, "description": "Fast"})["steps"] == ["Pack"]
    assert api.send("POST", "procedures/edit", {"id": steps.id, "steps": ["Post"]}).status_code == 409
    assert [each["version"] for each in api.get("procedure/versions", name="ship")["items"]] == [2, 1]
    fact = alex.retract(alex.remember("Drives a Volvo").id)
    assert api.get("facts/all", state="ended", contains="volvo ")["total"] == 1
    assert [api.get("memory", id=fact.id)[name] for name in ("state", "origin")] == ["ended", "stored directly"]


def test_names_are_found_whatever_their_case_or_the_spaces_around_them(api, alex, memory, tmp_path):
    alone = {"text": "Knows Omar", "entities": [{"name": "Omar"}]}
    take_in(alex, tmp_path, facts=[related("user", "knows", "Priya Nair"), alone])
    assert [api.get("graph", entity=name)["focus"] for name in ("priya ", "OMAR", "x")] == ["Priya Nair", "Omar", None]
    assert [each["name"] for each in api.get("graph", entity="omar")["entities"]] == ["Omar"]
    assert api.get("entities", contains="NAIR")["total"] == 1
    memory.user("aalex").add("Hello")
    assert api.get("users", contains="alex ")["items"] == ["alex", "aalex"]
    assert memory.users() == ["aalex", "alex"]


def test_an_export_past_the_limit_on_other_bodies_goes_back_in(api, alex, memory, monkeypatch):
    monkeypatch.setattr(problems, "MAX_BODY_BYTES", 1000)
    monkeypatch.setattr(problems, "MAX_USER_IMPORT_BYTES", 2000)
    alex.add([f"Message {n}" for n in range(30)])
    export, token = api.send("GET", "export").content, user_token(TOKEN, "sam")
    for body in (export, iter([export])):
        assert api.send("POST", "import", content=body, headers=JSON, user="sam", token=token).status_code == 413
    assert api.post("import", content=iter([export]), headers=JSON, user="sam")["added"] == {"message": 30}
    assert memory.user("sam").messages() == alex.messages()


def test_only_the_main_token_imports_a_zip(api, alex):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("chat.json", json.dumps([{"role": "user", "content": "Hello"}]))
    for kind in ("application/zip", "application/json"):
        sent = {"content": packed.getvalue(), "headers": {"Content-Type": kind}}
        assert api.send("POST", "import", token=user_token(TOKEN, "alex"), **sent).status_code in (400, 422)
    assert api.post("import", content=packed.getvalue(), headers={"Content-Type": "application/zip"})["added"] == {
        "message": 1
    }


def test_staff_see_costs_and_whose_work_is_failing_without_reading_every_user(serve, open_memory, monkeypatch):
    model = ScriptedChatModel(["OK."])
    memory = open_memory(llm=model, chat=ChatSettings(buffer_tokens=30))
    for name in "abcd":
        memory.user(name).add([f"A long message about topic number {n} of many." for n in range(4)])
    memory.user("b").record_usage("chat", 7, 3)
    memory.user("c").summarise()
    model.replies = [ConnectionError()]
    assert memory.flush()
    api, database, read = serve(memory), memory._store.database, set()
    run = database.run
    monkeypatch.setattr(database, "run", lambda key, *more, **named: read.add(key) or run(key, *more, **named))
    page = api.get("overview", limit=1, offset=1)
    assert (page["total"], page["items"][0]["total"]) == (4, {"calls": 1, "input_tokens": 7, "output_tokens": 3})
    [failing] = api.get("overview/failing")["items"]
    assert (failing["name"], failing["jobs"][0]["job"], len(read)) == ("c", "summary", 2)
    assert api.send("GET", "overview", token=user_token(TOKEN, "alex")).status_code == 403
    model.replies = ["A summary."]
    assert not memory.flush() and api.get("overview/failing")["items"] == []
    assert memory._store.backend.due("failing", None) == {}


def test_an_open_view_is_told_when_text_is_removed(api, alex):
    first, second = (alex.remember(text) for text in ("Likes tea", "Likes chess"))
    steps = [lambda: alex.add("Hi"), lambda: alex.forget(first.id), lambda: alex.withdraw(second.id), alex.erase]
    told = []
    with api.http.stream("GET", "/api/events?user=alex", headers=bearer(TOKEN)) as response:
        for name, data in events(response.iter_lines()):
            if name == "removed":
                told.append((len(steps), data["erased"]))
            elif data["revision"] == alex.revision():
                if not steps:
                    break
                steps.pop(0)()
    assert told == [(2, False), (1, False), (0, True)]


def test_forget_export_and_erase_reach_postgresql_and_the_chroma_server(serve, open_memory, servers, chroma):
    memory = open_memory(storage=servers, llm=ScriptedLearner())
    api = serve(memory)

    def held():
        """Return all that the two servers hold, as text."""
        assert not memory.flush()
        with psycopg.connect(servers.database_url) as database:
            listed = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'agent_memory'").fetchall()
            rows = [database.execute(f'SELECT * FROM agent_memory."{name}"').fetchall() for (name,) in listed]
        return repr(rows), repr([each.get() for each in client.list_collections()])

    address = urlsplit(chroma.url)
    client = chromadb.HttpClient(address.hostname, address.port, settings=chromadb.Settings(anonymized_telemetry=False))
    [message] = api.post("messages", {"messages": "I keep a quokka.", "session": "pets"})
    pet = api.post("facts", {"text": "Keeps a quokka", "sources": [message["id"]], "pinned": True})
    hobby = api.post("facts", {"text": "Plays the theremin"})
    other = api.post("facts", {"text": "Grows medlars"}, user="sam")
    reply = api.post("chat", {"text": "Any pets?"})
    rows, collections = held()
    assert "quokka" in rows and all(each["id"] in collections for each in (pet, hobby, other))

    assert [each["text"] for each in api.get("forget/preview", id=message["id"])["facts"]] == ["Keeps a quokka"]
    assert api.delete("memory", id=message["id"])["facts"] == [pet["id"]]
    rows, collections = held()
    assert "quokka" not in rows + collections and pet["id"] not in collections and hobby["id"] in collections
    export = api.get("export")
    assert "theremin" in repr(export) and "quokka" not in repr([export, api.get("reply/context", id=reply["id"])])

    api.delete("users")
    rows, collections = held()
    assert not any(gone in rows + collections for gone in ("theremin", "Any pets", "alex", hobby["id"]))
    assert "medlars" in rows and other["id"] in collections and api.get("users")["items"] == ["sam"]
    assert api.post("import", export)["added"] == {"message": 2, "fact": 1}
    assert api.post("recall", {"query": "theremin"})[0]["id"] == hobby["id"]
