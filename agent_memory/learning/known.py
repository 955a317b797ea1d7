"""Choosing the current facts that a batch may repeat or replace."""

from collections.abc import Sequence
from itertools import zip_longest

from agent_memory.language.text import passages, terms
from agent_memory.language.tokens import count_tokens
from agent_memory.learning.batches import Batch
from agent_memory.learning.prompt import KNOWN_FACT_TOKENS
from agent_memory.operations import UserStore, searching
from agent_memory.operations.notes.facts import every
from agent_memory.records import Fact, Kind, Procedure, timeline
from agent_memory.runtime import clock
from agent_memory.storage import Record

FACTS_TOKENS = 700
PROCEDURES = 8
_PER_PASSAGE = 4
_LINE_TOKENS = 2


def facts(user: UserStore, batch: Batch) -> list[Fact]:
    """Return all current facts if they fit, or else the nearest to each message, and then the lasting ones."""
    found = user.read(_current_facts)
    if len(_fitting(found)) < len(found):
        near = user.read(facts_by_id, _nearest(user, batch, "fact", _PER_PASSAGE))
        # "Got laid off" is near no fact about a job.
        ids = {fact.id for fact in near}
        states = [f for f in timeline.in_order(found)[::-1] if f.standing is not False and f.id not in ids]
        found = _fitting([*near, *states])
    return timeline.in_order(found)


def procedures(user: UserStore, batch: Batch) -> list[str]:
    """Return the names of the procedures that the batch may revise."""
    found = timeline.latest_versions(user.read(lambda record: record.notes.all(Procedure)))
    if len(found) > PROCEDURES:
        by_id = {procedure.id: procedure for procedure in found}
        found = [by_id[near] for near in _nearest(user, batch, "procedure", 1) if near in by_id]
    return [procedure.name for procedure in found[:PROCEDURES]]


def facts_by_id(record: Record, ids: Sequence[str]) -> list[Fact]:
    """Return the facts among `ids`, in their order."""
    return [fact for fact in map(record.notes.get(ids).get, ids) if isinstance(fact, Fact)]


def _current_facts(record: Record) -> list[Fact]:
    """A planned version counts too: the plan can change."""
    return [f for f in every(record) if f.until is None or f.until > max(f.at, clock.now())]


def _nearest(user: UserStore, batch: Batch, kind: Kind, k: int) -> list[str]:
    """Return every query's best before any query's second best, so that one subject cannot take all the places."""
    texts = (line.text[start:end] for line in batch.citable for start, end in passages(line.text))
    queries = [text for text in dict.fromkeys(texts) if terms(text)]
    results = [searching.look_up(user, query, [kind], k) for query in queries]
    ranks = (sorted(filter(None, rank), key=lambda hit: -hit.score) for rank in zip_longest(*results))
    return list(dict.fromkeys(hit.id for rank in ranks for hit in rank))


def _fitting(ranked: Sequence[Fact]) -> list[Fact]:
    kept, room = [], FACTS_TOKENS
    for fact in ranked:
        if (cost := min(count_tokens(fact.text), KNOWN_FACT_TOKENS) + _LINE_TOKENS) <= room:
            kept.append(fact)
            room -= cost
    return kept
