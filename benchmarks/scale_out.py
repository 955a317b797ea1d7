"""Compare recall on the embedded store and on each other store, and measure what a user costs on servers.

    python -m benchmarks.scale_out locomo10.json

It starts the servers on loopback. A set's own facts are stored too, so that the collections take part. Each question
goes to every store in turn, so that the ratios hold on a busy machine.
"""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median
from time import perf_counter, process_time

import psutil
import psycopg

from agent_memory import Memory, StorageSettings
from agent_memory.transfer import move
from benchmarks.chats import Chat, load_sets
from tests.behaviour.conftest import faiss_store
from tests.servers import Chroma, MySQL
from tests.vector_servers import Pgvector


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


def compare(memories: dict[str, Memory], chats: Sequence[Chat]) -> None:
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in memories}
    for chat in chats:
        for memory in memories.values():
            memory.user(chat.id).recall("Opens the collection")
            memory.flush()
        for number, asked in enumerate(chat.questions):
            names = list(memories)
            for name in names[(first := number % len(names)) :] + names[:first]:
                started, started_cpu = perf_counter(), process_time()
                hits = memories[name].user(chat.id).recall(asked.text, now=chat.now, store=False)
                seconds, cpu = perf_counter() - started, process_time() - started_cpu
                first_ten = list(dict.fromkeys(source for hit in hits for source in hit.sources))[:10]
                runs[name].append((len(asked.evidence.intersection(first_ten)) / len(asked.evidence), seconds, cpu))
    embedded = median(seconds for _, seconds, _ in runs["embedded"])
    for name, run in runs.items():
        found, seconds, cpu = zip(*run, strict=True)
        print(
            f"  {name:22} recall@10 {mean(found):.3f}, median {median(seconds) * 1000:.1f} ms "
            f"({median(seconds) / embedded:.1f} times embedded), {mean(cpu) * 1000:.1f} ms of CPU"
        )


def with_chroma(url: str, chroma: Chroma, source: Path, users: int) -> StorageSettings:
    """Move the store there, and print what that took."""
    storage, server = StorageSettings(database_url=url, chroma_url=chroma.url), psutil.Process(chroma.process.pid)
    with Memory(llm=None, storage=storage) as memory, psycopg.connect(url, autocommit=True) as database:
        memory.user("first").remember("Takes the costs that only the first user causes")
        memory.flush()

        def used() -> list[int]:
            record = database.execute("SELECT pg_database_size(current_database())").fetchall()[0][0]
            return [record, size(chroma.folder / "data"), server.memory_info().rss]

        before = used()
        move(source, storage)
        costs = [(after - start) / users / 1e6 for start, after in zip(before, used(), strict=True)]
    print("  MB a user: PostgreSQL {:.2f}, Chroma's disk {:.2f}, Chroma's memory {:.2f}".format(*costs))
    return storage


def main(data: Path, users: int | None) -> None:
    for name, chats in load_sets(data).items():
        chats = chats[:users]
        messages, facts = mean(len(chat.messages) for chat in chats), mean(len(chat.facts) for chat in chats)
        print(f"{name}: {len(chats)} users, each with {messages:.0f} messages and {facts:.0f} facts on average")
        with tempfile.TemporaryDirectory() as root, Pgvector() as postgres, Chroma() as chroma, ExitStack() as stack:
            embedded = stack.enter_context(Memory(source := Path(root, "embedded"), llm=None, background=False))
            fill(embedded, chats)
            print(f"  MB a user: embedded {size(source) / len(chats) / 1e6:.2f}")
            move(source, with_pgvector := StorageSettings(database_url=postgres.new_database()))
            mysql, second_chroma = stack.enter_context(MySQL()), stack.enter_context(Chroma())
            move(source, with_mysql := StorageSettings(database_url=mysql.new_database(), chroma_url=second_chroma.url))
            others = {
                "PostgreSQL, Chroma": with_chroma(postgres.new_database(), chroma, source, len(chats)),
                "PostgreSQL, pgvector": with_pgvector,
                "MySQL, Chroma": with_mysql,
                "SQLite, local Qdrant": StorageSettings(vector_url=f"qdrant+file://{root}/qdrant"),
                "SQLite, FAISS": StorageSettings(vector_store=faiss_store),
            }
            memories = {"embedded": embedded}
            for label, storage in others.items():
                folder = source if storage.database_url else embedded.backup(Path(root, label))
                memories[label] = stack.enter_context(Memory(folder, llm=None, background=False, storage=storage))
            compare(memories, chats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="locomo10.json, a .jsonl set, or a folder of them")
    parser.add_argument("--users", type=int, help="take only the first so many conversations")
    arguments = parser.parse_args()
    main(arguments.data, arguments.users)
