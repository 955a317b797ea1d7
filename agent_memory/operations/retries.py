"""When failed background work is tried again, when that stops, and how it is reported."""

from datetime import datetime, timedelta

from agent_memory.errors import AgentMemoryError
from agent_memory.records.reports import FailingJob
from agent_memory.runtime import clock
from agent_memory.storage import EPISODES, LEARN, NEVER, SUMMARY, VECTORS, Failed, Queue, Record, digest

PAID = frozenset({SUMMARY, LEARN, EPISODES, VECTORS})
"""The jobs that call a model or an embedder. The others are tried again for as long as it takes."""
ATTEMPTS = 10
"""A paid job is given up after this many failures, which are spread over about a day."""
LONGEST_PAUSE = timedelta(minutes=15)
PAUSE_ONCE_GIVEN_UP = timedelta(hours=6)


def failure(before: Failed | None, job: str, error: BaseException, state: str, part: str = "") -> Failed:
    return Failed(job, part, before.attempts + 1 if before else 1, clock.now(), state, cause(error))


def due(failed: Failed, state: str | None = None) -> datetime:
    """Return when to try again. That is sooner if the work's `state` has changed, as it does when the user speaks."""
    paid, changed = failed.job in PAID, state not in (None, failed.state)
    if paid and failed.attempts >= ATTEMPTS:
        return failed.at + PAUSE_ONCE_GIVEN_UP if changed else NEVER
    if paid and not changed:
        return failed.at + timedelta(seconds=10 * 3 ** (failed.attempts - 1))
    return failed.at + pause(failed.attempts)


def pause(attempts: int) -> timedelta:
    return min(timedelta(seconds=5) * (1 << min(attempts - 1, 10)), LONGEST_PAUSE)


def cause(error: BaseException) -> str:
    """Name an error by its type and HTTP status. Its message could quote what the user said."""
    while isinstance(error, AgentMemoryError) and error.__cause__:
        error = error.__cause__
    status = getattr(error, "status_code", None)
    return f"{type(error).__name__}, {status}" if isinstance(status, int) else type(error).__name__


def part(record: Record, name: str) -> str:
    """Return what stands for a session or a memory among the failures, since its name can be the user's text."""
    return digest(record.owner, name)


def failing(record: Record, unsaved: list[Failed]) -> tuple[FailingJob, ...]:
    """Return the latest failure of each kind whose work is undone: a search may have done it, or `forget` taken it."""
    found = {(failed.job, failed.part): failed for failed in (*record.failures.all(), *unsaved)}.values()
    undone = {job: _undone(record, job) for job in {failed.job for failed in found} & PAID}
    latest = {
        (failed.job, failed.cause, due(failed) == NEVER): failed
        for failed in sorted(found, key=lambda failed: failed.at)
        if failed.job not in PAID or failed.part in undone[failed.job]
    }
    return tuple(
        FailingJob(failed.job, failed.cause, failed.attempts, failed.at, None if given_up else due(failed))
        for (_, _, given_up), failed in latest.items()
    )


def _undone(record: Record, job: str) -> set[str]:
    """Return the parts that a job has still to do, and with any of them "", which stands for the whole."""
    if job == SUMMARY:
        names = [summary.name for summary in record.summaries(stale=True)]
    elif job == VECTORS:
        names = record.unembedded()
    else:
        queue = Queue(record)
        return {""} if (queue.count() if job == LEARN else queue.outside_episodes(queue.lanes() - {None}, 1)) else set()
    return {"", *(part(record, name) for name in names)} if names else set()
