"""Markdown: a section for each heading, with its text as it was written."""

import math
import re
import tomllib
from collections.abc import Iterator
from datetime import date, time
from typing import Any

import yaml
from markdown_it import MarkdownIt

from agent_memory.documents.sections import Body, FileText, Heading, sections
from agent_memory.documents.text import decoded, within_limit
from agent_memory.records import limits

# A page may also open with a rule, so the first line inside must look like a field.
_FRONT_MATTER = re.compile(
    r"\n*+(---|\+\+\+)\n(?=(?:\n|#.*\n)*+[\w\"'-]+(?: \w+){,2}[ \t]*[:=])((?:.*\n)*?)(?:\1|\.\.\.)(?:\n|\Z)"
)
_COMMENT = re.compile(r"\s*<!--(?:(?!-->).)*+-->\s*", re.S)
_EMBEDDED_FILE = re.compile(r"(data:[\w.+-]{1,40}/[\w.+-]{1,80};base64,)[A-Za-z0-9+/=]{100,}")
_ANCHOR = re.compile(r" \{#[\w-]+\}$")
_OURS = ("source", "heading", "page")
_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")
_PLAIN_VALUES = {
    "null": r"~|null|",
    "bool": r"true|True|false|False",
    "int": r"-?(?:0|[1-9][0-9]*)",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+",
}


class _Yaml(yaml.SafeLoader):
    """Leaves other values as they were written. PyYAML's own rules read `no` as false, 9:30 as 570 and 0123 as 83."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{kind}", re.compile(rf"(?:{form})\Z")) for kind, form in _PLAIN_VALUES.items()]
    }


def read(data: bytes) -> FileText:
    text = within_limit(_EMBEDDED_FILE.sub(r"\1…", decoded(data)))
    if not (front := _FRONT_MATTER.match(text)):
        return FileText(sections(_parts(text)))
    parts = _parts(text[front.end() :])
    if (fields := _fields(front[2], toml=front[1] == "+++")) is None:
        warning = "Its front matter could not be read as fields, so it is kept as text and gives no metadata."
        return FileText(sections([Body(front[2]), *parts]), (warning,))
    return FileText(sections(parts, str(fields.get("title", "")), fields))


def _parts(text: str) -> Iterator[Heading | Body]:
    lines, tokens = text.split("\n"), _BLOCKS.parse(text)
    body: list[str] = []
    done = 0
    for index, token in enumerate(tokens):
        is_comment = token.type == "html_block" and _COMMENT.fullmatch(token.content)
        if not token.map or not (is_comment or (token.type == "heading_open" and not token.level)):
            continue
        body += lines[done : token.map[0]]
        done = token.map[1]
        if not is_comment:
            yield Body("\n".join(body))
            yield Heading(int(token.tag[1]), _plain(tokens[index + 1].content))
            body = []
    yield Body("\n".join(body + lines[done:]))


def _plain(title: str) -> str:
    (line,) = _INLINE.parseInline(_ANCHOR.sub("", title))
    spans = (span for span in line.children or () if span.type != "html_inline")
    return "".join(" " if span.type.endswith("break") else span.content for span in spans)


def _fields(front: str, *, toml: bool) -> dict[str, Any] | None:
    """Return the fields that a filter can use: short values, and lists of them."""
    try:
        # A few lines of YAML's aliases can stand for gigabytes.
        if len(front) > limits.FACT or (not toml and any(isinstance(t, yaml.AliasToken) for t in yaml.scan(front))):
            return None
        given = tomllib.loads(front) if toml else yaml.load(front, _Yaml)
    except (yaml.YAMLError, ValueError, RecursionError):
        return None
    if not isinstance(given, dict):
        return None
    fields = {}
    for name, value in given.items():
        values = [_scalar(one) for one in (value if isinstance(value, list) else [value])]
        if name not in _OURS and None not in values:
            fields[str(name)] = values if isinstance(value, list) else values[0]
    return fields


def _scalar(value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str):
        return value if len(value) <= limits.LABEL else None
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else None
