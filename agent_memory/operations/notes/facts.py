"""Remembering, correcting and retracting facts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from difflib import SequenceMatcher

from agent_memory.errors import ConflictError, NotFoundError
from agent_memory.operations import vectors
from agent_memory.operations.notes import lineage
from agent_memory.records import Fact, Mention, Triple, agents, limits, timeline
from agent_memory.runtime import clock
from agent_memory.storage import INDEX, SHORTLY, Record

_SET_BACK = timedelta(days=1)
"""An end that lies further ahead than this was planned."""
_WORD = re.compile(r"[^\W_]+")
_NEAR = 0.74


def line_of(key: str) -> str:
    return f"key:{key}"


def versions_of(record: Record, fact: Fact) -> list[Fact]:
    """Return the stored versions in a fact's line that have its agent. `records.agents` joins them to the others."""
    return [old for old in record.notes.in_slot(Fact, fact.line) if old.agent == fact.agent]


def timeline_of(record: Record, line: str) -> list[Fact]:
    """Return a line as it is seen, with both its common versions and the agent's."""
    return timeline.in_order(agents.on_one_timeline(record.notes.in_slot(Fact, line)))


def as_seen(record: Record, fact: Fact) -> Fact:
    return next((version for version in timeline_of(record, fact.line) if version.id == fact.id), fact)


def every(record: Record) -> list[Fact]:
    return agents.on_one_timeline(record.notes.all(Fact))


def draft(text: str, mention: Mention, key: str | None = None) -> Fact:
    """Return a new fact, in its key's line or a line of its own, for `state`."""
    fact_id = timeline.new_id("fact")
    return Fact(
        fact_id,
        limits.text(text, "The fact", limits.FACT),
        at=mention.at,
        learned_at=clock.now(),
        sources=mention.sources,
        key=limits.optional_label(key, "The key"),
        line=line_of(key) if key else fact_id,
        mentions=(mention,),
    )


def state(record: Record, fact: Fact, *, keep_pin: bool = False) -> Fact:
    """Put a fact in its place in its line, and return it as stored, which may be merged with a repeat.

    To supersede a fact, give the new one the same `line`. With `keep_pin`, a new version is pinned if the one that it
    ends is. Vectors are still to make.
    """
    line = [old for old in versions_of(record, fact) if old.id != fact.id]
    versions = {old.id for old in line}
    for twin in _twins(record, fact):
        if twin.line == fact.line or twin.id == fact.id:
            continue
        if fact.line == fact.id and not line:
            fact, line = replace(fact, line=twin.line), versions_of(record, twin)
            versions = {old.id for old in line}
        elif twin.key is None and twin.until is None and len(record.notes.in_slot(Fact, twin.line)) == 1:
            # Behind a later version the twin would end, and its pin with it.
            loses_pin = twin.pinned and any(old.mentions[-1].at > twin.at for old in line)
            line += [] if loses_pin else [replace(twin, line=fact.line)]
    stored = _put(record, line, fact)
    # A repeat is no new version, and must not bring back a pin that was taken off.
    if keep_pin and not stored.pinned and stored.id not in versions and _ends_pinned(record, stored):
        record.notes.put([stored := replace(stored, pinned=True)])
    return stored


def _ends_pinned(record: Record, fact: Fact) -> bool:
    line = agents.on_one_timeline(
        old for old in record.notes.in_slot(Fact, fact.line) if old.agent in (None, fact.agent)
    )
    return any(old.pinned and old.superseded_by == fact.id and old.until == fact.at for old in line)


def _put(record: Record, line: Sequence[Fact], fact: Fact) -> Fact:
    versions = rewrite(record, [*line, fact])
    return next(v for v in versions if v.text == fact.text and fact.mentions[-1] in v.mentions)


def _twins(record: Record, fact: Fact) -> list[Fact]:
    """Return the stored facts that this one says again: the current ones, or else one that has ended.

    Old news must not revive an ended fact, and a retracted fact that is true again keeps its history.
    """
    same = timeline.in_order(old for old in record.notes.with_text(Fact, fact.text) if old.agent == fact.agent)
    ended = [old for old in same if old.until and (fact.at < old.until or not old.superseded_by)]
    return timeline.current(same, clock.now()) or ended[-1:]


def rewrite(record: Record, line: Sequence[Fact]) -> list[Fact]:
    """Store the whole of a line, with its dates worked out again."""
    versions = timeline.settle(line)
    record.notes.delete(list(record.notes.get([fact.id for fact in line]).keys() - {v.id for v in versions}))
    record.notes.put(versions)
    vectors.expect(record)
    record.schedule(INDEX, clock.now() + SHORTLY)
    return versions


def remember(record: Record, fact: Fact, *, dated: bool, keep_pin: bool) -> Fact:
    """Store an app's fact. Unless the app has `dated` it, it is true from now, and so follows every earlier call."""
    now = _present(record, fact)
    at = fact.at if dated else now
    mention = replace(fact.mentions[0], at=at, said_at=min(at, now))
    return state(
        record,
        replace(fact, at=at, learned_at=now, mentions=(mention,), metadata=lineage.inherited(record, fact)),
        keep_pin=keep_pin,
    )


def _present(record: Record, fact: Fact) -> datetime:
    """Return the time, having moved before it what a line was told by a clock that has since been set back.

    Left in the future, an old value would pass for a plan, and return when its time came.
    """
    now, versions = clock.wall(), versions_of(record, fact)
    # Format 1 gave a plan its own date as `said_at`. Only `learned_at` tells it from these.
    told = [m.said_at for f in versions for m in f.mentions if m.at > f.at or max(f.learned_at, now) >= m.said_at]
    told += [end for f in versions if (end := f.retracted_at) and not f.ended_by and f.at < end < now + _SET_BACK]
    ahead = sorted({moment for moment in told if moment >= now}, reverse=True)
    if not ahead:
        return now
    moved = {moment: now - place * clock.TICK for place, moment in enumerate(ahead, 1)}
    rewrite(record, [_moved(fact, moved, now) for fact in versions])
    return now


def _moved(fact: Fact, moved: Mapping[datetime, datetime], now: datetime) -> Fact:
    mentions = (replace(m, at=moved.get(m.at, m.at), said_at=moved.get(m.said_at, m.said_at)) for m in fact.mentions)
    ended = fact.retracted_at and moved.get(fact.retracted_at, fact.retracted_at)
    return replace(fact, mentions=tuple(mentions), retracted_at=ended, learned_at=min(fact.learned_at, now))


def find(record: Record, fact_id: str) -> Fact:
    fact = record.notes.get([limits.label(fact_id, "The id")]).get(fact_id)
    if not isinstance(fact, Fact):
        raise NotFoundError("This user has no fact with that id. Nothing was changed.")
    return fact


def close(record: Record, fact: Fact, at: datetime, by: Sequence[str] = ()) -> Fact:
    """End a fact with no successor, unless it has ended by then or was stated again later.

    `by` are the messages that end it, so that withdrawing them undoes this.
    """
    if (fact.until and fact.until <= at) or at < fact.mentions[-1].at:
        return fact
    others = [old for old in versions_of(record, fact) if old.id != fact.id]
    ended = replace(fact, retracted_at=at, ended_by=tuple(by))
    return next(v for v in rewrite(record, [*others, ended]) if v.id == fact.id)


def close_for(record: Record, agent: str, common: Fact, at: datetime, by: Sequence[str]) -> None:
    """End a common fact for one agent alone, by giving it an ended copy."""
    if (common.until and common.until <= at) or at < common.mentions[-1].at:
        return
    copy = replace(common, id=agents.ending_id(common.id, agent), agent=agent, retracted_at=at, ended_by=tuple(by))
    rewrite(record, [copy, *(old for old in versions_of(record, copy) if old.id != copy.id)])


def retract(record: Record, fact_id: str) -> Fact:
    now = _present(record, find(record, fact_id))
    fact = find(record, fact_id)
    others = [old for old in versions_of(record, fact) if old.id != fact.id]
    if fact.at > now and others:
        # It never took effect, so it leaves its line, and the version that it would have ended goes on.
        fact = replace(fact, line=timeline.new_id("fact"), until=None, superseded_by=None)
        record.notes.put([fact])
        rewrite(record, others)
    return close(record, fact, max(now, fact.mentions[-1].at))


def correct(record: Record, fact_id: str, text: str) -> Fact:
    now = _present(record, find(record, fact_id))
    old = as_seen(record, find(record, fact_id))
    if old.until and old.until <= max(now, old.at):
        raise ConflictError(
            "That version of the fact has been superseded or retracted. Nothing was changed. "
            "Correct the current version, which `history` lists, or remember the fact anew."
        )
    new = draft(text, Mention(max(now, old.at), max(now, old.mentions[0].said_at + clock.TICK)))
    # It stays in its own line, so another fact with the same words is left as it is.
    new = replace(_corrected(old, replace(new, learned_at=now)), agent=record.agent or old.agent)
    return _put(record, versions_of(record, new), new)


def pin(record: Record, fact_id: str, *, pinned: bool) -> Fact:
    fact = replace(find(record, fact_id), pinned=pinned)
    record.notes.put([fact])
    return fact


def _corrected(old: Fact, new: Fact) -> Fact:
    """Return `old` in the words, and at the time, of `new`.

    Names and relations follow a change of spelling. Those whose words were taken out go, since they are now false.
    """
    changes = _changes(old.text, new.text)
    respelled = all(changes.values()) and len(_WORD.findall(old.text)) == len(_WORD.findall(new.text))
    differs = not respelled or all(mention.corrected for mention in old.mentions)

    def kept(name: str) -> str | None:
        gone = any(changes.get(word.casefold()) == "" for word in _WORD.findall(name))
        return None if gone else _WORD.sub(lambda word: changes.get(word[0].casefold(), word[0]), name)

    outlasts = tuple(dict.fromkeys(source for mention in old.mentions for source in mention.outlasts))
    triples = ([kept(r.subject), kept(r.predicate), kept(r.object)] for r in old.relations)
    return replace(
        old,
        id=new.id,
        text=new.text,
        at=new.at,
        learned_at=new.learned_at,
        mentions=(Mention(new.at, new.mentions[0].said_at, old.sources, corrected=differs, outlasts=outlasts),),
        entities=tuple(replace(entity, name=name) for entity in old.entities if (name := kept(entity.name))),
        relations=tuple(Triple(a, link, b) for a, link, b in triples if a and link and b),
        quote=old.quote if respelled else None,
        happens_at=old.happens_at if respelled else None,
    )


def _changes(before: str, after: str) -> dict[str, str]:
    """Map each word that is no longer there to its new spelling, or to "" if it has none."""
    old, new = ({word.casefold(): word for word in _WORD.findall(text)} for text in (before, after))
    added = [word for word in new if word not in old]
    changes = {}
    for word in old.keys() - new.keys():
        near = (other for other in added if SequenceMatcher(None, word, other).ratio() >= _NEAR)
        changes[word] = new.get(next(near, ""), "") if word.isalpha() else ""
    return changes
