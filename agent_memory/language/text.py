"""Cutting text into sentences, passages and search terms, in any script."""

import re
import threading
import unicodedata
from functools import lru_cache
from typing import TypeAlias

import regex
import Stemmer

Span: TypeAlias = tuple[int, int]

PASSAGE_BYTES = 640

_GRAMMAR = """
a about after again all also am an and any are as at be because been before being both but by can could d did didn do
does doesn doing don during each for from had has have having he her here hers herself him himself his how i if in
into is isn it its itself just ll m me mine more most my myself no nor not of off on once only or other our ours out
over re s she should so some such t than that the their theirs them then there these they this those through to too
under until up us ve very was wasn we were what when where which while who whom whose why will with would you your
yours yourself
"""
STOP_WORDS = frozenset(_GRAMMAR.split())

_SENTENCE_END = re.compile(r"""[.!?…]["'”’)\]]?\s+|[。！？।؟][」』”）]?\s*|\n\s*""")
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Dr|Prof|St|vs|e\.g|i\.e)\Z")
_ASCII_WORD = re.compile(r"[a-z0-9]{1,64}")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_ANY_WORD = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]{{1,64}}|\p{{So}})", regex.V1)
_ACCENT = re.compile("(?<=[a-zα-ωе])[\u0300-\u036f]+|[\u0591-\u05c7\u064b-\u065f\ufe0f]")
_COMPOUND = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?:[-_./:@,][a-z0-9]++)++")
_IDENTIFIER_MARK = re.compile(r"[0-9_@]")
_JOINT = re.compile(r"[-_./:@,][a-z0-9]")
_LONGEST_TERM = 64

_stemmers = threading.local()


def sentences(text: str) -> list[Span]:
    """Return the spans of the sentences and lines of `text`. Together they cover it."""
    spans, start = [], 0
    for match in _SENTENCE_END.finditer(text):
        if not _TITLE.search(text, max(0, match.start() - 5), match.start()):
            spans.append((start, match.end()))
            start = match.end()
    return [*spans, (start, len(text))] if start < len(text) or not spans else spans


def pieces(text: str, limit: int) -> list[Span]:
    """Return the sentences of `text`, with those over `limit` characters cut between words."""
    spans = []
    for start, end in sentences(text):
        while end - start > limit:
            cut = text.rfind(" ", start + limit // 2, start + limit) + 1 or start + limit
            spans.append((start, cut))
            start = cut
        spans.append((start, end))
    return spans


def passages(text: str) -> list[Span]:
    """Return runs of whole sentences that cover `text`, each short enough for one vector to describe."""
    size = len(text.encode(errors="replace"))
    if size <= PASSAGE_BYTES:
        return [(0, len(text))]
    # Bytes track tokens across scripts better than characters do.
    limit = PASSAGE_BYTES * len(text) // size
    spans = [(0, 0)]
    for start, end in pieces(text, limit):
        # A closing line is too little to be a passage of its own.
        if end - spans[-1][0] <= limit or len(text) - start < limit // 4:
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return spans


def fold(text: str) -> str:
    """Remove the differences of case, width and accent that people do not type consistently."""
    # Curly apostrophes are all that keeps much English off the fast path.
    if (text := text.replace("’", "'")).isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))


def terms(text: str) -> list[str]:
    """Return the search terms: stems, whole identifiers, and the characters and pairs of unspaced scripts."""
    text = fold(text)
    found = list(filter(None, map(_term, _words(text))))
    if _IDENTIFIER_MARK.search(text) and _JOINT.search(text):
        compounds = filter(_IDENTIFIER_MARK.search, _COMPOUND.findall(text))
        found += ["".join(_ASCII_WORD.findall(compound))[:_LONGEST_TERM] for compound in compounds]
    return found


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words = []
    for run, word in _ANY_WORD.findall(text):
        words += [word] if word else [*run, *(run[start : start + 2] for start in range(len(run) - 1))]
    return words


@lru_cache(maxsize=50_000)
def _term(word: str) -> str:
    return "" if word in STOP_WORDS else stem(word)


def stem(word: str) -> str:
    # A stemmer keeps state between calls, so threads cannot share one.
    if not hasattr(_stemmers, "english"):
        _stemmers.english, _stemmers.russian = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)
    stemmer = _stemmers.russian if "\u0400" <= word[:1] <= "\u04ff" else _stemmers.english
    return str(stemmer.stemWord(word))
