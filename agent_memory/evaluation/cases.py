"""What an evaluation is made of, once its file has been checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from agent_memory.records import Message
from agent_memory.search.filters import Filter, Filters

OFF_TOPIC = "off_topic"
"""The kind of case that needs no check, since it is there for the size of its prompt."""


@dataclass(frozen=True, eq=False)
class Case:
    """A question, how it is asked, and what its context and its answer should be."""

    text: str
    kind: str = "other"
    evidence: frozenset[str] = frozenset()
    must: tuple[str, ...] = ()
    must_not: tuple[str, ...] = ()
    tokens_at_most: int | None = None
    answer: str = ""
    max_tokens: int | None = None
    now: datetime | None = None
    agent: str | None = None
    shared: tuple[str, ...] = ()
    filters: Filters = field(default_factory=Filters)
    id: str = ""
    place: str = ""

    @cached_property
    def filter(self) -> Filter:
        return Filter.of(**self.filters)

    @property
    def checks_context(self) -> bool:
        return bool(self.evidence or self.must or self.must_not) or self.tokens_at_most is not None

    def __str__(self) -> str:
        return self.id


@dataclass(frozen=True)
class Note:
    """A fact or a text to store. `options` are those of `remember` or `add_knowledge`."""

    kind: Literal["fact", "knowledge"]
    text: str
    id: str | None = None
    agent: str | None = None
    shared: str | None = None
    sources: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    place: str = ""


@dataclass(frozen=True, eq=False)
class Chat:
    """One user's memories, and the cases that are asked of them at the time `now`.

    `facts` cite messages, and so stand for what a model would learn. Unlike `notes`, they are stored only on request.
    """

    id: str
    messages: Sequence[Message]
    questions: Sequence[Case]
    now: datetime
    notes: Sequence[Note] = ()
    facts: Sequence[Note] = ()
    timezone: str | None = None
