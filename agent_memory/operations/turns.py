"""Where a session's turns begin and end, and the one rule for when a user's message is a retry.

Chat, the middleware and the ready agent all ask here. A `tail` is the end of one session, oldest first.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from agent_memory.records import Message

LAST_RESULT = "reply-"
"""Begins the id of a tool's result on which a run ended."""
INTERJECTED = "said-"
"""Begins the id of what a user typed in the middle of a run, in place of a tool's result."""

_INTERJECTION = re.compile(rf"{INTERJECTED}[0-9a-f]{{20}}")


def retried(asked: Message, tail: Sequence[Message]) -> Message | None:
    """Return the stored message that `asked` sends again, or None if it is new.

    That is the one with its id, or else the same words from the same speaker, if they are still unanswered.
    """
    same_id = (message for message in tail if message.id == asked.id)
    same_words = (
        m for m in unanswered(tail) if not m.withdrawn_at and (m.content, m.name) == (asked.content, asked.name)
    )
    return next(same_id, None) or next(same_words, None)


def unanswered(tail: Sequence[Message]) -> list[Message]:
    """Return the user's messages that no finished run has followed, newest first."""
    waiting = takewhile(lambda message: not ends_run(message), reversed(tail))
    return [message for message in waiting if opens_turn(message)]


def last_replies(messages: Sequence[Message]) -> list[Message]:
    """Return what the assistant said after the user last opened a turn, newest first."""
    return [m for m in takewhile(lambda m: not opens_turn(m), reversed(messages)) if m.role == "assistant"]


def opens_turn(message: Message) -> bool:
    return message.role == "user" and not _INTERJECTION.fullmatch(message.id)


def ends_run(message: Message) -> bool:
    if message.role == "tool":
        return message.id.startswith(LAST_RESULT)
    return message.role == "assistant" and not message.tool_calls
