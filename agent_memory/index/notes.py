"""A user's facts, knowledge, procedures and episodes in a table, with which of them are current."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from operator import itemgetter

import numpy as np

from agent_memory.index.segment import Array, Ints, Segment, hashed, hashes
from agent_memory.index.table import Table
from agent_memory.records import Fact, Procedure, agents, timeline


class NoteTable(Table):
    """`versioned` is every fact and procedure, since only all of a matter's versions tell which one is current."""

    def __init__(self, segments: Sequence[Segment], versioned: Sequence[Fact | Procedure], now: datetime) -> None:
        super().__init__(segments)
        self._versioned = versioned
        facts = agents.on_one_timeline(note for note in versioned if isinstance(note, Fact))
        procedures = timeline.latest_versions(_procedures(versioned))
        self.facts = {fact.id: fact for fact in timeline.current(facts, now)}
        self.live = self._unversioned_and([*self.facts.values(), *procedures])
        self._collected = self.live & (self.memories["seq"] > 0)
        if any(note.agent for note in versioned):  # What one agent has replaced is still current for the others.
            own = [note for note in versioned if isinstance(note, Fact)]
            last = {(p.agent, p.name.casefold()): p for p in timeline.in_sequence(_procedures(versioned))}
            self._collected |= self._unversioned_and([*timeline.current(own, now), *last.values()])
            self._collected &= self.memories["seq"] > 0
        self.live[self._overridden_knowledge()] = False
        self.revised = {fact.superseded_by for fact in facts} | {each.id for each in procedures if each.version > 1}
        """The facts and procedures that replaced an earlier version."""
        self.pinned = self.find(fact.id for fact in self.facts.values() if fact.pinned)
        self.outdated = timeline.outdated_sources(facts, now)
        """For a message's id, when a fact that came from it ended."""
        ends = (note.until for note in (*facts, *versioned) if isinstance(note, Fact))
        self.next_ending = min((until for until in ends if until and until > now), default=None)
        self._expiries = [(fact.expires_at, fact.id) for fact in facts if fact.expires_at]

    def _unversioned_and(self, notes: Sequence[Fact | Procedure]) -> Array:
        chosen = ~self.of_kinds(("fact", "procedure"))
        chosen[self.find(note.id for note in notes)] = True
        return chosen

    def _overridden_knowledge(self) -> Ints:
        """Return the sections of each document, common or an agent's, that a later one of the other side replaces."""
        keyed = np.flatnonzero(self.of_kinds(["knowledge"]) & (self.memories["speaker"] != 0))
        keys, whose = self.memories["speaker"][keyed], self.memories["agent"][keyed]
        common = whose == np.uint64(hashed(agents.COMMON))
        contested = np.flatnonzero(
            np.isin(keys, np.intersect1d(keys[~common], keys[common])) if not common.all() else ()
        )
        documents = list(
            zip(keys[contested].tolist(), whose[contested].tolist(), common[contested].tolist(), strict=True)
        )
        latest, of_side = dict[tuple[int, int, bool], float](), dict[tuple[int, bool], float]()
        for (key, agent, side), at in sorted(zip(documents, self.at[keyed[contested]], strict=True), key=itemgetter(1)):
            latest[key, agent, side] = of_side[key, side] = at
        return keyed[contested[[latest[key, agent, side] < of_side[key, not side] for key, agent, side in documents]]]

    def citing(self, message_ids: Array) -> Ints:
        """Return the facts and procedures that came from any of some messages, whose ids are given as hashes."""
        notes, sources = self._citations
        return self.find_hashed(notes[np.isin(sources, message_ids)])

    @cached_property
    def _citations(self) -> tuple[Array, Array]:
        pairs = [(note.id, source) for note in self._versioned for source in note.sources]
        return hashes(note for note, _ in pairs), hashes(source for _, source in pairs)

    def expired_by(self, moment: datetime) -> list[str]:
        return [fact_id for expires_at, fact_id in self._expiries if expires_at <= moment]

    @cached_property
    def short_lived(self) -> Ints:
        """The facts with a `ttl`. They are kept out of the vector collection, which cannot forget one entry."""
        return np.flatnonzero(self.memories["seq"] < 0)

    @cached_property
    def collected(self) -> dict[str, int]:
        """The rows that the vector collection should hold, by their ids there."""
        rows = np.flatnonzero(self._collected[self.owner])
        seqs, digests = self.memories["seq"][self.owner[rows]].tolist(), self.rows["digest"][rows].tolist()
        return {f"{seq:016x}{digest:016x}": row for seq, digest, row in zip(seqs, digests, rows.tolist(), strict=True)}

    @cached_property
    def fingerprint(self) -> int:
        """A digest of `collected`, which is 0 if that is empty."""
        return int(self.rows["digest"][self._collected[self.owner]].sum())

    def owners_of(self, entry_ids: Sequence[str]) -> Ints:
        """Return the notes that some of the collection's entries belong to, where this table has them."""
        seqs = np.array([int(entry_id[:16], 16) for entry_id in entry_ids], np.int64)
        numbers = self._seqs.searchsorted(seqs).clip(max=len(self) - 1)
        found: Ints = numbers[self._seqs[numbers] == seqs]
        return found

    @cached_property
    def _seqs(self) -> Array:
        return self.memories["seq"].copy()


def _procedures(notes: Sequence[Fact | Procedure]) -> list[Procedure]:
    return [note for note in notes if isinstance(note, Procedure)]
