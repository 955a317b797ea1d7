"""Commands that learn, and that list what has been learned."""

from pathlib import Path
from typing import Annotated

import typer

import agent_memory
from agent_memory.cli.options import Metadata, metadata_of, read_text
from agent_memory.cli.output import fail, print_json, progress, say
from agent_memory.cli.owner import Owner
from agent_memory.cli.shell import Model, Shell, When, command, model_option, moment
from agent_memory.errors import InvalidInputError
from agent_memory.learning.report import LearningError, LearnReport


@command
def learn(
    shell: Shell,
    owner: Owner,
    everyone: Annotated[bool, typer.Option("--all", help="Learn for every user in the store.")] = False,
    llm: Model = None,
    instructions: Annotated[str, typer.Option(help="Tell the model what is worth keeping.")] = "",
) -> None:
    """Learn facts, procedures and episodes from pending messages. This calls the model."""
    if everyone and (owner.shared is not None or owner.agent is not None):
        raise InvalidInputError("--all learns for every user and agent, so leave out --shared and --agent.")
    reports: dict[str, LearnReport] = {}
    shell.require_store()
    settings = agent_memory.LearningSettings(instructions=instructions)
    memory = shell.open(background=False, learning=settings, **model_option(llm))
    _ = memory.llm  # Says how to set a model, even to a store with no users.
    for user in map(memory.user, memory.users()) if everyone else [owner.open(memory)]:
        user_id = user.id
        try:
            with progress("Learning") as bar:
                reports[user_id] = user.learn(progress=bar)
        except LearningError as error:
            reports[user_id] = error.report
        if not shell.json:
            say(f"User {user_id!r}\n{reports[user_id]}\n" if everyone else str(reports[user_id]))
    if shell.json:
        print_json(reports if everyone else reports[user_id])
    elif not reports:
        say("No users.")
    if failures := [failure for report in reports.values() for failure in report.failures]:
        fail(f"{failures[0].error} No message was lost. Run this again to retry what failed.")
        raise typer.Exit(1)


@command
def episodes(shell: Shell, owner: Owner, since: When = None, until: When = None) -> None:
    """List the summaries of finished conversations."""
    found = shell.user(owner).episodes(since=moment(since, "--since"), until=moment(until, "--until"))
    rows = ([f"{episode.at:%Y-%m-%d}", episode.session, episode.text, episode.id] for episode in found)
    shell.report_rows(found, ["date", "session", "summary", "id"], rows, empty="No episodes.")


@command
def entities(
    shell: Shell,
    owner: Owner,
    name: Annotated[str | None, typer.Argument(help="List the neighbours of this name or alias instead.")] = None,
) -> None:
    """List the people, places and things in a user's facts."""
    if name is None:
        known = shell.user(owner).entities()
        rows = ([entity.name, entity.type or "", ", ".join(entity.aliases)] for entity in known)
        shell.report_rows(known, ["name", "type", "aliases"], rows, empty="No entities.")
    else:
        relations = shell.user(owner).relations(name)
        rows = ([f"{r.at:%Y-%m-%d}", r.subject, r.predicate, r.object, r.fact_id] for r in relations)
        shell.report_rows(relations, ["date", "subject", "predicate", "object", "id"], rows, empty="No neighbours.")


@command
def procedures(
    shell: Shell,
    owner: Owner,
    name: Annotated[str | None, typer.Argument(help="Show this procedure in full.")] = None,
    version: Annotated[int | None, typer.Option(help="By default, the latest.")] = None,
    step: Annotated[list[str] | None, typer.Option(help="Save a new version with these steps.")] = None,
    script: Annotated[Path | None, typer.Option(help="Save a new version with this file's text.")] = None,
    metadata: Metadata = None,
) -> None:
    """List, show or save procedures. They are never run."""
    if name is None and (step or script or version is not None):
        raise InvalidInputError("Give the procedure's name too. Nothing was changed.")
    if metadata and not (step or script):
        raise InvalidInputError("--metadata goes with --step or --script. Nothing was changed.")
    chosen = shell.user(owner, create=bool(step or script))
    if name is None:
        found = chosen.procedures()
        rows = ([f"{p.at:%Y-%m-%d}", p.name, str(p.version), p.id] for p in found)
        shell.report_rows(found, ["date", "name", "version", "id"], rows, empty="No procedures.")
    elif step or script:
        saved = chosen.save_procedure(
            name, step or (), script=read_text(script) if script else None, metadata=metadata_of(metadata)
        )
        shell.report(saved, f"Saved as version {saved.version}{owner.where}.")
    else:
        shown = chosen.procedure(name, version)
        shell.report(shown, shown.text)
