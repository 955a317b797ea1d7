"""Memory for an agent made by `create_agent`."""

import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NotRequired, TypeVar, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.runtime import Runtime

from agent_memory.errors import AgentMemoryError, ConfigurationError
from agent_memory.integrations import checkpoints, placement, run, transcript
from agent_memory.integrations.recorder import Branch, Recorder
from agent_memory.integrations.scope import NotStoredError, Scope, caller, calling_tool
from agent_memory.memory import Memory
from agent_memory.operations import staleness
from agent_memory.records import Context, Message, limits
from agent_memory.runtime.threads import in_thread
from agent_memory.user import User

T = TypeVar("T")

_OPEN_TURNS = 1024


class MemoryState(AgentState[Any]):
    memory_branch: NotRequired[Annotated[Branch, PrivateStateAttr]]


@dataclass
class _OpenTurn:
    """What a turn's later hooks need, and what cannot go into the state: a model, and text that `forget` must reach."""

    learner: BaseChatModel | bool = False
    question: Message | None = None
    context: Context | None = None
    epoch: str = ""
    began_at: str | None = None
    """As `Recorder.began_at`, for when other middleware has rebuilt the replies without our note."""
    prompt: Sequence[str | None] = ()
    """The ids of the messages beside which `context` was found."""
    scope: Scope | None = None


class MemoryMiddleware(AgentMiddleware[MemoryState, Any, Any]):
    """Show the model what is remembered of the run's user, record the run, and learn from it in the background.

    `user_id` and `thread_id` come from the run's `configurable` settings or its context. `max_tokens` and `k` default
    to the memory's chat settings. Learning uses the agent's own model, unless the memory was given an `llm`.

    `agent` and `shared` are those of `Memory.user`. What is recorded gets `metadata`, and only what passes `where` is
    recalled. With `store=False` a turn recalls and leaves no trace. A run can give `agent`, `shared` and `store` as
    it gives its user; `from_run` lists the settings that it can give in place of those three.
    """

    state_schema = MemoryState

    def __init__(
        self,
        memory: Memory,
        *,
        max_tokens: int | None = None,
        k: int | None = None,
        learn: bool = True,
        agent: str | None = None,
        shared: Iterable[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        where: Mapping[str, Any] | None = None,
        store: bool = True,
        from_run: Iterable[str] | None = None,
    ) -> None:
        if not isinstance(memory, Memory):
            raise ConfigurationError(
                f"MemoryMiddleware takes a Memory, not {type(memory).__name__}. Each run names its own user."
            )
        settings = memory.chat_settings
        budget = settings.context_tokens if max_tokens is None else max_tokens
        self.memory, self.learn = memory, learn
        self.max_tokens = limits.count(budget, "max_tokens", limits.CONTEXT_TOKENS, least=0)
        self.k = settings.k if k is None else limits.count(k, "k", limits.K)
        self._scope = Scope.of(
            agent=agent, shared=shared, store=store, metadata=metadata, where=where, from_run=from_run
        )
        self._open: dict[tuple[str | None, ...], _OpenTurn] = {}
        self._lock = threading.Lock()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        context, note = self._prepare(request)
        response = handler(placement.with_memories(request, context))
        placement.annotate(response.result, context, note)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        context, note = await in_thread(self._prepare, request)
        response = await handler(placement.with_memories(request, context))
        placement.annotate(response.result, context, note)
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]) -> T | ToolMessage:
        try:
            with calling_tool(request.state["messages"], self._scope_of(request.state["messages"])):
                return handler(request)
        except NotStoredError as error:
            return _refusal(request, error)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T | ToolMessage:
        try:
            with calling_tool(request.state["messages"], self._scope_of(request.state["messages"])):
                return await handler(request)
        except NotStoredError as error:
            return _refusal(request, error)

    def after_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """Record the answer as it stands after other middleware has checked or redacted it."""
        scope = self._scope_of(state["messages"])
        user = scope.user(self.memory, run.user_id())
        recorder = Recorder(user, run.session(), state["messages"], scope.metadata)
        key = user.id, user.agent, run.session(), recorder.turn_id
        with self._lock:
            turn = self._open.pop(key, _OpenTurn())
        recorder.began_at = turn.began_at or recorder.began_at
        if caller(user.id) or not scope.store:
            return None
        question = recorder.after_run(turn.learner, turn.question, turn.context)
        if not (question and checkpoints.are_kept()):
            return None
        first = state["memory_branch"]["first"] if "memory_branch" in state else recorder.opening_id or question.id
        return {"memory_branch": Branch(first=first, last=question.id)}

    async def aafter_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await in_thread(self.after_agent, state, runtime)

    def _scope_of(self, messages: Sequence[BaseMessage], fixed: Scope | None = None) -> Scope:
        scope = (fixed or self._scope).in_run(run.user_id(), nested=True)
        return replace(scope, store=False) if transcript.is_unstored(messages) else scope

    def _note(self, scope: Scope, messages: Sequence[BaseMessage]) -> dict[str, str]:
        """Say whose a reply is. An agent that never stores anything does not stop the next one from recording."""
        note = {"agent": scope.agent} if scope.agent else {}
        if not scope.store:
            others_store = self._scope_of(messages, replace(self._scope, store=True)).store
            note[transcript.UNSTORED] = "agent" if others_store else "turn"
        return note

    def _prepare(self, request: ModelRequest[Any]) -> tuple[Context, dict[str, str]]:
        """Record what is new, which by now other middleware has redacted. Return the memories and the replies' note."""
        scope = self._scope_of(messages := request.state["messages"])
        user = scope.user(self.memory, run.user_id())
        recorder = Recorder(user, run.session(), messages, scope.metadata, stored=scope.store)
        key = user.id, user.agent, run.session(), recorder.turn_id
        turn = self._open.get(key) or _OpenTurn()
        if recorder.is_under_way:
            recorder.began_at = turn.began_at or recorder.began_at
        # A subagent's task is not the user's words, and the outer run records its answer as a tool's result.
        if recording := scope.store and not caller(user.id):
            recorder.withdraw_abandoned(cast("MemoryState", request.state).get("memory_branch"))
        revision, shown_last = user.revision(), turn.context
        try:
            # Searching first saves embedding the new messages, which the prompt holds anyway, before the reply.
            context = self._recall(user, scope, recorder, request, turn, staleness.parse(revision).epoch)
        except AgentMemoryError as error:
            stored = "The user's message was stored." if recording else "Nothing was stored."
            raise error.but(f"{stored} Run it again to retry.") from error
        finally:
            if recording:
                turn.learner = run.selected_model(request.model) if self.learn else False
                turn.question = recorder.before_model(turn.learner, turn.question, shown_last)
            with self._lock:
                self._open[key] = turn
                if len(self._open) > _OPEN_TURNS:  # Runs that fail never reach `after_agent`.
                    del self._open[next(iter(self._open))]
        if not staleness.parse(revision).life:  # The user is new, and an erase can be noticed only from now on.
            revision = user.revision()
        turn.began_at = recorder.began_at or revision
        return context, {"revision": revision, "began_at": turn.began_at, **self._note(scope, messages)}

    def _recall(
        self, user: User, scope: Scope, recorder: Recorder, request: ModelRequest[Any], turn: _OpenTurn, epoch: str
    ) -> Context:
        """Search once a turn, and again only if something was removed meanwhile, from the record or the prompt."""
        prompt = [message.id for message in request.messages]
        same_prompt = recorder.is_under_way and prompt[: len(turn.prompt)] == turn.prompt and scope == turn.scope
        if not (turn.context and same_prompt and (epoch == turn.epoch or not turn.context.text)):
            recent = transcript.shown(request.messages, recorder.tail)
            found = user.context(
                limits.as_query(recorder.query),
                max_tokens=self.max_tokens,
                k=self.k,
                recent=recent,
                where=scope.where,
                store=scope.store,
            )
            turn.context, turn.epoch, turn.prompt = replace(found, hits=(), dropped=()), epoch, prompt
            turn.scope = scope
        return turn.context


def _refusal(request: ToolCallRequest, error: NotStoredError) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(str(error), tool_call_id=call["id"], name=call["name"], status="error")
