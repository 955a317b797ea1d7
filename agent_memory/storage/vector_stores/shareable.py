"""A home that several stores can use at once. Their users can have the same ids, so each store has an id too."""

from abc import abstractmethod
from functools import cached_property

from agent_memory.storage.backend import Backend
from agent_memory.storage.state import token
from agent_memory.storage.vector_stores.base import VectorStores
from agent_memory.storage.vector_stores.handle import OpenCollection

_STORE_ID = "store_id"


class Shareable(VectorStores):
    in_format_1 = False
    """Whether release 0.1 could use it. That named a collection for its user alone."""

    def serve(self, backend: Backend) -> None:
        self._backend = backend

    @cached_property
    def _store_id(self) -> str:
        """Made only when it is needed, since opening a mistyped path must make no store."""
        return self._backend.update_settings({_STORE_ID: token()[:12]}, overwrite=False)[_STORE_ID]

    def name(self, key: str) -> str:
        return f"{super().name(key)}_{self._store_id}"

    def former_name(self, key: str, mark: str) -> str | None:
        if noted := mark.partition("#")[2]:  # It differs once `store.json` has been lost.
            return None if noted == self._store_id else f"{super().name(key)}_{noted}"
        return super().name(key) if self.in_format_1 else None

    def mark(self, handle: OpenCollection | None = None) -> str:
        return f"{self.kind}:{self._which(handle)}#{self._store_id}"

    @abstractmethod
    def _which(self, handle: OpenCollection | None) -> str:
        """Return what tells this home from others of its kind."""
