"""A round of learning for one user: asked for by `learn()`, or started by the background."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from langchain_core.language_models import BaseChatModel

from agent_memory.learning.backlog import Backlog
from agent_memory.learning.learner import Learner
from agent_memory.learning.report import LearningError, LearnReport, Tally
from agent_memory.operations import UserStore
from agent_memory.providers.models import Models
from agent_memory.records.reports import Progress
from agent_memory.settings import LearningSettings
from agent_memory.storage import EPISODES, LEARN, Queue, Record, is_shared
from agent_memory.storage.backend import busy


def learn(user: UserStore, models: Models, settings: LearningSettings, progress: Progress | None) -> LearnReport:
    """Drain a user's queue. Raise `LearningError` only if there were failures and nothing else."""
    lanes = user.read(_waiting_lanes)
    if not any(map(models.serves, {None, *(lanes or ()), *models.lanes})):
        _ = models.learning  # Raises the error that says how to set a model.
    if lanes is None:
        return Tally().report(0, **_whose(user))
    with _claim(user, LEARN):
        lanes = user.read(_waiting_lanes)  # More may have come during the wait for the claim.
        learners = _learners(user, models, Backlog(lanes or (), settings, force=True, limit=None), tally := Tally())
        _learn_all(user, learners, progress or (lambda done, total: None))
    with _claim(user, EPISODES):
        for learner in learners:
            learner.summarise()
    report = _report(user, tally)
    if tally != Tally():
        user.store.learned.tell(report)
    if report.failures and not (report.messages or report.episodes):
        raise _failure(report)
    return report


def in_background(user: UserStore, models: Models, backlog: Backlog, job: str) -> LearningError | None:
    """Do one job's work on a backlog, and return what failed."""
    for learner in _learners(user, models, backlog, tally := Tally()):
        if job == LEARN:
            learner.learn_due()
        else:
            learner.summarise()
    if user.store.learned and tally != Tally():
        user.store.learned.tell(_report(user, tally))
    if not tally.failures:
        return None
    # Unless it was forced, nobody reads the report, which would count the whole queue.
    return _failure(_report(user, tally)) if backlog.force else LearningError(tally.failures[0].error)


def _learners(user: UserStore, models: Models, backlog: Backlog, tally: Tally) -> list[Learner]:
    """Give each model its own lanes of a backlog."""
    by_model: dict[int, tuple[BaseChatModel, list[str | None]]] = {}
    for lane in sorted(backlog.lanes, key=str):
        if model := models.for_lane(lane):
            by_model.setdefault(id(model), (model, []))[1].append(lane)
    return [Learner(user, model, replace(backlog, lanes=lanes), tally) for model, lanes in by_model.values()]


def _learn_all(user: UserStore, learners: list[Learner], progress: Progress) -> None:
    """Learn from all that is queued now, which is read at once to know the total."""
    work = [(learner, user.read(learner.backlog.groups)) for learner in learners]
    done, total = 0, sum(len(part) for _, groups in work for group in groups for part in group)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    advance(0)
    for learner, groups in work:
        learner.learn(groups, user.read(learner.backlog.finished), advance)


def _report(user: UserStore, tally: Tally) -> LearnReport:
    return tally.report(user.read(lambda record: Queue(record).count()), **_whose(user))


def _whose(user: UserStore) -> dict[str, str]:
    return {"shared" if is_shared(user.key) else "user": user.name()}


def _failure(report: LearnReport) -> LearningError:
    return LearningError(
        f"{report.failures[0].error} No message was lost: {report.messages:,} were learned from, and "
        f"{report.pending:,} are pending. The next learn() tries again.",
        report,
    )


def _waiting_lanes(record: Record) -> set[str | None] | None:
    """Return the lanes that have work, or None if there is no such user."""
    return Queue(record).lanes() if record.exists else None


@contextmanager
def _claim(user: UserStore, job: str) -> Iterator[None]:
    with user.claim(job) as claimed:
        if not claimed:
            raise busy()
        yield
