"""The background job that keeps sessions' summaries up to date."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from agent_memory import clock
from agent_memory.core.schedule import SUMMARY
from agent_memory.core.space import Space
from agent_memory.models import Models
from agent_memory.storage.record import Record


@dataclass(frozen=True)
class Summarising:
    name: ClassVar = SUMMARY
    eager: ClassVar = True
    uses_model: ClassVar = True

    models: Models
    limit: int

    def run(self, space: Space, *, force: bool) -> None:
        from agent_memory.chat.buffer import SummaryBuffer

        with space.transaction() as record:
            stale = record.summaries(stale=True)
        for summary in stale:
            SummaryBuffer.of(space, summary.session, self.models.chat, self.limit).prune()

    def next_due(self, space: Space, record: Record) -> datetime | None:
        return clock.now() if record.summaries(stale=True) else None
