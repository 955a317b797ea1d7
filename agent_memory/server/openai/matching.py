"""Finding the stored conversation that a resent history goes on with, and how much of the history it has.

Clients trim, edit and regenerate, and two conversations can begin alike. So the history's last messages are looked up
by their fingerprints, and each one found is checked by walking back through both the history and its session.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agent_memory.operations import fingerprints
from agent_memory.operations.fingerprints import Fingerprint
from agent_memory.records import Message
from agent_memory.server.openai.history import Said
from agent_memory.storage import Record

_LOOKED_UP = 200
_CANDIDATES = 8
_WALKED = 50
_USUAL_TAIL = 200
_LONGEST_TAIL = 10_000
_DISTINCTIVE = 40
"""A reply of this many characters is unlikely to be in another conversation too."""

# A match is worth one for each message of the history that it accounts for, and these.
_AT_END = 1.5  # Going on with a conversation is likelier than repeating the next turn of its twin.
_NOT_FOUND = -1.0
_OTHER_START = -0.75
_OTHER_WORDS = -2.5


@dataclass
class Match:
    """A session that has the history's first `known` messages.

    `path` is those that were found in `stored`, the session's end. It is oldest first, and ends with the last known.
    """

    session: str
    known: int
    stored: list[Message]
    path: list[Message]
    at_end: bool = False
    score: float = 0
    skipped: list[Said] = field(default_factory=list)
    """An opening that the client has replaced, as with a summary of the turns that it dropped."""

    @property
    def has_own_reply(self) -> bool:
        """Whether the client holds a reply from this very session, and not only words that any could begin with."""
        return any(fingerprints.is_generated(message.id) for message in self.path)


def best_match(record: Record, history: Sequence[Said], session: str | None, *, ended: bool = False) -> Match | None:
    """With `ended`, only a session that waits for the history's last message counts."""
    best: Match | None = None
    tails: dict[str, list[Message]] = {}
    for at in reversed(range(max(0, len(history) - _LOOKED_UP), len(history) - ended)):
        if best and best.score >= at + 1 + _AT_END:
            break
        for found in _candidates(record, history, at, session):
            stored = tails[found.session] = _tail(record, found, tails.get(found.session))
            match = _checked(record, history, at, stored, found, named=session is not None)
            if match and (match.at_end or not ended) and (not best or match.score > best.score):
                best = match
            if best and best.score >= at + 1 + _AT_END:
                break
    return best


def _candidates(record: Record, history: Sequence[Said], at: int, session: str | None) -> list[Message]:
    said = history[at]
    found = record.messages.with_id_start(said.fingerprint.here, _CANDIDATES, session)
    if found or said.role == "user":
        return found
    # The client may have trimmed the question away, or have sent it with retrieved text that it now leaves out.
    if len(said.text) >= _DISTINCTIVE or all(history[before].role != "user" for before in range(at)):
        return record.messages.with_id_start(said.fingerprint.anywhere, _CANDIDATES, session)
    return []


def tail(record: Record, session: str, length: int = _USUAL_TAIL) -> list[Message]:
    return record.messages.by_time(session, length, None, withdrawn_too=True)


def _tail(record: Record, found: Message, stored: list[Message] | None) -> list[Message]:
    stored = stored or tail(record, found.session)
    if len(stored) == _USUAL_TAIL and all(message.id != found.id for message in stored[_WALKED:]):
        return tail(record, found.session, _LONGEST_TAIL)
    return stored


def _checked(
    record: Record, history: Sequence[Said], at: int, stored: list[Message], found: Message, *, named: bool
) -> Match | None:
    """Return how well a session fits the history up to `at`, or None if the user said other things in it."""
    place = next((place for place, message in enumerate(stored) if message.id == found.id), None)
    if place is None:
        return None
    words = [fingerprints.words_of(message.id) for message in stored]
    at_end = all(stored[later].withdrawn_at or not words[later] for later in range(place + 1, len(stored)))
    match = Match(found.session, at + 1, stored, [found], at_end, at + 1 + _AT_END * at_end)
    opening = next((said for said in history if said.role == "user"), None)
    matched = history[at]
    for said in reversed(history[max(0, at - _WALKED) : at]):
        if place == 0 and Fingerprint.of(stored[0].id) == matched.fingerprint:
            break  # What came before is older than the tail, or is an opening that another session holds.
        earlier = next((each for each in reversed(range(place)) if words[each] == said.fingerprint.words), None)
        if earlier is not None:
            place, matched = earlier, said
            match.path.insert(0, stored[place])
        elif said.role != "user":
            is_answered_otherwise = place and fingerprints.place_of(stored[place - 1].id) == said.fingerprint.place
            match.score += _OTHER_WORDS if is_answered_otherwise else _NOT_FOUND
        elif _accounted_for(record, said, stored):
            match.score += _NOT_FOUND
        elif said is opening and (named or _is_distinctive(match.path)):
            match.score += _OTHER_WORDS
            match.skipped.append(said)
        else:
            return None
    match.score += _OTHER_START * (place > 0)
    return match


def _accounted_for(record: Record, said: Said, stored: Sequence[Message]) -> bool:
    """Whether a user's message was forgotten, or is stored out of order or within a longer one."""
    return any(
        message.role == "user" and f" {' '.join(said.text.split())} " in f" {' '.join(message.content.split())} "
        for message in stored
    ) or bool(record.buried([said.fingerprint.anywhere]))


def _is_distinctive(path: Sequence[Message]) -> bool:
    replies = sum(len(message.content) for message in path if fingerprints.is_generated(message.id))
    return replies >= _DISTINCTIVE and any(message.role == "user" for message in path)
