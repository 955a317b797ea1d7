"""Reading the JSON in what a model wrote."""

import json
import re
from typing import Any

from agent_memory.learning import faults
from agent_memory.learning.answer import MOST_FACTS, Answer

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"\s*,?\s*")
_WORD = re.compile(r"[^\W\d]+|\d{1,3}(?=\d)|[^\w\s]")
_TAIL = 120


def from_value(value: object) -> Answer:
    try:
        answer = Answer.model_validate(value)
    except ValueError:
        raise faults.malformed() from None
    # If the schema's limit stopped the model, it may have had more to say.
    return answer.model_copy(update={"unfinished": len(answer.facts) == MOST_FACTS, "looping": False})


def from_text(text: str) -> Answer:
    """Read a whole answer, which may stand in a code fence or after a few words."""
    try:
        value = _DECODER.raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        raise faults.malformed() from None
    return from_value(value)


def from_cut_text(text: str) -> Answer:
    """Read the whole items of an answer that hit the limit on output."""
    (facts, all_facts), (procedures, all_procedures) = _items(text, "facts"), _items(text, "procedures")
    answer = from_value({"facts": facts, "procedures": procedures, "episodes": _items(text, "episodes")[0]})
    # Quotations can stand in for a missing summary, but nothing can for a missing fact or procedure.
    finished = all_facts and (all_procedures or _circles(text))
    return answer if finished else answer.model_copy(update={"unfinished": True, "looping": _circles(text)})


def _items(text: str, name: str) -> tuple[list[Any], bool]:
    """Return the items of a list that were written to their end, and whether the list was."""
    items: list[Any] = []
    match = re.search(rf'(?<!\\)"{name}"\s*:\s*\[\s*', text)
    while match and not text.startswith("]", match.end()):
        try:
            item, end = _DECODER.raw_decode(text, match.end())
        except (ValueError, RecursionError):
            return items, False
        items.append(item)
        match = _BETWEEN.match(text, end)
    return items, match is not None


def _circles(text: str) -> bool:
    words = _WORD.findall(text)[-_TAIL:]
    return len(words) == _TAIL and len(set(words)) < _TAIL // 3
