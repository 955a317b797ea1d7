"""What the first stage of a search reads: one user's tables, their vector collection, and a few whole memories."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from agent_memory.index.building import text_of
from agent_memory.index.messages import MessageTable
from agent_memory.index.search_index import SearchIndex
from agent_memory.index.segment import Ints
from agent_memory.index.table import NOBODY
from agent_memory.language import secrets
from agent_memory.language.marks import Mark, unpack
from agent_memory.language.text import Span
from agent_memory.records import Episode, Message, Note
from agent_memory.records.agents import View
from agent_memory.records.encoded import Vector
from agent_memory.storage import Record, is_shared
from agent_memory.storage.segments import Fetched
from agent_memory.storage.vector_stores import Where

Nearest = Callable[[Vector, int, Where], Sequence[str] | None]
"""Asks the vector collection for the ids of its nearest entries. It gives None if that cannot answer now."""


@dataclass(eq=False)
class Candidate:
    """A memory that was read for a search, with all that later stages need to judge and show it."""

    record: Message | Note
    fetched: Fetched
    number: int
    """Its place among the messages, or among the notes."""
    messages: MessageTable
    outdated: Mapping[str, datetime]
    shared: str | None = None
    """The shared memory that it is in."""
    revised_at: datetime | None = None
    """When reference text that it seems to repeat was replaced."""
    previous: "Candidate | None" = None
    """The message before it, if that states a secret, which this one may repeat."""
    prompt: "Candidate | None" = None
    """The user's message that it answers, if the classifier noted something there."""

    @cached_property
    def marks(self) -> list[Mark]:
        marks = unpack(self.fetched.marks or b"")
        if not (isinstance(self.record, Message) and (announced := float(self.messages.announced[self.number]))):
            return marks
        return [m._replace(judgement=m.judgement._replace(foreign=max(m.judgement.foreign, announced))) for m in marks]

    @cached_property
    def secrets(self) -> Sequence[Span]:
        """What to mask in it. What an app stored on purpose is shown as it was given."""
        record, table, text = self.record, self.messages, text_of(self.record)
        if isinstance(record, Episode):
            stated, known = secrets.stated_at(text), table.secrets_within(table.find(record.sources))
        elif isinstance(record, Message):
            stated, known = table.stated_secrets.get(self.number, []), table.secrets_within([self.number])
        else:
            return ()
        if previous := self.previous:
            known.update(secrets.values(text_of(previous.record), table.stated_secrets[previous.number]))
        return secrets.with_repeats(text, stated, known, also=table.codes.find(text))

    @property
    def outdated_at(self) -> datetime | None:
        """When a fact that came from it ended, or the text that it repeats was replaced."""
        if self.revised_at:
            return self.revised_at
        if isinstance(self.record, Episode):
            return max((self.outdated[each] for each in self.record.sources if each in self.outdated), default=None)
        return self.outdated.get(self.record.id)


class IndexReader:
    """What is in a `view` of one user's memories, or of a shared memory, as they stand while that is locked."""

    def __init__(self, index: SearchIndex, record: Record, nearest: Nearest, view: View = None) -> None:
        self._index, self._record = index, record
        self.messages, self.notes = index.read_messages(record, view), index.read_notes(record, view)
        self.graph = index.graph(view)
        self.shared = record.state.user_id if is_shared(record.owner) else None
        self.nearest = nearest

    def read_messages(self, numbers: Ints) -> list[Candidate]:
        table = self.messages
        candidates = self._messages(numbers)
        for field, links in (("previous", table.secret_before[numbers]), ("prompt", table.marked_prompt[numbers])):
            if len(places := np.flatnonzero(links != NOBODY)):
                for place, other in zip(places.tolist(), self._messages(links[places]), strict=True):
                    setattr(candidates[place], field, other)
        return candidates

    def read_notes(self, numbers: Ints) -> list[Candidate]:
        seqs = self.notes.memories["seq"][numbers].tolist()
        return self._candidates(self._index.fetch_notes(self._record, seqs), numbers)

    def _messages(self, numbers: Ints) -> list[Candidate]:
        seqs = self.messages.memories["seq"][numbers].tolist()
        return self._candidates(self._index.fetch_messages(self._record, seqs), numbers)

    def _candidates(self, fetched: list[Fetched], numbers: Ints) -> list[Candidate]:
        pairs, messages, outdated = zip(fetched, numbers.tolist(), strict=True), self.messages, self.notes.outdated
        return [Candidate(each.record, each, number, messages, outdated, self.shared) for each, number in pairs]
