"""HTML: the text that a visitor reads, as Markdown, with a section for each heading."""

import json
import re
from collections.abc import Iterator
from itertools import zip_longest

import lxml  # noqa: F401  Beautiful Soup would miss it only later, with an error of its own.
from bs4 import BeautifulSoup, Tag, UnicodeDammit
from markdownify import MarkdownConverter

from agent_memory.documents.html_tidying import number, tidied
from agent_memory.documents.sections import TITLE, Body, FileText, Heading, sections
from agent_memory.errors import InvalidInputError, LimitError
from agent_memory.records import limits

_MARKED_HEADING = re.compile("\0([1-6])([^\0]*)\0")  # The parser lets no NUL through, so no page can write one.
# Browsers read a page that is labelled ISO-8859-1 as Windows-1252, which has quotation marks and the euro sign here.
_AS_BROWSERS = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)} | {0xA0: " ", 0xAD: ""}
_WIDEST = 50  # Pages write colspan="100" for a note that spans the table.
_SCHEMES = ("http://", "https://", "mailto:", "tel:")


class _Converter(MarkdownConverter):
    def __init__(self) -> None:
        super().__init__(escape_asterisks=False, escape_underscores=False, wrap=True, wrap_width=None)
        self._row: list[str] = []
        self._merged: dict[int, tuple[str, int]] = {}
        """For each column, the text of a cell that reaches down from above, and how many more rows it covers."""
        self._groups: list[str] = []
        """For each column, what the upper rows of the table's header call it."""
        self._repeated = 0

    def convert_hN(self, n: int, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "_inline" in parent_tags:  # In a table's cell.
            return f" {text} "
        return f"\n\n\0{min(max(n, 1), 6)}{' '.join(el.get_text().split())}\0\n\n"

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Keep an address only if an answer could pass it on."""
        address = str(el.get("href", ""))
        useful = address.startswith(_SCHEMES) and address.partition(":")[2].removeprefix("//") not in text
        return f"{text} ({address})" if useful and text.strip() else text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return str(el.get("alt", ""))

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """The library's own counts the earlier items for each one, which is slow in a long list."""
        marker = str(el.get("data-marker", "- "))
        return marker + text.strip().replace("\n", "\n" + " " * len(marker)) + "\n" if text.strip() else ""

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Write a merged cell in each place that it covers, or the cells after it would be in the wrong columns."""
        if "tr" not in parent_tags:
            return f" {text} "
        text = " ".join(text.split()).replace("|", r"\|")
        columns = min(max(number(el, "colspan", 1), 1), _WIDEST)
        again = text if len(text) <= TITLE and columns < _WIDEST else ""
        for column in range(columns):
            self._fill_from_above()
            if (below := number(el, "rowspan", 1) - 1) > 0:
                self._merged[len(self._row)] = again, below
            self._row.append(self._repeat(again) if column else text)
        return ""

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self._fill_from_above()
        while len(self._row) < max(self._merged, default=0):
            self._row.append(self._repeat(""))
            self._fill_from_above()
        cells, self._row = self._row, []
        if self._groups:  # Markdown has one header row, and only that is shown with rows from the table's middle.
            columns = zip_longest(self._groups, cells, fillvalue="")
            cells, self._groups = [self._under(group, cell) for group, cell in columns], []
        if el.has_attr("data-groups"):
            self._groups = cells
            return text
        rule = "|" + " --- |" * len(cells) + "\n" if el.has_attr("data-header") else ""
        return f"{text}| {' | '.join(cells)} |\n{rule}"

    def convert_thead(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self._merged.clear()
        return text

    convert_tbody = convert_thead

    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self._merged.clear()
        return f"\n\n{text.strip()}\n\n"

    def _fill_from_above(self) -> None:
        while merged := self._merged.pop(len(self._row), None):
            text, rows = merged
            if rows > 1:
                self._merged[len(self._row)] = text, rows - 1
            self._row.append(self._repeat(text))

    def _under(self, group: str, name: str) -> str:
        if not (group and name) or f" > {group}".endswith(f" > {name}"):  # A cell can reach down through both rows.
            return group or name
        return f"{self._repeat(group)} > {name}"

    def _repeat(self, text: str) -> str:
        self._repeated += len(text) + len(" | ")
        if self._repeated > limits.DOCUMENT:
            raise LimitError(f"Its tables have more than the limit of {limits.DOCUMENT:,} characters. Split it.")
        return text


def read(data: bytes) -> FileText:
    page = BeautifulSoup(_decoded(data), "lxml")
    title = page.head.title.get_text() if page.head and page.head.title else ""
    try:
        text = _Converter().convert_soup(tidied(page))
    except RecursionError:
        raise InvalidInputError("Its tags are nested too deeply to read. Save it as Markdown or PDF.") from None
    return FileText(sections(_parts(text.translate(_AS_BROWSERS)), title.translate(_AS_BROWSERS)))


def _decoded(data: bytes) -> str:
    """An editor that saves a page as UTF-8 leaves its old label in it, so that counts only for other bytes."""
    page = UnicodeDammit(data, [unicode := json.detect_encoding(data)], is_html=True)
    if "\0" in (text := page.unicode_markup or ""):
        raise InvalidInputError("It holds binary data, not HTML. Save it as Markdown, text, HTML or PDF.")
    if page.contains_replacement_characters or page.original_encoding not in (unicode, page.declared_html_encoding):
        raise InvalidInputError("It is not UTF-8, UTF-16 or in an encoding that it declares. Save it as UTF-8.")
    return text


def _parts(text: str) -> Iterator[Heading | Body]:
    pieces = _MARKED_HEADING.split(text)
    yield Body(pieces[0])
    for level, title, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield Heading(int(level), title)
        yield Body(body)
