"""How near a bulk loop comes to the default rate limit, and what a token that is over its limit costs another.

    python -m benchmarks.rate_limits [--embeddings fake] [--seconds 60] [--connections 32]

The runaway client ignores `Retry-After`. Quiet and busy spells take turns, so that the machine's load falls on both
alike. It exits with 1 if the bulk loop or the other token is refused.
"""

import argparse
import os
import secrets
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from agent_memory import StorageSettings
from agent_memory.server import user_token
from agent_memory.server.throttle import USER_RATE
from benchmarks.workers import Client, Failed, Worker

_LOW_LIMIT = 600
_SPELLS, _RECALLS = 10, 20


def bulk_loop(worker: Worker, token: str, seconds: float) -> int:
    added, end = 0, time.monotonic() + seconds
    with closing(Client(worker.port)) as client:
        while time.monotonic() < end:
            client.call("messages", token, {"messages": f"I planted bed {added} with beans."}, user="alex")
            added += 1
    return added


def run_away(port: int, token: str, connections: int, seconds: float) -> Counter[int | None]:
    end = time.monotonic() + seconds

    def loop(_: int) -> Counter[int | None]:
        statuses: Counter[int | None] = Counter()
        with closing(Client(port)) as client:
            while time.monotonic() < end:
                try:
                    client.call("me", token)
                    statuses[200] += 1
                except Failed as failure:
                    statuses[failure.status] += 1
        return statuses

    with ThreadPoolExecutor(connections) as pool:
        return sum(pool.map(loop, range(connections)), Counter())


def beside_a_runaway(worker: Worker, main: str, connections: int) -> None:
    ours, theirs = user_token(main, "alex"), user_token(main, "sam")
    quiet, busy, statuses = [], [], Counter()
    with closing(Client(worker.port)) as client, ProcessPoolExecutor(1) as other:

        def recall() -> float:
            time.sleep(0.05)
            started = time.perf_counter()
            client.call("recall", ours, {"query": "What did I plant?"}, user="alex")
            return 1000 * (time.perf_counter() - started)

        recall()
        while not other.submit(run_away, worker.port, theirs, connections, 1).result()[429]:
            pass
        for _ in range(_SPELLS):
            quiet += [recall() for _ in range(_RECALLS)]
            running = other.submit(run_away, worker.port, theirs, connections, 3)
            while not running.done():
                busy.append(recall())
            statuses += running.result()
    print(f"A runaway on {connections} connections, limited to {_LOW_LIMIT} a minute, got {dict(statuses)}.")
    print("| Another token's recall | Median ms | p95 ms |\n|---|---|---|")
    for name, times in (("Alone", quiet), ("Beside the runaway", busy)):
        print(f"| {name} | {statistics.median(times):.1f} | {statistics.quantiles(times, n=20)[-1]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embeddings", help="by default, the real local embedder")
    parser.add_argument("--seconds", type=float, default=60, help="how long the bulk loop runs")
    parser.add_argument("--connections", type=int, default=32, help="how many the runaway client has")
    options, token = parser.parse_args(), secrets.token_hex(32)
    print(f"{os.cpu_count()} processors, with a load average of {os.getloadavg()[0]:.1f} at the start")
    with tempfile.TemporaryDirectory() as folder:
        settings = token, Path(folder) / "store", StorageSettings(), options.embeddings
        with Worker(*settings) as worker:
            rate = 60 * bulk_loop(worker, user_token(token, "alex"), options.seconds) / options.seconds
        print(f"A loop of adds made {rate:,.0f} requests a minute; the default limit is {USER_RATE:,}.")
        with Worker(*settings, "--rate-limit", str(_LOW_LIMIT)) as worker:
            beside_a_runaway(worker, token, options.connections)


if __name__ == "__main__":
    main()
