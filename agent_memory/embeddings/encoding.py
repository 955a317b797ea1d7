"""Turning what is stored into vectors, and marking its sentences. No secret reaches the embedder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings

from agent_memory.embeddings import words
from agent_memory.embeddings.multilingual import MultilingualEmbeddings
from agent_memory.embeddings.reuse import Earlier, passages_keeping
from agent_memory.language import marks, secrets, statements
from agent_memory.language.excerpt import masked_part
from agent_memory.language.marks import Mark
from agent_memory.language.text import Span
from agent_memory.minilm import MiniLMEmbeddings
from agent_memory.records import Episode, Fact, Item, Knowledge, Message, Note
from agent_memory.records.encoded import Encoded, Vector

_LABEL_CHARACTERS = 60
_SITUATIONS, _SITUATION_CHARACTERS = 8, 1000
_STATEMENTS = 32


class _Row(NamedTuple):
    span: Span
    text: str


class _Embedded(NamedTuple):
    vector: Vector
    signs: bytes = b""
    sentence_vectors: Vector | None = None


@dataclass
class _Text:
    """One thing to encode. `sentences` holds, for each passage, those that the classifier is to judge."""

    item: Message | Note | Item
    earlier: Earlier
    multilingual: bool

    def __post_init__(self) -> None:
        item = self.item
        self.text = item.content if isinstance(item, Message) else item.text
        self.label = _label(item)
        self.secrets = secrets.find(self.text) if isinstance(item, Message | Episode) else []
        self.passages = [self.row(span) for span in passages_keeping(self.text, self.earlier)]
        judged = isinstance(item, Fact) or (isinstance(item, Message) and item.role == "user")
        self.sentences = [self._sentences(*row.span) if judged else [] for row in self.passages]

    def _sentences(self, start: int, end: int) -> list[_Row]:
        parts = statements.split(self.text[start:end], multilingual=self.multilingual)
        spans = [(start + a, start + b) for a, b in parts]
        return [_Row(span, masked_part(self.text, span, self.secrets)) for span in spans]

    def row(self, span: Span) -> _Row:
        return _Row(span, embeddable(self.label + masked_part(self.text, span, self.secrets)))

    def kept(self) -> Iterator[tuple[str, _Embedded]]:
        """Yield the rows that need no embedding, since an earlier version had them."""
        if isinstance(self.item, Knowledge):
            for (start, end), text in self.passages:
                if found := self.earlier.embedded.get((self.item.heading, self.text[start:end].strip())):
                    yield text, _Embedded(*found)

    def marks(self, embedded: Sequence[_Embedded], alone: Mapping[str, Vector]) -> list[Mark]:
        """`alone` has the vectors of sentences that were embedded one by one."""
        sentences = [sentence for own in self.sentences for sentence in own]
        vectors = [each.sentence_vectors for each in embedded if each.sentence_vectors is not None]
        vectors += [alone[embeddable(s.text)][None] for s in sentences if self.multilingual]
        stacked = np.concatenate(vectors) if vectors else None
        judged = statements.judge([s.text for s in sentences], stacked, multilingual=self.multilingual)
        return [Mark(s.span, each, secrets.MASK in s.text) for s, each in zip(sentences, judged, strict=True)]

    def further_rows(self, marked: Sequence[Mark]) -> list[_Row]:
        """Return other ways to find the text: a message's lasting statements, or the situations of a fact."""
        if isinstance(self.item, Fact):
            situations = [situation for situation in self.item.situations if situation.strip()][:_SITUATIONS]
            return [_Row((0, len(self.text)), embeddable(each[:_SITUATION_CHARACTERS])) for each in situations]
        if len(marked) == 1:
            return []
        strongest = nlargest(_STATEMENTS, marked, key=lambda mark: mark.strength)
        # With no vectors for words, the multilingual embedder finds a detail better by its sentence than its passage.
        least = 0.0 if self.multilingual else marks.LEAST_STRENGTH
        return [self.row(mark.span) for mark in sorted(strongest) if mark.strength >= least]


def _label(item: Message | Note | Item) -> str:
    """Return what is embedded before each passage: who said it, or the nearest of the headings that it is under."""
    if isinstance(item, Message) and item.name:
        return f"{item.name[:_LABEL_CHARACTERS]}: "
    return f"{item.heading[-_LABEL_CHARACTERS:]}: " if isinstance(item, Knowledge) and item.heading else ""


def encode(
    embeddings: Embeddings, items: Sequence[Message | Note | Item], earlier: Earlier | None = None
) -> list[Encoded]:
    """Encode with any LangChain embeddings; the local model also gives vectors for single words.

    The first rows of a text are its passages, which cover it in order, and then come its further rows. A passage
    that was in an `earlier` version keeps its vector.
    """
    earlier, multilingual = earlier or Earlier(), isinstance(embeddings, MultilingualEmbeddings)
    texts = [_Text(item, earlier, multilingual) for item in items]
    embedded = _embed_passages(embeddings, texts, {text: each for own in texts for text, each in own.kept()})
    vectors = {
        row.text: each.vector
        for text, own in zip(texts, embedded, strict=True)
        for row, each in zip(text.passages, own, strict=True)
    }
    if multilingual:
        sentences = (embeddable(s.text) for text in texts for own in text.sentences for s in own)
        vectors |= _vectors(embeddings, [sentence for sentence in sentences if sentence not in vectors])
    marked = [text.marks(own, vectors) for text, own in zip(texts, embedded, strict=True)]
    further = [text.further_rows(own) for text, own in zip(texts, marked, strict=True)]
    vectors |= _vectors(embeddings, [row.text for rows in further for row in rows if row.text not in vectors])
    by_word = isinstance(embeddings, MiniLMEmbeddings)
    return [
        Encoded(
            vectors=np.array([vectors[row.text] for row in (*text.passages, *rows)]),
            spans=np.array([row.span for row in (*text.passages, *rows)], np.int32),
            detail=words.pack([each.signs for each in own]) if by_word and not isinstance(text.item, Item) else b"",
            marks=marks.pack(its_marks),
        )
        for text, own, its_marks, rows in zip(texts, embedded, marked, further, strict=True)
    ]


def _embed_passages(
    embeddings: Embeddings, texts: Sequence[_Text], known: Mapping[str, _Embedded]
) -> list[list[_Embedded]]:
    if not isinstance(embeddings, MiniLMEmbeddings):
        vectors = _vectors(embeddings, [row.text for text in texts for row in text.passages if row.text not in known])
        return [[known.get(row.text) or _Embedded(vectors[row.text]) for row in text.passages] for text in texts]
    rows = [
        (row.text, text.label, own)
        for text in texts
        for row, own in zip(text.passages, text.sentences, strict=True)
        if row.text not in known
    ]
    found = []
    # Word vectors are large until they are reduced, so only a few passages' are held at a time.
    for start in range(0, len(rows), 256):
        batch = rows[start : start + 256]
        for (_, label, own), reading in zip(batch, embeddings.read([row[0] for row in batch]), strict=True):
            by_sentence = words.sentence_vectors(reading, [label, *(s.text for s in own)])[1:] if own else None
            found.append(_Embedded(reading.vector, words.signs(reading), by_sentence))
    in_order = iter(found)
    return [[known.get(row.text) or next(in_order) for row in text.passages] for text in texts]


def _vectors(embeddings: Embeddings, texts: Sequence[str]) -> dict[str, Vector]:
    if not (distinct := list(dict.fromkeys(texts))):
        return {}
    return dict(zip(distinct, unit(embeddings.embed_documents(distinct), len(distinct)), strict=True))


def embeddable(text: str) -> str:
    # Hosted embedders refuse empty text and lone surrogates.
    return text.strip().encode(errors="replace").decode() or "(empty)"


def unit(rows: Sequence[Sequence[float] | Vector], count: int) -> Vector:
    vectors = np.asarray(rows, dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
        raise ValueError(f"The embedder did not return {count} finite vectors of one length.")
    scaled: Vector = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled
