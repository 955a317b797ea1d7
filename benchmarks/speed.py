"""Measure adding, opening and searching, beside plain Chroma and mem0, all on the same embedder.

    python -m benchmarks.speed locomo10.json --sizes 1000 10000 --systems agent-memory chroma mem0

Every time is also given as a ratio to the bare embedder, timed in turns with it, so that a busy machine slows both.
Wall time is what a user waits; CPU time leaves out waits for the disk and for other programs.
Each store is filled in one process and opened in another. mem0 is not a dependency: `pip install mem0ai`.
"""

import argparse
import multiprocessing
import os
import random
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from time import perf_counter, process_time

import numpy as np

from agent_memory import Memory
from agent_memory.minilm import MiniLMEmbeddings
from agent_memory.records import Message
from benchmarks.chats import load_sets

CLOCKS = ("wall", "CPU")
QUERIES = 200
_BATCH = 500
_SAMPLE_EVERY = 5


class Ours:
    def __init__(self, folder: Path, embeddings: MiniLMEmbeddings) -> None:
        self._memory = Memory(folder, llm=None, embeddings=embeddings)
        self._user = self._memory.user("user")

    def add(self, messages: list[Message]) -> None:
        fields = ("id", "role", "name", "content", "at", "session")
        self._user.add([{key: getattr(message, key) for key in fields} for message in messages])

    def remember(self, facts: list[str]) -> None:
        for fact in facts:
            self._user.remember(fact)

    def search(self, query: str) -> object:
        return self._user.recall(query, k=10)

    def settle(self) -> None:
        """Wait for the background, which opens the Chroma collection after a first search."""
        self._memory.flush()

    def close(self) -> None:
        self._memory.close()


class Chroma:
    def __init__(self, folder: Path, embeddings: MiniLMEmbeddings) -> None:
        from benchmarks.baselines import PlainChroma

        self._store = PlainChroma(folder, embeddings, "messages")

    def add(self, messages: list[Message]) -> None:
        self._store.add([message.id for message in messages], [message.content for message in messages])

    def search(self, query: str) -> object:
        return self._store.search(query, 10)

    def close(self) -> None:
        self._store.close()


class Mem0:
    """mem0 as `pip install mem0ai` leaves it, on its default local Qdrant. With `infer=False` it calls no model."""

    def __init__(self, folder: Path, embeddings: MiniLMEmbeddings) -> None:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
        import mem0

        store = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": 384}
        self._memory = mem0.Memory.from_config(
            {
                "embedder": {"provider": "langchain", "config": {"model": embeddings}},
                "vector_store": {"provider": "qdrant", "config": store},
                "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}},
                "history_db_path": str(folder / "history.db"),
            }
        )

    def add(self, messages: list[Message]) -> None:
        self._memory.add([{"role": m.role, "content": m.content} for m in messages], user_id="user", infer=False)

    def search(self, query: str) -> object:
        return self._memory.search(query, filters={"user_id": "user"}, top_k=10)["results"]

    def close(self) -> None:
        self._memory.vector_store.client.close()


SYSTEMS = {
    "agent-memory": (Ours, "agent_memory.user"),
    "chroma": (Chroma, "benchmarks.baselines"),
    "mem0": (Mem0, "mem0"),
}


def _clocks() -> np.ndarray:
    return np.array([perf_counter(), process_time()])


def _seconds(work: Callable[..., object], *arguments: object) -> np.ndarray:
    """Time some work on each of `CLOCKS`."""
    start = _clocks()
    work(*arguments)
    return _clocks() - start


def history(data: Path, size: int) -> list[Message]:
    """Repeat a set's messages up to `size`. A number on each keeps them distinct and the vocabulary growing."""
    said = [message for chats in load_sets(data).values() for chat in chats for message in chat.messages]
    start = datetime(2020, 1, 1, tzinfo=UTC)
    return [
        replace(m, id=str(n), content=f"{m.content} #{n}", at=start + timedelta(minutes=20 * n), session=str(n // 25))
        for n, m in zip(range(size), cycle(said))
    ]


def fill(system: str, folder: Path, data: Path, size: int, facts: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the seconds that adding took, and that embedding alone would, judged from a sample of each batch."""
    embeddings, messages = MiniLMEmbeddings(threads=threads), history(data, size)
    embeddings.embed_query("Load the model.")
    store = SYSTEMS[system][0](folder, embeddings)
    adding, embedding = np.zeros((2, len(CLOCKS)))
    for start in range(0, size, _BATCH):
        batch = messages[start : start + _BATCH]
        texts = [message.content for message in batch]
        sample = texts if size <= 1000 else texts[::_SAMPLE_EVERY]
        embedding += _seconds(embeddings.embed_documents, sample) * sum(map(len, texts)) / sum(map(len, sample))
        adding += _seconds(store.add, batch)
    if facts:
        own = [fact.text for chats in load_sets(data).values() for chat in chats for fact in chat.facts]
        store.remember(own[:facts])
    store.close()
    return adding, embedding


def use(system: str, folder: Path, queries: list[str], threads: int) -> tuple[np.ndarray, int]:
    import resource

    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
    kind, module = SYSTEMS[system]
    __import__(module)
    embeddings = MiniLMEmbeddings(threads=threads)
    embeddings.embed_query("Load the model.")
    start = _clocks()
    store = kind(folder, embeddings)
    if not store.search(queries[0]):
        raise SystemExit(f"{system} found nothing, so its times would mean nothing.")
    opening = _clocks() - start
    if isinstance(store, Ours):
        store.settle()
    turns = [(_seconds(embeddings.embed_query, query), _seconds(store.search, query)) for query in queries]
    more = [Message(f"more{n}", "user", query, datetime.now(UTC)) for n, query in enumerate(queries[:20])]
    one_more = [_seconds(store.add, [message]) + _seconds(store.search, message.content) for message in more]
    store.close()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return np.array([opening, *np.median(turns, axis=0), np.median(one_more, axis=0)]), peak


def _in_new_process(work: Callable, *arguments: object):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def measure(system: str, data: Path, size: int, facts: int, threads: int) -> str:
    asked = [question.text for chats in load_sets(data).values() for chat in chats for question in chat.questions]
    queries = random.Random(0).sample(asked, min(QUERIES, len(asked)))
    with tempfile.TemporaryDirectory() as name:
        adding, embedding = _in_new_process(fill, system, Path(name), data, size, facts, threads)
        disk = sum(path.stat().st_size for path in Path(name).rglob("*") if path.is_file())
        times, peak = _in_new_process(use, system, Path(name), queries, threads)
    label = f"{size:,} and {facts} facts" if facts else f"{size:,}"
    return "\n".join(
        f"| {label} | {system} | {clock} | {size / add:.0f}/s ({embed / add:.0%}) "
        f"| {opening:.2f} s ({opening / bare:.0f}×) | {1000 * search:.1f} ms ({search / bare:.1f}×) "
        f"| {1000 * one_more:.0f} ms | {peak / 1e6:.0f} MB | {disk / 1e6:.0f} MB |"
        for clock, add, embed, opening, bare, search, one_more in zip(CLOCKS, adding, embedding, *times, strict=True)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="locomo10.json or a .jsonl set, for its messages and questions")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["agent-memory", "chroma"])
    parser.add_argument("--facts", type=int, default=0, help="also remember so many of the set's own facts")
    parser.add_argument("--threads", type=int, default=1, help="for the embedder")
    arguments = parser.parse_args()
    print(
        "| Messages | System | Clock | Add (of the embedder's rate) | Open and search (× a bare embedding) "
        "| Search (× a bare embedding) | Add one, then search | Peak memory | Disk |\n" + "|---" * 9 + "|"
    )
    for count in arguments.sizes:
        for each in arguments.systems:
            print(
                measure(each, arguments.data, count, arguments.facts * (each == "agent-memory"), arguments.threads),
                flush=True,
            )
