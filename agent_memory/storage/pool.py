"""Keeps a few costly things open, and closes the least recently used."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_pools: "weakref.WeakSet[Pool[Any]]" = weakref.WeakSet()
_inherited: list[object] = []


class Pool(Generic[T]):
    """A thing is taken out while it is in use, so it is never closed under its user."""

    def __init__(self, size: int, close: Callable[[T], None], weigh: Callable[[T], float] = lambda _: 1) -> None:
        self._size, self._close, self._weigh = size, close, weigh
        self._idle: dict[str, tuple[T, float]] = {}
        self._lock = threading.Lock()
        _pools.add(self)

    def take(self, key: str) -> T | None:
        with self._lock:
            kept = self._idle.pop(key, None)
        return kept[0] if kept else None

    def put(self, key: str, thing: T) -> None:
        with self._lock:
            if twin := self._idle.pop(key, None):
                self._close(twin[0])
            self._idle[key] = thing, self._weigh(thing)
            while len(self._idle) > 1 and sum(weight for _, weight in self._idle.values()) > self._size:
                self._close(self._idle.pop(next(iter(self._idle)))[0])

    def discard(self, prefix: str = "") -> None:
        """Close the idle things whose keys start with `prefix`."""
        with self._lock:
            for key in [key for key in self._idle if key.startswith(prefix)]:
                self._close(self._idle.pop(key)[0])


def _after_fork() -> None:
    # A child must neither use nor close its parent's handles, so it keeps them from the garbage collector.
    for pool in _pools:
        _inherited.append(pool._idle)
        pool._idle, pool._lock = {}, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
