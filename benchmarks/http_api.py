"""What HTTP adds to a recall, and what two API processes do under load and crashes.

    python -m benchmarks.http_api

It starts its own PostgreSQL and Chroma servers on loopback. It exits with 1 if a write was lost, a user saw another's
text, or a request failed with anything but 503 or a dropped connection.
"""

import argparse
import os
import secrets
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from agent_memory import Memory, StorageSettings
from agent_memory.cli import story
from benchmarks.load import Load
from benchmarks.workers import Client, Worker
from tests.servers import Chroma, Postgres

TOKEN = secrets.token_hex(32)
_FACTS = 50
_BLOCK = 10


def overhead(name: str, folder: Path, storage: StorageSettings, embeddings: str | None, queries: int) -> None:
    said = story.messages(datetime.now(UTC))
    sentences = [message["content"] for message in said[: queries + _BLOCK]]
    # A short query is the quickest to answer, so it shows HTTP's share at its largest.
    asked = {"two words": [" ".join(text.split()[-2:]) for text in sentences], "a sentence": sentences}
    with Memory(folder, llm=None, embeddings=embeddings, storage=storage) as memory:
        user = memory.user(story.USER)
        user.add(said)
        for message in said[-2 * _FACTS :: 2]:
            user.remember(f"Once said: {message['content']}")
        memory.flush()
        with Worker(TOKEN, folder, storage, embeddings) as worker, closing(Client(worker.port)) as client:
            ways = [user.recall, lambda query: client.call("recall", TOKEN, {"query": query}, user=user.id)]
            for length, texts in asked.items():
                direct, http = (np.percentile(times, [50, 95]) for times in timed(ways, texts))
                print(
                    f"| {name}, {length} | {direct[0]:.1f} / {direct[1]:.1f} | {http[0]:.1f} / {http[1]:.1f} "
                    f"| {http[0] / direct[0]:.2f} / {http[1] / direct[1]:.2f} |",
                    flush=True,
                )


def timed(ways: Sequence[Callable[[str], object]], queries: Sequence[str]) -> list[list[float]]:
    """Time the same queries each way, in milliseconds, in alternating blocks so that a busy moment slows all."""
    times: list[list[float]] = [[] for _ in ways]
    for start in range(0, len(queries), _BLOCK):
        for recall, taken in zip(ways, times, strict=True):
            for query in queries[start : start + _BLOCK]:
                started = time.perf_counter()
                recall(query)
                taken.append(1000 * (time.perf_counter() - started))
    return [taken[_BLOCK:] for taken in times]  # The first block loads the embedder and the user.


def crashes(folder: Path, postgres: Postgres, chroma: Chroma, options: argparse.Namespace) -> bool:
    storage = StorageSettings(database_url=postgres.new_database(), chroma_url=chroma.url)
    first, second = (Worker(TOKEN, folder / name, storage, options.embeddings) for name in ("first", "second"))
    with first, second:
        load = Load([first, second], TOKEN, users=options.users, clients=options.clients)
        with load.running():
            with load.phase("warming up", options.calls):
                pass
            with load.phase("steady", 3 * options.calls):
                pass
            load.crash_each(postgres, chroma, successes=options.calls, outage=2)
        audit = load.audit()

    print(f"\n2 API processes, {options.users} users, {options.clients} clients\n")
    print("| Phase | Succeeded | Failed | Per second | p95 ms | p95 ms of recall |\n|---|---|---|---|---|---|")
    for phase, seconds in load.seconds.items():
        calls = [call for call in load.calls if call.phase == phase]
        good = [call for call in calls if call.status == 200]
        every = 1000 * np.percentile([call.seconds for call in good], 95)
        recall = 1000 * np.percentile([call.seconds for call in good if call.route == "recall"], 95)
        print(
            f"| {phase} | {len(good):,} | {len(calls) - len(good):,} | {len(good) / seconds:.0f} "
            f"| {every:.0f} | {recall:.0f} |"
        )
    statuses = Counter(call.status for call in load.calls)
    print(f"\nStatuses (None is a refused or dropped connection): {dict(statuses)}\n{audit}")
    for line, times in Counter((first.log.read_text() + second.log.read_text()).splitlines()).most_common(5):
        print(f"Logged {times} times: {line}")
    harmed = audit.lost or audit.duplicated or audit.unsearchable or audit.crossed
    return not harmed and statuses.keys() <= {200, 503, None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=50)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--calls", type=int, default=200, help="successful calls after each crash")
    parser.add_argument("--queries", type=int, default=150, help="recalls timed each way; at most 590")
    parser.add_argument("--embeddings", help="by default, the real local embedder")
    options = parser.parse_args()
    if reason := Postgres.missing() or Chroma.missing():
        sys.exit(f"Cannot run: {reason}.")
    print(f"{os.cpu_count()} processors, with a load average of {os.getloadavg()[0]:.1f} at the start\n")
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres, Chroma() as chroma:
        folder = Path(name)
        servers = StorageSettings(database_url=postgres.new_database(), chroma_url=chroma.url)
        print("| Recall on one client, median / p95 | In process, ms | HTTP, ms | Ratio |\n|---|---|---|---|")
        overhead("PostgreSQL and a Chroma server", folder / "servers", servers, options.embeddings, options.queries)
        overhead("Embedded", folder / "embedded", StorageSettings(), options.embeddings, options.queries)
        sys.exit(0 if crashes(folder, postgres, chroma, options) else 1)


if __name__ == "__main__":
    main()
