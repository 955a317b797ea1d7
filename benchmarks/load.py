"""Clients that write and search through several API processes while those, and the servers behind them, crash."""

import itertools
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from agent_memory.server import user_token
from benchmarks.workers import Client, Failed, Worker

MIX = {"messages": 35, "facts": 10, "recall": 45, "context": 10}
WRITES = ("messages", "facts")
_PATIENCE_SECONDS = 180
_SUBJECTS = ("the garden", "a trip to Lisbon", "the tax return", "a new bicycle", "the piano lessons", "a leaking roof")
# Ids that a careless route or query would take for one another.
_NAMES = ("user/{}", "USER/{}", "user%2F{}", "../user/{}", "usér {}")


class Server(Protocol):
    def stop(self) -> None: ...
    def start(self) -> None: ...


@dataclass(frozen=True)
class Call:
    """A call belongs to the phase in which it ended, so one that a crash cut off counts against that crash."""

    phase: str
    route: str
    seconds: float
    status: int | None


@dataclass
class Person:
    """Every text that a user writes carries their number, so one that reaches another user shows."""

    number: int
    id: str
    token: str
    acknowledged: list[tuple[str, str, str]] = field(default_factory=list)
    """The route, id and text of each write that was answered with 200."""

    def foreign(self, texts: Sequence[str]) -> int:
        return sum(int(number) != self.number for text in texts for number in re.findall(r"owner(\d+)", text))


@dataclass(frozen=True)
class Audit:
    """Each count but the first should be 0."""

    acknowledged: int
    lost: int
    duplicated: int
    unsearchable: int
    crossed: int


class Load:
    """Each client sends its next call `pause` seconds after the last was answered."""

    def __init__(self, workers: Sequence[Worker], token: str, *, users: int, clients: int, pause: float = 0) -> None:
        ids = [_NAMES[number % len(_NAMES)].format(number // len(_NAMES)) for number in range(users)]
        self.people = [Person(number, id, user_token(token, id)) for number, id in enumerate(ids)]
        self.calls: list[Call] = []
        self.seconds: dict[str, float] = {}
        self._workers, self._clients, self._pause = workers, clients, pause
        self._phase, self._stopping, self._serial = "starting", threading.Event(), itertools.count()
        self._crossed: list[int] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(self._clients) as pool:
            clients = [pool.submit(self._client, seed) for seed in range(self._clients)]
            try:
                yield
            finally:
                self._stopping.set()
            for client in clients:
                client.result()

    @contextmanager
    def phase(self, name: str, successes: int) -> Iterator[None]:
        """Do something, and then wait until that many more calls have succeeded."""
        self._phase, started = name, time.monotonic()
        yield
        mark = len(self.calls)
        while sum(call.status == 200 for call in self.calls[mark:]) < successes:
            if time.monotonic() - started > _PATIENCE_SECONDS:
                raise TimeoutError(f"{name}: only {Counter(call.status for call in self.calls[mark:])}")
            time.sleep(0.05)
        self.seconds[name] = time.monotonic() - started

    def crash_each(self, postgres: Server, chroma: Server, *, successes: int, outage: float) -> None:
        """Kill a worker, then crash each server for `outage` seconds, all without a pause in the load."""
        with self.phase("one API process killed", successes):
            self._workers[0].kill()
        with self.phase("that process restarted", successes):
            self._workers[0].start()
        for name, server in {"PostgreSQL": postgres, "Chroma": chroma}.items():
            with self.phase(f"{name} crashed and restarted", successes):
                server.stop()
                time.sleep(outage)
                server.start()

    def _client(self, seed: int) -> None:
        chance, connections = random.Random(seed), [Client(worker.port) for worker in self._workers]
        while not self._stopping.is_set():
            route, started = chance.choices([*MIX], [*MIX.values()])[0], time.perf_counter()
            status: int | None = 200
            try:
                self._act(chance.choice(connections), chance.choice(self.people), route, chance.choice(_SUBJECTS))
            except Failed as failure:
                status = failure.status
            self.calls.append(Call(self._phase, route, time.perf_counter() - started, status))
            time.sleep(self._pause if status == 200 else max(self._pause, 0.05))
        for connection in connections:
            connection.close()

    def _act(self, client: Client, person: Person, route: str, subject: str) -> None:
        if route in WRITES:
            text = f"Note REF-{next(self._serial):06} of owner{person.number} is about {subject}."
            body = {"messages": text} if route == "messages" else {"text": text}
            answer = client.call(route, person.token, body, user=person.id)
            person.acknowledged.append((route, (answer[0] if route == "messages" else answer)["id"], text))
        else:
            answer = client.call(route, person.token, {"query": f"What did I say about {subject}?"}, user=person.id)
            texts = [hit["text"] for hit in answer] if route == "recall" else [answer["text"]]
            self._crossed.append(person.foreign(texts))

    def audit(self) -> Audit:
        """Read every user back through every worker, and search for each acknowledged write."""
        lost, duplicated, unsearchable, crossed = set(), set(), set(), sum(self._crossed)
        for place, worker in enumerate(self._workers):
            with closing(Client(worker.port)) as client:
                for person in self.people:
                    stored = [(route, *item) for route in WRITES for item in _stored(client, person, route)]
                    lost |= set(person.acknowledged) - set(stored)
                    duplicated |= {text for text, times in Counter(text for *_, text in stored).items() if times > 1}
                    crossed += person.foreign([text for *_, text in stored])
                    for _, id, text in person.acknowledged[place :: len(self._workers)]:
                        hits = client.call("recall", person.token, {"query": text}, user=person.id)
                        crossed += person.foreign([hit["text"] for hit in hits])
                        unsearchable |= {id} - {hit["id"] for hit in hits}
        acknowledged = sum(len(person.acknowledged) for person in self.people)
        return Audit(acknowledged, len(lost), len(duplicated), len(unsearchable), crossed)


def _stored(client: Client, person: Person, route: str) -> Iterator[tuple[str, str]]:
    cursor, words = ("before", "content") if route == "messages" else ("offset", "text")
    following: dict[str, Any] = {}
    while True:
        page = client.call(route, person.token, user=person.id, **following)
        yield from ((item["id"], item[words]) for item in page["items"])
        if page["next"] is None:
            return
        following = {cursor: page["next"]}
