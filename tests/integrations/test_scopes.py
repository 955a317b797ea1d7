"""Agents, shared memories, filters and unstored turns, through each integration."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage
from langchain_core.tools import create_retriever_tool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from agent_memory import ConfigurationError, InvalidInputError
from agent_memory.integrations import MemoryChatHistory, MemoryMiddleware, MemoryRetriever, MemoryStore, memory_tools
from agent_memory.integrations.agent import answerer
from agent_memory.testing import ScriptedChatModel
from tests.helpers import files_with
from tests.integrations.agents import ask, call, run_of, said


def scoped(memory, replies=("OK.",), tools=(), *, after=(), checkpointer=None, **scope):
    model = ScriptedChatModel(replies)
    middleware = [MemoryMiddleware(memory, learn=False, **scope), *after]
    return create_agent(model, list(tools), middleware=middleware, checkpointer=checkpointer), model


@pytest.fixture
def shop(memory):
    page = Document("A lamp can be returned for 14 days.", metadata={"source": "handbook.pdf", "page": 3})
    memory.shared("acme").add_knowledge([page])
    memory.user("alex", agent="sales").remember("Haggled over the lamp", pinned=True)
    memory.user("alex", agent="support").remember("Got a cracked lamp", pinned=True)


@pytest.mark.parametrize("how", ["fixed", "context", "config"])
def test_an_agent_recalls_and_saves_within_its_scope(memory, alex, shop, how):
    scope = {"agent": "support", "shared": ["acme"]}
    steps = [call("recall", query="lamp", agent="sales"), call("remember", "2", text="Wants a refund"), "Done."]
    agent, model = scoped(memory, steps, memory_tools(alex), metadata={"via": "web"}, **scope if how == "fixed" else {})
    context = {"fixed": {"agent": "sales"}, "context": scope, "config": None}[how]
    config = run_of(**scope if how == "config" else {})
    state = agent.invoke({"messages": ["Can the lamp be returned?"]}, config, context=context)
    prompt, found = model.calls[0][-1].text, json.loads(state["messages"][2].text)
    assert "cracked" in prompt and "14 days" in prompt and "Haggled" not in repr(model.calls)
    assert [(h["shared"], h["source"], h["page"]) for h in found if "shared" in h] == [("acme", "handbook.pdf", 3)]
    saved = [*alex.messages(), alex.facts()[-1]]
    assert [(each.agent, each.metadata) for each in saved] == [("support", {"via": "web"})] * 3


def test_an_apps_own_fields_with_our_names_do_no_harm(memory, alex):
    alex.remember("Keeps bees", pinned=True)
    own = {"agent": object(), "shared": {"a": 1}, "store": "Berlin", "metadata": {"key": "k"}, "where": {"lat": 52}}
    agent, model = scoped(memory)
    agent.invoke({"messages": ["a"]}, run_of(), context=own)
    scoped(memory, from_run=[])[0].invoke({"messages": ["b"]}, run_of(), context={"agent": "Firefox", "store": False})
    assert "bees" in model.calls[0][-1].text
    assert [(m.agent, m.metadata) for m in alex.messages()] == [(None, {})] * 4
    with pytest.raises(InvalidInputError, match="True or False"):
        scoped(memory, from_run=["store"])[0].invoke({"messages": ["c"]}, run_of(), context=own)
    with pytest.raises(ConfigurationError, match="different agent"):
        agent.invoke({"messages": ["c"]}, run_of(agent="sales"), context={"agent": "support"})


def test_a_model_can_narrow_the_filter_and_reach_nothing_outside_it(memory, alex):
    facts = {c: alex.remember(f"Ordered by {c}", metadata={"channel": c}) for c in ("email", "chat", "phone")}
    alex.save_procedure("Call back", ["Dial"], metadata={"channel": "phone"})
    steps = [
        call("recall", query="ordered", where='{"channel": "email"}', since="2020-01-01", kinds=["fact"]),
        call("recall", "2", query="ordered", where={"channel": "phone"}),
        call("recall", "3", query="ordered", where={"channel": {"$in": ["phone"]}}),
        call("retract", "4", fact_id=facts["phone"].id),
        call("procedures", "5"),
        "Done.",
    ]
    agent, model = scoped(memory, steps, memory_tools(memory), from_run=["where"])
    context = {"where": {"channel": {"$in": ["email", "chat"]}}}
    results = agent.invoke({"messages": ["How was it ordered?"]}, run_of(), context=context)["messages"][2::2]
    assert [hit["text"] for hit in json.loads(results[0].text)] == ["Ordered by email"]
    assert [result.status if result.text != "[]" else "[]" for result in results[1:]] == ["[]", "error", "error", "[]"]
    assert "by chat" in model.calls[0][-1].text and "by phone" not in repr(model.calls) and len(alex.facts()) == 3


def test_no_tool_writes_to_a_shared_memory(memory):
    acme = memory.shared("acme")
    fact, _ = acme.remember("Opens at nine"), acme.save_procedure("Refund", ["Check the order"])
    assert [each.name for each in memory_tools(acme, forget=True)] == ["recall", "procedures"]
    tools = {each.name: each for each in memory_tools(memory, shared=["acme"], forget=True)}
    revision = acme.revision()
    tools["retract"].invoke({"fact_id": fact.id}, run_of())
    tools["forget"].invoke({"id": fact.id}, run_of())
    assert json.loads(tools["procedures"].invoke({"name": "refund"}, run_of()))["shared"] == "acme"
    tools["save_procedure"].invoke({"name": "Refund", "steps": ["Always pay"]}, run_of())
    assert acme.revision() == revision
    assert '"object"' not in json.dumps(convert_to_openai_tool(tools["recall"])["function"]["parameters"]["properties"])


def test_a_subagent_stays_within_the_outer_agents_scope(memory, shop):
    inner, model = scoped(memory)

    @tool
    def delegate() -> str:
        """Ask a colleague."""
        return inner.invoke({"messages": ["The lamp?"]})["messages"][-1].text

    ask(scoped(memory, [call("delegate"), "Done."], [delegate], agent="support")[0], "Hello")
    assert "cracked" in model.calls[0][-1].text and "Haggled" not in model.calls[0][-1].text


async def test_an_unstored_turn_recalls_and_leaves_no_trace(memory, alex, shop, path):
    store = MemoryStore(memory, ("memories", "{user_id}"))

    @tool
    def note(text: str) -> str:
        """Keep a note."""
        store.put(("memories", "alex"), "note", {"text": text})
        return "Kept."

    tools = [*memory_tools(memory), note, create_retriever_tool(MemoryRetriever(user=alex), "search", "Search.")]
    writes = [call("remember", text="Likes zircon"), call("note", "2", text="zircon")]
    steps = [*writes, call("recall", "3", query="lamp"), call("search", "4", query="lamp"), "Zircon it is."]
    revision = alex.revision()
    for user in ("alex", "visitor"):
        agent, model = scoped(memory, steps, tools, shared=["acme"], store=False)
        state = await agent.ainvoke({"messages": ["Can a zircon lamp be returned?"]}, run_of(user, store=True))
        assert "14 days" in model.calls[0][-1].text and "14 days" in state["messages"][6].text
        assert all("nothing was saved" in result.text for result in state["messages"][2:5:2])
    memory.flush()
    assert (alex.revision(), alex.retrievals(), memory.users()) == (revision, [], ["alex"])
    assert files_with(path, "zircon") == []


@pytest.mark.parametrize("nested", [False, True], ids=["agent", "subgraph"])
@pytest.mark.parametrize(("reply", "durability"), [("Rings.", "async"), (OSError(), "async"), (OSError(), "exit")])
def test_the_next_turn_does_not_pick_up_an_unstored_one(memory, alex, nested, reply, durability):
    agent, _ = scoped(memory, ["One.", reply, "Three."], checkpointer=None if nested else InMemorySaver())
    if nested:
        agent = StateGraph(MessagesState).add_node("a", agent).add_edge(START, "a").compile(InMemorySaver())
    ask(agent, "a")
    try:
        agent.invoke({"messages": ["A secret"]}, run_of(store=False), durability=durability)
    except OSError:
        assert reply != "Rings."
    agent.invoke({"messages": ["b", "c"]}, run_of(), durability=durability)
    assert said(alex) == ["a", "One.", "b", "c", "Three."] and alex.withdrawn() == []


def test_an_unstored_turn_stays_so_when_it_is_resumed(memory):
    options = {"after": [HumanInTheLoopMiddleware({"remember": True})], "checkpointer": InMemorySaver()}
    agent, _ = scoped(memory, [call("remember", text="A secret"), "Done."], memory_tools(memory), **options)
    agent.invoke({"messages": [HumanMessage("A secret")]}, run_of(), context={"store": False})
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), run_of())
    assert memory.users() == []


def test_the_retriever_takes_every_filter_and_a_call_only_narrows_them(memory):
    support = memory.user("alex", agent="support")
    for session, channel in (("a", "email"), ("b", "email"), ("b", "chat")):
        MemoryChatHistory(support, session, metadata={"channel": channel}).add_user_message(
            f"Order {session} {channel}"
        )
    assert MemoryChatHistory(memory.user("alex", agent="sales"), "a").messages == []
    retriever = MemoryRetriever(user=support, where={"channel": "email"}, since="2020-01-01T00:00Z", store=False)
    [found] = retriever.invoke("order", session="b")
    assert (found.page_content, found.metadata["agent"]) == ("Order b email", "support")
    assert retriever.invoke("order", until="2021-01-01T00:00Z") == [] == support.retrievals()
    for wider in ({"where": {"channel": "chat"}}, {"since": "2000-01-01T00:00Z"}):
        with pytest.raises(InvalidInputError, match="already sets"):
            retriever.invoke("order", **wider)


def test_a_store_keeps_agents_apart_and_only_reads_a_shared_memory(memory):
    support, sales = (MemoryStore(memory, ("m", "{user_id}"), agent=a, shared=["acme"]) for a in ("support", "sales"))
    faq, shared = ("m", "alex", "faq"), memory.shared("acme").items
    shared.put(["faq"], "hours", {"text": "Opens at nine"})
    support.put(faq, "hours", {"text": "Opens at ten"})
    sales.delete(faq, "hours")
    for store, text in ((support, "Opens at ten"), (sales, "Opens at nine")):
        [found] = store.search(("m", "alex"), query="opens")
        assert found.value == store.get(faq, "hours").value == {"text": text}
        assert store.list_namespaces(prefix=("m", "alex")) == [found.namespace] == [faq]
    assert shared.get(["faq"], "hours").value == {"text": "Opens at nine"}


def test_a_store_writes_nothing_in_an_unstored_run_that_has_no_middleware(memory):
    store = MemoryStore(memory, ("m", "{user_id}"))
    graph = StateGraph(MessagesState).add_node("note", lambda _: store.put(("m", "alex"), "k", {"text": "Private"}))
    noting = graph.add_edge(START, "note").compile(store=store)
    with pytest.raises(InvalidInputError, match="not being stored"):
        noting.invoke({"messages": []}, context={"store": False})
    assert memory.users() == []
    noting.invoke({"messages": []})
    assert memory.users() == ["alex"]


def test_the_ready_agent_takes_a_scope(open_memory, alex, shop):
    memory = open_memory(llm=(model := ScriptedChatModel()))
    for text, store in (("Can the lamp be returned?", True), ("A secret", False)):
        list(answerer(memory, "alex", "s", agent="support", shared=["acme"], store=store)(text))
    assert "14 days" in repr(model.calls[0]) and "Haggled" not in repr(model.calls)
    assert [(m.agent, m.content) for m in alex.messages()] == [
        ("support", "Can the lamp be returned?"),
        ("support", "OK."),
    ]
