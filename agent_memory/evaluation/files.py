"""Parsing a file of cases, and saying where in it a value is."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import yaml

from agent_memory.errors import InvalidInputError, LimitError

FILE_BYTES = 200_000_000
YAML_VALUES = 2_000_000
"""Counted with every alias written out."""

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_ITEMS = {"messages": "message", "questions": "question", "facts": "fact", "knowledge": "knowledge"}
_TYPED_FIELDS = ("metadata", "where", "tool_calls")
_YAML_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True)
class Place:
    """Where a value is: its file, its line as nearly as the parser tells, and the fields that lead to it."""

    file: str
    line: int | None = None
    path: tuple[str | int, ...] = ()
    node: yaml.Node | None = None

    def __truediv__(self, step: str | int) -> Self:
        line, node = self.line, None
        if isinstance(self.node, yaml.SequenceNode) and isinstance(step, int) and step < len(self.node.value):
            node = self.node.value[step]
            line = node.start_mark.line + 1
        elif isinstance(self.node, yaml.MappingNode):
            for key, value in self.node.value:
                if key.value == step:
                    line, node = key.start_mark.line + 1, value
        return replace(self, line=line, path=(*self.path, step), node=node)

    def __str__(self) -> str:
        steps: list[str] = []
        for step in self.path:
            if isinstance(step, str):
                steps.append(step)
            elif steps and steps[-1] in _ITEMS:
                steps[-1] = f"{_ITEMS[steps[-1]]} {step + 1}"
            else:
                steps.append(f"{'item' if steps else 'chat'} {step + 1}")
        where = f"{self.file}:{self.line}" if self.line else self.file
        return f"{where} ({', '.join(steps)})" if steps else where

    def error(self, words: str) -> InvalidInputError:
        return InvalidInputError(f"{self}: {words}")


@contextmanager
def errors_at(place: Place | str) -> Iterator[None]:
    """Add the place to what the library says of a value that it refuses."""
    try:
        yield
    except InvalidInputError as error:
        raise type(error)(f"{place}: {error}") from None


def parse(path: Path) -> list[tuple[Any, Place]]:
    """Return each chat of a file as it is written, with its place."""
    file = Place(str(path))
    try:
        with path.open("rb") as opened:
            if path.stat().st_size > FILE_BYTES or len(raw := opened.read(FILE_BYTES + 1)) > FILE_BYTES:
                raise LimitError(f"{path} is over the limit of {FILE_BYTES // 10**6} MB. Split it into several files.")
        text = raw.decode(json.detect_encoding(raw))
        documents = _yaml(text, file) if path.suffix.lower() in (".yaml", ".yml") else _json(text, file)
        return [chat for value, place in documents for chat in chats_in(value, place)]
    except OSError as error:
        raise file.error(f"{error.strerror}. Name a .yaml, .json or .jsonl file of cases.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise replace(file, line=line).error("This is not UTF-8 text. Save the file as UTF-8.") from None
    except RecursionError:
        raise file.error("Its values are nested too deeply, or hold themselves.") from None


def chats_in(value: Any, place: Place) -> list[tuple[Any, Place]]:
    if isinstance(value, list):
        return [(chat, place / number) for number, chat in enumerate(value)]
    return [] if value is None else [(value, place)]


def _json(text: str, file: Place) -> Iterator[tuple[Any, Place]]:
    """Read one value after another, which suits JSON and JSON Lines alike."""
    decoder, start, end, line = json.JSONDecoder(object_pairs_hook=_without_repeats), 0, 0, 1
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start, place = gap.end(), replace(file, line=line)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            advice = "" if text[start] in "[{" else " A file of YAML needs a name that ends in .yaml."
            raise place.error(
                f"What starts here is not valid JSON. {error.msg}: line {error.lineno}, column {error.colno}.{advice}"
            ) from None
        except ValueError as error:
            raise place.error(str(error)) from None
        yield value, file if "\n" in text[start:end] else place


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError(_repeated(Counter(name for name, _ in pairs).most_common(1)[0][0]))
    return fields


def _repeated(name: str) -> str:
    return f"The field {name!r} is given twice in one entry. Put its values in one list, or start a new entry."


def _yaml(text: str, file: Place) -> Iterator[tuple[Any, Place]]:
    try:
        for root in yaml.compose_all(text, yaml.SafeLoader):
            _check(root, file)
            yield _value(root), replace(file, line=root.start_mark.line + 1, node=root)
    except yaml.MarkedYAMLError as error:
        place = replace(file, line=error.problem_mark.line + 1 if error.problem_mark else None)
        raise place.error(f"This is not valid YAML: {error.problem}. Text with ': ' in it needs quotes.") from None
    except yaml.YAMLError as error:
        raise file.error(f"This is not valid YAML: {' '.join(str(error).split())}.") from None


def _check(root: yaml.Node, file: Place) -> None:
    """Refuse a repeated field, of which YAML would keep only the last, and aliases that multiply without end."""

    @cache
    def size(node: yaml.Node) -> int:
        if not isinstance(node, yaml.MappingNode):
            return 1 + (sum(map(size, node.value)) if isinstance(node, yaml.SequenceNode) else 0)
        seen = set()
        for key, _ in node.value:
            place = replace(file, line=key.start_mark.line + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise place.error("Text that starts with a bracket or a brace needs quotes.")
            if key.value in seen:
                raise place.error(_repeated(key.value))
            seen.add(key.value)
        return 1 + sum(size(value) for _, value in node.value)

    if size(root) > YAML_VALUES:
        raise LimitError(f"{file} has more than {YAML_VALUES:,} values, with its aliases. Split it into several files.")


def _value(node: yaml.Node, *, typed: bool = False) -> Any:
    """Keep words as written, where YAML would read `no` as false and `0123` as 83, unless they are `typed`."""
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, typed=typed) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        return {key.value: _value(value, typed=typed or key.value in _TYPED_FIELDS) for key, value in node.value}
    kind = node.tag.removeprefix(_YAML_TAG)
    if typed and kind in ("bool", "int", "float"):
        return yaml.safe_load(node.value)
    return None if kind == "null" else node.value
