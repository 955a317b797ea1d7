"""The ways of choosing memories for a case: this library's, and the plain top-k that it is compared with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, TypeAlias

import numpy as np
from langchain_core.embeddings import Embeddings

from agent_memory.embeddings import patience
from agent_memory.errors import AgentMemoryError, EmbeddingError
from agent_memory.evaluation.cases import Case
from agent_memory.evaluation.storing import Stored, StoredChat
from agent_memory.language.text import passages
from agent_memory.language.tokens import clip, count_tokens
from agent_memory.records import Context, Hit, Knowledge, Message

OURS, PLAIN = "agent-memory", "plain top-k"
DEPTH = 200
"""How many of a baseline's best hits are tried for a place in its prompt."""
# A baseline's message is cut short so that one long reply cannot fill its prompt.
_MESSAGE_TOKENS = 120

Search: TypeAlias = Callable[[str], Sequence[int]]
"""Gives the positions of some texts for a query, best first."""


@dataclass(frozen=True)
class Prompt:
    """What a method shows a model, and the ids of the memories that this rests on. Only ours has a `context`."""

    text: str
    tokens: int
    cited: frozenset[str]
    context: Context | None = None


class Method(Protocol):
    def ranking(self, case: Case, k: int) -> list[str]:
        """Return the ids of the best `k` memories."""

    def prompt(self, case: Case, max_tokens: int) -> Prompt: ...


@dataclass(frozen=True)
class Ours:
    store: StoredChat

    def hits(self, case: Case, k: int) -> Sequence[Hit]:
        return self.store.asker(case).recall(case.text, k=k, now=self.store.now(case), store=False, **case.filters)

    def ranking(self, case: Case, k: int) -> list[str]:
        named = {self.store.by_label[label].record.id for label in case.evidence}
        cited = (
            each for hit in self.hits(case, k) for each in ((hit.id,) if hit.id in named else hit.sources or (hit.id,))
        )
        return list(dict.fromkeys(cited))[:k]

    def prompt(self, case: Case, max_tokens: int) -> Prompt:
        user, now = self.store.asker(case), self.store.now(case)
        with patience.unlimited():
            context = user.context(case.text, max_tokens=max_tokens, now=now, store=False, **case.filters)
        if context.degraded:
            raise EmbeddingError("The embedder failed, and a search by keywords alone would give the wrong figures.")
        cited = frozenset(each for hit in context.hits for each in (hit.id, *hit.sources))
        return Prompt(context.text, context.tokens, cited, context)


def labelled(message: Message) -> str:
    return f"{message.name or message.role}: {message.content}"


class Baseline:
    """Shows the best hits of a search for as long as they fit. It obeys a case's agent, shared memories and filters."""

    def __init__(self, store: StoredChat, index: Callable[[list[str]], Search]) -> None:
        entries = [(memory, text) for memory in store.memories for text in _texts(memory)]
        self._memories = [memory for memory, _ in entries]
        self._lines = [_line(memory, text) for memory, text in entries]
        self._prices = list(map(count_tokens, self._lines))
        self._search = lru_cache(1)(index([text for _, text in entries]))

    def _best(self, case: Case) -> Iterator[int]:
        return (place for place in self._search(case.text) if not self._memories[place].hidden_from(case))

    def ranking(self, case: Case, k: int) -> list[str]:
        found: dict[str, None] = {}
        for place in self._best(case):
            found[self._memories[place].record.id] = None
            if len(found) == k:
                break
        return list(found)

    def prompt(self, case: Case, max_tokens: int) -> Prompt:
        shown, left = [], max_tokens
        for _, place in zip(range(DEPTH), self._best(case), strict=False):
            if self._prices[place] <= left:
                shown.append(place)
                left -= self._prices[place]
        text = "".join(self._lines[place] for place in shown)
        return Prompt(text, count_tokens(text), frozenset(self._memories[place].record.id for place in shown))


def _texts(memory: Stored) -> list[str]:
    if isinstance(memory.record, Knowledge):
        return [memory.text[start:end].strip() for start, end in passages(memory.text)]
    return [labelled(memory.record) if isinstance(memory.record, Message) else memory.text]


def _line(memory: Stored, text: str) -> str:
    shown = clip(text, _MESSAGE_TOKENS) if isinstance(memory.record, Message) else text
    return f"[{memory.record.at:%Y-%m-%d}] {shown}\n"


def by_cosine(embeddings: Embeddings, texts: list[str]) -> Search:
    """Search as a vector store does, with one vector for each text."""
    with _embedding():
        vectors = np.array(embeddings.embed_documents(texts), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)

    def search(query: str) -> list[int]:
        with _embedding():
            asked = np.array(embeddings.embed_query(query), np.float32)
        return list(np.argsort(-(vectors @ asked), kind="stable").tolist())

    return search


@contextmanager
def _embedding() -> Iterator[None]:
    try:
        yield
    except AgentMemoryError:
        raise
    except Exception as error:
        raise EmbeddingError(
            f"The embedder failed for {PLAIN} ({type(error).__name__}). Try again, or leave the baseline out."
        ) from error
