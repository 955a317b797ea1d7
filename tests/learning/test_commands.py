import json

import pytest
from typer.testing import CliRunner

from agent_memory.cli import commands
from tests.learning.script import answer, fact, procedure, said, summary, teach
from tests.loopback import Answer


@pytest.fixture
def run(path, openai):
    """Run a command in this process, which saves importing the model's client each time."""
    env = {"AGENT_MEMORY_PATH": str(path), "AGENT_MEMORY_EMBEDDINGS": "fake", "AGENT_MEMORY_USER": "alex"}
    env |= {"OPENAI_API_KEY": "test-key", "OPENAI_BASE_URL": openai.url}
    return lambda *arguments, stdin=None: CliRunner().invoke(commands(), arguments, input=stdin, env=env)


def test_learn_reports_calls_and_tokens(run, alex, openai):
    alex.add("I live in Denver.")
    openai.answers = [answer(fact("I live in Denver"), fact("I own a yacht", when="Denver"))]
    result = run("learn", "--llm", "openai:small")
    assert (result.exit_code, openai.requests[0]["model"], len(alex.facts())) == (0, "small", 1)
    assert all(words in result.stdout for words in ("1 added", "Model calls: 1", "tokens", "no quote (1)"))


def test_learning_for_all_users_goes_on_after_a_failure_and_exits_with_an_error(run, memory, openai):
    for name in ("alex", "sam"):
        memory.user(name).add("Hello")
    openai.answers = [Answer("Hm.")]
    result = run("learn", "--all", "--json")
    assert {name: report["pending"] for name, report in json.loads(result.stdout).items()} == {"alex": 1, "sam": 0}
    assert (result.exit_code, "JSON" in result.stderr) == (1, True)


def test_what_was_learned_is_listed_as_plain_text(run, alex, openai):
    owns = fact("I own Rex", relations=[["user", "[red]owns\x1b[2J", "Rex"]])
    brushing = procedure("I brush him", "Grooming", "Brush Rex")
    teach(alex, openai, said("I own Rex, and I brush him."), owns, brushing, summary("Rex", "The user owns Rex."))

    assert "The user owns Rex." in run("episodes", "--since", "2023-01-01").stdout
    assert "No episodes" in run("episodes", "--until", "2023-01-01").stdout
    assert "Rex" in run("entities").stdout
    assert "[red]owns\\x1b[2J" in run("entities", "rex").stdout
    assert "Grooming" in run("procedures").stdout
    assert "1. Brush Rex" in run("procedures", "grooming").stdout


def test_procedures_and_knowledge_can_be_saved(run, alex, tmp_path):
    (manual := tmp_path / "manual.txt").write_text("The stopcock is behind the fridge.")
    run("knowledge", "--add", str(manual), "--topic", "house")
    run("procedures", "Backup", "--step", "Plug in the disk", "--script", "-", stdin="rsync -a . /disk")

    assert all(words in run("knowledge", "--topic", "house").stdout for words in ("manual.txt", "stopcock"))
    assert (alex.procedure("Backup").steps, alex.procedure("Backup").script) == (
        ("Plug in the disk",),
        "rsync -a . /disk",
    )
