"""Reading all that a removal would take, before it is made."""

from dataclasses import replace

from agent_memory.errors import InvalidInputError
from agent_memory.operations.removal import erasure
from agent_memory.operations.removal.cascade import Plan
from agent_memory.records import Episode, Fact, Item, Knowledge, Procedure, timeline
from agent_memory.records.views import RemovalPreview, SessionSummary
from agent_memory.storage import Record


def preview(record: Record, memory_id: str | None, session: str | None, key: str | None) -> RemovalPreview:
    return _read(record, _plan(record, memory_id, session, key))


def with_some_messages(
    record: Record, memory_id: str | None, session: str | None, key: str | None, part: slice
) -> tuple[RemovalPreview, int]:
    """Return a preview for which only a `part` of the messages was read, and how many there are in all."""
    plan = _plan(record, memory_id, session, key)
    return _read(record, replace(plan, messages=plan.messages[part])), len(plan.messages)


def _plan(record: Record, memory_id: str | None, session: str | None, key: str | None) -> Plan:
    ways = (erasure.of_memory, memory_id), (erasure.of_session, session), (erasure.of_document, key)
    if len(asked := [(of, name) for of, name in ways if name is not None]) > 1:
        raise InvalidInputError("Give only one of `id`, `session` and `key`.")
    of, name = asked[0] if asked else (erasure.of_agent, record.agent)
    return erasure.everything(record) if name is None else erasure.planned(record, of(record, name))[0].seen(record)


def _read(record: Record, plan: Plan) -> RemovalPreview:
    said, notes = record.messages.get(plan.messages, withdrawn_too=True), plan.notes
    return RemovalPreview(
        messages=tuple(sorted((said[each] for each in plan.messages), key=lambda message: message.at)),
        facts=tuple(timeline.in_order(note for note in notes if isinstance(note, Fact))),
        knowledge=tuple(sorted((n for n in notes if isinstance(n, Knowledge)), key=lambda n: (n.key or "", n.part))),
        procedures=tuple(timeline.in_sequence(note for note in notes if isinstance(note, Procedure))),
        episodes=tuple(sorted((note for note in notes if isinstance(note, Episode)), key=lambda note: note.at)),
        items=tuple(note for note in notes if isinstance(note, Item)),
        summaries=tuple(SessionSummary(each.session, each.text, each.agent) for each in plan.summaries),
    )
