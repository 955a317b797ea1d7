"""Memories in and out of a store: export, import, backup, reindex, move and doctor."""

from agent_memory.transfer.exporting import export
from agent_memory.transfer.importing import import_from
from agent_memory.transfer.report import ImportReport, Skipped

__all__ = ["ImportReport", "Skipped", "export", "import_from"]
