"""What each sentence of a user's message says about them, and whether the words are their own."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from agent_memory.language import classifier
from agent_memory.language.classifier import Example, fragments, phrases, tokens
from agent_memory.language.identify import is_english
from agent_memory.language.requests import QUESTION_MARKS, in_first_person
from agent_memory.language.text import Span, pieces
from agent_memory.records.encoded import Vector

LONGEST_SENTENCE = 400
_SHORTEST_STATEMENT = 30
_OPENER = re.compile(r"""(?<=\S)(?:: +(?=["“«']?(?:im?|my|we|our)\b)| (?=["“«](?:im?|my|we|our)\b))""", re.IGNORECASE)
_RUN_ON = re.compile(r", (?=(?:(?:so|and|but) )?(?:[cw]ould|can|do|will) you\b.*\?)")
_ANY_OPENER = re.compile(r"""(?<=\S)(?:(?: ?: +|：)(?=.{8})| ?(?=[“„«「]\s?[^”“»」]{20})| (?="[^"]{20}))""")
_ANY_RUN_ON = re.compile(r"(?:[,;،] |[，；、])(?=[^,;،，；、]+[?？؟]\s*$)")
_CONTEXT_WORDS = 40
_INTRODUCED, _UNINTRODUCED = 3.0, 0.05
_QUOTATION_MARKS = frozenset('"“«„「')
_COLONS, _MARK_SIZE = (":", "："), 0.3
_OPENERS = _QUOTATION_MARKS | {":"}


class Judgement(NamedTuple):
    """Probabilities for one sentence. The first five say what it states, and the last two whose words it holds."""

    need: float
    """A lasting need, limit or firm taste, which advice must respect."""
    style: float
    """A lasting instruction on how to answer."""
    detail: float
    """Any other lasting detail, such as a name or a job."""
    passing: float
    """A state that is over within weeks."""
    withdrawal: float
    """A request not to remember something."""
    foreign: float
    """First-person text that is not about the user: pasted, drafted for someone, or acted."""
    introduction: float
    """What introduces such text."""

    @property
    def lasting(self) -> float:
        return self.need + self.style + self.detail


def split(text: str, *, multilingual: bool = False) -> list[Span]:
    """Return what is judged apart: sentences, what they introduce, and a question that is run on to a statement."""
    if multilingual and not is_english(text):
        return _split_by_marks(text)
    spans = [part for span in pieces(text, LONGEST_SENTENCE) for part in at_opener(text, span)]
    return [part for span in spans for part in _cut(span, _RUN_ON.search(text, span[0] + _SHORTEST_STATEMENT, span[1]))]


def _split_by_marks(text: str) -> list[Span]:
    """Where we cannot read the words, any colon or quotation may introduce, and a last comma may start a question."""
    spans = [part for span in pieces(text, LONGEST_SENTENCE) for part in _cut(span, _ANY_OPENER.search(text, *span))]
    found = []
    for start, end in spans:
        joint = _ANY_RUN_ON.search(text, start, end)
        states = joint and len(text[start : joint.start()].encode(errors="replace")) >= _SHORTEST_STATEMENT
        found += _cut((start, end), joint if states else None)
    return found


def at_opener(text: str, span: Span) -> list[Span]:
    """Part "My aunt wrote: I…" or "Note: I…" before the "I". Only the first part tells whose words follow."""
    return _cut(span, _OPENER.search(text, *span))


def _cut(span: Span, joint: re.Match[str] | None) -> list[Span]:
    return [(span[0], joint.end()), (joint.end(), span[1])] if joint else [span]


def judge_message(text: str) -> list[tuple[Span, Judgement]]:
    """Judge each sentence of a message by its words alone."""
    spans = split(text)
    return list(zip(spans, judge([text[start:end] for start, end in spans]), strict=True))


def judge(sentences: Sequence[str], vectors: Vector | None = None, *, multilingual: bool = False) -> list[Judgement]:
    """Judge the sentences of one message. `vectors` are the default or the `multilingual` embedder's, one each."""
    content, voice = (classifier.load(name, multilingual=multilingual) for name in ("content", "voice"))
    read = examples(sentences, vectors, multilingual=multilingual)
    voices = [voice.chances(spoken).tolist() for _, spoken in read]
    # A sentence that only sounds like someone else's needs an introduction, before it or at the end of the message.
    judged, introduced = list[Judgement](), max(_UNINTRODUCED, voices[-1][2] if voices else 0.0)
    for sentence, (stated, _), (opens, continues, introduces, _) in zip(sentences, read, voices, strict=True):
        if sentence.lstrip()[:1] in _QUOTATION_MARKS:
            introduced = 1.0
        foreign = opens + continues * min(1.0, _INTRODUCED * introduced)
        states = content.chances(stated)[:-1].tolist()
        if judged and not stated.english:
            # With no "I" to go by, a lasting statement straight after an introduction is what that introduced.
            foreign += (1 - foreign) * judged[-1].introduction * sum(states[:3])
        judged.append(Judgement._make([*states, foreign, introduces]))
        introduced = max(introduced, opens + introduces)
    return judged


def examples(
    sentences: Sequence[str], vectors: Vector | None, *, multilingual: bool = False
) -> list[tuple[Example, Example]]:
    """Return what each classifier reads of each sentence.

    What a sentence states is read from it alone. Whose words it holds shows in what comes before and after it.
    """
    words = [tokens(sentence) for sentence in sentences]
    english = not multilingual or is_english(" ".join(sentences))
    found, opening, recent, quotes = [], list[str](), list[str](), 0
    for place, (sentence, own) in enumerate(zip(sentences, words, strict=True)):
        said = phrases(own)
        before = phrases(opening, "<") | phrases(recent, "<") if place else set()
        after = phrases(words[-1], ">") if place + 1 < len(words) else set()
        marks = {f"#quoted {quotes % 2}", f"#place {min(place, 2)}", f"#after {recent[-1] if recent else ''}"}
        marks |= {f"#{mark} then I" for mark, word in pairwise(own) if mark in _OPENERS and in_first_person(word)}
        vector = surroundings = None
        if vectors is not None:
            vector = vectors[place]
            surroundings = np.concatenate([vector, vectors[0] * bool(place)])
            if multilingual:
                surroundings = np.concatenate([surroundings, _without_words(sentences, vectors, place, quotes)])
        stated = Example([said, fragments(own)], vector, english)
        found.append((stated, Example([said, before, after, marks], surroundings, english)))
        opening, recent = (opening + own)[:_CONTEXT_WORDS], (recent + own)[-_CONTEXT_WORDS:]
        quotes += sum(map(sentence.count, '"“”«»„「」'))
    return found


def _without_words(sentences: Sequence[str], vectors: Vector, place: int, quotes: int) -> Vector:
    """Return what the words around a sentence would tell in English: how the message ends, and its punctuation."""
    own, before, last = sentences[place].strip(), sentences[place - 1].strip() * bool(place), len(sentences) - 1
    marks = [place > 0, place > 1, place == last, quotes % 2, own[:1] in _QUOTATION_MARKS]
    marks += [before.endswith(_COLONS), own.endswith(_COLONS), own.endswith(QUESTION_MARKS)]
    return np.concatenate([vectors[last] * (place < last), _MARK_SIZE * np.array(marks, np.float32)])
