"""Fitting imported facts into the lines of versions that the store already has."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from agent_memory.operations.notes import facts
from agent_memory.records import USER, Fact, timeline
from agent_memory.runtime import clock
from agent_memory.storage import Record
from agent_memory.transfer import layout
from agent_memory.transfer.admission import CHANGED, Admission
from agent_memory.transfer.report import Tally
from agent_memory.transfer.staging import IncomingNote

_Line = tuple[str, str | None]
"""A line's name, and the agent whose versions of it are meant."""


class FactMerge:
    def __init__(self, record: Record, admission: Admission, tally: Tally) -> None:
        self._record, self._admission, self._tally = record, admission, tally
        # A line that arrives whole is kept as it was exported. Only these have their dates worked out again.
        self._unsettled: set[_Line] = set()
        self._arrived: dict[_Line, str | None] = {}
        """With the agent that each had in the file: two lines that become one agent's must be joined."""
        self._successors: dict[str, _Line] = {}

    def run(self, incoming: Iterable[IncomingNote]) -> None:
        for each in incoming:
            if isinstance(each.note, Fact):
                self._take(each.note, each)
        orphaned = {line for successor, line in self._successors.items() if not self._stored(successor)}
        for name, agent in self._unsettled | orphaned:
            line = [fact for fact in self._record.notes.in_slot(Fact, name) if fact.agent == agent]
            ids = {fact.id for fact in line}
            # Losing its successor does not make an old fact true again.
            line = [replace(f, retracted_at=f.until) if f.superseded_by not in (None, *ids) else f for f in line]
            self._record.bury(ids - {fact.id for fact in facts.rewrite(self._record, line)})

    def _take(self, fact: Fact, incoming: IncomingNote) -> None:
        stored = self._stored(fact.id)
        if stored and incoming.spare_id and stored.text != fact.text and fact.at > stored.at:
            fact = replace(fact, id=incoming.spare_id, line=stored.line, agent=stored.agent)
            incoming, stored = replace(incoming, note=fact), self._stored(fact.id)
        if stored:
            return self._update(stored, fact, incoming)
        twins = [twin for twin in self._record.notes.with_text(Fact, fact.text) if twin.agent == fact.agent]
        twins = [twin for twin in twins if not (incoming.exported and _line(twin) in self._arrived)]
        if twins and (self._record.buried([fact.id]) or _adds_nothing(fact, twins, incoming)):
            self._admission.repeat(fact)
        elif isinstance(admitted := self._admission.admit(incoming), Fact):
            self._add(admitted, twins, incoming)

    def _stored(self, fact_id: str) -> Fact | None:
        stored = self._record.notes.get([fact_id]).get(fact_id)
        return stored if isinstance(stored, Fact) else None

    def _add(self, fact: Fact, twins: list[Fact], incoming: IncomingNote) -> None:
        if incoming.exported and "text" in incoming.edited:
            fact = _reworded(fact, incoming.edited)
        if incoming.edited:
            fact = _with_dates(_with_key(fact) if "key" in incoming.edited else fact)
        alone = fact.line == fact.id and not fact.until
        if (alone and twins) or not (alone or incoming.exported):
            # Of two that merge, the one learned first keeps its id, which an app may be holding.
            new = replace(fact, learned_at=clock.now()) if twins else fact
            facts.state(self._record, new, keep_pin=not incoming.exported and "pinned" not in incoming.edited)
            if not self._stored(fact.id):
                self._record.bury([fact.id])  # For the reason that `Admission.repeat` gives.
        else:
            line = _line(fact)
            meets_another = line not in self._arrived and facts.versions_of(self._record, fact)
            if meets_another or self._arrived.setdefault(line, incoming.origin) != incoming.origin:
                self._unsettled.add(line)
            if incoming.edited:
                self._unsettled |= {line, (getattr(incoming.note, "line", fact.line), fact.agent)}
            if fact.superseded_by:
                self._successors[fact.superseded_by] = line
            self._record.notes.put([fact])
        self._tally.added["fact"] += 1

    def _update(self, stored: Fact, fact: Fact, incoming: IncomingNote) -> None:
        after = replace(stored, **{name: getattr(fact, name) for name in incoming.edited})
        after = _reworded(after, incoming.edited) if after.text != stored.text else after
        ended = after.retracted_at or (stored.until if stored.superseded_by else None)
        # An edit made to an old export must not move a fact past an end that it has met since.
        overtaken = ended and after.at > ended and ended != fact.until
        if after != stored and not overtaken:
            after = _with_dates(_with_key(after) if after.key != stored.key else after)
            self._record.notes.put([after])
            self._unsettled |= {_line(stored), _line(after)}
            self._tally.updated["fact"] += 1
        elif stored.text != fact.text or (incoming.exported and _outdated(stored, fact, incoming)) or overtaken:
            self._tally.skip("fact", CHANGED, incoming.place)
        else:
            self._tally.unchanged["fact"] += 1


def _line(fact: Fact) -> _Line:
    return fact.line, fact.agent


def _adds_nothing(fact: Fact, twins: list[Fact], incoming: IncomingNote) -> bool:
    """Say whether stored facts with the same words already say all that this one does."""
    if incoming.exported or incoming.edited - {"text", "at"} or fact.line != fact.id:
        stated = {(mention.at, mention.said_at) for twin in twins for mention in twin.mentions if twin.key == fact.key}
        return stated.issuperset((mention.at, mention.said_at) for mention in fact.mentions)
    # Words that were said before a fact ended do not bring it back.
    return any(twin.until is None or fact.at < twin.until for twin in twins)


def _reworded(fact: Fact, edited: frozenset[str]) -> Fact:
    """Drop what a model drew from the old words, which may be false of the new ones."""
    named = tuple(e for e in fact.entities if e.name == USER or e.name.casefold() in fact.text.casefold())
    drawn: dict[str, Any] = {"entities": named, "relations": (), "situations": ()}
    return replace(fact, **{name: value for name, value in drawn.items() if name not in edited})


def _outdated(stored: Fact, fact: Fact, incoming: IncomingNote) -> bool:
    return not incoming.edited and layout.checksum(stored) != layout.checksum(fact)


def _with_key(fact: Fact) -> Fact:
    if fact.key is None and not fact.line.startswith(facts.line_of("")):
        return fact
    return replace(fact, line=facts.line_of(fact.key) if fact.key else timeline.new_id("line"))


def _with_dates(fact: Fact) -> Fact:
    """Bring a fact's mentions, from which its dates are worked out, within its `at` and its end."""
    later = (replace(mention, at=max(mention.at, fact.at)) for mention in fact.mentions[1:])
    rest = (replace(mention, at=min(mention.at, fact.retracted_at or mention.at)) for mention in later)
    return replace(fact, mentions=(replace(fact.mentions[0], at=fact.at), *rest))
