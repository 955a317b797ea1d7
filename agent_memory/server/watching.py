"""Watching users for their streams of events. One task polls for all of them, and an idle stream only sleeps."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from agent_memory import AgentMemoryError, Memory, Retrieval, Status, User
from agent_memory.runtime.threads import in_thread
from agent_memory.server.registry import TokenRegistry
from agent_memory.server.tokens import Access

POLL_SECONDS = 0.5
REREAD_SECONDS = 5
"""How often one user is read without a sign of change, for what leaves none, such as a fact that has just expired."""
_UNKNOWN = object()

Reading: TypeAlias = tuple[Status, list[Retrieval]] | AgentMemoryError


@dataclass(eq=False)
class _Stream:
    access: Access
    should_end: Callable[[], bool]
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    revoked: bool = False

    @property
    def is_over(self) -> bool:
        return self.revoked or self.access.expired or self.should_end()


@dataclass
class _WatchedUser:
    streams: set[_Stream] = field(default_factory=set)
    mark: object = _UNKNOWN
    readings: dict[str | None, asyncio.Task[Reading]] = field(default_factory=dict)
    """By agent. Its streams share one, so that a change is read once."""


class Watcher:
    """Follows the users and shared memories of one app that have a stream open."""

    def __init__(self, memory: Memory, registry: TokenRegistry) -> None:
        self._memory, self._registry = memory, registry
        self._users: dict[str, _WatchedUser] = {}
        self._polling: asyncio.Task[None] | None = None

    async def follow(self, user: User, access: Access, should_end: Callable[[], bool]) -> AsyncGenerator[Reading]:
        """Yield the user's state now, and again whenever it may have changed, for as long as the token works."""
        watched, stream = self._users.setdefault(user._store.key, _WatchedUser()), _Stream(access, should_end)
        watched.streams.add(stream)
        watched.readings.pop(user.agent, None)
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            while True:
                stream.woken.clear()
                if user.agent not in watched.readings:
                    watched.readings[user.agent] = asyncio.create_task(in_thread(_read, user))
                reading = await asyncio.shield(watched.readings[user.agent])
                if isinstance(reading, AgentMemoryError):
                    self.expect_news(user)  # The store can recover with no write.
                yield reading
                if not stream.is_over:
                    await stream.woken.wait()
                if stream.is_over:
                    return
        finally:
            watched.streams.remove(stream)
            if not watched.streams:
                del self._users[user._store.key]

    def expect_news(self, user: User) -> None:
        """Have a user read at the next poll. A search writes nothing at first, so no mark shows it."""
        if watched := self._users.get(user._store.key):
            watched.mark = _UNKNOWN

    async def _poll(self) -> None:
        reread_at = time.monotonic()
        while self._users:
            if time.monotonic() - reread_at >= REREAD_SECONDS:
                reread_at, first = time.monotonic(), next(iter(self._users))
                self._users[first] = self._users.pop(first)  # To the back, so that users take turns.
                self._users[first].mark = _UNKNOWN
            keys = list(self._users)
            try:
                marks = await in_thread(self._memory._change_marks, keys)
            except Exception as error:  # The streams then read for themselves, and tell of what fails.
                marks = dict.fromkeys(keys, type(error))
            revoked = await self._revoked()  # After the marks, so that no write wakes a stream that was revoked before.
            for key, watched in self._users.items():
                if changed := marks.get(key) != watched.mark:
                    watched.mark, watched.readings = marks.get(key), {}
                for stream in watched.streams:
                    stream.revoked |= stream.access.id in revoked
                    if changed or stream.is_over:
                        stream.woken.set()
            await asyncio.sleep(POLL_SECONDS)

    async def _revoked(self) -> set[str]:
        in_use = {s.access for watched in self._users.values() for s in watched.streams if not s.access.is_main}
        with suppress(AgentMemoryError):  # The next poll asks again.
            return await in_thread(self._registry.revoked_among, in_use) if in_use else set()
        return set()


def _read(user: User) -> Reading:
    try:
        return user.status(), user.retrievals()
    except AgentMemoryError as error:
        return error
