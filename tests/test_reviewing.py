"""Reviewing and editing a memory, as the dashboard does."""

from contextlib import nullcontext
from datetime import timedelta

import pytest
from langchain_core.documents import Document

from agent_memory import ChatSettings, ConflictError, InvalidInputError, ModelError, NotFoundError, StorageSettings
from agent_memory.runtime import clock
from agent_memory.storage.database import Database
from agent_memory.testing import ScriptedChatModel
from tests.helpers import day, files_with, texts

REPLY = {"role": "assistant", "content": "Noted."}


def test_an_app_keeps_a_context_with_its_reply_and_no_copy_of_the_words(alex, memory, path, tmp_path):
    fact = alex.remember("Keeps a quokka", pinned=True)
    context = alex.context("Any pets?")
    earlier, _, reply = alex.add([{**REPLY, "content": "Hello"}, "Any pets?", REPLY], context=context)
    assert alex.context_of(reply.id).context.text == context.text != ""
    assert alex.context_of(earlier.id).unknown == "stored by the app"
    sam = memory.user("sam")
    sam.import_from(alex.export(tmp_path / "alex.json"))
    assert sam.context_of(reply.id).unknown == "imported or older"
    for user, messages, given in ((sam, REPLY, context), (alex, "Noted.", context), (alex, REPLY, context.text)):
        with pytest.raises(InvalidInputError, match="Nothing was stored"):
            user.add(messages, context=given)
    with pytest.raises(NotFoundError):
        alex.context_of(fact.id)
    sam.erase()
    alex.forget(fact.id)
    assert alex.context_of(reply.id).context.text == "" and not files_with(path, "quokka")


def test_a_context_hides_what_another_agent_recorded_and_what_has_expired_or_changed(open_memory, monkeypatch):
    memory = open_memory(llm=ScriptedChatModel())
    alex, sales = memory.user("alex"), memory.user("alex", agent="sales")
    sales.remember("Has a discount", pinned=True)
    alex.remember("Is in Oslo", pinned=True, ttl=60)
    text = alex.add_knowledge("The offer ends in May.", topic="Offers")
    stream = alex.stream("When does the offer end?")
    list(stream)
    assert alex.context_of(stream.reply.id).exact
    alex.edit_knowledge(text.id, topic="Deals")
    later = clock.now() + timedelta(minutes=2)
    monkeypatch.setattr(clock, "now", lambda: later)
    seen = memory.user("alex", agent="support").context_of(stream.reply.id)
    assert {each.reason: each.id for each in seen.missing} == {"out of view": None, "expired": None, "changed": text.id}
    assert seen.context.text == ""


def test_keeping_a_context_costs_no_transaction(alex, monkeypatch):
    alex.remember("Likes tea", pinned=True)
    context, run, calls = alex.context("Tea?"), Database.run, []
    monkeypatch.setattr(Database, "run", lambda *given, **options: calls.append(1) or run(*given, **options))
    alex.add(REPLY)
    without = len(calls)
    alex.add(REPLY, context=context)
    assert len(calls) == 2 * without


def test_a_preview_is_what_chat_is_then_given_and_leaves_no_trace(open_memory):
    model = ScriptedChatModel(["OK.", ConnectionError(), "OK."])
    alex = open_memory(llm=model, chat=ChatSettings(context_tokens=300)).user("alex")
    alex.add([f"On trip {n} to Lisbon I ate {n} sardines." for n in range(40)], session="old")
    alex.chat("I am planning Lisbon again.", session="new")
    for fails in (True, False):  # The second is a retry.
        before = alex.revision(), alex.retrievals()
        preview = alex.preview_chat("What did I eat there?", session="new")
        assert (alex.revision(), alex.retrievals()) == before
        with pytest.raises(ModelError) if fails else nullcontext():
            alex.chat("What did I eat there?", session="new")
        system, *recent, _ = model.calls[-1]
        assert preview.context.hits and system.text.endswith(preview.context.text)
        assert [message.text for message in recent] == texts(preview.short_term.messages)


def test_a_forget_preview_has_the_words_of_all_that_then_goes(open_memory):
    memory = open_memory(llm=ScriptedChatModel("We spoke of homes."), chat=ChatSettings(buffer_tokens=40))
    alex = memory.user("alex")
    for city in ("Denver", "Oslo", "Lima"):
        alex.chat(f"I have now moved all of my things to {city}.")
        fact = alex.remember(f"Lives in {city}", key="home", sources=[alex.messages()[-2].id])
    memory.flush()
    preview = alex.preview_forget(fact.id)
    assert texts(preview.facts) == ["Lives in Denver", "Lives in Oslo", "Lives in Lima"]
    assert list(preview.messages) == alex.messages() and texts(preview.summaries) == ["We spoke of homes."]
    assert alex.preview_forget() == alex.preview_forget(session="default") == preview
    assert memory.user("alex", agent="sales").preview_forget().messages == ()
    with pytest.raises(InvalidInputError):
        alex.preview_forget(fact.id, session="default")
    gone = alex.forget(fact.id)
    assert {*gone.messages, *gone.facts} == {each.id for each in (*preview.messages, *preview.facts)}


def test_every_fact_is_listed_with_its_state_and_origin(alex):
    alex.retract(alex.remember("Drives a Volvo").id)
    alex.remember("Lives in Denver", key="home")
    planned = alex.remember("Lives in Oslo", key="home", at=day(2999))
    [both], [secret] = alex.add("I like tea and chess"), alex.add("I see a therapist")
    tea, _ = (alex.remember(text, sources=[both.id]) for text in ("Likes tea", "Likes chess"))
    alex.remember("Sees a therapist", sources=[secret.id])
    alex.remember("Lives in Denver", key="home", sources=[secret.id])
    alex.withdraw(secret.id)
    alex.forget(tea.id)
    assert sorted((each.text, each.state, each.origin) for each in alex.all_facts()) == [
        ("Drives a Volvo", "ended", "stored directly"),
        ("Likes chess", "current", "source forgotten"),
        ("Lives in Denver", "current", "stored directly"),
        ("Lives in Oslo", "planned", "stored directly"),
        ("Sees a therapist", "withdrawn", "said"),
    ]
    assert texts(alex.all_facts("ended")) == ["Drives a Volvo"]
    assert texts(alex.all_facts(versions_of=planned.id)) == ["Lives in Denver", "Lives in Oslo"]


def test_a_fact_that_outlives_its_message_says_so_in_an_export_too(open_memory, tmp_path):
    alex = open_memory().user("alex")
    [old] = alex.add({"role": "user", "content": "I like tea", "at": day(2020)})
    alex.remember("Likes tea", sources=[old.id])
    memory = open_memory(storage=StorageSettings(max_age=timedelta(days=30)))
    memory.user("sam").import_from(memory.user("alex").export(tmp_path / "alex.json"))
    assert [each.origin for user in ("alex", "sam") for each in memory.user(user).all_facts()] == ["source expired"] * 2


def test_a_fact_imported_without_its_message_is_not_called_stored_directly(alex, memory, tmp_path):
    alex.remember("Likes tea", sources=[alex.add("I like tea")[0].id])
    memory.user("sam").import_from(alex.export(tmp_path / "alex") / "long_term" / "facts.json")
    assert [each.origin for each in memory.user("sam").all_facts()] == ["source not imported"]


def test_an_edited_section_keeps_its_place_and_its_agent(alex, memory):
    sales = memory.user("alex", agent="sales")
    first, _ = sales.add_knowledge([Document(text) for text in ("Returns: 14 days.", "Post: free.")], key="terms")
    edited = alex.edit_knowledge(first.id, text="Returns: 30 days.")
    assert texts(sales.knowledge(key="terms")) == ["Returns: 30 days.", "Post: free."] and edited.agent == "sales"
    assert sales.recall("Returns")[0].id == edited.id
    with pytest.raises(NotFoundError, match="replaced"):
        alex.edit_knowledge(first.id, text="Returns: never.")


def test_editing_a_procedure_makes_a_version_and_refuses_a_stale_one(alex):
    first = alex.save_procedure("Deploy", ["Build"], description="By hand", topic="ops", metadata={"team": "a"})
    second = alex.edit_procedure(first.id, description="")
    assert (second.version, second.text, second.topic, second.metadata) == (2, "Deploy\n1. Build", "ops", {"team": "a"})
    assert alex.edit_procedure(second.id, topic=None).version == 2
    with pytest.raises(ConflictError, match="version 2"):
        alex.edit_procedure(first.id, steps=["Pray"])
    assert [(each.version, each.topic) for each in alex.procedure_versions("deploy")] == [(1, "ops"), (2, None)]
