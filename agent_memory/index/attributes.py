"""Metadata as flat arrays, so that a filter tests every memory without reading any. `records.where` is the rule."""

import json
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from agent_memory.errors import InvalidInputError, LimitError
from agent_memory.index.segment import ATTRIBUTE, Array, hashed, hashes
from agent_memory.index.table import Table
from agent_memory.records import where

_NUMBER, _STRING, _OBJECT = b"1", b"3", b"5"
_ORDER_BYTES = ATTRIBUTE["order"].itemsize
# One byte gives the type, and one more must be left to tell a longer value from the bound.
_BOUND_BYTES = _ORDER_BYTES - 2
_LARGEST = 2**100
_ITEMS = "[]"


def entries(metadata: Mapping[str, Any], parent: str = "") -> Iterator[tuple[int, int, bytes]]:
    """Yield the `field`, `value` and `order` of every value at any depth, and of each item of a list."""
    for name, value in metadata.items():
        path = parent + repr(name)
        if value is not None:
            yield hashed(path), hashed(_spelling(value)), _order(value)
        if isinstance(value, dict):
            yield from entries(value, path)
        elif isinstance(value, list):
            yield from ((hashed(path + _ITEMS), hashed(item), b"") for item in set(map(_spelling, value)))


def check(wanted: object) -> None:
    """Refuse a bound that the index cannot compare exactly."""
    for name, inner in wanted.items() if isinstance(wanted, dict) else ():
        if name not in where.ORDERINGS:
            check(inner)
        elif not isinstance(inner, str | int | float):
            raise InvalidInputError(f"A filter's {name} takes a number or a string. Nothing was read.")
        elif len(_text(inner)) > _BOUND_BYTES if isinstance(inner, str) else abs(inner) >= _LARGEST:
            raise LimitError(
                f"A filter's {name} takes a string of up to {_BOUND_BYTES} bytes, or a number of up to 30 digits. "
                "Nothing was read."
            )


def matching(table: Table, wanted: Mapping[str, Any], parent: str = "") -> Array:
    """Return whether the metadata of each memory passes a filter."""
    passes = np.ones(len(table), np.bool_)
    for name, inner in wanted.items():
        path = parent + repr(name)
        if isinstance(inner, dict) and not where.has_operators(inner):
            owners, _, order = table.attribute(path)
            passes &= _flags(table, owners[order == _OBJECT]) & matching(table, inner, path)
            continue
        for operator, operand in (inner if isinstance(inner, dict) else {"$eq": inner}).items():
            passes &= _passing(table, path, operator, operand)
    return passes


def _passing(table: Table, path: str, operator: str, operand: Any) -> Array:
    if operator in where.ORDERINGS:
        owners, _, order = table.attribute(path)
        bound = _order(operand)
        same_type = order.view(np.uint8)[::_ORDER_BYTES] == bound[0]
        return _flags(table, owners[same_type & where.ORDERINGS[operator](order, bound)])
    choices = operand if operator == "$in" else [operand]
    spelled = hashes(map(_spelling, choices))
    found = np.zeros(len(table), np.bool_)
    if None in choices:
        found = ~_flags(table, table.attribute(path)[0])
    for owners, values, _ in map(table.attribute, (path, path + _ITEMS) if operator == "$in" else (path,)):
        found[owners[np.isin(values, spelled)]] = True
    return ~found if operator == "$ne" else found


def _flags(table: Table, numbers: Array) -> Array:
    flags = np.zeros(len(table), np.bool_)
    flags[numbers] = True
    return flags


def _spelling(value: Any) -> str:
    """Return the same text for values that Python calls equal, such as 1, 1.0 and True."""
    if isinstance(value, dict):
        return f"{{{','.join(f'{name!r}:{_spelling(value[name])}' for name in sorted(value))}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_spelling, value))}]"
    whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return json.dumps(int(value) if whole else value)


def _order(value: Any) -> bytes:
    """Return bytes that sort as the values of one type do."""
    if isinstance(value, str):
        return (_STRING + _text(value))[:_ORDER_BYTES]
    if not isinstance(value, int | float):
        return _OBJECT if isinstance(value, dict) else b""
    value = max(-_LARGEST, min(value, _LARGEST))
    bits = int.from_bytes(struct.pack(">d", value + 0.0))
    # A float cannot hold all of a long whole number, such as a time in nanoseconds, so the rest follows it.
    rest = value - int(float(value)) if isinstance(value, int) else 0
    return _NUMBER + (bits ^ (2**64 - 1 if value < 0 else 2**63)).to_bytes(8) + (rest + 2**63).to_bytes(8)


def _text(value: str) -> bytes:
    # NumPy ignores zero bytes at the end, so each byte is raised by one. UTF-8 never uses the highest.
    return value.encode().translate(_RAISED)


_RAISED = bytes([*range(1, 256), 255])
