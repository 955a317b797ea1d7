"""Messages as callers give them, and our records as LangChain wants them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic import BaseModel

from agent_memory.errors import InvalidInputError
from agent_memory.language.reasoning import answer_of
from agent_memory.records import Hit, Message, Role, ToolCall, limits
from agent_memory.records.timeline import new_id
from agent_memory.runtime import clock
from agent_memory.storage import digest

MessageLike: TypeAlias = str | tuple[str, str] | Mapping[str, Any] | BaseMessage | BaseModel | Message

ROLES: dict[str, Role] = {
    **dict.fromkeys(["user", "human", "humanmessagechunk"], "user"),
    **dict.fromkeys(["assistant", "ai", "aimessagechunk", "model"], "assistant"),
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
_FIELDS = frozenset(Message.__slots__)
# Providers' fields for hidden reasoning, media and the envelope of a message, which are as little kept as such blocks.
_NOT_SAID = re.compile(r"(reasoning|thinking)(_content|_details|_blocks)?|audio|images|parsed|refusal|__\w+__")
TEXT_BLOCKS = ("text", "input_text", "output_text")
_IN_DOCUMENTS = ("kind", "score", "role", "name", "session", "topic", "agent", "shared", "source")
# Where the messages are in a whole response of OpenAI's chat completions, of its Responses API, and of Ollama.
_INSIDE_RESPONSE = {"choices": "choices[0].message", "output": "output", "message": "message"}


def to_messages(
    given: MessageLike | Iterable[MessageLike],
    session: str,
    *,
    chained: bool = False,
    metadata: Mapping[str, Any] | None = None,
    agent: str | None = None,
) -> list[Message]:
    """Check all of the messages, and give each an id and a time. Its own metadata goes over `metadata`.

    A dated message without an id gets one from its content, so adding the same history twice stores it once. If they
    are `chained`, an undated one gets its id from its content and from all that was said before it.
    """
    limits.label(session, "The session")
    common = limits.metadata(metadata)
    single = isinstance(given, str | bytes | Mapping | BaseModel | Message) or _is_pair(given)
    items: Iterable[object] = given if isinstance(given, Iterable) and not single else [given]
    found: list[Message] = []
    repeats: Counter[str] = Counter()
    before = ""
    for number, item in enumerate(items, 1):
        try:
            read = [(fields, _message(fields, session, common, agent)) for fields in _split(_fields(item))]
        except InvalidInputError as error:
            raise type(error)(f"Message {number}: {error}") from None
        for fields, message in read:
            whose = [message.agent] if message.agent else []
            if not message.id and fields.get("at") is not None:
                at = message.at.isoformat()
                same = digest(message.session, message.role, message.name or "", at, message.content, *whose)
                repeats[same] += 1
                message = replace(message, id=f"message-{digest(same, str(repeats[same]))[:16]}")
            if chained:
                # Apps rebuild their system prompt at each turn, so it is no link in the chain.
                system = message.role == "system"
                link = digest("" if system else before, message.session, message.role, message.content, *whose)
                before = before if system else link
                message = replace(message, id=message.id or f"message-{link[:16]}")
            found.append(message if message.id else replace(message, id=new_id("message")))
    return found


def without_reasoning(messages: Iterable[Message]) -> list[Message]:
    return [replace(m, content=answer_of(m.content)) if m.role == "assistant" else m for m in messages]


def _is_pair(given: object) -> bool:
    """Say whether this is LangChain's `(role, content)`, and not two messages."""
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], str) and given[0] in ROLES


def _fields(item: object) -> Mapping[str, Any]:
    match item:
        case str():
            return {"role": "user", "content": limits.text(item, "The message", limits.MESSAGE)}
        case Message():
            calls = [{"id": call.id, "name": call.name, "args": call.args} for call in item.tool_calls]
            return {name: getattr(item, name) for name in item.__slots__} | {"tool_calls": calls}
        case BaseMessage():
            named = {name: getattr(item, name, None) for name in ("id", "name", "tool_calls", "tool_call_id")}
            return {"role": getattr(item, "role", item.type), "content": item.content, **named} | _extras(item)
        case BaseModel():
            return dict(_plain(item))
        case Mapping():
            return item
        case (role, content) if isinstance(item, tuple):
            return {"role": role, "content": content}
    raise InvalidInputError(
        f"A message must be a string, a dict, or a message of LangChain or of a provider's SDK, "
        f"not {type(item).__name__}. Nothing was changed."
    )


def _message(fields: Mapping[str, Any], session: str, metadata: dict[str, Any], agent: str | None) -> Message:
    role = fields.get("role")
    if not isinstance(role, str) or role.lower() not in ROLES:
        raise InvalidInputError("The role must be user, assistant, system or tool. Nothing was changed.")
    calls = fields.get("tool_calls") or ()
    if not isinstance(calls, list | tuple):
        raise InvalidInputError("tool_calls must be a list. Nothing was changed.")
    if fields.get("content") is None and not calls:
        raise InvalidInputError("The content is missing. Nothing was changed.")
    own = _label(fields.get("agent"), "The agent")
    if agent and own not in (None, agent):
        raise InvalidInputError("It names another agent than this handle's. Nothing was changed.")
    about = metadata | _metadata(fields)
    return Message(
        id=_label(fields.get("id"), "The id") or "",
        role=ROLES[role.lower()],
        content=limits.text(text_of(fields.get("content")), "The content", limits.MESSAGE, blank=True),
        at=clock.now() if fields.get("at") is None else limits.utc(fields["at"], "The time `at`"),
        session=_label(fields.get("session"), "The session") or session,
        name=_label(fields.get("name"), "The name"),
        tool_calls=tuple(map(_tool_call, calls)),
        tool_call_id=_label(fields.get("tool_call_id"), "The tool_call_id"),
        withdrawn_at=limits.utc(at, "`withdrawn_at`") if (at := fields.get("withdrawn_at")) else None,
        metadata=limits.metadata(about or None),
        agent=agent or own,
    )


def metadata_of(message: BaseMessage) -> dict[str, Any]:
    return _metadata(_extras(message))


def _extras(message: BaseMessage) -> dict[str, Any]:
    """Return the fields that LangChain has no place for. Those that it adds itself begin with `lc_`."""
    given = {**message.additional_kwargs, **(message.model_extra or {})}
    others = {name: value for name, value in _unknown(given).items() if not name.startswith("lc_")}
    return others | {"metadata": given.get("metadata")}


def _metadata(fields: Mapping[str, Any]) -> dict[str, Any]:
    return limits.as_metadata(_unknown(fields)) | limits.metadata(fields.get("metadata"))


def _unknown(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the fields that have no place of their own, and so are kept as metadata."""
    named = ((str(name), value) for name, value in fields.items() if value is not None)
    return {name: value for name, value in named if name not in _FIELDS and not _is_envelope(name, value)}


def _is_envelope(name: str, value: object) -> bool:
    """An app's own `type`, such as "complaint", is not one. SDKs give an empty list for each field that is unused."""
    if name == "type":
        return isinstance(value, str) and value.lower() in ("message", "chat", *ROLES)
    return bool(_NOT_SAID.fullmatch(name)) or (isinstance(value, list | dict) and not value)


def _label(value: object, what: str) -> str | None:
    if value is None or value == "":
        return None
    return limits.label(str(value) if type(value) is int else value, what)


def text_of(content: Any) -> Any:
    """Return the words in a list of content blocks, without images or hidden reasoning; other content as it is."""
    if not isinstance(content, list):
        return "" if content is None else content
    texts = [b.get("text") if isinstance(b, Mapping) and b.get("type") in TEXT_BLOCKS else b for b in content]
    return "\n".join(text for text in texts if isinstance(text, str))


def _tool_call(call: object) -> ToolCall:
    """Read a call in LangChain's shape or in OpenAI's."""
    if not isinstance(call, Mapping) or not isinstance(inner := call.get("function", call), Mapping):
        raise InvalidInputError("A tool call must be a dict. Nothing was changed.")
    args = inner.get("args", inner.get("arguments")) or {}
    if isinstance(args, str):
        try:
            args = json.loads(args)
        except (ValueError, RecursionError):
            args = {"arguments": args}  # Models do write broken JSON, and it was still said.
    return ToolCall(
        _label(call.get("id"), "A tool call's id") or "",
        limits.label(inner.get("name"), "A tool call's name"),
        limits.json_object(args, "A tool call's arguments", limits.MESSAGE),
    )


def _plain(value: Any) -> Any:
    return value.model_dump(exclude_none=True, warnings=False) if isinstance(value, BaseModel) else value


def _split(fields: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the plain messages in an SDK's item: none for reasoning, and one more for each tool result in it."""
    if "role" not in fields:
        return _response_item(fields)
    content, calls = fields.get("content"), fields.get("tool_calls") or []
    if not isinstance(calls, list | tuple):
        return [fields]
    message = {**fields, "tool_calls": [_call(_plain(call)) for call in calls]}
    if not isinstance(content, list):
        return [message | {"content": content if content is not None else fields.get("refusal")}]
    blocks = [_plain(block) for block in content]
    blocks = [block.get("refusal") if _is(block, "refusal") else block for block in blocks]
    # LangChain lists these calls in `tool_calls` too.
    message["tool_calls"] = message["tool_calls"] or [_call(block) for block in blocks if _is(block, "tool_use")]
    results = [block for block in blocks if _is(block, "tool_result")]
    if not results or fields["role"] == "tool":
        return [message | {"content": blocks}]
    found: list[Mapping[str, Any]] = []
    for place, result in enumerate(results):
        own_id = f"{fields['id']}-{place}" if fields.get("id") else None
        content, call_id = result.get("content", ""), result.get("tool_use_id")
        found.append(message | {"id": own_id, "role": "tool", "content": content, "tool_call_id": call_id})
    rest = [block for block in blocks if not _is(block, "tool_result")]
    return [*found, message | {"content": rest}] if rest else found


def _response_item(item: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Read an item of OpenAI's Responses API that is not a message. Any other dict is left to be refused."""
    kind = item.get("type")
    if kind in ("function_call", "custom_tool_call"):
        return [{"role": "assistant", "id": item.get("id"), "tool_calls": [_call({**item, "id": item.get("call_id")})]}]
    if kind in ("function_call_output", "custom_tool_call_output"):
        return [{"role": "tool", "content": item.get("output"), "tool_call_id": item.get("call_id")}]
    if isinstance(kind, str) and (kind == "reasoning" or kind.endswith("_call")):
        return []
    for field, inside in _INSIDE_RESPONSE.items():
        if field in item and "model" in item:
            raise InvalidInputError(
                f"This is a model's whole response, not a message. Nothing was changed. Pass `response.{inside}`."
            )
    return [item]


def _is(block: object, kind: str) -> bool:
    return isinstance(block, Mapping) and block.get("type") == kind


def _call(call: Any) -> Any:
    """Give a call whose arguments are named `input` the shape of the others."""
    inner = call.get("custom", call) if isinstance(call, Mapping) else None
    if not isinstance(inner, Mapping) or "input" not in inner:
        return call
    given = inner["input"]
    args = json.dumps({"input": given}) if isinstance(given, str) else given
    return {"id": call.get("id"), "name": inner.get("name"), "args": args}


def to_langchain(message: Message) -> BaseMessage:
    common: dict[str, Any] = {"content": message.content, "id": message.id, "name": message.name}
    match message.role:
        case "user":
            return HumanMessage(**common)
        case "assistant":
            calls = [{"id": call.id, "name": call.name, "args": call.args} for call in message.tool_calls]
            return AIMessage(**common, tool_calls=calls)
        case "tool":
            return ToolMessage(**common, tool_call_id=message.tool_call_id or "")
        case "system":
            return SystemMessage(**common)


def to_document(hit: Hit) -> Document:
    about = {name: getattr(hit, name) for name in _IN_DOCUMENTS}
    times = {name: at.isoformat() for name in ("at", "outdated_at") if (at := getattr(hit, name))}
    known = {name: value for name, value in about.items() if value is not None}
    return Document(hit.text, id=hit.id, metadata={**hit.metadata, **known, **times, "sources": list(hit.sources)})
