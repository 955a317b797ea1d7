"""What idle event streams and a page of users cost a server, as ratios within one run.

    python -m benchmarks.flat_server [--postgres]

The server has a process of its own, whose CPU time is what is counted. With --postgres, the database's is not.
"""

import argparse
import secrets
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from agent_memory import Memory, StorageSettings
from benchmarks.workers import Client, Worker
from tests.servers import Chroma, Postgres

TOKEN = secrets.token_hex(32)
FEW_USERS, MANY_USERS = 200, 2000
ROUNDS, PAGES = 10, 200
STREAMS = (10, 300)
IDLE_SECONDS = 15  # Each stream is sent a keep-alive this often.
SETTLING_SECONDS = 3


def request(worker: Worker, target: str, until: bytes) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", worker.port), timeout=60)
    connection.sendall(f"GET {target} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
    wait_for(connection, until)
    return connection


def wait_for(connection: socket.socket, words: bytes) -> None:
    received = b""
    while words not in received:
        if not (more := connection.recv(65536)):
            raise SystemExit(f"The server hung up after {received!r}")
        received += more


def cpu_seconds(worker: Worker, work: Callable[[], object]) -> float:
    process = psutil.Process(worker._process.pid)
    before = sum(process.cpu_times()[:2])
    work()
    return sum(process.cpu_times()[:2]) - before


def median_ms(work: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        taken.append(1000 * (time.perf_counter() - started))
    return median(taken)


def listing(workers: dict[int, Worker]) -> None:
    """Ask the servers in turn, so that a busy moment slows both."""
    spent = dict.fromkeys(workers, 0.0)
    for _ in range(ROUNDS):
        for users, worker in workers.items():
            with closing(Client(worker.port)) as client:
                page = partial(client.call, "users", TOKEN, limit=10)
                if page()["total"] != users:
                    raise SystemExit(f"The server does not list {users} users.")
                spent[users] += cpu_seconds(worker, partial(median_ms, page, PAGES))
    few, many = (1000 * spent[users] / (ROUNDS * PAGES) for users in (FEW_USERS, MANY_USERS))
    print(f"A page of users: {few:.2f} ms of CPU at {FEW_USERS:,}, {many:.2f} ms at {MANY_USERS:,} ({many / few:.2f}x)")


def streams(worker: Worker, memory: Memory, count: int) -> float:
    """Open a stream for each of `count` users, print what that costs, and return the milliseconds of /health."""
    with ExitStack() as stack:
        opened = [stack.enter_context(request(worker, f"/api/events?user=u{n}", b"\n\n")) for n in range(count)]
        time.sleep(SETTLING_SECONDS)
        share = cpu_seconds(worker, lambda: time.sleep(IDLE_SECONDS)) / IDLE_SECONDS
        health = median_ms(lambda: request(worker, "/health", b'"ok"').close(), 50)
        print(f"{count} idle streams: {share:.1%} of a core, /health in {health:.1f} ms", end="")
        if opened:
            news = median_ms(lambda: (memory.user("u0").add("News"), wait_for(opened[0], b"event: status")), 5)
            print(f", another process's write heard in {news:.0f} ms", end="")
        print(flush=True)
    return health


def main(stack: ExitStack, new_storage: Callable[[], StorageSettings]) -> None:
    workers = {}
    for users in (FEW_USERS, MANY_USERS):
        folder, storage = Path(stack.enter_context(tempfile.TemporaryDirectory()), "store"), new_storage()
        memory = stack.enter_context(Memory(folder, llm=None, embeddings="fake", background=False, storage=storage))
        for n in range(users):
            memory.user(f"u{n}").add("Hello")
        memory.flush()  # Or the server would do this work, and not be idle.
        workers[users] = stack.enter_context(Worker(TOKEN, folder, storage, "fake"))
    time.sleep(SETTLING_SECONDS)
    listing(workers)
    health = [streams(workers[MANY_USERS], memory, count) for count in (0, *STREAMS)]
    print(f"/health with {STREAMS[-1]} streams against none: {health[-1] / health[0]:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="Start PostgreSQL and Chroma, and use them.")
    with ExitStack() as opened:
        if parser.parse_args().postgres:
            postgres, chroma = opened.enter_context(Postgres()), opened.enter_context(Chroma())
            main(opened, lambda: StorageSettings(database_url=postgres.new_database(), chroma_url=chroma.url))
        else:
            main(opened, StorageSettings)
