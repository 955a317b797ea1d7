"""Small agents and their parts, shared by the tests."""

from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from agent_memory.integrations import MemoryMiddleware
from agent_memory.testing import ScriptedChatModel


@tool
def weather(city: str) -> str:
    """Get the weather."""
    return f"Sunny in {city}"


def call(name, call_id="call-1", /, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": call_id}])


def make(memory, replies=("OK.",), *, before=(), after=(), tools=(weather,), **options):
    """Return an agent with memory that does not learn, and its model."""
    model = ScriptedChatModel(replies)
    middleware = [*before, MemoryMiddleware(memory, learn=False), *after]
    return create_agent(model, list(tools), middleware=middleware, **options), model


def run_of(user="alex", thread="t", **more):
    return {"configurable": {"user_id": user, "thread_id": thread, **more}}


def ask(agent, *messages, user="alex", thread="t"):
    return agent.invoke({"messages": list(messages)}, run_of(user, thread))


def said(user, session=None):
    return [message.content for message in user.messages(session)]
