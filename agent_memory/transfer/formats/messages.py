"""Lists of chat messages, in OpenAI's shape or in either of LangChain's."""

import json
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from agent_memory.errors import InvalidInputError, LimitError
from agent_memory.operations.messages.conversion import ROLES, TEXT_BLOCKS
from agent_memory.records import Message, limits
from agent_memory.storage import digest
from agent_memory.transfer.formats.branches import NOT_TEXT, REASONING
from agent_memory.transfer.formats.fields import TIME_KEYS, first, holds_records, identifier, keyword, mapping, owner
from agent_memory.transfer.formats.native import checked_message
from agent_memory.transfer.staging import IncomingMessage, Staging

_SESSION_KEYS = ("session", "session_id", "sessionId", "conversation_id", "conversationId", "thread_id", "chat_id")
_THOUGHT = ("thinking", "redacted_thinking", "reasoning")
_RESPONSE_ITEMS = ("reasoning", "function_call", "function_call_output")
_ENVELOPE = ("response_metadata", "usage_metadata", "invalid_tool_calls", "artifact")
_DEFAULTS = (("example", False), ("status", "success"))


def recognises(value: Mapping[str, Any]) -> bool:
    kind = value.get("type")
    return (
        "role" in value
        or kind in _RESPONSE_ITEMS
        or (kind == "constructor" and "kwargs" in value)
        or (isinstance(kind, str) and (isinstance(value.get("data"), dict) or "content" in value))
    )


class Conversation:
    """Reads one list, in order. Messages that have no id get one that a longer list would give them too."""

    def __init__(self, header: Mapping[str, Any], staging: Staging) -> None:
        self._staging = staging
        self._header = {**_inner(header, "metadata"), **header}
        self._session = identifier(first(self._header, *_SESSION_KEYS), "The session")
        self._about = _about(header)
        self._made_session: str | None = None
        self._opening: list[tuple[dict[str, Any], str]] = []
        self._at: datetime | None = None

    def add(self, value: Mapping[str, Any], place: str) -> None:
        fields = _fields(value, self._staging)
        if fields is None:
            self._staging.tally.skip("message", REASONING, place)
            return
        whose = owner(fields, self._header)
        if not self._staging.takes(whose, "message", place):
            return
        fields["content"] = _words(fields.get("content"), place, self._staging)
        fields["session"] = identifier(_take(fields, _SESSION_KEYS), "The session") or self._session
        written = _take(fields, TIME_KEYS)
        at = self._staging.time(written, "The time")
        self._at = at or self._at or self._staging.time(first(self._header, *TIME_KEYS), "The conversation's time")
        given = {**fields, "at": self._at, "id": identifier(fields.get("id"), "The id") or "?"}
        if not (message := _message(given, self._about, place, self._staging)):
            return
        read = {"message": message, "dated": at and _stable(written, at), "user_id": whose}
        self._opening.append((fields | read, place))
        # A conversation with no name is named for its first words. A system prompt is shared by many.
        if message.role != "system" or self._made_session or fields["session"] or len(self._opening) > 20:
            self.finish()

    def finish(self) -> None:
        for fields, place in self._opening:
            message: Message = fields["message"]
            if not fields["session"]:
                message = replace(message, session=self._name(self._opening[-1][0]))
            common, made = self._made_ids(message, fields["session"] or "default", fields["dated"])
            message, spare = (
                (message, made) if fields.get("id") not in (None, "") else (replace(message, id=made), None)
            )
            incoming = IncomingMessage(message, place, spare, common_id=common)
            self._staging.put("message", incoming, fields["user_id"])
        self._opening = []

    def _name(self, fields: Mapping[str, Any]) -> str:
        if not self._made_session:
            start = digest(str(self._header.get("id")), _composed(fields["message"].content), fields["dated"] or "")
            self._made_session = self._staging.made_id("import", start, 12)
        return self._made_session

    def _made_ids(self, message: Message, named: str, dated: str | None) -> tuple[str, str]:
        """Return the message's id through the plain handle, and through the one that is importing."""
        if dated:  # As `add` would make it, so that history that came in by both ways is stored once.
            same = named, message.role, _composed(message.name or ""), dated, _composed(message.content)
            common, agent = self._staging.made_id("message", digest(*same)), self._staging.agent
            return common, self._staging.made_id("message", digest(*same, agent)) if agent else common
        # With no time, a message is known by all that led up to it: two conversations can both have a "yes".
        thread = f"thread {message.session}"
        calls = json.dumps([(call.name, call.args) for call in message.tool_calls], sort_keys=True)
        before = self._staging.spool.get(thread) or message.session
        link = digest(before, message.role, _composed(message.content), calls)
        if message.role != "system":  # Apps rewrite these, and the rest of the conversation is still the same.
            self._staging.spool.set(thread, link)
        return (common := f"message-{link[:16]}"), self._staging.own_id(common)


def read_one(
    value: Mapping[str, Any], session: str, at: datetime | None, place: str, staging: Staging
) -> Message | None:
    """Read a message whose session, and perhaps time, are known from where it is kept. It still needs an id."""
    if (fields := _fields(value, staging)) is None:
        return None
    with suppress(InvalidInputError):  # An app's own field that is no time is only metadata.
        at = at or staging.time(first(fields, *TIME_KEYS), "The time")
    content = _words(fields.get("content"), place, staging)
    about = {name: given for name in ("agent", "withdrawn_at") if (given := fields.pop(name, None)) is not None}
    return _message(fields | {"id": "?", "session": session, "at": at, "content": content}, about, place, staging)


def _message(fields: dict[str, Any], about: dict[str, Any], place: str, staging: Staging) -> Message | None:
    """The message's own fields must fit in its metadata. What only surrounds it is reported if it does not."""
    around = about | {name: value for name in _ENVELOPE if (value := fields.pop(name, None))}
    message = checked_message(fields)
    if not (message.content.strip() or message.tool_calls or message.tool_call_id):
        staging.tally.skip("message", "it has no text", place)
        return None
    try:
        return replace(message, metadata=limits.metadata(around | message.metadata)) if around else message
    except LimitError:
        reason = "the conversation's or the provider's fields are too large to keep as metadata"
        staging.tally.skip("message part", reason, place)
        return message


def _take(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    """As `first`, but remove the field, since it is stored in a place of its own and not as metadata."""
    return next((fields.pop(key) for key in keys if fields.get(key) not in (None, "")), None)


def _about(header: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a conversation says of all its messages. Its lists of records are reported, not kept."""
    fields = {
        name: value
        for name, value in header.items()
        if value not in (None, "", [], {}) and name != "messages" and not holds_records(value)
    }
    _take(fields, _SESSION_KEYS)
    inner = fields.pop("metadata") if _inner(fields, "metadata") else {}
    return fields | inner


def _composed(text: str) -> str:
    """A file that was saved again with its accents split still holds the same messages."""
    return unicodedata.normalize("NFC", text)


def _stable(written: object, at: datetime) -> str:
    """Return a time in a form that does not depend on the zone assumed for it."""
    try:
        naive = datetime.fromisoformat(str(written).strip())
    except ValueError:
        return at.isoformat()
    return at.isoformat() if naive.tzinfo or not isinstance(written, str) else f"{naive.isoformat()}+00:00"


def _inner(fields: Mapping[str, Any], key: str) -> dict[str, Any]:
    value = fields.get(key)
    return value if isinstance(value, dict) else {}


def _fields(value: Mapping[str, Any], staging: Staging) -> dict[str, Any] | None:
    """Return a message's fields under OpenAI's names, or None for reasoning."""
    kind = value.get("type")
    langchain = "additional_kwargs" in value or not ("role" in value or kind in _RESPONSE_ITEMS)
    staging.tally.formats.add("langchain" if langchain else "openai")
    if kind == "reasoning":
        return None
    if kind == "function_call":
        call = {**value, "id": value.get("call_id")}
        return {**_without(value, "name", "arguments", "call_id"), "role": "assistant", "tool_calls": [call]}
    if kind == "function_call_output":
        said = {"role": "tool", "content": value.get("output"), "tool_call_id": value.get("call_id")}
        return _without(value, "output", "call_id") | said
    if kind == "constructor":
        path = value.get("id")
        kind = str(path[-1] if isinstance(path, list) and path else path).removesuffix("Chunk").removesuffix("Message")
        value = mapping(value["kwargs"], "`kwargs`")
    elif "role" not in value and isinstance(value.get("data"), dict):
        value = _without(value, "data") | value["data"]
    extra = _inner(value, "additional_kwargs")
    fields = {**_inner(value, "metadata"), **extra, **_without(value, "additional_kwargs")}
    fields = {name: given for name, given in fields.items() if not (langchain and (name, given) in _DEFAULTS)}
    role = keyword(value.get("role") or kind)
    if role not in ROLES:
        raise InvalidInputError(f"The role {role[:40]!r} is not user, assistant, system or tool.")
    calls = fields.get("tool_calls") or extra.get("tool_calls")
    if not calls and fields.get("function_call"):
        calls = [fields.pop("function_call")]
    if "content" not in value and not calls:
        raise InvalidInputError("The message has no `content`.")
    # An app's field may have the name of one of ours, such as `agent` for a person at a help desk.
    own = {name: value.get(name) for name in ("id", "name", "content", "agent", "withdrawn_at")}
    about = fields.get("metadata") or {}
    about = about if isinstance(about, dict) else {"metadata": about}
    about = {name: extra[name] for name in own if extra.get(name) is not None} | about
    return {**fields, **own, "role": role, "tool_calls": calls, "metadata": about}


def _without(fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def _words(content: object, place: str, staging: Staging) -> object:
    if type(content) in (int, float):
        return str(content)
    if not isinstance(content, list):
        return "" if content is None else content
    texts = []
    for block in content:
        kind = keyword(block.get("type")) if isinstance(block, dict) else ""
        text = block.get("text") if kind in TEXT_BLOCKS else block.get("content") if kind == "tool_result" else block
        text = text.get("value") if kind in TEXT_BLOCKS and isinstance(text, dict) else text
        if isinstance(text, str):
            texts.append(text)
        else:
            staging.tally.skip("message part", REASONING if kind in _THOUGHT else NOT_TEXT, place)
    return "\n".join(texts)
