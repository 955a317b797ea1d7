"""Small PDFs, as a real writer makes them."""

import io

from PIL import Image
from reportlab.lib.pagesizes import A4
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

SCAN = object()


def pdf(*pages, exact=True, **options):
    """Each page is a list of lines. "## Title" is also in the outline, and "## Title|Entry" is there as "Entry"."""
    file = io.BytesIO()
    canvas = Canvas(file, pagesize=A4, **options)
    for number, lines in enumerate(pages):
        for row, line in enumerate(lines):
            height = 780 - 16 * row
            if line is SCAN:
                canvas.drawImage(ImageReader(Image.new("L", (8, 8), 200)), 0, 0, *A4)
                continue
            if line.startswith("#"):
                marks, title = line.split(" ", 1)
                line, _, entry = title.partition("|")
                canvas.bookmarkPage(f"{number}.{row}", **({"fit": "XYZ", "top": height + 12} if exact else {}))
                canvas.addOutlineEntry(entry or line, f"{number}.{row}", len(marks) - 1)
            canvas.drawString(72, height, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def drawn(draw):
    """Return the PDF that a function draws on a canvas."""
    canvas = Canvas(io.BytesIO(), pagesize=A4)
    draw(canvas)
    return canvas.getpdfdata()
