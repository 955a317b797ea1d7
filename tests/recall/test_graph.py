from agent_memory.index.graph import Graph, entities, relations
from agent_memory.records import USER, Entity, Triple
from tests.recall.filler import facts
from tests.recall.indexing import fact, put


def related(fact_id, text, *triple, **fields):
    return fact(fact_id, text, relations=(Triple(*triple),), standing=False, **fields)


def test_entities_merge_by_name_and_alias_whatever_the_case():
    known = [
        related("a", "", "bob", "likes", "Tea"),
        fact("b", "", entities=(Entity("Robert", "person", ("Bob",)), Entity("TEA", "drink"))),
    ]
    assert entities(known) == [Entity("Robert", "person", ("bob",)), Entity("Tea", "drink")]
    assert [(r.subject, r.object, r.fact_id) for r in relations(known, "BOB")] == [("Robert", "Tea", "a")]
    assert relations(known, "nobody") == []


def test_two_people_with_one_alias_stay_two():
    known = [fact(name, "", entities=(Entity(name, "person", ("my friend",)),)) for name in ("Ana", "Ben")]
    assert [entity.name for entity in entities(known)] == ["Ana", "Ben"]


def test_the_user_keeps_the_users_node_under_any_name():
    known = [related("a", "", "Alex", "owns", "dog", entities=(Entity("Alex", "person", ("User",)),))]
    assert relations(known, "alex")[0].subject == USER


def test_dog_food_brings_rex(alex):
    put(alex, [related(f"f{n}", text, USER, "has", f"thing {n}") for n, text in enumerate(facts(300))])
    put(
        alex,
        [related("owns", "Alex owns a dog", USER, "owns", "dog"), related("rex", "He is Rex", "dog", "named", "Rex")],
    )
    assert {hit.id for hit in alex.recall("I need to buy dog food", k=2)} == {"owns", "rex"}
    alex.forget("rex")
    assert "rex" not in [hit.id for hit in alex.recall("I need to buy dog food")]


def test_the_walk_is_bounded_and_damps_the_user():
    graph = Graph()
    chain = ["dog", "Rex", "vet", "clinic", "town"]
    known = [related(f"step{number}", "", chain[number], "to", chain[number + 1]) for number in range(4)]
    known += [related("owns", "", USER, "owns", "dog"), related("other", "", USER, "plays", "chess")]
    graph.follow({each.id: each for each in known})
    reached = graph.walk(["dog"], {})
    assert reached["step0"] > reached["step1"] > 5 * reached["other"]
    assert "step2" not in reached
