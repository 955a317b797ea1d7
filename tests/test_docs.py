"""The docs' samples run, and the docs agree with the code."""

import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import agent_memory
from tests import warm
from tests.loopback import emptiest_answer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(page, language):
    return re.findall(rf"(?ms)^```(?:{language})\n(.*?)^```", page.read_text("utf-8"))


@pytest.fixture
def model(openai, monkeypatch):
    openai.default = emptiest_answer
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page, "python")], ids=lambda page: page.name)
def test_the_python_samples_run(page, model, tmp_path):
    (tmp_path / "samples.py").write_text("\n".join(samples(page, "python")), "utf-8")
    if page.name == "README.md":  # A newcomer's first program, with nothing imported for it.
        command = [sys.executable, "samples.py"]
        done = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True, timeout=300)
    else:
        done = warm.python("samples.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def commands(page):
    lines = "\n".join(samples(page, "sh|bash|console")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("agent-memory ")]


def test_the_guides_commands_run(model, tmp_path):
    for arguments in commands(ROOT / "docs" / "guide.md"):
        done = warm.python("-m", "agent_memory", *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "memory_db" / "store.json").exists()


def test_every_command_in_the_docs_is_accepted():
    from typer.main import get_command

    from agent_memory.cli import commands as registered

    group = get_command(registered())
    shown = [arguments for page in PAGES for arguments in commands(page)]
    assert shown
    for name, *arguments in shown:
        group.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_reference_names_every_public_method():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    for public in (agent_memory.Memory, agent_memory.User):
        names = {name for name, member in vars(public).items() if not inspect.iscoroutinefunction(member)}
        assert {name for name in names - {"astream"} if name[0] != "_" and f"`{name}" not in reference} == set()
