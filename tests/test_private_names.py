"""Each private name of another library that we rely on has a test that fails if it changes.

These have theirs elsewhere:

- the chain's `_call`, `_get_docs` and the like: chat/test_chain.py
- LangChain's `_ConfigurableModel` and its `_model`: integrations/test_learning.py
- LangGraph's `__pregel_durability` setting: integrations/test_handoffs.py
- the embedders' `_client`, and Gemini's `_api_client._http_options`: providers/test_embedders.py
- the error body in the frame of Anthropic's client: providers/test_chat.py
- PyMySQL's `_sock` and `_read_timeout`: storage/test_mysql.py
"""

import threading
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.retrievers import BaseRetriever

from agent_memory.integrations import MemoryRetriever
from agent_memory.learning.answer import SCHEMA
from agent_memory.providers import schemas
from agent_memory.storage.vector_stores import chroma as vector_stores
from agent_memory.testing import FakeEmbeddings, ScriptedChatModel
from agent_memory.tutorial import FactStore


def test_steps_lets_a_call_with_a_schema_run_in_the_callers_thread(openai):
    from langchain_core.callbacks import BaseCallbackHandler

    threads = []

    class Watch(BaseCallbackHandler):
        def on_llm_end(self, response, **_):
            threads.append(threading.current_thread())

    openai.default = '{"facts": []}'
    reply = schemas.bound(openai.model(callbacks=[Watch()]), SCHEMA)([HumanMessage("Hello")], {})
    assert (reply.text, threads) == ('{"facts": []}', [threading.current_thread()])


async def test_get_relevant_documents_is_what_the_public_retriever_runs(alex, monkeypatch):
    # The stock async method would search too, but it drops `k`, and uses the threads that asyncio shares with the app.
    monkeypatch.delattr(BaseRetriever, "_aget_relevant_documents")
    alex.add(["Sails a dinghy", "Sold a dinghy"])
    retriever = MemoryRetriever(user=alex)
    assert (len(retriever.invoke("dinghy")), len(await retriever.ainvoke("dinghy", k=1))) == (2, 1)


def test_select_relevance_score_fn_passes_our_scores_on(memory, alex):
    alex.remember("Sails a dinghy")
    store = FactStore(memory, alex)
    [(_, ours)] = store.similarity_search_with_score("dinghy")
    [(_, relevance)] = store.similarity_search_with_relevance_scores("dinghy")
    assert relevance == pytest.approx(ours, abs=0.01)


def test_generate_and_stream_are_what_a_scripted_model_runs():
    model = ScriptedChatModel(["One two."])
    assert model.invoke("Count").text == "One two."
    assert [chunk.text for chunk in model.stream("Count") if chunk.text] == ["One ", "two."]


def test_identifier_to_system_lets_chroma_start_again_after_it_failed(tmp_path):
    import chromadb

    folder, settings = str(tmp_path / "chroma"), chromadb.config.Settings(anonymized_telemetry=False)
    Path(folder).mkdir()
    (damaged := Path(folder, "chroma.sqlite3")).write_text("This is not a database. " * 100)
    with pytest.raises(BaseException, match="not a database"):
        chromadb.PersistentClient(folder, settings)
    damaged.unlink()
    vector_stores._forget_engine(folder)
    client = chromadb.PersistentClient(folder, settings)
    assert client.count_collections() == 0
    client.close()


def test_server_session_carries_the_time_out_of_chromas_requests(open_memory, servers, monkeypatch):
    import httpx

    sent, send = [], httpx.Client.send

    def watch(client, request, **options):
        sent.append((client, request))
        return send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", watch)
    with open_memory(storage=servers, embeddings=FakeEmbeddings()) as memory:
        memory.user("alex").remember("Sails a dinghy")
        memory.flush()
    ours = [(client, request) for client, request in sent if "/collections" in request.url.path]
    assert {request.extensions["timeout"]["read"] for _, request in ours} == {vector_stores.SERVER_SECONDS}
    assert all(client.is_closed for client, _ in ours)
