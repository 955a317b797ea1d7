"""What the exports of chat apps share: conversations that are trees, of which the user kept one branch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeAlias

from agent_memory.errors import InvalidInputError
from agent_memory.records import Message, limits
from agent_memory.runtime import clock
from agent_memory.transfer.staging import IncomingMessage, Staging

ABANDONED = "it is on a branch that was edited or regenerated"
REASONING = "it is the model's hidden reasoning"
TOOL_USE = "it is the app's own use of a tool"
NOT_TEXT = "only text is imported"

Times: TypeAlias = Mapping[str, datetime | None]


def kept_branch(parents: Mapping[str, str | None], times: Times, leaf: str | None) -> list[str]:
    """Return the ids from the root to `leaf`, or if that is not among them, to the latest leaf."""
    if leaf not in parents:
        leaves = parents.keys() - set(parents.values())
        candidates = (node for node in reversed(list(parents)) if node in leaves or not leaves)
        leaf = max(candidates, key=lambda node: times[node] or clock.EPOCH)
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents:
        if leaf in branch:
            raise InvalidInputError("The conversation's messages are each other's parents, in a circle.")
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))


def dated(branch: Sequence[str], times: Times, started: datetime | None) -> Iterator[tuple[str, datetime]]:
    """Give each id a time that never goes back: messages are read in that order, and an app's servers disagree."""
    at = None
    for key in branch:
        at = max(filter(None, (times[key], at)), default=None)
        yield key, at or started or clock.now()


def stage_message(message: Message, whose: str | None, place: str, staging: Staging) -> None:
    if not message.content.strip():
        staging.tally.skip("message", "it has no text", place)
    elif len(message.content) > limits.MESSAGE:
        staging.tally.skip("message", f"it is over the limit of {limits.MESSAGE:,} characters", place)
    else:
        own = replace(message, id=staging.own_id(message.id))
        staging.put("message", IncomingMessage(own, place, common_id=message.id), whose)
