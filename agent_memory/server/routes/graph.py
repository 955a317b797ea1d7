"""The entity graph."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime

from agent_memory import Entity, Relation
from agent_memory.index.graph import key_of
from agent_memory.records.limits import Label
from agent_memory.server.caller import ReadableUser
from agent_memory.server.paging import Limit, Page, Paging
from agent_memory.server.routing import router_for

router = router_for("graph")

EntityFilter = Annotated[Label | None, Query(description="Only this entity's neighbours. A name or an alias.")]
Contains = Annotated[str, Query(description="A part of a name or an alias, in any case.")]
_RELATIONS_PER_ENTITY = 5


@dataclass(frozen=True, slots=True)
class Graph:
    """A part of the graph that is small enough to draw. `total` counts the entities that it was chosen from.

    `focus` is the name of the entity that was asked for, if there is one.
    """

    entities: list[Entity]
    relations: list[Relation]
    total: int
    focus: str | None


def _named(entities: Iterable[Entity], text: str) -> list[Entity]:
    """Return the entities that have the text in a name or an alias, with those that it names in full first."""
    wanted = key_of(text)
    spellings = {entity: [key_of(name) for name in (entity.name, *entity.aliases)] for entity in entities}
    found = [entity for entity, names in spellings.items() if any(wanted in name for name in names)]
    return sorted(found, key=lambda entity: (spellings[entity][0] != wanted, wanted not in spellings[entity]))


def _with_neighbours(ranked: list[Entity], relations: Iterable[Relation], limit: int) -> list[Entity]:
    """Take the first entities, each with one of its neighbours, without which it would look unrelated to anything."""
    places = {entity.name: place for place, entity in enumerate(ranked)}
    neighbours = defaultdict[int, set[int]](set)
    for relation in relations:
        if relation.subject in places and relation.object in places:
            neighbours[places[relation.subject]].add(places[relation.object])
            neighbours[places[relation.object]].add(places[relation.subject])
    chosen: set[int] = set()
    for place in range(len(ranked)):
        more = chosen | {place, min(neighbours[place] & chosen or neighbours[place], default=place)}
        if len(more) <= limit or not chosen:
            chosen = more
    return [ranked[place] for place in sorted(chosen)[:limit]]


@router.get("/entities")
def list_entities(user: ReadableUser, page: Paging, contains: Contains = "") -> Page[Entity]:
    """List the people, places and things that current facts name."""
    return page.of(_named(user.entities(), contains))


@router.get("/relations")
def list_relations(
    user: ReadableUser, page: Paging, entity: EntityFilter = None, as_of: AwareDatetime | None = None
) -> Page[Relation]:
    """List the graph's edges, each with the fact that it rests on."""
    return page.of(user.relations(entity, as_of=as_of))


@router.get("/graph")
def get_graph(user: ReadableUser, entity: EntityFilter = None, limit: Limit = 40) -> Graph:
    """Return up to `limit` of the best connected entities and their neighbours, and the newest relations among them.

    A part of a name is enough for `entity`.
    """
    known = user.entities()
    focus = next((found.name for found in _named(known, entity)), None) if entity else None
    relations = user.relations(focus or entity)
    degree = Counter(name for relation in relations for name in (relation.subject, relation.object))
    candidates = [found for found in known if entity is None or found.name in degree or found.name == focus]
    chosen = _with_neighbours(sorted(candidates, key=lambda found: -degree[found.name]), relations, limit)
    names = {found.name for found in chosen}
    between = [relation for relation in relations if {relation.subject, relation.object} <= names]
    return Graph(chosen, between[-_RELATIONS_PER_ENTITY * limit :], len(candidates), focus)
