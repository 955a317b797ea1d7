"""Settings for `Memory`, by subject."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING

from agent_memory.errors import ConfigurationError
from agent_memory.records import limits

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from agent_memory.storage.vector_stores import VectorStoreFactory

SYSTEM_PROMPT = (
    "You are a helpful assistant who remembers this user. Use what you remember where it bears on the request, "
    "and respect their stated needs and limits. If you do not remember something, say so."
)


@dataclass(frozen=True, kw_only=True)
class ChatSettings:
    """How `chat`, `stream` and `chain` build a prompt.

    `context_tokens` is the budget for all memories, and `buffer_tokens` for the session's summary and recent messages
    together. `k`, if given, caps the ranked memories; pinned and standing facts come on top.
    """

    system_prompt: str = SYSTEM_PROMPT
    k: int | None = None
    context_tokens: int = 1000
    buffer_tokens: int = 500

    def __post_init__(self) -> None:
        limits.text(self.system_prompt, "system_prompt", limits.MESSAGE, blank=True)
        if self.k is not None:
            limits.count(self.k, "k", limits.K)
        limits.count(self.context_tokens, "context_tokens", limits.CONTEXT_TOKENS, least=0)
        limits.count(self.buffer_tokens, "buffer_tokens", limits.CONTEXT_TOKENS, least=30)


@dataclass(frozen=True, kw_only=True)
class LearningSettings:
    """How facts and episodes are learned.

    `llm` stands in for the chat model, and `instructions` tells it what is worth keeping. In chat, a batch that is
    not full is learned once the user has been quiet for `wait`. A session quiet for `episode_gap` ends its episode.
    With `common_facts`, the lasting facts that one agent learns are seen by all of that user's agents.
    """

    llm: "BaseChatModel | str | None" = None
    instructions: str = ""
    wait: timedelta = timedelta(minutes=5)
    episode_gap: timedelta = timedelta(hours=4)
    common_facts: bool = False

    def __post_init__(self) -> None:
        limits.text(self.instructions, "instructions", limits.FACT, blank=True)
        object.__setattr__(self, "wait", limits.duration(self.wait, "wait"))
        object.__setattr__(self, "episode_gap", limits.duration(self.episode_gap, "episode_gap"))


@dataclass(frozen=True, kw_only=True)
class StorageSettings:
    """Where memories are kept, and for how long.

    `database_url` puts the record in PostgreSQL, and by default the vector collections too, with pgvector. They
    can instead be at `vector_url` (pgvector, Qdrant, Weaviate or Pinecone), at `chroma_url`, or in `vector_store`,
    a function of a collection's name and an embedder that returns a LangChain `VectorStore`. A record in MySQL or
    MariaDB needs one of those three. With `vector_url="none"`, a process uses the records alone.
    """

    max_age: timedelta | None = None
    database_url: str | None = field(default=None, repr=False)
    vector_url: str | None = field(default=None, repr=False)
    chroma_url: str | None = None
    vector_store: "VectorStoreFactory | None" = None

    def __post_init__(self) -> None:
        if not isinstance(self.vector_url, str | None):
            raise ConfigurationError("vector_url must be a string. A function that makes a store goes in vector_store.")
        if self.max_age is not None:
            object.__setattr__(self, "max_age", limits.duration(self.max_age, "max_age"))
