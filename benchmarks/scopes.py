"""What a large shared handbook, and a filter, cost a search. Each is a ratio within one run, and it needs no key.

    python -m benchmarks.scopes DATA/recall [--size 100000] [--keep FOLDER]

Queries use the real embedder. To fill the store in minutes, it embeds 3,000 passages and 3,000 messages of the data,
and the rest repeat those with a number after them and a little noise on their vectors. Each passage is a section of
its own, which is the costliest shape. Times are the process's CPU time, with wall time in brackets.
"""

import argparse
import random
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
from langchain_core.documents import Document

from agent_memory import Memory
from agent_memory.language.text import passages
from agent_memory.minilm import MiniLMEmbeddings, Reading
from benchmarks.chats import load_sets

DISTINCT, USERS, OWN_MESSAGES, QUERIES = 3000, 200, 20, 100
START = datetime(2020, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r" \(no\. \d+\)$")


class Repeating(MiniLMEmbeddings):
    def __init__(self) -> None:
        super().__init__(threads=1)
        self._read: dict[str, Reading] = {}
        self._noise = np.random.default_rng(0)

    def read(self, texts: Sequence[str]) -> list[Reading]:
        plain = [_NUMBER.sub("", text) for text in texts]
        new = list(set(plain) - self._read.keys())
        self._read |= zip(new, super().read(new), strict=True)
        return [self._shaken(self._read[text]) for text in plain]

    def _shaken(self, reading: Reading) -> Reading:
        vector = reading.vector + self._noise.normal(0, 0.02, len(reading.vector)).astype(np.float32)
        return reading._replace(vector=vector / np.linalg.norm(vector))


def fill(folder: Path, said: list[str], size: int) -> None:
    long = [text[start:end].strip() for text in said for start, end in passages(text) if 250 < end - start < 600]
    short = [text.strip() for text in said if 20 < len(text) < 200]
    long, short = (cycle(random.Random(0).sample(texts, DISTINCT)) for texts in (long, short))
    sections = (
        Document(f"{next(long)} (no. {n})", metadata={"source": f"{n // 100}.pdf", "page": n % 100, "serial": n})
        for n in range(size)
    )
    messages = [
        {
            "role": "assistant" if n % 2 else "user",
            "content": f"{next(short)} (no. {n})",
            "at": (at := START + timedelta(minutes=20 * n)),
            "session": str(n // 25),
            "metadata": {"channel": "email" if n % (size // 10) == 0 else "chat", "serial": n, "sent": at.isoformat()},
        }
        for n in range(size)
    ]
    with Memory(folder, llm=None, embeddings=Repeating(), background=False) as memory:
        memory.shared("handbook").add_knowledge(sections)
        memory.user("talkative").add(messages)
        for user in range(USERS):
            memory.user(str(user)).add([next(short) for _ in range(OWN_MESSAGES)])
        if failures := memory.flush():
            raise failures[0].error


def compare(queries: list[str], usual: Callable[[str], object], cases: dict[str, Callable[[str], object]]) -> None:
    def seconds(work: Callable[[str], object], query: str) -> np.ndarray:
        began = np.array([time.process_time(), time.perf_counter()])
        work(query)
        return np.array([time.process_time(), time.perf_counter()]) - began

    for name, case in cases.items():
        # Two queries, or the second search would find its candidates already read.
        turns = [(seconds(usual, one), seconds(case, other)) for one, other in zip(queries, queries[::-1], strict=True)]
        base, measured = np.median(turns, axis=0)
        cpu, wall = measured / base
        print(f"| {name} | {1000 * base[0]:.1f} ms | {1000 * measured[0]:.1f} ms | {cpu:.2f}× ({wall:.2f}×) |")


def measure(folder: Path, queries: list[str], size: int) -> None:
    embeddings, process = MiniLMEmbeddings(threads=1), psutil.Process()
    with Memory(folder, llm=None, embeddings=embeddings, background=False) as memory:
        for user in range(USERS):
            memory.user(str(user)).recall(queries[0])
        before = process.memory_info().rss
        readers = [memory.user(str(user), shared=["handbook"]) for user in range(USERS)]
        readers[0].recall(queries[0])
        one = process.memory_info().rss - before
        for reader, query in zip(readers, cycle(queries[:1])):
            reader.recall(query)
        every = process.memory_info().rss - before
        print("| Case | Compared with | Measured | Ratio |\n|---|---|---|---|")
        print(f"| Memory, {USERS} readers: one | {one / 1e6:.0f} MB | {every / 1e6:.0f} MB | {every / one:.2f}× |")

        search, talkative = readers[0].recall, memory.user("talkative")
        compare(queries, embeddings.embed_query, {"Handbook, before its collection opens: a bare embedding": search})
        memory.flush()
        compare(queries, embeddings.embed_query, {"Handbook: a bare embedding": search})
        narrow = {"10 of them": {"where": {"serial": {"$lt": 10}}}, "half": {"where": {"page": {"$lt": 50}}}}
        narrow |= {"a third": {"where": {"page": {"$lt": 33}}}, "their kind": {"kinds": ["knowledge"]}}
        compare(
            queries,
            search,
            {f"Passages, filtered to {name}: unfiltered": partial(search, **chosen) for name, chosen in narrow.items()},
        )

        search, middle = talkative.recall, START + timedelta(minutes=10 * size)
        found = {hit.metadata["serial"] for hit in search(queries[0], where={"channel": "email"})}
        if found != set(range(0, size, size // 10)):
            raise SystemExit(f"The filter should have found 10 messages, and found these: {sorted(found)}")
        filters = {
            "10 by a value": {"where": {"channel": "email"}},
            "nearly all by a value": {"where": {"channel": {"$ne": "email"}}},
            "half by a number": {"where": {"serial": {"$gte": size // 2}}},
            "half by a string's order": {"where": {"sent": {"$gte": middle.isoformat()}}},
            "one session": {"session": "7"},
            "half by time": {"since": middle},
        }
        compare(
            queries,
            search,
            {
                f"Messages, filtered to {name}: unfiltered": partial(search, **chosen)
                for name, chosen in filters.items()
            },
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of .jsonl sets, for their messages and questions")
    parser.add_argument("--size", type=int, default=100_000, help="of the handbook, and of one user's messages")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the store for another run")
    arguments = parser.parse_args()
    sets = load_sets(arguments.data)
    chats = [chat for own in sets.values() for chat in own]
    asked = random.Random(0).sample([question.text for chat in sets["locomo"] for question in chat.questions], QUERIES)
    with tempfile.TemporaryDirectory() as scratch:
        store = arguments.keep or Path(scratch, "store")
        if not store.exists():
            with ProcessPoolExecutor(1) as pool:  # So that what it frees is not there for the handbook to take.
                pool.submit(fill, store, [m.content for chat in chats for m in chat.messages], arguments.size).result()
        measure(store, asked, arguments.size)
