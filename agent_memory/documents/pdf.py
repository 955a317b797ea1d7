"""PDF: a section for each page, cut again wherever an entry of the outline points."""

import os
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium
from pypdfium2 import raw

from agent_memory.documents.sections import Body, FileText, Heading, sections
from agent_memory.errors import InvalidInputError, LimitError
from agent_memory.records import limits

STAMP = 40
"""A page that is one picture, with fewer characters than this, is a scan with a stamp on it."""
MARGIN = 0.1
"""A running header or footer is within this share of the page from its edge, and `GAP` points from the text."""
GAP = 20

_BREAK = "\ufffe"  # PDFium's mark for a hyphen at the end of a line.
_WORD = re.compile(rf"\w+(?:[-{_BREAK}]\w+)*")
_BROKEN_WORD = re.compile(rf"\b(\w+){_BREAK}(?=(\w+))")
_AFTER_NUMBER = re.compile(r"(?<=\d-)\n(?=\w)")  # PDFium marks only a hyphen that follows a letter.
_LETTERS = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)} | {0: "", 0xAD: ""}
_TOP = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0, raw.PDFDEST_VIEW_FITBH: 0, raw.PDFDEST_VIEW_FITR: 3}

# PDFium crashes if two threads use it at once, even on different files.
_pdfium = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pdfium.acquire, after_in_parent=_pdfium.release, after_in_child=_pdfium.release)


@dataclass(frozen=True, slots=True)
class _Line:
    text: str
    height: float  # Above the foot of the page.
    in_margin: bool


@dataclass(frozen=True, slots=True)
class _Bookmark:
    heading: Heading
    height: float | None


def read(data: bytes) -> FileText:
    try:
        with _pdfium, closing(pdfium.PdfDocument(data)) as document:
            outline = _outline(document)
            pages, scanned = _pages(document)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InvalidInputError("It is encrypted. Save a copy that opens without a password.") from None
        raise InvalidInputError("It is damaged, or is not a PDF. Export or download it again.") from None
    if all(number in scanned for number, lines in pages.items() if lines):
        if not scanned:
            return FileText([])
        raise InvalidInputError("It is scanned: its pages are pictures, with no text. Run OCR on it, as with ocrmypdf.")
    words = {word.casefold() for lines in pages.values() for line in lines for word in _WORD.findall(line.text)}
    parts = (part for number, lines in pages.items() for part in _parts(number, lines, outline[number]))
    found = sections(Body(_rejoined(p.text, words), p.page) if isinstance(p, Body) else p for p in parts)
    # A scanned page's heading would otherwise pass for all that the page says.
    found = [section for section in found if section.metadata["page"] not in scanned or pages[section.metadata["page"]]]
    return FileText(found, (_unread(sorted(scanned)),) if scanned else ())


def _outline(document: pdfium.PdfDocument) -> defaultdict[int, list[_Bookmark]]:
    by_page = defaultdict(list)
    for entry in document.get_toc():
        if (target := entry.get_dest()) and (index := target.get_index()) is not None:
            mode, view = target.get_view()
            height = view[_TOP[mode]] if _TOP.get(mode, len(view)) < len(view) else None
            by_page[index + 1].append(_Bookmark(Heading(entry.level, entry.get_title(), index + 1), height or None))
    return by_page


def _pages(document: pdfium.PdfDocument) -> tuple[dict[int, list[_Line]], set[int]]:
    """Return each page's lines, and the numbers of the scanned pages."""
    pages, folios, scanned, total = {}, {}, set(), 0
    for number in range(1, len(document) + 1):
        with closing(document[number - 1]) as page, closing(page.get_textpage()) as text:
            if (total := total + text.count_chars()) > limits.DOCUMENT:
                raise LimitError(f"It has more than the limit of {limits.DOCUMENT:,} characters. Split it.")
            lines = list(_lines(text, page.get_height()))
            folios[number] = {str(number), document.get_page_label(number - 1)}
            pages[number] = [
                line for at, line in enumerate(lines) if 0 < at < len(lines) - 1 or line.text not in folios[number]
            ]
            if _is_scan(page, sum(len(line.text) for line in pages[number])):
                scanned.add(number)
    return _without_running_lines(pages, folios), scanned


def _lines(page: pdfium.PdfTextPage, page_height: float) -> Iterator[_Line]:
    offset = 0  # PDFium counts in UTF-16.
    for line in page.get_text_range().split("\r\n"):
        if text := line.translate(_LETTERS).strip():
            first = raw.FPDFText_GetCharIndexFromTextIndex(page, offset)
            height = page.get_charbox(first)[1] if first >= 0 else 0.0
            yield _Line(text, height, in_margin=not MARGIN * page_height < height < (1 - MARGIN) * page_height)
        offset += len(line.encode("utf-16-le")) // 2 + 2


def _without_running_lines(pages: dict[int, list[_Line]], folios: dict[int, set[str]]) -> dict[int, list[_Line]]:
    """Keep only the first of a header or footer that is repeated, but for its page number, on three pages or more."""
    edges = {
        (number, edge): (round(lines[edge].height / 4), _unnumbered(lines[edge].text, folios[number]))
        for number, lines in pages.items()
        for edge, inner in ((0, 1), (len(lines) - 1, -2))
        if len(lines) > 2 and lines[edge].in_margin and abs(lines[edge].height - lines[inner].height) >= GAP
    }
    counts, first = Counter(edges.values()), {line: place for place, line in reversed(edges.items())}
    repeats = {place for place, line in edges.items() if counts[line] >= 3 and first[line] != place}
    return {n: [line for at, line in enumerate(lines) if (n, at) not in repeats] for n, lines in pages.items()}


def _unnumbered(line: str, folios: set[str]) -> str:
    words = line.split()
    if folio := next((word for word in words if word in folios), None):
        words.remove(folio)
    return " ".join(words)


def _is_scan(page: pdfium.PdfPage, characters: int) -> bool:
    if characters >= STAMP:
        return False
    boxes = [picture.get_bounds() for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return covered > page.get_width() * page.get_height() / 2 if characters else bool(boxes)


def _parts(page: int, lines: list[_Line], bookmarks: list[_Bookmark]) -> Iterator[Heading | Body]:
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


def _place(bookmark: _Bookmark, lines: list[_Line], titled: list[int], previous: int) -> tuple[int, bool]:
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


def _unread(pages: Sequence[int]) -> str:
    listed = ", ".join(map(str, pages[:10])) + (f" and {len(pages) - 10:,} more" if len(pages) > 10 else "")
    which = f"Page {listed} is a scan or a picture" if len(pages) == 1 else f"Pages {listed} are scans or pictures"
    return f"{which}, whose text was not read. Run OCR on the file, as with ocrmypdf, and add it again."
