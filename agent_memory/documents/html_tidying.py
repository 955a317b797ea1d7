"""Leaving out what is around a page's text, and writing out what only its look says."""

import re
from collections.abc import Iterable

from bs4 import BeautifulSoup, Tag

_NOT_TEXT = {"head", "script", "style", "noscript", "template", "nav", "iframe", "object", "select", "video", "audio"}
_SAID_TWICE = {"rt", "rp", "annotation"}
_AROUND_TEXT = {"banner", "contentinfo", "search"}
_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_BLOCKS = [
    *("address", "aside", "button", "center", "details", "dialog", "fieldset", "figure", "footer", "form", "header"),
    *("legend", "main", "summary"),
]
"""These begin a new line, which the converter does not know. It would join "Room 1" and "20 beds" as "Room 120"."""
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_ORDINAL = ("st", "nd", "rd", "th")
_ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def tidied(page: BeautifulSoup) -> Tag:
    """Return the part of the page that is its text."""
    _leave_out_surroundings(page)
    main = [tag for tag in page.find_all(True) if tag.name == "main" or tag.get("role") == "main"]
    headed = _holding(page.find_all(_HEADINGS))
    for tag in page.find_all(True):
        _write_out(tag)
        if tag.name in _BLOCKS or (tag.name in ("li", "blockquote") and id(tag) in headed):
            tag.name = "div"
    return main[0] if len(main) == 1 and main[0].get_text().strip() else page


def number(tag: Tag, name: str, default: int) -> int:
    given = str(tag.get(name, "")).strip()
    return int(given) if given.isdecimal() and len(given) < 10 else default


def _holding(tags: Iterable[Tag]) -> set[int]:
    return {id(parent) for tag in tags for parent in tag.parents}


def _leave_out_surroundings(page: BeautifulSoup) -> None:
    # A box with a lesser heading, such as a card, may have a header and a footer of its own.
    boxes = _holding(tag for tag in page.find_all(_HEADINGS[1:]) if not tag.find_parent("footer"))
    boxes -= {id(page.body), *_holding(page.find_all("h1"))}
    cleared: set[int] = set()  # Asking a tag whether it is `decomposed` searches all that is inside it.
    for tag in page.find_all(True):
        if id(tag) not in cleared and (tag.name == "svg" or _is_left_out(tag, boxes)):
            # In a table, an icon such as a tick is the cell's whole answer.
            is_answer = tag.name == "svg" and tag.find_parent(["td", "th"])
            label = is_answer and (tag.get("aria-label") or (tag.title and tag.title.get_text()))
            cleared.update(map(id, tag.find_all(True)))
            tag.clear(decompose=True)
            tag.name, tag.attrs = "span", {}  # Taking it out would search all of its siblings.
            if label:
                tag.append(f" {label} ")


def _is_left_out(tag: Tag, boxes: set[int]) -> bool:
    if tag.name in _NOT_TEXT or tag.name in _SAID_TWICE or tag.get("role") == "navigation":
        return True
    if tag.name == "a" and tag.get_text().strip() in ("¶", "#", "§", "🔗"):  # A heading's link to itself.
        return True
    around = (tag.name in ("header", "footer") and id(tag.parent) not in boxes) or tag.get("role") in _AROUND_TEXT
    if around and not tag.find_parent(["main", "article", "section", "blockquote"]) and not tag.find("h1"):
        return True
    # A closed tab or answer of a FAQ is hidden only until it is clicked.
    opens = tag.get("role") in ("tabpanel", "region") or tag.get("hidden") == "until-found"
    return not opens and (tag.has_attr("hidden") or bool(_INVISIBLE.search(str(tag.get("style", "")))))


def _write_out(tag: Tag) -> None:
    """Put into the text what a tag shows. A heading keeps only its text, so the converter cannot do this."""
    if tag.name in ("s", "del", "strike") or "line-through" in str(tag.get("style", "")):
        tag.name = "span" if tag.name in ("s", "del") else tag.name
        for struck in tag.find_all(["td", "th", "li"]) or [tag]:
            struck.insert(0, "~~")
            struck.append("~~")
    if tag.name == "br":
        tag.insert(0, " ")
    elif tag.name == "sup" and re.search(r"\w", text := tag.get_text().strip()) and text not in _ORDINAL:
        tag.insert(0, "^")
    elif tag.name == "input" and tag.get("type") in ("checkbox", "radio"):
        tag.insert(0, "[x] " if tag.has_attr("checked") else "[ ] ")
    elif tag.name == "table" and _lays_out_the_page(tag):
        for part in [tag, *tag.find_all(["tr", "td", "th"])]:
            if part is tag or not part.find_parent("table"):
                part.name = "div"
    elif tag.name == "table" and (row := tag.find("tr")):
        while below := _subheadings(row):
            row["data-groups"], row = "", below
        row["data-header"] = ""
    elif tag.name == "ol":
        items, step = tag.find_all("li", recursive=False), -1 if tag.has_attr("reversed") else 1
        count = number(tag, "start", len(items) if step < 0 else 1) - step
        for item in items:
            count = number(item, "value", count + step)
            item["data-marker"] = f"{_numeral(count, str(tag.get('type')))}. "


def _subheadings(row: Tag) -> Tag | None:
    """Return the next row if it names the columns that this one only groups, as "Month" and "Year" under "Price"."""
    below = row.find_next_sibling("tr")
    if not below or all(number(cell, "colspan", 1) < 2 for cell in row.find_all(["td", "th"])):
        return None
    named = [cell for cell in below.find_all(["td", "th"]) if cell.get_text().strip()]
    heads = bool(row.find_parent("thead")) or all(cell.name == "th" for cell in named)
    return below if heads and len(named) > 1 else None


def _lays_out_the_page(table: Tag) -> bool:
    return any(tag.name == "table" or not tag.find_parent("th") for tag in table.find_all(["table", *_HEADINGS[:3]]))


def _numeral(count: int, kind: str) -> str:
    """Rules refer to each other as "(b)" or "(iv)", so a list keeps the numerals that it shows."""
    if kind in ("a", "A") and 0 < count <= 26:
        return chr(ord(kind) + count - 1)
    if kind in ("i", "I") and 0 < count < 40:
        roman = "x" * (count // 10) + _ROMAN[count % 10]
        return roman.upper() if kind == "I" else roman
    return str(count)
