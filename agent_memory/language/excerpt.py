"""Showing a long text by its relevant part."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from agent_memory.language.secrets import masked
from agent_memory.language.text import PASSAGE_BYTES, Span, pieces, terms

GAP = "…"
_TABLE_HEADER = re.compile(r"^(.+\n)(?=.*\|)[ |:]*+-[ |:-]*+\r?$", re.MULTILINE)
_ROW = re.compile(r"^[^|\n]*+\|.*\n?", re.MULTILINE)


def masked_part(text: str, span: Span, secrets: Sequence[Span]) -> str:
    """Return a part of `text`, with whatever it holds of the whole text's `secrets` masked."""
    start, end = span
    first = bisect_right(secrets, start, key=lambda secret: secret[1])
    within = secrets[first : bisect_left(secrets, end, key=lambda secret: secret[0])]
    return masked(text[start:end], [(max(0, a - start), b - start) for a, b in within])


def quote(text: str, spans: Sequence[Span], secrets: Sequence[Span] = ()) -> str:
    """Join parts of `text` in their order, with a mark wherever something is left out."""
    if (0, len(text)) in spans:
        return masked(text, secrets)
    parts, reached = [], 0
    for start, end in sorted(spans):
        if end > reached:
            parts += [f" {GAP} " if start > reached else "", masked_part(text, (max(start, reached), end), secrets)]
            reached = end
    joined = "".join(parts).replace(f"  {GAP} ", f" {GAP} ").strip()
    return f"{joined} {GAP}" if reached < len(text) else joined


def table_header(text: str, start: int) -> Span | None:
    """Return the header row of the Markdown table that `start` is in, without which its cells mean nothing."""
    if "|" not in text[start : start + PASSAGE_BYTES]:
        return None
    block = max(text.rfind(blank, 0, start) for blank in ("\n\n", "\n\r\n")) + 1
    header = _TABLE_HEADER.search(text, block, start)
    return header.span(1) if header else None


def in_table(text: str, span: Span) -> bool:
    """Whether `span` begins or ends in a Markdown table."""
    start, end = span
    return any(table_header(text, place) for place in (start, text.rfind("\n", 0, end - 1) + 1))


def best_rows(text: str, spans: Sequence[Span], weights: Mapping[str, float], least_terms: int) -> list[Span]:
    """Return a passage's worth of the table rows in `spans` that hold the most of the weighted terms, best first."""
    merits = {}
    for start, end in spans:
        # A row can run from one passage into the next.
        first, last = text.rfind("\n", 0, start) + 1, text.find("\n", end - 1) + 1 or len(text)
        for row in _ROW.finditer(text, first, last) if last - first <= 3 * PASSAGE_BYTES else ():
            found = weights.keys() & terms(row[0])
            if len(found) >= least_terms and not _TABLE_HEADER.match(text, row.start()):
                merits[row.span()] = sum(weights[term] for term in sorted(found))
    rows, room = list[Span](), PASSAGE_BYTES
    for start, end in sorted(merits, key=lambda row: (-merits[row], row)):
        room -= end - start
        if rows and (room < 0 or merits[start, end] < merits[rows[0]] / 2):
            break
        rows.append((start, end))
    return rows


def narrow(text: str, span: Span, weights: Mapping[str, float], limit: int) -> Span:
    """Return the run of sentences in `span`, of about `limit` characters, that holds the most of the weighted terms."""
    offset, end = span
    if end - offset <= limit * 1.2:
        return span
    sentences = pieces(text[offset:end], limit // 3)
    found = [weights.keys() & terms(text[offset + start : offset + stop]) for start, stop in sentences]
    best, best_span = (-1.0, False), span
    for first, (start, _) in enumerate(sentences):
        last = first
        while last + 1 < len(sentences) and sentences[last][1] - start < limit * 0.85:
            last += 1
        matched = set().union(*found[first : last + 1])
        # What follows a match tends to be the answer, so a tie goes to the run that opens with one.
        merit = (sum(weights[term] for term in sorted(matched)), bool(found[first]))
        if merit > best:
            best, best_span = merit, (offset + start, offset + sentences[last][1])
        if last + 1 == len(sentences):
            break
    return best_span
