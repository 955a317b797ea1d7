"""Showing a long text by its relevant part."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence

from agent_memory.language.secrets import masked
from agent_memory.language.text import PASSAGE_BYTES, Span, pieces, terms

GAP = "…"
_TABLE_HEADER = re.compile(r"^(.+\n)(?=.*\|)[ |:]*+-[ |:-]*+\r?$", re.MULTILINE)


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
