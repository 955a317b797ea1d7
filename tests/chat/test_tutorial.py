import pytest
from langchain_classic.chains import ConversationalRetrievalChain
from langchain_classic.memory import ConversationSummaryBufferMemory
from langchain_core.vectorstores import VectorStore

from agent_memory import initialize_memory_system
from agent_memory.testing import ScriptedChatModel
from tests.helpers import files_with, texts


@pytest.fixture
def system(path):
    chain, store = initialize_memory_system(
        "alex", path=path, llm=ScriptedChatModel(), embeddings="fake", background=False
    )
    yield chain, store
    store.memory.close()


def test_the_tutorial_runs_on_the_real_classes_without_warnings(system, recwarn):
    chain, store = system
    store.add_texts(["The user is allergic to peanuts"])
    store.persist()
    assert chain({"question": "Plan a dinner"})["answer"] == "OK."
    assert chain.invoke("And dessert?")["answer"] == "OK."
    assert "allergic to peanuts" in store.memory.llm.calls[0][0].text
    assert isinstance(chain, ConversationalRetrievalChain) and isinstance(store, VectorStore)
    assert isinstance(chain.memory, ConversationSummaryBufferMemory)
    assert not [warning for warning in recwarn if "LangChain" in warning.category.__name__]


def test_the_store_keeps_ids_and_metadata_and_deletes_for_good(system, path):
    _, store = system
    assert store.add_texts(["Likes jazz", "Likes polka"], [{"by": "a"}, {"by": "b"}], ids=["x", "y"]) == ["x", "y"]
    store.add_texts(["Likes opera"], ids=["x"])
    (found,) = store.similarity_search("opera", k=1, filter={"by": "b"})
    assert (found.id, found.page_content, found.metadata) == ("y", "Likes polka", {"by": "b"})
    assert store.as_retriever().invoke("opera")[0].page_content == "Likes opera"
    store.delete(["x"])
    assert [document.id for document in store.get_by_ids(["x", "y"])] == ["y"]
    assert files_with(path, "jazz") == []


def test_the_buffer_can_be_used_on_its_own(system):
    chain, store = system
    chain.memory.save_context({"input": "ping"}, {"output": "pong"})
    assert [message.text for message in chain.memory.buffer] == ["ping", "pong"]
    chain.memory.clear()
    assert chain.memory.buffer == [] and texts(store.user.messages()) == ["ping", "pong"]


def test_a_bad_text_stores_none_of_its_batch(system):
    with pytest.raises(ValueError, match="Nothing was changed"):
        system[1].add_texts(["fine", ""])
    assert system[1].user.facts() == []
