"""Commands that add and list reference texts."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import agent_memory
from agent_memory.cli.options import Metadata, metadata_of, read_text
from agent_memory.cli.output import fail, place, print_json, progress, say
from agent_memory.cli.owner import Owner
from agent_memory.cli.shell import Shell, command
from agent_memory.errors import InvalidInputError
from agent_memory.records import Knowledge

_EXCERPT = 200

Key = Annotated[
    str | None, typer.Option(help="Adding under the same key replaces the text. By default, a file's full path.")
]
Source = Annotated[str | None, typer.Option(help="What prompts call the text; by default, the file's name.")]
Prune = Annotated[bool, typer.Option("--prune", help="Remove the text of files that were deleted from the folder.")]


@command
def add_files(
    shell: Shell,
    paths: Annotated[list[str], typer.Argument(help="Markdown, text, HTML and PDF files, and folders of them.")],
    owner: Owner,
    topic: str | None = None,
    metadata: Metadata = None,
    key: Key = None,
    source: Source = None,
    prune: Prune = False,
) -> None:
    """Store files as knowledge. A file that was added before is replaced. It exits with 1 if any file fails."""
    options = {"topic": topic, "source": source, "key": key, "metadata": metadata_of(metadata), "prune": prune}
    report = _add_files(shell.user(owner, create=True), paths, options)
    _finish(shell, owner, report, {})


@command
def knowledge(
    shell: Shell,
    owner: Owner,
    topic: str | None = None,
    add: Annotated[
        str | None, typer.Option(metavar="PATH", help="Store a file or folder, as add-files does; - is standard input.")
    ] = None,
    source: Source = None,
    key: Key = None,
    metadata: Metadata = None,
    prune: Prune = False,
) -> None:
    """List reference texts, or add one."""
    if add is None and (metadata or prune):
        raise InvalidInputError("--metadata and --prune go with --add. Nothing was changed.")
    options: dict[str, Any] = {"topic": topic, "source": source, "key": key, "metadata": metadata_of(metadata)}
    user = shell.user(owner, create=add is not None)
    if add is None:
        found = [k for k in user.knowledge(topic, key=key) if source in (None, k.source)]
        shell.report_rows(found, ["topic", "source", "begins", "id"], map(_row, found), empty="No knowledge.")
    elif add == "-" or Path(add).is_fifo():
        stored = user.add_knowledge(read_text(Path(add)), **options)
        shell.report(stored, f"Stored as {stored.id}{owner.where}.")
    else:
        report = _add_files(user, [add], options | {"prune": prune})
        # Scripts read the stored text's fields from this command.
        texts = user.knowledge(key=report.files[0].key) if shell.json and report.ok and Path(add).is_file() else ()
        _finish(shell, owner, report, next((asdict(text) for text in texts if text.agent == user.agent), {}))


def _row(text: Knowledge) -> list[str]:
    return [text.topic or "", place(text.source, text.metadata), " ".join(text.text[:_EXCERPT].split()), text.id]


def _add_files(user: "agent_memory.User", paths: Sequence[str], options: dict[str, Any]) -> "agent_memory.FilesReport":
    with progress("Adding files") as bar:
        return user.add_files(paths, progress=bar, **options)


def _finish(shell: Shell, owner: Owner, report: "agent_memory.FilesReport", more: dict[str, Any]) -> None:
    if shell.json:
        print_json({**more, "ok": report.ok, **asdict(report)})
    else:
        for remark in report.remarks():
            say(remark.replace("\n", "\\n"))
    for file in report.failed:
        fail(f"{file.path}: {file.message}")
    if not shell.json:
        say(report.summary.replace("Files", f"Files of {owner}", 1))
    if not report.ok:
        raise typer.Exit(1)
