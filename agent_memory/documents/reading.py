"""Choosing a file's reader."""

import importlib
from pathlib import PurePath

from agent_memory.documents.sections import FileText
from agent_memory.errors import ConfigurationError, InvalidInputError, LimitError
from agent_memory.records import limits

READERS = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".pdf": "pdf",
}
PDF_BYTES = 200_000_000
TEXT_BYTES = 20_000_000
_NEEDS_CONVERTING = {".doc", ".docx", ".odt", ".rtf", ".pages", ".ppt", ".pptx", ".xls", ".xlsx", ".epub"}


def read_file(name: str, data: bytes) -> FileText:
    """Read a file's bytes as sections whose `source` is `name`. Nothing is stored, opened or fetched.

    The name's extension chooses the reader, and one that is not known is read as plain text. A file that is empty,
    scanned, encrypted, damaged or too large raises `InvalidInputError`.
    """
    limits.text(name, "The file's name", limits.FACT)
    if not isinstance(data, bytes):
        raise InvalidInputError(f"A file's data must be bytes, not {type(data).__name__}.")
    check_size(name, len(data))
    if is_office_file(name):
        raise InvalidInputError("Its format cannot be read. Save it as Markdown, text, HTML or PDF.")
    kind = "pdf" if data.startswith(b"%PDF-") else reader_of(name) or "text"
    try:
        reader = importlib.import_module(f"{__package__}.{kind}")
    except ImportError as error:
        raise ConfigurationError(
            f"Reading {kind.upper()} needs the documents extra. "
            "In agent-memory's folder, run: pip install '.[documents]'"
        ) from error
    text: FileText = reader.read(data) if data else FileText([])
    if not text.sections:
        raise InvalidInputError("It is empty: it has no text to store.")
    for section in text.sections:
        section.metadata["source"] = name
    return text


def reader_of(name: str) -> str | None:
    return READERS.get(PurePath(name).suffix.lower())


def is_office_file(name: str) -> bool:
    return PurePath(name).suffix.lower() in _NEEDS_CONVERTING


def check_size(name: str, size: int) -> None:
    if size > (limit := PDF_BYTES if reader_of(name) == "pdf" else TEXT_BYTES):
        raise LimitError(f"It has {size:,} bytes; the limit is {limit:,}. Split it into smaller files.")
