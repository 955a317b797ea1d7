"""Deciding whether a ranked memory belongs in a prompt at all."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import inf, log
from operator import mul

from agent_memory.index.building import is_passing, passes_at, text_of
from agent_memory.language.marks import FOREIGN, Mark, introduction
from agent_memory.language.requests import Request, in_first_person
from agent_memory.language.text import terms
from agent_memory.records import Episode, Exclusion, Fact, Knowledge, Message
from agent_memory.search.hits import Scored
from agent_memory.search.parsing import ParsedQuery

_FLOORS = Request(general=0.5, advice=0.35, lookup=0.05, previous=0.05, remark=0.3, greeting=0.5)
# Between people, what is asked for is often a reply that shares nothing with the question, and so scores low.
_FLOORS_BETWEEN_PEOPLE = _FLOORS._replace(lookup=0.03, previous=0.03)
# What trails the best hit by this much is left out, unless it is likely on its own.
_MARGIN, _HIGHEST_FLOOR = 4.5, 1.0
# An answer that was said to an assistant is among the first hits or plainly matches, so there are few long shots,
# and fewer when not even the best is likely.
_GUESSES = {True: 30, False: 15}
# Lasting statements have their own way into a prompt, so mere doubt keeps a message out of one that does not ask.
_DOUBT, _SURELY = 0.2, 0.65
_ASKED_SHARE, _NAMED_SHARE = 0.4, 0.15
_LEAST_MATCH, _MATCH_MARGIN, _REFERENCES = 1.2, 2.0, 8
# An outdated reply that gives an order number, or the like, is about the user's own case too.
_REFERENCE = re.compile(r"\b[A-Z]{2,}-?\d{3,}|\d{5,}|#\d{3,}")


def floor(parsed: ParsedQuery, shown: Sequence[Scored]) -> float:
    """Return the least total at which one more memory is shown, after the better ones that are `shown` already."""
    request, between_people = parsed.request, parsed.between_people
    if request.greeting > 0.5:
        return inf
    score = sum(map(mul, _FLOORS_BETWEEN_PEOPLE if between_people else _FLOORS, request))
    least = log(score / (1 - score))
    if request.lookup > 0.5 and not between_people and len(shown) >= _GUESSES[bool(shown) and shown[0].total > 0]:
        least = 0.0
    return max(least, min(shown[0].total - _MARGIN, _HIGHEST_FLOOR)) if shown else least


def _is_reference(item: Scored) -> bool:
    return item.candidate.shared is not None or isinstance(item.record, Knowledge)


def barely_matches(item: Scored, parsed: ParsedQuery, shown: Sequence[Scored]) -> bool:
    """Whether reference text is too far from the request, or from what matches that best.

    A doubtful memory of the user's is worth a line, but a handbook has enough of them to fill the prompt.
    """
    if parsed.vector is None or not _is_reference(item):
        return False
    better = [each.match for each in shown if each.found_by is item.found_by and _is_reference(each)]
    return len(better) >= _REFERENCES or item.match < max(_LEAST_MATCH, max(better, default=0) - _MATCH_MARGIN)


def screen(item: Scored, parsed: ParsedQuery) -> Scored | Exclusion:
    """Return a relevant item as it may be shown, or why it may not."""
    record = item.record
    if item.candidate.revised_at and not (parsed.of_assistant or len(parsed.previous) or _REFERENCE.search(item.text)):
        return "outdated"
    if isinstance(record, Message):
        # A reply is about whatever it answers: it may be the friend's profile, rewritten.
        asked = item.candidate.prompt or item.candidate
        marks, said, own = asked.marks, text_of(asked.record), asked is item.candidate
        shown = item.passage if own else (0, len(said))
        if opening := introduction(said, marks, shown, FOREIGN if parsed.looks_back else _DOUBT):
            if not _asked_for(item, said[opening[0] : opening[1]], marks, parsed):
                return "someone else's"
            item = replace(item, foreign=True, introduction=opening if own else None)
        least = _SURELY if parsed.request.remark > 0.5 else _DOUBT  # A remark is often explained by a state.
        passes = any(m.judgement.passing > least and m.span[0] < shown[1] and shown[0] < m.span[1] for m in marks)
    elif isinstance(record, Fact):
        passes = is_passing(record, item.candidate.marks)
    else:
        passes = isinstance(record, Episode)
    if passes and not _asked_about(item.text, parsed) and parsed.now.timestamp() > passes_at(record):
        return "passed"
    return item


def _asked_for(item: Scored, opening: str, marks: Sequence[Mark], parsed: ParsedQuery) -> bool:
    """Whether a request is for someone else's words, which `opening` introduced."""
    named = _share(opening, parsed) >= _NAMED_SHARE
    if not parsed.looks_back:
        return named and _asked_about(f"{opening} {item.text}", parsed)
    # "Where do I live?" is a question about the past too, but not about the friend's past.
    of_themselves = in_first_person(parsed.query.text) and max(mark.judgement.foreign for mark in marks) > _SURELY
    shared = parsed.query.terms.keys() & terms(item.text)
    return named or len(shared) > of_themselves or (not of_themselves and item.total > 0) or len(parsed.previous) > 0


def _asked_about(text: str, parsed: ParsedQuery) -> bool:
    several = len(parsed.query.terms.keys() & terms(text)) > 1
    return parsed.looks_back or (several and _share(text, parsed) >= _ASKED_SHARE)


def _share(text: str, parsed: ParsedQuery) -> float:
    """Return how much of the request, by the weight of its words, a text holds."""
    held = set(terms(text))
    return sum(weight**2 for term, weight in parsed.weights.items() if term in held)
