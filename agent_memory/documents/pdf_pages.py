"""The lines of a PDF's pages, without their running headers, and which pages cannot be read."""

import ctypes
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import Literal, TypeAlias

import pypdfium2 as pdfium
from pypdfium2 import raw

from agent_memory.errors import LimitError
from agent_memory.records import limits

STAMP = 40
"""A page that is one picture, with fewer characters than this between its margins, is a scan with a stamp on it."""
MARGIN = 0.1
"""A running header or footer is within this share of the page from its edge, and `GAP` points from the text."""
GAP = 20
_SAMPLES, _LONGEST_LINE = 100, 2000
_LETTERS = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)} | {0: "", 0xAD: ""}
_NUMBER = re.compile(r"\d(?:[-−]?\d)+")

Fault = Literal["picture", "font"]
Box: TypeAlias = tuple[float, float, float, float]
"""Left, bottom, right and top."""


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    height: float
    in_margin: bool


def read_pages(document: pdfium.PdfDocument) -> tuple[dict[int, list[Line]], dict[int, Fault]]:
    """Return each page's lines, and why some pages could not be read."""
    document.init_forms()
    pages, folios, unread, total = dict[int, list[Line]](), {}, dict[int, Fault](), 0
    for number in range(1, len(document) + 1):
        with closing(document[number - 1]) as page, closing(page.get_textpage()) as text:
            if (total := total + text.count_chars()) > limits.DOCUMENT:
                raise LimitError(f"It has more than the limit of {limits.DOCUMENT:,} characters. Split it.")
            folios[number] = {str(number), f"{number}/{len(document)}", document.get_page_label(number - 1)}
            lines = [] if (garbled := _is_garbled(text)) else list(_lines(page, text))
            lines = [
                line for at, line in enumerate(lines) if 0 < at < len(lines) - 1 or line.text not in folios[number]
            ]
            if garbled or _is_picture(page, lines):
                unread[number] = "font" if garbled else "picture"
            pages[number] = _with_entries(page, lines)
    return _without_running_lines(pages, folios), unread


def _upright(box: Box, page: pdfium.PdfPage) -> Box:
    """Return a box as it stands once the page is turned for reading."""
    for _ in range(page.get_rotation() // 90):
        box = box[1], -box[2], box[3], -box[0]
    return box


def _lines(page: pdfium.PdfPage, text: pdfium.PdfTextPage) -> Iterator[Line]:
    _, foot, _, head = _upright(page.get_bbox(), page)
    margin, start = MARGIN * (head - foot), 0

    def box(line: str, start: int, at: int) -> Box:
        index = raw.FPDFText_GetCharIndexFromTextIndex(text, start + _units(line[:at]))
        return _upright(text.get_charbox(index, loose=True), page) if index >= 0 else (0, 0, 0, 0)

    for line in text.get_text_range().split("\r\n"):
        box_at = partial(box, line, start)
        if words := _with_exponents(line, box_at).translate(_LETTERS).strip():
            height, at_end = box_at(len(line) - len(line.lstrip()))[1], box_at(len(line.rstrip()) - 1)[1]
            # The lines of a table that is printed sideways all begin in a margin.
            level = abs(height - at_end) < GAP / 4
            yield Line(words, height, in_margin=level and not foot + margin < height < head - margin)
        start += _units(line) + 2


def _units(text: str) -> int:
    """PDFium counts in UTF-16."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def _with_exponents(line: str, box: Callable[[int], Box]) -> str:
    """Mark where a number goes on in raised digits. A power or a footnote would otherwise turn 10 into 109."""

    def mark(found: re.Match[str]) -> str:
        left, bottom, _, top = box(found.start())

        def raised(at: int) -> bool:
            other = box(at)
            return other[0] > left and 0.2 < (other[1] - bottom) / (top - bottom or 1) < 0.8

        if not raised(found.end() - 1):
            return found[0]
        split = next(filter(raised, range(found.start(), found.end())))
        return f"{line[found.start() : split]}^{line[split : found.end()]}"

    return _NUMBER.sub(mark, line) if len(line) <= _LONGEST_LINE else line


def _with_entries(page: pdfium.PdfPage, lines: list[Line]) -> list[Line]:
    """Add what was typed into a form, or onto the page, to the line beside it or else to the one above."""
    lines = list(lines)
    for entry, (_, bottom, _, top) in sorted(_entries(page), key=lambda each: (-round(each[1][3] / 4), each[1][0])):
        above = (at for at, line in enumerate(lines) if line.height > max(bottom, top - GAP) - GAP / 4)
        if (at := min(above, key=lambda at: lines[at].height, default=None)) is None:
            lines.insert(0, Line(f"[{entry}]", bottom, in_margin=False))
        else:
            lines[at] = replace(lines[at], text=f"{lines[at].text} [{entry}]")
    return lines


def _entries(page: pdfium.PdfPage) -> Iterator[tuple[str, Box]]:
    form = page.formenv
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note, box, entry = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF(), ""
        shown = not raw.FPDFAnnot_GetFlags(note) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW)
        if raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_FREETEXT:
            entry = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        elif form and (value := _string(raw.FPDFAnnot_GetFormFieldValue, form, note)):
            kind = raw.FPDFAnnot_GetFormFieldType(form, note)
            is_tick = kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
            if not is_tick or raw.FPDFAnnot_IsChecked(form, note):
                entry = f"{_string(raw.FPDFAnnot_GetFormFieldName, form, note)}: {value}"
        raw.FPDFAnnot_GetRect(note, box)
        raw.FPDFPage_CloseAnnot(note)
        if shown and entry:
            yield entry, _upright((box.left, box.bottom, box.right, box.top), page)


def _string(get: Callable[..., int], *arguments: object) -> str:
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    get(*arguments, buffer, size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())


def _is_garbled(text: pdfium.PdfTextPage) -> bool:
    """Whether most characters are only numbers of shapes in a font, which come out as other letters."""
    sample = range(0, text.count_chars(), text.count_chars() // _SAMPLES + 1)
    return sum(raw.FPDFText_HasUnicodeMapError(text, index) == 1 for index in sample) > len(sample) / 2


def _is_picture(page: pdfium.PdfPage, lines: Sequence[Line]) -> bool:
    if sum(len(line.text) for line in lines if not line.in_margin) >= STAMP:
        return False
    boxes = [picture.get_bounds() for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])]
    if lines:
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
        return bool(covered > page.get_width() * page.get_height() / 2)
    # Some printer drivers draw each letter as a shape.
    return bool(boxes or list(islice(page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH]), STAMP, STAMP + 1)))


def _without_running_lines(pages: dict[int, list[Line]], folios: dict[int, set[str]]) -> dict[int, list[Line]]:
    """Keep only the first of a header or footer that is repeated, but for its page number, on three pages or more."""
    edges = {
        (number, at): (round(lines[at].height / 4), _unnumbered(lines[at].text, folios[number]))
        for number, lines in pages.items()
        for at in _set_apart(lines)
    }
    counts, first = Counter(edges.values()), {line: place for place, line in reversed(edges.items())}
    repeats = {place for place, line in edges.items() if counts[line] >= 3 and first[line] != place}
    return {n: [line for at, line in enumerate(lines) if (n, at) not in repeats] for n, lines in pages.items()}


def _set_apart(lines: Sequence[Line]) -> Iterator[int]:
    """Yield the lines in the margins that a gap parts from the text. A browser draws them after the text."""
    by_height = sorted(range(len(lines)), key=lambda at: lines[at].height)
    for inwards in (by_height, by_height[::-1]):
        for count, (at, inner) in enumerate(pairwise(inwards), 1):
            if not lines[at].in_margin:
                break
            if abs(lines[at].height - lines[inner].height) >= GAP:
                yield from inwards[:count]
                break


def _unnumbered(line: str, folios: set[str]) -> str:
    words = line.split()
    if folio := next((word for word in words if word in folios), None):
        words.remove(folio)
    return " ".join(words)
