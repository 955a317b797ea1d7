import pytest

from agent_memory import Memory
from agent_memory.server import Upstream
from agent_memory.testing import FakeEmbeddings
from tests.endpoint.helpers import Served
from tests.endpoint.upstream import KEY, Provider


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    provider = Provider()
    memory = Memory(tmp_path_factory.mktemp("store"), llm=None, embeddings=FakeEmbeddings(), background=False)
    served = Served(memory, upstream=Upstream(provider.url, KEY))
    yield provider, served
    served.stop()
    provider.close()
    memory.close(timeout=0)


@pytest.fixture
def upstream(running):
    provider = running[0]
    provider.answers, provider.default, provider.requests, provider.headers, provider.paths = [], "OK.", [], [], []
    provider.hung_up.clear()
    return provider


@pytest.fixture
def api(running, upstream, request):
    """The module's server, with a user of this test's own."""
    running[1].user_id = request.node.name
    return running[1]


@pytest.fixture
def user(api):
    return api.memory.user(api.user_id)


@pytest.fixture
def serve(open_memory):
    started = []

    def serve_(memory=None, **options):
        started.append(Served(memory or open_memory(), **options))
        return started[-1]

    yield serve_
    for served in started:
        served.stop(wait=False)
