"""Plain reads of a user's record."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from agent_memory.errors import NotFoundError
from agent_memory.operations import UserStore
from agent_memory.operations.notes.facts import as_seen, every, find, timeline_of
from agent_memory.operations.searching import save_retrievals
from agent_memory.records import Episode, Fact, Item, Message, Note, Procedure, limits, timeline
from agent_memory.records.reports import Retrieval, Status
from agent_memory.runtime import clock
from agent_memory.storage import Queue, Record, spending

T = TypeVar("T")
_MOST_ROWS = 2**31 - 1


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
        calls=sum(each.calls for each in spent.values()),
        input_tokens=sum(each.input_tokens for each in spent.values()),
        output_tokens=sum(each.output_tokens for each in spent.values()),
        spending=spent,
    )


def retrievals(record: Record, user: UserStore) -> list[Retrieval]:
    if not user.store.read_only:
        save_retrievals(record, user)
    return record.retrievals()
