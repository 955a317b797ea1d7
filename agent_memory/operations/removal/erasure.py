"""Forgetting a memory, a session, a document, an agent's part or a whole user."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from agent_memory.errors import NotFoundError
from agent_memory.operations import UserStore
from agent_memory.operations.notes import knowledge
from agent_memory.operations.removal import cascade, relearning, withdrawn_notes
from agent_memory.records import Fact, Procedure, fingerprints, limits, timeline
from agent_memory.records.agents import sees
from agent_memory.records.reports import Removal
from agent_memory.storage import Record, Stored, collection
from agent_memory.storage.notes import document_slot

Choice: TypeAlias = Callable[[Sequence[Stored]], cascade.Plan]
"""Says what is to go, given every note."""


def forget(record: Record, user: UserStore, memory_id: str, *, dry_run: bool) -> Removal:
    return _remove(record, user, of_memory(record, memory_id), dry_run=dry_run)


def forget_session(record: Record, user: UserStore, session: str, *, dry_run: bool) -> Removal:
    return _remove(record, user, of_session(record, session), dry_run=dry_run)


def forget_knowledge(record: Record, user: UserStore, key: str, *, dry_run: bool) -> Removal:
    choose = of_document(record, key)
    if not dry_run:
        record.bury([document_slot(key)])  # So that its next text is known for a revision.
    return _remove(record, user, choose, dry_run=dry_run)


def forget_own_documents(record: Record, user: UserStore, keys: Sequence[str]) -> Removal:
    """Forget this handle's own documents in one removal, since each removal compacts the whole record."""
    ids = {section.id for key in keys for section in knowledge.sections(record, key, user.agent)}
    record.bury([document_slot(key) for key in keys])
    return _remove(record, user, lambda notes: cascade.plan(record, notes, (), ids), dry_run=False)


def _erase_agent(record: Record, user: UserStore, agent: str, *, dry_run: bool) -> Removal:
    return _remove(record, user, of_agent(record, agent), dry_run=dry_run, bury=False)


def of_memory(record: Record, memory_id: str) -> Choice:
    ids, view = [limits.label(memory_id, "The id")], record.view
    note = record.notes.get(ids, withdrawn_too=True).get(memory_id)
    message = record.messages.get(ids, withdrawn_too=True).get(memory_id)
    if not (note or message or record.buried(ids)):
        raise NotFoundError("This user has no memory with that id. Nothing was removed.")

    def choose(notes: Sequence[Stored]) -> cascade.Plan:
        if not note:
            return (
                cascade.plan(record, notes, record.messages.with_replies(message), ()) if message else cascade.Plan([])
            )
        whole = next(each for each in notes if memory_id in (each.id, withdrawn_notes.part_id(each.id)))
        versions = _with_earlier_versions(notes, whole)
        sources = [source for v in versions if isinstance(v, Fact | Procedure) for source in v.sources]
        said = record.messages.get(sources, withdrawn_too=True).values()
        # A common fact may have been learned by another agent, whose conversation is not this one's to remove.
        messages = list(
            dict.fromkeys(m for each in said if sees(view, each.agent) for m in record.messages.exchange(each))
        )
        return cascade.plan(record, notes, messages, {version.id for version in versions}, keep_orphans=True)

    return choose


def of_session(record: Record, session: str) -> Choice:
    messages = record.messages.ids(session=limits.label(session, "The session"))
    return lambda notes: cascade.plan(record, notes, messages, ())


def of_document(record: Record, key: str) -> Choice:
    seen = knowledge.listed(record, None, key)
    ids = {each.id for each in seen if record.agent and each.agent} or {each.id for each in seen}
    if not ids:
        raise NotFoundError("This memory has no knowledge with that key. Nothing was removed.")
    return lambda notes: cascade.plan(record, notes, (), ids)


def of_agent(record: Record, agent: str) -> Choice:
    def choose(notes: Sequence[Stored]) -> cascade.Plan:
        own = {note.id for note in notes if note.agent == agent}
        plan = cascade.plan(record, notes, record.messages.ids(agent=agent), own, keep_orphans=True)
        return replace(plan, summaries=list({*plan.summaries, *(s for s in record.summaries(agent=agent) if s.text)}))

    return choose


def _with_earlier_versions(notes: Sequence[Stored], note: Stored) -> Sequence[Stored]:
    same_agent = [each for each in notes if each.agent == note.agent]
    if isinstance(note, Fact):
        line = timeline.in_order(fact for fact in same_agent if isinstance(fact, Fact) and fact.line == note.line)
        earlier, later = line[: line.index(note) + 1], line[line.index(note) + 1 :]
        repeats = [fact for fact in later if fact.withdrawn_at and fact.text == note.text]
        # What a withdrawn version had replaced is in use again.
        return [fact for fact in (*earlier, *repeats) if fact.withdrawn_at or not note.withdrawn_at]
    if isinstance(note, Procedure):
        versions = (p for p in same_agent if isinstance(p, Procedure) and p.name.casefold() == note.name.casefold())
        return [p for p in versions if p.version <= note.version and (p.withdrawn_at or not note.withdrawn_at)]
    return [note]


def planned(record: Record, choose: Choice) -> tuple[cascade.Plan, list[Fact]]:
    """Return what is to go of every agent's memories, and the facts that withdrawal has split."""
    with record.viewed(None):
        notes, split = withdrawn_notes.rejoined(record)
        return choose(notes), split


def _remove(record: Record, user: UserStore, choose: Choice, *, dry_run: bool, bury: bool = True) -> Removal:
    """What rests on a memory goes whichever agent has it, but only what is in view is reported."""
    plan, split = planned(record, choose)
    report = plan.seen(record).report(dry_run=dry_run)
    if not dry_run:
        with record.viewed(None):
            _carry_out(user, record, plan, split, bury=bury)
    return report


def _carry_out(user: UserStore, record: Record, plan: cascade.Plan, split: Sequence[Fact], *, bury: bool) -> None:
    """The plan takes the facts that withdrawal has `split` as whole, so they are joined, and then split again."""
    if plan.messages or plan.notes or plan.summaries:
        user.collection(record).drop()
        if bury:
            parts = (withdrawn_notes.part_id(note.id) for note in plan.notes if isinstance(note, Fact))
            record.bury([*plan.messages, *(note.id for note in plan.notes), *parts])
            record.bury(fingerprints.to_bury(plan.messages))
            relearning.bar(record, plan.notes, set(plan.messages))
        record.state.start_epoch()
        record.state.forgot_in = record.state.revision
        record.notes.delete([withdrawn_notes.part_id(fact.id) for fact in split])
        record.notes.put(split)
        cascade.carry_out(record, plan)
        if split:
            withdrawn_notes.follow_messages(record)
        record.scrub()
    # With nothing to remove, this may repeat a call that could not finish, and must not claim more than that did.
    record.finish_scrubbing()
    with user.index(record) as index:
        index.catch_up(record)


def erase(user: UserStore, *, dry_run: bool) -> Removal:
    """Remove the user, or what one agent recorded. A damaged record is removed too, though it cannot be listed."""
    if user.agent:
        return user.update(_erase_agent, user, user.agent, dry_run=dry_run)
    store = user.store
    if dry_run:
        return store.database.run(user.key, everything).report(dry_run=True)

    def drop_derived(record: Record | None) -> None:
        if record is None:
            collection.drop(store.vector_stores, user.key, store.embeddings, None, used=True)
        elif record.exists:
            user.collection(record).drop()
        store.vector_stores.let_go()
        store.indexes.discard(user.key)

    return (store.database.erase(user.key, everything, drop_derived) or cascade.Plan([])).report(dry_run=False)


def everything(record: Record) -> cascade.Plan:
    summaries = [summary for summary in record.summaries() if summary.text]
    return cascade.Plan(record.messages.ids(), withdrawn_notes.rejoined(record)[0], summaries=summaries)
