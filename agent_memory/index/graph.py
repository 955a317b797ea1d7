"""The entity graph. It is derived from facts alone, so forgetting a fact removes its edges."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from heapq import nlargest
from itertools import islice
from math import sqrt

from agent_memory.language.text import fold, terms
from agent_memory.records import USER, Entity, Fact, Relation

STEPS = 2
_STEP_DECAY = 0.7
# Nearly every fact touches the user, so sharing that node says almost nothing.
_USER_DAMPING = 0.05
_FRONTIER = 8
_FACTS_PER_ENTITY = 32


def key_of(name: str) -> str:
    return " ".join(fold(name).split())


def _named(fact: Fact) -> list[Entity]:
    ends = [Entity(name) for triple in fact.relations for name in (triple.subject, triple.object)]
    return [entity for entity in (*fact.entities, *ends) if key_of(entity.name)]


def _merge(facts: Iterable[Fact]) -> dict[str, Entity]:
    """Map each name and alias to its entity.

    An alias joins two entities when it is the name of one and no third claims it: two people called "my friend"
    stay two people.
    """
    mentions = [entity for fact in sorted(facts, key=lambda fact: fact.at) for entity in _named(fact)]
    claims: dict[str, set[str]] = defaultdict(set)
    for entity in mentions:
        for alias in map(key_of, entity.aliases):
            if alias and alias != key_of(entity.name):
                claims[alias].add(key_of(entity.name))
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while key in parent:
            key = parent[key]
        return key

    for alias, owners in claims.items():
        if len(roots := {root(owner) for owner in owners}) == 1 and (owner := roots.pop()) != root(alias):
            child, head = (owner, USER) if root(alias) == USER else (root(alias), owner)
            parent[child] = head

    groups: dict[str, list[Entity]] = defaultdict(list)
    for entity in mentions:
        groups[root(key_of(entity.name))].append(entity)
    merged = {head: _combine(head, group) for head, group in groups.items()}
    return {key: merged[root(key)] for key in (*merged, *parent) if root(key) in merged}


def _combine(head: str, group: list[Entity]) -> Entity:
    spellings: dict[str, str] = {USER: USER} if head == USER else {}
    for name in (name for entity in group for name in (entity.name, *entity.aliases)):
        spellings.setdefault(key_of(name), name.strip())
    name = spellings.pop(head)
    return Entity(name, next((e.type for e in group if e.type), None), tuple(filter(None, spellings.values())))


def entities(facts: Iterable[Fact]) -> list[Entity]:
    """Return the entities that the facts name, merged by name and alias whatever their case, sorted by name."""
    return sorted(set(_merge(facts).values()), key=lambda entity: key_of(entity.name))


def relations(facts: Iterable[Fact], entity: str | None = None) -> list[Relation]:
    """Return the facts' relations under canonical names: all, or those that touch `entity`, a name or an alias."""
    facts = list(facts)
    known = _merge(facts)
    found = dict.fromkeys(
        Relation(known[subject].name, triple.predicate, known[target].name, fact.id, fact.at, fact.until)
        for fact in facts
        for triple in fact.relations
        if (subject := key_of(triple.subject)) and (target := key_of(triple.object))
    )
    if entity is None:
        return list(found)
    key = key_of(entity)
    wanted = {known[key].name} if key in known else {e.name for e in known.values() if key in map(key_of, e.aliases)}
    return [relation for relation in found if wanted & {relation.subject, relation.object}]


class Graph:
    """Which facts share an entity, kept up to date one fact at a time."""

    def __init__(self) -> None:
        self._current: Mapping[str, Fact] = {}
        self._names: dict[str, set[str]] = {}
        self._facts: dict[str, dict[str, None]] = defaultdict(dict)
        self._by_term: dict[str, set[str]] = defaultdict(set)
        self._of_user: dict[str, set[str]] = {}

    def follow(self, now: Mapping[str, Fact]) -> None:
        """Go on to the next set of current facts."""
        if now is self._current:
            return
        before, self._current = self._current, now
        for fact_id, fact in before.items():
            if now.get(fact_id) is not fact:
                self._drop(fact_id)
        for fact_id, fact in now.items():
            if before.get(fact_id) is not fact:
                self._add(fact)

    def _add(self, fact: Fact) -> None:
        spellings = [{key_of(name) for name in (entity.name, *entity.aliases)} - {""} for entity in _named(fact)]
        self._names[fact.id] = set().union(*spellings)
        if of_user := set().union(*(names for names in spellings if USER in names)) - {USER}:
            self._of_user[fact.id] = of_user
        for name in self._names[fact.id]:
            if name not in self._facts:
                for term in terms(name):
                    self._by_term[term].add(name)
            self._facts[name][fact.id] = None

    def _drop(self, fact_id: str) -> None:
        self._of_user.pop(fact_id, None)
        for name in self._names.pop(fact_id, ()):
            del self._facts[name][fact_id]

    def walk(self, query_terms: Iterable[str], seeds: Mapping[str, float]) -> dict[str, float]:
        """Return how strongly, in 0..1, facts are tied to the entities that a query names and to its `seeds`.

        The walk is bounded in steps, in entities per step and in facts per entity.
        """
        asked = set(query_terms)
        named = {name for term in asked for name in self._by_term.get(term, ()) if asked.issuperset(terms(name))}
        frontier = dict.fromkeys(named, 1.0)
        self._spread(seeds, frontier)
        user = {USER}.union(*self._of_user.values())
        reached: dict[str, float] = {}
        seen: set[str] = set()
        for _ in range(STEPS):
            passed = {
                name: strength * (_USER_DAMPING if name in user else min(1.0, 2 / sqrt(len(self._facts[name]))))
                for name, strength in frontier.items()
                if name not in seen and self._facts[name]
            }
            step: dict[str, float] = {}
            for name in nlargest(_FRONTIER, passed, key=lambda name: (passed[name], name)):
                seen.add(name)
                for fact_id in islice(reversed(self._facts[name]), _FACTS_PER_ENTITY):
                    if name in named or fact_id not in seeds:
                        step[fact_id] = reached[fact_id] = max(passed[name], reached.get(fact_id, 0.0))
            frontier = {}
            self._spread(step, frontier)
        return reached

    def _spread(self, facts: Mapping[str, float], frontier: dict[str, float]) -> None:
        for fact_id, strength in facts.items():
            for name in self._names.get(fact_id, ()):
                frontier[name] = max(strength * _STEP_DECAY, frontier.get(name, 0.0))
