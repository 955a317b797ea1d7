"""Agents, shared memories, documents and metadata, through exports and the upkeep of a store."""

import json
import shutil
from dataclasses import replace

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, messages_to_dict

from agent_memory import ChatSettings, InvalidInputError, LearningSettings, Memory, transfer
from agent_memory.testing import FakeEmbeddings, ScriptedLearner
from tests.transfer import samples
from tests.transfer.samples import edit, everything, files, reasons, texts, write

LEARNED = [
    {"quote": "I owe the bank", "text": "Owes the bank", "kind": "lasting"},
    {"quote": "I sold the Volvo", "ends": "Drives a Volvo"},
]
SHORT = ChatSettings(buffer_tokens=60)
AGENTS = (None, "support", "sales")


def handles(memory):
    return [memory.user("alex", agent=agent) for agent in AGENTS]


def seen(user):
    return everything(user) | {"procedures": user.procedures()}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("shop"), ScriptedLearner(LEARNED)
    with Memory(folder, llm=model, embeddings=FakeEmbeddings(), background=False, chat=SHORT) as memory:
        fill(memory)
    return folder


@pytest.fixture
def shop(filled, open_memory, path):
    return open_memory(shutil.copytree(filled, path), chat=SHORT)


def fill(memory):
    alex, support, _ = handles(memory)
    alex.remember("Drives a Volvo", at="2020-01-01T00:00:00Z")
    memory.shared("acme").add_knowledge("Handbook: returns take 14 days.", key="returns", metadata={"region": "eu"})
    for user in handles(memory):
        word = f"of-{user.agent or 'all'}"
        about = {"by": word}
        user.remember(f"Lives in {word}", key="home", metadata=about)
        user.remember("Likes tea")
        user.add_knowledge([Document(f"Part {n} {word}") for n in (1, 2)], key="notes", metadata=about)
        user.save_procedure("refund", [word], metadata=about)
        user.items.put(("prefs",), "theme", about)
        user.forget(user.remember(f"Gone {word}").id)
        for turn in range(4):
            user.chat(f"This is the small talk {word}, number {turn}.", metadata=about)
    support.chat("I sold the Volvo. I owe the bank.")
    assert not memory.flush() and not support.learn().pending
    assert "Drives a Volvo" in texts(alex.facts(as_of="2021-01-01T00:00:00Z"))
    assert "Drives a Volvo" not in texts(support.facts()) and support.short_term().summary


@pytest.fixture
def other(open_memory, tmp_path):
    return open_memory(tmp_path / "other", chat=SHORT)


def test_each_agent_gets_back_what_it_had(shop, other, out, tmp_path):
    alex = shop.user("alex", shared=["acme"])
    assert not other.user("alex").import_from(alex.export(out)).skipped
    assert list(map(seen, handles(other))) == list(map(seen, handles(shop)))
    assert files(other.user("alex").export(tmp_path / "again")) == files(out)
    assert b"Handbook" not in b"".join(files(out).values())
    again = alex.import_from(out)
    assert not (again.added or again.updated or again.skipped)


def test_an_agent_exports_what_it_sees_and_gets_it_back(shop, other, out):
    alex, support, sales = handles(shop)
    written = b"".join(files(support.export(out)).values()).decode()
    hidden = [
        m.id for m in (*alex.messages(), *alex.facts(), *alex.knowledge(), *alex.items.list()) if m.agent == "sales"
    ]
    assert "sales" not in written and not [name for name in hidden if name in written]
    assert json.loads((out / "agent-memory.json").read_text())["forgotten"] == []
    with pytest.raises(InvalidInputError, match="another agent"):
        sales.export(out)

    other.user("alex").import_from(out)
    assert seen(other.user("alex", agent="support")) == seen(support)
    heir = other.user("kim", agent="billing")
    heir.import_from(out)
    assert texts(heir.facts()) == texts(support.facts())
    assert texts(heir.knowledge()) == ["Part 1 of-support", "Part 2 of-support"]
    assert [item.value for item in heir.items.list()] == [{"by": "of-support"}]
    assert heir.procedure("refund").steps == ("of-support",)
    assert heir.short_term().summary == support.short_term().summary
    stranger = other.user("kim", agent="sales")
    assert not (stranger.messages() or stranger.facts() or stranger.knowledge() or stranger.items.list())


def test_an_agent_gets_back_what_it_saw_when_the_common_versions_are_the_later_ones(memory, other, out):
    alex, support, _ = handles(memory)
    for user, word in ((support, "own"), (alex, "common")):
        user.items.put(("prefs",), "theme", {"by": word})
        user.remember(f"Lives in {word}", key="home")
        user.add_knowledge(word, key="notes")
        user.save_procedure("refund", [word])
    heir = other.user("kim", agent="billing")
    heir.import_from(support.export(out))
    assert heir.items.get(("prefs",), "theme").value == {"by": "own"}
    assert (texts(heir.facts()), heir.procedure("refund").steps) == (["Lives in common"], ("common",))
    assert "common" in texts(heir.knowledge())


def test_a_common_fact_does_not_show_another_agents_message(open_memory, out):
    _, support, sales = handles(open_memory(llm=ScriptedLearner(LEARNED), learning=LearningSettings(common_facts=True)))
    support.add({"id": "ticket-7", "role": "user", "content": "I owe the bank"})
    support.learn()
    written = b"".join(files(sales.export(out)).values())
    assert b"Owes the bank" in written and b"ticket-7" not in written and b"I owe" not in written


@pytest.mark.parametrize("relabelled", [False, True])
def test_an_agents_import_changes_nothing_of_the_others(shop, tmp_path, relabelled):
    alex, support, sales = handles(shop)
    path, before = alex.export(tmp_path / "all.json"), seen(sales)
    path.write_text(path.read_text().replace("of-all", "edited").replace("of-sales", "edited"))

    def change(export):
        export["timezone"] = "Asia/Tokyo"
        export["summaries"] = [summary for summary in export["summaries"] if summary.get("agent") != "sales"]
        export["items"] = [item for item in export["items"] if item["agent"]]
        for entry in (entry for name in ("facts", "knowledge", "procedures", "messages") for entry in export[name]):
            if relabelled and entry.get("agent") == "sales":
                entry["agent"] = "support"
        export["facts"].append({"text": "Has a cat"})

    report = support.import_from(edit(path, change))
    assert report.added == {"fact": 1} and not report.updated
    assert seen(sales) == before and "edited" not in repr(seen(alex))
    assert "common to all agents" in reasons(report) and "of-sales" not in repr(report)
    assert [fact.agent for fact in alex.facts() if fact.text == "Has a cat"] == ["support"]


OTHER_TOOLS = {
    "chatgpt": [samples.chatgpt()],
    "mem0": [samples.mem0(agent_id="travel")],
    "undated": [{"role": "user", "content": "Hello"}],
    "numbered": [{"id": 1, "role": "user", "content": "Hello", "timestamp": samples.T0}],
    "by hand": {"format": "agent-memory", "facts": [{"text": "Has a cat"}]},
}


@pytest.mark.parametrize("shape", OTHER_TOOLS)
def test_two_agents_import_one_file_alike(memory, tmp_path, shape):
    path, (alex, support, sales) = write(tmp_path / "in.json", OTHER_TOOLS[shape]), handles(memory)
    first = support.import_from(path)
    assert first.added and sales.import_from(path) == first and not sales.import_from(path).added
    assert alex.agents() == ["sales", "support"]

    kim = memory.user("kim")
    kim.import_from(path)
    for kept in (*kim.messages(), *kim.facts()):
        kim.forget(kept.id)
    assert not memory.user("kim", agent="support").import_from(path).added


def test_a_shared_memory_goes_out_and_comes_back(shop, other, out):
    acme = shop.shared("acme")
    acme.forget(acme.remember("Opens at nine").id)
    assert not other.shared("acme").import_from(acme.export(out)).skipped
    assert other.shared("acme").knowledge() == acme.knowledge() and other.users() == []
    with pytest.raises(InvalidInputError, match="shared memory"):
        shop.user("acme").export(out)


VERSIONS = {
    "reworded": (["Intro", "14 days"], ["Intro", "30 days"]),
    "all new": (["14 days"], ["30 days"]),
    "shortened": (["Intro", "14 days"], ["Intro"]),
    "lengthened": (["14 days"], ["Intro", "14 days"]),
}


@pytest.mark.parametrize("change", VERSIONS)
def test_the_later_version_of_a_document_wins_in_either_order(memory, other, tmp_path, change):
    acme, exports = memory.shared("acme"), []
    for number, version in enumerate(VERSIONS[change]):
        acme.add_knowledge(list(map(Document, version)), key="returns")
        exports.append(acme.export(tmp_path / f"{number}.json"))
    latest = acme.knowledge()
    for target, order in ((acme, (0,)), (other.shared("acme"), (0, 1, 0)), (other.user("kim"), (1, 0))):
        for number in order:
            target.import_from(exports[number])
        assert target.knowledge() == latest


def test_edits_to_metadata_and_keys_are_taken(alex, tmp_path):
    alex.add_knowledge("14 days", key="returns")
    alex.add_knowledge("30 days", key="draft")
    alex.add_knowledge("Ships in a week", key="shipping")
    alex.save_procedure("refund", ["ask"])
    alex.add("Hello")

    def change(export):
        export["knowledge"][1] |= {"key": "returns", "metadata": {"region": "eu"}}
        export["knowledge"] += [
            {"text": "Ships in a day", "key": "shipping"},
            {"text": "P.S.", "key": "returns", "part": 1},
        ]
        export["procedures"][0]["metadata"] = export["messages"][0]["metadata"] = {"team": "a"}

    path = edit(alex.export(tmp_path / "alex.json"), change)
    assert "never rewritten" in reasons(alex.import_from(path))
    again = alex.import_from(path)
    assert not (again.added or again.updated)
    assert [(k.text, k.metadata) for k in alex.knowledge(key="returns")] == [
        ("30 days", {"region": "eu"}),
        ("P.S.", {}),
    ]
    assert texts(alex.knowledge()) == ["30 days", "P.S.", "Ships in a day"]
    assert alex.procedure("refund").metadata == {"team": "a"}


def test_an_export_of_the_first_release_is_not_taken_for_an_edit(alex, tmp_path):
    old = json.loads((samples.FIXTURES / "export-1.json").read_text())
    path = write(tmp_path / "old.json", old)
    assert not alex.import_from(path).skipped
    before = everything(alex)
    assert not alex.import_from(path).updated and everything(alex) == before
    now = json.loads(alex.export(tmp_path / "new.json").read_text())
    for name in ("facts", "knowledge", "procedures", "episodes", "items"):
        assert all(new["checksum"].startswith(was["checksum"]) for was, new in zip(old[name], now[name], strict=True))

    old["knowledge"][0]["metadata"] = {"room": "cellar"}
    assert alex.import_from(write(path, old)).updated == {"knowledge": 1}
    assert alex.knowledge() == [replace(before["knowledge"][0], metadata={"room": "cellar"})]


def test_other_tools_fields_are_kept(memory, alex, tmp_path):
    alex.import_from(write(tmp_path / "a.json", [samples.mem0(agent_id="travel", metadata={"trip": 1})]))
    assert [(fact.agent, fact.metadata) for fact in alex.facts()] == [("travel", {"agent_id": "travel", "trip": 1})]
    assert not memory.user("alex", agent="sales").facts()

    said = {"role": "user", "content": "Hi", "timestamp": samples.T0, "mood": "calm", "metadata": {"agent": "Bo"}}
    alex.import_from(write(tmp_path / "b.json", {"title": "Late", "metadata": {"via": "email"}, "messages": [said]}))
    turns = [HumanMessage("Yo", additional_kwargs={"page": 2}), AIMessage("Hey", response_metadata={"model": "m"})]
    alex.import_from(write(tmp_path / "c.json", messages_to_dict(turns)))
    assert [(message.agent, message.metadata) for message in alex.messages()] == [
        (None, {"title": "Late", "via": "email", "mood": "calm", "agent": "Bo"}),
        (None, {"page": 2}),
        (None, {"response_metadata": {"model": "m"}}),
    ]
    with pytest.raises(InvalidInputError, match="metadata"):
        alex.import_from(write(tmp_path / "d.json", [said | {"mood": "x" * 200_000}]))


def test_upkeep_covers_shared_memories_and_names_them(shop, open_memory, path, servers, tmp_path):
    shop.user("acme").remember("Is a user with the same name")
    expected = list(map(seen, handles(shop))), shop.shared("acme").knowledge()

    def is_whole(memory):
        assert "14 days" in memory.user("alex", shared=["acme"]).recall("Handbook returns")[0].text
        diagnosis = memory.doctor()
        assert (diagnosis.ok, diagnosis.users, diagnosis.shared) == (True, 2, 1)
        return (list(map(seen, handles(memory))), memory.shared("acme").knowledge()) == expected

    shop.close()
    report = transfer.move(path, servers)
    assert (report.moved, report.shared.moved, report.complete) == (("acme", "alex"), ("acme",), True)
    moved = open_memory(tmp_path / "moved", storage=servers, chat=shop.chat_settings)
    assert is_whole(moved)
    moved.backup(backup := tmp_path / "backup")
    report = transfer.reindex(backup, "fake:64")
    assert (report.users, report.shared) == (2, 1)
    with open_memory(backup, embeddings="fake:64", chat=shop.chat_settings) as restored:
        assert is_whole(restored)

    next(backup.glob("users/*_shared/record.sqlite3")).write_bytes(b"damaged" * 1000)
    diagnosis = open_memory(backup, embeddings="fake:64").doctor()
    assert (diagnosis.damaged, diagnosis.damaged_shared) == ((), ("acme",))
