"""LangGraph's filters on a stored value."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from agent_memory.errors import InvalidInputError

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def check(wanted: object) -> None:
    """Refuse an unknown operator, whether or not there is a value to try it on."""
    if isinstance(wanted, Mapping):
        if _has_operators(wanted) and not wanted.keys() <= _OPERATORS.keys():
            raise InvalidInputError(
                f"A filter's operators are {', '.join(_OPERATORS)}, and they do not mix with fields. "
                "Nothing was read or changed."
            )
        for inner in wanted.values():
            check(inner)


def matches(value: object, wanted: object) -> bool:
    """Say whether a value has the wanted fields. One that cannot be compared, such as a missing one, does not."""
    if not isinstance(wanted, Mapping):
        return value == (list(wanted) if isinstance(wanted, tuple) else wanted)
    if not _has_operators(wanted):
        return isinstance(value, dict) and all(matches(value.get(name), inner) for name, inner in wanted.items())
    try:
        return all(_OPERATORS[name](value, operand) for name, operand in wanted.items())
    except TypeError:
        return False


def _has_operators(wanted: Mapping[Any, Any]) -> bool:
    return any(str(name).startswith("$") for name in wanted)
