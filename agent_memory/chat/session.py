"""A session's turns in the record: storing them, retrying them, and reading the buffer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, TypedDict

from agent_memory.chat import masking
from agent_memory.chat.window import FRAMING, window
from agent_memory.errors import ConflictError
from agent_memory.operations import UserStore, searching, staleness, turns
from agent_memory.operations.messages import adding
from agent_memory.providers.models import CHAT_LANE
from agent_memory.records import Message, Reply, ShortTerm, limits
from agent_memory.records.agents import sees
from agent_memory.records.timeline import new_id
from agent_memory.records.views import ChatPreview
from agent_memory.runtime import clock
from agent_memory.search.filters import Filter
from agent_memory.search.question import Question
from agent_memory.settings import ChatSettings
from agent_memory.storage import SUMMARY, Record, Summary
from agent_memory.storage.messages import reply_id


class TurnOptions(TypedDict, total=False):
    """The keyword arguments of `chat` and `stream`, which are also inputs of the chain."""

    id: str | None
    metadata: Mapping[str, Any] | None
    """For the message and its reply."""
    where: Mapping[str, Any] | None
    """Which memories may be recalled, by their metadata."""
    store: bool
    """If false, the turn recalls as usual and leaves no trace."""


def inputs(text: str, options: TurnOptions) -> dict[str, Any]:
    limits.keywords(options, TurnOptions)
    return {"question": text, **options}


@dataclass(frozen=True)
class ChatTurn:
    """A stored question, and the buffer before it. `answer` is set on the retry of a turn that was answered."""

    question: Message
    answer_id: str
    buffer: ShortTerm
    whole: frozenset[str]
    """The messages that the model will see in full, and so need not be recalled."""
    today: date
    start: staleness.Start
    answer: Message | None = None
    stored: bool = True
    filter: Filter = field(default_factory=Filter)

    def search(self, query: str) -> Question:
        return Question(
            limits.as_query(query),
            filter=self.filter,
            recent=self.buffer.messages,
            exclude=self.whole,
            session=self.question.session,
            logged=self.stored,
        )


def begin(user: UserStore, session: str, given: Mapping[str, Any], limit: int) -> ChatTurn:
    """Put the user's message on disk, unless this is a retry or is not to be stored. The chain was `given` it."""
    text = limits.text(given["question"], "The message", limits.MESSAGE)
    message_id, about = limits.optional_label(given.get("id"), "The id"), limits.metadata(given.get("metadata"))
    chosen = Filter.of(where=given.get("where"))
    question = Message(
        message_id or new_id("message"), "user", text, clock.now(), session, metadata=about, agent=user.agent
    )
    if limits.flag(given.get("store", True), "store"):
        return replace(user.write(_open_turn, question, limit, named=bool(message_id)), filter=chosen)
    return replace(user.read(_unstored_turn, question, limit), filter=chosen)


def preview(
    user: UserStore, text: str, session: str, chosen: Filter, settings: ChatSettings, *, logged: bool
) -> ChatPreview:
    """Search as a turn would, and store nothing of it."""
    asked = limits.text(text, "The message", limits.MESSAGE)
    question = Message(
        new_id("message"), "user", asked, clock.now(), limits.label(session, "The session"), agent=user.agent
    )
    turn = replace(user.read(_unstored_turn, question, settings.buffer_tokens), filter=chosen, stored=logged)
    return ChatPreview(searching.context(user, turn.search(asked), settings.context_tokens, settings.k), turn.buffer)


def _last_sent(question: Message, recent: list[Message]) -> list[Message]:
    """Chat sends one message at a time, so only the last is sent again without its id. Earlier words are said anew."""
    return [message for message in recent[-1:] if message.agent == question.agent]


def _unstored_turn(record: Record, question: Message, limit: int) -> ChatTurn:
    summary, recent = _unsummarised(record, question.session, limit)
    question = turns.retried(question, _last_sent(question, recent)) or question
    return replace(_turn(record, question, new_id("message"), summary, recent, limit), stored=False)


def _open_turn(record: Record, question: Message, limit: int, *, named: bool) -> ChatTurn:
    summary, recent = _unsummarised(record, question.session, limit)
    if named and record.buried([question.id, reply_id(question.id)]):
        raise ConflictError("That turn was forgotten, so it cannot be retried. Send it with a new id.")
    last = _last_sent(question, recent)
    stored = turns.retried(question, list(record.messages.get([question.id]).values()) or last)
    if stored and stored.id != question.id:  # Under the same id, `append` checks that the words are the same too.
        question = stored
    adding.append(record, [question], CHAT_LANE)
    answer_id = reply_id(question.id)
    with record.viewed(None):
        answer = record.messages.get([answer_id], withdrawn_too=True).get(answer_id)
    if record.buried([answer_id]) or (answer and (answer.withdrawn_at or not sees(record.view, answer.agent))):
        answer_id, answer = new_id("message"), None
    return replace(_turn(record, question, answer_id, summary, recent, limit), answer=answer)


def _turn(
    record: Record, question: Message, answer_id: str, summary: Summary, recent: list[Message], limit: int
) -> ChatTurn:
    earlier = [message for message in recent if message.id not in (question.id, answer_id)]
    buffer = window(summary.text, earlier, limit)
    contents = {message.id: message.content for message in earlier}
    whole = {message.id for message in buffer.messages if contents[message.id] == message.content}
    return ChatTurn(
        question=question,
        answer_id=answer_id,
        buffer=buffer,
        whole=frozenset({*whole, question.id, answer_id}),
        today=clock.now().astimezone(record.state.zone).date(),
        start=staleness.start(record),
    )


def finish(record: Record, turn: ChatTurn, reply: Reply) -> None:
    """Store an answer once, and only if its question is still there. Its vectors are made later."""
    question = turn.question
    # A model can emit half of a surrogate pair, which no database stores.
    text, agent = reply.text.encode(errors="replace").decode(), record.agent or question.agent
    answer = Message(
        turn.answer_id, "assistant", text, clock.now(), question.session, metadata=question.metadata, agent=agent
    )
    known = record.messages.seqs([question.id, answer.id])
    if question.id in known and answer.id not in known:
        adding.append(record, [answer], CHAT_LANE, reply_to=question.id, since=turn.start, recipe=reply.context.recipe)
        queue_summary(record, answer.session)


def queue_summary(record: Record, session: str) -> None:
    if not record.messages.tail(limits.label(session, "The session"), 0, 1):
        return
    if not (summary := record.summary(session)).stale:
        record.put_summary(replace(summary, stale=True))
    record.schedule(SUMMARY, clock.now())


def _unsummarised(record: Record, session: str, limit: int) -> tuple[Summary, list[Message]]:
    """Return the summary, and as many of the messages after it as could fit in `limit` tokens."""
    summary = masking.readable(record, record.summary(session))
    recent = [message for _, message in record.messages.tail(session, summary.through, limit // FRAMING + 1)]
    if len(recent) > limit // FRAMING and not any(message.role == "user" for message in recent):
        recent = [message for _, message in record.messages.tail(session, summary.through, 1, role="user")] + recent
    return summary, recent


def short_term(user: UserStore, session: str, limit: int) -> ShortTerm:
    summary, recent = user.read(_unsummarised, limits.label(session, "The session"), limit)
    return window(summary.text, recent, limit)


def clear(record: Record, session: str) -> None:
    if record.messages.tail(limits.label(session, "The session"), 0, 1):
        record.put_summary(Summary(session, record.state.last_seq, record.state.last_seq, agent=record.agent))
