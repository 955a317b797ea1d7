"""Building a segment from memories and their vectors. This is the only time that the index reads their words."""

import re
from bisect import bisect
from collections.abc import Sequence
from enum import IntFlag
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from agent_memory.embeddings.compact import evened, quantised
from agent_memory.index import attributes
from agent_memory.index.segment import ATTRIBUTE, KINDS, MEMORY, ROW, SECRET, STATEMENT, Segment, hashed, hashes, posted
from agent_memory.language.dates import TIME_WORDS
from agent_memory.language.identify import understands
from agent_memory.language.marks import FOREIGN, LEAST_STRENGTH, Mark, unpack
from agent_memory.language.requests import QUESTION_MARKS, in_first_person
from agent_memory.language.text import stem, terms
from agent_memory.records import Episode, Fact, Knowledge, Message, Note
from agent_memory.records.agents import COMMON
from agent_memory.storage.segments import ToIndex

_JUDGED_LASTING, _REMEMBERED = 0.6, 0.4
_PASSING, _SURELY_PASSING = 0.5, 0.9
_PASSES_AFTER_SECONDS = 14 * 86400
_MAY_INTRODUCE = 0.12
# This spares nearly every English passage the classifier's slower check.
_PLAINLY_ENGLISH = re.compile(r"\b(?:I|[Tt]he|[Yy]ou|[Mm]y|and|that|with|it)\b")
_TIME_TERMS = frozenset(map(stem, TIME_WORDS))


class Trait(IntFlag):
    """What the form of a passage says about it, whatever its subject."""

    FIRST_PERSON = 1
    ASKS = 2
    TIME = 4
    UNJUDGED = 8
    """It is in a language that the statement classifier cannot judge."""


class Flag(IntFlag):
    """What is known of a whole memory."""

    MARKED = 1
    """The statement classifier noted something in it."""
    SILENT = 2
    """It is never recalled: a system message, or a blank one."""


def build(batch: Sequence[ToIndex[Message | Note]]) -> Segment:
    """Return the segment of some memories, which are in the order of their seqs."""
    memories, rows, statements, hidden, about = (list[tuple[Any, ...]]() for _ in range(5))
    words, holders = list[str](), list[int]()
    for seq, revision, record, encoded, secrets in batch:
        first, text, spans, marks = len(rows), text_of(record), encoded.spans.tolist(), unpack(encoded.marks)
        kind = record.role if isinstance(record, Message) else record.kind
        silent, labels = kind == "system" or not text.strip(), _labels(record)
        passages = next((place for place, span in enumerate(spans, 1) if span[1] >= len(text)), len(spans))
        for place, (start, end) in enumerate(spans):
            passage = text[start:end] if place < passages and not silent else ""
            found = {*terms(passage), *labels} if passage else set()
            words += found
            holders += [len(rows)] * len(found)
            digest = 0 if isinstance(record, Message) else _digest(record, seq, place, encoded.vectors[place].tobytes())
            rows.append((digest, start, end, len(found), 0, _traits(passage, found)))
        stated = _statements(record, marks, spans, passages)
        statements += [(first + place, *rest) for place, *rest in stated]
        hidden += [(first, *span) for span in secrets]
        about += [(first, *entry) for entry in attributes.entries(record.metadata)]
        if isinstance(record, Message):
            group, speaker = record.session, hashed(f"{kind} {record.name!r}")
        else:
            group, speaker = topic_of(record), _whole_of(record)
        memories.append(
            (
                *(seq, revision, hashed(record.id), record.at.timestamp(), hashed(group), speaker),
                hashed(record.agent or COMMON),
                passes_at(record) if _is_current(record, marks) else -np.inf,
                *(len(spans), passages, max((statement[3] for statement in stated), default=0.0)),
                *(_announces(text, marks), KINDS.index(kind), Flag.MARKED * bool(marks) | Flag.SILENT * silent),
            )
        )
    table = np.array(rows, ROW)
    vectors, table["scale"] = quantised(evened(np.concatenate([each.encoded.vectors for each in batch])))
    return Segment(
        *posted(hashes(words), np.array(holders)),
        vectors=vectors,
        statements=np.array(statements, STATEMENT),
        secrets=np.array(hidden, SECRET),
        attributes=np.array(about, ATTRIBUTE),
        memories=np.array(memories, MEMORY),
        rows=table,
    )


def text_of(record: Message | Note) -> str:
    return record.content if isinstance(record, Message) else record.text


def topic_of(note: Note) -> str:
    return "" if isinstance(note, Episode) else (note.topic or "").casefold()


def _whole_of(note: Note) -> int:
    """Return a hash of an episode's session, or of the key of a text's document."""
    name = note.session if isinstance(note, Episode) else note.key if isinstance(note, Knowledge) else None
    return hashed(name) if name else 0


def passes_at(record: Message | Note) -> float:
    """Return the timestamp at which a memory has passed, if it tells of something that passes."""
    told = [record.at]
    if isinstance(record, Fact):
        told += [record.happens_at or record.at, *(mention.said_at for mention in record.mentions)]
    return max(told).timestamp() + _PASSES_AFTER_SECONDS


def is_passing(fact: Fact, marks: Sequence[Mark]) -> bool:
    """Whether a fact is a passing state. A model's word holds, unless the classifier is sure of the opposite."""
    chance = min((mark.judgement.passing for mark in marks), default=0.0)
    return not fact.pinned and (fact.passing or chance > (_PASSING if fact.standing is None else _SURELY_PASSING))


def _is_current(record: Message | Note, marks: Sequence[Mark]) -> bool:
    if isinstance(record, Fact):
        return is_passing(record, marks) or record.happens_at is not None
    return any(mark.judgement.passing > _PASSING and mark.judgement.foreign <= FOREIGN for mark in marks)


def _announces(text: str, marks: Sequence[Mark]) -> float:
    if not marks or marks[-1].span[1] != len(text) or (last := marks[-1].judgement).introduction <= _MAY_INTRODUCE:
        return 0.0
    # "You be the judge and I'm the accused" is in a role already, and introduces more of it.
    return last.introduction + last.foreign


def _statements(
    record: Message | Note, marks: Sequence[Mark], spans: list[list[int]], passages: int
) -> list[tuple[int, int, int, float, float]]:
    """Return a record's lasting statements: the place of each one's row, its span, its strength, and its style."""
    if isinstance(record, Fact):
        strength = max((mark.strength for mark in marks), default=0.0)
        if record.standing is False or is_passing(record, marks) or not (record.standing or strength >= LEAST_STRENGTH):
            return []
        # It was worth remembering, so it gets the benefit of the doubt.
        strength = _JUDGED_LASTING + (1 - _JUDGED_LASTING) * strength if record.standing else strength**_REMEMBERED
        return [(0, 0, len(record.text), strength, max((mark.judgement.style for mark in marks), default=0.0))]
    if not (own := [m for m in marks if m.strength >= LEAST_STRENGTH and m.judgement.foreign <= FOREIGN]):
        return []
    # A statement with no row of its own has that of its passage.
    rows, ends = {(a, b): place for place, (a, b) in enumerate(spans)}, [end for _, end in spans[:passages]]
    return [(rows.get(m.span) or bisect(ends, m.span[0]), *m.span, m.strength, m.judgement.style) for m in own]


def _traits(passage: str, its_terms: set[str]) -> int:
    """Return the `Trait` flags of a passage. They are plain numbers here, as this runs for every message."""
    timed = not _TIME_TERMS.isdisjoint(its_terms)
    unjudged = len(its_terms) > 1 and not _PLAINLY_ENGLISH.search(passage) and not understands(passage.lower())
    return in_first_person(passage) | any(map(passage.__contains__, QUESTION_MARKS)) << 1 | timed << 2 | unjudged << 3


def _labels(record: Message | Note) -> Sequence[str]:
    """Return the terms that find a record although its text may lack them."""
    if isinstance(record, Message | Episode):
        return ()
    if isinstance(record, Fact):
        labels = [record.topic or "", record.key or "", *record.situations]
    elif isinstance(record, Knowledge):
        labels = [record.topic or "", record.heading]
    else:
        labels = [record.name, record.topic or ""]
    return terms(" ".join(labels)[:2000])


def _digest(note: Note, seq: int, place: int, vector: bytes) -> int:
    """Digest what the vector collection holds of a row, so that comparing ids finds all that is stale there."""
    return xxh3_64_intdigest(repr((note.id, topic_of(note), seq, place)).encode() + vector)
