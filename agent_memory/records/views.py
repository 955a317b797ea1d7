"""What is shown to a person who looks through a memory: conversations, replies' contexts, and what `forget` takes."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal, TypeAlias

from agent_memory.records import Context, Episode, Fact, Item, Kind, Knowledge, Message, Procedure, ShortTerm

Loss: TypeAlias = Literal[
    "forgotten", "forgotten or replaced", "replaced", "withdrawn", "expired", "removed", "changed", "out of view"
]
FactState: TypeAlias = Literal["current", "planned", "ended", "withdrawn"]
Origin: TypeAlias = Literal[
    "said", "stored directly", "source forgotten", "source expired", "source not imported", "source out of view"
]


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A part of a message, on one line."""

    id: str
    at: datetime
    text: str


@dataclass(frozen=True, slots=True)
class Conversation:
    """A session. `match` is its latest message with the words searched for, and `cursor` its place in the list."""

    columns: ClassVar = ("session", "messages", "first_at", "last_at", "opening")

    session: str
    messages: int
    first_at: datetime
    last_at: datetime
    agents: tuple[str, ...]
    opening: str
    match: Excerpt | None
    cursor: str


@dataclass(frozen=True, slots=True)
class Transcript:
    """Messages in time order. Pass `older` as `before`, or `newer` as `after`, for the next page on that side.

    `anchor` says what has become of the message that the page was to be `around`.
    """

    session: str | None
    messages: tuple[Message, ...]
    older: str | None
    newer: str | None
    anchor: Literal["found", "forgotten", "missing"] | None = None


@dataclass(frozen=True, slots=True)
class MissingMemory:
    """A memory that a reply was given, and that cannot be shown now. Only a withdrawn or changed one has its `id`."""

    kind: Kind
    reason: Loss
    id: str | None = None


@dataclass(frozen=True, slots=True)
class ReplyContext:
    """The memories that a reply was given. If it is `exact`, `context.text` is what the model saw.

    Otherwise `context` lacks what is `missing`, or is None, and `unknown` says why.
    """

    exact: bool
    context: Context | None
    missing: tuple[MissingMemory, ...] = ()
    unknown: Literal["stored by the app", "imported or older"] | None = None


@dataclass(frozen=True, slots=True)
class ChatPreview:
    """What `chat` would show the model beside a message."""

    context: Context
    short_term: ShortTerm


@dataclass(frozen=True, slots=True)
class SessionSummary:
    session: str
    text: str
    agent: str | None = None


@dataclass(frozen=True, slots=True)
class RemovalPreview:
    """All that a removal would take, whole. `facts` and `procedures` include earlier versions."""

    messages: tuple[Message, ...]
    facts: tuple[Fact, ...]
    knowledge: tuple[Knowledge, ...]
    procedures: tuple[Procedure, ...]
    episodes: tuple[Episode, ...]
    items: tuple[Item, ...]
    summaries: tuple[SessionSummary, ...]


@dataclass(frozen=True, slots=True)
class FactEntry:
    """A version of a fact, with how it stands now and where it came from. A `planned` one is true from `fact.at`."""

    columns: ClassVar = ("text", "state", "origin")

    fact: Fact
    state: FactState
    origin: Origin

    @property
    def text(self) -> str:
        return self.fact.text
