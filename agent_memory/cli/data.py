"""Commands that take a user's data out, bring it in, or remove it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from agent_memory.cli.output import progress, safe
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
    source: Annotated[Path, typer.Argument(help="A file, a zip or a folder.")],
    owner: Owner,
    source_user: Annotated[str | None, typer.Option(help="Whose records to take, if it holds several users'.")] = None,
) -> None:
    """Read an export: ours, ChatGPT's, Claude's, mem0's, a list of messages or a Chroma folder."""
    with progress("Importing") as bar:
        report = shell.user(owner, create=True).import_from(source, source_user=source_user, progress=bar)
    shell.report(report, f"Imported{owner.where}.\n{report}" if owner.where else str(report))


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
