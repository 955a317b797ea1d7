"""Scored memories, and the hits that are made of them: their text, and one place for one thing."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from math import tanh
from typing import Any, Self

from agent_memory.index.building import text_of
from agent_memory.index.reader import Candidate
from agent_memory.language.excerpt import quote, table_header
from agent_memory.language.text import Span, terms
from agent_memory.records import USER, Episode, Fact, Hit, Knowledge, Message, Note, Procedure
from agent_memory.search.parsing import ParsedQuery

_EPISODES_IN_TEN = 2
# A fact that trails its source by more than this is about another part of that message.
_SAME_MATTER = 1.5


@dataclass(frozen=True)
class Scored:
    """A memory with its signals, the `spans` of it to show, and the best `passage` among them."""

    candidate: Candidate
    signals: Mapping[str, float]
    spans: tuple[Span, ...]
    passage: Span
    standing: bool = False
    foreign: bool = False
    introduction: Span | None = None
    """What introduced someone else's words. It is shown with any part of them."""
    found_by: ParsedQuery | None = None
    match: float = 0.0
    """How well its words and meaning alone match the query, on the scale of `Scale`."""

    @classmethod
    def part(cls, candidate: Candidate, signals: Mapping[str, float], span: Span, *, standing: bool = False) -> Self:
        return cls(candidate, signals, (span,), span, standing)

    @property
    def record(self) -> Message | Note:
        return self.candidate.record

    @property
    def total(self) -> float:
        """The logarithm of the odds that it is what was asked for."""
        return sum(self.signals.values())

    @property
    def text(self) -> str:
        """The words to compare, which are not masked."""
        return quote(text_of(self.record), self.spans)

    @property
    def shown_spans(self) -> tuple[Span, ...]:
        if isinstance(record := self.record, Knowledge):
            headers = dict.fromkeys(table_header(record.text, start) for start, _ in self.spans)
            return (*filter(None, headers), *self.spans)
        return (self.introduction, *self.spans) if self.introduction else self.spans

    def moved_to(self, total: float, reason: str) -> Self:
        return replace(self, signals={**self.signals, reason: total - self.total}) if total != self.total else self

    def hit(self) -> Hit:
        record, ended = self.record, self.candidate.outdated_at
        signals = sorted(self.signals.items(), key=lambda pair: -abs(pair[1]))
        return excerpt_of(
            record,
            self.shown_spans,
            self.candidate.secrets,
            score=(1 + tanh(self.total / 2)) / 2,
            signals={name: rounded for name, part in signals if (rounded := round(1000 * part) / 1000)},
            standing=self.standing and ended is None and not self.candidate.shared,
            outdated_at=ended,
            foreign=self.foreign,
            shared=self.candidate.shared,
        )


def excerpt_of(record: Message | Note, spans: Sequence[Span], masks: Sequence[Span], **judged: Any) -> Hit:
    """Return the hit that shows these parts of a memory, with the fields that a search has `judged`."""
    return Hit(
        id=record.id,
        kind=record.kind,
        text=quote(text_of(record), spans, masks),
        at=record.at,
        metadata=deepcopy(record.metadata) if record.metadata else {},  # The record is kept for later searches.
        agent=record.agent,
        **_particulars(record),
        **judged,
    )


def _particulars(record: Message | Note) -> dict[str, Any]:
    match record:
        case Message():
            return {"sources": (record.id,), "role": record.role, "name": record.name, "session": record.session}
        case Episode():  # A summary does not convey each message that it covers, so it cites none.
            return {"session": record.session}
        case Knowledge():
            return {"topic": record.topic, "source": record.source or record.key}
        case Procedure():
            return {"sources": record.sources, "topic": record.topic, "name": record.name}
    return {"sources": record.sources, "topic": record.topic, "pinned": record.pinned, "happens_at": record.happens_at}


def conveys(text: str, other: str, speaker: str | None = None) -> bool:
    """Whether `text` says most of what `other` says, leaving aside whether the speaker is named."""
    wanted = set(terms(other)) - {USER, *terms(speaker or "")}
    return len(wanted.intersection(terms(text))) >= 0.6 * len(wanted)


def distinct(best_first: Iterable[Scored], k: int, *, with_facts: bool) -> list[Scored]:
    """Return the best `k`. A fact stands in for the messages that it cites, and episodes get only a few places."""
    chosen: dict[str, Scored] = {}
    cited: set[str] = set()
    spare_episodes: list[Scored] = []
    episodes_left, lowest = -(-k * _EPISODES_IN_TEN // 10), 0.0
    for item in best_first:
        record = item.record
        if len(chosen) >= k and (not with_facts or item.total < lowest - _SAME_MATTER):
            break
        if isinstance(record, Fact) and (sources := [chosen[each] for each in record.sources if each in chosen]):
            best = max(sources, key=lambda source: source.total)
            if best.total - item.total > _SAME_MATTER and best.text == text_of(best.record):
                continue
            for source in sources:
                chosen.pop(source.record.id, None)
            chosen[record.id] = item.moved_to(max(item.total, best.total), "source")
        elif len(chosen) >= k or record.id in cited:
            continue
        elif isinstance(record, Episode) and (episodes_left := episodes_left - 1) < 0:
            spare_episodes.append(item)
        else:
            chosen[record.id], lowest = item, item.total
        if isinstance(record, Fact):
            cited.update(record.sources)
    return sorted([*chosen.values(), *spare_episodes][:k], key=lambda item: -item.total)
