"""The turns that a client leaves by editing or regenerating. They are withdrawn until it returns to them."""

from collections.abc import Iterator, Sequence

from agent_memory.operations import UserStore
from agent_memory.operations.fingerprints import place_of, words_of
from agent_memory.operations.removal import withdrawal
from agent_memory.records import Message
from agent_memory.runtime import clock
from agent_memory.server.openai.matching import Match, tail
from agent_memory.storage import Record


def follow(record: Record, user: UserStore, match: Match) -> bool:
    """Make the match's path the one live branch of its conversation, and say whether that changed anything."""
    stored, hidden = match.stored, [message for message in match.path if message.withdrawn_at]
    only_left = record.buried([_left(message) for message in hidden])
    # A reply does not come back under a question that the user had withdrawn.
    refused = {words_of(message.id) for message in hidden if message.role == "user" and _left(message) not in only_left}
    back = [message for message in hidden if _left(message) in only_left and place_of(message.id) not in refused]
    if back:
        for fork in match.path[: match.path.index(back[0])][-1:]:
            _leave(record, user, [message for message in _descendants(stored, fork) if message not in match.path])
        for message in back:
            withdrawal.restore(record, message.id)
        stored = tail(record, match.session, len(stored))
    left = list(_descendants(stored, match.path[-1]))
    _leave(record, user, left)
    return bool(back or left)


def _descendants(stored: Sequence[Message], parent: Message) -> Iterator[Message]:
    """Yield the live turns that went on from a message. An app may put other conversations, or notes, among them."""
    places = {words_of(parent.id) if parent.role == "user" else place_of(parent.id)}
    after = [message.id for message in stored].index(parent.id) + 1
    for message in stored[after:]:
        if place_of(message.id) in places:
            if message.role == "user":
                places.add(words_of(message.id))
            if not message.withdrawn_at:
                yield message


def _leave(record: Record, user: UserStore, messages: Sequence[Message]) -> None:
    if messages:
        removal = withdrawal.withdraw(record, [message.id for message in messages])
        record.bury(map(_left, record.messages.get(removal.messages, withdrawn_too=True).values()))
        if removal.facts or removal.procedures or removal.episodes:
            user.collection(record).drop()


def _left(message: Message) -> str:
    """Return the tombstone which says that this withdrawal, unlike one that the user asks for, can be undone."""
    return f"{message.id} left at {message.withdrawn_at and clock.to_micros(message.withdrawn_at)}"
