"""Turning what is asked into a vector, search terms and a kind of request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings

from agent_memory.embeddings import words
from agent_memory.embeddings.encoding import embeddable, unit
from agent_memory.embeddings.multilingual import MultilingualEmbeddings
from agent_memory.language import requests, secrets
from agent_memory.language.identify import other_languages
from agent_memory.language.requests import Request
from agent_memory.language.text import stem, terms
from agent_memory.minilm import MiniLMEmbeddings, Reading
from agent_memory.records import Message
from agent_memory.records.encoded import Vector

_QUERY_CHARACTERS = 1000
_RECENT_CHARACTERS = 240


class QueryWords(NamedTuple):
    """The words of a query: their search terms, how much each counts, and their vectors."""

    terms: list[str]
    weights: Vector
    vectors: Vector


@dataclass(frozen=True, slots=True, eq=False)
class Query:
    """`text` is the two ends of a long query, while `terms` are from all of it, each with how much it counts."""

    text: str
    terms: Mapping[str, float]
    request: Request
    vector: Vector = field(default_factory=lambda: np.zeros(0, np.float32))
    """Empty when the embedder is down."""
    words: QueryWords | None = None
    unrelated_cosine: float | None = None
    """The usual cosine between unrelated texts, for the embedders of which we know it."""
    asks: tuple["Query", ...] = ()
    """The parts of a long query that may be its request. Each is searched alone, or a paste would drown it."""
    languages: tuple[str, ...] = ()
    """Those that it may be in, if it is not in English."""
    multilingual: bool = False
    """Whether the embedder is our multilingual one, with which the classifiers read other languages too."""

    @property
    def translated(self) -> bool:
        """Whether it is in another language, and the embedder reads that."""
        return self.multilingual and bool(self.languages)

    @property
    def bare(self) -> bool:
        return requests.is_bare(self.text)


def read_query(embeddings: Embeddings | None, text: str, recent: Sequence[Message] = ()) -> Query:
    """Encode a query. One that cannot stand alone, such as "and her sister?", borrows from the `recent` turns."""
    turns = [m.content for m in recent if m.role in ("user", "assistant") and m.content.strip()]
    if turns and turns[-1] == text:
        turns.pop()
    *turns, text = secrets.mask_all([*turns[-2:], text])
    lead, text = "\n".join(_ends(turn, _RECENT_CHARACTERS) for turn in turns), text.replace(secrets.MASK, " ")
    asks = requests.asks(text) if len(text) > requests.LONG_CHARACTERS else []
    return replace(_query(embeddings, text, lead), asks=tuple(_query(embeddings, ask, "") for ask in asks))


def _query(embeddings: Embeddings | None, text: str, lead: str) -> Query:
    counted = dict.fromkeys(terms(text), 1.0)
    text = _ends(text, _QUERY_CHARACTERS)
    parts, dependence = [text], requests.dependence(text, len(counted)) if lead else 0.0
    if dependence:
        parts.append(lead)
        borrowed = terms(lead)
        # A wordy turn must not outweigh the query that follows it.
        counted = dict.fromkeys(borrowed, dependence * min(0.7, 3 / max(1, len(borrowed)))) | counted
    multilingual = isinstance(embeddings, MultilingualEmbeddings)
    languages = other_languages(text, expected=multilingual)
    if embeddings is None:
        return Query(text, counted, requests.classify(text, None, dependence), languages=languages)
    own, by_word = None, None
    if isinstance(embeddings, MiniLMEmbeddings):
        readings = embeddings.read(parts)
        vectors = np.stack([reading.vector for reading in readings])
        own, by_word = vectors[0], _query_words(readings, counted)
    else:
        vectors = unit([embeddings.embed_query(embeddable(part)) for part in parts], len(parts))
        own = vectors[0] if multilingual else None
    return Query(
        text,
        counted,
        requests.classify(text, own, dependence, multilingual=multilingual),
        vector=unit([vectors[0] + dependence * vectors[-1]], 1)[0],
        words=by_word,
        unrelated_cosine=getattr(embeddings, "unrelated_cosine", None),
        languages=languages,
        multilingual=multilingual,
    )


def _ends(text: str, limit: int) -> str:
    """People put the point of a long message before or after what they paste."""
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}"


def _query_words(readings: Sequence[Reading], counted: Mapping[str, float]) -> QueryWords:
    found = [words.content_words(reading) for reading in readings]
    stems = [stem(word) for spelled, _ in found for word in spelled]
    weights = np.array([counted.get(term, 0.5) for term in stems], np.float32)
    return QueryWords(stems, weights, np.concatenate([vectors for _, vectors in found]))
