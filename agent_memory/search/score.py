"""Stage 2: put what was retrieved in one order, by a weighted sum of signals."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from heapq import merge
from importlib.resources import files
from itertools import chain, repeat

import numpy as np

from agent_memory.embeddings.compact import dots
from agent_memory.index.segment import Array
from agent_memory.language.excerpt import best_rows, in_table
from agent_memory.language.marks import introduction
from agent_memory.language.text import Span
from agent_memory.records import Fact, Knowledge, Message, Note
from agent_memory.records.encoded import Vector
from agent_memory.search.hits import Scored
from agent_memory.search.matching import Matches, top
from agent_memory.search.parsing import ParsedQuery
from agent_memory.search.retrieve import Retrieved, Shortlists
from agent_memory.search.revisions import mark_outdated_replies
from agent_memory.search.signals import message_signals, note_signals

PROFILES = ("lookup", "lookup between people", "advice", "remark")
# These are set by hand, since the sets that we fit on hold no identifiers, notes, present states or other languages.
SET_WEIGHTS = {
    "exact": 5.5,
    "graph": 3.0,
    "note": 1.0,
    "current": 3.0,
    "unjudged": 3.5,
    "outdated": -1.0,
    "last time": 8.0,
    "general request": -3.0,
    "reference": 0.5,
}
_WHOLE_CHARACTERS = 4000
_KNOWLEDGE_PASSAGES, _PASSAGE_MARGIN = 3, 0.1
_TABLE_PASSAGES = 48
_SUCCESSOR_COSINE = 0.25
_CLEAR_MATCH = 2.5
_MATCH = {"meaning": 1, "keywords": 1, "exact": 3, "graph": 2}


def score(scopes: Sequence[Retrieved]) -> Iterator[Scored]:
    """Yield the candidates of every scope, best first."""
    mark_outdated_replies(scopes)
    yield from merge(*(_with_requests(*each.parts) for each in scopes if each.parts), key=lambda item: -item.total)


@cache
def fitted_weights() -> Mapping[str, Mapping[str, Mapping[str, float]]]:
    """Return the weights of each profile, with word vectors and without. `training/ranking.py` fits them."""
    text = files(__package__).joinpath("weights.json").read_text("utf-8")
    weights: dict[str, dict[str, dict[str, float]]] = json.loads(text)
    return weights


def profiles(parsed: ParsedQuery) -> Sequence[float]:
    """Return how far each of `PROFILES` applies to a request."""
    request, people = parsed.request, parsed.between_people
    # Only an assistant is asked for general knowledge, and how the user likes it explained then matters.
    advice = request.advice + request.greeting + request.general * (not people)
    lookup = 1 - advice - request.remark
    return lookup * (not people), lookup * people, advice, request.remark


def signal_matrix(found: Shortlists) -> tuple[list[str], Array]:
    """Return the signals' names, and their values with a row for each message and then each note."""
    count = len(found.messages.numbers)
    said = message_signals(found.messages, found.parsed, found.scale) if count else {}
    noted = note_signals(found.notes, found.parsed, found.scale, found.linked) if len(found.notes.numbers) else {}
    names = list(said | noted)
    values = np.zeros((count + len(found.notes.numbers), len(names)))
    for place, name in enumerate(names):
        values[:count, place], values[count:, place] = said.get(name, 0), noted.get(name, 0)
    return names, values


def _with_requests(whole: Shortlists, *asks: Shortlists) -> Iterable[Scored]:
    """Rank the candidates for a query and for the requests within it.

    What only resembles the rest of a long query gets every third place at best, while the requests have likely hits.
    """
    if not asks:
        return _ranked(whole)
    items = sorted(chain.from_iterable(map(_ranked, asks)), key=lambda item: -item.total)
    ceilings = chain([max(0.0, item.total) for item in items[2::2]], repeat(0.0))
    for item, ceiling in zip(_ranked(whole), ceilings, strict=False):
        items.append(item.moved_to(min(item.total, ceiling), "pasted"))
    best: dict[str, Scored] = {}
    for item in sorted(items, key=lambda item: -item.total):
        best.setdefault(item.record.id, item)
    return best.values()


def _ranked(found: Shortlists) -> Iterator[Scored]:
    names, values = signal_matrix(found)
    if not names:
        return
    fitted = fitted_weights()["with words" if "words" in names else "without words"]
    by_profile = [[SET_WEIGHTS.get(name) or fitted[profile].get(name, 0.0) for name in names] for profile in PROFILES]
    parts = values * np.dot(profiles(found.parsed), by_profile)
    totals, clear = parts.sum(axis=1), _lift_clear_match(names, values, parts)
    lifts, count = _lift_successors(found, totals + clear), len(found.messages.numbers)
    names, parts = [*names, "clear match", "replaces"], np.column_stack([parts, clear, lifts])
    matches = (values @ [_MATCH.get(name, 0) for name in names[:-2]]).tolist()
    for place in top(totals + clear + lifts, len(totals)).tolist():
        chosen, own = (found.messages, place) if place < count else (found.notes, place - count)
        candidate, table = chosen.candidates[own], chosen.matches.table
        record, passage = candidate.record, table.span(chosen.rows[own])
        opening = introduction(record.content, candidate.marks, passage) if isinstance(record, Message) else None
        spans = _spans(record, chosen.matches, candidate.number, passage)
        if isinstance(record, Knowledge) and table.passage_count[candidate.number] > 1 and "|" in record.text:
            spans = _with_rows(record.text, chosen.matches, candidate.number, spans, found.parsed)
            passage = spans[0]
        yield Scored(
            candidate,
            signals={name: part for name, part in zip(names, parts[place].tolist(), strict=True) if part},
            spans=spans,
            passage=passage,
            standing=bool(table.standing[candidate.number] > 0.5),
            foreign=opening is not None,
            introduction=opening,
            found_by=found.parsed,
            match=matches[place],
        )


def _spans(record: Message | Note, matches: Matches, number: int, passage: Span) -> tuple[Span, ...]:
    if isinstance(record, Message) or matches.table.passage_count[number] == 1:
        return (passage,)
    if not isinstance(record, Knowledge) and len(record.text) <= _WHOLE_CHARACTERS:
        return ((0, len(record.text)),)
    scores, first = matches.passage_scores(number), matches.table.first_row[number]
    best = [place for place in top(scores, _KNOWLEDGE_PASSAGES) if scores[place] >= scores.max() - _PASSAGE_MARGIN]
    return tuple(matches.table.span(first + place) for place in best)


def _with_rows(
    text: str, matches: Matches, number: int, spans: tuple[Span, ...], parsed: ParsedQuery
) -> tuple[Span, ...]:
    """Add the table rows that the query names to the best `spans`, which stay best first.

    The passages of a table all mean the same, and many hold each word of "the Jade pump", though in different rows.
    """
    first, tabular = matches.table.first_row[number], in_table(text, spans[0])
    keywords = matches.row_keywords[first : first + matches.table.passage_count[number]]
    likely = [matches.table.span(first + place) for place in top(keywords, _TABLE_PASSAGES) if keywords[place]]
    if not (rows := best_rows(text, likely, parsed.weights, least_terms=1 if tabular else 2)):
        return spans
    best, prose = spans[0], [span for span in spans[1:] if not in_table(text, span)]
    return (*rows, best, *prose) if tabular else (best, *rows, *prose)


def _lift_clear_match(names: list[str], values: Array, parts: Array) -> Array:
    """Return what to add to each total so that the best match, if it is clear, comes before what merely stands."""
    totals, column = parts.sum(axis=1), names.index
    best = (totals - parts[:, column("standing")] - parts[:, column("current")]).argmax()
    lifts, match = np.zeros(len(totals)), values[best, column("meaning")] + values[best, column("keywords")]
    if totals[best] < totals.max() and match >= _CLEAR_MATCH:
        lifts[best] = totals.max() + 0.01 - totals[best]
    return lifts


def _lift_successors(found: Shortlists, totals: Array) -> Array:
    """Return what to add to each total so that a fact outranks the outdated memories that it has replaced.

    The successor is taken to be the most similar of the facts that began when the old one ended, or later.
    """
    lifts, candidates = np.zeros_like(totals), [*found.messages.candidates, *found.notes.candidates]
    if not candidates[0].outdated:
        return lifts
    facts = [place for place, each in enumerate(candidates) if isinstance(each.record, Fact)]
    ended = {place: at.timestamp() for place, each in enumerate(candidates) if (at := each.outdated_at)}
    if facts and ended:
        lists = (found.messages, found.notes)
        vectors: Vector = np.concatenate([each.matches.table.vectors(each.rows) for each in lists if len(each.rows)])
        began = np.array([candidates[place].record.at.timestamp() for place in facts])
        delay = began - np.array([*ended.values()])[:, None]
        cosines = dots(vectors[list(ended)], vectors[facts])
        for old, row in zip(ended, np.where(delay >= 0, cosines + _SUCCESSOR_COSINE * (delay == 0), -1), strict=True):
            if row.max() >= _SUCCESSOR_COSINE:
                successor = facts[row.argmax()]
                lifts[successor] = max(lifts[successor], totals[old] + 0.01 - totals[successor])
    return lifts
