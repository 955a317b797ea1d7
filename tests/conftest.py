import gc
import os
import runpy
import ssl
from functools import cache
from pathlib import Path

import certifi
import pytest
from hypothesis import HealthCheck, settings

from agent_memory import Memory, StorageSettings
from agent_memory.testing import FakeEmbeddings
from tests import warm
from tests.loopback import OpenAIServer
from tests.servers import Chroma, MySQL, Postgres

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure():
    # No test may reach a real provider, a tracing service or the developer's own store.
    providers = ("OPENAI_", "OPENROUTER_", "ANTHROPIC_", "AZURE_OPENAI_", "GOOGLE_", "GEMINI_", "OLLAMA_")
    for name in list(os.environ):
        ours = name.startswith("AGENT_MEMORY_") and not name.startswith("AGENT_MEMORY_TEST_")
        if ours or name.startswith((*providers, "LANGSMITH_", "QDRANT_", "WEAVIATE_", "PINECONE_", "LANGCHAIN_")):
            del os.environ[name]
    if data := os.environ.get("AGENT_MEMORY_TEST_DATA"):
        os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(Path(data, "tiktoken").resolve()))
    offline = Path(__file__).parent / "offline"
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(offline), os.environ.get("PYTHONPATH")]))
    runpy.run_path(str(offline / "sitecustomize.py"))
    _read_certificates_once()


def _read_certificates_once():
    """Each HTTP client reads every authority's certificate, even for loopback, which takes longer than most tests."""
    create, bundles = ssl.create_default_context, {certifi.where(), os.environ.get("SSL_CERT_FILE")} - {None}
    shared = cache(create)

    def create_or_share(*arguments, **options):
        return (shared if options.get("cafile") in bundles else create)(*arguments, **options)

    ssl.create_default_context = create_or_share


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # What the tests import lives to the end, and the garbage collector would go through all of it again and again.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure: {report.longrepr}"
    return report


def _running(server):
    if reason := server.missing():
        pytest.skip(reason)
    with server() as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    yield from _running(Postgres)


@pytest.fixture(scope="session")
def mysql():
    yield from _running(MySQL)


@pytest.fixture(scope="session")
def chroma():
    yield from _running(Chroma)


@pytest.fixture
def servers(postgres, chroma):
    """Settings for an empty store on PostgreSQL and a Chroma server."""
    chroma.clear()
    return StorageSettings(database_url=postgres.new_database(), chroma_url=chroma.url)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def open_memory(path):
    """Open the test's store, by default with the fake embedder, no model and no background."""
    opened = []

    def open_(at=path, **options):
        opened.append(Memory(at, **{"llm": None, "embeddings": FakeEmbeddings(), "background": False} | options))
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close(timeout=0)


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def alex(memory):
    return memory.user("alex")


@pytest.fixture
def openai():
    server = OpenAIServer()
    yield server
    server.close()


@pytest.fixture
def cli(path, tmp_path):
    """Run the command in a process of its own, on the test's store."""

    def run(*arguments, stdin="", **variables):
        variables = {"AGENT_MEMORY_PATH": str(path), "AGENT_MEMORY_EMBEDDINGS": "fake"} | variables
        return warm.python("-m", "agent_memory", *arguments, cwd=tmp_path, stdin=stdin, **variables)

    return run
