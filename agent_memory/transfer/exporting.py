"""Writing a user's four layers as JSON that a person can read and edit."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any, TypeVar

from agent_memory.errors import InvalidInputError, StorageError
from agent_memory.operations import UserStore
from agent_memory.records import Episode, Fact, Item, Knowledge, Procedure, timeline
from agent_memory.storage import Record, Stored, bulk, digest, is_shared
from agent_memory.storage.codec import to_json
from agent_memory.transfer import layout, parsing

Json = dict[str, Any]
N = TypeVar("N", Fact, Procedure, Episode)
_WHOSE = ("user", "shared", "agent")
_DRAFT = ".agent-memory-draft"
_RECENT, _GLIMPSE = 6, 200


def export(user: UserStore, path: Path) -> Path:
    path = path.expanduser()
    write = _write_single if path.suffix.lower() == ".json" and not path.is_dir() else _write_folder

    # One transaction: the files agree with each other, and nothing is forgotten while they are written.
    def write_all(record: Record) -> None:
        whose = {"shared" if is_shared(user.key) else "user": user.user_id, "agent": user.agent}
        header = {"format": layout.FORMAT, "version": layout.VERSION} | {k: v for k, v in whose.items() if v}
        try:
            write(record, path, {**header, "timezone": record.state.timezone})
        except OSError as error:
            raise StorageError(
                f"Could not write the export {path}: {error}. The store was not changed. "
                "Check the disk's free space and permissions, and export again."
            ) from error

    with user.store.database.bulk():
        user.read(write_all)
    return path


def _write_single(record: Record, path: Path, header: Json) -> None:
    if path.exists() and path.stat().st_size:
        _earlier_export(path, header)
    sections = {
        "summaries": _summaries(record),
        **{layout.SECTIONS[kind]: map(_note, notes) for kind, notes in _long_term(record).items()},
        "procedures": map(_note, chain.from_iterable(_procedures(record))),
        "episodes": map(_note, _episodes(record)),
        "messages": map(_message, bulk.messages_by_time(record)),
    }
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _draft(path.with_name(f".{path.name}{_DRAFT}")) as draft:
        _write(draft / "all", {**header, **sections, "forgotten": _forgotten(record)})
        (draft / "all").replace(path)


def _write_folder(record: Record, folder: Path, header: Json) -> None:
    if folder.exists() and not folder.is_dir():
        raise InvalidInputError(f"{folder} is a file. Nothing was written. Give a folder, or a name ending in .json.")
    manifest = folder / layout.MANIFEST
    listed = _earlier_export(manifest, header).get("files") if manifest.exists() else None
    ours = {name for name in (listed if isinstance(listed, list) else ()) if layout.DATA_FILE.fullmatch(str(name))}
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _draft(folder / _DRAFT) as draft:
        files = {}
        for number, (name, content) in enumerate(_files(record)):
            if name not in ours and os.path.lexists(folder / name):
                raise _not_ours(folder / name)
            files[name] = draft / str(number)
            _write(files[name], content)

        def declare(names: Iterable[str], **more: object) -> None:
            _write(draft / "manifest", {**header, **more, "files": sorted(names)})
            (draft / "manifest").replace(manifest)

        # Should we be stopped from here on, the next export knows every file that it has to remove.
        declare(ours | files.keys(), incomplete=True)
        for name in ("procedural", *layout.FOLDERS):
            (folder / name).mkdir(mode=0o700, exist_ok=True)
        for name in ours - files.keys():
            (folder / name).unlink(missing_ok=True)
        for name, written in files.items():
            written.replace(folder / name)
        declare(files, forgotten=_forgotten(record))


def _forgotten(record: Record) -> list[str]:
    """The list does not say whose each id was, so an agent's export has none of it."""
    return [] if record.agent else sorted(record.tombstones())


def _files(record: Record) -> Iterator[tuple[str, Iterator[Json]]]:
    yield layout.SUMMARIES, _summaries(record)
    for kind, notes in _long_term(record).items():
        yield layout.LONG_TERM[kind], map(_note, notes)
    # Numbered, since a name is the user's text.
    for number, versions in enumerate(_procedures(record), 1):
        folder = "scripts" if versions[-1].script else "workflows"
        yield f"procedural/{folder}/{number:03}.json", map(_note, versions)

    zone = record.state.zone

    def day(at: datetime) -> str:
        return f"episodic/{at.astimezone(zone).date()}.json"

    episodes: dict[str, list[Episode]] = {}
    for episode in _episodes(record):
        episodes.setdefault(day(episode.at), []).append(episode)
    latest = ""

    def file_of(placed: bulk.Placed) -> str:
        # Where clocks are put back at midnight, a date comes round twice.
        nonlocal latest
        return (latest := max(latest, day(placed.message.at)))

    for name, messages in groupby(bulk.messages_by_time(record), file_of):
        yield name, chain(map(_note, episodes.pop(name, ())), map(_message, messages))
    for name, rest in episodes.items():
        yield name, map(_note, rest)


def _long_term(record: Record) -> dict[str, Iterable[Stored]]:
    return {
        "fact": timeline.in_order(sorted(_seen(record, Fact), key=lambda fact: fact.id)),
        "knowledge": sorted(record.notes.all(Knowledge), key=lambda text: (text.at, text.id)),
        "item": sorted(record.notes.all(Item), key=lambda item: (item.namespace, item.key, item.agent or "")),
    }


def _procedures(record: Record) -> list[list[Procedure]]:
    ordered = sorted(_seen(record, Procedure), key=lambda p: (p.name.casefold(), p.version, p.agent or ""))
    return [list(versions) for _, versions in groupby(ordered, lambda p: p.name.casefold())]


def _episodes(record: Record) -> list[Episode]:
    return sorted(_seen(record, Episode), key=lambda episode: (episode.at, episode.id))


def _seen(record: Record, kind: type[N]) -> list[N]:
    """Return the notes in view. A common one may have come from another agent's messages, which it must not show."""
    notes = record.notes.all(kind, withdrawn_too=True)
    hidden = _hidden_ids(record, notes) if record.agent else None
    return [_citing_none_of(note, hidden) for note in notes] if hidden else notes


def _hidden_ids(record: Record, notes: Sequence[Fact | Procedure | Episode]) -> set[str]:
    cited = list({name for note in notes for name in (*note.sources, *getattr(note, "ended_by", ()))})
    lines = list({note.line for note in notes if isinstance(note, Fact)} - {note.id for note in notes})
    with record.viewed(None):
        hidden = {*cited, *record.notes.seqs(lines)}
    return hidden - record.messages.seqs(cited).keys()


def _citing_none_of(note: N, hidden: set[str]) -> N:
    def shown(ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in ids if name not in hidden)

    changes: Json = {"sources": shown(note.sources)}
    if isinstance(note, Fact):
        changes |= {
            "mentions": tuple(replace(m, sources=shown(m.sources), outlasts=shown(m.outlasts)) for m in note.mentions),
            "ended_by": shown(note.ended_by),
            "quote": note.quote if hidden.isdisjoint(note.sources) else None,
            "line": f"line-{digest(note.line)[:16]}" if note.line in hidden else note.line,
        }
    return replace(note, **changes)


def _note(note: Stored) -> Json:
    fields = json.loads(to_json(note))
    first = {name: fields[name] for name in layout.EDITABLE[note.kind]}
    return {"kind": note.kind, **first, **fields, "checksum": layout.checksum(note)}


def _message(placed: bulk.Placed) -> Json:
    fields = json.loads(to_json(placed.message))
    first = {name: fields.pop(name) for name in ("id", "at", "session", "role", "content")}
    rare = {name: value for name, value in fields.items() if value}
    state = {"order": placed.order, "learned": placed.learned, "in_episode": placed.in_episode}
    return {"kind": "message", **first, **rare, **state}


def _summaries(record: Record) -> Iterator[Json]:
    """Yield this handle's summary of each session, and every other that is in view."""
    whose = {(summary.session, summary.agent or "") for summary in record.summaries()}
    sessions = {session.name for session in record.messages.sessions()}
    for session, agent in sorted(whose | {(session, record.agent or "") for session in sessions}):
        with record.viewed(agent or None):
            summary = _summary(record, session) if record.messages.latest(session) else None
        if summary:
            yield summary


def _summary(record: Record, session: str) -> Json:
    summary = record.summary(session)
    cleared = bulk.session_ids(record, session, 0, summary.floor, withdrawn_too=True) if summary.floor else []
    covered = bulk.session_ids(record, session, summary.floor, summary.through) if summary.through else []
    recent = record.messages.tail(session, summary.through, _RECENT)
    return {
        "kind": "summary",
        "session": session,
        **({"agent": record.agent} if record.agent else {}),
        "summary": summary.text,
        "recent": [f"{m.role}: {m.content[:_GLIMPSE]}{'…' * (len(m.content) > _GLIMPSE)}" for _, m in recent],
        "cleared_through": cleared[-1] if cleared else None,
        "through": covered[-1] if covered else None,
        "covers": digest(*covered) if covered else None,
        "stale": summary.stale,
    }


def _earlier_export(path: Path, new: Json) -> Mapping[str, Any]:
    """Return the header of the export that is about to be replaced, if it is one, and from the same handle."""
    header: object = None
    with suppress(InvalidInputError), path.open("rb") as file:
        if first := next(parsing.entries(file, path.name), None):
            header = first.value if first.section is None else first.header
    if not isinstance(header, Mapping) or header.get("format") != layout.FORMAT:
        raise _not_ours(path)
    if any(header.get(name) != new.get(name) for name in _WHOSE):
        raise InvalidInputError(
            f"{path} belongs to another user's export, or to that of another agent or shared memory. "
            "Nothing was written. Choose another place."
        )
    return header


def _not_ours(path: Path) -> InvalidInputError:
    return InvalidInputError(
        f"{path} exists, and is not from an earlier export. Nothing was written. Move it, or choose another place."
    )


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """Its name is fixed, so that the next export clears what a killed one left."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _write(path: Path, content: Mapping[str, object] | Iterator[Json]) -> None:
    path.touch(mode=0o600)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        _dump(content, file, "\n", outer=True)
        file.write("\n")
        file.flush()
        os.fsync(file.fileno())


def _dump(value: object, file: IO[str], newline: str, *, outer: bool = False) -> None:
    """As `json.dump`, but write an iterator as a list, without holding it whole."""
    inner = newline + "  "
    if isinstance(value, Iterator):
        opening = "["
        for item in value:
            file.write(opening + inner)
            _dump(item, file, inner)
            opening = ","
        file.write("[]" if opening == "[" else newline + "]")
    elif outer and isinstance(value, Mapping):
        for number, (key, item) in enumerate(value.items()):
            file.write(f'{"," if number else "{"}{inner}"{key}": ')
            _dump(item, file, inner)
        file.write(newline + "}")
    else:
        file.write(json.dumps(value, ensure_ascii=False, indent=2).replace("\n", newline))
