"""What a user's token is not told of reference text."""

from dataclasses import replace
from pathlib import PurePath
from typing import TypeVar

from agent_memory import User
from agent_memory.operations.notes.knowledge import DocumentInfo, documents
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


def key_meant(access: Access, user: User, key: str) -> str:
    """Return the key of the document that this token is shown as `key`."""
    listed = [] if access.is_main else user._store.read(documents)[0]
    meant = [each.key for each in listed if without_path(access, each).key == key]
    return key if key in meant or not meant else meant[0]
