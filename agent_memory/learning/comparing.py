"""How a new statement stands to a known fact: whether it is linked to it, says it again, or leaves part of it."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from agent_memory.language import claims
from agent_memory.language.rewording import NAMING, has_other_object
from agent_memory.language.text import fold, terms
from agent_memory.learning.quotes import plain
from agent_memory.records import Fact

_LEAST_LIKENESS = 0.9
_JOINT = re.compile(rf"\s*(?:,?\s*(?:{claims.AND}|(?<=\w )who(?= is| has))|[;；，]|,(?!\d))\s*")
# Grammar that ends a fact without adding a word to it: "I was vegan", "I'm off warfarin".
_OVER = re.compile(r"\b(?:was|were|had|did|\w\w+ed|over|off|out|up|until|before)\b")
_ASIDE = re.compile(r"(?:an?|the|which|who|where)\b|\d")


def named(text: str, facts: Sequence[tuple[str, Fact]]) -> Fact | None:
    """Return the fact whose text a model copied. Each comes with the words that the model knew it by."""
    if not (wanted := plain(text)):
        return None
    texts = [(plain(known_as), fact) for known_as, fact in facts]
    if exact := [fact for known_as, fact in texts if known_as == wanted]:
        return exact[-1]
    near = {
        fact.id: fact
        for known_as, fact in texts
        if f" {wanted} " in f" {known_as} "
        or (SequenceMatcher(None, wanted, known_as).ratio() >= _LEAST_LIKENESS and not changes(text, fact.text))
    }
    return next(iter(near.values())) if len(near) == 1 else None


def linked(said: str, new: Fact, old: Fact, speaker: str) -> bool:
    """Whether two facts share a word, a topic or a relation. A job and a home share none."""

    def subjects(fact: Fact, more: str) -> set[str]:
        labels = [fact.topic or "", fact.key or "", *(relation.predicate for relation in fact.relations)]
        return claims.words(" ".join([fact.text, more, *labels]).replace("_", " ")) - NAMING

    return bool(claims.shared(subjects(new, said) - claims.words(speaker), subjects(old, "")))


def same_topic(new: Fact, old: Fact) -> bool | None:
    return fold(new.topic) == fold(old.topic) if new.topic and old.topic else None


def restates(said: str, known: str) -> bool:
    """Whether the user said a known fact again, and nothing besides."""
    ours, theirs = claims.words(said) - {"still"}, claims.words(known)
    over = _OVER.search(said) and not _OVER.search(known)
    return bool(ours) and not (over or claims.negates(said) or changes(said, known)) and ours == theirs


def changes(text: str, known: str) -> bool:
    """Whether `text` gives another value than `known`, or says the opposite."""
    opposite = claims.disagree(text, known) and claims.shared(claims.words(text), claims.words(known))
    return bool(opposite) or claims.other_value(text, known)


def adds(text: str, said: str, known: str) -> bool:
    """Whether the user `said` something in `text` that would be lost if it were taken for a repeat of `known`."""
    if claims.missing_names(text, known) or claims.numbers(text, spelled=False) - claims.numbers(known):
        return True
    ours, theirs = claims.words(text), claims.words(known)
    fresh = claims.shared(ours - claims.shared(ours, theirs), claims.words(said))
    lost = theirs - claims.shared(theirs, ours | claims.words(said))
    return bool(fresh and lost) and not (claims.names(known) and not claims.missing_names(known, text))


def likeness(new: Fact, known: Fact) -> float:
    """Return the share of words that two facts or their quotes have in common, or 0 if their values differ."""
    text, said = new.text, new.quote or ""
    if claims.other_value(text, known.text) or claims.missing_names(text, f"{known.text} {known.quote or ''}"):
        return 0
    shares = [0.0]
    for ours in (claims.words(text), claims.words(said)):
        for theirs in (claims.words(known.text), claims.words(known.quote or "")):
            if ours and theirs:
                shares.append(len(claims.shared(ours, theirs)) / min(len(ours), len(theirs)))
    return 0 if max(shares) and has_other_object(text, known.text) else max(shares)


def remainder(text: str, said: str) -> list[str] | None:
    """Return the claims of a compound fact that are left when what was `said` ends the others.

    Return None if it has several, and nothing shows which of them is meant.
    """
    parts = _parts(text.rstrip(".。"), claims.words(said))
    if len(parts) == 1:
        return []
    each = [claims.words(part) for part, _ in parts]
    common = set.intersection(*each)
    meant = [bool(claims.shared(words - common, claims.words(said))) for words in each]
    if not any(meant):
        return [] if claims.shared(common, claims.words(said)) else None
    return [alone for (_, alone), ended in zip(parts, meant, strict=True) if not ended]


def _parts(text: str, said: set[str]) -> list[tuple[str, str]]:
    """Return each claim's own words, and how it reads without the others."""
    joints = list(_JOINT.finditer(text))
    ends = [*(joint.start() for joint in joints), len(text)]
    parts = [(text[: ends[0]], text[: ends[0]])]
    *frame, first_item = parts[0][0].split() or [""]
    for joint, end in zip(joints, ends[1:], strict=True):
        part = text[joint.end() : end]
        bare = (part[:1].isupper() and not part.startswith("I ")) or len(part.split()) == 1 == len(terms(part))
        aside = joint[0].strip() == "," and (part[:1].isupper() or _ASIDE.match(part))
        # "Allergic to nuts and fish" is a list only if one of its items is meant; "Johnson and Johnson" is none.
        listed = claims.shared(claims.words(f"{first_item} {part}"), said) or not frame
        if aside or not claims.words(part) or (bare and not listed):
            parts[-1] = (parts[-1][0] + joint[0] + part, parts[-1][1] + joint[0] + part)
        elif bare and frame:
            parts.append((" ".join([*frame, part]), f"{' '.join(frame)} … and {part}"))
        else:
            parts.append((part, part[:1].upper() + part[1:]))
    return parts
