"""What models are shown, and what they derive, stays with the agent that recorded it."""

from datetime import UTC, datetime

import pytest
from langchain.agents import create_agent

from agent_memory import ChatSettings, LearningSettings, ModelError
from agent_memory.integrations import MemoryMiddleware
from agent_memory.testing import ScriptedChatModel, ScriptedLearner

LONG_AGO = datetime(2025, 1, 1, tzinfo=UTC)
DEBT = {"quote": "I owe the bank money", "text": "Owes the bank money", "kind": "lasting"}
DOG = {"quote": "I have a dog", "text": "Has a dog", "kind": "lasting"}


def prompts(model):
    return ["\n".join(message.text for message in call) for call in model.calls]


def handles(memory):
    return memory.user("alex"), memory.user("alex", agent="support"), memory.user("alex", agent="sales")


def said(content, **more):
    return {"role": "user", "content": content, **more}


def texts(found):
    return {each.text for each in found}


def test_no_model_call_mixes_two_agents(open_memory):
    model = ScriptedLearner([DEBT, DOG])
    memory = open_memory(llm=model, chat=ChatSettings(buffer_tokens=60))
    alex, support, sales = handles(memory)
    for _ in range(6):
        support.chat("I owe the bank money, as I said before.")
        sales.chat("I have a dog, and it eats a great deal.")
        alex.add("Good morning.", learn=True)
        assert not memory.flush()

    assert len(prompts(model)) > 18
    assert not [prompt for prompt in prompts(model) if "the bank" in prompt and "eats a great deal" in prompt]
    assert not [prompt for prompt in prompts(model) if "the bank" in prompt and "Has a dog\n" in prompt]
    assert {(fact.text, fact.agent) for fact in alex.facts()} == {(DEBT["text"], "support"), (DOG["text"], "sales")}
    assert support.short_term().summary
    assert "bank" not in repr(sales.short_term())


def test_facts_and_episodes_keep_the_agent_and_metadata_of_their_sources(open_memory):
    alex, support, sales = handles(open_memory(llm=ScriptedLearner([DEBT, DOG])))
    support.add(
        [said("I owe the bank money.", at=LONG_AGO, order=1), said("Bye.", at=LONG_AGO, order=2)],
        metadata={"via": "email"},
    )
    sales.add(said("I have a dog.", at=LONG_AGO))

    assert support.learn().pending == 0
    assert sales.status().pending == 1
    [fact], [episode] = alex.facts(), alex.episodes()
    assert (fact.agent, fact.metadata) == ("support", {"via": "email", "order": 1})
    assert (episode.agent, episode.metadata) == ("support", {"via": "email"})
    assert not sales.episodes()


def test_a_forgotten_source_takes_its_metadata_from_a_fact_that_stays(open_memory):
    alex = open_memory(llm=ScriptedLearner([DOG])).user("alex")
    alex.add("I have a dog.", metadata={"via": "chat"})
    [second] = alex.add("Yes, I have a dog.", metadata={"via": "email", "ticket": 7})
    alex.learn()
    assert alex.facts()[0].metadata == {"via": "email", "ticket": 7}
    alex.forget(second.id)
    assert alex.facts()[0].metadata == {"via": "chat"}


@pytest.mark.parametrize(
    ("entry", "left"),
    [
        ({"quote": "I sold the Volvo", "ends": "Drives a Volvo"}, set()),
        ({"quote": "I now drive a Saab", "text": "Drives a Saab", "replaces": "Drives a Volvo"}, {"Drives a Saab"}),
        ({"quote": "I still drive a Volvo", "text": "Drives a Volvo", "repeats": "Drives a Volvo"}, {"Drives a Volvo"}),
    ],
)
def test_what_one_agent_learns_of_a_common_fact_changes_nothing_for_another(open_memory, entry, left):
    alex, support, sales = handles(open_memory(llm=ScriptedLearner([entry])))
    volvo = alex.remember("Drives a Volvo")
    [message] = support.add(entry["quote"])

    report = support.learn()

    assert [fact.text for fact in support.facts()] == [*left]
    assert texts(support.recall("drives", kinds=["fact"])) == left
    assert len(report.superseded) == (volvo.text not in left)
    assert sales.facts() == [volvo]
    support.withdraw(message.id)
    assert support.facts() == [volvo]
    support.restore(message.id)
    assert texts(support.facts()) == left
    alex.forget(volvo.id)
    assert alex.status().facts == len(left - {volvo.text})


def test_an_app_can_make_lasting_facts_common(open_memory):
    cold = {"quote": "I have a cold today", "text": "Has a cold", "kind": "passing"}
    memory = open_memory(llm=ScriptedLearner([DOG, cold]), learning=LearningSettings(common_facts=True))
    _, support, sales = handles(memory)
    support.add(["I have a dog.", "I have a cold today."])
    support.learn()
    assert texts(support.facts()) == {"Has a dog", "Has a cold"}
    assert texts(sales.recall("dog cold")) == {"Has a dog"}


def test_procedures_are_versioned_for_each_agent(memory):
    alex, support, sales = handles(memory)
    alex.save_procedure("Greet", ["Say hello"])
    support.save_procedure("greet", ["Apologise"])
    assert (support.procedure("Greet").steps, sales.procedure("Greet").steps) == (("Apologise",), ("Say hello",))
    assert [hit.agent for hit in support.recall("greet")] == ["support"]
    alex.save_procedure("Greet", ["Wave"])
    assert support.procedures() == sales.procedures() == [alex.procedure("Greet")]


def test_a_turn_that_is_not_stored_recalls_and_leaves_no_trace(open_memory, path):
    model = ScriptedLearner([DOG])
    memory = open_memory(llm=model)
    alex = memory.user("alex")
    alex.remember("Is allergic to peanuts", pinned=True)
    alex.chat("My name is Alex.")
    memory.flush()
    before = alex.revision(), alex.retrievals(), alex.short_term()

    reply = alex.chat("Just curious: quokkas?", store=False)
    assert "".join(alex.stream("More on quokkas?", store=False))
    memory.user("sam").chat("Quokkas?", store=False)

    assert "peanuts" in reply.context.text
    assert "My name is Alex." in prompts(model)[-2]
    memory.flush()
    assert (alex.revision(), alex.retrievals(), alex.short_term()) == before
    assert memory.users() == ["alex"]
    assert not [file for file in path.rglob("*") if file.is_file() and b"uokka" in file.read_bytes()]


def test_a_failed_turn_that_is_not_stored_says_so(open_memory):
    with pytest.raises(ModelError, match="Nothing was stored"):
        open_memory(llm=ScriptedChatModel([""])).user("alex").chat("Hello", store=False)


def test_chat_gives_its_metadata_to_both_messages_and_can_filter_what_it_recalls(open_memory):
    alex = open_memory(llm=ScriptedLearner([])).user("alex")
    for region in ("eu", "us"):
        alex.add_knowledge(f"Returns in the {region} are free.", metadata={"region": region})
    reply = alex.chat("Are returns free?", metadata={"via": "app"}, where={"region": "eu"})
    assert texts(reply.context.hits) == {"Returns in the eu are free."}
    assert [message.metadata for message in alex.messages()] == [{"via": "app"}] * 2


def test_a_common_fact_keeps_its_pin_and_stays_ahead_of_an_agents_version(memory):
    alex, support, sales = handles(memory)
    alex.remember("Avoids nuts", key="diet", pinned=True)
    support.remember("Avoids peanuts", key="diet")
    latest = alex.remember("Avoids cashews", key="diet")
    assert sales.facts() == support.facts() == [latest]
    assert latest.pinned

    alex.forget(latest.id)
    assert not support.facts()


def test_one_agent_cannot_remove_anothers_conversation_through_a_common_fact(open_memory):
    memory = open_memory(llm=ScriptedLearner([DOG, DEBT]), learning=LearningSettings(common_facts=True))
    _, support, sales = handles(memory)
    support.add(["I have a dog.", "I owe the bank money."], metadata={"ticket": 7})
    support.learn()
    dog = next(fact for fact in sales.facts() if fact.text == "Has a dog")
    assert not dog.metadata

    sales.forget(dog.id)
    assert len(support.messages()) == 2
    support.erase()
    assert [(fact.text, fact.quote) for fact in sales.facts()] == [(DEBT["text"], None)]


def test_the_middleware_keeps_a_messages_own_fields_and_takes_any_plain_no_for_store(memory, alex):
    agent = create_agent(ScriptedChatModel(), middleware=[MemoryMiddleware(memory, learn=False)])
    agent.invoke({"messages": ["Not this."]}, {"configurable": {"user_id": "alex", "store": "false"}})
    agent.invoke({"messages": [said("Hello", channel="sms", metadata={"k": 1})]}, {"configurable": {"user_id": "alex"}})
    assert [message.metadata for message in alex.messages()] == [{"channel": "sms", "k": 1}, {}]
