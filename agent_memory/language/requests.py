"""What a request asks of memory, and where in a long message the request is."""

import re
from typing import NamedTuple

import numpy as np

from agent_memory.language import classifier
from agent_memory.language.classifier import Example, fragments, phrases, tokens
from agent_memory.language.identify import has_other_letters, is_english
from agent_memory.language.text import STOP_WORDS, pieces
from agent_memory.records.encoded import Vector

LONG_CHARACTERS = 500
_LONGEST_SENTENCE = 200
_QUESTIONS = 3
QUESTION_MARKS = ("?", "？", "؟")
_FAMILIAR = 0.5
_DOUBT_IN_TRANSLATION, _SURELY_GENERAL = 0.1, 0.65
_BARE_WORDS, _BARE_BYTES, _TERMS_BYTES, _BARE_ADVICE = 4, 27, 18, 0.4

_ASSISTANT_SAID = re.compile(
    r"\b(?:did you|you (?:had |have )?(?:said|told|gave|wrote|sent|made|came up|\w+[^e]ed)\b|"
    r"your (?:\w+ )?(?:advice|answer|suggestion|recommendation))"
)
_LEANS_BACK = re.compile(
    r"^(?:and|but|so|also|then|why|what about|how about|what else)\b"
    r"|\b(?:he|she|it|they|him|her|his|its|them|their|there|that|those|this one|the same|another|else)\b"
)
_FIRST_PERSON = re.compile(r"\b(?:im?|m[ye]|we|our)\b", re.IGNORECASE)


class Request(NamedTuple):
    """The probability of each kind of request."""

    general: float
    """Nothing about the user could change the answer."""
    advice: float
    """A task or a choice, in which their needs and tastes could matter."""
    lookup: float
    """It asks for something that was said."""
    previous: float
    """It asks about the previous conversation as a whole."""
    remark: float
    """It tells something, and asks nothing."""
    greeting: float = 0.0
    """It only greets, thanks or agrees."""


_UNKNOWN = np.array(Request(general=0, advice=0.4, lookup=0.6, previous=0, remark=0), np.float32)


def classify(
    text: str, vector: Vector | None = None, dependence: float = 0.0, *, multilingual: bool = False
) -> Request:
    """Judge a request. `vector` is the default or the `multilingual` embedder's.

    `dependence` is how far it leans on earlier turns. A follow-up, or a request that the classifier cannot read, is
    taken to need memory.
    """
    model = classifier.load("requests", multilingual=multilingual)
    words = [word for word in tokens(text) if word.isalpha()]
    familiar = sum(word in model.vocabulary for word in words) / max(1, len(words))
    read = example(text, vector, multilingual=multilingual)
    doubt = max(dependence, 1 - min(1.0, familiar / _FAMILIAR) if read.english else _DOUBT_IN_TRANSLATION)
    request = Request(*((1 - doubt) * model.chances(read) + doubt * _UNKNOWN).tolist())
    if not read.english:
        # A vector barely shows the "my" that tells "What is my pet called?" from general knowledge.
        unsure = request.general * (request.general < _SURELY_GENERAL)
        request = request._replace(general=request.general - unsure, lookup=request.lookup + unsure)
    if is_bare(text):
        # Search terms look for something, though they may also ask for advice, as "dinner ideas" does.
        # Outside English, all but the shortest may be a whole request, whose small words we do not know.
        whole = not read.english and _size(text) > _TERMS_BYTES
        advice = request.advice if whole else min(request.advice, _BARE_ADVICE)
        return request._replace(
            general=0, remark=0, advice=advice, lookup=1 - advice - request.previous - request.greeting
        )
    return request


def is_bare(text: str) -> bool:
    """Whether a query is a few search terms, with none of the small words of a sentence."""
    # We know the small words only of English, so in another language a sentence shows by its mark or its length.
    ended = text.rstrip().endswith((*QUESTION_MARKS, "。", "！", "।"))
    if has_other_letters(text) and (ended or _size(text) > _BARE_BYTES):
        return False
    words = [word for word in tokens(text) if word.isalnum()]
    return 0 < len(words) <= _BARE_WORDS and STOP_WORDS.isdisjoint(words) and not text.rstrip().endswith((".", "!"))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def example(text: str, vector: Vector | None, *, multilingual: bool = False) -> Example:
    words = tokens(text)
    return Example([phrases(words), fragments(words)], vector, english=not multilingual or is_english(text))


def asks(message: str) -> list[str]:
    """Return the parts of a long message that may be its request: its questions, or else its two ends."""
    sentences = [text for start, end in pieces(message, _LONGEST_SENTENCE) if (text := message[start:end].strip())]
    questions = [sentence for sentence in sentences if sentence.endswith(QUESTION_MARKS)]
    # People put the point of a long message after or before what they paste.
    ends = [*sentences[-1:], *sentences[:1]]
    likeliest_first = [*questions[-1:], *questions[:1], *questions[-2:-1], *([] if {*ends} & {*questions} else ends)]
    return list(dict.fromkeys(likeliest_first))[:_QUESTIONS]


def asks_what_the_assistant_said(text: str) -> bool:
    return bool(_ASSISTANT_SAID.search(text.lower()))


def in_first_person(text: str) -> bool:
    return bool(_FIRST_PERSON.search(text))


def dependence(query: str, term_count: int) -> float:
    """Return how much, in 0..1, a query needs the turns before it to be understood."""
    if term_count == 0 or _LEANS_BACK.search(query.lower()):
        return min(0.9, 3 / (term_count + 1)) if term_count < 12 else 0.0
    # In any language, a few words seldom stand alone.
    return 0.3 if len(query) < 20 else 0.0
