import pytest

from tests import vector_servers


@pytest.fixture(scope="session")
def pgvector():
    if reason := vector_servers.Pgvector.missing():
        pytest.skip(reason)
    with vector_servers.Pgvector() as server:
        yield server


@pytest.fixture(scope="session")
def pgvector_url(pgvector):
    return pgvector.new_database()


@pytest.fixture
def qdrant_server():
    with vector_servers.Qdrant() as server:
        yield server


@pytest.fixture
def weaviate_server():
    with vector_servers.Weaviate() as server:
        yield server


@pytest.fixture
def pinecone_server():
    with vector_servers.Pinecone(dimensions=32) as server:
        yield server
