from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage

from agent_memory import InvalidInputError, Memory
from agent_memory.records import where
from agent_memory.testing import FakeEmbeddings

PLAIN = [None, True, 0, 1, 1.0, -0.0, -2.5, 7, 2**63 + 1, 2**63 + 2, float(2**63), "", "a", "a\0", "b", "é", "1"]
VALUES = [
    *PLAIN,
    10**40,
    "z" * 38,
    "z" * 39,
    "z" * 60,
    [],
    ["a", 1],
    [["a"]],
    {},
    {"a": 1},
    {"a": "b"},
    {"a": {"a": None}},
]
value = st.sampled_from(VALUES)
bound = st.sampled_from([*PLAIN[1:], "z" * 38])
operators = st.fixed_dictionaries(
    {},
    optional={"$eq": value, "$ne": value, "$in": st.lists(value, max_size=3)} | dict.fromkeys(where.ORDERINGS, bound),
).map(lambda chosen: dict(list(chosen.items())[:2]))
fields = st.sampled_from(["a", "b"])
single = st.one_of(*(st.fixed_dictionaries({name: bound}) for name in where.ORDERINGS))
filters = st.dictionaries(
    fields, st.recursive(value | operators | single, lambda inner: st.dictionaries(fields, inner), max_leaves=2)
)


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("tagged"), llm=None, embeddings=FakeEmbeddings(), background=False) as memory:
        user = memory.user("alex")
        abouts = [{}, *({"a": each} for each in VALUES), *({"a": 1, "b": each} for each in VALUES[::3])]
        user.add([{"role": "user", "content": f"Note {n}", "metadata": about} for n, about in enumerate(abouts)])
        yield user, user.messages()


@settings(max_examples=300)
@given(filters)
def test_the_index_filters_exactly_as_the_store_does(tagged, wanted):
    user, messages = tagged
    found = {hit.id for hit in user.recall("Note", k=100, where=wanted)}
    assert found == {message.id for message in messages if where.matches(message.metadata, wanted)}


def test_in_finds_a_tag_in_a_list(alex):
    alex.add("Late", metadata={"tags": ["order", "urgent"]})
    alex.add("Fine", metadata={"tags": ["order"]})
    assert [hit.text for hit in alex.recall("", where={"tags": {"$in": ["urgent"]}})] == ["Late"]


def test_a_rare_match_is_found_among_many_notes_whether_or_not_the_collection_is_open(memory, alex):
    alex.add_knowledge([f"Late orders, rule {n}" for n in range(300)], metadata={"region": "us"})
    rare = alex.add_knowledge(["Bicycles", "Teapots"], metadata={"region": "eu"})
    for _ in range(2):
        assert {hit.id for hit in alex.recall("late orders", where={"region": "eu"})} == {text.id for text in rare}
        assert len(alex.recall("teapots", k=40, where={"region": "us"})) == 40
        memory.flush()


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        ({"where": {"a": {"$regex": "x"}}}, "operators are"),
        ({"where": {"$gt": 1}}, "starts with a field"),
        ({"where": {"a": {"$in": "abc"}}}, "takes a list"),
        ({"where": {"a": {"$gt": None}}}, "number or a string"),
        ({"where": {"a": {"$gt": "z" * 39}}}, "38 bytes"),
        ({"where": "a=1"}, "must be a dict"),
        ({"since": "2025-01-01T00:00"}, "no time zone"),
        ({"store": "no"}, "True or False"),
    ],
)
def test_a_bad_filter_is_refused_even_if_nothing_is_stored(alex, bad, says):
    for search in (alex.recall, alex.context):
        with pytest.raises(InvalidInputError, match=says):
            search("anything", **bad)


def test_a_misspelt_filter_is_not_ignored(alex):
    with pytest.raises(TypeError, match="filter"):
        alex.recall("anything", filter={"a": 1})


def test_no_field_of_a_message_is_dropped(alex):
    sent = datetime(2025, 3, 1, tzinfo=UTC)
    alex.add(
        [
            {"role": "user", "content": "One", "ticket": 7, "sent": sent, "metadata": {"channel": "email"}},
            HumanMessage("Two", additional_kwargs={"ticket": 8}, metadata={"tone": "calm"}),
            AIMessage("Three", additional_kwargs={"refusal": None, "reasoning_content": "Hmm"}),
        ],
        metadata={"channel": "chat"},
    )
    assert [message.metadata for message in alex.messages()] == [
        {"channel": "email", "ticket": 7, "sent": "2025-03-01T00:00:00Z"},
        {"channel": "chat", "ticket": 8, "tone": "calm"},
        {"channel": "chat"},
    ]
    with pytest.raises(InvalidInputError, match=r"Message 2: .* metadata"):
        alex.add(["Four", {"role": "user", "content": "Five", "socket": object()}])
    assert len(alex.messages()) == 3


def test_changing_a_hits_metadata_changes_no_later_hit(alex):
    alex.add("Late", metadata={"tags": ["order"]})
    alex.recall("late")[0].metadata["tags"].clear()
    assert alex.recall("late")[0].metadata == {"tags": ["order"]}
