"""Compare recall on the embedded store and on PostgreSQL with a Chroma server, and measure what a user costs there.

    python -m benchmarks.scale_out locomo10.json

It starts both servers on loopback. A set's own facts are stored too, so that the collections take part.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median
from time import perf_counter, process_time

import psutil
import psycopg

from agent_memory import Memory, StorageSettings
from agent_memory.evaluation import Chat
from benchmarks.chats import load_sets
from tests.servers import Chroma, Postgres


def size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def fill(memory: Memory, chats: Sequence[Chat]) -> None:
    for chat in chats:
        user, said = memory.user(chat.id), {message.id: message.at for message in chat.messages}
        user.add(chat.messages)
        for fact in chat.facts:
            sources = [source for source in fact.sources if source in said]
            user.remember(fact.text, sources=sources, at=said[sources[0]] if sources else chat.messages[0].at)
    if failures := memory.flush():
        raise SystemExit(str(failures))


def measure(memory: Memory, chats: Sequence[Chat]) -> str:
    found, seconds, started_cpu = [], [], process_time()
    for chat in chats:
        for asked in chat.questions:
            started = perf_counter()
            hits = memory.user(chat.id).recall(asked.text, now=chat.now)
            seconds.append(perf_counter() - started)
            first_ten = list(dict.fromkeys(source for hit in hits for source in hit.sources))[:10]
            found.append(len(asked.evidence.intersection(first_ten)) / len(asked.evidence))
    cpu = (process_time() - started_cpu) / len(found)
    return f"recall@10 {mean(found):.3f}, median {median(seconds) * 1000:.1f} ms, {cpu * 1000:.1f} ms of CPU"


def main(data: Path) -> None:
    for name, chats in load_sets(data).items():
        messages, facts = mean(len(chat.messages) for chat in chats), mean(len(chat.facts) for chat in chats)
        print(f"{name}: {len(chats)} users, each with {messages:.0f} messages and {facts:.0f} facts on average")
        with tempfile.TemporaryDirectory() as folder, Memory(folder, llm=None) as memory:
            fill(memory, chats)
            print(f"  embedded: {measure(memory, chats)}; {size(Path(folder)) / len(chats) / 1e6:.2f} MB a user")
        with Postgres() as postgres, Chroma() as chroma:
            url, server = postgres.new_database(), psutil.Process(chroma.process.pid)
            storage = StorageSettings(database_url=url, chroma_url=chroma.url)
            with Memory(llm=None, storage=storage) as memory, psycopg.connect(url, autocommit=True) as database:
                memory.user("first").remember("Takes the costs that only the first user causes")
                memory.flush()

                def used() -> list[int]:
                    record = database.execute("SELECT pg_database_size(current_database())").fetchall()[0][0]
                    return [record, size(chroma.folder / "data"), server.memory_info().rss]  # noqa: B023

                before = used()
                fill(memory, chats)
                print(f"  servers:  {measure(memory, chats)}")
                costs = [(after - start) / len(chats) / 1e6 for start, after in zip(before, used(), strict=True)]
                print("  MB a user: PostgreSQL {:.2f}, Chroma's disk {:.2f}, Chroma's memory {:.2f}".format(*costs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="locomo10.json, a .jsonl set, or a folder of them")
    main(parser.parse_args().data)
