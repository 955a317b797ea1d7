"""Changing a reference text or a procedure that is stored, and keeping all else about it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypedDict, TypeVar

from agent_memory.errors import ConflictError, NotFoundError
from agent_memory.operations import vectors
from agent_memory.operations.notes import knowledge, procedures
from agent_memory.records import Knowledge, Procedure, limits
from agent_memory.runtime import clock
from agent_memory.storage import INDEX, SHORTLY, Record

N = TypeVar("N", Knowledge, Procedure)


class KnowledgeChanges(TypedDict, total=False):
    text: str
    topic: str | None
    source: str | None


class ProcedureChanges(TypedDict, total=False):
    steps: Iterable[str]
    script: str | None
    description: str
    topic: str | None


def _find(record: Record, kind: type[N], note_id: str) -> N:
    note = record.notes.get([limits.label(note_id, "The id")]).get(note_id)
    if not isinstance(note, kind):
        raise NotFoundError(
            f"This memory has no {kind.kind} with that id; it may have been replaced or removed. Nothing was changed."
        )
    return note


def edit_knowledge(record: Record, knowledge_id: str, changes: KnowledgeChanges) -> Knowledge:
    limits.keywords(changes, KnowledgeChanges)
    old = _find(record, Knowledge, knowledge_id)
    labels: knowledge.KnowledgeOptions = {
        "topic": changes.get("topic", old.topic),
        "source": changes.get("source", old.source),
    }
    checked = knowledge.draft(changes.get("text", old.text), labels, old.agent)
    new = replace(old, topic=checked.topic, source=checked.source)
    if checked.text != old.text:
        new = replace(new, id=checked.id, text=checked.text, at=checked.at, revised=True)
        record.notes.delete([old.id])
        record.bury([old.id])  # An old export must not bring it back.
    record.notes.put([new])
    vectors.expect(record)
    record.schedule(INDEX, clock.now() + SHORTLY)
    return new


def edit_procedure(record: Record, procedure_id: str, changes: ProcedureChanges) -> Procedure:
    limits.keywords(changes, ProcedureChanges)
    old = _find(record, Procedure, procedure_id)
    agent = record.agent or old.agent
    versions = [each for each in procedures.versions(record, old.name) if each.agent in (None, agent)]
    if versions[-1].id != old.id:
        raise ConflictError(
            f"That procedure has been replaced by version {versions[-1].version}. Nothing was changed. Edit that one."
        )
    drafted = procedures.draft_procedure(
        old.name,
        changes.get("steps", old.steps),
        changes.get("script", old.script),
        changes.get("description", old.description),
    )
    new = replace(old, topic=limits.optional_label(changes.get("topic", old.topic), "The topic"))
    if drafted.text != old.text or (new != old and agent != old.agent):
        version = max(each.version for each in versions) + 1
        new = replace(drafted, version=version, topic=new.topic, metadata=old.metadata, agent=agent)
        # It may still hold what these messages said, so forgetting them must reach it.
        new = replace(new, sources=old.sources, sources_gone=old.sources_gone)
    record.notes.put([new])
    vectors.expect(record)
    return new
