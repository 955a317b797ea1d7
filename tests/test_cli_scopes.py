"""The command with agents, shared memories, metadata, filters and files."""

import io
import json
import sys
import warnings
from types import SimpleNamespace

import pytest

from agent_memory.cli import main
from tests.helpers import texts


@pytest.fixture
def run(path, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)  # The command replaces it.
    monkeypatch.setenv("AGENT_MEMORY_PATH", str(path))
    monkeypatch.setenv("AGENT_MEMORY_EMBEDDINGS", "fake")
    monkeypatch.chdir(tmp_path)

    def run_(line, *more, typed="", status=0):
        monkeypatch.setattr(sys, "argv", ["agent-memory", *line.split(), *more])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return json.loads(out) if "--json" in line else SimpleNamespace(out=out, err=err)

    return run_


def found(hits):
    return sorted(hit["text"] for hit in hits)


def test_files_are_added_summed_up_and_forgotten(run, memory, tmp_path):
    (book := tmp_path / "book").mkdir()
    (book / "returns.md").write_text("# Returns\n## EU\nSend shoes back in 14 days.")
    (book / "\x1b[2Jbad.pdf").write_text("Not a PDF")
    done = run("add-files book --shared acme --metadata region=eu", status=1)
    assert done.out == "Files of the shared memory 'acme': 1 added, 1 failed.\n"
    assert "bad.pdf: It is damaged" in done.err and "\x1b" not in done.err
    assert "from: shared acme, returns.md, Returns > EU" in run("recall shoes --shared acme --where region=eu").out
    assert run("knowledge --add book --shared acme --json", status=1)["files"][1]["outcome"] == "updated"
    assert "Removed 1 knowledge text" in run("forget --file book/returns.md --shared acme").out
    assert not memory.shared("acme").knowledge() and memory.users() == []


def test_knowledge_add_still_prints_the_stored_text_as_json(run, tmp_path):
    (tmp_path / "manual.log").write_text("The stopcock is behind the fridge.")
    added = run("knowledge --add manual.log --topic house --source Manual --json")
    (listed,) = run("knowledge --json")
    assert listed.items() <= added.items() and (listed["topic"], listed["source"]) == ("house", "Manual")


def test_a_shared_memory_is_written_copied_and_erased_apart_from_a_user_of_that_name(run, memory, monkeypatch):
    monkeypatch.setenv("AGENT_MEMORY_USER", "acme")
    run("remember Mine")
    assert "in the shared memory 'acme'" in run("remember Ours --shared acme").out
    for days in ("14", "30"):
        run("knowledge --add - --key returns --shared acme", typed=f"{days} days")
    run("export acme.json --shared acme")
    run("import acme.json --shared copy")
    assert run("shared --json") == ["acme", "copy"] and run("users --json") == ["acme"]
    assert found(run("facts --shared copy --json")) == ["Ours"]
    assert found(run("knowledge --shared copy --json")) == ["30 days"]
    assert "for everyone" in run("erase --shared acme", status=1).err
    run("erase --shared acme --yes")
    assert memory.shared_names() == ["copy"] and texts(memory.user("acme").facts()) == ["Mine"]


@pytest.mark.parametrize("line", ["recall x", "facts", "knowledge", "export out.json", "erase --yes", "forget --key k"])
def test_a_mistyped_shared_name_is_refused(run, memory, line):
    memory.shared("acme").remember("Ours")
    assert (
        "no shared memory 'acmee'. Nothing was changed. Did you mean 'acme'?"
        in run(f"{line} --shared acmee", status=1).err
    )


@pytest.mark.parametrize("line", ["remember x -u alex", "add x --agent support", "erase --yes -u alex"])
def test_a_write_to_two_memories_is_refused(run, memory, line):
    assert "one memory" in run(f"{line} --shared acme", status=1).err
    assert memory.users() == memory.shared_names() == []


def test_an_agent_sees_and_erases_only_its_own(run):
    for agent in ("support", "sales"):
        run(f"add {agent}-order --agent {agent}")
    assert run("agents --json") == ["sales", "support"]
    assert found(run("recall order --agent sales --json")) == ["sales-order"]
    assert "no agent 'sale'" in run("erase -u default --agent sale --yes").out
    run("erase -u default --agent sales --yes")
    assert found(run("recall order --json")) == ["support-order"]


def test_metadata_is_stored_as_typed_and_filters_find_it(run):
    (stored,) = run("add first --at 2024-01-01 --json --metadata n=42 --metadata zip=007 --metadata v=1.10")
    assert stored["metadata"] == {"n": 42, "zip": "007", "v": "1.10"}
    run("add second --session s --metadata", '{"n": "42"}')
    run("remember third --metadata n=50")
    for options, expected in {
        "--where n=42": ["first", "second"],
        '--where {"n":{"$gt":45}}': ["third"],
        "--session s": ["second"],
        "--until 2024-06-01": ["first"],
        "--since 2024-06-01 --kind message": ["second"],
    }.items():
        assert found(run(f"recall --json {options}", "first second third")) == expected
    for bad in ("n", "{n", "n>=3", "n=1 --where n=2"):
        assert run(f"recall x --where {bad}", status=1).err.startswith("Error: --where")


@pytest.mark.parametrize("tools", ["", "--tools"])
def test_chat_uses_its_scope_and_can_leave_no_trace(run, memory, openai, monkeypatch, tools):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    memory.shared("acme").add_knowledge("Returns take 14 days.")
    run(f"chat --shared acme --no-store {tools}", "How many days do returns take?")
    assert "14 days" in str(openai.requests[0]) and memory.users() == []
    run(f"chat Hello --agent support --shared acme --metadata channel=web {tools}")
    said = memory.user("default").messages()[0]
    assert (said.agent, said.metadata) == ("support", {"channel": "web"}) and not memory.shared("acme").messages()
    memory.shared("acme").add_knowledge("Returns take 30 days.", metadata={"region": "us"})
    run(f"chat --shared acme --no-store --where region=us {tools}", "How many days do returns take?")
    asked = str([request for request in openai.requests if request["stream"]][-1])
    assert "30 days" in asked and "14 days" not in asked


def test_recall_can_leave_no_trace(run, memory):
    run("remember Bees")
    run("recall logged"), run("recall private --no-store")
    assert len(memory.user("default").retrievals()) == 1


def test_a_letter_that_the_output_cannot_hold_is_escaped(run, monkeypatch):
    run("remember Café")
    monkeypatch.setattr(sys, "stdout", narrow := io.TextIOWrapper(io.BytesIO(), "ascii"))
    run("facts")
    assert rb"Caf\xe9" in narrow.buffer.getvalue()
