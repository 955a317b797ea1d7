"""Telling English from other languages, which is quick, and those from one another, which loads a model."""

import re

import regex

from agent_memory.language import classifier
from agent_memory.language.classifier import tokens

_FAMILIAR = 0.6
_PLAINLY_ENGLISH = re.compile(
    r"\b(?:the|you|your|my|and|that|this|with|from|it|what|which|when|where|who|why|how|did|does|about|have|should"
    r"|can|would|could|please|some|whats|there|they|were|been)\b"
)
_WORDS_PER_PLAIN_ONE = 10
_OTHER_SCRIPT = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)
_OTHER_LETTER = regex.compile(r"[\p{L}--[A-Za-z]]", regex.V1)
_SMALL_WORD = re.compile(r"\b[A-Za-z][a-z]+\b")
_LATIN_WORD = regex.compile(r"\p{Latin}+")
_LEAST_WORDS, _FEW_WORDS = 4, 7
_CHARACTERS = 1000
_MARGIN = 3.0  # In natural logarithms of likelihood.


def understands(text: str) -> bool:
    """Whether the classifier has met most of these words. It need not have met the names."""
    words = tokens(" ".join(word for place, word in enumerate(text.split()) if not place or word.islower()))
    known = [word in classifier.load("content").vocabulary for word in words if word.isalpha()]
    return sum(known) > _FAMILIAR * len(known)


def is_plainly_english(text: str) -> bool:
    """Whether the small words of English are as frequent in a text as they are in English."""
    text = text[:_CHARACTERS]
    words = len(text.split()) if text.isascii() else len(_LATIN_WORD.findall(text))
    if not text.isascii() and len(_OTHER_SCRIPT.findall(text)) > words:
        return False
    return _WORDS_PER_PLAIN_ONE * len(_PLAINLY_ENGLISH.findall(text.lower())) >= words


def has_other_letters(text: str) -> bool:
    return not text.isascii() and bool(_OTHER_LETTER.search(text))


def is_english(text: str) -> bool:
    """Whether a text shows that it is English, so that the classifiers can go by its words."""
    return is_plainly_english(text) or (not has_other_letters(text) and understands(text))


def is_other_language(text: str) -> bool:
    """Whether a text shows that it is not English. Without accents, a few words cannot."""
    if is_plainly_english(text := text[:_CHARACTERS]):
        return False
    return has_other_letters(text) or (len(_SMALL_WORD.findall(text)) >= _LEAST_WORDS and not understands(text))


def hides_its_language(text: str) -> bool:
    """Whether a text is a few words with no accents, and none that is plainly English."""
    return len(text.split()) <= _FEW_WORDS and not has_other_letters(text) and not is_plainly_english(text)


def other_languages(text: str, *, expected: bool = False) -> tuple[str, ...]:
    """Return the codes of the languages that a text may be in, likeliest first, or none if it may be English.

    Unless other languages are `expected`, a text is taken for English until it shows that it is not.
    """
    if is_plainly_english(text) or not (expected or is_other_language(text)):
        return ()
    # Its model takes a second to load, which English should not pay for.
    import py3langid

    ranked = py3langid.rank(text[:_CHARACTERS].encode(errors="replace").decode())
    # Codes of three letters are nearly all for regional forms, as "arz" is for Egyptian Arabic.
    scores = {code: score for code, score in ranked if len(code) == 2}
    likely = tuple(code for code, score in scores.items() if score >= max(scores.values()) - _MARGIN)
    return () if "en" in likely else likely
