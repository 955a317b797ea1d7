"""Finding the stored conversation that a resent history goes on with, and how much of the history it has.

Clients trim, edit and regenerate, and two conversations can begin alike. So the history's last messages are looked up
by their fingerprints, and each one found is checked by walking back through both the history and its session. A reply
that we stored identifies its turn, even if the client has since dropped or reworded the question.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from agent_memory.records import Message, fingerprints
from agent_memory.records.fingerprints import Fingerprint
from agent_memory.server.openai import forgotten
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
    """What the client has put among the known messages: a summary of turns that it dropped, or an edit in place."""
    edited: list[Message] = field(default_factory=list)
    """The questions that such edits replace."""
    unwrapped: list[Said] = field(default_factory=list)
    """The messages that are stored with more around them."""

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
            for place in _places(stored, found):
                match = _checked(record, history, at, stored, place, named=session is not None, ended=ended)
                if match and (match.at_end or not ended) and (not best or match.score > best.score):
                    best = match
            if best and best.score >= at + 1 + _AT_END:
                break
    return best


def _candidates(record: Record, history: Sequence[Said], at: int, session: str | None) -> list[Message]:
    said = history[at]
    if found := record.messages.with_id_start(said.fingerprint.here, _CANDIDATES, session):
        return found
    if said.role == "user" and (at + 1 == len(history) or history[at + 1].role != "user"):
        return []
    # The client may have trimmed or reworded the question before it.
    found = record.messages.with_id_start(said.fingerprint.anywhere, _CANDIDATES, session)
    if found or said.role != "user":
        return found
    # A question whose call failed has no reply to be known by.
    latest = record.messages.by_time(session, _CANDIDATES, None)
    return [message for message in reversed(latest) if fingerprints.words_of(message.id) and said.is_within(message)]


def _places(stored: Sequence[Message], found: Message) -> list[int]:
    """Return where a message is, and where a reply's words last are, since a stock reply outnumbers the candidates."""
    start = fingerprints.start_for(fingerprints.words_of(found.id))
    same = [place for place, message in enumerate(stored) if message.id.startswith(start)]
    return [place for place in same if stored[place].id == found.id or (place == same[-1] and found.role != "user")]


def tail(record: Record, session: str, length: int = _USUAL_TAIL) -> list[Message]:
    return record.messages.by_time(session, length, None, withdrawn_too=True)


def _tail(record: Record, found: Message, stored: list[Message] | None) -> list[Message]:
    stored = stored or tail(record, found.session)
    if len(stored) == _USUAL_TAIL and all(message.id != found.id for message in stored[_WALKED:]):
        return tail(record, found.session, _LONGEST_TAIL)
    return stored


def _checked(
    record: Record, history: Sequence[Said], at: int, stored: list[Message], place: int, *, named: bool, ended: bool
) -> Match | None:
    """Return how well a session fits the history if `at` is its `place`, or None if it is another conversation."""
    found = stored[place]
    match = Match(found.session, at + 1, stored, [found])
    match.unwrapped += [history[at]] * (not found.id.startswith(history[at].fingerprint.anywhere))
    later = stored[place + 1 :] if ended else _walk_on(match, history, stored[place + 1 :])
    later = [message for message in later if fingerprints.words_of(message.id) and not message.withdrawn_at]
    is_last = all(message.role == "user" for message in later)
    if found.role == "user" and Fingerprint.of(found.id) != history[at].fingerprint and not is_last:
        return None
    # Questions that got no answer take a conversation no further, once a reply has told it from its twins.
    is_answered = any(fingerprints.is_generated(message.id) for message in stored[: place + 1])
    match.at_end = not later or (is_last and is_answered and not ended)
    match.score = match.known + _AT_END * match.at_end
    return match if _walk_back(record, match, history, at, place, named=named) else None


def _walk_on(match: Match, history: Sequence[Said], later: list[Message]) -> list[Message]:
    """Add the user's next messages, which may be stored with another place than the history gives. Return the rest."""
    while match.known < len(history) and (said := history[match.known]).role == "user":
        is_resent, turn = match.known + 1 < len(history), turn_of(match.path[-1])
        next_ones = [message for message in later if fingerprints.place_of(message.id) == turn]
        same = [message for message in next_ones if message.id.startswith(said.fingerprint.anywhere)]
        if not (same := same or [message for message in next_ones if is_resent and said.is_within(message)]):
            break
        match.path.append(same[-1])
        match.unwrapped += [said] * (not same[-1].id.startswith(said.fingerprint.anywhere))
        match.known += 1
        later = later[later.index(same[-1]) + 1 :]
    return later


def _walk_back(record: Record, match: Match, history: Sequence[Said], end: int, place: int, *, named: bool) -> bool:
    """Add the messages before `end`, and say whether the user's words among them can be of this session."""
    stored, matched = match.stored, end
    words = [fingerprints.words_of(message.id) for message in stored]
    unknown: dict[int, int | None] = {}

    def before(place: int, wanted: str) -> int | None:
        return next((each for each in reversed(range(place)) if words[each] == wanted), None)

    for at in reversed(range(max(0, end - _WALKED), end)):
        said = history[at]
        if place == 0 and Fingerprint.of(stored[0].id) == history[matched].fingerprint:
            break  # What came before is older than the tail, or is an opening that another session holds.
        is_beside = said.role == "user" and matched == at + 1
        asked = before(place, fingerprints.place_of(stored[place].id)) if is_beside else None
        earlier = before(place, said.fingerprint.words)
        if asked is not None and earlier != asked and said.is_within(stored[asked]):
            earlier = asked
            match.unwrapped.append(said)
        if earlier is not None:
            # After another question than its own, a stock reply is no sign that the turns between were dropped.
            if asked not in (None, earlier) and stored[place].role != "user" and words.count(words[place]) > 1:
                match.score += _OTHER_WORDS
            place, matched = earlier, at
            match.path.insert(0, stored[place])
        elif said.role != "user":
            is_answered_otherwise = (
                place and stored[place - 1].role != "user" and turn_of(stored[place - 1]) == said.fingerprint.place
            )
            match.score += _OTHER_WORDS if is_answered_otherwise else _NOT_FOUND
        elif _accounted_for(record, match, history, at):
            match.score += _NOT_FOUND
        elif _is_sure(match, named=named) and len(unknown) <= sum(message.role == "user" for message in match.path):
            match.score += _OTHER_WORDS
            unknown[at] = asked if stored[place].role != "user" else None
        else:
            return False
    match.score += _OTHER_START * (
        place > 0 and not (named and Fingerprint.of(stored[place].id) == history[0].fingerprint)
    )
    for at, asked in sorted(unknown.items()):
        match.skipped.append(history[at])
        # Only between the same two turns is it an edit. Elsewhere it may sum up the turns that it replaces.
        if asked is not None and at and _follows(stored[asked], history[at - 1], match.path):
            match.edited.append(stored[asked])
            kept = {fingerprints.words_of(message.id) for message in match.path if not message.withdrawn_at}
            replies = takewhile(lambda said: said.role != "user", history[at + 1 :])
            match.skipped += [said for said in replies if said.fingerprint.words in kept]
    return True


def turn_of(message: Message) -> str:
    """Return the words of the user's message in whose turn this one is, which are the place of the next."""
    return fingerprints.words_of(message.id) if message.role == "user" else fingerprints.place_of(message.id)


def _follows(question: Message, said: Said, path: Sequence[Message]) -> bool:
    same = (message for message in path if message.id.startswith(said.fingerprint.anywhere))
    return any(turn_of(message) == fingerprints.place_of(question.id) for message in same)


def _accounted_for(record: Record, match: Match, history: Sequence[Said], at: int) -> bool:
    """Whether a user's message is stored out of order or within a longer one, or was forgotten."""
    said = history[at]
    return (
        any(message.id.startswith(said.fingerprint.anywhere) for message in match.stored)
        or bool(record.buried([unwrapped(said)]))
        or bool(forgotten.among(record, history, [at]))
    )


def unwrapped(said: Said) -> str:
    """Return the tombstone which says that these words, in this place, were stored within a longer message."""
    return f"{said.fingerprint.here} unwrapped"


def _is_sure(match: Match, *, named: bool) -> bool:
    """Whether what has been found so far is too much to be in another conversation by chance."""
    replies = sum(len(message.content) for message in match.path if fingerprints.is_generated(message.id))
    is_distinctive, has_question = named or replies >= _DISTINCTIVE, any(m.role == "user" for m in match.path)
    if is_distinctive and has_question:
        return True
    is_trimmed = turn_of(match.path[0]) != turn_of(match.stored[0])
    return match.at_end and match.has_own_reply and (is_distinctive or has_question or is_trimmed)
