"""A user's memory as LangChain tools."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException, create_schema_from_function

from agent_memory.errors import ConfigurationError
from agent_memory.integrations import run
from agent_memory.integrations.actions import Action, Actions, reporting
from agent_memory.integrations.recorder import Recorder
from agent_memory.integrations.scope import Scope, caller, viewing
from agent_memory.integrations.transcript import FROM_MEMORY, last_turns, own_steps, saving_from
from agent_memory.memory import Memory
from agent_memory.shared import SharedMemory
from agent_memory.user import User


def memory_tools(
    owner: User | Memory,
    *,
    forget: bool = False,
    agent: str | None = None,
    shared: Iterable[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
    where: Mapping[str, Any] | None = None,
    from_run: Iterable[str] | None = None,
) -> list[BaseTool]:
    """Return `remember`, `recall`, `retract`, `procedures` and `save_procedure`, and `forget` if it is granted.

    They are bound to a `User`. Given a `Memory`, they act for the user that each run names, as the middleware does.
    The other settings are the middleware's too, and those left out come from the agent that calls the tool. A shared
    memory gives only the tools that read.
    """
    if not isinstance(owner, User | Memory):
        raise ConfigurationError(f"memory_tools takes memory.user(id) or a Memory, not {type(owner).__name__}.")
    if isinstance(owner, User) and (agent is not None or shared is not None):
        raise ConfigurationError("These tools are bound to a handle, so give agent and shared to memory.user(...).")
    scope = Scope.of(agent=agent, shared=shared, metadata=metadata, where=where, from_run=from_run)
    actions = Actions(lambda: _as_of_call(owner, scope), _being_asked)
    return [_tool(action) for action in actions.granted(forget=forget, write=not isinstance(owner, SharedMemory))]


def _as_of_call(owner: User | Memory, fixed: Scope) -> tuple[User, Scope]:
    """Return a handle that refuses a model's words if something that it had seen was forgotten since."""
    user, scope = fixed.bound(owner if isinstance(owner, User) else owner.user(run.user_id()))
    outer = caller(user.id)
    revision = saving_from(own_steps(last_turns(outer.messages)[1].steps, outer.agent)) if outer else None
    return user.based_on(revision) if revision else user, scope


def _being_asked(user: User) -> set[str]:
    outer = caller(user.id)
    return Recorder(viewing(user, outer.agent), outer.session, outer.messages).stored_request() if outer else set()


def _tool(action: Action) -> BaseTool:
    name, act = action.__name__, reporting(action, ToolException)

    def call(**arguments: Any) -> tuple[str, dict[str, str]]:
        return act(**arguments), {FROM_MEMORY: name}

    return StructuredTool(
        name=name,
        description=action.__doc__ or "",
        args_schema=create_schema_from_function(name, action),
        func=call,
        response_format="content_and_artifact",
        handle_tool_error=True,
    )
