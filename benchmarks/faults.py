"""Kill writers at random points, fill the disk, and check that no acknowledged write is lost.

    python -m benchmarks.faults --kills 200

Four processes write to one user. Each logs a write, outside the store, once its call has returned. After every
kill the store is opened afresh and compared with the logs. It exits with an error if anything is wrong.
"""

import argparse
import itertools
import logging
import multiprocessing
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from agent_memory import Memory, StorageError

WRITERS = 4
DISK_BYTES = 6_000_000


def open_store(folder: Path) -> Memory:
    return Memory(folder, llm=None, embeddings="fake:64", background=False)


def write_for_ever(store: Path, log: Path, name: str) -> None:
    choices, memory = random.Random(name), open_store(store)
    user, mine = memory.user("shared"), []
    with log.open("a", buffering=1) as lines:
        for word in (f"{name}n{number}" for number in itertools.count()):
            operation = choices.choices(["add", "remember", "index", "recall", "forget"], [8, 6, 3, 3, 1])[0]
            print("began", operation, file=lines)
            if operation == "add":
                user.add([{"id": word + part, "role": "user", "content": word + part} for part in "ab"])
                print("message", f"{word}a", f"{word}b", file=lines)
            elif operation == "remember":
                mine.append(user.remember(word))
                print("fact", word, file=lines)
            elif operation == "forget" and mine:
                fact = mine.pop()
                print("doomed", fact.text, file=lines)
                user.forget(fact.id)
                print("forgotten", fact.text, file=lines)
            elif operation == "index":
                memory.flush()
            else:
                user.recall(word)


def read_logs(folder: Path) -> dict[str, set[str]]:
    logged: dict[str, set[str]] = {kind: set() for kind in ("began", "message", "fact", "doomed", "forgotten")}
    for log in folder.glob("*.log"):
        for kind, *words in map(str.split, log.read_text().split("\n")[:-1]):
            logged[kind].update(words)
    return logged


def check(folder: Path, *, thorough: bool) -> list[str]:
    before = read_logs(folder)
    memory = open_store(folder / "store")
    user = memory.user("shared")
    messages, facts = {message.id for message in user.messages()}, {fact.text for fact in user.facts()}
    promised = sorted(before["fact"] - before["doomed"])
    unfound = {word for word in promised[0 if thorough else -1 :] if word not in [h.text for h in user.recall(word)]}
    failures = memory.flush() if thorough else []
    memory.close(timeout=0)
    doomed = read_logs(folder)["doomed"]  # The other writers have gone on meanwhile.
    return [
        *(f"lost the message {word}" for word in before["message"] - messages),
        *(
            f"stored half of the call that added {word}"
            for word in messages
            if {word[:-1] + p for p in "ab"} - messages
        ),
        *(f"lost the fact {word}" for word in before["fact"] - doomed - facts),
        *(f"cannot recall {word}" for word in unfound - doomed),
        *(f"still has the forgotten {word}" for word in before["forgotten"] & facts),
        *(f"the {failure.job} job fails: {failure.error}" for failure in failures),
    ]


def kill_writers(kills: int, seed: int) -> list[str]:
    context, choices = multiprocessing.get_context("forkserver"), random.Random(seed)
    context.set_forkserver_preload(["agent_memory.memory", "agent_memory.testing", "langchain_chroma"])
    problems, killed_in = [], Counter[str]()
    with tempfile.TemporaryDirectory() as temporary:
        folder, names = Path(temporary), (f"s{seed}w{number}" for number in itertools.count())

        def start() -> tuple[multiprocessing.process.BaseProcess, Path]:
            log = folder / f"{(name := next(names))}.log"
            process = context.Process(target=write_for_ever, args=(folder / "store", log, name), daemon=True)
            process.start()
            while process.is_alive() and not (log.exists() and log.stat().st_size):
                time.sleep(0.01)
            return process, log

        def kill(process: multiprocessing.process.BaseProcess) -> None:
            process.kill()
            process.join()
            if process.exitcode != -signal.SIGKILL:
                problems.append(f"a writer died by itself, with status {process.exitcode}")

        writers = [start() for _ in range(WRITERS)]
        for _ in range(kills):
            time.sleep(choices.uniform(0, 0.5))
            process, log = writers.pop(choices.randrange(WRITERS))
            kill(process)
            killed_in[log.read_text().rpartition("began ")[2].split("\n")[0]] += 1
            writers.append(start())
            problems += check(folder, thorough=False)
        for process, _ in writers:
            kill(process)
        problems += check(folder, thorough=True)
        logged = read_logs(folder)
    counts = ", ".join(f"{len(logged[kind])} {kind}" for kind in ("message", "fact", "forgotten"))
    print(f"{kills} kills, during {dict(killed_in)}. Acknowledged: {counts}.")
    return problems if logged["message"] and logged["fact"] else [*problems, "the writers wrote nothing"]


def fill_disk(disk: Path, *, real: bool) -> list[str]:
    """Write until writes fail, then make room and look at what is there."""
    logging.disable(logging.WARNING)
    if real:
        (disk / "ballast").write_bytes(bytes(DISK_BYTES // 2))
    else:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (DISK_BYTES // 3, resource.RLIM_INFINITY))
    memory = open_store(disk / "store")
    user, stored, refused = memory.user("shared"), set(), set()
    for number in range(20_000):
        text = f"n{number} " + "padding " * (number * 37 % 400)
        try:
            user.add(text) if number % 4 else user.remember(text)
            stored.add(text)
        except StorageError as error:
            (stored if "was stored" in str(error) else refused).add(text)
        if number % 20 == 0:
            with suppress(StorageError):
                memory.flush()
        if len(refused) >= 40:
            break
    problems = [] if refused and user.recall("n1") else ["the disk never filled, or a full store cannot be searched"]
    memory.close(timeout=0)

    (disk / "ballast").unlink(missing_ok=True)
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    with open_store(disk / "store") as memory:
        user = memory.user("shared")
        found = {message.content for message in user.messages()} | {fact.text for fact in user.facts()}
        user.add("after")
        problems += [f"the {failure.job} job fails: {failure.error}" for failure in memory.flush()]
    print(f"{'A full tmpfs' if real else 'A file-size limit'}: {len(stored)} writes stored, {len(refused)} refused.")
    return problems + [f"lost, or stored though refused: {text[:8]}" for text in stored ^ found]


def fill_some_disk() -> list[str]:
    """Fill a small file system in a private namespace; where there are none, a limit on file size stands in."""
    with tempfile.TemporaryDirectory() as disk:
        mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        mounted += [f'mount -t tmpfs -o size={DISK_BYTES} tmpfs "$0" && exec "$@"', disk]
        real = sys.platform == "linux" and subprocess.run([*mounted, "true"], capture_output=True).returncode == 0
        command = [sys.executable, "-m", "benchmarks.faults", "--fill", disk]
        status = subprocess.call([*mounted, *command, "--real"] if real else command)
    return ["the full-disk run failed"] if status else []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fill", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--real", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.fill:
        sys.exit("\n".join(fill_disk(given.fill, real=given.real)) or 0)
    if found := kill_writers(given.kills, given.seed) + fill_some_disk():
        sys.exit("\n".join(sorted(set(found))))
    print("No acknowledged write was lost, and every reopen worked.")
