"""Secrets in languages other than English, found by their shape and by the words near them.

It needs no embedder, since a secret must be masked before text reaches one. In doubt, it masks.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence

import regex

from agent_memory.language import secret_plain, secret_words
from agent_memory.language.identify import has_other_letters, is_other_language, is_plainly_english
from agent_memory.language.secret_values import REACH, is_code, is_placeholder
from agent_memory.language.secret_words import DATING, GIVING, LINK, UNIT, Cue
from agent_memory.language.text import Span

_ALPHABETS = r"\p{Latin}\p{Cyrillic}\p{Greek}"
_TYPED = regex.compile(rf"[{_ALPHABETS}\d!@#$%^&*_+~./\\-]{{5,}}+")
_NUMBER = regex.compile(
    rf"(?<![{_ALPHABETS}\d\p{{Sc}}+]|\d[.,:/])\d++(?:[ -]\d++){{0,7}}(?![{_ALPHABETS}]{{3}}|[A-Za-z]|[.,:/]\d)"
)
_UNTELLING = regex.compile(r"(?:19|20)\d\d|\d{1,3} ?0?00+|\d{4}-\d\d-\d\d|\d\d?-\d\d?-\d{4}")
_YEAR = regex.compile(r"1\d{3}|20\d\d")
_MADE_UP = regex.compile(
    r"(?=.*\d)(?=.*\p{L}{3}).*\w[!@#$%^&*].*|\p{Lu}\p{Ll}{3,}+(?:\p{Lu}\p{Ll}++)*+(?:_\d\d+|\d{3,})"
)
_QUOTED = regex.compile(
    r"""(?<![\p{Latin}\d])["“„«「『‘'] ?([^\s"“”«»「」『』][^"“”«»「」『』\n]{2,60}?) ?["”“»」』’']"""
)
_PROSE = regex.compile(r"(?=(?:\S* ){4})[A-Za-z ,.?!'-]+")
_CLAUSE_END = regex.compile(r"[,.;!?，。；！？،؟।\n]|\Z")
_LABEL_REACH, _WORDS_REACH, _OTHER_REACH, _BESIDE = 80, 45, 20, 2
_FEWEST_DIGITS = 3
# The fewest digits that make a secret of a number that is only near each kind of word.
_DIGITS = {"password": 4, "pin": 4, "code": 4, "lock": 4, "open": 4, "enter": 4, "account": 6, "network": 8}
_LABELS = frozenset({"password", "pin"})
_IDLE = frozenset({"maybe", "harmless", "history"})


def find(text: str, after: str = "") -> Iterator[Span]:
    """`after` is the message before, which may ask for the secret that a short `text` gives."""
    if not has_other_letters(text) and is_plainly_english(text):
        return
    lead = f"{after[-REACH:]} : " if after.rstrip().endswith(("?", "？", "؟")) and len(text) < REACH else ""
    every = secret_words.cues(joined := lead + text)
    cues = [cue for cue in every if cue.kind not in _IDLE]
    found = [span for span in _values(joined, cues) if not _is_year(joined, every, *span)]
    found += [*_quoted(joined, cues, len(lead)), *secret_plain.find(joined, every, len(lead))]
    yield from ((start - len(lead), end - len(lead)) for start, end in found if start >= len(lead))


def is_talk(text: str, start: int, end: int) -> bool:
    """Whether what the English classifier took for a secret is an ordinary part of a sentence in another language."""
    first = max(0, start - REACH)
    text, start, end = text[first : end + REACH], start - first, end - first
    if not has_other_letters(text) and is_plainly_english(text):
        return False
    cues = secret_words.cues(text)
    if {cue.kind for cue in cues} - {"history"} == {"harmless"} and not is_code(text[start:end]):
        return text[start:end].isalpha() or bool(_YEAR.fullmatch(text, start, end))
    if text[start:end].isdecimal() and not any(cue.kind in _LABELS for cue in cues):
        return _is_something_else(text, cues, start, end) and is_other_language(text)
    return secret_plain.is_talk(text, cues, start, end)


def _is_year(text: str, cues: Sequence[Cue], start: int, end: int) -> bool:
    """Whether a number dates something. "Schloss" and "замок" are castles as well as locks, and museums "open" too."""
    near = _near(cues, start, end, _LABEL_REACH)
    kinds = {cue.kind for cue in near}
    if not _YEAR.fullmatch(text, start, end) or kinds & {*_LABELS, "code"}:
        return False
    if DATING.search(text, max(0, start - _OTHER_REACH), start):
        return True
    return "history" in kinds and not GIVING.search(text, max(0, start - _OTHER_REACH), start)


def _values(text: str, cues: Sequence[Cue]) -> Iterator[Span]:
    taken = set[int]()
    for typed in _TYPED.finditer(text):
        start, end = typed.start(), typed.start() + len(word := typed[0].rstrip("./"))
        if word.isalpha() or word.isdecimal() or not is_code(word) or word.startswith("/"):
            continue
        taken.update(range(start, end))
        kinds = _kinds_near(text, cues, start, end)
        if kinds is not None and (kinds - {"account"} or _MADE_UP.fullmatch(word.rstrip("!"))):
            yield start, end
    for number in _NUMBER.finditer(text) if cues else ():
        digits, (start, end) = sum(map(str.isdecimal, number[0])), number.span()
        if digits >= _FEWEST_DIGITS and start not in taken and not UNIT.match(text, end):
            if _UNTELLING.fullmatch(number[0]) or digits < _DIGITS["password"]:
                secret = _is_named(text, cues, start)
            else:
                secret = any(digits >= _DIGITS[kind] for kind in _kinds_near(text, cues, start, end) or ())
            if secret:
                yield start, end


def _near(cues: Sequence[Cue], start: int, end: int, reach: int) -> Sequence[Cue]:
    return cues[bisect(cues, start - reach, key=lambda cue: cue.end) : bisect(cues, end + reach, key=lambda c: c.start)]


def _in_other_language(text: str, near: Sequence[Cue], start: int, end: int) -> bool:
    around = f"{text[max(0, start - REACH) : start]} {text[end : end + REACH]}"
    if any(not cue.shared and cue.kind != "other" for cue in near):
        return not is_plainly_english(around)
    # A log or a program is no more English than Dutch is.
    return (has_other_letters(around) or bool(_PROSE.fullmatch(around))) and is_other_language(around)


def _kinds_near(text: str, cues: Sequence[Cue], start: int, end: int) -> set[str] | None:
    """Return the kinds of the telling words near a value, or None if it is in English or is named as no secret."""
    near = [cue for cue in _near(cues, start, end, _LABEL_REACH) if not start <= cue.start < end]
    if not _in_other_language(text, near, start, end) or _is_something_else(text, near, start, end):
        return None
    # Only a sure label reaches back from a later clause.
    clause_end = next(_CLAUSE_END.finditer(text, end, end + _LABEL_REACH)).start()
    return {cue.kind for cue in near if cue.start < clause_end or cue.kind in _LABELS} - {"other"}


def _is_something_else(text: str, cues: Sequence[Cue], start: int, end: int) -> bool:
    """Whether a value is named as no secret, as in "código postal 28013" and "erreur avec le code 50012"."""
    before = [cue for cue in cues if cue.end <= start]
    named = [cue.kind for cue in before[-2:] if start - cue.end < _OTHER_REACH]
    if "other" in named and named[-1] in ("other", "code") and _LABELS.isdisjoint(named):
        return True
    return named[-1:] == ["other"] and start - before[-1].end <= _BESIDE and text[start:end].isdecimal()


def _is_named(text: str, cues: Sequence[Cue], start: int) -> bool:
    """Whether a label gives the value at `start` outright, as in "le PIN est 1984", or says that it opens a lock."""
    before = [cue for cue in _near(cues, start, start, _WORDS_REACH) if cue.end <= start]
    kinds = {cue.kind for cue in before}
    linked = before and (start - before[-1].end <= _BESIDE or LINK.search(text, before[-1].end, start))
    named = (linked and kinds & {*_LABELS, "code"}) or {"lock", "open"} <= kinds
    return bool(named and _kinds_near(text, cues, start, start))


def _quoted(text: str, cues: Sequence[Cue], answer: int) -> Iterator[Span]:
    """Yield what is quoted after a word for "password".

    The `answer` to a question starts at that place, if there is one.
    """
    for cue in cues:
        if cue.kind != "password" or not _in_other_language(text, [cue], cue.start, cue.end):
            continue
        first = answer - 2 if cue.end < answer else cue.end
        last = min(first + _WORDS_REACH, next(_CLAUSE_END.finditer(text, first, first + _WORDS_REACH)).start())
        quoted = _QUOTED.search(text, first, last + REACH)
        if quoted and quoted.start() < last and not is_placeholder(quoted[1]):
            beside = quoted.start() - first <= _BESIDE
            if beside or LINK.search(text, first, quoted.start()):
                yield quoted.span(1)
