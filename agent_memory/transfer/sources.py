"""Working out what a path holds, and handing each part of it to its reader."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import IO, Any

from agent_memory.errors import InvalidInputError, LimitError
from agent_memory.transfer import layout
from agent_memory.transfer.formats import chatgpt, chroma, claude, mem0, messages, native
from agent_memory.transfer.formats.fields import listed, located, owner
from agent_memory.transfer.parsing import Entry, entries
from agent_memory.transfer.staging import Staging

UNPACKED = 8_000_000_000
"""Bytes that one archive may unpack to, not counting the files that are skipped."""
RATIO, SMALL = 500, 50_000_000
"""Past `SMALL` bytes, an archive may unpack to at most `RATIO` times its size. Real ones reach about 10."""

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
        elif path.name == chroma.DATABASE and path.exists():
            chroma.read(path.parent, None, staging)
        elif path.name == layout.MANIFEST and path.exists():
            _folder(path.parent, staging)
        elif path.suffix.lower() == ".zip" or (path.is_file() and zipfile.is_zipfile(path)):
            _archive(path, staging)
        else:
            kind = next((kind for kind, name in layout.LONG_TERM.items() if name.endswith(f"/{path.name}")), None)
            with path.open("rb") as file:
                _document(entries(file, str(path)), staging, kind=kind)
    except OSError as error:
        raise InvalidInputError(f"Could not read {error.filename or path}: {error.strerror or error}.") from error
    staging.settle_owner(str(path))


def _folder(folder: Path, staging: Staging) -> None:
    found = [file for inner in ("", *layout.FOLDERS) for file in (folder / inner).glob("*") if file.is_file()]
    names = sorted(file.relative_to(folder).as_posix() for file in found)
    if chroma.DATABASE in names:
        chroma.read(folder, None, staging)
    elif "chroma-embeddings.parquet" in names:
        raise InvalidInputError(f"{folder} is from a Chroma before 0.4. Convert it with `chroma-migrate` first.")
    elif layout.MANIFEST not in names and (databases := sorted(folder.glob(f"*/{chroma.DATABASE}"))):
        for database in databases:
            chroma.read(database.parent, database.parent.name, staging)
    elif "store.json" in names:
        raise InvalidInputError(f"{folder} is a store. Open it, export the user, and import that.")
    else:
        _files(str(folder), names, lambda name: (folder / name).open("rb"), staging)


def _archive(path: Path, staging: Staging) -> None:
    """Members are read where they are, so their names never become paths."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {
                member.filename.replace("\\", "/"): member
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.startswith("__MACOSX")
            }
            # People zip the folder as often as its contents.
            tops = {name.partition("/")[0] + "/" for name in members}
            top = tops.pop() if len(tops) == 1 and tops.isdisjoint(f"{name}/" for name in layout.FOLDERS) else ""
            members = {name.removeprefix(top): member for name, member in members.items()}
            allowed = min(UNPACKED, max(SMALL, RATIO * path.stat().st_size))

            def open_member(name: str) -> IO[bytes]:
                nonlocal allowed
                member = members[name]
                # zipfile holds a member to its stated size, but only these two methods in bounded memory.
                if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InvalidInputError(f"{path}/{name} is encrypted, or not deflated. Unpack it, and import that.")
                if (allowed := allowed - member.file_size) < 0:
                    raise LimitError(
                        f"{path} unpacks to over {UNPACKED // 10**9} GB, or over {RATIO} times its size, which is "
                        "the limit. If you trust it, unpack it and import that."
                    )
                return archive.open(member)

            _files(str(path), sorted(members), open_member, staging)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"{path} is damaged, or is not a zip ({error}). Download it again.") from None


def _files(root: str, names: Sequence[str], open_file: Callable[[str], IO[bytes]], staging: Staging) -> None:
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    ours = [name for name in names if layout.DATA_FILE.fullmatch(name)]
    json_files = [name for name in names if name.lower().endswith((".json", ".jsonl", ".ndjson"))]
    whose = None
    if exported := bool(ours or layout.MANIFEST in names):
        chosen = ours
    else:
        chosen = [name for name in names if _CONVERSATIONS.fullmatch(PurePosixPath(name).name)]
        if not (chosen := chosen or (json_files if len(json_files) == 1 else [])):
            raise InvalidInputError(f"{root} has no {layout.MANIFEST} or conversations.json. Name one file. {_READS}")
    if layout.MANIFEST in names:
        with open_file(layout.MANIFEST) as file:
            for entry in entries(file, f"{root}/{layout.MANIFEST}"):
                with located(entry.place):
                    if not isinstance(entry.value, dict) or entry.value.get("format") != layout.FORMAT:
                        raise InvalidInputError("This is not the manifest of an export.")
                    whose = native.read_header(entry.value, entry.place, staging)
    for name in sorted(set(names) - {*chosen, layout.MANIFEST}):
        staging.tally.skip("file", "it is not conversations, or a part of an export", f"{root}/{name}")
    for name in chosen:
        with open_file(name) as file:
            found = entries(file, f"{root}/{name}")
            if not exported:
                _document(found, staging)
                continue
            kind = next((kind for start, kind in _KIND_IN.items() if name.startswith(start)), None)
            for entry in found:
                with located(entry.place):
                    if entry.section != "":
                        native.read(entry.value, _KIND_OF.get(entry.section or "", kind), whose, entry.place, staging)


def _document(found: Iterable[Entry], staging: Staging, *, kind: str | None = None) -> None:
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

    def __init__(self, first: Entry, kind: str | None, staging: Staging) -> None:
        self._staging, self._kind = staging, kind
        self._exported = first.header.get("format") == layout.FORMAT
        with located(file := first.place.rpartition(", line ")[0]):
            self._owner = native.read_header(first.header, file, staging) if self._exported else owner(first.header)
            self.conversation = messages.Conversation(first.header, staging)
        self._count_unread(first.header, file)

    def read(self, entry: Entry) -> None:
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
            if key != "messages" and isinstance(value, list) and any(isinstance(item, dict) for item in value):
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
