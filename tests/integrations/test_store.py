import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_search_memory_tool

from agent_memory import AgentMemoryError, ConfigurationError, InvalidInputError
from agent_memory.integrations import MemoryStore, encode_user_id
from agent_memory.testing import FakeEmbeddings, ScriptedChatModel
from tests.helpers import files_with
from tests.integrations.agents import call, run_of

TEMPLATE = ("memories", "{user_id}")
ALEX, SAM = ("memories", "alex"), ("memories", "sam")


@pytest.fixture
def store(memory):
    return MemoryStore(memory, namespace=TEMPLATE)


def keys(items):
    return [item.key for item in items]


def test_a_value_outlasts_the_process_and_keeps_its_first_date(store, open_memory):
    store.put(ALEX, "k", {"n": 1})
    first = store.get(ALEX, "k")
    store.put(ALEX, "k", {"n": [2, {"é": None}]})
    item = MemoryStore(open_memory(), TEMPLATE).get(ALEX, "k")
    assert (item.namespace, item.key, item.value) == (ALEX, "k", {"n": [2, {"é": None}]})
    assert item.created_at == first.created_at < item.updated_at


async def test_a_search_ranks_by_meaning_within_one_user(store):
    await store.aput(ALEX, "food", {"text": "Loves spicy noodles"})
    await store.aput((*ALEX, "pets"), "dog", {"text": "Walks the dog daily"})
    await store.aput(ALEX, "state", {"text": "dog walks"}, index=False)
    await store.aput(SAM, "other", {"text": "dog walks"})
    found = await store.asearch(ALEX, query="dog walks")
    assert keys(found) == ["dog", "food", "state"]
    assert 1 >= found[0].score > found[1].score
    assert found[2].score is None
    assert keys(await store.asearch(ALEX, query="dog walks", offset=1, limit=1)) == ["food"]


def test_only_the_chosen_fields_are_searched(memory):
    store = MemoryStore(memory, TEMPLATE, fields=["title"])
    store.put(ALEX, "a", {"title": "Taxes", "body": "sailing boats"})
    store.put(ALEX, "b", {"title": "Sailing lessons", "body": "taxes"})
    assert keys(store.search(ALEX, query="sailing boats")) == ["b", "a"]
    store.put(ALEX, "a", {"title": "Taxes", "body": "sailing boats"}, index=["body"])
    assert keys(store.search(ALEX, query="sailing boats")) == ["a", "b"]


def test_reads_agree_with_langgraphs_own_store(store):
    reference = InMemoryStore()
    for either in (store, reference):
        for n, labels in enumerate([(), ("a",), ("a", "x"), ("a", "x"), ("ab",), ("b", "x")]):
            either.put((*ALEX, *labels), f"k{n}", {"n": n, "tags": [n % 2], "about": {"odd": bool(n % 2)}})
        either.delete((*ALEX, "a", "x"), "k3")
        either.delete(ALEX, "never there")
    filters = [None, {"n": 2}, {"n": {"$gte": 1, "$lt": 5}}, {"n": {"$ne": 0}}, {"about": {"odd": True}}, {"tags": [0]}]
    for prefix in (ALEX, (*ALEX, "a"), (*ALEX, "none")):
        for options in [*({"filter": wanted} for wanted in filters), {"limit": 2, "offset": 1}]:
            ours, theirs = (
                [(i.namespace, i.key, i.value) for i in s.search(prefix, **options)] for s in (store, reference)
            )
            assert ours == theirs
    for options in ({}, {"max_depth": 3}, {"suffix": ("x",)}, {"prefix": (*ALEX, "*", "x")}, {"limit": 2, "offset": 1}):
        ours, theirs = (s.list_namespaces(**{"prefix": ALEX} | options) for s in (store, reference))
        assert ours == theirs != []


def test_a_filter_skips_values_that_it_cannot_compare_and_refuses_unknown_operators(store):
    for key, value in {"a": {"n": 5}, "b": {"n": "five"}, "c": {}}.items():
        store.put(ALEX, key, value)
    assert keys(store.search(ALEX, filter={"n": {"$gt": 1}})) == ["a"]
    with pytest.raises(InvalidInputError, match=r"\$gte"):
        store.search(SAM, filter={"n": {"$like": 1}})


@pytest.mark.parametrize("namespace", [("memories",), ("notes", "alex"), ("alex", "memories"), ("memories", "*")])
def test_a_namespace_that_names_no_one_user_is_refused(store, memory, namespace):
    attempts = [
        lambda: store.put(namespace, "k", {}),
        lambda: store.get(namespace, "k"),
        lambda: store.delete(namespace, "k"),
        lambda: store.search(namespace),
        lambda: store.list_namespaces(prefix=namespace),
        store.list_namespaces,
    ]
    for attempt in attempts:
        with pytest.raises(AgentMemoryError) as refusal:
            attempt()
        assert isinstance(refusal.value, InvalidNamespaceError)
    assert memory.users() == []


@pytest.mark.parametrize("template", [("memories",), "{user_id}", ("{user_id}", "{user_id}"), ("{org}", "{user_id}")])
def test_a_template_must_say_which_label_is_the_user(memory, template):
    with pytest.raises(ConfigurationError, match="once"):
        MemoryStore(memory, template)


def test_stores_with_different_templates_keep_apart(memory):
    notes, drafts = (MemoryStore(memory, ("{user_id}", name)) for name in ("notes", "drafts"))
    notes.put(("alex", "notes"), "note", {})
    drafts.put(("alex", "drafts"), "draft", {})
    assert keys(notes.search(("alex",))) == ["note"]
    assert drafts.list_namespaces(prefix=("alex",)) == [("alex", "drafts")]


def test_ids_that_look_alike_once_encoded_are_different_users(store, memory):
    ids = ["a.b@example.com", "a%2Eb@example%2Ecom", "*", "100%", "{user_id}", "é \x00"]
    for user_id in ids:
        store.put(store.namespace(user_id), "k", {"owner": user_id})
    assert sorted(memory.users()) == sorted(ids)
    assert [store.get(("memories", encode_user_id(user_id)), "k").value["owner"] for user_id in ids] == ids
    with pytest.raises(InvalidInputError, match="encode_user_id"):
        store.get(("memories", "a%2eb@example%2ecom"), "k")


@given(st.text("a.%2E*\x00é", min_size=1), st.text("a.%2E*\x00é", min_size=1))
def test_each_id_has_a_label_of_its_own_that_langgraph_accepts(one, other):
    InMemoryStore().put(("memories", encode_user_id(one)), "k", {})
    assert (encode_user_id(one) == encode_user_id(other)) == (one == other)


@pytest.mark.parametrize(
    "bad", [PutOp(("x",), "k", {}), PutOp(ALEX, "k", {"v": object()}), PutOp(ALEX, "k", {}, ttl=1)]
)
def test_a_batch_with_a_bad_operation_changes_nothing(store, bad):
    with pytest.raises(InvalidInputError):
        store.batch([PutOp(ALEX, "good", {}), bad])
    assert store.batch([GetOp(ALEX, "good")]) == [None]


def test_deleted_and_replaced_values_leave_no_text_on_disk(open_memory, path):
    store = MemoryStore(open_memory(embeddings=FakeEmbeddings(8)), TEMPLATE)
    chance, live = random.Random(10), {}  # This sequence moves rows between pages.
    for number in range(42):
        key = str(chance.randrange(20))
        if chance.random() < 0.3:
            store.delete(ALEX, key)
            live.pop(key, None)
        else:
            store.put(ALEX, key, {"text": f"secret{number}x " * chance.choice([1, 10, 40])})
            live[key] = number
        on_disk = b"".join(file.read_bytes() for file in files_with(path, "secret"))
        assert {int(found) for found in re.findall(rb"secret(\d+)x", on_disk)} == set(live.values())


def test_export_import_and_erase_cover_the_store(store, memory, alex, path, tmp_path):
    store.put(ALEX, "k", {"text": "Keeps bees"})
    memory.user("sam").import_from(alex.export(tmp_path / "export"))
    assert [(item.namespace, item.value) for item in store.search(SAM, query="bees")] == [(SAM, {"text": "Keeps bees"})]
    assert len(alex.erase().items) == len(memory.user("sam").erase().items) == 1
    assert store.get(ALEX, "k") is None
    assert files_with(path, "Keeps bees") == []


def test_items_stay_out_of_recall(store, alex):
    store.put(ALEX, "k", {"text": "Keeps bees"})
    assert (alex.recall("bees"), alex.context("bees").text) == ([], "")


def test_langmems_tools_create_find_update_and_delete(store):
    tools = [create_manage_memory_tool(namespace=TEMPLATE), create_search_memory_tool(namespace=TEMPLATE)]

    def use(name, user="alex", **args):
        agent = create_agent(ScriptedChatModel([call(name, **args), "Done."]), tools, store=store)
        return agent.invoke({"messages": ["Go"]}, run_of(user))["messages"][-2].text

    use("manage_memory", content="Plays the cello")
    use("manage_memory", content="Prefers dark mode")
    found = use("search_memory", query="dark mode", limit=1)
    assert "Prefers dark mode" in found
    assert "cello" not in found
    assert "dark" not in use("search_memory", user="sam", query="dark mode")
    key = store.search(ALEX, query="dark mode")[0].key
    use("manage_memory", action="update", id=key, content="Prefers light mode")
    assert store.get(ALEX, key).value == {"content": "Prefers light mode"}
    use("manage_memory", action="delete", id=key)
    assert [item.value for item in store.search(ALEX)] == [{"content": "Plays the cello"}]
