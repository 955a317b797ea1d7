"""Reading the upstream's answer as it passes: its choices, whether they are whole, and its usage."""

import json
import re
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from agent_memory.records import Usage, limits

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_DONE = b"[DONE]"
_JOINED = ("content", "refusal", "transcript", "arguments", "input")
"""The fields that a stream sends in pieces. Some providers repeat the others, such as a call's id, in every chunk."""


async def events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yield each server-sent event or comment as soon as it is whole, with every byte as it came."""
    held = bytearray()
    async for chunk in chunks:
        searched = max(0, len(held) - 3)
        held += chunk
        while end := _EVENT_END.search(held, searched):
            yield bytes(held[: end.end()])
            del held[: end.end()]
            searched = 0
    if held:
        yield bytes(held)


class Completion:
    """What has come of an answer so far. It passes over whatever it cannot read, which is the client's to judge."""

    def __init__(self, choices: int) -> None:
        self._expected = choices
        self._messages: dict[int, dict[str, Any]] = {}
        self._reasons: dict[int, str] = {}
        self.usage: Usage | None = None
        self.failed = self.ended = False

    @property
    def is_whole(self) -> bool:
        return not self.failed and (self.ended or len(self._reasons) >= self._expected)

    def choices(self) -> list[tuple[dict[str, Any], str | None]]:
        """Return each choice's message, and why it ended."""
        return [(_joined(self._messages[index]), self._reasons.get(index)) for index in sorted(self._messages)]

    def take_event(self, event: bytes) -> bool:
        """Return whether the event reports an error."""
        data = b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
        self.ended |= data == _DONE
        return self._take(data, "delta")

    def take_body(self, body: bytes) -> bool:
        self.ended = True
        return self._take(body, "message")

    def _take(self, data: bytes, part: str) -> bool:
        try:
            body = json.loads(data)
        except (ValueError, RecursionError):
            return False
        if not isinstance(body, dict):
            return False
        if isinstance(usage := body.get("usage"), dict):
            counts = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
            self.usage = Usage(*counts) if any(counts) else self.usage
        failed = bool(body.get("error"))
        for index, choice in _indexed(body.get("choices")):
            if isinstance(piece := choice.get(part), dict):
                _merge(self._messages.setdefault(index, {}), piece)
            if reason := choice.get("finish_reason"):
                self._reasons[index] = str(reason)
            failed |= reason == "error" or bool(choice.get("error"))
        self.failed |= failed
        return failed


def _count(tokens: object) -> int:
    return tokens if type(tokens) is int and 0 <= tokens <= limits.TOKENS else 0


def _indexed(items: object) -> list[tuple[int, dict[str, Any]]]:
    found = enumerate(item for item in items if isinstance(item, dict)) if isinstance(items, list) else ()
    return [(item["index"] if isinstance(item.get("index"), int) else place, item) for place, item in found]


def _merge(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for name, value in piece.items():
        if name == "tool_calls":
            calls = whole.setdefault(name, {})
            for index, call in _indexed(value):
                # Gemini gives every call the same index, or none.
                same = [key for key in calls if key[0] == index and call.get("id") in (None, "", key[1])]
                _merge(calls.setdefault(same[-1] if same else (index, str(call.get("id"))), {}), call)
        elif name in ("function", "function_call", "custom", "audio"):
            _merge(whole.setdefault(name, {}), value) if isinstance(value, dict) else None
        elif name in _JOINED:
            parts = value if isinstance(value, list) else [value]
            whole.setdefault(name, []).extend(filter(None, map(_text, parts)))
        elif name in ("id", "name") and value:
            whole[name] = value


def _text(part: object) -> str:
    if isinstance(part, dict):
        return str(part.get("text") or "") if "type" in part else json.dumps(part)
    return part if isinstance(part, str) else ""


def _joined(whole: dict[str, Any]) -> dict[str, Any]:
    def value_of(name: str, value: Any) -> Any:
        if name == "tool_calls":
            return [_joined(call) for call in value.values()]
        if name in _JOINED:
            return "".join(value)
        return value if name in ("id", "name") else _joined(value)

    return {name: value_of(name, value) for name, value in whole.items()}
