"""Working out which of an agent's messages are new, from its state and the end of the session's record.

They are all that it takes, so a run can be retried, resumed in another process, or have its state rewritten.
"""

import json
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages import ToolCall as LangChainCall

from agent_memory.errors import InvalidInputError
from agent_memory.language.reasoning import answer_of
from agent_memory.operations import staleness, turns
from agent_memory.operations.messages.conversion import ROLES, metadata_of, text_of
from agent_memory.providers.endings import stopped
from agent_memory.records import Message, Role, ToolCall, limits
from agent_memory.runtime import clock

NOT_SAID = "lc_source"
"""LangChain's mark, in `additional_kwargs`, on a user message that software wrote, such as a summary."""
FROM_MEMORY = "agent_memory"
"""The key in the artifact of a memory tool's result, and in the `response_metadata` of a reply."""
UNSTORED = "unstored"
"""The key in a reply's note that says what stores nothing: its whole `"turn"`, or only its `"agent"`."""

_CUT = " […]"
_SEE_BELOW = "The user answered, in the message that follows."


@dataclass
class AgentTurn:
    """What the user said, and the model's messages and tool results that followed."""

    asked: list[BaseMessage] = field(default_factory=list)
    steps: list[BaseMessage] = field(default_factory=list)


def last_turns(messages: Sequence[BaseMessage]) -> tuple[AgentTurn, AgentTurn]:
    """Return the turn before the current one, and the current one. A summary may have replaced what was `asked`."""
    previous, current = AgentTurn(), AgentTurn()
    for message in messages:
        if is_said(message):
            if current.steps:
                previous, current = current, AgentTurn()
            current.asked.append(message)
        elif role_of(message) in ("assistant", "tool"):
            current.steps.append(message)
    return previous, current


def role_of(message: BaseMessage) -> Role | None:
    return ROLES.get((vars(message).get("role") or message.type).lower())


def is_said(message: BaseMessage) -> bool:
    return role_of(message) == "user" and NOT_SAID not in message.additional_kwargs


def words(message: BaseMessage) -> str:
    """Return a message's text as it is stored. A model or a tool can write what no database holds."""
    text = str(text_of(message.content) or message.additional_kwargs.get("refusal") or "")
    if role_of(message) == "assistant":
        text = answer_of(text)
        text += _CUT if text and stopped(message) else ""
    if len(text) > limits.MESSAGE and role_of(message) != "user":
        text = text[: limits.MESSAGE - len(_CUT)] + _CUT
    return text.encode(errors="replace").decode()


def question(message: BaseMessage, session: str, agent: str | None = None) -> Message:
    """Return a user's message under an id of ours: clients reuse theirs between threads, and for edited text."""
    text, about = words(message), metadata_of(message)
    return Message(
        question_id(session, message.id, text, agent), "user", text, clock.now(), session, message.name, metadata=about
    )


def question_id(session: str, given: str | None, text: str, agent: str | None) -> str:
    """Each agent that is asked keeps a copy, since it cannot see another's."""
    return f"message-{_id(session, given, text, *([agent] if agent else []))}"


def copies(messages: Iterable[BaseMessage], session: str, agents: Collection[str | None]) -> set[str]:
    """Return the ids under which any of these agents would store the user's words among `messages`."""
    said = {(message.id, words(message)) for message in messages if is_said(message)}
    return {question_id(session, given, text, agent) for given, text in said for agent in agents}


def gist(message: BaseMessage | Message) -> tuple[object, ...]:
    """Return what a step in a state has in common with its record, whichever agent stored it."""
    if isinstance(message, Message):
        return message.role, message.content, message.tool_call_id, *(call.id for call in message.tool_calls)
    calls = message.tool_calls if isinstance(message, AIMessage) else ()
    return role_of(message), words(message), getattr(message, "tool_call_id", None), *(c["id"] or "" for c in calls)


def own_steps(steps: Sequence[BaseMessage], agent: str | None, others: Iterable[Message] = ()) -> list[BaseMessage]:
    """Leave out the replies of other agents and of unstored runs, with their tools' results.

    A reply's note says whose it is. Other middleware may rebuild it without one, and then `others`, which is what
    other agents have stored of this turn, decides.
    """
    stored = Counter(map(gist, others))
    foreign_calls: set[str | None] = set()
    own = []
    for step in steps:
        note = note_on(step)
        if note:
            foreign = note.get("agent") != agent or UNSTORED in note
        elif isinstance(step, ToolMessage):
            foreign = step.tool_call_id in foreign_calls
        else:
            foreign = bool(stored) and stored[gist(step)] > 0
        calls = {call["id"] for call in step.tool_calls} if isinstance(step, AIMessage) else set()
        if foreign:
            stored[gist(step)] -= 1
            foreign_calls |= calls
        else:
            foreign_calls -= calls  # Some models number their calls afresh in each reply.
            own.append(step)
    return own


def is_unstored(messages: Sequence[BaseMessage]) -> bool:
    """Say whether the current turn began in a run that was not to be stored, and is now resumed or handed on."""
    return any(note_on(step).get(UNSTORED) == "turn" for step in last_turns(messages)[1].steps)


def answers(
    steps: Sequence[BaseMessage], asked: Message, agent: str | None, *, finished: bool, rejected: Collection[str] = ()
) -> list[Message]:
    """Return a turn's steps, under ids that are the same whenever they are seen again, and are not `rejected` ones.

    The memory's own tools are left out: a copy of a recalled memory would outlive `forget`.
    """
    ours = {step.tool_call_id for step in steps if isinstance(step, ToolMessage) and _from_memory(step)}
    found: list[Message] = []
    interjected: list[Message] = []
    repeats: Counter[str] = Counter()
    for step in steps:
        call_id = step.tool_call_id if isinstance(step, ToolMessage) else None
        calls = tuple(_call(c) for c in step.tool_calls if c["id"] not in ours) if isinstance(step, AIMessage) else ()
        text = words(step)
        if not call_id:  # Nothing may stand between a call and its results.
            found, interjected = found + interjected, []
        if (call_id not in ours) if call_id else (text.strip() or calls):
            same = _id(asked.id, text, call_id, [call.id for call in calls], *([agent] if agent else []))
            repeats[same] += 1
            while (name := _id(same, repeats[same])) in rejected:
                repeats[same] += 1
            if said := _users_words(step, text):
                interjected.append(
                    Message(turns.INTERJECTED + _id(name), "user", said, clock.now(), asked.session, asked.name)
                )
                text = text.removesuffix(said) + _SEE_BELOW
            role: Role = "tool" if role_of(step) == "tool" else "assistant"
            found.append(Message(f"message-{name}", role, text, clock.now(), asked.session, step.name, calls, call_id))
    if finished and found and found[-1].role == "tool" and not interjected:
        # A run can end on a tool's result, and only this tells it from one that failed there.
        found[-1] = replace(found[-1], id=found[-1].id.replace("message-", turns.LAST_RESULT))
    return [replace(message, at=clock.now()) for message in found + interjected]


def _users_words(step: BaseMessage, text: str) -> str:
    """Return what a person typed in place of a tool's result, through `HumanInTheLoopMiddleware`."""
    if step.additional_kwargs.get(NOT_SAID) != "hitl_interrupt_decision":
        return ""
    decision = step.additional_kwargs.get("lc_data", {}).get("decision")
    return text if decision == "respond" else text.partition(" with reason: ")[2] if decision == "reject" else ""


def bare_id(message: Message) -> str:
    """Return an id without the prefix that says what part the message has in its turn."""
    return message.id.partition("-")[2]


def missing(messages: Iterable[Message], tail: Sequence[Message]) -> list[Message]:
    stored = set(map(bare_id, tail))
    return [message for message in messages if bare_id(message) not in stored]


def shown(prompt: Sequence[BaseMessage], tail: Sequence[Message]) -> list[Message]:
    """Return the stored messages that a prompt holds. Words decide, as a client may resend them under new ids."""
    said = {(role_of(message), words(message)) for message in prompt}
    return [message for message in tail if (message.role, message.content) in said and not message.withdrawn_at]


def note_on(message: BaseMessage) -> dict[str, Any]:
    note = message.response_metadata.get(FROM_MEMORY)
    return note if isinstance(note, dict) else {}


def began_at(steps: Sequence[BaseMessage]) -> str | None:
    """Return the memory's revision when the run of these steps began. Each model call has seen what the first wrote."""
    return next(filter(None, (note_on(step).get("began_at") for step in reversed(steps))), None)


def saving_from(steps: Sequence[BaseMessage]) -> str | None:
    """As `began_at`, but after the model's last call of `forget`: it knows of that removal, and may go on saving."""
    results = ((at, step) for at, step in enumerate(steps) if isinstance(step, ToolMessage) and _from_memory(step))
    last = max((at for at, result in results if result.artifact[FROM_MEMORY] == "forget"), default=len(steps))
    after = next(filter(None, (note_on(step).get("revision") for step in steps[last:])), None)
    return max(filter(None, (began_at(steps), after)), key=lambda token: staleness.parse(token).revision, default=None)


def _from_memory(result: ToolMessage) -> bool:
    return isinstance(result.artifact, dict) and FROM_MEMORY in result.artifact


def _call(call: LangChainCall) -> ToolCall:
    try:
        args = limits.json_object(call["args"], "A tool call's arguments", limits.MESSAGE)
    except InvalidInputError:
        args = {"arguments": ascii(call["args"])[: limits.FACT]}
    return ToolCall(call["id"] or "", call["name"][: limits.LABEL].strip() or "unnamed", args)


def _id(*parts: object) -> str:
    return uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts)).hex[:20]
