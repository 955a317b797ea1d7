"""What every reader makes of a file: sections, each with the headings above it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.documents import Document

TITLE = 200
"""The most characters of one heading that a section's label shows."""

_BLANK_LINES = re.compile(r"\A\s*\n")


@dataclass(frozen=True, slots=True)
class FileText:
    """A file's `sections`, ready for `add_knowledge`. `warnings` names any part that could not be read."""

    sections: list[Document]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Heading:
    level: int
    title: str
    page: int | None = None


@dataclass(frozen=True, slots=True)
class Body:
    text: str
    page: int | None = None


def sections(parts: Iterable[Heading | Body], title: str = "", fields: Mapping[str, Any] = {}) -> list[Document]:
    """Label each body with its headings, or with the document's `title` if it is under none."""
    found = []
    for path, body in _under_headings(parts):
        place = {"heading": " > ".join(map(_label, path or [title])), "page": body.page}
        metadata = {**fields, **{name: value for name, value in place.items() if value}}
        found.append(Document(_BLANK_LINES.sub("", body.text).rstrip(), metadata=metadata))
    return found


def _under_headings(parts: Iterable[Heading | Body]) -> Iterator[tuple[list[str], Body]]:
    path: list[Heading] = []
    bare = False

    def titles() -> list[str]:
        return [heading.title for heading in path]

    for part in [*parts, None]:
        if isinstance(part, Body):
            if part.text.strip():
                bare = False
                yield titles(), part
        elif part is None or part.title.strip():
            # A heading with nothing under it, such as "Closed on Sundays", is in no other section's label.
            if bare and (part is None or part.level <= path[-1].level):
                yield titles(), Body(path[-1].title, path[-1].page)
            if part:
                path = [*(above for above in path if above.level < part.level), part]
                if not (bare := len(part.title) <= TITLE):
                    yield titles(), Body(part.title, part.page)


def _label(title: str) -> str:
    line = " ".join(title.split())
    return line if len(line) <= TITLE else f"{line[: TITLE - 1]}…"
