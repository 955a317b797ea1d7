"""Serve many users from one process that may open 1,024 files, and compare the last with the first.

    python -m benchmarks.many_users --users 2000

Each user adds messages, remembers a fact, has it indexed in their own Chroma collection, and recalls it.
"""

import argparse
import resource
import tempfile
from statistics import median
from time import perf_counter

import psutil

from agent_memory import Memory
from agent_memory.minilm import MiniLMEmbeddings


def main(users: int) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    process, embeddings = psutil.Process(), MiniLMEmbeddings()
    seconds, bare, peaks = [], [], []
    with tempfile.TemporaryDirectory() as folder, Memory(folder, llm=None, embeddings=embeddings) as memory:
        for number in range(users):
            user, started = memory.user(f"user{number}@example.com"), perf_counter()
            user.add([f"I booked table {number} for Friday.", "What should I wear?"])
            fact = user.remember(f"Has locker number {number}")
            failures = memory.flush()
            if failures or user.recall("Which locker is mine?")[0].id != fact.id:
                raise SystemExit(f"User {number} was not served: {failures}")
            seconds.append(perf_counter() - started)
            started = perf_counter()
            embeddings.embed_query("Which locker is mine?")
            bare.append(perf_counter() - started)
            peaks.append((process.memory_info().rss // 2**20, process.num_fds(), process.num_threads()))
    tenth = users // 10
    first, last = median(seconds[:tenth]), median(seconds[-tenth:])
    drift = median(bare[-tenth:]) / median(bare[:tenth])
    print("Peak: {} MB, {} open files, {} threads.".format(*map(max, zip(*peaks, strict=True))))
    print(f"Median per user: first tenth {first * 1000:.0f} ms, last tenth {last * 1000:.0f} ms ({last / first:.2f}x).")
    print(f"A bare embedding, timed alongside, moved by {drift:.2f}x.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=2000)
    main(parser.parse_args().users)
