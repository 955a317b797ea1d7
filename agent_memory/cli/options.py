"""Options that several commands take, and how their text is read."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from agent_memory.errors import InvalidInputError

Metadata = Annotated[
    list[str] | None,
    typer.Option("--metadata", metavar="NAME=VALUE", help="A field to store with it, or a JSON object. Repeatable."),
]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="NAME=VALUE", help="Only with this metadata, or a JSON filter. Repeatable."),
]
Stored = Annotated[bool, typer.Option("--store/--no-store", help="With --no-store, it recalls and keeps nothing.")]


def metadata_of(given: list[str] | None) -> dict[str, Any] | None:
    return _fields(given or [], "--metadata", either=False) or None


def filter_of(given: list[str] | None) -> dict[str, Any] | None:
    """`order=42` finds the number and the string, since a shell cannot show which was meant."""
    return _fields(given or [], "--where", either=True) or None


def _fields(given: list[str], option: str, *, either: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for text in given:
        name, equals, written = text.partition("=")
        if text.lstrip().startswith("{"):
            try:
                more = json.loads(text)
            except (ValueError, RecursionError) as error:
                raise InvalidInputError(f"{option} is not valid JSON: {error}. Nothing was changed.") from None
        elif equals and name.strip() and name[-1] not in "<>!":
            value = _typed(written)
            more = {name.strip(): {"$in": [value, written]} if either and value != written else value}
        else:
            example = '{"year": {"$gte": 2024}}' if either else '{"tags": ["a", "b"]}'
            raise InvalidInputError(f"{option} must look like channel=email or '{example}'. Nothing was changed.")
        if twice := fields.keys() & more.keys():
            raise InvalidInputError(f"{option} names {min(twice)!r} twice; give it once, as JSON. Nothing was changed.")
        fields |= more
    return fields


def _typed(text: str) -> object:
    """Read a number, true or false. What would not be written back the same, such as 007 or 1.10, stays text."""
    try:
        value = json.loads(text)
        return value if isinstance(value, int | float) and json.dumps(value, allow_nan=False) == text else text
    except (ValueError, RecursionError):
        return text


def read_text(path: Path) -> str:
    """Read no more than could be stored, and one character to show that there was more."""
    from agent_memory.records import limits

    try:
        if str(path) == "-":
            return sys.stdin.read(limits.DOCUMENT + 1)
        with path.open(encoding="utf-8-sig") as file:
            return file.read(limits.DOCUMENT + 1)
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} is not UTF-8 text. Nothing was changed.") from None
