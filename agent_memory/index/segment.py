"""A segment of the index: up to 2,048 memories as a few flat arrays, which load without being parsed.

Words, ids, sessions and names are there as 64-bit hashes, and vectors at a byte a dimension. Its only text is the
start of each value of metadata, which a filter may have to put in order.
"""

import zlib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import Stemmer
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Ints: TypeAlias = NDArray[np.intp]
Array: TypeAlias = NDArray[Any]

# A memory has one row for each vector: its passages first, and then other ways to find it.
MEMORY = np.dtype(
    [
        ("seq", "<i8"),
        ("revision", "<i8"),
        ("id", "<u8"),
        ("at", "<f8"),
        ("group", "<u8"),  # A message's session, or a note's topic.
        ("speaker", "<u8"),  # Or an episode's session, or knowledge's key.
        ("agent", "<u8"),
        ("current_until", "<f8"),  # Until when a passing state, or an event that lies ahead, bears on a request.
        ("rows", "<i4"),
        ("passages", "<i4"),
        ("standing", "<f4"),  # The strength of its strongest lasting statement.
        ("announces", "<f4"),  # How surely it ends by announcing someone else's words.
        ("kind", "u1"),  # Its place in `KINDS`.
        ("flags", "u1"),
    ]
)
ROW = np.dtype(
    [("digest", "<u8"), ("start", "<i4"), ("end", "<i4"), ("terms", "<f4"), ("scale", "<f4"), ("traits", "u1")]
)
STATEMENT = np.dtype([("row", "<i4"), ("start", "<i4"), ("end", "<i4"), ("strength", "<f4"), ("style", "<f4")])
SECRET = np.dtype([("row", "<i4"), ("start", "<i4"), ("end", "<i4")])
ATTRIBUTE = np.dtype([("row", "<i4"), ("field", "<u8"), ("value", "<u8"), ("order", "S40")])
KINDS = ("user", "assistant", "tool", "system", "fact", "knowledge", "procedure", "episode")

LAYOUT = 6
"""Raise it when a segment would be built otherwise from the same rows. Saved ones are then built again."""
_SECRETS_MODEL = files("agent_memory.language").joinpath("weights", "secrets.npz")
_VERSION = zlib.crc32(f"{LAYOUT} {Stemmer.version()}".encode() + _SECRETS_MODEL.read_bytes())
_TYPES: tuple[np.dtype[Any], ...] = (
    np.dtype("<u8"),
    np.dtype("<i4"),
    np.dtype("<i4"),
    np.dtype("i1"),
    STATEMENT,
    SECRET,
    ATTRIBUTE,
    MEMORY,
    ROW,
)


class Segment(NamedTuple):
    """Memories in the order of their seqs. Nothing changes a segment, so a search needs no lock to read one."""

    terms: Array
    """Sorted. The rows that hold the nth are `postings[starts[n] : starts[n + 1]]`."""
    starts: Array
    postings: Array
    vectors: Array
    """Times its row's `scale`, each is a unit vector, rotated by `evened`."""
    statements: Array
    secrets: Array
    attributes: Array
    """The memories' metadata, each entry at its memory's first row."""
    memories: Array
    rows: Array

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def dump(self) -> bytes:
        body = b"".join([np.array([array.size for array in self], "<i8").data, *(array.tobytes() for array in self)])
        return zlib.crc32(body, _VERSION).to_bytes(8) + body


def load(data: bytes) -> Segment | None:
    """Return a saved segment, unless it is damaged or was built in another way."""
    if data[:8] != zlib.crc32(memoryview(data)[8:], _VERSION).to_bytes(8):
        return None
    arrays, offset = [], 8 + 8 * len(_TYPES)
    for dtype, size in zip(_TYPES, np.frombuffer(data, "<i8", len(_TYPES), 8).tolist(), strict=True):
        arrays.append(np.frombuffer(data, dtype, size, offset))
        offset += arrays[-1].nbytes
    segment = Segment(*arrays)
    return segment._replace(vectors=segment.vectors.reshape(len(segment.rows), -1))


def hashes(texts: Iterable[str]) -> Array:
    return np.fromiter(map(hashed, texts), "<u8")


def hashed(text: str) -> int:
    return xxh3_64_intdigest(text.encode(errors="replace"))


def posted(terms: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Return a segment's `terms`, `starts` and `postings`, from pairs of a term and a row that holds it."""
    order = np.argsort(terms, kind="stable")
    terms, starts = np.unique(terms[order], return_index=True)
    return terms, np.append(starts, len(rows)).astype("<i4"), rows[order].astype("<i4")


def ranges(starts: Array, counts: Array) -> Ints:
    """Return `counts[n]` numbers from each `starts[n]`, one run after another."""
    found: Ints = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return found


def joined(arrays: Iterable[Array], dtype: np.dtype[Any]) -> Array:
    """`np.concatenate` is many times slower for arrays with fields."""
    return np.frombuffer(bytearray().join(array.data for array in arrays), dtype)


def merged(parts: Sequence[Segment], kept: Array) -> Segment:
    """Return one segment of the memories that are `kept`, which has a flag for each memory of the parts in turn."""
    memories, rows = joined((part.memories for part in parts), MEMORY), joined((part.rows for part in parts), ROW)
    chosen = np.flatnonzero(kept)[np.argsort(memories["seq"][kept])]
    old_rows = ranges((np.cumsum(memories["rows"]) - memories["rows"])[chosen], memories["rows"][chosen])
    new_row = np.full(len(rows), -1, "<i4")
    new_row[old_rows] = np.arange(len(old_rows))
    renumbered = np.split(new_row, np.cumsum([len(part.rows) for part in parts[:-1]], dtype=int))

    def moved(tables: list[Array]) -> Array:
        table = joined(tables, tables[0].dtype)
        table["row"] = np.concatenate([new[own["row"]] for new, own in zip(renumbered, tables, strict=True)])
        table = table[table["row"] >= 0]
        return table[np.argsort(table["row"], kind="stable")]

    terms = np.concatenate([np.repeat(part.terms, np.diff(part.starts)) for part in parts])
    postings = np.concatenate([new[part.postings] for new, part in zip(renumbered, parts, strict=True)])
    return Segment(
        *posted(terms[postings >= 0], postings[postings >= 0]),
        vectors=np.concatenate([part.vectors for part in parts])[old_rows],
        statements=moved([part.statements for part in parts]),
        secrets=moved([part.secrets for part in parts]),
        attributes=moved([part.attributes for part in parts]),
        memories=memories.take(chosen),
        rows=rows.take(old_rows),
    )
