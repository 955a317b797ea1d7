"""Fitting a long text's vectors into one column, on a server that limits a value's size."""

from itertools import pairwise

import numpy as np

from agent_memory.embeddings import words
from agent_memory.embeddings.encoding import unit
from agent_memory.records.encoded import Encoded


def fitted(encoded: Encoded, most_bytes: int | None) -> Encoded:
    """Join as few neighbouring passages as it takes, each group under the mean of its vectors.

    The groups still cover the whole text. The vectors of single words, which only refine a ranking, are cut short.
    """
    vectors, spans = encoded.vectors, encoded.spans
    if most_bytes is None or max(2 * vectors.size, len(encoded.detail)) <= most_bytes:
        return encoded
    passages = int(spans[:, 1].argmax()) + 1  # The further rows come after them.
    room = most_bytes // (2 * vectors.shape[1]) - (len(spans) - passages)
    groups = min(passages, max(room, 1))
    bounds = np.arange(groups + 1) * passages // groups
    means = unit(list(np.add.reduceat(vectors[:passages], bounds[:-1])), groups)
    joined = np.stack([spans[bounds[:-1], 0], spans[bounds[1:] - 1, 1]], axis=1)
    signs = words.unpack(encoded.detail, passages)
    kept = words.BYTES * min(words.MOST_WORDS, (most_bytes // groups - 1) // words.BYTES)
    return Encoded(
        vectors=np.concatenate([means, vectors[passages:]]),
        spans=np.concatenate([joined, spans[passages:]]),
        detail=encoded.detail and words.pack([b"".join(signs[start:end])[:kept] for start, end in pairwise(bounds)]),
        marks=encoded.marks,
    )
