"""Run Python in a process of its own, without the seconds that a new one spends importing our dependencies.

Each process is a fork of one that has imported those and nothing of ours. A test of what a first import does, or of
how a process exits, needs `subprocess` instead.
"""

import atexit
import gc
import multiprocessing
import os
import runpy
import sys
import tempfile
import threading
from pathlib import Path
from subprocess import CompletedProcess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "langchain_chroma",
        "langchain_core.tracers.event_stream",
        "langchain_openai",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
        "typer",
    ]
)


def python(*arguments, cwd, stdin="", **variables):
    """Run `python script ...` or `python -m module ...` to its end, with `variables` added to the environment."""
    arguments = [str(argument) for argument in arguments]
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for stream, text in zip(streams, (stdin, "", ""), strict=True):
            stream.write_text(text, "utf-8")
        process = _FORKS.Process(target=_run, args=(arguments, cwd, os.environ | variables, streams))
        process.start()
        try:
            process.join(300)
            status = process.exitcode
        finally:
            process.kill()
        output, errors = (stream.read_text("utf-8") for stream in streams[1:])
    assert status is not None, f"{arguments} did not end:\n{errors}"
    return CompletedProcess(arguments, status, output, errors)


def _run(arguments, cwd, environment, streams):
    gc.freeze()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # So that TMPDIR is read again.
    sys.path[:0] = [str(cwd), *environment["PYTHONPATH"].split(os.pathsep)]
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR), number)
    sys.stdin = sys.__stdin__ = open(0, encoding="utf-8")  # noqa: SIM115
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
    finally:
        # A child of multiprocessing would leave without these steps of an ordinary exit.
        threading._shutdown()
        atexit._run_exitfuncs()
