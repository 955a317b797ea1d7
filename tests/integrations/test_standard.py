"""LangChain's own suites for a retriever, tools and embedders."""

import pytest
from langchain_tests import integration_tests, unit_tests

from agent_memory.integrations import MemoryRetriever, memory_tools
from agent_memory.integrations.calculator import calculator
from agent_memory.minilm import MiniLMEmbeddings
from agent_memory.testing import FakeEmbeddings


class TestRetriever(integration_tests.RetrieversIntegrationTests):
    retriever_constructor = MemoryRetriever
    retriever_query_example = "garden"

    @pytest.fixture(autouse=True)
    def _user(self, alex):
        for plant in ("roses", "beans", "apples", "mint"):
            alex.remember(f"Grows {plant} in the garden")
        self.user = alex

    @property
    def retriever_constructor_params(self):
        return {"user": self.user}


class EachTool:
    @pytest.fixture(
        autouse=True, params=["remember", "recall", "retract", "procedures", "save_procedure", "forget", "calculator"]
    )
    def _tool(self, request, alex):
        fact = alex.remember("Keeps bees")
        self.chosen = next(t for t in (*memory_tools(alex, forget=True), calculator) if t.name == request.param)
        self.example = {
            "remember": {"text": "Plays the cello"},
            "recall": {"query": "bees"},
            "retract": {"fact_id": fact.id},
            "procedures": {},
            "save_procedure": {"name": "Deploy", "steps": ["Ship"]},
            "forget": {"id": fact.id},
            "calculator": {"expression": "1 + 1"},
        }[request.param]

    @property
    def tool_constructor(self):
        return self.chosen

    @property
    def tool_invoke_params_example(self):
        return self.example


class TestToolsUnit(EachTool, unit_tests.ToolsUnitTests):
    pass


class TestToolsIntegration(EachTool, integration_tests.ToolsIntegrationTests):
    pass


class TestFakeEmbeddingsUnit(unit_tests.EmbeddingsUnitTests):
    embeddings_class = FakeEmbeddings


class TestFakeEmbeddingsIntegration(integration_tests.EmbeddingsIntegrationTests):
    embeddings_class = FakeEmbeddings


class TestMiniLMUnit(unit_tests.EmbeddingsUnitTests):
    embeddings_class = MiniLMEmbeddings


class TestMiniLMIntegration(integration_tests.EmbeddingsIntegrationTests):
    embeddings_class = MiniLMEmbeddings
