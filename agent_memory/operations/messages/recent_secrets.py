"""The secrets of a user's recent messages, which a text may repeat with nothing to show what they are."""

from collections.abc import Sequence
from itertools import groupby

from agent_memory.index.messages import SILENCE
from agent_memory.language import secrets
from agent_memory.records import Message
from agent_memory.storage import Record

MESSAGES = 200
"""How far back to read."""


def up_to(record: Record, message_id: str, count: int) -> list[Message]:
    """Return the `count` messages of a session that end with this one, and the recent ones before them."""
    if not (last := record.messages.get([message_id], withdrawn_too=True).get(message_id)):
        return []
    return [*record.messages.by_time(last.session, count + MESSAGES, last, withdrawn_too=True), last]


def after(messages: Sequence[Message]) -> set[str]:
    """Return what is secret in a text that follows these messages, which are in time order.

    A plain word is an ordinary word again once its conversation is over.
    """
    start = max((n for n in range(1, len(messages)) if messages[n].at - messages[n - 1].at > SILENCE), default=0)
    return {*filter(secrets.is_distinctive, _stated(messages[:start])), *_stated(messages[start:])}


def _stated(messages: Sequence[Message]) -> set[str]:
    sessions = groupby(sorted(messages, key=lambda message: message.session), lambda message: message.session)
    return {value for _, said in sessions for value in secrets.stated_in(message.content for message in said)}
