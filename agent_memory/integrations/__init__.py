"""Memory for LangChain and LangGraph: middleware, a store, tools, a retriever and a chat message history."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_memory.integrations.history import MemoryChatHistory
    from agent_memory.integrations.middleware import MemoryMiddleware
    from agent_memory.integrations.namespaces import encode_user_id
    from agent_memory.integrations.retriever import MemoryRetriever
    from agent_memory.integrations.store import MemoryStore
    from agent_memory.integrations.tools import memory_tools

__all__ = ["MemoryChatHistory", "MemoryMiddleware", "MemoryRetriever", "MemoryStore", "encode_user_id", "memory_tools"]

# Names load on first use, so that the MCP server does not wait for LangGraph to import.
_MODULES = {
    "MemoryChatHistory": "history",
    "MemoryMiddleware": "middleware",
    "MemoryRetriever": "retriever",
    "MemoryStore": "store",
    "encode_user_id": "namespaces",
    "memory_tools": "tools",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
