"""The routes under `/api`, by subject. Each is a thin call of the library."""

from agent_memory.server.routes import (
    chat,
    conversations,
    documents,
    events,
    facts,
    graph,
    library,
    memories,
    messages,
    overview,
    recall,
    tokens,
    transfer,
    users,
)

_SUBJECTS = (
    recall,
    messages,
    conversations,
    facts,
    library,
    documents,
    graph,
    memories,
    chat,
    events,
    transfer,
    users,
    overview,
    tokens,
)
ROUTERS = [subject.router for subject in _SUBJECTS]
