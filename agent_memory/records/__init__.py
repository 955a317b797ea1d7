"""What the library stores and returns. Records are immutable, and their times are timezone-aware.

A memory's `agent` is the one that recorded it, or None if it is common to all.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal, TypeAlias

from agent_memory.records.display import html_table
from agent_memory.records.recipes import Recipe

Role: TypeAlias = Literal["user", "assistant", "system", "tool"]
Kind: TypeAlias = Literal["message", "fact", "knowledge", "procedure", "episode"]
Gone: TypeAlias = Literal["forgotten", "expired", "not imported"]
Exclusion: TypeAlias = Literal["irrelevant", "passed", "someone else's", "repeated", "outdated", "over k", "no room"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    args: dict[str, Any] = field(hash=False)


@dataclass(frozen=True, slots=True)
class Message:
    """Something that was said, word for word. From `withdrawn_at` on, it is kept but never used."""

    kind: ClassVar[Literal["message"]] = "message"
    columns: ClassVar = ("at", "session", "role", "content")

    id: str
    role: Role
    content: str
    at: datetime
    session: str = "default"
    name: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    withdrawn_at: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    agent: str | None = None


@dataclass(frozen=True, slots=True)
class Entity:
    """A person, place or thing. The user is the entity named `USER`."""

    columns: ClassVar = ("name", "type", "aliases")

    name: str
    type: str | None = None
    aliases: tuple[str, ...] = ()


USER = "user"


@dataclass(frozen=True, slots=True)
class Triple:
    """A relation as one fact states it; the subject and object are entity names."""

    subject: str
    predicate: str
    object: str


@dataclass(frozen=True, slots=True)
class Relation:
    """An edge of the graph, with the fact that it rests on and that fact's dates."""

    columns: ClassVar = ("subject", "predicate", "object", "at", "until")

    subject: str
    predicate: str
    object: str
    fact_id: str
    at: datetime
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Mention:
    """One time that a fact was stated: true from `at`, said at `said_at`."""

    at: datetime
    said_at: datetime
    sources: tuple[str, ...] = ()
    corrected: bool = False
    """Whether `correct` has changed what the sources said."""
    outlasts: tuple[str, ...] = ()
    """Those of the sources that were withdrawn for something else that they said, and still support the fact."""


@dataclass(frozen=True, slots=True)
class Fact:
    """A statement that was true from `at` up to `until`, and that we have known since `learned_at`.

    The versions of one matter share a `line`. A learned fact keeps the user's words as `quote`. It is `standing` if
    the model called it lasting, `passing` if it called it a short-lived state, and otherwise an event, which
    `happens_at` may date. `standing` is None where no model has judged it.
    """

    kind: ClassVar[Literal["fact"]] = "fact"
    columns: ClassVar = ("text", "topic", "at", "until", "pinned")

    id: str
    text: str
    at: datetime
    learned_at: datetime
    sources: tuple[str, ...] = ()
    until: datetime | None = None
    superseded_by: str | None = None
    retracted_at: datetime | None = None
    expires_at: datetime | None = None
    key: str | None = None
    topic: str | None = None
    pinned: bool = False
    standing: bool | None = None
    situations: tuple[str, ...] = ()
    entities: tuple[Entity, ...] = ()
    relations: tuple[Triple, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    line: str = ""
    mentions: tuple[Mention, ...] = ()
    quote: str | None = None
    passing: bool = False
    happens_at: datetime | None = None
    ended_by: tuple[str, ...] = ()
    """The messages that ended it at `retracted_at`. Withdrawing them makes it true again."""
    withdrawn_at: datetime | None = None
    agent: str | None = None
    sources_gone: Gone | None = None
    """What became of the last message that it came from, if it has outlived them all."""

    def _repr_html_(self) -> str:
        return html_table([self])


@dataclass(frozen=True, slots=True)
class Knowledge:
    """Reference text, kept whole and searched by passage. `source` says where it came from.

    The texts with one `key` are the sections of a document, in the order of `part`. One is `revised` if it came with a
    later version of its document.
    """

    kind: ClassVar[Literal["knowledge"]] = "knowledge"
    columns: ClassVar = ("topic", "source", "text")

    id: str
    text: str
    at: datetime
    topic: str | None = None
    source: str | None = None
    key: str | None = None
    part: int = 0
    revised: bool = False
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    agent: str | None = None

    @property
    def heading(self) -> str:
        return heading if isinstance(heading := self.metadata.get("heading"), str) else ""


@dataclass(frozen=True, slots=True)
class Procedure:
    """How to do a task: steps, or a script that is kept as text and never run."""

    kind: ClassVar[Literal["procedure"]] = "procedure"
    columns: ClassVar = ("name", "version", "text")

    id: str
    name: str
    version: int
    at: datetime
    description: str = ""
    steps: tuple[str, ...] = ()
    script: str | None = None
    topic: str | None = None
    sources: tuple[str, ...] = ()
    withdrawn_at: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    agent: str | None = None
    sources_gone: Gone | None = None

    @property
    def text(self) -> str:
        title = f"{self.name}: {self.description}" if self.description else self.name
        steps = [f"{number}. {step}" for number, step in enumerate(self.steps, 1)]
        return "\n".join([title, *steps, *([self.script] if self.script else [])])


@dataclass(frozen=True, slots=True)
class Episode:
    """The summary of a finished conversation, which ran from `at` to `ended_at`."""

    kind: ClassVar[Literal["episode"]] = "episode"
    columns: ClassVar = ("at", "session", "text")

    id: str
    text: str
    at: datetime
    ended_at: datetime
    session: str
    sources: tuple[str, ...] = ()
    withdrawn_at: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    agent: str | None = None


@dataclass(frozen=True, slots=True)
class Item:
    """A JSON value that an agent keeps under a namespace and key. `text` is what a search of items matches."""

    kind: ClassVar[Literal["item"]] = "item"
    columns: ClassVar = ("namespace", "key", "value")

    id: str
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any] = field(hash=False)
    at: datetime
    updated_at: datetime
    text: str = ""
    agent: str | None = None


Note: TypeAlias = Fact | Knowledge | Procedure | Episode
"""What recall ranks beside messages."""


@dataclass(frozen=True, slots=True)
class Hit:
    """A recalled memory. `text` is the relevant part of a long one; `signals` are the parts of its score.

    `outdated_at` is set on a message when a fact that came from it has since ended. A `foreign` one holds someone
    else's words. `shared` names the shared memory that it is from, and `source` where knowledge came from. In
    `Context.dropped`, `reason` says why it was left out.
    """

    columns: ClassVar = ("score", "kind", "at", "text")

    id: str
    kind: Kind
    text: str
    score: float
    at: datetime
    sources: tuple[str, ...] = ()
    signals: Mapping[str, float] = field(default_factory=dict, hash=False)
    role: Role | None = None
    name: str | None = None
    session: str | None = None
    topic: str | None = None
    pinned: bool = False
    standing: bool = False
    outdated_at: datetime | None = None
    happens_at: datetime | None = None
    foreign: bool = False
    reason: Exclusion | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    agent: str | None = None
    shared: str | None = None
    source: str | None = None

    def _repr_html_(self) -> str:
        return html_table([self])


@dataclass(frozen=True, slots=True)
class Context:
    """Memories packed for a prompt. `hits` is all that `text` shows, and `dropped` the best of what it leaves out.

    It is `degraded` when the embedder was down, so that only keywords were searched.
    """

    text: str
    tokens: int
    hits: tuple[Hit, ...] = ()
    dropped: tuple[Hit, ...] = ()
    degraded: bool = False
    recipe: Recipe | None = field(default=None, repr=False, compare=False, metadata={"exclude": True})
    """What `add(reply, context=...)` keeps of it. Pydantic reads the metadata, and leaves it out of JSON."""

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        caption = f"{self.tokens} tokens, {len(self.hits)} shown, {len(self.dropped)} dropped"
        return html_table(self.hits, caption)


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    """The model's answer, stored as the message `id`, and the memories that it was given."""

    text: str
    context: Context
    usage: Usage
    id: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class ShortTerm:
    """What `chat` shows the model of a session: the summary of its older messages, and the recent ones."""

    summary: str
    messages: tuple[Message, ...]
    tokens: int
