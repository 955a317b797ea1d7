"""Learning facts, procedures and episodes from what users say."""

from agent_memory.core.worker import Job
from agent_memory.models import Models
from agent_memory.settings import LearningSettings


def learning_jobs(models: Models, settings: LearningSettings) -> list[Job]:
    return []
