"""Scoring memory on an app's own cases, from the command line or from its tests."""

from agent_memory.evaluation.cases import Case, Chat
from agent_memory.evaluation.report import Figures, Report, Result
from agent_memory.evaluation.running import Calls, Evaluation

__all__ = ["Calls", "Case", "Chat", "Evaluation", "Figures", "Report", "Result"]
