"""More to compare with than an evaluation's plain top-k: BM25, the two fused, and for speed, Chroma itself."""

import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from math import log
from pathlib import Path

import chromadb
import Stemmer
from langchain_chroma import Chroma
from langchain_core.embeddings import Embeddings

from agent_memory.evaluation.methods import DEPTH, PLAIN, Baseline, Method, Search, by_cosine
from agent_memory.evaluation.storing import StoredChat

_BATCH = 5000
_K1, _B = 1.2, 0.75
_FUSION_OFFSET = 60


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
    def __init__(self, texts: Sequence[str]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._lengths = {}
        for place, text in enumerate(texts):
            stems = self._stems(text)
            self._lengths[place] = len(stems)
            for stem, count in Counter(stems).items():
                self._counts[stem][place] = count
        self._usual = sum(self._lengths.values()) / len(texts)

    def _stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(re.findall(r"\w+", text.lower()))

    def search(self, query: str) -> list[int]:
        scores: Counter[int] = Counter()
        for stem in dict.fromkeys(self._stems(query)):
            counts = self._counts.get(stem, {})
            rarity = log(1 + (len(self._lengths) - len(counts) + 0.5) / (len(counts) + 0.5))
            for place, count in counts.items():
                damping = _K1 * (1 - _B + _B * self._lengths[place] / self._usual)
                scores[place] += rarity * count * (_K1 + 1) / (count + damping)
        return [place for place, _ in scores.most_common()]


def fuse(*rankings: Sequence[int]) -> list[int]:
    """Reciprocal rank fusion."""
    scores: Counter[int] = Counter()
    for ranking in rankings:
        for rank, place in enumerate(ranking[:DEPTH], 1):
            scores[place] += 1 / (_FUSION_OFFSET + rank)
    return [place for place, _ in scores.most_common()]


def searches(store: StoredChat, embeddings: Embeddings) -> dict[str, Method]:
    by_vector = cache(lambda texts: cache(by_cosine(embeddings, list(texts))))

    def fused(texts: list[str]) -> Search:
        vectors, keywords = by_vector(tuple(texts)), BM25(texts).search
        return lambda query: fuse(vectors(query), keywords(query))

    return {
        PLAIN: Baseline(store, lambda texts: by_vector(tuple(texts))),
        "BM25": Baseline(store, lambda texts: BM25(texts).search),
        "Both, fused": Baseline(store, fused),
    }
