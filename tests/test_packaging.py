"""What can be checked of the packaging without installing anything. The scripts in `scripts/` do the rest."""

import ast
import email
import pkgutil
import subprocess
import sys
import tomllib
import zipfile
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import agent_memory
from scripts.lowest_versions import APART, lowest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: extra for name, extra in PROJECT["optional-dependencies"].items() if name not in ("all", "dev")}
STATED = [*PROJECT["dependencies"], *(line for extra in EXTRAS.values() for line in extra)]
INSTALLED = {name: extra for name, extra in EXTRAS.items() if name not in APART}
BOUNDS = {canonicalize_name(requirement.name): requirement.specifier for requirement in map(Requirement, STATED)}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("agent_memory-*.whl"))) as built:
        yield built


def test_the_wheel_holds_every_file_of_the_package(wheel):
    shipped = set(wheel.namelist())
    files = (file for file in (ROOT / "agent_memory").rglob("*") if file.is_file() and file.suffix != ".pyc")
    assert {file.relative_to(ROOT).as_posix() for file in files} <= shipped
    assert "agent_memory/server/static/index.html" in shipped


def test_the_wheel_names_and_holds_its_licence(wheel):
    info = f"agent_memory-{PROJECT['version']}.dist-info"
    assert email.message_from_bytes(wheel.read(f"{info}/METADATA"))["License-Expression"] == "MIT"
    licence = wheel.read(f"{info}/licenses/LICENSE").decode()
    assert licence.startswith("MIT License")
    assert "the agent-memory authors" in licence


def test_the_extra_all_holds_every_feature_that_costs_other_packages_nothing():
    assert PROJECT["optional-dependencies"]["all"] == [f"agent-memory[{','.join(sorted(INSTALLED))}]"]


def test_every_module_and_extra_imports():
    ours = [module.name for module in pkgutil.walk_packages(agent_memory.__path__, "agent_memory.")]
    theirs = [Requirement(line).name.replace("-", "_") for extra in INSTALLED.values() for line in extra]
    assert "agent_memory.integrations.store" in ours
    for name in {*ours, *theirs} - {"agent_memory.__main__"}:
        import_module({"beautifulsoup4": "bs4", "throttled_py": "throttled"}.get(name, name))


def test_every_package_that_we_import_is_a_stated_dependency():
    imported = set()
    for file in (ROOT / "agent_memory").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    stated = {module for module, names in providers.items() if BOUNDS.keys() & map(canonicalize_name, names)}
    assert imported - stated - sys.stdlib_module_names - {"sentence_transformers", "torch"} == {"agent_memory"}


def test_every_dependency_has_a_lowest_version_for_the_script_to_install():
    for pin in map(Requirement, lowest(STATED)):
        (exact,) = pin.specifier
        assert exact.operator == "=="
        assert f">={exact.version}" in str(BOUNDS[canonicalize_name(pin.name)])


@pytest.mark.parametrize(
    ("name", "version"),
    [
        pytest.param("tokenizers", "0.23.3", id="transformers 5, litellm, fastembed and cohere"),
        pytest.param("tokenizers", "0.22.2", id="transformers 4"),
        pytest.param("huggingface-hub", "0.36.0", id="transformers 4"),
        pytest.param("mcp", "1.30.0", id="langchain-mcp-adapters"),
        pytest.param("sqlalchemy", "2.0.44", id="apps on SQLAlchemy 2.0"),
        pytest.param("numpy", "1.26.4", id="apps on NumPy 1"),
    ],
)
def test_the_bounds_admit_what_users_other_packages_need(name, version):
    assert Version(version) in BOUNDS[name]
