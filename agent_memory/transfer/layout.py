"""The names and marks that writing an export and reading one agree on."""

import base64
import hashlib
import json
import re
import unicodedata

from agent_memory.storage import Stored
from agent_memory.storage.codec import to_json

FORMAT = "agent-memory"
VERSION = 1
MANIFEST = "agent-memory.json"

FOLDERS = ("short_term", "long_term", "procedural/workflows", "procedural/scripts", "episodic")
SUMMARIES = "short_term/sessions.json"
LONG_TERM = {"fact": "long_term/facts.json", "knowledge": "long_term/knowledge.json", "item": "long_term/items.json"}
DATA_FILE = re.compile(rf"({'|'.join(FOLDERS)})/[^./\\][^/\\]*\.json")

SECTIONS = {
    "summary": "summaries",
    "fact": "facts",
    "knowledge": "knowledge",
    "item": "items",
    "procedure": "procedures",
    "episode": "episodes",
    "message": "messages",
}
"""The key of each kind's list in a single file."""

# Exports that people hold depend on this order: add to the end.
EDITABLE = {
    "fact": (
        *("id", "text", "at", "until", "retracted_at", "expires_at", "key", "topic", "pinned", "standing"),
        *("situations", "entities", "relations", "metadata"),
    ),
    "knowledge": ("id", "text", "at", "topic", "source", "key", "part", "metadata"),
    "procedure": ("id", "name", "at", "description", "steps", "script", "topic", "metadata"),
    "episode": ("id", "text", "at", "ended_at", "metadata"),
    "item": ("id", "namespace", "key", "value", "text"),
}
_MARK = 4
_ADDED = frozenset({"key", "part", "metadata"})
"""The first release's exports have no mark for these, and no value either unless a person wrote one."""


def checksum(note: Stored) -> str:
    """Return a mark for each editable field, which tells a person's edit from a value that is merely old."""
    # A tool that sorts keys, writes 1.0 as 1 or splits accents has edited nothing.
    fields = json.loads(to_json(note), parse_float=_number)
    dumped = (json.dumps(fields[name], sort_keys=True, ensure_ascii=False) for name in EDITABLE[note.kind])
    written = (unicodedata.normalize("NFC", text).encode() for text in dumped)
    return base64.urlsafe_b64encode(b"".join(hashlib.sha256(value).digest()[:3] for value in written)).decode()


def _number(written: str) -> float:
    return int(value) if (value := float(written)).is_integer() else value


def edited_fields(note: Stored, exported: str) -> frozenset[str]:
    now = checksum(note)
    marks = dict(zip(EDITABLE[note.kind], range(0, len(exported), _MARK), strict=False))
    written = (name for name in _ADDED.intersection(EDITABLE[note.kind]) - marks.keys() if getattr(note, name))
    changed = (name for name, at in marks.items() if now[at : at + _MARK] != exported[at : at + _MARK])
    return frozenset((*written, *changed))
