"""Commands that take a user's data out, bring it in, or remove it."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from agent_memory.cli.output import counted, progress, safe
from agent_memory.cli.owner import Agent, InShared, Owner
from agent_memory.cli.shell import Shell, command
from agent_memory.errors import InvalidInputError
from agent_memory.records import Fact, Message, Procedure
from agent_memory.records.reports import Removal

WithdrawnId = Annotated[str, typer.Argument(metavar="ID", help="A message, a fact or a procedure.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")]


@command
def export(
    shell: Shell,
    target: Annotated[Path, typer.Argument(help="A folder, or a file name that ends in .json.")],
    owner: Owner,
) -> None:
    """Write a user's or a shared memory as JSON that can be read, edited and imported."""
    memory = shell.memory()
    # An empty export of a mistyped user would pass for a safe copy.
    if owner.shared is None and owner.user not in memory.users():
        raise InvalidInputError(f"The store has no user {owner.user!r}. Nothing was written. `users` lists them.")
    if owner.agent is not None and owner.agent not in memory.user(owner.user).agents():
        raise InvalidInputError(f"The user has no agent {owner.agent!r}. Nothing was written. `agents` lists them.")
    written = owner.open(memory).export(target)
    shell.report({"path": str(written)}, f"Exported to {written}.")


@command
def import_(
    shell: Shell,
    source: Annotated[str, typer.Argument(help="A file, a zip, a folder, or a redis:// or mongodb:// URL.")],
    owner: Owner,
    source_user: Annotated[str | None, typer.Option(help="Whose records to take, if it holds several users'.")] = None,
    session: Annotated[list[str] | None, typer.Option(help="Take this session of a server's. Repeatable.")] = None,
    session_prefix: Annotated[str | None, typer.Option(help="Take the sessions whose names begin so.")] = None,
    all_sessions: Annotated[bool, typer.Option("--all-sessions", help="Take every session, for one user.")] = False,
    user_per_session: Annotated[
        bool, typer.Option("--user-per-session", help="Import each session as the user with its name.")
    ] = False,
    user_separator: Annotated[
        str | None, typer.Option(help="As --user-per-session, but the user is what comes before this in the name.")
    ] = None,
) -> None:
    """Read an export (ours, ChatGPT's, Claude's, mem0's, messages, Chroma), or histories in Redis or MongoDB."""
    if not user_per_session and user_separator is None:
        with progress("Importing") as bar:
            report = shell.user(owner, create=True).import_from(
                source,
                source_user=source_user,
                sessions=session or None,
                session_prefix=session_prefix,
                all_sessions=all_sessions,
                progress=bar,
            )
        return shell.report(report, f"Imported{owner.where}.\n{report}" if owner.where else str(report))
    one_user = owner.user not in ("default", os.environ.get("AGENT_MEMORY_USER"))
    if one_user or owner.shared is not None or source_user is not None or all_sessions or user_separator == "":
        raise InvalidInputError(
            "Each session's name says whose it is, so leave out --user, --shared, --source-user and --all-sessions. "
            "A --user-separator cannot be empty. Nothing was changed."
        )
    with progress("Importing") as bar:
        reports = shell.memory(create=True).import_sessions(
            source,
            user_of=(lambda name: name.partition(user_separator)[0]) if user_separator else None,
            agent=owner.agent,
            sessions=session or None,
            session_prefix=session_prefix,
            progress=bar,
        )
    added = sum(report.added.get("message", 0) for report in reports.values())
    skips = [f"{user!r}: {line}" for user, report in reports.items() for line in map(str, report.skipped)]
    words = f"Added {counted(added, 'message')} from the sessions of {counted(len(reports.keys() - {''}), 'user')}."
    nothing = "No history was found. Check the URL's database, and its key_prefix or collection_name."
    shell.report(reports, "\n".join([words, *skips]) if reports else nothing)


@command
def withdraw(shell: Shell, memory_id: WithdrawnId, owner: Owner) -> None:
    """Keep a memory out of every search, prompt and later learning, without deleting it."""
    changed = shell.user(owner).withdraw(memory_id)
    shell.report(changed, f"Withdrew {_listed(changed)}.")


@command
def withdrawn(shell: Shell, owner: Owner) -> None:
    """List what is withdrawn."""
    found = shell.user(owner).withdrawn()
    shell.report_rows(
        found, ["date", "kind", "memory", "id"], map(_withdrawn_row, found), empty="Nothing is withdrawn."
    )


def _withdrawn_row(memory: Message | Fact | Procedure) -> list[str]:
    kind, text = (memory.role, memory.content) if memory.kind == "message" else (memory.kind, memory.text)
    return [f"{memory.at.astimezone():%Y-%m-%d}", kind, text, memory.id]


@command
def restore(shell: Shell, memory_id: WithdrawnId, owner: Owner) -> None:
    """Undo a withdrawal."""
    changed = shell.user(owner).restore(memory_id)
    shell.report(changed, f"Restored {_listed(changed)}.")


@command
def forget(
    shell: Shell,
    owner: Owner,
    memory_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="A message, fact or other memory.")] = None,
    session: Annotated[str | None, typer.Option(help="Forget this whole conversation instead.")] = None,
    key: Annotated[str | None, typer.Option(help="Forget the knowledge with this key instead.")] = None,
    file: Annotated[Path | None, typer.Option(help="Forget the text of this file instead. It may be deleted.")] = None,
    dry_run: DryRun = False,
) -> None:
    """Remove a memory from the disk, with what it came from or what rests on it."""
    if [memory_id, session, key, file].count(None) != 3:
        raise InvalidInputError("Give either an id or --session, --key or --file. Nothing was removed.")
    if file is not None:
        from agent_memory.documents.finding import key_of

        key = key_of(file)
    if memory_id is not None:
        removal = shell.user(owner).forget(memory_id, dry_run=dry_run)
    elif key is not None:
        removal = shell.user(owner).forget_knowledge(key, dry_run=dry_run)
    else:
        removal = shell.user(owner).forget_session(session or "", dry_run=dry_run)
    shell.report(removal, _described(removal))


@command
def erase(
    shell: Shell,
    user: Annotated[
        str | None, typer.Option("--user", "-u", help="Whose memory. It is never taken from the environment.")
    ] = None,
    agent: Agent = None,
    shared: InShared = None,
    dry_run: DryRun = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Remove a user, all that one of their agents recorded, or a shared memory, from the disk."""
    if user is None and shared is None:
        raise typer.BadParameter("Say what to erase, with --user or --shared.")
    owner = Owner(user or "", agent, shared)
    owner.check(user_typed=user is not None)
    if shared is not None:
        what = f"{owner}, for everyone who uses it"
    else:
        what = f"everything about {user!r}" + ("" if agent is None else f" that the agent {agent!r} recorded")
    if not (dry_run or yes):
        print(f"Erase {safe(what)}? This cannot be undone. [y/N]", end=" ", file=sys.stderr)
        sys.stderr.flush()
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InvalidInputError("The erasure was not confirmed. Nothing was removed. In a script, pass --yes.")
    memory = shell.memory()
    erased, missing = owner.open(memory), None
    if shared is None and user not in memory.users():
        missing = f"The store has no user {user!r}."
    elif agent is not None and agent not in memory.user(owner.user).agents():
        missing = f"The user has no agent {agent!r}."
    removal = erased.erase(dry_run=dry_run)
    whole = str(owner) if shared is not None else "the user" if agent is None else ""
    shell.report(removal, f"{missing} Nothing was removed." if missing else _described(removal, whole))


@command
def purge(shell: Shell) -> None:
    """Remove what has expired from every user now: facts past their ttl, and all past --max-age-days."""
    memory = shell.memory()
    memory.purge()
    users = len(memory.users())
    shell.report({"users": users}, f"Nothing that has expired is left. Users checked: {users:,}.")


def _described(removal: Removal, *also: str) -> str:
    return f"{'Would remove' if removal.dry_run else 'Removed'} {_listed(removal, *also)}."


def _listed(removal: Removal, *also: str) -> str:
    from agent_memory.transfer.report import listed

    counts = {
        "message": removal.messages,
        "fact": removal.facts,
        "knowledge": removal.knowledge,
        "procedure": removal.procedures,
        "episode": removal.episodes,
        "item": removal.items,
        "summary": removal.summaries,
    }
    parts = filter(None, [*also, listed({kind: len(ids) for kind, ids in counts.items() if ids})])
    return ", ".join(parts) or "nothing"
