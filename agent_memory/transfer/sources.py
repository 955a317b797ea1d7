"""Working out what a path holds, and handing each part of it to its reader."""

import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

from agent_memory.errors import InvalidInputError
from agent_memory.storage.foreign_chroma import DATABASE
from agent_memory.transfer import layout
from agent_memory.transfer.archives import Files, unzipped
from agent_memory.transfer.formats import chatgpt, chroma, claude, mem0, messages, native
from agent_memory.transfer.formats.fields import holds_records, listed, located, owner
from agent_memory.transfer.parsing import JsonEntry, entries
from agent_memory.transfer.staging import Staging

_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_KIND_OF = {section: kind for kind, section in layout.SECTIONS.items()}
_KIND_IN = {
    "short_term/": "summary",
    **{name: kind for kind, name in layout.LONG_TERM.items()},
    "procedural/": "procedure",
    "episodic/": "message",
}
_READS = (
    "It reads its own exports, ChatGPT and Claude exports, mem0 dumps, LangChain message files, "
    "lists of messages with `role` and `content`, and Chroma directories."
)


def stage(path: Path, staging: Staging) -> None:
    """Read and check everything at `path`."""
    try:
        if path.is_dir():
            _folder(path, staging)
        elif path.name == DATABASE and path.exists():
            chroma.read(path.parent, None, staging)
        elif path.name == layout.MANIFEST and path.exists():
            _folder(path.parent, staging)
        elif path.suffix.lower() == ".zip" or (path.is_file() and zipfile.is_zipfile(path)):
            with path.open("rb") as file, unzipped(file, str(path)) as files:
                _files(files, staging)
        else:
            kind = next((kind for kind, name in layout.LONG_TERM.items() if name.endswith(f"/{path.name}")), None)
            with path.open("rb") as file:
                _document(entries(file, str(path), staging.tally), staging, kind=kind)
    except OSError as error:
        raise InvalidInputError(f"Could not read {error.filename or path}: {error.strerror or error}.") from error
    staging.settle_owner(str(path))


def _folder(folder: Path, staging: Staging) -> None:
    found = [file for inner in ("", *layout.FOLDERS) for file in (folder / inner).glob("*") if file.is_file()]
    names = sorted(file.relative_to(folder).as_posix() for file in found)
    if DATABASE in names:
        chroma.read(folder, None, staging)
    elif "chroma-embeddings.parquet" in names:
        raise InvalidInputError(f"{folder} is from a Chroma before 0.4. Convert it with `chroma-migrate` first.")
    elif layout.MANIFEST not in names and (databases := sorted(folder.glob(f"*/{DATABASE}"))):
        for database in databases:
            chroma.read(database.parent, database.parent.name, staging)
    elif "store.json" in names:
        raise InvalidInputError(f"{folder} is a store. Open it, export the user, and import that.")
    else:
        zips = (file.relative_to(folder).as_posix() for file in folder.glob("*/*.zip") if file.is_file())
        _files(Files(str(folder), sorted({*names, *zips}), lambda name: (folder / name).open("rb")), staging)


def _files(files: Files, staging: Staging) -> None:
    if not (_export(files, staging) or _only_json(files, staging)):
        raise InvalidInputError(f"{files.root} has no {layout.MANIFEST} or conversations.json. Name one file. {_READS}")


def _export(files: Files, staging: Staging) -> bool:
    """Read the export that is among the files, or in the zips among them, and say whether there was one."""
    names = _visible(files)
    ours = [name for name in names if layout.DATA_FILE.fullmatch(name)]
    if ours or layout.MANIFEST in names:
        _read(files, ours, staging, exported=True)
        return True
    if chosen := [name for name in names if _CONVERSATIONS.fullmatch(PurePosixPath(name).name)]:
        _read(files, chosen, staging)
        return True
    zips = [name for name in names if name.lower().endswith(".zip")]
    # OpenAI's privacy portal packs conversations and uploaded files in zips of their own, and the uploads are large.
    for name in [name for name in zips if "conversation" in PurePosixPath(name).name.lower()] or zips:
        with files.zip(name) as inner:
            if _export(inner, staging) or (names == [name] and _only_json(inner, staging)):
                chosen.append(name)
    if chosen:
        _skip_all_but(chosen, files, staging)
    return bool(chosen)


def _only_json(files: Files, staging: Staging) -> bool:
    found = [name for name in _visible(files) if name.lower().endswith((".json", ".jsonl", ".ndjson"))]
    if len(found) == 1:
        _read(files, found, staging)
    return len(found) == 1


def _visible(files: Files) -> list[str]:
    return [name for name in files.names if not PurePosixPath(name).name.startswith(".")]


def _skip_all_but(chosen: Sequence[str], files: Files, staging: Staging) -> None:
    for name in sorted(set(_visible(files)) - {*chosen, layout.MANIFEST}):
        staging.tally.skip("file", "it is not conversations, or a part of an export", f"{files.root}/{name}")


def _read(files: Files, chosen: Sequence[str], staging: Staging, *, exported: bool = False) -> None:
    whose = None
    if layout.MANIFEST in files.names:
        with files.open(layout.MANIFEST) as file:
            for entry in entries(file, f"{files.root}/{layout.MANIFEST}", staging.tally):
                with located(entry.place):
                    if not isinstance(entry.value, dict) or entry.value.get("format") != layout.FORMAT:
                        raise InvalidInputError("This is not the manifest of an export.")
                    whose = native.read_header(entry.value, entry.place, staging)
    _skip_all_but(chosen, files, staging)
    for name in chosen:
        with files.open(name) as file:
            found = entries(file, f"{files.root}/{name}", staging.tally)
            if not exported:
                _document(found, staging)
                continue
            kind = next((kind for start, kind in _KIND_IN.items() if name.startswith(start)), None)
            for entry in found:
                with located(entry.place):
                    if entry.section != "":
                        native.read(entry.value, _KIND_OF.get(entry.section or "", kind), whose, entry.place, staging)


def _document(found: Iterable[JsonEntry], staging: Staging, *, kind: str | None = None) -> None:
    """Read one file. `kind` is what its name suggests, if it is a part of our own export."""
    for _, group in groupby(found, lambda entry: entry.group):
        reader = None
        for entry in group:
            with located(entry.place):
                reader = reader or _ListReader(entry, kind, staging)
                if entry.section != "":
                    reader.read(entry)
        if reader:
            reader.conversation.finish()


class _ListReader:
    """Reads the entries of one list, each by its shape."""

    def __init__(self, first: JsonEntry, kind: str | None, staging: Staging) -> None:
        self._staging, self._kind = staging, kind
        self._exported = first.header.get("format") == layout.FORMAT
        with located(file := first.place.rpartition(", line ")[0]):
            self._owner = native.read_header(first.header, file, staging) if self._exported else owner(first.header)
            self.conversation = messages.Conversation(first.header, staging)
        self._count_unread(first.header, file)

    def read(self, entry: JsonEntry) -> None:
        value, header, place, staging = entry.value, entry.header, entry.place, self._staging
        fields = value if isinstance(value, dict) else {}
        kind = _KIND_OF.get(entry.section or "", self._kind)
        if self._exported or native.recognises(fields):
            self._kind = fields.get("kind", kind)  # An entry added by hand is of its neighbours' kind.
            native.read(value, kind, self._owner, place, staging)
        elif "mapping" in fields:
            chatgpt.read(fields, header, place, staging)
        elif "chat_messages" in fields:
            claude.read(fields, header, place, staging)
        elif "memory" in fields:
            mem0.read(fields, header, place, staging)
        elif messages.recognises(fields):
            self.conversation.add(fields, place)
        elif fields.get("format") == layout.FORMAT:
            raise InvalidInputError("This is an export within a list. Save each as a file of its own.")
        elif isinstance(value, list) or "messages" in fields:
            self._count_unread(fields, place)
            self._nested(listed(fields.get("messages") if fields else value, "`messages`"), {**header, **fields}, place)
        elif kind not in (None, "message") and ("text" in fields or (isinstance(value, str) and kind == "fact")):
            native.read(value, kind, self._owner, place, staging)
        else:
            raise _unknown(value)

    def _count_unread(self, fields: Mapping[str, Any], place: str) -> None:
        """Report the lists of records that sit beside the one that is read, such as mem0's graph."""
        for key, value in fields.items():
            if key != "messages" and holds_records(value):
                self._staging.tally.skip("list", "it is not of messages or memories", f"{place}, {key[:40]!r}")

    def _nested(self, said: Sequence[Any], header: Mapping[str, Any], place: str) -> None:
        conversation = messages.Conversation(header, self._staging)
        for number, message in enumerate(said, 1):
            with located(here := f"{place}, message {number}"):
                if not (isinstance(message, dict) and messages.recognises(message)):
                    raise _unknown(message)
                conversation.add(message, here)
        conversation.finish()


def _unknown(value: object) -> InvalidInputError:
    keys = ", ".join(repr(key[:30]) for key in list(value)[:8]) if isinstance(value, dict) else ""
    shape = f"an object with {keys}" if keys else "empty" if value in (None, {}) else "not an object"
    return InvalidInputError(f"This entry is {shape}, which agent-memory does not know. {_READS}")
