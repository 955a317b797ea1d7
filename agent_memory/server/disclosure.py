"""What a user's token is not told of reference text."""

from dataclasses import replace
from pathlib import PurePath
from typing import TypeVar

from agent_memory.operations.notes.knowledge import DocumentInfo
from agent_memory.records import Knowledge
from agent_memory.server.tokens import Access

T = TypeVar("T")


def without_path(access: Access, stored: T) -> T:
    """A file's key is its path on the server, so a user's token gets the short name that prompts cite instead."""
    if (
        access.is_main
        or not isinstance(stored, Knowledge | DocumentInfo)
        or not PurePath(stored.key or "").is_absolute()
    ):
        return stored
    return replace(stored, key=stored.source or "")
