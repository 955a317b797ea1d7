"""Putting the memories into a request's messages, where and as the middleware does."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage

from agent_memory.integrations import placement
from agent_memory.server.openai.history import role_of


def with_memories(messages: Sequence[dict[str, Any]], memories: str, *, changed: bool) -> list[dict[str, Any]]:
    """`changed` says that this turn's earlier calls were shown other memories."""
    place = max((at for at, message in enumerate(messages) if role_of(message) == "user"), default=-1)
    stale = len(messages) if changed else place
    found = [_without_thinking(message) if at < stale else message for at, message in enumerate(messages)]
    if memories and place < 0:
        found.insert(int(role_of(found[0]) == "system"), {"role": "user", "content": memories})
    elif memories and isinstance(content := found[place].get("content"), str | list):
        found[place] = found[place] | {"content": placement.extended(content, memories)}
    return found


def _without_thinking(message: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(message.get("reasoning_details"), list):
        return message
    return placement.without_thinking(AIMessage("", additional_kwargs=message)).additional_kwargs
