"""When each version of a fact was true. Dates decide, never the order of arrival."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from heapq import merge

from agent_memory.records import Fact, Mention, Procedure


def new_id(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(8)}"


@dataclass
class _Version:
    """Mentions of one text with no other version between them."""

    text: str
    mentions: list[Mention] = field(default_factory=list)
    places: set[int] = field(default_factory=set)
    retracted_at: datetime | None = None


def settle(line: Sequence[Fact]) -> list[Fact]:
    """Return the versions of one matter, oldest first, with repeats merged and each closed by the next.

    A fact is split when another version turns out to lie between two of its mentions. Of facts that merge,
    the first in `line` keeps its id, and the one that lasts longest gives the expiry.
    """
    taken: set[str] = set()
    versions = [_merge(run, [line[place] for place in sorted(run.places)], taken) for run in _runs(line)]
    for place, successor in enumerate(versions[1:]):
        fact = versions[place]
        until = min(successor.at, fact.retracted_at or successor.at)
        versions[place] = replace(fact, until=until, superseded_by=successor.id)
    return versions


def _runs(line: Sequence[Fact]) -> list[_Version]:
    events: list[tuple[int, Mention | None, tuple[object, ...]]] = []
    for place, fact in enumerate(line):
        events += [(place, m, (m.at, False, m.said_at, fact.text, m.sources)) for m in fact.mentions]
        if fact.retracted_at:
            events.append((place, None, (fact.retracted_at, True)))
    runs: list[_Version] = []
    latest: dict[str, _Version] = {}
    for place, mention, _ in sorted(events, key=lambda event: event[2]):
        fact = line[place]
        if mention is None:
            if run := latest.get(fact.text):
                run.retracted_at = run.retracted_at or fact.retracted_at
            continue
        if not runs or runs[-1].text != fact.text or runs[-1].retracted_at:
            runs.append(_Version(fact.text))
            latest[fact.text] = runs[-1]
        runs[-1].mentions.append(mention)
        runs[-1].places.add(place)
    return runs


def _merge(run: _Version, facts: Sequence[Fact], taken: set[str]) -> Fact:
    first, last = facts[0], facts[-1]
    fact_id = new_id("fact") if first.id in taken else first.id
    taken.add(fact_id)
    expiries = [fact.expires_at for fact in facts if fact.expires_at]
    return replace(
        last,
        id=fact_id,
        at=run.mentions[0].at,
        learned_at=min(fact.learned_at for fact in facts),
        mentions=tuple(dict.fromkeys(run.mentions)),
        sources=sources_of(run.mentions),
        until=run.retracted_at,
        retracted_at=run.retracted_at,
        ended_by=next((f.ended_by for f in facts if f.retracted_at and f.retracted_at == run.retracted_at), ()),
        superseded_by=None,
        expires_at=max(expiries) if len(expiries) == len(facts) else None,
        key=next((fact.key for fact in facts if fact.key), None),
        topic=next((fact.topic for fact in reversed(facts) if fact.topic), None),
        pinned=any(fact.pinned for fact in facts),
        standing=next((fact.standing for fact in reversed(facts) if fact.standing is not None), None),
        # Only a version that keeps all of a fact's sources keeps its quote, so that forgetting the message finds it.
        quote=next((fact.quote for fact in facts if fact.quote and set(fact.mentions) <= set(run.mentions)), None),
        passing=all(fact.passing for fact in facts),
        happens_at=next((fact.happens_at for fact in reversed(facts) if fact.happens_at), None),
        situations=tuple(dict.fromkeys(s for fact in facts for s in fact.situations)),
        entities=tuple(dict.fromkeys(e for fact in facts for e in fact.entities)),
        relations=tuple(dict.fromkeys(r for fact in facts for r in fact.relations)),
        metadata={name: value for fact in facts for name, value in fact.metadata.items()},
    )


def sources_of(mentions: Iterable[Mention]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(source for mention in mentions for source in mention.sources))


def in_order(facts: Iterable[Fact]) -> list[Fact]:
    return sorted(facts, key=lambda fact: (fact.at, fact.mentions[0].said_at, fact.text))


def true_at(facts: Iterable[Fact], moment: datetime) -> list[Fact]:
    return [fact for fact in facts if fact.at <= moment and (fact.until is None or moment < fact.until)]


def current(facts: Sequence[Fact], now: datetime) -> list[Fact]:
    """Return the facts that have not ended. One dated in the future waits only while an earlier version holds."""
    standing = [fact for fact in facts if fact.until is None or (now < fact.until and fact.until != fact.at)]
    waiting = {fact.superseded_by for fact in standing}
    for fact in in_order(fact for fact in facts if fact.until == fact.at):
        if fact.id in waiting:  # A plan that was corrected hands its place on.
            waiting.add(fact.superseded_by)
    return [fact for fact in standing if fact.id not in waiting]


def outdated_sources(facts: Sequence[Fact], now: datetime) -> dict[str, datetime]:
    """Map each message behind an ended fact to when that ended, unless it also states the current version."""
    stated = ((fact.line, m) for fact in current(facts, now) for m in fact.mentions if not m.corrected)
    still_true = {(line, source) for line, mention in stated for source in mention.sources}
    return {
        source: fact.until
        for fact in facts
        if fact.until and fact.until <= now
        for source in fact.sources
        if (fact.line, source) not in still_true
    }


def in_sequence(procedures: Iterable[Procedure]) -> list[Procedure]:
    """Sort procedures by version. Each agent numbers its own, so theirs and the common ones interleave by date."""
    runs = defaultdict[tuple[str, str | None], list[Procedure]](list)
    for procedure in sorted(procedures, key=lambda procedure: procedure.version):
        runs[procedure.name.casefold(), procedure.agent].append(procedure)
    return list(merge(*runs.values(), key=lambda procedure: procedure.at))


def latest_versions(procedures: Iterable[Procedure]) -> list[Procedure]:
    """A common version replaces all before it. An agent's replaces the common one and its own, but no other's."""
    latest = defaultdict[str, dict[str | None, Procedure]](dict)
    for procedure in in_sequence(procedures):
        kept = latest[procedure.name.casefold()]
        for agent in (None,) if procedure.agent else list(kept):
            kept.pop(agent, None)
        kept[procedure.agent] = procedure
    return [procedure for kept in latest.values() for procedure in kept.values()]
