"""The shape of the package: imports point down and never in a circle, and only storage/ knows the database."""

import ast
import re
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import agent_memory

PACKAGE = Path(agent_memory.__file__).parent
SOURCES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): file.read_text(encoding="utf-8")
    for file in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")])
}
LAYERS = {
    "ways in": {"__main__", "cli", "server", "integrations", "contract", "evaluation"},
    "the API": {"__init__", "memory", "user", "shared", "tutorial"},
    "features": {"chat", "documents", "learning", "transfer"},
    "operations": {"operations", "jobs"},
    "search": {"search", "index"},
    "resources": {"storage", "embeddings", "minilm", "providers", "testing", "settings"},
    "basics": {"records", "language", "runtime", "errors"},
}
DEPTH = {part: depth for depth, layer in enumerate(LAYERS.values()) for part in layer}

DRIVERS = {"sqlalchemy", "sqlite3", "psycopg"}
TRANSACTION_NAMES = {"transaction", "commit", "rollback", "connection", "lock", "_locked"}
SQL = re.compile(r"\b(SELECT\s.+\sFROM|(INSERT|REPLACE) INTO|UPDATE \w+ SET|DELETE FROM|CREATE TABLE|PRAGMA)\b", re.S)


@cache
def parsed(source):
    return list(ast.walk(ast.parse(source)))


def imported(source, module="__init__"):
    """Yield every dotted name that is imported: at the top, within a function, or only for type checking."""
    for node in parsed(source):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ["agent_memory", *module.split(".")][: -node.level] if node.level else []
            start = ".".join(filter(None, [*package, node.module]))
            yield from (f"{start}.{alias.name}" for alias in node.names)


def import_graph(sources):
    def module_of(name):
        *parents, _ = name.split(".")
        candidates = [name, f"{name}.__init__", ".".join(parents), ".".join([*parents, "__init__"])]
        return next(candidate for candidate in candidates if candidate in sources)

    ours = re.compile(r"agent_memory\b\.?(.*)")
    return {
        module: {module_of(found[1]) for name in imported(source, module) if (found := ours.fullmatch(name))}
        for module, source in sources.items()
    }


def part(module):
    return module.partition(".")[0]


def upward(graph):
    return {(a, b) for a, others in graph.items() for b in others if DEPTH[part(b)] < DEPTH[part(a)]}


def circle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def between_parts(graph):
    parts = {part(module): set() for module in graph}
    for module, others in graph.items():
        parts[part(module)] |= set(map(part, others)) - {part(module)}
    return parts


def database_uses(source):
    found = DRIVERS & set(map(part, imported(source)))
    for node in parsed(source):
        if isinstance(node, ast.Attribute) and node.attr in TRANSACTION_NAMES:
            found.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.search(node.value):
            found.add("SQL")
    return found


def test_no_module_imports_from_a_layer_above_its_own():
    assert upward(import_graph(SOURCES)) == set()


def test_no_modules_import_each_other_in_a_circle():
    assert circle(import_graph(SOURCES)) == []


def test_no_folders_import_each_other_in_a_circle():
    assert circle(between_parts(import_graph(SOURCES))) == []


@pytest.mark.parametrize(
    "line",
    [
        "import agent_memory.user",
        "from agent_memory import Memory",
        "from agent_memory import user",
        "def later(): from agent_memory.user import User",
        "if TYPE_CHECKING: from agent_memory.user import User",
    ],
)
def test_the_checks_see_each_way_of_importing(line):
    graph = import_graph(SOURCES | {"errors": line})
    assert "errors" in {module for module, _ in upward(graph)}
    assert circle(graph) and circle(between_parts(graph))


def test_no_sql_or_transaction_appears_outside_storage():
    found = {module: database_uses(source) for module, source in SOURCES.items() if part(module) != "storage"}
    assert {module: uses for module, uses in found.items() if uses} == {}


@pytest.mark.parametrize(
    "line",
    [
        "import sqlite3",
        "def later(): from sqlalchemy.exc import DBAPIError",
        "with database.transaction(key): pass",
        "record.commit()",
        "record.connection.execute(query)",
        "record.lock.compact()",
        "run('SELECT id FROM messages')",
    ],
)
def test_the_check_sees_each_way_of_using_the_database(line):
    assert database_uses(line)


def test_one_module_imports_langchain_classic():
    assert [module for module, source in SOURCES.items() if "langchain_classic" in source] == ["chat.classic"]
