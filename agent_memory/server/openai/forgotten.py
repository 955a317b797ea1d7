"""Knowing a forgotten message when a client sends it back, though only tombstones are left of it."""

from collections.abc import Iterable, Sequence

from agent_memory.records import Message, fingerprints
from agent_memory.server.openai.history import Said
from agent_memory.storage import Record


def among(record: Record, history: Sequence[Said], positions: Iterable[int]) -> set[int]:
    """Return the positions of the resent messages that were forgotten, in whatever place.

    A client may resend a question in other words than it first sent, so the reply after it is looked up too.
    """
    marks = {at: history[at].fingerprint for at in positions}
    replies = {
        at: reply.fingerprint
        for at in marks
        for reply in history[at + 1 : at + 2]
        if history[at].role == "user" != reply.role
    }
    here = {at: fingerprints.answered_with(reply.words, marks[at].place) for at, reply in replies.items()}
    anywhere = {at: fingerprints.answered_with(reply.words) for at, reply in replies.items()}
    buried = record.buried([*(mark.anywhere for mark in marks.values()), *here.values(), *anywhere.values()])
    return {
        at
        for at, mark in marks.items()
        if mark.anywhere in buried
        or here.get(at) in buried
        # A stock reply, which other questions got too, says nothing about this one.
        or (anywhere.get(at) in buried and not record.messages.with_id_start(replies[at].anywhere, 1))
    }


def discard(record: Record, question: Message | None, choices: Sequence[Said]) -> None:
    """Keep out replies that were never stored. Give their `question` if it has been forgotten."""
    ids = [choice.fingerprint.new_id(generated=True) for choice in choices]
    record.bury(fingerprints.to_bury([*ids, *([question.id] if question else [])]))


def discard_replies(record: Record, last_id: str) -> None:
    """The client has what the model wrote after this message, whole or in part, and will send it back."""
    record.bury([replies_to(last_id)])


def replies_to(message_id: str) -> str:
    return f"replies to {message_id}"
