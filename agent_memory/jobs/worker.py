"""Runs background jobs from the record's schedule. The work is in the record, so stopping loses none."""

import atexit
import logging
import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta

# Chroma imports httpx in the background, and OpenAI's client uses whatever part of it is in `sys.modules` by then.
import httpx  # noqa: F401

from agent_memory.errors import AgentMemoryError, ConfigurationError
from agent_memory.jobs.attempts import Job, Outcome, attempt
from agent_memory.operations import Store, UserStore, retries
from agent_memory.records.reports import JobFailure
from agent_memory.runtime import clock, forks
from agent_memory.storage import NEVER
from agent_memory.storage.backend import LOCK_SECONDS, busy

log = logging.getLogger("agent_memory")

STARTING = {True: 4, False: 1}
"""How many jobs that use a model, and that do not, run before another has to wait."""
PATIENCE = timedelta(seconds=0.5)
"""A job that has run this long stops counting, so that a slow or hung one delays no other user."""
THREADS = {True: 64, False: 8}
"""How many jobs of each sort run at most, counting the slow ones."""
POLL = timedelta(seconds=20)
"""How often a worker looks for jobs that other processes scheduled."""
EXIT_SECONDS = 3.0


Task = tuple[str, str]
"""A job's name and a user's key."""


class Worker:
    def __init__(self, store: Store, jobs: Sequence[Job], *, background: bool) -> None:
        self._store, self._background = store, background
        self._jobs = {job.name: job for job in jobs}
        self._stopping = False
        self._reset()
        store.database.on_use = self._on_use
        _workers.add(self)

    def _reset(self) -> None:
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._due: dict[Task, datetime] = {}
        self._running: dict[Task, tuple[threading.Thread, datetime]] = {}
        self._pauses: dict[Task, tuple[int, datetime]] = {}
        self._resting: dict[Task, datetime] = {}
        self._polled = clock.EPOCH
        self._next_tick = clock.EPOCH
        self._started = False

    def flush(self) -> list[JobFailure]:
        """Run all that is due, or only waits for more to gather, in this thread."""
        failures = []
        for job in self._jobs.values():
            keys = self._store.backend.due(job.name, None if job.eager else clock.now())
            failures += self._drain(job, {*keys, *self._own(job)}, lambda: False, retry=True)
        return failures

    def retry(self, key: str, names: Collection[str]) -> None:
        """Run these jobs of one user in this thread, even if the background has given them up."""
        self._store.require_writable()
        for job in self._jobs.values():
            if job.name in names:
                self._drain(job, [key], lambda: False, retry=True)
        if unknown := sorted(set(names) - self._jobs.keys()):
            raise ConfigurationError(f"The {unknown[0]} job needs a model, and this process has none. It stays queued.")

    def close(self, timeout: float) -> None:
        """Spend up to `timeout` seconds on the work that this process caused, and stop."""
        self._stopping = True
        self._wake.set()
        deadline = time.monotonic() + timeout

        def finish() -> None:
            for job in self._jobs.values():
                if self._background or not job.uses_model:
                    self._drain(job, self._own(job), lambda: time.monotonic() > deadline, retry=False)

        # A model call cannot be interrupted, so it runs where it can be left behind.
        last = threading.Thread(target=finish, name="agent-memory-close", daemon=True)
        last.start()
        self._join([last], deadline)

    def _join(self, threads: Sequence[threading.Thread], deadline: float) -> None:
        with self._lock:
            threads = [*threads, *(thread for thread, _ in self._running.values())]
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _own(self, job: Job) -> list[str]:
        now = clock.now()
        with self._lock:
            tasks = [task for task, at in self._due.items() if job.eager or at <= now] + list(self._running)
        return [key for name, key in dict.fromkeys(tasks) if name == job.name]

    def _drain(self, job: Job, keys: Iterable[str], stop: Callable[[], bool], *, retry: bool) -> list[JobFailure]:
        failures = []
        for key in keys:
            if stop():
                break
            with self._lock:
                self._due.pop((job.name, key), None)
            if error := self._run(job, key, force=True, retry=retry):
                failures.append(JobFailure(job.name, self._user_id(key), error))
        return failures

    def _user_id(self, key: str) -> str | None:
        try:
            return UserStore(self._store, key).name() or None
        except AgentMemoryError:
            return None

    def _run(self, job: Job, key: str, *, force: bool, retry: bool = False) -> Exception | None:
        """Run a job, and plan its next run. Only with `retry` is one that failed tried before its time."""
        task, user, started = (job.name, key), UserStore(self._store, key), clock.now()
        try:
            with user.claim(job.name, LOCK_SECONDS if force else 0) as claimed:
                if not claimed:
                    if force:
                        raise busy()
                    self._plan(task, started + timedelta(seconds=2))
                    return None
                with forks.background:
                    outcome = attempt(job, user, force=force, retry=retry)
        except Exception as error:
            outcome = Outcome(started, error)
        if outcome.error and not self._store.database.closed:
            log.warning("The %s job failed (%s), and stays queued.", job.name, retries.cause(outcome.error))
        self._pace(task, outcome, started)
        return outcome.error

    def _pace(self, task: Task, outcome: Outcome, started: datetime) -> None:
        now = clock.now()
        if outcome.error and outcome.due and outcome.due <= now:
            # The job stopped early, as in an outage, and the rest of its work would fail in the same way.
            count = self._pauses.get(task, (0, None))[0] + 1
            self._pauses[task] = count, now + retries.pause(count)
            self._plan(task, now)
            return
        self._pauses.pop(task, None)
        if outcome.due and outcome.due > started:
            self._plan(task, outcome.due)
        elif outcome.due:  # Work that was due, and still is, waits for a model that this process does not have.
            self._resting[task] = started + retries.LONGEST_PAUSE

    def _plan(self, task: Task, at: datetime) -> None:
        if task[0] not in self._jobs or at >= NEVER:
            return
        if pause := self._pauses.get(task):
            at = max(at, pause[1])
        if at > clock.now() + 2 * retries.LONGEST_PAUSE and not self._jobs[task[0]].eager:
            return  # A later poll finds it, and meanwhile it takes no memory.
        with self._lock:
            self._due[task] = min(at, self._due.get(task, at))
            if at < self._next_tick:
                self._wake.set()

    def _on_use(self, key: str, scheduled: dict[str, datetime]) -> None:
        for name, at in scheduled.items():
            self._plan((name, key), at)
        # Started on first use, so that a server can make its Memory before it forks.
        if self._background and not self._started:
            with self._lock:
                if not self._started:
                    self._started = True
                    arguments = weakref.ref(self), self._wake
                    threading.Thread(target=_dispatch, args=arguments, name="agent-memory", daemon=True).start()

    def _tick(self) -> float:
        """Start the tasks that are due, and return the seconds until the next."""
        now = clock.now()
        if now >= self._polled + POLL:
            self._polled = now
            self._poll(now + POLL)
        with self._lock:
            self._next_tick = self._polled + POLL
            room = {sort: self._room_at(sort) for sort in THREADS}
            # The latest first, so that a user who is here now does not wait behind a backlog.
            for at, task in sorted(((at, task) for task, at in self._due.items()), reverse=True):
                if task in self._running:
                    continue
                sort = self._jobs[task[0]].uses_model
                if (at := max(at, room[sort])) > now:
                    self._next_tick = min(at, self._next_tick)
                    continue
                del self._due[task]
                thread = threading.Thread(target=self._work, args=(task,), name="agent-memory-job", daemon=True)
                self._running[task] = thread, now
                thread.start()
                room[sort] = self._room_at(sort)
            return (self._next_tick - now).total_seconds()

    def _room_at(self, uses_model: bool) -> datetime:
        """Return when another job of this sort may start, if none ends before."""
        starts = sorted(at for (name, _), (_, at) in self._running.items() if self._jobs[name].uses_model == uses_model)
        if len(starts) >= THREADS[uses_model]:
            return self._polled + POLL
        return starts[-STARTING[uses_model]] + PATIENCE if len(starts) >= STARTING[uses_model] else clock.EPOCH

    def _poll(self, by: datetime) -> None:
        try:
            self._store.let_go()
            for name in self._jobs:
                for key, at in self._store.backend.due(name, by).items():
                    if self._resting.get((name, key), by) <= by:
                        self._resting.pop((name, key), None)
                        self._plan((name, key), at)
        except (AgentMemoryError, OSError) as error:
            log.warning("Could not read the schedule of background jobs (%s).", type(error).__name__)

    def _work(self, task: Task) -> None:
        try:
            self._run(self._jobs[task[0]], task[1], force=False)
        finally:
            with self._lock:
                del self._running[task]
            self._wake.set()


def _dispatch(reference: "weakref.ref[Worker]", wake: threading.Event) -> None:
    """Hold the worker only weakly, so that a Memory that is never closed can still be collected."""
    while (worker := reference()) and not worker._stopping:
        wake.clear()
        seconds = worker._tick()
        del worker
        wake.wait(seconds)
        time.sleep(0.01)  # Lets a burst of wakes share one tick.


_workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """Let running jobs end: Python aborts if it exits while a thread is inside ONNX Runtime or Chroma."""
    deadline = time.monotonic() + EXIT_SECONDS
    for worker in list(_workers):
        if not worker._stopping:
            worker._stopping = True
            worker._join([], deadline)


def _after_fork() -> None:
    for worker in _workers:
        worker._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
