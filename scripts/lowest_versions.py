"""Install the lowest stated version of each dependency, and run the README's samples and the extras.

python3.11 -m scripts.lowest_versions [arguments for pytest]
"""

import re
import sys
import tomllib
from collections.abc import Iterable

from scripts.environment import ROOT, fresh

APART = ("multilingual", "pinecone", "weaviate")
"""The extras that `all` leaves out: the first brings PyTorch, and the others hold common packages back."""
TEST_TOOLS = ("hypothesis", "psutil", "pytest", "pytest-asyncio", "reportlab")
WITHOUT_EXTRAS = ("tests/test_docs.py::test_the_python_samples_run[README.md]", "tests/recall/test_minilm.py")
WITH_EXTRAS = (
    "tests/test_packaging.py::test_every_module_and_extra_imports",
    "tests/documents/test_readers.py",
    "tests/integrations/test_agent.py",
    "tests/integrations/test_branches.py",
    "tests/integrations/test_caching.py::test_each_request_begins_with_the_previous_turns_prompt",
    "tests/integrations/test_mcp.py",
    "tests/server/test_access.py",
    "tests/server/test_errors.py",
    "tests/server/test_routes.py",
    "tests/server/test_streams.py",
    "tests/storage/test_mysql.py",
    "tests/storage/test_postgres.py",
    "tests/storage/test_read_only.py",
)


def lowest(requirements: Iterable[str]) -> list[str]:
    """Turn each `name>=1.2,<2` into `name==1.2`."""
    return [re.sub(r">=([^,;]+)[^;]*", r"==\1", requirement) for requirement in requirements]


def main(tests: list[str]) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    base = lowest(project["dependencies"])
    left_out = ("all", "dev", *APART)
    extras = [lowest(extra) for name, extra in project["optional-dependencies"].items() if name not in left_out]
    with fresh() as environment:
        environment.install(".", *base, *TEST_TOOLS)
        environment.run("-m", "pytest", "-q", *WITHOUT_EXTRAS)
        environment.install(".[all]", *base, *(pin for extra in extras for pin in extra))
        environment.run("-m", "pytest", "-q", *(tests or WITH_EXTRAS))


if __name__ == "__main__":
    main(sys.argv[1:])
