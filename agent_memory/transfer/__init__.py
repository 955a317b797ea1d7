"""Memories in and out of a store: export, import, backup, reindex, move and doctor."""

from agent_memory.transfer.copying import MoveReport, move, move_back
from agent_memory.transfer.doctor import Diagnosis, Finding
from agent_memory.transfer.reindex import ReindexReport, reindex
from agent_memory.transfer.report import ImportReport, Skipped

__all__ = [
    "Diagnosis",
    "Finding",
    "ImportReport",
    "MoveReport",
    "ReindexReport",
    "Skipped",
    "move",
    "move_back",
    "reindex",
]
