"""What requests send. Their limits are the library's own types, so the OpenAPI document shows them."""

from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool, field_validator, model_validator

from agent_memory.records import Kind, limits

MOST_ITEMS = 50_000
_MOST_FIELDS = 100

T = TypeVar("T")
Many: TypeAlias = Annotated[list[T], Field(fail_fast=True, max_length=MOST_ITEMS)]
"""Bodies are checked on the event loop, and an error for each wrong item would hold up every other request."""
Roles: TypeAlias = Annotated[
    Many[Literal["user", "assistant", "tool"]] | None,
    Field(description="Search only the messages of these roles. Tool results are found only in this way."),
]
Metadata: TypeAlias = Annotated[dict[str, Any] | None, Field(description="Your own values, which `where` can match.")]
Where: TypeAlias = Annotated[
    dict[str, Any] | None,
    Field(description="Values of the metadata, or conditions on them.", examples=[{"channel": {"$in": ["email"]}}]),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: object) -> object:
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"it has {len(given):,} fields, and this route knows {len(cls.model_fields)}")
        return given


class NewMessage(BaseModel):
    """A message in our shape or OpenAI's; other fields join its metadata. With an `id`, it is stored only once."""

    model_config = ConfigDict(extra="allow")

    role: str = Field(examples=["user", "assistant", "system", "tool"])
    content: limits.Content | list[Any] | None = Field(None, examples=["I am allergic to peanuts."])
    name: limits.LabelOrEmpty | None = None
    at: AwareDatetime | None = None
    id: limits.LabelOrEmpty | None = None
    session: limits.LabelOrEmpty | None = None
    tool_calls: Many[dict[str, Any]] | None = None
    tool_call_id: limits.LabelOrEmpty | None = None
    metadata: Metadata = None


class NewMessages(Body):
    messages: Many[NewMessage]
    session: limits.Label = "default"
    metadata: Metadata = None
    learn: bool = Field(False, description="Queue them for the server's model to learn from.")
    resent: bool = Field(False, description="They are the session's history so far; store only what is new.")

    @field_validator("messages", mode="before", json_schema_input_type=str | Many[str | NewMessage])
    @classmethod
    def _strings_are_the_users(cls, given: object) -> object:
        items = [given] if isinstance(given, str) else given
        if not isinstance(items, list):
            return items
        if len(items) > MOST_ITEMS:
            raise ValueError(f"a request takes at most {MOST_ITEMS:,} messages")
        return [{"role": "user", "content": item} if isinstance(item, str) else item for item in items]


class NewFact(Body):
    text: limits.FactText
    pinned: bool | None = Field(None, description="If left out, it is pinned if the version that it supersedes is.")
    key: limits.Label | None = Field(None, description="A later fact with the same key supersedes this one.")
    topic: limits.Label | None = None
    at: AwareDatetime | None = None
    ttl: limits.Seconds | None = Field(None, description="Seconds until it is removed.")
    sources: Many[limits.Label] = Field([], description="The ids of the messages that it rests on.")
    metadata: Metadata = None


class MemoryId(Body):
    id: limits.Label


class Pin(MemoryId):
    pinned: bool = True


class Correction(MemoryId):
    text: limits.FactText


class NewKnowledge(Body):
    text: limits.Document
    topic: limits.Label | None = None
    source: limits.Line | None = Field(None, description="Where it came from. It is kept as text, and never opened.")
    key: limits.Line | None = Field(None, description="It replaces the knowledge with the same key.")
    metadata: Metadata = None


class NewSection(Body):
    text: limits.Document
    metadata: Metadata = Field(None, examples=[{"heading": "Returns", "page": 3}])


class NewDocument(Body):
    key: limits.Line
    sections: Many[NewSection] = Field(min_length=1)
    topic: limits.Label | None = None
    source: limits.Line | None = None
    metadata: Metadata = None


class NewProcedure(Body):
    name: limits.Label
    steps: Many[limits.Line] = []
    script: limits.Document | None = Field(None, description="Kept as text, and never run.")
    description: limits.Description = ""
    topic: limits.Label | None = None
    sources: Many[limits.Label] = []
    metadata: Metadata = None


class KnowledgeEdit(MemoryId):
    """What is left out stays as it is, and null takes a topic or a source away."""

    text: limits.Document | None = None
    topic: limits.Label | None = None
    source: limits.Line | None = None


class ProcedureEdit(MemoryId):
    """What is left out stays as it is, and null takes a script or a topic away."""

    steps: Many[limits.Line] = []
    script: limits.Document | None = None
    description: limits.Description = ""
    topic: limits.Label | None = None


class Search(Body):
    query: limits.QueryText
    now: AwareDatetime | None = None
    where: Where = None
    session: limits.Label | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    roles: Roles = None
    kinds: Many[Kind] | None = None
    topic: limits.Label | None = None
    store: StrictBool = Field(True, description="If false, the search is left out of the retrievals.")


class RecallQuery(Search):
    k: limits.HitCount = 10
    min_score: limits.Fraction = Field(0, description="Leave out the hits that score less.")


class ContextQuery(Search):
    max_tokens: limits.TokenBudget = 1000
    k: limits.HitCount | None = None
    recent: Many[NewMessage] = Field([], description="The turns that your prompt shows anyway.")


class ChatMessage(Body):
    text: limits.MessageText
    session: limits.Label = "default"
    id: limits.Label | None = Field(None, description="Sending the same id again is a retry.")
    metadata: Metadata = None
    where: Where = None
    store: StrictBool = Field(True, description="If false, the turn recalls as usual and leaves no trace.")


class Timezone(Body):
    name: limits.Label = Field(examples=["Europe/Paris"])


class TokenRequest(Body):
    ttl: limits.Seconds | None = Field(None, description="Seconds until it expires; by default, never.")
    agent: limits.Label | None = Field(None, description="The one agent as which it sees and records.")
    shared: Many[limits.Label] | None = Field(None, description="The shared memories that it can read.")


class Revocation(Body):
    """Give exactly one of the three."""

    id: limits.Label | None = Field(None, description="A token's id, from the user's list.")
    token: limits.Line | None = Field(None, description="The token itself, which need not be in the list.")
    all: StrictBool = Field(False, description="Every token that the user has been issued so far.")

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.id is not None) + (self.token is not None) + self.all != 1:
            raise ValueError("give exactly one of `id`, `token` and `all`")
        return self
