"""Turning what is stored, and what is asked, into vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from langchain_core.embeddings import Embeddings

from agent_memory.encoded import Encoded, Vector
from agent_memory.recall.text import passages
from agent_memory.records import Item, Message, Note


@dataclass(frozen=True, slots=True, eq=False)
class Query:
    text: str
    vector: Vector


class Encoder:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings

    def encode(self, items: Sequence[Message | Note | Item]) -> list[Encoded]:
        texts = [item.content if isinstance(item, Message) else item.text for item in items]
        spans = [passages(text) for text in texts]
        parts = [text[a:b].strip() or "(empty)" for text, own in zip(texts, spans, strict=True) for a, b in own]
        if not parts:
            return []
        vectors = _unit(self._embeddings.embed_documents(parts), len(parts))
        split = np.split(vectors, np.cumsum([len(own) for own in spans])[:-1])
        return [Encoded(rows, np.array(own, np.int32)) for rows, own in zip(split, spans, strict=True)]

    def query(self, text: str, recent: Sequence[Message] = ()) -> Query:
        return Query(text, _unit([self._embeddings.embed_query(text[:1200])], 1)[0])


def _unit(rows: Sequence[Sequence[float]], count: int) -> Vector:
    vectors = np.asarray(rows, dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError(f"The embedder did not return {count} finite vectors of one length.")
    unit: Vector = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit
