import pytest

from tests.transfer.samples import fill


@pytest.fixture
def full(alex, tmp_path):
    return fill(alex, tmp_path)


@pytest.fixture
def elsewhere(open_memory, tmp_path):
    """The same user id, in a store of its own."""
    return open_memory(tmp_path / "elsewhere").user("alex")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
