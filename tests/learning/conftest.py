import pytest

from tests.learning.script import answer


@pytest.fixture
def memory(open_memory, openai):
    """A store whose model is the real client, talking to a server that by default finds nothing to remember."""
    openai.default = answer()
    return open_memory(llm=openai.model())
