"""What each agent sees of a user's memory.

Each agent's versions of a fact are stored apart from the common ones, so that nothing an agent is told changes what
another sees. They are put on one timeline when they are read.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeAlias

from agent_memory.records import Fact

View: TypeAlias = str | None
"""An agent's name, for its own memories and the common ones; `COMMON`, for those alone; or None, for everything."""
COMMON = ""


def sees(view: View, agent: str | None) -> bool:
    return view is None or not agent or agent == view


def ending_id(fact_id: str, agent: str) -> str:
    """Return the id of the ended copy of a common fact, by which an agent notes that it is no longer true."""
    return f"fact-{hashlib.sha256(f'{fact_id} {agent}'.encode()).hexdigest()[:16]}"


def on_one_timeline(facts: Iterable[Fact]) -> list[Fact]:
    """Return facts with each ended where a version from the other side, common or an agent's, takes over."""
    facts = list(facts)
    if not any(fact.agent for fact in facts):
        return facts
    lines = defaultdict[str, list[Fact]](list)
    for fact in facts:
        lines[fact.line].append(fact)
    return [fact for line in lines.values() for fact in _joined(line)]


def _joined(line: Sequence[Fact]) -> Iterator[Fact]:
    common, own = [fact for fact in line if not fact.agent], [fact for fact in line if fact.agent]
    copies = {ending_id(fact.id, agent) for agent in {str(fact.agent) for fact in own} for fact in common}
    for fact in (fact for fact in line if fact.id not in copies):
        ends = [(at, other) for other in (common if fact.agent else own) if (at := _ends_at(fact, other))]
        at, other = min(ends, key=lambda end: end[0], default=(None, fact))
        if at is None or (fact.until and fact.until <= at):
            yield fact
        elif other.text == fact.text:
            yield replace(fact, until=at, retracted_at=at, superseded_by=None, ended_by=other.ended_by)
        else:
            yield replace(fact, until=at, superseded_by=other.id)


def _ends_at(fact: Fact, other: Fact) -> datetime | None:
    last = fact.mentions[-1]
    if other.text == fact.text:
        return other.retracted_at if other.retracted_at and other.retracted_at >= last.at else None
    return next((m.at for m in other.mentions if (m.at, m.said_at) > (last.at, last.said_at)), None)
