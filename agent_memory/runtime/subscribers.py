"""The functions of an app that want to be told of something."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

log = logging.getLogger("agent_memory")


class Subscribers(Generic[T]):
    def __init__(self) -> None:
        self._functions: dict[object, Callable[[T], object]] = {}

    def __bool__(self) -> bool:
        return bool(self._functions)

    def add(self, function: Callable[[T], object]) -> Callable[[], None]:
        """Return what ends the subscription."""
        self._functions[ticket := object()] = function

        def cancel() -> None:
            self._functions.pop(ticket, None)

        return cancel

    def tell(self, event: T) -> None:
        for function in list(self._functions.values()):
            try:
                function(event)
            except Exception as error:  # Its message could quote the user.
                log.warning("A subscriber failed (%s). The work that it was told of is done.", type(error).__name__)
