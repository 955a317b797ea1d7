"""Searching, and the log of searches. A query travels in the body, which proxies do not log."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from fastapi import Query

from agent_memory import Context, Hit, Message, Retrieval, User
from agent_memory.records import Kind
from agent_memory.server import bodies
from agent_memory.server.caller import ReadableUser, RequestedUser, TokenAccess, may_write
from agent_memory.server.paging import Page, Paging
from agent_memory.server.routes.memories import existing
from agent_memory.server.routing import router_for
from agent_memory.server.tokens import Access

router = router_for("recall")

_EXCERPT = 500


@dataclass(frozen=True, slots=True)
class RecallCount:
    """A memory, the start of its text, and how many of the logged retrievals returned it."""

    id: str
    kind: Kind
    text: str
    count: int


def _arguments(body: bodies.Search, user: User, access: Access) -> dict[str, Any]:
    """Logging a search is a write too."""
    return {**dict(body), "store": body.store and may_write(access, user)}


@router.post("/recall")
def recall(user: ReadableUser, access: TokenAccess, body: bodies.RecallQuery) -> list[Hit]:
    """Return the best `k` memories, best first, with the signals behind each score."""
    return user.recall(**_arguments(body, user, access))


@router.post("/context")
def get_context(user: ReadableUser, access: TokenAccess, body: bodies.ContextQuery) -> Context:
    """Return memories packed into `max_tokens`, for any prompt. Each `dropped` hit has the `reason` for that."""
    asked = _arguments(body, user, access)
    asked["recent"] = [dict(message) for message in body.recent]
    return user.context(**asked)


@router.get("/retrievals")
def list_retrievals(user: RequestedUser, page: Paging) -> Page[Retrieval]:
    """List the latest searches by any process, newest first. Their queries are not kept."""
    return page.of(user.retrievals()[::-1])


@router.get("/retrievals/top")
def list_most_recalled(user: RequestedUser, limit: Annotated[int, Query(ge=1, le=100)] = 10) -> list[RecallCount]:
    """Return the memories that the latest searches returned most often."""
    counts = Counter(memory_id for retrieval in user.retrievals()[::-1] for memory_id in retrieval.hits)
    found = islice(existing(user, (memory_id for memory_id, _ in counts.most_common())), limit)
    return [
        RecallCount(m.id, m.kind, (m.content if isinstance(m, Message) else m.text)[:_EXCERPT], counts[m.id])
        for m in found
    ]
