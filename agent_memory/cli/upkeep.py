"""Commands that look after a whole store."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from agent_memory.cli.output import counted, progress
from agent_memory.cli.shell import Shell, command
from agent_memory.errors import ConfigurationError, DamagedStoreError, StorageError


@command
def backup(shell: Shell, folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Copy the store, while it is in use, to a folder that opens as a store."""
    with progress("Copying") as bar:
        written = shell.memory().backup(folder, progress=bar)
    shell.report({"path": str(written)}, f"Backed up to {written}.")


@command
def reindex(shell: Shell) -> None:
    """Switch the store to the embedder in --embeddings. If it is interrupted, run it again."""
    from agent_memory import transfer

    if not shell.embeddings:
        raise ConfigurationError("Name the new embedder, as in --embeddings openai:text-embedding-3-small.")
    with progress("Embedding") as bar:
        report = transfer.reindex(shell.path, shell.embeddings, storage=shell.storage, progress=bar)
    shell.report(report, f"The store now uses {report.embedder}, for {_owners(report.users, report.shared)}.")
    if damaged := _ids(report.damaged, report.damaged_shared):
        raise DamagedStoreError(f"These users' records are damaged, and were left as they are: {damaged}.")


@command
def doctor(shell: Shell) -> None:
    """Check every user's record, and rebuild missing or broken vectors. It exits with 1 on damage."""
    with progress("Checking") as bar:
        diagnosis = shell.memory().doctor(progress=bar)
    lines = [": ".join(filter(None, [f.level, _ids([f.user], [f.shared]), f.text])) for f in diagnosis.findings]
    verdict = "No damage found." if diagnosis.ok else "Some need attention."
    summary = f"Checked {_owners(diagnosis.users, diagnosis.shared)}. {verdict}"
    shell.report({"ok": diagnosis.ok, **asdict(diagnosis)}, "\n".join([*lines, summary]))
    if not diagnosis.ok:
        raise typer.Exit(1)


@command
def move(
    shell: Shell,
    back: Annotated[bool, typer.Option("--back", help="Copy from --database-url to a new folder at --path.")] = False,
) -> None:
    """Copy the store at --path to --database-url and its vector store, and check the copy. The folder is kept."""
    from agent_memory import transfer

    with progress("Moving") as bar:
        report = (transfer.move_back if back else transfer.move)(shell.path, shell.storage, progress=bar)
    shared, there = report.shared, len(report.already_there + report.shared.already_there)
    words = f"Moved and verified {_owners(len(report.moved), len(shared.moved))}; {there:,} already there."
    advice = f" {shell.path} is unchanged: delete it once your app runs on the servers."
    if back:
        advice = f" The servers are unchanged: delete the store there once your app runs on {shell.path}."
    shell.report(report, words + advice * report.complete)
    left = {
        "have other memories at the target": _ids(report.different, shared.different),
        "have a damaged record": _ids(report.damaged, shared.damaged),
        "need a larger max_allowed_packet on the server, such as 256M": _ids(report.too_large, shared.too_large),
    }
    if not report.complete:
        raise StorageError(" ".join(f"Not moved, since they {why}: {ids}." for why, ids in left.items() if ids))


def _owners(users: int, shared: int) -> str:
    return counted(users, "user") + f" and {shared:,} shared {'memory' if shared == 1 else 'memories'}" * bool(shared)


def _ids(users: Iterable[str | None], shared: Iterable[str | None]) -> str:
    return ", ".join([*(repr(user) for user in users if user), *(f"shared memory {name!r}" for name in shared if name)])
