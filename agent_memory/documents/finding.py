"""Which files some paths stand for, and what each is called."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from agent_memory.documents.reading import reader_of
from agent_memory.documents.report import FileResult


@dataclass(frozen=True, slots=True)
class Found:
    """A file to read. `name` is its path within the folder that was given, or else just its name."""

    path: Path
    key: str
    name: PurePath
    size: int


def key_of(path: Path) -> str:
    """Return the key of a file or folder: its real path, which is the same however it is reached."""
    return printable(Path(os.path.realpath(path)).as_posix())


def printable(path: str | PurePath) -> str:
    """A file's name need not be valid Unicode, and all that is stored must be."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def find(path: Path, key: str | None) -> Iterator[Found | FileResult]:
    """Yield the file at `path`, or those in the folder, and a result for each that will not be read."""
    try:
        size = path.stat().st_size
        if path.is_dir():
            yield from _in_folder(path, key)
        elif path.is_file():
            yield Found(path, key or key_of(path), PurePath(path.name), size)
        else:
            yield FileResult(printable(path), "failed", message="It is not a file or a folder.")
    except (OSError, ValueError) as error:
        yield FileResult(printable(path), "failed", message=unreadable(error))


def unreadable(error: Exception) -> str:
    return f"It cannot be opened: {getattr(error, 'strerror', None) or error}."


def _in_folder(root: Path, key: str | None) -> Iterator[Found | FileResult]:
    errors: list[OSError] = []
    real_root = root.resolve()
    for folder, folders, files in os.walk(root, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        links = [name for name in folders if Path(folder, name).is_symlink()]
        for path in (Path(folder, name) for name in sorted(files + links) if not name.startswith((".", "~$"))):
            try:
                if reason := _reason_to_skip(path, real_root):
                    yield FileResult(printable(path), "skipped", message=reason)
                else:
                    name = path.relative_to(root)
                    own = f"{key}/{printable(name.as_posix())}" if key else key_of(path)
                    yield Found(path, own, name, path.stat().st_size)
            except OSError as error:
                yield FileResult(printable(path), "failed", message=unreadable(error))
    yield from (FileResult(printable(error.filename), "failed", message=unreadable(error)) for error in errors)


def _reason_to_skip(path: Path, root: Path) -> str | None:
    # A link in a folder from someone else could put any file of this machine into a shared memory.
    if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(root)):
        return "It is a link, and not to a file in this folder. Name it by itself to add it."
    if not (reader_of(path.name) and path.is_file()):
        return "It is not a Markdown, text, HTML or PDF file."
    return None


def source_names(files: Iterable[Found], other_keys: Iterable[str]) -> dict[str, str]:
    """Map each file's key to what prompts call it: its `name`, after as many folders as tell it from the others."""
    by_key = {file.key: file for file in files}
    shared = Counter(ending for key in {*by_key, *other_keys} for ending in _endings(key))
    names = {}
    for key, file in by_key.items():
        name = printable(file.name.as_posix())
        longer = [ending for ending in _endings(key) if f"/{ending}".endswith(f"/{name}")]
        names[key] = next((ending for ending in longer if shared[ending] == 1), name)
    return names


def _endings(key: str) -> list[str]:
    """Return the last part of a path, its last two, and its last three, stopping short of the home folder."""
    path, home = PurePath(key), PurePath(key_of(Path(os.path.expanduser("~"))))  # noqa: PTH111  It never raises.
    parts = path.relative_to(home if path.is_relative_to(home) else path.anchor).parts
    return ["/".join(parts[-count:]) for count in range(1, min(len(parts), 3) + 1)]
