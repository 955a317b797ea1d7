"""Keeping the passages that an edit left alone, so that only what changed is embedded again."""

from collections import defaultdict
from collections.abc import Iterable

from agent_memory.embeddings import words
from agent_memory.language.text import PASSAGE_BYTES, Span, passages, pieces
from agent_memory.records import Note
from agent_memory.records.encoded import Encoded, Vector

_OPENING = 16


class Earlier:
    """The passages of some replaced texts, to be found again in their next versions."""

    def __init__(self, replaced: Iterable[tuple[Note, Encoded]] = ()) -> None:
        self.embedded: dict[tuple[str, str], tuple[Vector, bytes]] = {}
        """The vector and the word vectors of each passage, by its heading and its stripped text."""
        self.texts, self.lengths = set[str](), defaultdict[str, set[int]](set)
        for note, old in replaced:
            signs = words.unpack(old.detail, len(old.spans))
            for (start, end), vector, own in zip(old.spans, old.vectors, signs, strict=True):
                self.texts.add(text := note.text[start:end])
                self.lengths[text[:_OPENING]].add(len(text))
                self.embedded[getattr(note, "heading", ""), text.strip()] = vector, own


def passages_keeping(text: str, earlier: Earlier) -> list[Span]:
    """As `passages`, but cut around any `earlier` passages. Cutting afresh would move every one after an edit."""
    if not earlier.texts or len(text) <= PASSAGE_BYTES:
        return passages(text)
    starts = [start for start, _ in pieces(text, PASSAGE_BYTES)]
    boundaries = {*starts, len(text)}
    spans, done = list[Span](), 0

    def kept_end(start: int) -> int:
        ends = (start + length for length in earlier.lengths.get(text[start : start + _OPENING], ()))
        whole = (end for end in ends if end in boundaries or text[end - 1 : end].isspace())
        return max((end for end in whole if text[start:end] in earlier.texts), default=0)

    def cut_up_to(end: int) -> None:
        if spans and not text[done:end].strip():
            spans[-1] = (spans[-1][0], end)
        elif done < end:
            spans.extend((done + a, done + b) for a, b in passages(text[done:end]))

    for start in starts:
        while start >= done and (end := kept_end(start)):
            cut_up_to(start)
            spans.append((start, end))
            start = done = end
    cut_up_to(len(text))
    return spans
