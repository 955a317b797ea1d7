"""Filters on JSON values, as `where=` and `MemoryStore` take them: `{"channel": "email", "total": {"$gt": 50}}`."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from agent_memory.errors import InvalidInputError


def _among(value: object, choices: list[object]) -> bool:
    """A list, such as one of tags, also counts if any of its items does."""
    return value in choices or (isinstance(value, list) and any(item in choices for item in value))


ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_OPERATORS = {"$eq": operator.eq, "$ne": operator.ne, **ORDERINGS, "$in": _among}


def has_operators(wanted: Mapping[Any, Any]) -> bool:
    return any(str(name).startswith("$") for name in wanted)


def check(wanted: object) -> None:
    """Refuse an unknown operator, whether or not there is a value to try it on."""
    if not isinstance(wanted, Mapping):
        return
    if has_operators(wanted) and not wanted.keys() <= _OPERATORS.keys():
        raise InvalidInputError(
            f"A filter's operators are {', '.join(_OPERATORS)}, and they do not mix with fields. "
            "Nothing was read or changed."
        )
    if not isinstance(wanted.get("$in", []), list | tuple):
        raise InvalidInputError("A filter's $in takes a list. Nothing was read or changed.")
    for inner in wanted.values():
        check(inner)


def matches(value: object, wanted: object) -> bool:
    """Say whether a value has the wanted fields. A missing one is None, and one that cannot be compared fails."""
    if not isinstance(wanted, Mapping):
        return value == (list(wanted) if isinstance(wanted, tuple) else wanted)
    if not has_operators(wanted):
        return isinstance(value, dict) and all(matches(value.get(name), inner) for name, inner in wanted.items())
    try:
        return all(_OPERATORS[name](value, operand) for name, operand in wanted.items())
    except TypeError:
        return False
