"""Keeping the record in step with a client's history: what is new before the model's call, and the reply after it."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from agent_memory.operations import UserStore, staleness, turns
from agent_memory.operations.messages import adding
from agent_memory.records import Message
from agent_memory.records.fingerprints import place_of, start_for, words_of
from agent_memory.records.recipes import Recipe
from agent_memory.runtime import clock
from agent_memory.server.openai import admission, branches, forgotten, matching
from agent_memory.server.openai.history import Said, latest_request
from agent_memory.server.openai.matching import Match
from agent_memory.storage import Queue, Record

UNCLAIMED = "endpoint"
"""The lane of messages whose model has yet to answer, and may not exist. Only a model that the app chose serves it."""
_RETRIED_WITHIN = timedelta(minutes=10)


@dataclass(frozen=True)
class Conversation:
    """What a request says has been said, and the `session` that it names, if it does."""

    history: Sequence[Said]
    session: str | None
    metadata: Mapping[str, Any]
    is_retry: bool = False

    @property
    def is_lone(self) -> bool:
        """Whether it is a request with no history, as from a client that only ever sends its latest message."""
        return all(said.role == "user" for said in self.history)


@dataclass(frozen=True)
class OpenTurn:
    """A history that waits for the model's reply."""

    session: str
    shown: Sequence[Message]
    """The stored messages that the prompt holds, oldest first."""
    start: staleness.Start
    question: Message | None = None
    """What the reply answers. With None it is not to be stored."""
    last_id: str = ""
    """The message that the reply follows: the question, or a tool's result."""
    is_certain: bool = True
    """If not, another conversation with the same words may be waiting on these very messages."""


def peek(record: Record, conversation: Conversation) -> OpenTurn:
    """As `begin`, for a turn that leaves no trace."""
    match = matching.best_match(record, conversation.history, conversation.session) or _afresh(record, conversation)
    return OpenTurn(match.session, _shown(conversation, match.stored), staleness.start(record))


def begin(
    record: Record,
    user: UserStore,
    conversation: Conversation,
    lane: str,
    began: Callable[[str], staleness.Start | None],
) -> OpenTurn:
    """Store what is new, and withdraw what it replaces. `began` says when a question's first model call was made."""
    history = conversation.history
    match = matching.best_match(record, history, conversation.session)
    # What lay between the match and a forgotten turn was trimmed, not edited away.
    has_gap = match and match.known + 1 < len(history) and forgotten.among(record, history, [match.known])
    if not (match and (has_gap or _may_go_on(record, conversation, match))):
        return _add(record, conversation, _afresh(record, conversation, match), lane)
    record.bury(map(matching.unwrapped, match.unwrapped))
    if branches.follow(record, user, match, to_its_end=not has_gap):
        return _add(
            record,
            conversation,
            replace(match, stored=matching.tail(record, match.session, len(match.stored) + 1)),
            lane,
        )
    is_under_way = history[-1].role != "user" and latest_request(history).stop <= match.known
    question = _question(record, match) if is_under_way else None
    return _add(record, conversation, match, lane, began(question.id) if question else None)


def _may_go_on(record: Record, conversation: Conversation, match: Match) -> bool:
    """The same opening words are no proof of the same conversation, so they alone never cost it a turn."""
    if match.at_end or match.has_own_reply:
        return True
    lost_its_reply = conversation.is_retry and clock.now() - match.stored[-1].at < _RETRIED_WITHIN
    asked = [message for message in match.stored if message.role == "user"]
    is_whole, is_named = all(message in match.path for message in asked), conversation.session is not None
    if lost_its_reply and (is_whole or (is_named and asked[-1] in match.path)):
        return True
    if is_whole and is_named and not conversation.is_lone:
        return True
    following = conversation.history[match.known :][:1]
    return bool(record.buried([_offered(match.path[-1].id, said) for said in following]))


def _afresh(record: Record, conversation: Conversation, alike: Match | None = None) -> Match:
    """Begin a conversation. The examples or the greeting that its app opens each one with are stored only once."""
    history, session, known = conversation.history, conversation.session, alike.known if alike else 0
    if known and not (known < len(history) and history[known].role == "user"):
        known = latest_request(history[:known]).start
    if session is None:
        return Match(f"chat-{secrets.token_hex(6)}", known, [], [])
    return Match(session, known, matching.tail(record, session), [])


def _add(
    record: Record, conversation: Conversation, match: Match, lane: str, since: staleness.Start | None = None
) -> OpenTurn:
    """Store the history from where the match ends."""
    history, answering = conversation.history, _question(record, match)
    last_id = match.path[-1].id if match.path else ""
    if since and staleness.overtaken(record, since) == "forgetting":
        forgotten.discard_replies(record, last_id)
    history = admission.linked(_placed(history, match), match)
    kept = admission.not_forgotten(record, history, match)
    messages = [said.to_store(match.session, record.agent, conversation.metadata) for said in kept]
    if len(history) == len(messages) == 1:  # A client that sends only its latest message gives no place to know it by.
        messages = [turns.retried(messages[0], match.stored) or messages[0]]
    reply_to = answering.id if answering and messages and messages[0].role != "user" else None
    adding.append(record, messages, lane, reply_to, since)
    turn = OpenTurn(match.session, [*_shown(conversation, match.stored), *messages], since or staleness.start(record))
    if match.known < len(history) and history[-1] not in kept[-1:]:
        return turn
    added = messages if match.known < len(history) else []
    asked = (message for message in reversed(added) if message.role == "user")
    question = next(asked, answering) if latest_request(history).stop > match.known else answering
    is_certain = conversation.session is not None or match.has_own_reply
    return replace(turn, question=question, last_id=added[-1].id if added else last_id, is_certain=is_certain)


def _placed(history: Sequence[Said], match: Match) -> Sequence[Said]:
    """Place what follows the match after the question as it is stored, not as the client resends it."""
    if not match.path or match.edited:
        return history
    end = next((at + 1 for at in range(match.known, len(history)) if history[at].role == "user"), len(history))
    place = matching.turn_of(match.path[-1])
    return [said.placed(place) if match.known <= at < end else said for at, said in enumerate(history)]


def _question(record: Record, match: Match) -> Message | None:
    """Return the user's message in whose turn the match ends."""
    if not match.path or (last := match.path[-1]).role == "user":
        return match.path[-1] if match.path else None
    place = place_of(last.id)
    earlier = (message for message in reversed(match.stored) if message.at <= last.at and words_of(message.id) == place)
    return next(earlier, None) or next(iter(record.messages.with_id_start(start_for(place), 1, match.session)), None)


def _shown(conversation: Conversation, stored: Sequence[Message]) -> list[Message]:
    words = {said.fingerprint.words for said in conversation.history}
    wrapped = {place_of(m.id) for m in stored if m.role != "user" and words_of(m.id) in words} - words
    asked = [said for said in conversation.history if said.role == "user"]
    return [
        message
        for message in stored
        if (own := words_of(message.id)) in words or (own in wrapped and any(s.is_within(message) for s in asked))
    ]


def finish(
    record: Record,
    conversation: Conversation,
    turn: OpenTurn,
    choices: Sequence[Said],
    lane: str,
    recipe: Recipe | None,
) -> Message | None:
    """Store the model's first choice, and return its question."""
    if staleness.erased(record, turn.start):
        return None
    if not (turn.question and record.messages.seqs([turn.question.id])):
        forgotten.discard(record, turn.question, choices)
        return None
    if staleness.overtaken(record, turn.start) == "forgetting":
        forgotten.discard_replies(record, turn.last_id)
        forgotten.discard(record, None, choices)
        return None
    if not choices or not (turn := _apart(record, conversation, turn, lane)).question:
        return None
    reply = choices[0].to_store(turn.session, record.agent, conversation.metadata, generated=True)
    Queue(record).move([message.id for message in turn.shown], UNCLAIMED, lane)
    adding.append(record, [reply], lane, turn.question.id, turn.start, recipe)
    record.bury(_offered(turn.last_id, other) for other in choices[1:])
    return turn.question


def _apart(record: Record, conversation: Conversation, turn: OpenTurn, lane: str) -> OpenTurn:
    """If what looked like a retry has been answered meanwhile, it was another conversation: give it its own session."""
    if conversation.session is not None:
        return turn
    history, shown = conversation.history, {message.id for message in turn.shown}
    latest = [message for _, message in record.messages.tail(turn.session, 0, 1)]
    if all(message.id in shown or not words_of(message.id) for message in latest):
        return turn
    if not record.messages.get([turn.last_id]):  # It was withdrawn, and its reply will be.
        return turn
    twin = matching.best_match(record, history, None, ended=True)
    if not (twin and twin.known >= latest_request(history).start):
        if turn.is_certain:
            return turn
        twin = _afresh(record, conversation, matching.best_match(record, history, None))
    return replace(_add(record, conversation, twin, lane), start=turn.start)


def _offered(message_id: str, choice: Said) -> str:
    """Return the tombstone of a choice that was not stored, by which it is known if the client goes on with it."""
    return f"{choice.fingerprint.words} offered after {message_id}"
