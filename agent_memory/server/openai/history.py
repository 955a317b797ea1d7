"""A client's messages, as the memory would store them and know them again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent_memory.errors import InvalidInputError
from agent_memory.language.reasoning import answer_of
from agent_memory.operations.messages.conversion import ROLES, text_of, to_messages
from agent_memory.records import Message, Role, limits
from agent_memory.records.fingerprints import Fingerprint
from agent_memory.storage import digest

_CUT = " […]"


@dataclass(frozen=True)
class Said:
    """A message of the user, the model or a tool."""

    role: Role
    text: str
    fingerprint: Fingerprint
    fields: Mapping[str, Any]
    after: str = ""
    """For the user's latest words, a link to the reply before them."""

    def to_store(
        self, session: str, agent: str | None, metadata: Mapping[str, Any], *, generated: bool = False
    ) -> Message:
        known = {name: self.fields.get(name) for name in ("name", "tool_call_id")}
        fields = {**known, "role": self.role, "content": self.text, "tool_calls": _calls(self.fields)}
        try:
            message = to_messages(fields, session, metadata=metadata, agent=agent)[0]
        except InvalidInputError:
            # A name or a call can be what no record holds, and the conversation must still go on.
            message = to_messages({"role": self.role, "content": self.text}, session, metadata=metadata, agent=agent)[0]
        return replace(message, id=self.fingerprint.new_id(generated=generated, after=self.after))

    def placed(self, place: str) -> "Said":
        return replace(self, fingerprint=self.fingerprint._replace(place=place))

    def is_within(self, stored: Message) -> bool:
        """Whether these are a user's words that were first sent with more around them, such as retrieved text."""
        return self.role == stored.role == "user" and "".join(self.text.split()) in "".join(stored.content.split())


def read(messages: Sequence[Mapping[str, Any]], session: str | None, agent: str | None) -> list[Said]:
    """Return all but the instructions, which are the app's words, and whatever has a role that we do not know."""
    found, place = [], digest("opening", session or "")[:16]
    for position, fields in enumerate(messages):
        if (role := role_of(fields)) in ("user", "assistant", "tool"):
            found.append(said(role, fields, place, agent, f"messages[{position}]"))
            place = found[-1].fingerprint.words if role == "user" else place
    return found


def role_of(fields: Mapping[str, Any]) -> Role | None:
    return ROLES.get(str(fields.get("role")).lower())


def said(role: Role, fields: Mapping[str, Any], place: str, agent: str | None, called: str = "The reply") -> Said:
    text = limits.text(_text(role, fields), called, limits.MESSAGE, blank=True)
    calls = [str(call.get("id") or call) for call in _calls(fields)]
    # Clients trim spaces, shorten old tool results, and drop what the model said beside its calls.
    known_by = [str(fields["tool_call_id"])] if fields.get("tool_call_id") else calls or ["".join(text.split())]
    speaker = str(fields.get("name") or "") if role == "user" else ""
    words = digest(role, agent or "", speaker, *known_by)[:16]
    return Said(role, text, Fingerprint(words, place), fields)


def cut_short(reply: Said) -> Said:
    return replace(reply, text=reply.text[: limits.MESSAGE - len(_CUT)] + _CUT) if reply.text else reply


def latest_request(history: Sequence[Said]) -> range:
    """Return where the user's latest words are: several messages in a row are one request."""
    end = next((at + 1 for at in reversed(range(len(history))) if history[at].role == "user"), 0)
    return range(next((at + 1 for at in reversed(range(end)) if history[at].role != "user"), 0), end)


def _text(role: Role, fields: Mapping[str, Any]) -> str:
    content, audio = fields.get("content"), fields.get("audio")
    if isinstance(content, list):
        content = [(part.get("refusal") or part) if isinstance(part, dict) else part for part in content]
    spoken = audio.get("transcript") if isinstance(audio, dict) else None
    text = str(text_of(content) or fields.get("refusal") or spoken or "").encode(errors="replace").decode()
    text = answer_of(text) if role == "assistant" else text
    return text if role == "user" or len(text) <= limits.MESSAGE else text[: limits.MESSAGE - len(_CUT)] + _CUT


def _calls(fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the tool calls, or the one that an older client sends as `function_call`."""
    calls = fields.get("tool_calls") or [fields.get("function_call")]
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
