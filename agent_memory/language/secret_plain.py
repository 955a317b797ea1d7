"""Passwords that are plain words, in languages other than English.

Nothing in such a word gives it away, so it is known by its place. Each word near a label is given the letter of its
role in `secret_grammar`, and a word with no role is a password if the letters around it fit a way of giving one.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import regex

from agent_memory.language import classifier, secret_unspaced
from agent_memory.language.identify import has_other_letters, is_plainly_english
from agent_memory.language.secret_grammar import GRAMMARS, NO_COPULA, THINGS, VERB_LAST, by_role
from agent_memory.language.secret_values import MASK, REACH, is_placeholder
from agent_memory.language.secret_words import Cue
from agent_memory.language.text import STOP_WORDS, Span

_LETTERS = {"label": "L", "maybe": "L", "is": "C", "set": "S", "to": "T", "as": "A", "my": "D", "of": "P"}
_LETTERS |= {"with": "W", "skip": "F", "not": "N", "and": "J", "thing": "O", "remark": "R"}
_MARKS = dict.fromkeys(",،(", ",") | dict.fromkeys(":：=—–-→", ":") | dict.fromkeys(".!?;\n।؟۔。！？", ".")

# X is a word with no role, 0 is a code or a number, and _ is the word in question.
_CLAUSE = r"[^.,J]{0,9}"
_END = r"X*F*(?:[.,J]|$)"
_GIVEN = rf"""
    L{_CLAUSE} (?:,[^.,J]{{1,7}}(?=,))? (?:[.,J]+P?[FD]*)?
      (?<!N)C (?:,[^.,]{{1,4}},|F+DX)? [CF,]* _                               # my password, by the way, is now X
    | L{_CLAUSE} \.? : [F.]* _ {_END}                                         # new password: X
    | S{_CLAUSE} L{_CLAUSE} T F* _ | L{_CLAUSE} (?:[,J]F*)? S [FD]* [TA] F* _  # I changed my password to X
    | L{_CLAUSE} T F* _ X* F* S                                               # I have my password to X changed
    | (?:^|[.,J]) [FDX]* X [FD]* L (?:PD?[OX])? T F* _ {_END}                 # the same, with a verb that is not listed
    | L [FD]+ S F* _ {_END}                                                   # my password, I made it X
    | S{_CLAUSE} L{_CLAUSE} P _ T [X0] | L{_CLAUSE} P _ T [X0] S              # ... from X to Y
    | (?:^|[.,J:]) F* X? _ F* C [FDO]* L                                      # X is my new password
    | (?:^|[.,JSF]) _ F* A [FDO]* L | S F* _ [PT] L                           # I use X as my password
    | A [FDO]* L (?:PD?[OX])? F* (?: S F* _ | _ S )                           # as my password I use X
    | L (?:PD?[OX])? F* _ C [CF]* (?:[.,J]|$)                                 # ... that my password X is
    | _ , F* C D? L (?:[.,J]|$)                                               # type X, it is the password
    | (?:^|[.,J]) [FD]* L [PT]? D? O F* _ F* (?:[.,J]|$)                      # password for the wifi X
    | (?:^|[.,J]) O X ,? L F* _ F* (?:[.,J]|$)                                # user sam password X
    | L , _ ,                                                                 # my password, X, fails
"""
_WITHOUT_COPULA = rf"(?:^|[.,J]) [^.,JRN]* L [DFO]* (?:[PT]D?[OX]O?)? [DF]* (?:,F+,)? _ {_END} | SD?L,F+_{_END}"
_BEFORE_VERB = r"L [DFOPS]* T? _ X* F* (?:C|[AP]?F*S)"
_BESIDE = re.compile(r"[WA]D?L_|SD?L_[PT]")  # with the password X
_ANSWER = re.compile(rf":[FC]*_{_END}")
_APART = re.compile(r"L[^.]*(?<!P)_(?!P)|(?<!P)_(?![PLO])[^.]*L")
_TOKEN = regex.compile(
    rf"{re.escape(MASK)}|[\p{{Latin}}\d]++(?:[-_.@#$%&*+/]++[\p{{Latin}}\d]++)*+"
    r"|[[\p{L}\p{M}\d\u200c]--\p{Latin}]++(?:[-_][\p{L}--\p{Latin}]++)*+|[^\w '’\"“”„«»)*]",
    regex.V1,
)
_PLAIN = regex.compile(r"[\p{L}\p{M}\u200c_-]+")
_LATIN = regex.compile(r"\p{Latin}")
_THINGS = frozenset(THINGS.split())
_SHORTEST, _LONGEST, _MOST_WORDS, _LONGEST_PHRASE = 3, 40, 5, 3
_LEAST_SIGNS = 2


class Word(NamedTuple):
    start: int
    end: int
    role: str


def find(text: str, cues: Sequence[Cue], answer: int = 0) -> Iterator[Span]:
    """If `text` starts with a question, `answer` is where the answer to it starts."""
    for cue in cues:
        if cue.kind in ("password", "maybe"):
            yield from secret_unspaced.find(text, cue)
            if reading := _read(text, cue):
                yield from _given(text, *reading, asked=cue.end < answer)


def is_talk(text: str, cues: Sequence[Cue], start: int, end: int) -> bool:
    """Whether some words near a label are part of a sentence, since one of them has a role."""
    if text[:start].rstrip().endswith(tuple(":=\"'“„«‘")):
        return False
    for language, words in filter(None, (_read(text, cue) for cue in cues if cue.kind == "password")):
        roles = {word.role for word in words if start < word.end and word.start < end}
        # A phrase that starts with the password may be a passphrase.
        if "0" not in roles and roles - {"X"} and all(first != start for first, _ in _given(text, language, words)):
            return True
    return False


def _given(text: str, language: str, words: Sequence[Word], *, asked: bool = False) -> Iterator[Span]:
    roles = "".join(word.role for word in words)
    label = next(word for word in words if word.role == "L")
    for run in re.finditer("X+", roles):
        for place in range(*run.span()):
            word, marked = words[place], f"{roles[:place]}_{roles[place + 1 :]}"
            around = marked.replace("W", "P")
            if _BESIDE.search(marked) or _ways(language).search(around) or (asked and _ANSWER.search(around)):
                yield word.start, words[min(run.end(), place + _MOST_WORDS) - 1].end
                break
            # A small Latin word among those of another script is there to be typed, unless it names what is locked.
            typed = text[word.start : word.end]
            apart = typed.isascii() and typed.islower() and not _LATIN.match(text, label.start)
            if apart and _APART.search(around):
                yield word.start, word.end


@cache
def _ways(language: str) -> re.Pattern[str]:
    code = language[:2]
    ways = [_GIVEN, *[_WITHOUT_COPULA] * (code in NO_COPULA), *[_BEFORE_VERB] * (code in VERB_LAST)]
    return re.compile("\n|".join(ways), re.VERBOSE)


def _read(text: str, cue: Cue) -> tuple[str, list[Word]] | None:
    """Return the language of the words around a label, and their roles, unless they may be English."""
    first, last = max(0, cue.start - REACH), cue.end + REACH
    if is_plainly_english(text[first:last]) or secret_unspaced.SCRIPT.match(text, cue.start):
        return None
    tokens = [token for token in _TOKEN.finditer(text, first, last + _LONGEST) if token.start() < last]
    said = [token[0].replace("İ", "i").lower() for token in tokens]
    label = text[cue.start : cue.end].replace("İ", "i").lower()
    foreign = {word for word in said if word.isalpha() and not _is_english(word)} - {label}
    mostly_foreign = has_other_letters(text[first:last]) or 2 * len(foreign) >= sum(map(str.isalpha, said))
    # "Password" is English too, "parola" is Italian for "word", and Sandi is a name.
    doubtful = cue.shared or cue.kind == "maybe" or label == "sandi"
    least = 0 if not doubtful else 1 if mostly_foreign else _LEAST_SIGNS
    if sum(map(_any_knows, foreign)) < least:
        return None
    owners = _owners(label)
    signs = {language: sum(_knows(language, word) for word in foreign) for language in owners or GRAMMARS}
    language = max(signs, key=lambda each: (signs[each], sum(word in _lexicon(each)[0] for word in said)))
    if signs[language] < least:
        return None
    words, place = list[Word](), 0
    while place < len(tokens):
        count, role = _role_at(language, said, place)
        start, end = tokens[place].start(), tokens[place + count - 1].end()
        if start < cue.end and cue.start < end:
            role = "L"
        elif role == "L" or said[place] in ("password", "pass"):
            role = "R"
        if not (role == "L" and words and words[-1].role == "L"):
            words.append(Word(start, end, role))
        place += count
    return (language, words) if any(word.role == "L" for word in words) else None


def _is_english(word: str) -> bool:
    return word.isascii() and (len(word) == 1 or word in STOP_WORDS or word in classifier.load("content").vocabulary)


@lru_cache(4096)
def _any_knows(word: str) -> bool:
    return any(_knows(language, word) for language in GRAMMARS)


def _knows(language: str, word: str) -> bool:
    exact, shapes = _lexicon(language)
    return word in exact or (len(word) <= _LONGEST and bool(shapes.fullmatch(word)))


def _role_at(language: str, said: Sequence[str], place: int) -> tuple[int, str]:
    """Return how many words from `place` on make one phrase, and its role."""
    exact, shapes = _lexicon(language)
    for count in range(min(_LONGEST_PHRASE + 1, len(said) - place), 0, -1):
        if role := exact.get("_".join(said[place : place + count])):
            return count, role
    word = said[place]
    if word in _MARKS or len(word) > _LONGEST or not _PLAIN.fullmatch(word):
        return 1, _MARKS.get(word, "0" if len(word) > 1 else "F")
    if word in _THINGS:
        return 1, "O"
    if shape := shapes.fullmatch(word):
        return 1, str(shape.lastgroup)[0]
    return 1, "P" if len(word) < _SHORTEST else "R" if is_placeholder(word) else "X"


@cache
def _lexicon(language: str) -> tuple[dict[str, str], re.Pattern[str]]:
    """Return the roles of a language's whole words, and a pattern whose groups name those of the rest."""
    exact, shapes = dict[str, str](), []
    for role, words in by_role(language).items():
        exact |= {word: _LETTERS[role] for word in words if word not in exact and not {"*", "~"} & set(word)}
        if open_ended := "|".join(word for word in words if {"*", "~"} & set(word)):
            shapes.append(f"(?P<{_LETTERS[role]}{role}>{open_ended.replace('*', '.*').replace('~', '.{0,2}')})")
    return exact, re.compile("|".join(shapes))


@lru_cache(256)
def _owners(label: str) -> list[str]:
    """Return the languages that have a label."""
    labels = {each: [*(roles := by_role(each)).get("label", ()), *roles.get("maybe", ())] for each in GRAMMARS}
    joined = label.replace(" ", "_")
    return [each for each, words in labels.items() if any(joined.startswith(word.rstrip("*")) for word in words)]
