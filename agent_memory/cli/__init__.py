"""The `agent-memory` command. Its modules load the library only when a command runs, so that `--help` is quick."""

import importlib
import io
import os
import sys
import warnings

import typer

from agent_memory.cli.output import fail
from agent_memory.cli.shell import app
from agent_memory.errors import AgentMemoryError

# Importing a module registers its commands, which `--help` lists in this order.
_COMMANDS = ("demo", "chat", "memories", "knowledge", "learning", "data", "upkeep", "evaluate", "serve", "mcp")


def commands() -> typer.Typer:
    for name in _COMMANDS:
        importlib.import_module(f"{__name__}.{name}")
    return app


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack some of a memory's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands()(prog_name="agent-memory")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again as it exits.
        sys.exit(1)
    except (AgentMemoryError, OSError) as error:
        fail(str(error))
        sys.exit(1)
