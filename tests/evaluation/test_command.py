import json
import tempfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agent_memory import InvalidInputError
from agent_memory.cli import commands
from agent_memory.evaluation.answers import JUDGE
from tests.loopback import emptiest_answer

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "cases.yaml"
CASES = """\
messages: [I keep bees.]
questions:
  - {question: "What do I keep?", kind: found, must: bees, answer: Bees}
  - {question: "What do I keep?", kind: barred, must_not: bees}
"""


@pytest.fixture
def evaluate(tmp_path, monkeypatch, openai):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    (tmp_path / "c.yaml").write_text(CASES)
    return lambda *options, file="c.yaml": CliRunner().invoke(
        commands(), ["eval", str(file), "--embeddings", "fake", *options], catch_exceptions=False
    )


def test_the_guides_ten_cases_pass_and_touch_no_store_and_no_model(evaluate, tmp_path, monkeypatch, openai):
    assert EXAMPLE.read_text("utf-8").partition("\n")[2] in (ROOT / "docs" / "guide.md").read_text("utf-8")
    monkeypatch.setenv("AGENT_MEMORY_LLM", "openai:gpt-4o-mini")
    monkeypatch.setenv("AGENT_MEMORY_PATH", str(tmp_path / "mine"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    done = evaluate("--min", "passed=1", file=EXAMPLE)
    assert done.exit_code == 0
    assert "10 passed, 0 failed" in done.stdout and "plain top-k" in done.stdout
    assert ([file.name for file in tmp_path.iterdir()], openai.requests) == (["c.yaml"], [])


def test_a_failure_is_listed_and_fails_the_command_only_past_a_threshold(evaluate):
    done = evaluate("--min", "passed=0.5", "--min", "found.must=1", "--max", "largest=100")
    assert done.exit_code == 0
    assert "FAILED chat-1-2, at c.yaml:4 (question 2)" in done.stdout
    done = evaluate("--json", "--min", "barred.passed=0.1", "--max", "tokens=5")
    report = json.loads(done.stdout)
    assert (done.exit_code, len(report["missed"])) == (1, 2)
    assert "barred.passed is 0, under 0.1" in done.stderr
    assert report["kinds"]["found"]["plain top-k"]["must"] == 1
    assert [(each["check"], each["subject"]) for each in report["cases"][1]["problems"]] == [("must_not", "bees")]


@pytest.mark.parametrize(
    ("threshold", "said"),
    [
        ("pased=1", "one of passed"),
        ("tokens=1", "one of passed"),
        ("passed=90", "from 0 to 1"),
        ("passed=nan", "from 0 to 1"),
        ("fond.passed=1", "found, barred"),
        ("recall=0.5", "needs `evidence`"),
        ("answers=0.5", "and a model"),
    ],
)
def test_a_threshold_that_means_nothing_is_refused(evaluate, threshold, said):
    with pytest.raises(InvalidInputError, match=said):
        evaluate("--min", threshold)


def test_a_named_model_is_called_as_often_as_was_said(evaluate, openai):
    openai.default = lambda request: "YES" if request["messages"][0]["content"] == JUDGE else emptiest_answer(request)
    planned = json.loads(evaluate("--llm", "openai:gpt-4o-mini", "--dry-run", "--json").stdout)
    assert (planned["calls"], openai.requests) == ({"learning": 1, "answers": 4}, [])
    done = evaluate("--llm", "openai:gpt-4o-mini", "--min", "answers=1")
    assert (done.exit_code, len(openai.requests)) == (0, 5)
    assert "about 5" in done.stderr
