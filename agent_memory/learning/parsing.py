"""Reading the JSON in what a model wrote."""

import json
import re
from typing import Any

from agent_memory.learning import faults
from agent_memory.learning.answer import MOST_FACTS, Answer

_DECODER = json.JSONDecoder(strict=False)
_FACTS = re.compile(r'"facts"\s*:\s*\[\s*')
_BETWEEN = re.compile(r"\s*,?\s*")
_WORD = re.compile(r"[^\W\d]+|\d{1,3}(?=\d)|[^\w\s]")
_TAIL = 120


def from_value(value: object) -> Answer:
    try:
        answer = Answer.model_validate(value)
    except ValueError:
        raise faults.malformed() from None
    if len({fact.text for fact in answer.facts}) == MOST_FACTS:
        raise faults.cut_off()  # The schema's limit stopped it, so there may be more.
    return answer


def from_text(text: str) -> Answer:
    """Read a whole answer, which may stand in a code fence or after a few words."""
    try:
        value = _DECODER.raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        raise faults.malformed() from None
    return from_value(value)


def from_cut_text(text: str) -> Answer:
    """Read an answer that hit the limit on output. It counts only if the model had stated all of its facts.

    A small model that has nothing more to say often goes round in circles, and asking again would only repeat that.
    """
    facts, closed = _whole_facts(text)
    texts = [str(fact.get("text")) for fact in facts if isinstance(fact, dict)]
    if len(set(texts)) < len(texts) or (closed and _circles(text)):
        return from_value({"facts": facts})
    raise faults.cut_off()


def _whole_facts(text: str) -> tuple[list[Any], bool]:
    """Return the facts that were written to their end, and whether their list was."""
    facts: list[Any] = []
    match = _FACTS.search(text)
    while match and not text.startswith("]", match.end()):
        try:
            fact, end = _DECODER.raw_decode(text, match.end())
        except (ValueError, RecursionError):
            return facts, False
        facts.append(fact)
        match = _BETWEEN.match(text, end)
    return facts, match is not None


def _circles(text: str) -> bool:
    words = _WORD.findall(text)[-_TAIL:]
    return len(words) == _TAIL and len(set(words)) < _TAIL // 3
