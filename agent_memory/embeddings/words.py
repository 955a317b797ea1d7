"""Matching a query word by word, with the word vectors that the local embedder computes anyway.

A stored word keeps only the signs of half of its dimensions: 24 bytes, which ranked as well as all 1,536 did.
The detail of a text is one byte for each passage, its number of words, and then the words of all passages.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from agent_memory.embeddings.compact import dots, quantised
from agent_memory.language.text import STOP_WORDS
from agent_memory.minilm import Reading
from agent_memory.records.encoded import Vector

BITS = 192
BYTES = BITS // 8
MOST_WORDS = 255  # A passage's count of words is stored in one byte.
# The cosine between a normal vector and its own signs.
_SELF_MATCH = 0.8


def content_words(reading: Reading) -> tuple[list[str], Vector]:
    """Return the words that carry meaning, and their vectors."""
    kept = [place for place, word in enumerate(reading.words) if word.isalnum() and word not in STOP_WORDS]
    return [reading.words[place] for place in kept], reading.word_vectors[kept, :BITS]


def signs(reading: Reading) -> bytes:
    """Return the words of one passage as they are stored."""
    return np.packbits(content_words(reading)[1][:MOST_WORDS] > 0).tobytes()


def pack(passages: Sequence[bytes]) -> bytes:
    """Return the detail of a text, from the `signs` of each of its passages."""
    return bytes(len(bits) // BYTES for bits in passages) + b"".join(passages)


def unpack(detail: bytes, passages: int) -> list[bytes]:
    """Undo `pack`."""
    ends = list(accumulate((BYTES * count for count in detail[:passages]), initial=passages))
    return [detail[start:end] for start, end in pairwise(ends)] if detail else [b""] * passages


def passage_bits(detail: bytes, passage: int, passages: int) -> bytes:
    """Cut the words of one passage from a text's detail; nothing if that is missing or of another shape."""
    if passages == 1:
        return detail[1:] if len(detail) % BYTES == 1 else b""
    if len(detail) != passages + BYTES * sum(detail[:passages]):
        return b""
    start = passages + BYTES * sum(detail[:passage])
    return detail[start : start + BYTES * detail[passage]]


def best_matches(asked: Vector, stored: Sequence[bytes]) -> Vector:
    """For each stored passage and each asked word, estimate the cosine of the nearest word in the passage."""
    result = np.zeros((len(stored), len(asked)), np.float32)
    counts = np.array([len(bits) // BYTES for bits in stored])
    if counts.any() and len(asked):
        whole, scales = quantised(
            asked / (np.linalg.norm(asked, axis=1, keepdims=True) * _SELF_MATCH * BITS**0.5 + 1e-9)
        )
        ones = np.unpackbits(np.frombuffer(b"".join(stored), np.uint8)).reshape(-1, BITS).view(np.int8)
        best = np.maximum.reduceat(dots(whole, ones), (counts.cumsum() - counts)[counts > 0], axis=1)
        result[counts > 0] = (2 * best.T - whole.sum(axis=1)) * scales
    return result.clip(0, 1)


def sentence_vectors(reading: Reading, sentences: Sequence[str]) -> Vector:
    """Return a unit vector for each of the sentences that make up a passage, at no cost of another pass.

    Words are matched to sentences by counting characters, as the tokenizer drops nothing but spaces.
    """
    word_ends = np.cumsum([1 if word == "[UNK]" else len(word) for word in reading.words])
    sentence_ends = np.cumsum([len("".join(sentence.split())) for sentence in sentences])
    owners = np.searchsorted(sentence_ends, word_ends).clip(max=len(sentences) - 1)
    sums = np.stack([reading.word_vectors[owners == place].sum(axis=0) for place in range(len(sentences))])
    unit: Vector = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
    return unit
