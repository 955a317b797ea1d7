"""Putting a turn's memories into a request, so that all before the user's latest message stays as it was.

Providers cache a prompt by its prefix, and Anthropic signs each thinking block for the exact prefix that produced it.
The memories follow the user's words for one turn only, since old copies would keep stale and forgotten text in the
prompt. Thinking that was produced beside other memories is therefore left out, oldest first, which Anthropic allows.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage

from agent_memory.integrations.transcript import FROM_MEMORY, NOT_SAID, note_on, role_of
from agent_memory.records import Context
from agent_memory.storage import digest

if TYPE_CHECKING:
    from langchain.agents.middleware import ModelRequest

_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_SIGNS_PREFIX = ("anthropic", "bedrock", "bedrock_converse", None)


def with_memories(request: "ModelRequest[Any]", context: Context) -> "ModelRequest[Any]":
    messages = list(request.messages)
    users = [place for place, message in enumerate(messages) if role_of(message) == "user"]
    # A summary may have taken the place of the user's words.
    place = max((at for at in users if NOT_SAID not in messages[at].additional_kwargs), default=min(users, default=-1))
    mark = _mark(context)
    stale = max([place, *(at for at, message in enumerate(messages) if note_on(message).get("shown", mark) != mark)])
    messages[: stale + 1] = map(without_thinking, messages[: stale + 1])
    if context.text and users:
        messages[place] = _extended(messages[place], context.text, _cache_mark(request))
    elif context.text:
        messages.insert(sum(role_of(message) == "system" for message in messages[:1]), HumanMessage(context.text))
    return request.override(messages=messages)


def annotate(replies: Iterable[BaseMessage], context: Context, about: Mapping[str, str]) -> None:
    """Note on a model's replies what a later call, or the app, must know of the memories: never their text."""
    note = {**about, "degraded": context.degraded}
    for reply in replies:
        if isinstance(reply, AIMessage):
            shown = {} if without_thinking(reply) is reply else {"shown": _mark(context)}
            reply.response_metadata = {**reply.response_metadata, FROM_MEMORY: {**note, **shown}}


def _mark(context: Context) -> str:
    return digest(context.text)[:8]


def without_thinking(message: AnyMessage) -> AnyMessage:
    if not isinstance(message, AIMessage):
        return message
    changes: dict[str, Any] = {}
    if isinstance(message.content, list) and message.response_metadata.get("model_provider") in _SIGNS_PREFIX:
        kept = [block for block in message.content if not _is_thinking(block)]
        changes |= {"content": kept} if kept != message.content else {}
    # OpenRouter carries Claude's thinking beside the content.
    details = message.additional_kwargs.get("reasoning_details") or ()
    if any(isinstance(detail, dict) and str(detail.get("format")).startswith("anthropic") for detail in details):
        extras = message.additional_kwargs.items()
        changes["additional_kwargs"] = {name: value for name, value in extras if not name.startswith("reasoning")}
    return message.model_copy(update=changes) if changes else message


def _is_thinking(block: str | dict[str, Any]) -> bool:
    if isinstance(block, str):
        return False
    inner = block.get("value") if block.get("type") == "non_standard" else block
    # OpenAI's reasoning items have ids, and must stay with the items that follow them.
    return isinstance(inner, dict) and inner.get("type") in _THINKING and "id" not in inner


def _cache_mark(request: "ModelRequest[Any]") -> object:
    """Return the app's setting for Anthropic's cache, if one more breakpoint is within the limit of four.

    Anthropic caches only up to a breakpoint. One after the memories never matches the next turn.
    """
    messages: Sequence[BaseMessage] = [*filter(None, [request.system_message]), *request.messages]
    blocks = [block for message in messages if isinstance(message.content, list) for block in message.content]
    extras = [tool if isinstance(tool, dict) else tool.extras or {} for tool in request.tools]
    used = sum(isinstance(part, dict) and "cache_control" in part for part in [*blocks, *extras])
    return request.model_settings.get("cache_control") if used <= 2 else None


def _extended(message: AnyMessage, memories: str, cache: object) -> AnyMessage:
    return message.model_copy(update={"content": extended(message.content, memories, cache)})


def extended(content: str | list[Any], memories: str, cache: object = None) -> str | list[Any]:
    """Return a user's message with the memories after it. Many chat templates refuse two in a row from the user."""
    if isinstance(content, str) and not cache:
        return f"{content}\n\n{memories}" if content else memories
    given = [content] if isinstance(content, str) else content
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in given if block]
    if cache and blocks:
        blocks[-1] = {"cache_control": cache, **blocks[-1]}
    return [*blocks, {"type": "text", "text": memories}]
