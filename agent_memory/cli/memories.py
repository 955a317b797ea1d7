"""Commands that store and read memories."""

import sys
from typing import Annotated

import typer

from agent_memory.cli.options import Metadata, Stored, Where, filter_of, metadata_of
from agent_memory.cli.output import counted, place, progress
from agent_memory.cli.owner import Agent, Owner, UserId, WithShared, require_shared
from agent_memory.cli.shell import SessionName, Shell, When, command, duration, moment
from agent_memory.records import Fact, Hit


@command
def add(
    shell: Shell,
    texts: Annotated[list[str], typer.Argument(help="Messages; - reads one per line from standard input.")],
    owner: Owner,
    session: SessionName = "default",
    role: Annotated[str, typer.Option(help="user, assistant, system or tool.")] = "user",
    at: When = None,
    metadata: Metadata = None,
) -> None:
    """Store messages word for word."""
    from agent_memory.records import limits

    if texts == ["-"]:
        texts = [line.rstrip("\r\n") for line in sys.stdin if line.strip()]
    said = [
        {"role": role, "content": limits.text(t, "A message", limits.MESSAGE), "at": moment(at, "--at")} for t in texts
    ]
    with progress("Adding") as bar:
        new = shell.user(owner, create=True).add(said, session=session, metadata=metadata_of(metadata), progress=bar)
    shell.report(new, f"Stored {counted(len(new), 'message')}{owner.where}.")


@command
def remember(
    shell: Shell,
    text: str,
    owner: Owner,
    pinned: Annotated[
        bool | None,
        typer.Option("--pinned/--no-pin", "--pin", help="Show it in every context. A new version keeps a pin."),
    ] = None,
    key: Annotated[str | None, typer.Option(help="A later fact with this key supersedes it.")] = None,
    topic: str | None = None,
    at: When = None,
    ttl_days: Annotated[float | None, typer.Option(help="Remove it after this long.")] = None,
    metadata: Metadata = None,
) -> None:
    """Store a fact."""
    ttl = duration(ttl_days, "--ttl-days")
    fact = shell.user(owner, create=True).remember(
        text, pinned=pinned, key=key, topic=topic, at=moment(at, "--at"), ttl=ttl, metadata=metadata_of(metadata)
    )
    shell.report(fact, f"Remembered as {fact.id}{owner.where}.")


@command
def recall(
    shell: Shell,
    query: str,
    user: UserId = "default",
    agent: Agent = None,
    shared: WithShared = None,
    k: Annotated[int, typer.Option("-k", "--k", help="How many memories.")] = 10,
    kind: Annotated[list[str] | None, typer.Option(help="message, fact, knowledge, procedure or episode.")] = None,
    topic: str | None = None,
    role: Annotated[list[str] | None, typer.Option(help="Only messages by user, assistant or tool.")] = None,
    where: Where = None,
    session: Annotated[str | None, typer.Option(help="Only from this conversation.")] = None,
    since: When = None,
    until: When = None,
    min_score: Annotated[float, typer.Option(help="Leave out what scores less, from 0 to 1.")] = 0.0,
    now: When = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the signals behind each score.")] = False,
    store: Stored = True,
) -> None:
    """Find the memories that bear on a query."""
    memory = shell.memory()
    require_shared(memory, shared or ())
    hits = memory.user(user, agent=agent, shared=shared or ()).recall(
        query,
        k=k,
        kinds=kind or None,
        topic=topic,
        roles=role or None,
        where=filter_of(where),
        session=session,
        since=moment(since, "--since"),
        until=moment(until, "--until"),
        min_score=min_score,
        now=moment(now, "--now"),
        store=store,
    )
    rows = (_hit_row(hit, explain=explain) for hit in hits)
    shell.report_rows(hits, ["score", "date", "kind", "memory", "id"], rows, empty="Nothing found.")


def _hit_row(hit: Hit, *, explain: bool) -> list[str]:
    text = f"{hit.text} (outdated)" if hit.outdated_at else hit.text
    origin = [
        hit.shared and f"shared {hit.shared}",
        hit.agent and f"agent {hit.agent}",
        place(hit.source, hit.metadata) if hit.kind == "knowledge" else None,
    ]
    if any(origin):
        text += "\n  from: " + ", ".join(filter(None, origin))
    if explain:
        strongest = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))
        text += "\n  why: " + ", ".join(f"{name} {value:+.2f}" for name, value in strongest if abs(value) >= 0.005)
    kind = "pinned" if hit.pinned else "standing" if hit.standing else hit.role or hit.kind
    return [f"{hit.score:.2f}", f"{hit.at.astimezone():%Y-%m-%d}", kind, text, hit.id]


@command
def facts(
    shell: Shell,
    owner: Owner,
    as_of: Annotated[str | None, typer.Option(help="List what was true at this date.")] = None,
    history: Annotated[str | None, typer.Option(metavar="ID", help="List every version of one fact.")] = None,
) -> None:
    """List a user's current facts."""
    chosen = shell.user(owner)
    found = chosen.history(history) if history else chosen.facts(as_of=moment(as_of, "--as-of"))
    shell.report_rows(found, ["date", "fact", "notes", "id"], map(_fact_row, found), empty="No facts.")


def _fact_row(fact: Fact) -> list[str]:
    notes = [
        "pinned" if fact.pinned else None,
        fact.topic,
        f"agent {fact.agent}" if fact.agent else None,
        f"until {fact.until.astimezone():%Y-%m-%d}" if fact.until else None,
    ]
    return [f"{fact.at.astimezone():%Y-%m-%d}", fact.text, ", ".join(filter(None, notes)), fact.id]


@command
def retract(shell: Shell, fact_id: str, owner: Owner) -> None:
    """Mark a fact as having ended. It stays in the history."""
    fact = shell.user(owner).retract(fact_id)
    shell.report(fact, f"Retracted: {fact.text}")


@command
def users(shell: Shell) -> None:
    """List the users in the store."""
    _list(shell, shell.memory().users(), "No users.")


@command
def shared(shell: Shell) -> None:
    """List the shared memories in the store."""
    _list(shell, shell.memory().shared_names(), "No shared memories.")


@command
def agents(shell: Shell, user: UserId = "default") -> None:
    """List the agents that have recorded something for a user."""
    _list(shell, shell.memory().user(user).agents(), "No agents.")


def _list(shell: Shell, names: list[str], empty: str) -> None:
    shell.report(names, "\n".join(name.replace("\n", "\\n") for name in names) or empty)
