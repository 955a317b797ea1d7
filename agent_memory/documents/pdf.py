"""PDF: a section for each page, cut again wherever an entry of the outline points."""

import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium
from pypdfium2 import raw

from agent_memory.documents.pdf_pages import Fault, Line, read_pages
from agent_memory.documents.sections import Body, FileText, Heading, sections
from agent_memory.errors import InvalidInputError

_BREAK = "\ufffe"  # PDFium's mark for a hyphen at the end of a line.
_WORD = re.compile(rf"\w+(?:[-{_BREAK}]\w+)*")
_BROKEN_WORD = re.compile(rf"\b(\w+){_BREAK}(?=(\w+))")
_AFTER_NUMBER = re.compile(r"(?<=\d-)\n(?=\w)")  # PDFium marks only a hyphen that follows a letter.
_TOP = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0, raw.PDFDEST_VIEW_FITBH: 0, raw.PDFDEST_VIEW_FITR: 3}
_UNREAD: dict[Fault, tuple[str, str]] = {
    "picture": ("is a scan or a picture", "are scans or pictures"),
    "font": ("is in a font that names no letters", "are in fonts that name no letters"),
}
_OCR = "Run OCR on the file, as with ocrmypdf --redo-ocr"

# PDFium crashes if two threads use it at once, even on different files.
_pdfium = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pdfium.acquire, after_in_parent=_pdfium.release, after_in_child=_pdfium.release)


@dataclass(frozen=True, slots=True)
class _Bookmark:
    heading: Heading
    height: float | None


def read(data: bytes) -> FileText:
    try:
        with _pdfium, closing(pdfium.PdfDocument(data)) as document:
            pages, unread = read_pages(document)
            outline = _outline(document)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InvalidInputError("It is encrypted. Save a copy that opens without a password.") from None
        raise InvalidInputError("It is damaged, or is not a PDF. Export or download it again.") from None
    if unread and all(number in unread for number, lines in pages.items() if lines):
        scanned = "It is scanned: its pages are pictures, with no text"
        cause = "Its fonts name no letters, so its text cannot be read" if "font" in unread.values() else scanned
        raise InvalidInputError(f"{cause}. {_OCR}.")
    words = {word.casefold() for lines in pages.values() for line in lines for word in _WORD.findall(line.text)}
    parts = (part for number, lines in pages.items() for part in _parts(number, lines, outline[number]))
    found = sections(Body(_rejoined(p.text, words), p.page) if isinstance(p, Body) else p for p in parts)
    # An unread page's heading would otherwise pass for all that the page says.
    found = [section for section in found if section.metadata["page"] not in unread or pages[section.metadata["page"]]]
    return FileText(found, tuple(_warnings(unread)))


def _outline(document: pdfium.PdfDocument) -> defaultdict[int, list[_Bookmark]]:
    by_page = defaultdict(list)
    for entry in document.get_toc():
        if (target := entry.get_dest()) and (index := target.get_index()) is not None:
            mode, view = target.get_view()
            height = view[_TOP[mode]] if _TOP.get(mode, len(view)) < len(view) else None
            by_page[index + 1].append(_Bookmark(Heading(entry.level, entry.get_title(), index + 1), height or None))
    return by_page


def _parts(page: int, lines: list[Line], bookmarks: list[_Bookmark]) -> Iterator[Heading | Body]:
    def body(start: int, end: int | None) -> Body:
        return Body("\n".join(line.text for line in lines[start:end]), page)

    names = defaultdict(list)
    for index, line in enumerate(lines if bookmarks else ()):
        names[_name(line.text)].append(index)
    places: list[tuple[int, bool, Heading]] = []
    for bookmark in bookmarks:
        titled = names.get(_name(bookmark.heading.title), [])
        places.append((*_place(bookmark, lines, titled, places[-1][0] if places else 0), bookmark.heading))
    done = 0
    for index, is_title, heading in sorted(places, key=lambda place: place[0]):
        yield body(done, index)
        yield heading
        done = max(done, index + is_title)
    yield body(done, None)


def _place(bookmark: _Bookmark, lines: list[Line], titled: list[int], previous: int) -> tuple[int, bool]:
    """Return the line at which a bookmark's section begins, and whether that line is only its title."""
    height = bookmark.height
    if height is None:
        index = next((index for index in titled if index >= previous), previous)
    elif titled:
        index = min(titled, key=lambda index: abs(lines[index].height - height))
    else:
        below = (index for index, line in enumerate(lines) if line.height <= height + 1)
        index = max(below, key=lambda index: lines[index].height, default=len(lines))
    return index, index in titled and lines[index].text.split() == bookmark.heading.title.split()


def _name(title: str) -> str:
    """The outline and the page often differ in whether a heading has its number."""
    return "".join(title.casefold().split()).lstrip("0123456789.")


def _rejoined(text: str, words: set[str]) -> str:
    """Mend the words that a line's end broke. The document's other `words` show whose hyphen is their own."""

    def mend(found: re.Match[str]) -> str:
        start, end = found[1].casefold(), found[2].casefold()
        compound = start + end not in words and (
            f"{start}-{end}" in words
            or {start, end} <= words
            or not (start + end).isalpha()
            or found[1][-1].isupper() != found[2][0].isupper()
        )
        return found[1] + "-" * compound

    return _BROKEN_WORD.sub(mend, _AFTER_NUMBER.sub("", text)).replace(_BREAK, "-")


def _warnings(unread: Mapping[int, Fault]) -> Iterator[str]:
    for fault, (one, several) in _UNREAD.items():
        if pages := [number for number in unread if unread[number] == fault]:
            listed = ", ".join(map(str, pages[:10])) + (f" and {len(pages) - 10:,} more" if len(pages) > 10 else "")
            which = f"Page {listed} {one}" if len(pages) == 1 else f"Pages {listed} {several}"
            yield f"{which}, whose text was not read. {_OCR}, and add it again."
