"""Commands that learn, and that list what has been learned or taught."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import agent_memory
from agent_memory.cli.output import fail, print_json, progress, say
from agent_memory.cli.shell import Model, Shell, UserId, When, command, model_option, moment
from agent_memory.errors import InvalidInputError
from agent_memory.learning.report import LearningError, LearnReport

_EXCERPT = 200


@command
def learn(
    shell: Shell,
    user: UserId = "default",
    everyone: Annotated[bool, typer.Option("--all", help="Learn for every user in the store.")] = False,
    llm: Model = None,
    instructions: Annotated[str, typer.Option(help="Tell the model what is worth keeping.")] = "",
) -> None:
    """Learn facts, procedures and episodes from pending messages. This calls the model."""
    reports: dict[str, LearnReport] = {}
    shell.require_store()
    settings = agent_memory.LearningSettings(instructions=instructions)
    memory = shell.open(background=False, learning=settings, **model_option(llm))
    _ = memory.llm  # Says how to set a model, even to a store with no users.
    for user_id in memory.users() if everyone else [user]:
        try:
            with progress("Learning") as bar:
                reports[user_id] = memory.user(user_id).learn(progress=bar)
        except LearningError as error:
            reports[user_id] = error.report
        if not shell.json:
            say(f"User {user_id!r}\n{reports[user_id]}\n" if everyone else str(reports[user_id]))
    if shell.json:
        print_json(reports if everyone else reports[user])
    elif not reports:
        say("No users.")
    if failures := [failure for report in reports.values() for failure in report.failures]:
        fail(f"{failures[0].error} No message was lost. Run this again to retry what failed.")
        raise typer.Exit(1)


@command
def episodes(shell: Shell, user: UserId = "default", since: When = None, until: When = None) -> None:
    """List the summaries of finished conversations."""
    found = shell.user(user).episodes(since=moment(since, "--since"), until=moment(until, "--until"))
    rows = ([f"{episode.at:%Y-%m-%d}", episode.session, episode.text, episode.id] for episode in found)
    shell.report_rows(found, ["date", "session", "summary", "id"], rows, empty="No episodes.")


@command
def entities(
    shell: Shell,
    name: Annotated[str | None, typer.Argument(help="List the neighbours of this name or alias instead.")] = None,
    user: UserId = "default",
) -> None:
    """List the people, places and things in a user's facts."""
    if name is None:
        known = shell.user(user).entities()
        rows = ([entity.name, entity.type or "", ", ".join(entity.aliases)] for entity in known)
        shell.report_rows(known, ["name", "type", "aliases"], rows, empty="No entities.")
    else:
        relations = shell.user(user).relations(name)
        rows = ([f"{r.at:%Y-%m-%d}", r.subject, r.predicate, r.object, r.fact_id] for r in relations)
        shell.report_rows(relations, ["date", "subject", "predicate", "object", "id"], rows, empty="No neighbours.")


@command
def procedures(
    shell: Shell,
    name: Annotated[str | None, typer.Argument(help="Show this procedure in full.")] = None,
    user: UserId = "default",
    version: Annotated[int | None, typer.Option(help="By default, the latest.")] = None,
    step: Annotated[list[str] | None, typer.Option(help="Save a new version with these steps.")] = None,
    script: Annotated[Path | None, typer.Option(help="Save a new version with this file's text.")] = None,
) -> None:
    """List, show or save procedures. They are never run."""
    if name is None and (step or script or version is not None):
        raise InvalidInputError("Give the procedure's name too. Nothing was changed.")
    owner = shell.user(user, create=bool(step or script))
    if name is None:
        found = owner.procedures()
        rows = ([f"{p.at:%Y-%m-%d}", p.name, str(p.version), p.id] for p in found)
        shell.report_rows(found, ["date", "name", "version", "id"], rows, empty="No procedures.")
    elif step or script:
        saved = owner.save_procedure(name, step or (), script=_read(script) if script else None)
        shell.report(saved, f"Saved as version {saved.version}.")
    else:
        shown = owner.procedure(name, version)
        shell.report(shown, shown.text)


@command
def knowledge(
    shell: Shell,
    user: UserId = "default",
    topic: str | None = None,
    add: Annotated[Path | None, typer.Option(help="Store this text file under --topic; - is standard input.")] = None,
    source: Annotated[str | None, typer.Option(help="Where the text came from; by default, the file's name.")] = None,
) -> None:
    """List a user's reference texts, or add one."""
    owner = shell.user(user, create=bool(add))
    if add is None:
        found = owner.knowledge(topic)
        rows = ([k.topic or "", k.source or "", " ".join(k.text[:_EXCERPT].split()), k.id] for k in found)
        shell.report_rows(found, ["topic", "source", "begins", "id"], rows, empty="No knowledge.")
    elif topic is None:
        raise InvalidInputError("--add needs a --topic. Nothing was changed.")
    else:
        stored = owner.add_knowledge(_read(add), topic=topic, source=source or (add.name if add.name != "-" else None))
        shell.report(stored, f"Stored as {stored.id}.")


def _read(path: Path) -> str:
    """Read no more than could be stored, and one character to show that there was more."""
    from agent_memory.records import limits

    try:
        if str(path) == "-":
            return sys.stdin.read(limits.DOCUMENT + 1)
        with path.open(encoding="utf-8-sig") as file:
            return file.read(limits.DOCUMENT + 1)
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} is not UTF-8 text. Nothing was changed.") from None
