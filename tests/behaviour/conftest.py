"""Every test here runs on the embedded default, on PostgreSQL with a Chroma server, on MySQL, and with FAISS."""

from dataclasses import replace

import pytest

from agent_memory import StorageSettings


def faiss_store(name, embeddings):
    import faiss
    from langchain_community.docstore import InMemoryDocstore
    from langchain_community.vectorstores import FAISS

    return FAISS(embeddings, faiss.IndexFlatL2(len(embeddings.embed_query("size"))), InMemoryDocstore(), {})


@pytest.fixture(params=["embedded", "servers", "mysql", "faiss"])
def storage(request):
    if request.param == "servers":
        return request.getfixturevalue("servers")
    if request.param == "mysql":
        return StorageSettings(database_url=request.getfixturevalue("mysql").new_database(), vector_store=faiss_store)
    return StorageSettings(vector_store=faiss_store if request.param == "faiss" else None)


@pytest.fixture
def open_memory(storage, open_memory):
    return lambda max_age=None, **options: open_memory(storage=replace(storage, max_age=max_age), **options)
