"""What a background job is, and one attempt at it, with its outcome written in the record."""

from datetime import datetime
from typing import NamedTuple, Protocol

from agent_memory.errors import AgentMemoryError
from agent_memory.operations import UserStore, retries
from agent_memory.runtime import clock
from agent_memory.storage import Failed, Record
from agent_memory.storage.schedule import FAILING


class Job(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def eager(self) -> bool:
        """Whether `flush` and `close` run it before its time."""

    @property
    def uses_model(self) -> bool: ...

    def run(self, user: UserStore, *, force: bool) -> Exception | None:
        """Do what is due; with `force`, also what was waiting for more to gather. The job's claim is held.

        An error that it raises delays all of the job. If only a part of the work failed, it records that, allows
        for it in `next_due`, and returns the error.
        """

    def next_due(self, user: UserStore, record: Record) -> datetime | None:
        """Return when there is work next, for any process."""


class Outcome(NamedTuple):
    due: datetime | None
    error: Exception | None = None


def attempt(job: Job, user: UserStore, *, force: bool, retry: bool) -> Outcome:
    """Run a job whose claim is held, unless it has failed and its retry is not due."""
    task, unsaved_failures = (job.name, user.key), user.store.unsaved_failures

    def look(record: Record) -> tuple[str, Failed | None, datetime | None]:
        state = record.state.version
        before = unsaved_failures.get(task) or record.failures.get(job.name)
        if before and not retry and (later := retries.due(before, state)) > clock.now():
            record.reschedule(job.name, later if record.exists else None)
            return state, before, later
        return state, before, None

    state, before, put_off_until = user.update(look)
    if put_off_until:
        return Outcome(put_off_until)
    try:
        error, raised = job.run(user, force=force), None
    except Exception as caught:
        error = raised = caught

    def conclude(record: Record) -> datetime | None:
        if not record.exists:
            due = None
        elif raised:
            record.failures.put(failed := retries.failure(before, job.name, raised, record.state.version))
            due = retries.due(failed)
        else:
            if before:
                record.failures.clear(job.name)
            due = job.next_due(user, record)
        record.reschedule(job.name, due)
        if error and record.exists:
            record.reschedule(FAILING, clock.now())
        return due

    try:
        due = user.update(conclude)
    except AgentMemoryError as unsaved:
        # On a full disk the model is paid each time, so this process counts the attempts itself.
        unsaved_failures[task] = failed = retries.failure(before, job.name, error or unsaved, state)
        return Outcome(retries.due(failed), error or unsaved)
    unsaved_failures.pop(task, None)
    return Outcome(due, error)
