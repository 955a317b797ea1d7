"""Choosing, by rough scores that are cheap enough for every memory, the few that are read and scored in full."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from agent_memory.index.building import Trait
from agent_memory.index.messages import MessageTable
from agent_memory.index.reader import Candidate, IndexReader
from agent_memory.index.segment import Array, Ints
from agent_memory.index.table import NOBODY
from agent_memory.records.encoded import Vector
from agent_memory.search.matching import Matches, Scale, top
from agent_memory.search.parsing import ParsedQuery

SHORT_ANSWER_TERMS = 3
_STANDING_NOTES = 300
_FILTERED_BY_COLLECTION = 5000
"""Chroma reads every entry to apply a filter, which in more rows than this is slower than a scan."""
_GRAPH_SEEDS, _SEED_MEANING = 3, 1.0


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Some memories of one table, with how all of that table matches the query."""

    matches: Matches
    numbers: Ints
    candidates: list[Candidate]

    @cached_property
    def passages(self) -> Ints:
        """The place of each one's best passage."""
        return self.matches.best_passages(self.numbers)

    @cached_property
    def rows(self) -> Ints:
        rows: Ints = self.matches.table.first_row[self.numbers] + self.passages
        return rows

    def has(self, trait: Trait) -> Array:
        found: Array = self.matches.table.traits[self.rows] & trait.value > 0
        return found


def of_messages(
    messages: MessageTable, matches: Matches, parsed: ParsedQuery, scale: Scale, allowed: Array, count: int
) -> Ints:
    request, meaning = parsed.request, np.append(scale(matches.cosine), np.float32(0))
    previous, own = meaning.take(messages.before[:NOBODY]), meaning[:NOBODY]
    traits, term_count, new_terms = messages.openings
    rough = own + matches.keywords + 8 * matches.literal + new_terms * np.float32(0.5)
    if messages.between_people and request.remark < 0.5:
        rough += 0.6 * np.maximum(np.maximum(own, previous), meaning.take(messages.after[:NOBODY]))
        rough += 4 * _nearby_keywords(messages, parsed) + (traits & Trait.FIRST_PERSON.value)
    else:
        rough += (previous - own).clip(min=0) * (term_count <= SHORT_ANSWER_TERMS) + 0.3 * np.maximum(own, previous)
        rough += matches.keywords
    if not parsed.of_assistant:
        rough += messages.from_user * np.float32(2)
    if parsed.speakers:
        rough += messages.spoken_by(parsed.speakers) * np.float32(3)
    if parsed.periods:
        rough += 6 * parsed.closeness(messages.at)
    rough += np.float32(4 * (request.advice + request.general) + request.remark) * messages.standing
    if messages.last_current > parsed.now.timestamp():
        rough += 4 * parsed.current(messages)
    if request.remark > 0.5:
        rough += 1.5 * (traits & Trait.FIRST_PERSON.value > 0) - 1.5 * (traits & Trait.ASKS.value > 0)
        rough -= 1.5 * np.log(term_count.clip(min=8))
    rough[parsed.previous[-count // 2 :]] = np.inf
    rough[~allowed] = -np.inf
    return top(rough, count)


def _nearby_keywords(messages: MessageTable, parsed: ParsedQuery) -> Vector:
    """Add up the weights of the terms that are in a message, in the three before it or in the two after it."""
    total = np.zeros(len(messages) + 1, np.float32)
    for term, weight in zip(parsed.terms, parsed.term_weights, strict=True):
        reached = [messages.owner[parsed.postings[messages][term]]]
        for links, steps in ((messages.after, 3), (messages.before, 2)):
            numbers = reached[0]
            for _ in range(steps):
                numbers = links.take(numbers)
                reached.append(numbers)
        total[np.concatenate(reached)] += weight
    return total[:NOBODY]


def nominate_notes(reader: IndexReader, matches: Matches, parsed: ParsedQuery, allowed: Array, count: int) -> Ints:
    """Return the notes that their meaning, a keyword, a date or, for advice, their standing puts forward."""
    notes = reader.notes
    found = [_nearest_notes(reader, matches, parsed, allowed, count), notes.pinned]
    reasons = [(matches.keywords + matches.literal, count)]
    if parsed.periods:
        reasons.append((parsed.closeness(notes.at), count))
    if not parsed.looks_back:
        reasons.append((notes.standing + parsed.current(notes), _STANDING_NOTES))
    found += [top(np.where(allowed & (scores > 0), scores, -np.inf), limit) for scores, limit in reasons]
    if len(parsed.previous):
        found.append(top(np.where(allowed & notes.of_kinds(["episode"]), notes.at, -np.inf), 3))
    numbers = np.unique(np.concatenate(found))
    return numbers[allowed[numbers]]


def _nearest_notes(reader: IndexReader, matches: Matches, parsed: ParsedQuery, allowed: Array, count: int) -> Ints:
    """The vector collection answers. While it is closed or behind, the index's own vectors are scanned instead."""
    if not len(vector := parsed.query.vector):
        return np.zeros(0, np.intp)
    notes, where, wanted = reader.notes, parsed.question.filter.of_collection(), int(np.count_nonzero(allowed))
    if len(notes.rows) > _FILTERED_BY_COLLECTION:
        where = {}
    # Its answer is sifted by the rest of the filter, which is worth trying only if that passes most notes.
    sifted = 2 * wanted < np.count_nonzero(notes.live) and (parsed.question.filter.is_narrower or not where)
    if not sifted and (entries := reader.nearest(vector, count, where)) is not None:
        numbers = np.unique(notes.owners_of(entries))
        # The passages of a few long texts, or notes that do not pass, can take every place and hide all others.
        # Among equal vectors, an approximate index can also come back short though it holds more.
        complete = len(entries) < count and (where or len(entries) >= len(notes.collected))
        if complete or len(numbers := numbers[allowed[numbers]]) >= min(count // 2, wanted):
            return np.concatenate([numbers, notes.short_lived])
    matches.match_vectors(np.flatnonzero(allowed) if 8 * wanted < len(notes) else None)
    return top(np.where(allowed, matches.cosine, -np.inf), count)


def of_notes(
    reader: IndexReader, matches: Matches, parsed: ParsedQuery, scale: Scale, nominated: Ints, count: int
) -> tuple[Ints, dict[str, float]]:
    """Return the best of the nominated notes, and how strongly the graph links other facts to them or to the query."""
    notes, meaning = reader.notes, scale(matches.cosine[nominated])
    own = meaning + 2 * matches.keywords[nominated] + 6 * matches.literal[nominated]
    best = [place for place in top(own, _GRAPH_SEEDS) if own[place] > _SEED_MEANING]
    seeds = zip(reader.read_notes(nominated[best]), own[best].tolist(), strict=True)
    linked = reader.graph.walk(parsed.query.terms, {seed.record.id: min(1.0, match / 4) for seed, match in seeds})
    rough = own + 6 * parsed.closeness(notes.at[nominated])
    rough += 4 * (parsed.request.advice * notes.standing + parsed.current(notes))[nominated]
    if len(parsed.previous):
        rough[notes.of_kinds(["episode"])[nominated]] += 100
    return nominated[top(rough, count // 2)], linked
