"""Facts, procedures and episodes follow their messages into withdrawal, and back.

A note that rests on withdrawn messages alone is withdrawn whole. A fact that has other support too is split: what
the withdrawn messages gave it (mentions, its quote, its end) waits in a withdrawn fact of its own, its `part`.
A fact that learning spared `outlasts` its withdrawn message, and is treated as if that were in use.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from agent_memory.operations import vectors
from agent_memory.operations.notes import facts, procedures
from agent_memory.operations.removal import cascade
from agent_memory.records import Episode, Fact, Mention, Procedure, timeline
from agent_memory.records.agents import ending_id
from agent_memory.runtime import clock
from agent_memory.storage import EPISODES, Record, Stored, bulk, digest


def follow_messages(record: Record, *, hide: Collection[str] = (), show: Collection[str] = ()) -> list[Stored]:
    """Make every note agree with its messages, and return those that went or came back whole.

    `hide` and `show` name notes that are to go or come back even if the app stated them itself.
    """
    withdrawn, copied_by = record.messages.withdrawn_ids(), record.agents() if hide or show else []
    hide, show = ({*ids, *(ending_id(each, agent) for each in ids for agent in copied_by)} for ids in (hide, show))
    for fact in record.notes.all(Fact):
        if ended := _outlasted(fact) - (set() if fact.id in hide else withdrawn):
            record.notes.put([_not_outlasting(fact, ended)])
    notes: list[Fact | Procedure | Episode] = [
        *record.notes.all(Fact, withdrawn_too=True),
        *record.notes.all(Procedure, withdrawn_too=True),
        *sorted(record.notes.all(Episode, withdrawn_too=True), key=lambda episode: len(episode.sources)),
    ]
    by_id = {note.id: note for note in notes}
    parts = {note.id: part for note in notes if isinstance(part := by_id.get(part_id(note.id)), Fact)}
    taken = {part.id for part in parts.values()}
    changed: list[Stored] = []
    for note in notes:
        if note.id in taken:
            continue
        gone = withdrawn - spared if isinstance(note, Fact) and (spared := _outlasted(note)) else withdrawn
        hidden = note.id in hide or (note.id not in show and _belongs_withdrawn(note, gone))
        if isinstance(note, Fact) and (
            hidden != bool(note.withdrawn_at) or note.id in parts or not gone.isdisjoint(note.sources + note.ended_by)
        ):
            _follow_fact(record, note.id, parts.get(note.id), gone, hidden=hidden)
        if hidden == bool(note.withdrawn_at):
            continue
        if isinstance(note, Procedure):
            _follow_procedure(record, note, hidden=hidden)
        elif isinstance(note, Episode):
            _follow_episode(record, note, hidden=hidden)
        changed.append(note)
    return changed


def stop_sparing(record: Record, message_id: str) -> bool:
    """Make the facts that outlast a message depend on it again, and return whether there were any."""
    spared = [fact for fact in record.notes.all(Fact) if message_id in _outlasted(fact)]
    record.notes.put([_not_outlasting(fact, {message_id}) for fact in spared])
    return bool(spared)


def _outlasted(fact: Fact) -> set[str]:
    return {source for mention in fact.mentions for source in mention.outlasts}


def _not_outlasting(fact: Fact, sources: set[str]) -> Fact:
    mentions = (replace(m, outlasts=tuple(s for s in m.outlasts if s not in sources)) for m in fact.mentions)
    return replace(fact, mentions=tuple(dict.fromkeys(mentions)))


def rejoined(record: Record) -> tuple[list[Stored], list[Fact]]:
    """Return every note, with each fact as it was before any split, and those facts alone. Nothing is written."""
    notes = {note.id: note for note in record.notes.everything(withdrawn_too=True)}
    whole = [
        _joined(fact, part)
        for fact in list(notes.values())
        if isinstance(fact, Fact) and isinstance(part := notes.pop(part_id(fact.id), None), Fact)
    ]
    return list((notes | {fact.id: fact for fact in whole}).values()), whole


def part_id(fact_id: str) -> str:
    return f"fact-{digest('withdrawn part', fact_id)[:16]}"


def _belongs_withdrawn(note: Fact | Procedure | Episode, gone: set[str]) -> bool:
    if note.withdrawn_at and not isinstance(note, Episode):
        return gone.issuperset(note.sources)
    return cascade.falls_with(note, gone)


def _follow_fact(record: Record, fact_id: str, part: Fact | None, gone: set[str], *, hidden: bool) -> None:
    # Read again, since settling another fact's line may have changed this one.
    fact = record.notes.get([fact_id], withdrawn_too=True).get(fact_id)
    if not isinstance(fact, Fact):
        return
    whole = _joined(fact, part) if part else fact
    if hidden:
        kept, withheld = replace(whole, withdrawn_at=fact.withdrawn_at or clock.now()), None
    else:
        kept, withheld = _split(record, replace(whole, withdrawn_at=None), gone)
    if withheld:
        record.notes.put([replace(withheld, withdrawn_at=(part and part.withdrawn_at) or clock.now())])
    elif part:
        record.notes.delete([part.id])
    if kept == fact:
        return
    record.notes.put([kept])
    if fact.withdrawn_at and not hidden:
        facts.state(record, kept)  # The user may have said it anew since.
    else:
        facts.rewrite(record, facts.versions_of(record, fact))


def _split(record: Record, fact: Fact, gone: set[str]) -> tuple[Fact, Fact | None]:
    """Return a fact as it would be had the withdrawn messages never been said, and the part that they gave it."""
    withheld = tuple(mention for mention in fact.mentions if not gone.isdisjoint(mention.sources))
    reopened = bool(fact.ended_by) and gone.issuperset(fact.ended_by)
    if not (withheld or reopened):
        return fact, None
    trimmed = ((m, tuple(source for source in m.sources if source not in gone)) for m in fact.mentions)
    kept = _with_mentions(fact, (replace(m, sources=left) for m, left in trimmed if left or not m.sources))
    part = replace(_with_mentions(fact, withheld or fact.mentions[-1:]), id=part_id(fact.id))
    if withheld:
        kept = replace(kept, quote=cascade.quote_left(record, kept))
    if reopened:
        return replace(kept, until=None, retracted_at=None, ended_by=()), part
    return kept, replace(part, until=None, retracted_at=None, ended_by=())


def _joined(fact: Fact, part: Fact) -> Fact:
    def is_trimmed(mention: Mention) -> bool:
        same_time = (m for m in part.mentions if (m.at, m.said_at) == (mention.at, mention.said_at))
        return bool(mention.sources) and any(set(mention.sources) < set(m.sources) for m in same_time)

    mentions = {*part.mentions, *(mention for mention in fact.mentions if not is_trimmed(mention))}
    whole = _with_mentions(fact, sorted(mentions, key=lambda m: (m.at, m.said_at, m.sources)))
    if part.ended_by and not fact.retracted_at:
        whole = replace(whole, until=part.until, retracted_at=part.retracted_at, ended_by=part.ended_by)
    return replace(whole, quote=fact.quote or part.quote)


def _with_mentions(fact: Fact, mentions: Iterable[Mention]) -> Fact:
    stated = tuple(mentions)
    return replace(fact, at=stated[0].at, mentions=stated, sources=timeline.sources_of(stated))


def _follow_procedure(record: Record, procedure: Procedure, *, hidden: bool) -> None:
    record.notes.put([replace(procedure, withdrawn_at=clock.now() if hidden else None)])
    versions = [each for each in procedures.versions(record, procedure.name) if each.agent == procedure.agent]
    if len({each.version for each in versions}) < len(versions):  # Its number was given out again meanwhile.
        in_order = enumerate(sorted(versions, key=lambda each: each.at), versions[0].version)
        record.notes.put([replace(each, version=number) for number, each in in_order])
    vectors.expect(record)


def _follow_episode(record: Record, episode: Episode, *, hidden: bool) -> None:
    if hidden:
        record.notes.put([replace(episode, withdrawn_at=clock.now())])
        record.messages.reopen_episode(episode.sources)
        record.schedule(EPISODES, clock.now())
        return
    since = [other for other in record.notes.all(Episode) if not set(other.sources).isdisjoint(episode.sources)]
    if all(set(other.sources) <= set(episode.sources) for other in since):
        # These were written to stand in for it.
        record.notes.delete([other.id for other in since])
        record.notes.put([replace(episode, withdrawn_at=None)])
        bulk.mark(record, episode.sources, "in_episode", True)
        vectors.expect(record)
    else:
        record.notes.delete([episode.id])  # The conversation went on, and has been summed up anew.
