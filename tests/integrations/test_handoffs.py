"""Several agents in one graph and one thread."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from agent_memory.integrations import MemoryMiddleware
from agent_memory.testing import ScriptedChatModel
from tests.integrations.agents import ask, call, run_of, weather


@tool
def transfer(to: str, runtime: ToolRuntime) -> Command:
    """Hand the customer to a colleague."""
    messages = [*runtime.state["messages"], ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)]
    return Command(goto=to, graph=Command.PARENT, update={"messages": messages})


@after_model
def rebuild(state, runtime):
    last = state["messages"][-1]
    return {"messages": [AIMessage(last.content, id=last.id, tool_calls=last.tool_calls)]}


def agent_of(memory, name, replies, *, after=(), checkpointer=None, **scope):
    middleware = [MemoryMiddleware(memory, agent=name, learn=False, **scope), *after]
    return create_agent(
        ScriptedChatModel(replies), [transfer, weather], middleware=middleware, checkpointer=checkpointer
    )


def team(routes, *, chained=False, **agents):
    """Return a graph that starts each run at the next of `routes`."""
    graph, turns = StateGraph(MessagesState), iter(routes)
    for name, agent in agents.items():
        graph.add_node(name, agent)
    graph.add_node("route", lambda state: Command(goto=next(turns))).add_edge(START, "route")
    return (graph.add_edge(*agents) if chained else graph).compile(InMemorySaver())


def live(user):
    return [(m.agent, m.content) for m in user.messages() if not m.withdrawn_at]


def at(graph, length, before):
    history = graph.get_state_history(run_of())
    found = next(s for s in history if len(s.values.get("messages", [])) == length and s.next == before)
    return {"configurable": {**found.config["configurable"], "user_id": "alex"}}


def test_after_a_handoff_each_agent_has_the_question_and_its_own_steps(memory, alex):
    support = agent_of(memory, "support", [call("weather", city="Oslo"), call("transfer", "2", to="sales"), "Fine."])
    graph = team(["support", "support"], support=support, sales=agent_of(memory, "sales", ["Ten euros."]))
    ask(graph, "Yes")
    ask(graph, "Yes")
    assert live(memory.user("alex", agent="sales")) == [("sales", "Yes"), ("sales", "Ten euros.")]
    own = [text for _, text in live(memory.user("alex", agent="support"))]
    assert own == ["Yes", "", "Sunny in Oslo", "", "Transferred.", "Yes", "Fine."] and alex.withdrawn() == []


@pytest.mark.parametrize(
    ("first", "second", "options", "expected"),
    [
        ("a", "b", {}, [("a", "Q"), ("a", "First."), ("b", "Q"), ("b", "Second.")]),
        ("a", "b", {"after": [rebuild]}, [("a", "Q"), ("a", "First."), ("b", "Q"), ("b", "Second.")]),
        (None, "b", {}, [(None, "Q"), (None, "First."), ("b", "Second.")]),
        ("a", None, {}, [("a", "Q"), ("a", "First."), (None, "Second.")]),
        (None, None, {}, [(None, "Q"), (None, "First."), (None, "Second.")]),
        ("a", "b", {"store": False}, [("b", "Q"), ("b", "Second.")]),
    ],
)
def test_two_agents_that_answer_one_question_store_nothing_that_they_see_twice(
    memory, alex, first, second, options, expected
):
    one, two = agent_of(memory, first, ["First."], **options), agent_of(memory, second, ["Second."])
    graph = team(["one", "one"], chained=True, one=one, two=two)
    ask(graph, "Q")
    ask(graph, "Q")
    assert live(alex) == expected * 2 and alex.withdrawn() == []


def test_agents_with_states_of_their_own_withdraw_nothing_of_each_others(memory, alex):
    agents = [agent_of(memory, name, [f"From {name}."], checkpointer=InMemorySaver()) for name in "ab"]
    for number in range(4):
        ask(agents[number % 2], f"Question {number}")
    assert len(live(alex)) == 8


@pytest.mark.parametrize("then", ["a", "b"])
@pytest.mark.parametrize("earlier", [0, 1])
def test_an_edit_withdraws_every_agents_later_turns(memory, alex, earlier, then):
    agents = {name: agent_of(memory, name, ["OK."]) for name in "ab"}
    graph = team([*"b" * earlier, "a", "b", then], **agents)
    for text in [*["Hello"] * earlier, "I live in Denver", "Ship it there"]:
        ask(graph, text)
    start = at(graph, 2 * earlier, () if earlier else ("__start__",))
    graph.invoke({"messages": ["I live in Boston"]}, start)
    assert live(alex) == [*[("b", "Hello"), ("b", "OK.")] * earlier, (then, "I live in Boston"), (then, "OK.")]


@pytest.mark.parametrize("again", ["a", "b"])
def test_regenerating_a_handed_off_turn_replaces_the_answer(memory, alex, again):
    first = agent_of(memory, "a", [call("transfer", to="b"), "New."])
    graph = team(["a"], a=first, b=agent_of(memory, "b", ["Old.", "New."]))
    ask(graph, "Q")
    graph.invoke(None, at(graph, 1 if again == "a" else 3, (again,)))
    assert live(alex) == [("a", "Q"), ("b", "Q"), (again, "New.")]


def test_a_run_that_saves_only_at_its_end_is_not_waited_for(memory, alex, monkeypatch):
    monkeypatch.setattr("agent_memory.integrations.checkpoints._POLL_SECONDS", None)  # A wait would raise.
    for name in "ab":
        agent = agent_of(memory, name, ["OK."], checkpointer=InMemorySaver())
        agent.invoke({"messages": [name]}, run_of(), durability="exit")
    assert len(live(alex)) == 4
