"""The routes under `/api`, by subject. Each is a thin call of the library."""

from agent_memory.server.routes import (
    chat,
    documents,
    events,
    facts,
    graph,
    library,
    memories,
    messages,
    recall,
    tokens,
    transfer,
    users,
)

_SUBJECTS = (recall, messages, facts, library, documents, graph, memories, chat, events, transfer, users, tokens)
ROUTERS = [subject.router for subject in _SUBJECTS]
