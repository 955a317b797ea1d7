"""Taking memories out of a record, with all that was derived from them."""

import logging
from collections import defaultdict
from collections.abc import Collection as Ids
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from agent_memory.errors import StorageError, UnfinishedRemovalError
from agent_memory.language.text import fold
from agent_memory.operations.notes import lineage
from agent_memory.records import Episode, Fact, Gone, Procedure, timeline
from agent_memory.records.agents import ending_id, sees
from agent_memory.records.reports import Removal
from agent_memory.runtime import clock
from agent_memory.storage import EPISODES, INDEX, SHORTLY, SUMMARY, Record, Stored, Summary
from agent_memory.storage.collection import Collection

log = logging.getLogger("agent_memory")

# Removing messages compacts the whole record, so those about to expire go with the first.
PURGE_AHEAD = 0.001
_RESTING_ON_MESSAGES = (Fact.kind, Procedure.kind, Episode.kind)


@dataclass
class Plan:
    messages: list[str]
    notes: list[Stored] = field(default_factory=list)
    rewritten: list[Stored] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)

    def seen(self, record: Record) -> "Plan":
        """Return as much of it as is in the record's view. Ask before it is carried out."""
        if record.view is None:
            return self
        messages = record.messages.seqs(self.messages)
        return Plan(
            [each for each in self.messages if each in messages],
            [note for note in self.notes if sees(record.view, note.agent)],
            summaries=[summary for summary in self.summaries if summary.agent == record.view],
        )

    def report(self, *, dry_run: bool) -> Removal:
        def ids(kind: str) -> tuple[str, ...]:
            return tuple(note.id for note in self.notes if note.kind == kind)

        return Removal(
            messages=tuple(self.messages),
            facts=ids("fact"),
            knowledge=ids("knowledge"),
            procedures=ids("procedure"),
            episodes=ids("episode"),
            items=ids("item"),
            summaries=tuple(dict.fromkeys(summary.session for summary in self.summaries)),
            dry_run=dry_run,
        )


def plan(
    record: Record,
    among: Iterable[Stored],
    messages: Sequence[str],
    notes: Ids[str],
    *,
    keep_orphans: bool = False,
    cause: Gone = "forgotten",
) -> Plan:
    """Work out what goes, `among` all notes, with these messages and notes, and what must be rewritten without them."""
    gone = set(messages)
    result = Plan(list(messages))
    kept: list[Stored] = []
    among = list(among)
    endings = {ending_id(each, agent) for agent in {note.agent for note in among} if agent for each in notes}
    for note in among:
        stays = keep_orphans and isinstance(note, Fact | Procedure) and not note.withdrawn_at
        doomed = note.id in notes or note.id in endings or (falls_with(note, gone) and not stays)
        (result.notes if doomed else kept).append(note)
    versions = defaultdict[str, list[Fact]](list)
    for fact in timeline.in_order(note for note in result.notes if isinstance(note, Fact)):
        versions[fact.line].append(fact)
    for note in kept:
        cited, after = isinstance(note, Fact | Procedure) and note.sources, _without(record, note, gone)
        if cited and isinstance(after, Fact | Procedure) and not after.sources:
            after = replace(after, sources_gone=cause)
        if isinstance(after, Fact):
            after = _outliving(after, [each for each in versions[after.line] if each.agent in (None, after.agent)])
        if after is not note:
            result.rewritten.append(after)
    result.summaries = [summary for summary in summaries_covering(record, messages) if summary.text]
    return result


def summaries_covering(record: Record, messages: Sequence[str]) -> list[Summary]:
    seqs, first = record.messages.seqs(messages), defaultdict[str, dict[str | None, int]](dict)
    for message in sorted(record.messages.get(messages, withdrawn_too=True).values(), key=lambda m: seqs[m.id]):
        first[message.session].setdefault(message.agent, seqs[message.id])
    return [
        s
        for s in record.summaries()
        if any(sees(s.agent, agent) and s.floor < s.through >= seq for agent, seq in first[s.session].items())
    ]


def restart_summaries(record: Record, summaries: Iterable[Summary]) -> None:
    """Empty summaries, to be written again from the messages that they may then cover."""
    for summary in summaries:
        record.put_summary(replace(summary, through=summary.floor, stale=True, text=""))
        record.schedule(SUMMARY, clock.now())


def falls_with(note: Stored, messages: set[str]) -> bool:
    if isinstance(note, Episode):
        return not messages.isdisjoint(note.sources)
    if not isinstance(note, Fact | Procedure) or not note.sources:
        return False
    stated_by_app = isinstance(note, Fact) and not all(mention.sources for mention in note.mentions)
    return messages.issuperset(note.sources) and not stated_by_app


def quote_left(record: Record, fact: Fact) -> str | None:
    """Return the quote of a fact that has lost a source, if another of its sources has those words too."""
    said = (fold(message.content) for message in record.messages.get(fact.sources, withdrawn_too=True).values())
    return fact.quote if fact.quote and any(fold(fact.quote) in words for words in said) else None


def _without(record: Record, note: Stored, messages: set[str]) -> Stored:
    def remaining(sources: Iterable[str]) -> tuple[str, ...]:
        return tuple(source for source in sources if source not in messages)

    if isinstance(note, Fact | Procedure) and note.metadata and not messages.isdisjoint(note.sources):
        note = replace(note, metadata=lineage.without(record, note, messages))
    if isinstance(note, Procedure) and not messages.isdisjoint(note.sources):
        return replace(note, sources=remaining(note.sources))
    if isinstance(note, Fact) and not messages.isdisjoint(note.sources):
        left = [m for m in note.mentions if not m.sources or remaining(m.sources)] or [note.mentions[-1]]
        left[0] = replace(left[0], at=note.at)  # The fact keeps its start, whichever mention gave it.
        mentions = tuple(replace(mention, sources=remaining(mention.sources)) for mention in left)
        note = replace(note, mentions=mentions, sources=timeline.sources_of(mentions))
        note = replace(note, quote=quote_left(record, note))
    if isinstance(note, Fact) and not messages.isdisjoint(note.ended_by):
        if not (remaining(note.ended_by) or record.messages.get(note.ended_by)):
            # The end was withdrawn, and now can never be restored.
            note = replace(note, retracted_at=None, until=note.until if note.superseded_by else None)
        note = replace(note, ended_by=remaining(note.ended_by))
    return note


def _outliving(fact: Fact, removed: Sequence[Fact]) -> Fact:
    """Losing later versions does not make an old fact true again, now or when some other version is withdrawn."""
    if any(version.id == fact.superseded_by for version in removed):
        fact = replace(fact, superseded_by=None)
    stated = fact.mentions[-1]
    later = (v for v in removed if not v.withdrawn_at and (v.at, v.mentions[0].said_at) >= (stated.at, stated.said_at))
    if not (heir := next(later, None)):
        return fact
    end = min(heir.at, fact.retracted_at or heir.at)
    return replace(fact, retracted_at=end, until=min(end, fact.until or end), ended_by=())


def carry_out(record: Record, removal: Plan) -> None:
    """Apply a plan. The caller drops the collection first, so that a crash leaves nothing there, and scrubs after."""
    now = clock.now()
    record.messages.delete(removal.messages)
    record.notes.delete([note.id for note in removal.notes])
    record.notes.put(removal.rewritten)
    gone = set(removal.messages)
    for episode in removal.notes:
        if isinstance(episode, Episode) and not episode.withdrawn_at and not gone.isdisjoint(episode.sources):
            record.messages.reopen_episode(episode.sources)
            record.schedule(EPISODES, now)
    restart_summaries(record, removal.summaries)
    for summary in record.summaries() if gone else ():
        with record.viewed(summary.agent):
            if not record.messages.latest(summary.session):
                record.delete_summary(summary)
    record.clear_retrievals()
    oldest_note, record.state.next_expiry = record.notes.earliest()
    record.state.oldest = min(filter(None, (oldest_note, record.messages.oldest())), default=None)
    record.schedule(INDEX, now + SHORTLY)


def purge(record: Record, collection: Collection, max_age: timedelta | None) -> None:
    """Remove what has expired. Every transaction starts with this, so no read has to filter."""
    now = clock.now()
    cutoff = now - max_age * (1 - PURGE_AHEAD) if max_age else None
    messages = record.messages.ids(up_to=cutoff) if cutoff else []
    expired = list(record.notes.expired(now, cutoff))
    among = {note.id: note for note in record.notes.changed_since(-1, _RESTING_ON_MESSAGES, withdrawn_too=True)}
    among |= record.notes.get(expired, withdrawn_too=True)
    removal = plan(record, among.values(), messages, set(expired), keep_orphans=True, cause="expired")
    if not messages and record.notes.leave_no_copies(expired):
        carry_out(record, removal)
        return
    try:
        if removal.notes:
            collection.drop()
    except StorageError:
        log.warning("The vector collection is out of reach; its expired entries will be removed when it is back.")
    carry_out(record, removal)
    try:
        record.scrub()
    except UnfinishedRemovalError:
        # The caller did not ask for this removal, and the job that finishes it reports its own failures.
        log.warning("Expired memories are removed, but the record could not be compacted yet.")
