"""Finding and masking passwords, codes, keys and account numbers.

A secret is found by its shape (`secret_shapes`), by a classifier that reads the words around it
(`secret_classifier`, and `secret_other` outside English), or because it repeats one that was found before.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from agent_memory.language import secret_classifier, secret_labels, secret_other, secret_shapes, secret_values
from agent_memory.language.secret_values import NUMBER, digits_of, is_code, merged
from agent_memory.language.text import Span

MASK = secret_values.MASK

_SHORTEST = 3
_LONGEST = 400
_PART = re.compile(r"[A-Za-z0-9]+|[^\W_]")
_GOES_ON = re.compile(r"[A-Za-z0-9]")
_TYPED = re.compile(r"(?<![\w!@#$%^&*-])[\w!@#$%^&*-]{6,24}+(?![\w!@#$%^&*-])")
_SAME_START, _LEAST_LIKENESS, _MOST_ALIKE = 3, 0.75, 8
_COMMON_NUMBER = re.compile(r"\d{0,3}|(?:19|20)\d\d|\d{1,3}00+")


def find(text: str, after: str = "", known: Collection[str] = ()) -> list[Span]:
    """Return where the secrets in `text` are, in order.

    `after` is the message before it, which may ask for a secret, or hold one that `text` repeats. `known` is the
    `codes` of other messages.
    """
    return with_repeats(text, stated_at(text, after), {*known, *(values(after, stated_at(after)) if after else ())})


def with_repeats(text: str, found: list[Span], known: Collection[str], also: Iterable[Span] = ()) -> list[Span]:
    """Add, to the secrets `found` in a text, each place where it repeats one of them or a `known` one."""
    repeatable = {*known, *values(text, found)}
    return merged([*found, *also, *(Repeats(repeatable).find(text) if repeatable else ())])


def mask(text: str, after: str = "", known: Collection[str] = ()) -> str:
    return masked(text, find(text, after, known))


def find_all(texts: Sequence[str], known: Collection[str] = ()) -> list[list[Span]]:
    """Find the secrets of consecutive messages. A secret in any of them is one in all, even if it is a plain word."""
    found = [stated_at(text, after) for text, after in zip(texts, ["", *texts], strict=False)]
    repeats = Repeats({*known, *(value for pair in zip(texts, found, strict=True) for value in values(*pair))})
    return [merged([*spans, *repeats.find(text)]) for text, spans in zip(texts, found, strict=True)]


def mask_all(conversation: Iterable[str], known: Collection[str] = ()) -> list[str]:
    texts = list(conversation)
    return list(map(masked, texts, find_all(texts, known)))


def stated_in(conversation: Iterable[str]) -> set[str]:
    """Return the secrets of consecutive messages, plain words included, as `known` for text written from them."""
    return {value for after, text in pairwise(["", *conversation]) for value in values(text, stated_at(text, after))}


def may_repeat(text: str) -> bool:
    """Whether text speaks of a secret, or has a word or number that could be one."""
    words = (word.strip(".,;:()\"'") for word in text.split())
    return secret_labels.has_label(text) or any(
        is_code(word) or (word.isdecimal() and not _COMMON_NUMBER.fullmatch(word)) for word in words
    )


def masked(text: str, secrets: Sequence[Span]) -> str:
    kept, done = [], 0
    for start, end in secrets:
        kept += [text[done:start], MASK]
        done = end
    return "".join(kept) + text[done:]


def codes(text: str, secrets: Sequence[Span]) -> frozenset[str]:
    return frozenset(filter(is_distinctive, values(text, secrets)))


def is_distinctive(secret: str) -> bool:
    """Whether a secret would be recognised anywhere, unlike a plain word, a year or a round number."""
    return not _COMMON_NUMBER.fullmatch(secret) and (secret.isdecimal() or " " in secret or is_code(secret))


def stated_at(text: str, after: str = "") -> list[Span]:
    """Return where a text states secrets, leaving aside those that it only repeats."""
    judged = [span for span in secret_classifier.find(text, after) if not secret_other.is_talk(text, *span)]
    found = [*secret_shapes.find(text), *judged, *secret_other.find(text, after)]
    return merged((start, end) for start, end in found if text[start:end] != MASK)


def values(text: str, secrets: Sequence[Span]) -> Iterator[str]:
    for start, end in secrets:
        value = text[start:end].rstrip("!")
        # Where the password is "password", masking each repeat would give it away.
        if _SHORTEST <= len(value) <= _LONGEST and not secret_labels.is_label(value):
            yield value
            if NUMBER.fullmatch(value):
                yield digits_of(value)


def _is_typed_code(word: str) -> bool:
    return bool(_TYPED.fullmatch(word)) and is_code(word)


def _is_slip(word: str, code: str) -> bool:
    # In "hunter22@host" the code stands whole, and the rest is no part of it.
    whole = word.lower().startswith(code) and not _GOES_ON.match(word, len(code))
    return not whole and is_code(word) and SequenceMatcher(None, word.lower(), code).ratio() >= _LEAST_LIKENESS


class Repeats:
    """Finds each whole occurrence of some values, in any case, and each number however it is spaced or spelled.

    A code with a slip in it counts too, since a mistyped password and its correction give each other away.
    """

    def __init__(self, values: Collection[str]) -> None:
        self._numbers = {value for value in values if value.isdecimal()}
        # Looking values up by their first word keeps a pasted list of secrets from costing its square.
        self._starting: dict[str, dict[tuple[int, int], set[str]]] = {}
        self._codes: dict[str, list[str]] = {}
        for value in sorted(values):
            if _is_typed_code(value):
                self._codes.setdefault(value[:_SAME_START].lower(), []).append(value.lower())
            if first := _PART.search(value):
                places = self._starting.setdefault(first[0].lower(), {})
                places.setdefault((first.start(), len(value)), set()).add(value.lower())

    def find(self, text: str) -> Iterator[Span]:
        possible = self._starting and not self._starting.keys().isdisjoint(map(str.lower, _PART.findall(text)))
        for part in _PART.finditer(text) if possible else ():
            for (offset, length), values in self._starting.get(part[0].lower(), {}).items():
                start, end = part.start() - offset, part.start() - offset + length
                if start >= 0 and text[start:end].lower() in values and not _GOES_ON.match(text, end):
                    yield start, end
        for typed in _TYPED.finditer(text) if self._codes else ():
            word = typed[0].rstrip("!")
            alike = self._codes.get(word[:_SAME_START].lower(), [])[:_MOST_ALIKE]
            if any(_is_slip(word, code) for code in alike):
                yield typed.start(), typed.start() + len(word)
        if self._numbers:
            yield from (match.span() for match in NUMBER.finditer(text) if digits_of(match[0]) in self._numbers)
