"""The record (SQLite, PostgreSQL or MySQL), and the vector collections that are derived from it."""

from agent_memory.storage.backend import digest, is_shared, shared_key, user_key
from agent_memory.storage.codec import Stored, batches
from agent_memory.storage.failures import Failed
from agent_memory.storage.queue import Queue
from agent_memory.storage.record import Record, Summary
from agent_memory.storage.schedule import EPISODES, INDEX, LEARN, NEVER, PURGE, SCRUB, SHORTLY, SUMMARY, VECTORS

__all__ = ["Failed", "Queue", "Record", "Stored", "Summary", "batches", "digest", "is_shared", "shared_key", "user_key"]
__all__ += ["EPISODES", "INDEX", "LEARN", "NEVER", "PURGE", "SCRUB", "SHORTLY", "SUMMARY", "VECTORS"]  # The schedule.
