"""What belongs under "About the user": pinned facts, lasting facts, and the user's own lasting statements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log
from operator import mul

import numpy as np

from agent_memory.index.building import text_of
from agent_memory.index.reader import IndexReader
from agent_memory.index.segment import Array
from agent_memory.language.requests import Request
from agent_memory.search.hits import Scored
from agent_memory.search.matching import Matches, Scale, top

_PINNED = 10.0
# How surely it lasts matters most: what resembles the query is found by the ranking anyway.
_MEANING, _LENGTH_COST, _LIKENESS_COST = 0.6, 0.5, 8.0
_SHORT_CHARACTERS = 80
_LEAST_MERIT = -0.6
_ADVICE_SHARE, _HARDLY_ADVICE = 0.7, 0.1
_SHARES = Request(general=0, advice=0, lookup=0.06, previous=0, remark=0.35, greeting=0.1)
_STYLE_SHARE, _ONE_INSTRUCTION_TOKENS = 0.1, 75
_TOKENS_PER_STATEMENT = 10


@dataclass(frozen=True)
class Essentials:
    """What a context shows whether or not it resembles the request."""

    pinned: Sequence[Scored] = ()
    lasting: Sequence[tuple[int, list[Scored]]] = ()
    """Groups of statements, each best first, with the tokens that it may take."""


def share(request: Request) -> float:
    """Return the part of the budget that lasting needs may take. If a request could be for advice, they take much."""
    shares = 2 * max(0.0, request.advice - _HARDLY_ADVICE), *map(mul, _SHARES, request)
    return min(_ADVICE_SHARE, sum(shares))


def pinned(reader: IndexReader, allowed: Array) -> list[Scored]:
    """Return the pinned facts, newest first."""
    facts = reader.read_notes(reader.notes.pinned[allowed[reader.notes.pinned]])
    facts.sort(key=lambda fact: fact.record.at, reverse=True)
    return [Scored.part(fact, {"pinned": _PINNED}, (0, len(text_of(fact.record)))) for fact in facts]


def lasting(
    reader: IndexReader, tables: Sequence[tuple[Matches, Array]], scale: Scale, part: float, budget: int
) -> list[tuple[int, list[Scored]]]:
    """Return the instructions on how to answer, which bear on any request, and then all lasting statements.

    `tables` has the matches of the messages and of the notes, each with which of them may be shown.
    """
    groups = []
    style = max(int(budget * _STYLE_SHARE), min(_ONE_INSTRUCTION_TOKENS, budget // 4))
    for field, tokens in (("style", style), ("strength", int(budget * part))):
        count = 20 + tokens // _TOKENS_PER_STATEMENT
        found = [item for matches, allowed in tables for item in _best(reader, matches, allowed, scale, field, count)]
        groups.append((tokens, sorted(found, key=lambda item: -item.total)[:count]))
    return groups


def _best(
    reader: IndexReader, matches: Matches, allowed: Array, scale: Scale, field: str, count: int
) -> Iterator[Scored]:
    table, of_facts = matches.table, matches.table is reader.notes
    if not len(statements := table.statements):
        return
    rows, strength = statements["row"], statements[field].clip(0.01, 0.92)
    owners, lasting = table.owner[rows], np.log(strength / (1 - strength))
    # Any of a fact's rows may be the one that matches.
    meaning = _MEANING * scale(matches.cosine[owners] if of_facts else matches.row_cosine[rows]).clip(0, 4)
    allowed = allowed.copy()
    allowed[reader.notes.pinned if of_facts else table.find(reader.notes.outdated)] = False
    eligible = allowed[owners] & (lasting > 0 if field == "style" else lasting + meaning > _LEAST_MERIT)
    if not eligible.any():
        return
    lengths = (statements["end"] - statements["start"]).clip(min=_SHORT_CHARACTERS)
    length = -_LENGTH_COST * (np.log(lengths) - log(_SHORT_CHARACTERS))
    # Someone who says much the same of a hundred things means less by each.
    alike = -_LIKENESS_COST * table.statement_likeness
    parts = {"standing": lasting, "meaning": meaning, "length": length, "one of many": alike}
    best = top(np.where(eligible, sum(parts.values()), -np.inf), count)
    read = reader.read_notes if of_facts else reader.read_messages
    for place, candidate in zip(best.tolist(), read(owners[best]), strict=True):
        signals = {name: float(part[place]) for name, part in parts.items() if part[place]}
        yield Scored.part(candidate, signals, statements[["start", "end"]][place].item(), standing=True)
