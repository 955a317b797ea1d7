"""The segments of a user's messages or notes, seen as one table. A change makes a new table, never alters one."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from agent_memory.embeddings.compact import Compact, dots
from agent_memory.index.segment import (
    ATTRIBUTE,
    KINDS,
    MEMORY,
    ROW,
    STATEMENT,
    Array,
    Ints,
    Segment,
    hashed,
    hashes,
    joined,
    ranges,
)
from agent_memory.language.text import Span
from agent_memory.records.encoded import Vector

NOBODY = -1
NONE: Ints = np.zeros(0, np.intp)
_FEW_STATEMENTS = 30
_CACHED_FIELDS = 200


class Table:
    """Memories are numbered from 0 in the order of their seqs, and so are their rows. `segment` explains the arrays."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self._offsets = np.cumsum([0, *(len(segment.rows) for segment in segments)])
        self.memories = joined((segment.memories for segment in segments), MEMORY)
        self.rows = joined((segment.rows for segment in segments), ROW)
        # What every search reads in full is copied out, since a field's values lie far apart.
        self.at, self.kind, self.standing, self.current_until = (
            self.memories[name].copy() for name in ("at", "kind", "standing", "current_until")
        )
        self.term_count, self.traits, self._scales = (self.rows[name].copy() for name in ("terms", "traits", "scale"))
        counts = self.memories["rows"].astype(np.intp)
        self.first_row, self.passage_count = np.cumsum(counts) - counts, self.memories["passages"]
        self.owner = np.repeat(np.arange(len(counts)), counts)
        self.further_rows = ranges(self.first_row[counts > 1] + 1, counts[counts > 1] - 1)
        self.further_owners = self.owner[self.further_rows]
        self.live = np.ones(len(counts), np.bool_)
        """Whether a search may return each memory. A subclass sets it."""
        self._attributes: dict[str, tuple[Array, Array, Array]] = {}

    def __len__(self) -> int:
        return len(self.memories)

    @property
    def nbytes(self) -> int:
        """Its size, besides that of its segments."""
        copied = sum(array.nbytes for arrays in self._attributes.copy().values() for array in arrays)
        return 2 * (self.memories.nbytes + self.rows.nbytes) + copied

    def find(self, ids: Iterable[str]) -> Ints:
        """Return the numbers of those `ids` that are in the table."""
        return self.find_hashed(hashes(ids))

    def find_hashed(self, wanted: Array) -> Ints:
        if not len(wanted):
            return NONE
        # Their last 16 bits rule out nearly all others, far more quickly than `isin` does.
        endings = np.zeros(2**16, np.bool_)
        endings[wanted.astype(np.uint16)] = True
        alike = np.flatnonzero(endings[self._id_endings])
        return alike[np.isin(self.memories["id"][alike], wanted)]

    def of_kinds(self, kinds: Iterable[str]) -> Array:
        """Return whether each memory is of one of these kinds, or for a message, roles."""
        chosen = set(kinds)
        return np.array([kind in chosen for kind in KINDS]).take(self.kind)

    def attribute(self, path: str) -> tuple[Array, Array, Array]:
        """Return the memories that have a field of metadata, with the `value` and `order` of each."""
        if (found := self._attributes.get(path)) is None:
            parts = [s.attributes[s.attributes["field"] == np.uint64(hashed(path))] for s in self._segments]
            entries = self._with_rows_renumbered(parts, ATTRIBUTE)
            found = self.owner[entries["row"]], entries["value"].copy(), entries["order"].copy()
            if len(self._attributes) < _CACHED_FIELDS:
                self._attributes[path] = found
        return found

    def rows_with(self, terms: Sequence[str]) -> list[Ints]:
        """Return, for each term, the rows that hold it."""
        if not self:
            return [NONE] * len(terms)
        wanted, runs = hashes(terms), list[list[Array]]()
        bounds = np.stack([wanted, wanted + np.uint64(1)], axis=1)
        for segment in self._segments:
            found = segment.starts.take(segment.terms.searchsorted(bounds)).tolist()
            runs.append([segment.postings[start:end] for start, end in found])
        offsets = self._offsets[:-1]
        return [np.concatenate(own) + offsets.repeat(list(map(len, own))) for own in zip(*runs, strict=True)]

    def span(self, row: int) -> Span:
        return int(self.rows["start"][row]), int(self.rows["end"][row])

    def cosines(self, vector: Compact, rows: Ints | None = None) -> Vector:
        """Return the cosine of a unit vector with each of these rows, or with every row."""
        if not self:
            return np.zeros(0, np.float32)
        asked, scale = vector
        blocks = [segment.vectors for segment in self._segments] if rows is None else [self._vectors(rows)]
        products = np.concatenate([dots(asked, block)[0] for block in blocks], dtype=np.float32)
        products *= self._scales if rows is None else self._scales[rows]
        products *= scale
        return products

    def vectors(self, rows: Ints) -> Vector:
        """Return some rows' vectors, which are comparable only with the index's own."""
        unit: Vector = self._vectors(rows) * self._scales[rows, None]
        return unit

    def _vectors(self, rows: Ints) -> Array:
        found = np.empty((len(rows), self._segments[0].vectors.shape[1]), np.int8)
        holders = self._offsets.searchsorted(rows, "right") - 1
        for holder in np.flatnonzero(np.bincount(holders)).tolist():
            found[holders == holder] = self._segments[holder].vectors[rows[holders == holder] - self._offsets[holder]]
        return found

    @cached_property
    def statements(self) -> Array:
        """The lasting statements that are the user's own, of the memories that are live."""
        every = self._with_rows_renumbered([segment.statements for segment in self._segments], STATEMENT)
        owners = self.owner[every["row"]]
        own: Array = every[self.live[owners] & (self.standing[owners] > 0)]
        return own

    @cached_property
    def statement_likeness(self) -> Vector:
        """How much each statement resembles the others, which says little while they are few."""
        vectors = self.vectors(self.statements["row"])
        likeness = dots(vectors.sum(axis=0, keepdims=True), vectors)[0]
        scaled: Vector = (likeness - likeness.min()) / (len(vectors) + _FEW_STATEMENTS)
        return scaled

    @cached_property
    def _id_endings(self) -> Array:
        return self.memories["id"].astype(np.uint16)

    def _with_rows_renumbered(self, parts: Sequence[Array], dtype: np.dtype[Any]) -> Array:
        whole = joined(parts, dtype)
        whole["row"] += np.repeat(self._offsets[:-1], np.array([len(part) for part in parts], np.intp)).astype(np.int32)
        return whole
