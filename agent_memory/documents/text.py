"""Plain text."""

import json

from agent_memory.documents.sections import Body, FileText, sections
from agent_memory.errors import InvalidInputError
from agent_memory.records import limits


def read(data: bytes) -> FileText:
    return FileText(sections([Body(within_limit(decoded(data)))]))


def decoded(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise InvalidInputError("It is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise InvalidInputError("It holds binary data, not text. Save it as Markdown, text, HTML or PDF.")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").split("\n")
    return "\n".join(line.rstrip() for line in lines)


def within_limit(text: str) -> str:
    return limits.text(text, "It", limits.DOCUMENT, blank=True)
