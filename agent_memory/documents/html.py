"""HTML: the text that a visitor reads, as Markdown, with a section for each heading."""

import json
import re
from collections.abc import Iterator

import lxml  # noqa: F401  Beautiful Soup would miss it only later, with an error of its own.
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from agent_memory.documents.sections import Body, FileText, Heading, sections
from agent_memory.errors import InvalidInputError

_NOT_TEXT = {"head", "script", "style", "noscript", "template", "nav", "svg", "iframe", "object", "select"}
_AROUND_TEXT = {"navigation", "banner", "contentinfo", "search"}
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_MARKED_HEADING = re.compile("\0([1-6])([^\0]*)\0")  # The parser lets no NUL through, so no page can write one.
# Browsers read a page that is labelled ISO-8859-1 as Windows-1252, which has quotation marks and the euro sign here.
_AS_BROWSERS = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)} | {0xA0: " ", 0xAD: ""}


class _Converter(MarkdownConverter):
    def convert_hN(self, n: int, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n\0{min(max(n, 1), 6)}{' '.join(el.get_text().split())}\0\n\n"

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Keep an address only if an answer could pass it on."""
        address = str(el.get("href", ""))
        useful = address.startswith(("http://", "https://", "mailto:")) and address.removeprefix("mailto:") not in text
        return f"{text} ({address})" if useful and text.strip() else text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return str(el.get("alt", ""))

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """The library's own counts the earlier items for each one, which is slow in a long list."""
        marker = str(el.get("data-marker", "- "))
        return marker + text.strip().replace("\n", "\n" + " " * len(marker)) + "\n" if text.strip() else ""

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """The library's own counts the rows of a table's head for each one."""
        rule = "|" + " --- |" * text.count(" |") + "\n" if el.has_attr("data-first") else ""
        return f"|{text}\n{rule}"


def read(data: bytes) -> FileText:
    if b"\0" in data and json.detect_encoding(data).startswith("utf-8"):
        raise InvalidInputError("It holds binary data, not HTML. Save it as Markdown, text, HTML or PDF.")
    page = BeautifulSoup(data, "lxml")
    title = page.head.title.get_text() if page.head and page.head.title else ""
    _tidy(page)
    main = [tag for tag in page.find_all(True) if tag.name == "main" or tag.get("role") == "main"]
    converter = _Converter(escape_asterisks=False, escape_underscores=False)
    try:
        text = converter.convert_soup(main[0] if len(main) == 1 else page)
    except RecursionError:
        raise InvalidInputError("Its tags are nested too deeply to read. Save it as Markdown or PDF.") from None
    return FileText(sections(_parts(text.translate(_AS_BROWSERS)), title.translate(_AS_BROWSERS)))


def _tidy(page: BeautifulSoup) -> None:
    cleared: set[int] = set()  # Asking a tag whether it is `decomposed` searches all that is inside it.
    for tag in page.find_all(True):
        if id(tag) in cleared:
            continue
        if _is_left_out(tag):
            cleared.update(map(id, tag.find_all(True)))
            tag.clear(decompose=True)
            tag.name, tag.attrs = "span", {}  # Taking it out would search all of its siblings.
        elif tag.name == "br":
            tag.insert(0, " ")  # It parts the words of a heading.
        elif tag.name == "table" and tag.find(["table", "h1", "h2", "h3"]):
            for part in [tag, *tag.find_all(["tr", "td", "th"])]:
                if part is tag or not part.find_parent("table"):
                    part.name = "div"  # It lays out the page, and holds no data.
        elif tag.name == "table" and (row := tag.find("tr")):
            row["data-first"] = ""
        elif tag.name == "ol":
            start = str(tag.get("start", ""))
            first = int(start) if start.isdecimal() and len(start) < 10 else 1
            for number, item in enumerate(tag.find_all("li", recursive=False), first):
                item["data-marker"] = f"{number}. "


def _is_left_out(tag: Tag) -> bool:
    if tag.name in _NOT_TEXT or tag.get("role") == "navigation":
        return True
    if tag.name == "a":
        return tag.get_text().strip() in ("¶", "#", "§", "🔗")  # A heading's link to itself.
    if tag.name in ("header", "footer") or tag.get("role") in _AROUND_TEXT:
        return not tag.find_parent(["main", "article", "section", "blockquote"]) and not tag.find("h1")
    # A closed tab or answer of a FAQ is hidden only until it is clicked.
    opens = tag.get("role") in ("tabpanel", "region") or tag.get("hidden") == "until-found"
    return not opens and (tag.has_attr("hidden") or bool(_INVISIBLE.search(str(tag.get("style", "")))))


def _parts(text: str) -> Iterator[Heading | Body]:
    pieces = _MARKED_HEADING.split(text)
    yield Body(pieces[0])
    for level, title, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield Heading(int(level), title)
        yield Body(body)
