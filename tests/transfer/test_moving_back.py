"""A store's way from a folder to a database server, and back."""

import json
import sys
import warnings

import pytest
from langchain_core.vectorstores import InMemoryVectorStore

from agent_memory import ConfigurationError, StorageError, StorageSettings
from agent_memory.cli import main
from agent_memory.storage import bulk, tokens
from agent_memory.testing import ScriptedLearner
from agent_memory.transfer import move, move_back
from tests.helpers import WatchedEmbeddings, day
from tests.transfer.samples import everything, files, texts


@pytest.fixture(params=["mysql", "postgres"])
def storage(request):
    url = request.getfixturevalue(request.param).new_database()
    return StorageSettings(database_url=url, vector_store=lambda name, embeddings: InMemoryVectorStore(embeddings))


def whole(memory):
    handles = [memory.user("alex"), memory.user("alex", agent="support"), memory.user("Alex "), memory.shared("acme")]
    return memory.users(), memory.shared_names(), [everything(handle) for handle in handles]


def test_a_store_goes_there_and_back_whole(full, open_memory, path, out, storage, tmp_path):
    memory, token = open_memory(llm=ScriptedLearner()), tokens.TokenInfo("t", "alex", None, (), day(2024), None)
    memory.shared("acme").add_knowledge("Returns take 14 days. 😀\0", key="returns", metadata={"region": "eu"})
    memory.user("alex", agent="support").remember("Has a late order")
    memory.user("Alex ").add("I keep bees in my garden", learn=True)
    tokens.revoke_all(memory._store.backend, "alex")
    assert move(path, storage).complete
    there = open_memory(storage=storage)
    assert whole(there) == whole(memory) and there.doctor().ok
    exports = [each.user("alex").export(tmp_path / str(n)) for n, each in enumerate((memory, there))]
    ours, theirs = ({name: data for name, data in files(f).items() if "/" in name} for f in exports)
    assert ours == theirs != {}

    there.user("alex").remember("Moved to a server")
    report = move_back(out, StorageSettings(database_url=storage.database_url))
    assert (report.moved, report.shared.moved) == (("Alex ", "alex"), ("acme",))
    back = open_memory(out, embeddings=(embedder := WatchedEmbeddings()), llm=(model := ScriptedLearner()))
    assert whole(back) == whole(there)
    assert (back.doctor().findings, embedder.seen) == ((), [])
    assert tokens.revoked(back._store.backend, [token]) == {"t": True}
    assert "14 days" in back.user("alex", shared=["acme"]).recall("returns take", k=1)[0].text
    assert back.flush() == [] and "bees" in str(model.calls)


@pytest.mark.parametrize("storage", ["mysql"], indirect=True)
def test_the_way_back_resumes_and_brings_back_no_erased_user(
    mysql, open_memory, path, out, storage, monkeypatch, capsys
):
    with pytest.raises(ConfigurationError, match="holds no users"):
        move_back(out, storage)
    assert not out.exists()
    for name in ("alex", "kim", "sam"):
        open_memory().user(name).remember(f"Is {name}")
    move(path, storage)
    open_memory(storage=storage).user("kim").erase()
    with pytest.raises(ConfigurationError, match="Choose a new folder"):
        move_back(path, storage)

    def lose_the_server(source, target):
        if source.state.user_id == "sam":
            mysql.run(f"KILL {source.connection.exec_driver_sql('SELECT CONNECTION_ID()').scalar()}")
        copy(source, target)

    copy = bulk.copy
    with monkeypatch.context() as patch, pytest.raises(StorageError, match=r"MySQL failed.*1 of 2 users are done"):
        patch.setattr(bulk, "copy", lose_the_server)
        move_back(out, storage)
    command = ["move", "--back", "--path", str(out), "--database-url", storage.database_url, "--json"]
    monkeypatch.setattr(sys, "argv", ["agent-memory", *command])
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)  # The command replaces it.
    with pytest.raises(SystemExit, match="0"):
        main()
    report = json.loads(capsys.readouterr().out)
    assert (report["already_there"], report["moved"]) == (["alex"], ["sam"])
    assert texts(open_memory(out).user("sam").facts()) == ["Is sam"]
