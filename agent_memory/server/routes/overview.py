"""Costs and failing work across users, for the main token."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from fastapi import Depends, Query

from agent_memory.operations import overview
from agent_memory.operations.overview import Overview
from agent_memory.server.caller import ServedMemory, TokenAccess
from agent_memory.server.paging import Page, PageRequest
from agent_memory.server.problems import Refusal
from agent_memory.server.routes.users import Contains, containing
from agent_memory.server.routing import router_for

router = router_for("overview")

# Each one on a page has a record to open.
Limit = Annotated[int, Query(ge=1, le=100, description="The most items to return.")]


@dataclass(frozen=True, slots=True)
class FailingPage:
    """`next` is the `after` of the next page, or null on the last."""

    items: list[Overview]
    next: str | None


async def _main_only(access: TokenAccess) -> None:
    if not access.is_main:
        raise Refusal(403, "forbidden", "Only the main token can look across users.")


@router.get("/overview", dependencies=[Depends(_main_only)])
def list_overview(
    memory: ServedMemory, contains: Contains = "", limit: Limit = 25, offset: Annotated[int, Query(ge=0)] = 0
) -> Page[Overview]:
    """List users by id, each with their model calls and tokens by job, and their failing work."""
    ids = containing(memory.users(), contains)
    found = [overview.of(memory.user(each)._store) for each in ids[offset : offset + limit]]
    return PageRequest(limit, offset).holding(found, len(ids))


@router.get("/overview/failing", dependencies=[Depends(_main_only)])
def list_failing(memory: ServedMemory, limit: Limit = 25, after: str = "") -> FailingPage:
    """List the users and shared memories whose background work is failing."""
    found = list(islice(overview.failing(memory._store, after), limit + 1))
    return FailingPage([each for _, each in found[:limit]], found[limit - 1][0] if len(found) > limit else None)
