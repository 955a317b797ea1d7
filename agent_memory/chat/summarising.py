"""The background job that keeps sessions' summaries up to date."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from agent_memory.errors import ModelError
from agent_memory.operations import UserStore, retries
from agent_memory.providers.models import Models
from agent_memory.runtime import clock
from agent_memory.storage import SUMMARY, Record, Summary


@dataclass(frozen=True)
class Summarising:
    name: ClassVar = SUMMARY
    eager: ClassVar = True
    uses_model: ClassVar = True

    models: Models
    limit: int

    def run(self, user: UserStore, *, force: bool) -> Exception | None:
        """Each session fails and is retried by itself, so that one that the provider refuses delays no other."""
        waiting = user.update(_waiting_after_tidying)
        errors = []
        for summary, at in sorted(waiting.items(), key=lambda pair: pair[1]):
            if (force or at <= clock.now()) and (error := self._summarise(user.alone(summary.agent), summary)):
                errors.append(error)
        return errors[0] if errors else None

    def _summarise(self, user: UserStore, summary: Summary) -> ModelError | None:
        from agent_memory.chat.buffer import SummaryBuffer

        try:
            SummaryBuffer.of(user, summary.session, self.models.chat, self.limit).prune()
        except ModelError as error:
            user.update(_note_failure, summary, error)
            return error
        user.update(lambda record: record.failures.clear(SUMMARY, retries.part(record, summary.name)))
        return None

    def next_due(self, user: UserStore, record: Record) -> datetime | None:
        return min(_waiting(record).values(), default=None)


def _waiting(record: Record) -> dict[Summary, datetime]:
    """Return when each summary is to be brought up to date."""
    failures, now, due = record.failures.parts(SUMMARY), clock.now(), {}
    for summary in record.summaries(stale=True):
        failed = failures.get(retries.part(record, summary.name))
        due[summary] = max(now, retries.due(failed, _state(record, summary))) if failed else now
    return due


def _waiting_after_tidying(record: Record) -> dict[Summary, datetime]:
    """As `_waiting`, and drop the failures of summaries that no longer wait."""
    waiting, failures = _waiting(record), record.failures
    for part in failures.parts(SUMMARY).keys() - {retries.part(record, summary.name) for summary in waiting}:
        failures.clear(SUMMARY, part)
    return waiting


def _note_failure(record: Record, summary: Summary, error: ModelError) -> None:
    if record.summary(summary.session).stale:
        failures, part = record.failures, retries.part(record, summary.name)
        failures.put(retries.failure(failures.get(SUMMARY, part), SUMMARY, error, _state(record, summary), part))


def _state(record: Record, summary: Summary) -> str:
    with record.viewed(summary.agent):
        return f"{record.state.epoch}.{[seq for seq, _ in record.messages.tail(summary.session, 0, 1)]}"
