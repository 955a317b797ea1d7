"""Telling a statement that rewords another from one that only shares words with it, where no model can be asked."""

import re
from collections.abc import Iterator
from itertools import product

from agent_memory.language import claims
from agent_memory.language.text import fold, terms

NAMING = claims.words("named called")
"""Words that only introduce a name."""
_COMPOUND = re.compile(r"\b(?:an?|am|m|is|has|have) (?=(\w+ \w+))")


def has_other_object(said: str, known: str) -> bool:
    """A rewording changes the verb and keeps the thing. "Takes warfarin" and "Takes the bus" do the opposite."""
    ours, theirs = _in_order(said), _in_order(known)
    only_ours, only_theirs = _only_in(said, known), _only_in(known, said)
    places = [*_after_same_opening(ours, theirs), *(pair[::-1] for pair in _after_same_opening(theirs, ours))]
    # In "a shellfish allergy", the thing comes first.
    compounds = product(_compounds(said), _compounds(known))
    places += [(one[0], other[0]) for one, other in compounds if one[1] == other[1]]
    return any(one in only_ours and other in only_theirs for one, other in places)


def _in_order(text: str) -> list[str]:
    words = claims.words(text)
    return [term for term in terms(text) if term in words]


def _only_in(text: str, other: str) -> set[str]:
    """Return the words that `other` lacks. "NYC" has those of "New York City"."""
    words, missing = claims.words(text), claims.missing_names(text, other)
    named = claims.words(" ".join(name for name in claims.names(text) if name not in missing))
    return words - claims.shared(words, claims.words(other)) - named - NAMING


def _after_same_opening(words: list[str], others: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the first words that differ, after `others` has repeated how `words` begin."""
    for start in range(len(others)):
        for place, (word, other) in enumerate(zip(words, others[start:], strict=False)):
            if not claims.shared([word], [other]):
                yield from [(word, other)] if place else ()
                break


def _compounds(text: str) -> list[list[str]]:
    return [words for found in _COMPOUND.findall(fold(text)) if len(words := _in_order(found)) == 2]
