import json
import os
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = {path.stem: path for path in (Path(__file__).parents[1] / "notebooks").glob("*.ipynb")}
# What each must show, so that one that runs but has stopped remembering fails.
SHOWS = {
    "1-assistant": ["Scripted", "allergic to peanuts", "<table"],
    "2-layers": ["Scripted", "1 superseded", "image/png", "<table"],
    "3-agents": ["Scripted", "vegetarian", "<table"],
    "4-testing": ["Ran 4 tests", "OK"],
    "5-shop": [
        "Scripted",
        "within 14 days",
        "alex: new text True, old text False",
        "sam: new text True, old text False",
    ],
}


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def check_output(name, notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [text for text in SHOWS[name] if text not in json.dumps(outputs)] == []
    assert [output for output in outputs if output.output_type == "error"] == []


@pytest.mark.parametrize("name", sorted(NOTEBOOKS))
def test_a_notebook_runs_with_no_key_and_leaves_nothing_behind(name, tmp_path, monkeypatch):
    # The kernel is started as `python`, which must be this environment's.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    notebook = nbformat.read(NOTEBOOKS[name], as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": str(tmp_path)}}).execute()
    check_output(name, notebook)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", sorted(SHOWS))
def test_a_committed_notebook_shows_one_whole_run_and_no_paths(name):
    notebook = nbformat.read(NOTEBOOKS[name], as_version=4)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    check_output(name, notebook)
    assert not re.search(r"/(tmp|home|root|Users)/|site-packages", json.dumps(notebook))


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("name", ["1-assistant", "2-layers", "3-agents", "5-shop"])
def test_a_notebook_uses_the_real_model_when_there_is_a_key(name, openai, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for variable, value in {"OPENAI_API_KEY": "test-key", "OPENAI_BASE_URL": openai.url, "MPLBACKEND": "agg"}.items():
        monkeypatch.setenv(variable, value)
    openai.default = lambda request: '{"facts": []}' if "response_format" in request else "OK."
    namespace = {}
    for cell in code_cells(nbformat.read(NOTEBOOKS[name], as_version=4)):
        exec(cell.source, namespace)
    assert openai.requests
    assert "Scripted" not in capsys.readouterr().out
