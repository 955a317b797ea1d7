"""Withdrawing what was said, and restoring it. Nothing is deleted: the record's reads pass over what is withdrawn."""

import re
from collections.abc import Collection, Sequence

from agent_memory.errors import InvalidInputError, NotFoundError
from agent_memory.language import claims
from agent_memory.language.text import fold
from agent_memory.operations import UserStore, vectors
from agent_memory.operations.removal import cascade, withdrawn_notes
from agent_memory.records import Fact, Message, Procedure, limits
from agent_memory.records.reports import Removal
from agent_memory.runtime import clock
from agent_memory.storage import EPISODES, INDEX, LEARN, Record

_REACH = 200
_THEIRS = re.compile(r"\byour ((?:\w+ ?){1,2})")


def withdraw(record: Record, ids: Sequence[str], *, whole: bool = False) -> Removal:
    """Withdraw messages with their replies, and facts or procedures with the exchanges that they came from.

    It works within the caller's transaction, and passes over ids that are unknown or withdrawn already. If anything
    changes, work that is under way is overtaken, the caller's too: take a new `staleness.start` afterwards.
    With `whole`, a message also takes the facts that had been spared when learning withdrew it.
    """
    with record.viewed(None):
        changed = _withdraw(record, ids, whole=whole)
    return changed.seen(record).report(dry_run=False)


def _withdraw(record: Record, ids: Sequence[str], *, whole: bool) -> cascade.Plan:
    unspared = [message_id for message_id in ids if whole and withdrawn_notes.stop_sparing(record, message_id)]
    notes = [note for note in record.notes.get(ids).values() if isinstance(note, Fact | Procedure)]
    sources = record.messages.get([source for note in notes for source in note.sources]).values()
    affected = [
        *(i for message in record.messages.get(ids).values() for i in record.messages.with_replies(message)),
        *(i for message in sources for i in record.messages.exchange(message)),
    ]
    shown = record.messages.get(affected)
    messages = [message_id for message_id in dict.fromkeys(affected) if message_id in shown]
    if not (messages or notes or unspared):
        return cascade.Plan([])
    record.messages.set_withdrawn(messages, now := clock.now())
    record.messages.set_withdrawn(repeats := _repeating(record, list(shown.values())), now)
    record.state.withdrew_in = record.state.next_revision()
    return _follow(record, [*messages, *repeats], hide={note.id for note in notes})


def restore(record: Record, memory_id: str) -> Removal:
    """Undo `withdraw`, within the caller's transaction. A reply comes back with the message that it answers."""
    _check(record, memory_id)
    with record.viewed(None):
        changed = _restore(record, memory_id)
    return changed.seen(record).report(dry_run=False)


def _restore(record: Record, memory_id: str) -> cascade.Plan:
    found = record.notes.get([memory_id], withdrawn_too=True).values()
    notes = [note for note in found if isinstance(note, Fact | Procedure) and note.withdrawn_at]
    named = record.messages.get([memory_id, *(source for note in notes for source in note.sources)], withdrawn_too=True)
    messages = list(dict.fromkeys(i for message in named.values() for i in _withdrawn_with(record, message)))
    if not (messages or notes):
        return cascade.Plan([])
    back = list(record.messages.get(messages, withdrawn_too=True).values())
    record.messages.set_withdrawn(messages, None)
    record.messages.set_withdrawn(repeats := _no_longer_repeating(record, back), None)
    vectors.expect(record)
    record.schedule(LEARN, clock.now())
    record.schedule(EPISODES, clock.now())
    return _follow(record, [*messages, *repeats], show={note.id for note in notes})


def _withdrawn_with(record: Record, message: Message) -> list[str]:
    """Return what is withdrawn of a message's exchange, but not an answer that had been rejected before."""
    if not (since := message.withdrawn_at):
        return []
    ids = record.messages.exchange(message)
    said = record.messages.get(ids, withdrawn_too=True)
    asked = said[ids[0]].withdrawn_at
    return [i for i in ids if (at := said[i].withdrawn_at) and (at == since or (asked and at >= asked))]


def _follow(
    record: Record, messages: Sequence[str], *, hide: Collection[str] = (), show: Collection[str] = ()
) -> cascade.Plan:
    """Bring all that is derived from these messages into line with them."""
    summaries = cascade.summaries_covering(record, messages)
    cascade.restart_summaries(record, summaries)
    changed = withdrawn_notes.follow_messages(record, hide=hide, show=show)
    record.state.start_epoch()
    record.schedule(INDEX, clock.now())
    return cascade.Plan(list(messages), changed, summaries=[summary for summary in summaries if summary.text])


def withdraw_one(record: Record, user: UserStore, memory_id: str) -> Removal:
    _check(record, memory_id)
    with record.viewed(None):
        changed = _withdraw(record, [memory_id], whole=True)
    if changed.notes:
        user.collection(record).drop()
    return changed.seen(record).report(dry_run=False)


def _check(record: Record, memory_id: str) -> None:
    ids = [limits.label(memory_id, "The id")]
    note = record.notes.get(ids, withdrawn_too=True).get(memory_id)
    if note and not isinstance(note, Fact | Procedure):
        raise InvalidInputError(
            f"Only a message, a fact or a procedure can be withdrawn or restored, and this id's kind is {note.kind}. "
            "Nothing was changed. An episode follows its messages, and `forget` removes any memory."
        )
    if not (note or record.messages.seqs(ids)):
        raise NotFoundError("This user has no memory with that id. Nothing was changed.")


def withdrawn(record: Record) -> list[Message | Fact | Procedure]:
    """Return the withdrawn messages, and the withdrawn facts and procedures that no message stands for."""
    messages, notes = record.messages.withdrawn(), record.notes.withdrawn()
    parts = {withdrawn_notes.part_id(fact.id) for fact in record.notes.all(Fact)} if notes else set()
    alone = [note for note in notes if isinstance(note, Fact | Procedure) and not note.sources]
    found: list[Message | Fact | Procedure] = [*messages, *(note for note in alone if note.id not in parts)]
    return sorted(found, key=lambda memory: memory.at)


def _repeating(record: Record, gone: Sequence[Message]) -> list[str]:
    """Return later replies that would give these withdrawn messages away, with words the user said only there."""
    found = []
    for message in (message for message in gone if message.role == "user"):
        later = [each for each in record.messages.following(message, _REACH) if not each.withdrawn_at]
        if replies := [each for each in later if each.role == "assistant" and not each.tool_calls]:
            others = [*record.messages.by_time(message.session, _REACH, message), *later]
            said = claims.words("\n".join(each.content for each in others if each.role == "user"))
            own = claims.words(message.content) - said
            found += [reply.id for reply in replies if _repeats(reply.content, message.content, own)]
    return list(dict.fromkeys(found))


def _no_longer_repeating(record: Record, back: Sequence[Message]) -> list[str]:
    """Return the replies that went with these messages, which are given as they were while withdrawn."""
    found = []
    for message in (message for message in back if message.role == "user"):
        for reply in record.messages.following(message, _REACH):
            if reply.role != "assistant" or reply.withdrawn_at != message.withdrawn_at:
                continue
            asked = record.messages.exchange(reply)[0]
            earlier = record.messages.by_time(reply.session, _REACH, reply, withdrawn_too=True)
            hidden = [each for each in earlier if each.role == "user" and each.withdrawn_at]
            still_repeats = any(_repeats(reply.content, m.content, claims.words(m.content)) for m in hidden)
            if not still_repeats and asked not in (each.id for each in hidden):
                found.append(reply.id)
    return list(dict.fromkeys(found))


def _repeats(reply: str, said: str, words: set[str]) -> bool:
    """One common word in both is chance, unless the reply calls it the user's. A name is not, nor are most words."""
    if not (common := words & claims.words(reply)):
        return False
    telling = claims.words(" ".join([*claims.names(said), *_THEIRS.findall(fold(reply))]))
    return bool(common & telling) or len(common) >= max(2, len(claims.words(said)) / 2)
