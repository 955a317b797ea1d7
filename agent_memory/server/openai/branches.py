"""The turns that a client leaves by editing or regenerating. They are withdrawn until it returns to them."""

from collections.abc import Sequence

from agent_memory.operations import UserStore
from agent_memory.operations.removal import withdrawal
from agent_memory.records import Message
from agent_memory.records.fingerprints import place_of, words_of
from agent_memory.runtime import clock
from agent_memory.server.openai.matching import Match, tail, turn_of
from agent_memory.storage import Record


def follow(record: Record, user: UserStore, match: Match, *, to_its_end: bool) -> bool:
    """Make the match's path the one live branch of its conversation, and say whether that changed anything.

    Without `to_its_end`, the turns after the path stay.
    """
    stored, hidden = match.stored, [message for message in match.path if message.withdrawn_at]
    only_left = record.buried([_left(message) for message in hidden])
    back = [message for message in hidden if _left(message) in only_left]
    # A reply does not come back under a question that stays withdrawn.
    asked = {words_of(message.id): message for message in (*stored, *match.path) if message.role == "user"}
    in_path = {words_of(message.id) for message in match.path}
    stay = {words for words, message in asked.items() if message.withdrawn_at and message not in back}
    replaced = stay if match.path[0].role == "user" else stay & in_path
    back = [message for message in back if message.role == "user" or place_of(message.id) not in replaced]
    if back:
        for fork in match.path[: match.path.index(back[0])][-1:]:
            _leave(record, user, [message for message in _descendants(stored, fork) if message not in match.path])
        for message in back:
            withdrawal.restore(record, message.id)
        stored = tail(record, match.session, len(stored))
    left = [*match.edited, *(_descendants(stored, match.path[-1]) if to_its_end else ())]
    _leave(record, user, left)
    return bool(back or left)


def _descendants(stored: Sequence[Message], parent: Message) -> list[Message]:
    """Return the live turns that went on from a message. An app may put other conversations, or notes, among them.

    A message that never got an answer is not among them: the client dropped a failed turn, and edited nothing.
    """
    places, found = {turn_of(parent)}, []
    for message in stored[[message.id for message in stored].index(parent.id) + 1 :]:
        if place_of(message.id) in places:
            places.add(turn_of(message))
            found.append(message)
    answered: set[str] = set()
    left = []
    for message in reversed(found):
        if message.role != "user" or words_of(message.id) in answered:
            answered.discard(words_of(message.id))
            answered.add(place_of(message.id))
            left.append(message)
    return [message for message in reversed(left) if not message.withdrawn_at]


def _leave(record: Record, user: UserStore, messages: Sequence[Message]) -> None:
    if messages:
        removal = withdrawal.withdraw(record, [message.id for message in messages])
        record.bury(map(_left, record.messages.get(removal.messages, withdrawn_too=True).values()))
        if removal.facts or removal.procedures or removal.episodes:
            user.collection(record).drop()


def _left(message: Message) -> str:
    """Return the tombstone which says that this withdrawal, unlike one that the user asks for, can be undone."""
    return f"{message.id} left at {message.withdrawn_at and clock.to_micros(message.withdrawn_at)}"
