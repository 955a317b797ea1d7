"""Where users' vector collections live. `choosing.py` picks the home, and each kind of home has a file."""

from agent_memory.storage.vector_stores.base import NoCollections, VectorStoreFactory, VectorStores
from agent_memory.storage.vector_stores.handle import OpenCollection, Passage, PresetEmbeddings, Where

__all__ = [
    "NoCollections",
    "OpenCollection",
    "Passage",
    "PresetEmbeddings",
    "VectorStoreFactory",
    "VectorStores",
    "Where",
]
