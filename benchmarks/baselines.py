"""What recall is compared with: plain Chroma top-k, BM25, and their fusion. Each returns message ids, best first."""

import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log
from pathlib import Path

import chromadb
import Stemmer
from langchain_chroma import Chroma
from langchain_core.embeddings import Embeddings

from agent_memory.records import Message

_BATCH = 5000
_K1, _B = 1.2, 0.75
_FUSION_OFFSET = 60


def labelled(message: Message) -> str:
    return f"{message.name or message.role}: {message.content}"


class PlainChroma:
    """One vector for each message, searched by cosine through LangChain, as tutorials do it."""

    def __init__(self, folder: Path, embeddings: Embeddings, name: str | None = None) -> None:
        self._client = chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))
        cosine = {"hnsw": {"space": "cosine"}}
        self._store = Chroma(name or uuid.uuid4().hex, embeddings, client=self._client, collection_configuration=cosine)

    def add(self, ids: Sequence[str], texts: Sequence[str]) -> None:
        for start in range(0, len(ids), _BATCH):
            self._store.add_texts(texts[start : start + _BATCH], ids=list(ids[start : start + _BATCH]))

    def search(self, query: str, k: int) -> list[str]:
        return [document.id for document in self._store.similarity_search(query, k)]

    def close(self) -> None:
        self._client.close()


class BM25:
    def __init__(self, ids: Sequence[str], texts: Sequence[str]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._counts: dict[str, dict[str, int]] = defaultdict(dict)
        self._lengths = {}
        for text_id, text in zip(ids, texts, strict=True):
            stems = self._stems(text)
            self._lengths[text_id] = len(stems)
            for stem, count in Counter(stems).items():
                self._counts[stem][text_id] = count
        self._usual = sum(self._lengths.values()) / len(ids)

    def _stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(re.findall(r"\w+", text.lower()))

    def search(self, query: str, k: int) -> list[str]:
        scores: Counter[str] = Counter()
        for stem in dict.fromkeys(self._stems(query)):
            counts = self._counts.get(stem, {})
            rarity = log(1 + (len(self._lengths) - len(counts) + 0.5) / (len(counts) + 0.5))
            for text_id, count in counts.items():
                damping = _K1 * (1 - _B + _B * self._lengths[text_id] / self._usual)
                scores[text_id] += rarity * count * (_K1 + 1) / (count + damping)
        return [text_id for text_id, _ in scores.most_common(k)]


def fuse(*rankings: Sequence[str]) -> list[str]:
    """Reciprocal rank fusion."""
    scores: Counter[str] = Counter()
    for ranking in rankings:
        for rank, text_id in enumerate(ranking, 1):
            scores[text_id] += 1 / (_FUSION_OFFSET + rank)
    return [text_id for text_id, _ in scores.most_common()]
