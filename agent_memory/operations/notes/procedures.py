"""Procedures and their versions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent_memory.errors import InvalidInputError, NotFoundError
from agent_memory.operations import vectors
from agent_memory.operations.notes import lineage
from agent_memory.records import Procedure, limits, timeline
from agent_memory.runtime import clock
from agent_memory.storage import Record


def draft_procedure(name: str, steps: Iterable[str], script: str | None, description: str) -> Procedure:
    if isinstance(steps, str) or not isinstance(steps, Iterable):
        raise InvalidInputError("steps must be a list of strings; pass whole text as script=. Nothing was changed.")
    procedure = Procedure(
        timeline.new_id("procedure"),
        limits.label(name, "The name"),
        version=1,
        at=clock.now(),
        description=limits.text(description, "The description", limits.FACT, blank=True),
        steps=tuple(limits.text(step, "A step", limits.FACT) for step in steps),
        script=None if script is None else limits.text(script, "The script", limits.DOCUMENT),
    )
    if not (procedure.steps or procedure.script):
        raise InvalidInputError("A procedure needs steps or a script. Nothing was changed.")
    limits.text(procedure.text, "The procedure", limits.DOCUMENT)
    return procedure


def put_procedure(record: Record, new: Procedure) -> Procedure:
    """Store a procedure as its name's next version. A repeat of the last version gives it its topic and sources."""
    new = replace(new, metadata=lineage.inherited(record, new))
    if earlier := [each for each in versions(record, new.name) if each.agent in (None, new.agent)]:
        last = earlier[-1]
        same = (last.steps, last.script, last.description) == (
            new.steps,
            new.script,
            new.description or last.description,
        )
        if same and last.agent == new.agent:
            sources = tuple(dict.fromkeys(last.sources + new.sources))
            new = replace(last, topic=new.topic or last.topic, sources=sources, metadata=last.metadata | new.metadata)
        else:
            new = replace(new, version=max(each.version for each in earlier) + 1)
    record.notes.put([new])
    vectors.expect(record)
    return new


def versions(record: Record, name: str) -> Sequence[Procedure]:
    return timeline.in_sequence(record.notes.in_slot(Procedure, name.casefold()))


def procedure(record: Record, name: str, version: int | None) -> Procedure:
    found = [p for p in versions(record, limits.label(name, "The name")) if version in (None, p.version)]
    if not found:
        raise NotFoundError("This user has no procedure with that name and version. `procedures()` lists them.")
    return found[-1]
