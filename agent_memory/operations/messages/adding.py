"""Storing messages, once each."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import takewhile

from agent_memory.errors import ConflictError
from agent_memory.language.reasoning import answer_of
from agent_memory.operations import UserStore, staleness, turns, vectors
from agent_memory.records import Message
from agent_memory.records.agents import sees
from agent_memory.records.recipes import Recipe
from agent_memory.records.reports import Progress
from agent_memory.runtime import clock
from agent_memory.storage import EPISODES, LEARN, SHORTLY, VECTORS, Record


def add(
    user: UserStore,
    messages: Sequence[Message],
    lane: str | None,
    reply_to: str | None = None,
    progress: Progress | None = None,
    recipe: Recipe | None = None,
) -> list[Message]:
    """Store all of the new messages or none, then embed them.

    `lane` names the model that is to learn from them in the background. With None they wait for `learn()`.
    """
    # The claim keeps other readers from embedding the same backlog.
    with user.claim(VECTORS, wait=1) if len(messages) > vectors.FEW else nullcontext():
        new = store(user, messages, lane, reply_to, recipe)
        with vectors.already_stored("The text was"):
            for batch in vectors.reported(new, progress):
                vectors.embed(user, batch)
    return new


def store(
    user: UserStore, messages: Sequence[Message], lane: str | None, reply_to: str | None, recipe: Recipe | None = None
) -> list[Message]:
    def append_if_wanted(record: Record) -> list[Message]:
        if reply_to is not None and not record.messages.seqs([reply_to]):
            return []
        if (since := user.since) and staleness.erased(record, since):
            return []
        if since and staleness.overtaken(record, since) == "forgetting":
            # A client that sends the history again must not bring in what is discarded now.
            ids = [message.id for message in messages if message.role != "user"]
            record.bury(set(ids) - record.messages.seqs(ids).keys())
        return append(record, messages, lane, reply_to, since, recipe)

    return user.run(append_if_wanted, create=bool(messages) and reply_to is None)


def append(
    record: Record,
    messages: Sequence[Message],
    lane: str | None,
    reply_to: str | None = None,
    since: staleness.Start | None = None,
    recipe: Recipe | None = None,
) -> list[Message]:
    """Write the messages that are neither stored nor forgotten, and return them. Their vectors are still to make.

    Replies to a withdrawn message, `reply_to` or else one that still waits for its answer, are stored withdrawn.
    Give `since` for what a model wrote: if a removal has overtaken it, all but the user's own words are discarded, or
    stored withdrawn. `recipe` is that of the context given to the replies after the user's last message.
    """
    cause = staleness.overtaken(record, since) if since else None
    if cause == "forgetting":
        messages = [message for message in messages if message.role == "user"]
    ids = [message.id for message in messages]
    with record.viewed(None):
        known, notes = record.messages.get(ids, withdrawn_too=True), record.notes.get(ids, withdrawn_too=True)
    forgotten = record.buried(ids)
    new = []
    for message in messages:
        earlier = known.get(message.id)
        if message.id in notes or (earlier and not (_same(earlier, message) and sees(record.view, earlier.agent))):
            raise ConflictError(
                f"The id {message.id!r} is already used for other content. Nothing was stored. "
                "An id must be unique across all of a user's sessions and agents."
            )
        if not earlier and message.id not in forgotten:
            known[message.id] = message
            new.append(message)
    if new:
        new = _following(_question(record, new[0], reply_to), new)
        if cause == "withdrawal":
            now = clock.now()
            new = [m if m.role == "user" else replace(m, withdrawn_at=m.withdrawn_at or now) for m in new]
        last_turn = {reply.id for reply in turns.last_replies(messages)}
        recipes = {m.id: recipe if m.id in last_turn else None for m in new if m.role == "assistant"}
        record.messages.append(new, lane=lane, recipes=recipes)
        vectors.expect(record)
        if lane:
            record.schedule(LEARN, clock.now())
            record.schedule(EPISODES, clock.now() + SHORTLY)
    return new


def _same(stored: Message, new: Message) -> bool:
    # An earlier release stored a reply's reasoning with it.
    return stored.role == new.role and new.content in (stored.content, answer_of(stored.content))


def _question(record: Record, first: Message, reply_to: str | None) -> Message | None:
    """Return the stored message that new ones, of which this is the first, begin by answering."""
    if reply_to is not None:
        return record.messages.get([reply_to], withdrawn_too=True).get(reply_to)
    if first.role == "user" or not (last := record.messages.latest(first.session)) or not last.withdrawn_at:
        return None
    answered = last.role == "assistant" and not last.tool_calls
    return None if answered else record.messages.latest(first.session, "user")


def _following(question: Message | None, new: list[Message]) -> list[Message]:
    if not (question and question.withdrawn_at):
        return new
    replies = {message.id for message in takewhile(lambda message: message.role != "user", new)}
    return [
        replace(m, withdrawn_at=question.withdrawn_at) if m.id in replies and m.role != "system" else m for m in new
    ]


def unseen(record: Record, history: Sequence[Message]) -> list[Message]:
    """Return what is new in a history that a client sends again at each turn: what follows the end of its session.

    Where the two do not line up, as after an edit or a `forget`, the ids that `to_messages` chained decide.
    """
    said = [message for message in history if message.role != "system"]
    if not said:
        return list(history)
    stored = record.messages.by_time(said[0].session, len(history) + len(said), None, withdrawn_too=True)
    ours, theirs = ([_words(m) for m in messages if m.role != "system"] for messages in (stored, said))
    # The client may send only its last turns, or have begun before the session did.
    overlaps = ((min(end, len(ours)), end) for end in range(1, len(theirs) + 1) if ours and theirs[end - 1] == ours[-1])
    matches = [(length, -end) for length, end in overlaps if theirs[end - length : end] == ours[-length:]]
    seen = {message.id for message in said[: -max(matches, default=(0, 0))[1]]}
    return [message for message in history if message.id not in seen]


def _words(message: Message) -> tuple[object, ...]:
    return message.role, message.content, message.tool_call_id, [call.id for call in message.tool_calls]
