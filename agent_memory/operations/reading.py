"""Plain reads of a user's record."""

from collections.abc import Callable, Container
from contextlib import suppress
from datetime import datetime
from typing import TypeVar, get_args

from agent_memory.errors import InvalidInputError, NotFoundError
from agent_memory.operations import UserStore
from agent_memory.operations.notes.facts import as_seen, every, find, timeline_of
from agent_memory.operations.notes.procedures import procedure, versions
from agent_memory.operations.removal.withdrawn_notes import part_id
from agent_memory.operations.searching import save_retrievals
from agent_memory.records import Episode, Fact, Gone, Item, Message, Note, Procedure, limits, timeline
from agent_memory.records.reports import Retrieval, Status
from agent_memory.records.views import FactEntry, FactState, Origin
from agent_memory.runtime import clock
from agent_memory.storage import Queue, Record, spending

T = TypeVar("T")
_MOST_ROWS = 2**31 - 1
_ORIGINS: dict[Gone | None, Origin] = {
    None: "stored directly",
    "forgotten": "source forgotten",
    "expired": "source expired",
    "not imported": "source not imported",
}


def messages(record: Record, session: str | None, limit: int | None, before: str | None) -> list[Message]:
    limits.optional_label(session, "The session")
    if limit is not None:
        limits.count(limit, "limit", _MOST_ROWS)
    ids = [] if before is None else [limits.label(before, "`before`")]
    mark = next(iter(record.messages.get(ids, withdrawn_too=True).values()), None)
    if ids and not mark:
        raise NotFoundError("`before` is not the id of one of this user's messages.")
    return record.messages.by_time(session, limit, mark, withdrawn_too=True)


def facts(record: Record, as_of: datetime | str | None) -> list[Fact]:
    moment = None if as_of is None else limits.utc(as_of, "as_of")
    known = every(record)
    return timeline.in_order(timeline.true_at(known, moment) if moment else timeline.current(known, clock.now()))


def history(record: Record, fact_id: str) -> list[Fact]:
    return timeline_of(record, find(record, fact_id).line)


def all_facts(record: Record, state: FactState | None, versions_of: str | None) -> list[FactEntry]:
    if state not in (None, *get_args(FactState)):
        raise InvalidInputError(f"state must be one of {', '.join(get_args(FactState))}.")
    known = [*every(record), *(note for note in record.notes.withdrawn() if isinstance(note, Fact))]
    parts = {part_id(fact.id) for fact in known}  # What withdrawn messages gave a fact that is still in use.
    if versions_of is not None:
        if not isinstance(one := get(record, versions_of), Fact):
            raise NotFoundError("This user has no fact with that id.")
        known = [fact for fact in known if fact.line == one.line]
    now = clock.now()
    chosen = [fact for fact in known if fact.id not in parts and state in (None, state_of(fact, now))]
    seen = record.messages.seqs([source for fact in chosen for source in fact.sources])
    return [FactEntry(fact, state_of(fact, now), origin_of(fact, seen)) for fact in timeline.in_order(chosen)]


def state_of(fact: Fact, now: datetime) -> FactState:
    if fact.withdrawn_at:
        return "withdrawn"
    if fact.until and fact.until <= max(now, fact.at):
        return "ended"
    return "planned" if fact.at > now else "current"


def origin_of(note: Fact | Procedure, seen: Container[str]) -> Origin:
    """`seen` has the ids of the messages that are in view."""
    if note.sources:
        return "said" if any(source in seen for source in note.sources) else "source out of view"
    return _ORIGINS[note.sources_gone]


def procedure_versions(record: Record, name: str) -> list[Procedure]:
    return list(versions(record, procedure(record, name, None).name))


def procedures(record: Record) -> list[Procedure]:
    return sorted(timeline.latest_versions(record.notes.all(Procedure)), key=lambda p: p.name.casefold())


def episodes(record: Record, since: datetime | str | None, until: datetime | str | None) -> list[Episode]:
    start = None if since is None else limits.utc(since, "since")
    end = None if until is None else limits.utc(until, "until")
    within = [e for e in record.notes.all(Episode) if (not start or e.ended_at >= start) and (not end or e.at < end)]
    return sorted(within, key=lambda episode: (episode.at, episode.id))


def get(record: Record, memory_id: str) -> Message | Note:
    ids = [limits.label(memory_id, "The id")]
    note = record.notes.get(ids, withdrawn_too=True).get(memory_id)
    found = note or record.messages.get(ids, withdrawn_too=True).get(memory_id)
    if found is None or isinstance(found, Item):
        raise NotFoundError("This user has no memory with that id.")
    return as_seen(record, found) if isinstance(found, Fact) else found


def here_or_shared(user: UserStore, read: Callable[[Record], T]) -> T:
    """Return what `read` finds in the user's record, or else in the first of their shared memories that has it."""
    *earlier, last = user, *user.shared_stores()
    for store in earlier:
        with suppress(NotFoundError):
            return store.read(read)
    return last.read(read)


def status(record: Record, user: UserStore) -> Status:
    counts, state = record.notes.counts(), record.state
    pending, failed, errors = record.messages.unlearned()
    # These are counted for the user as a whole, so they would tell one agent of another's messages.
    doubts = {"dropped": {}, "quoted": {}} if record.agent else Queue(record).doubts()
    jobs, spent = user.failing(record), spending.by_job(record)
    total = spending.total(spent)
    return Status(
        revision=state.version,
        messages=record.messages.count(),
        facts=counts["fact"],
        knowledge=counts["knowledge"],
        procedures=counts["procedure"],
        episodes=counts["episode"],
        items=counts["item"],
        pending=pending,
        failed=failed,
        errors=(*errors, *dict.fromkeys(map(str, jobs))),
        timezone=state.timezone,
        dropped=doubts["dropped"],
        quoted=doubts["quoted"],
        jobs=jobs,
        calls=total.calls,
        input_tokens=total.input_tokens,
        output_tokens=total.output_tokens,
        spending=spent,
    )


def retrievals(record: Record, user: UserStore) -> list[Retrieval]:
    if not user.store.read_only:
        save_retrievals(record, user)
    return record.retrievals()
