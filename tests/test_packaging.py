import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("agent_memory-*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    files = (file for file in (ROOT / "agent_memory").rglob("*") if file.is_file() and file.suffix != ".pyc")
    assert {file.relative_to(ROOT).as_posix() for file in files} <= shipped
    assert "agent_memory/server/static/index.html" in shipped


def test_the_extra_all_holds_every_optional_feature():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras["all"] == [f"agent-memory[{','.join(sorted(extras.keys() - {'all', 'dev'}))}]"]
