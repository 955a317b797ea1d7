"""Adding files and folders as knowledge, one document for each file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path, PurePath
from typing import TypeAlias

from agent_memory.documents.finding import Found, find, key_of, printable, source_names, unreadable
from agent_memory.documents.reading import check_size, read_file, reader_of
from agent_memory.documents.report import FileResult, FilesReport, Outcome
from agent_memory.errors import ConfigurationError, InvalidInputError
from agent_memory.operations import UserStore
from agent_memory.operations.notes import knowledge
from agent_memory.operations.notes.knowledge import KnowledgeOptions
from agent_memory.operations.removal import erasure
from agent_memory.records import Knowledge, limits
from agent_memory.records.reports import Progress

Paths: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]
_DELETED: dict[Outcome, str] = {
    "missing": "It was deleted, but its text is still stored. To remove that, use --prune, or prune=True.",
    "pruned": "It was deleted, so its text was removed.",
}


def add_files(user: UserStore, paths: Paths, options: KnowledgeOptions, *, prune: bool) -> FilesReport:
    given = _checked(paths, options)
    listings = {path: list(find(path, options.get("key"))) for path in given}
    results = [entry for listing in listings.values() for entry in listing if isinstance(entry, FileResult)]
    files: dict[str, Found] = {}
    for file in (entry for listing in listings.values() for entry in listing if isinstance(entry, Found)):
        files.setdefault(file.key, file)
    stored = {each.key: each for each in user.read(knowledge.documents)[0] if each.agent == user.agent}
    sources = source_names(files.values(), (key for key in stored if PurePath(key).is_absolute()))
    moved = _moved(files, stored)
    done, total = 0.0, sum(file.size + 1 for file in files.values())

    def advance(part: int, whole: int) -> None:
        if progress := options.get("progress"):
            progress(int(done + (file.size + 1) * part / max(whole, 1)), total)

    for file in files.values():
        earlier = user.read(knowledge.sections, file.key, user.agent) if file.key in stored else []
        source = options.get("source") or _steady(sources[file.key], earlier)
        results.append(_add(user, file, source, options, earlier, moved.get(file.key), advance))
        advance(1, 1)
        done += file.size + 1
    deleted: dict[str, Path] = {}
    for folder, listing in listings.items():
        if any(isinstance(entry, Found) for entry in listing):
            deleted.update(_deleted(folder, options.get("key"), stored.keys() - files.keys()))
        elif not any(isinstance(entry, FileResult) and entry.outcome == "failed" for entry in listing):
            # This is how a disk that is not mounted looks, so it is never a reason to prune.
            message = "It holds no Markdown, text, HTML or PDF file. Nothing was added or removed."
            results.append(FileResult(printable(folder), "failed", message=message))
    if prune and deleted:
        user.update(erasure.forget_own_documents, user, list(deleted))
    fate: Outcome = "pruned" if prune else "missing"
    gone = (
        FileResult(printable(path), fate, key, stored[key].sections, _DELETED[fate]) for key, path in deleted.items()
    )
    return FilesReport((*results, *gone))


def _checked(paths: Paths, options: KnowledgeOptions) -> list[Path]:
    several = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str | bytes) else [paths]
    if not several or "" in several:  # An unset variable must not stand for the working directory.
        raise InvalidInputError("Give the path of a file or a folder. Nothing was changed.")
    given = list(dict.fromkeys(limits.path(path, "A file or folder") for path in several))
    limits.optional_label(options.get("topic"), "The topic")
    if reserved := limits.metadata(options.get("metadata")).keys() & {"source", "heading", "page"}:
        raise InvalidInputError(f"The metadata {min(reserved)!r} is set from each file. Nothing was changed.")
    if limits.optional_label(options.get("key"), "The key") and len(given) > 1:
        raise InvalidInputError("A key names one file or one folder, and several were given. Nothing was changed.")
    if limits.optional_label(options.get("source"), "The source") and (len(given) > 1 or given[0].is_dir()):
        raise InvalidInputError("A source names one file, not several or a folder. Nothing was changed.")
    return given


def _steady(source: str, earlier: list[Knowledge]) -> str:
    """A file that came with its folder keeps that longer name when it is added alone."""
    before = earlier[0].source if earlier else None
    return before if before and before.endswith(f"/{source}") else source


def _add(
    user: UserStore,
    file: Found,
    source: str,
    options: KnowledgeOptions,
    earlier: list[Knowledge],
    moved_from: str | None,
    progress: Progress,
) -> FileResult:
    path = printable(file.path)
    try:
        check_size(file.path.name, file.size)
        text = read_file(printable(file.path.name), file.path.read_bytes())
    except OSError as error:
        return _failure(file, unreadable(error), earlier)
    except (InvalidInputError, ConfigurationError) as error:
        return _failure(file, str(error), earlier)
    for section in text.sections:
        section.metadata["source"] = source
    try:
        now = knowledge.add(user, knowledge.draft_all(text.sections, options | {"key": file.key}, user.agent), progress)
    except InvalidInputError as error:
        return _failure(file, str(error), earlier)
    outcome: Outcome = "added" if not earlier else "unchanged" if _content(now) == _content(earlier) else "updated"
    twice = [f"If it was moved from {moved_from}, forget that key: its text is still stored."] if moved_from else []
    return FileResult(path, outcome, file.key, len(now), " ".join([*text.warnings, *twice]))


def _failure(file: Found, error: str, earlier: list[Knowledge]) -> FileResult:
    state = "Its earlier text is still stored." if earlier else "It was not stored."
    cause = error.replace(" Nothing was changed.", "")
    return FileResult(printable(file.path), "failed", file.key, len(earlier), f"{cause} {state}")


def _content(sections: Sequence[Knowledge]) -> list[object]:
    ordered = sorted(sections, key=lambda section: section.part)
    return [(section.text, section.topic, section.source, section.metadata) for section in ordered]


def _moved(files: Mapping[str, Found], stored: Mapping[str, object]) -> dict[str, str]:
    """Map each new file to a stored one of the same name that is no longer where it was."""
    new = {key: PurePath(key).name for key in files.keys() - stored.keys()}
    names = set(new.values())
    paths = {key: Path(key) for key in stored}
    gone = {path.name: key for key, path in paths.items() if path.name in names and _is_gone(path)}
    return {key: gone[name] for key, name in new.items() if name in gone}


def _deleted(folder: Path, folder_key: str | None, keys: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Yield the key and path of each stored file of this folder that is no longer there."""
    start = (folder_key or key_of(folder).removesuffix("/")) + "/"
    for key in sorted(keys) if folder.is_dir() else ():
        path = folder / key.removeprefix(start)
        if key.startswith(start) and reader_of(key) and _is_gone(path.absolute()):
            yield key, path


def _is_gone(path: Path) -> bool:
    """Whether there is surely no such file. One that may not be looked at, or a key that is no path, is not gone."""
    try:
        path.stat()
    except (OSError, ValueError) as error:
        return path.is_absolute() and isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
