"""Facts, their history, and learning them."""

from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime

from agent_memory import Fact
from agent_memory.learning.report import LearnReport
from agent_memory.records.limits import Label
from agent_memory.server import bodies
from agent_memory.server.caller import ReadableUser, RequestedUser
from agent_memory.server.paging import Page, Paging
from agent_memory.server.routing import router_for

router = router_for("facts")


@router.post("/facts")
def remember(user: RequestedUser, body: bodies.NewFact) -> Fact:
    """Store a fact."""
    return user.remember(**dict(body))


@router.get("/facts")
def list_facts(
    user: ReadableUser,
    page: Paging,
    as_of: AwareDatetime | None = None,
    contains: Annotated[str, Query(description="Words in the text or the topic, in any case.")] = "",
) -> Page[Fact]:
    """List the current facts, or those that were true at `as_of`: the pinned ones, then the newest first."""
    wanted = contains.casefold()
    found = [fact for fact in user.facts(as_of=as_of) if wanted in f"{fact.text}\n{fact.topic or ''}".casefold()]
    return page.of(sorted(found, key=lambda fact: (fact.pinned, fact.at), reverse=True))


@router.get("/facts/history")
def get_fact_history(user: ReadableUser, id: Label) -> list[Fact]:
    """Return every version of a fact, oldest first."""
    return user.history(id)


@router.post("/facts/pin")
def pin_fact(user: RequestedUser, body: bodies.Pin) -> Fact:
    """Put a fact in every context, or with `pinned` false, stop doing so."""
    return user.pin(body.id, body.pinned)


@router.post("/facts/correct")
def correct_fact(user: RequestedUser, body: bodies.Correction) -> Fact:
    """Supersede a fact with new words."""
    return user.correct(body.id, body.text)


@router.post("/facts/retract")
def retract_fact(user: RequestedUser, body: bodies.MemoryId) -> Fact:
    """Mark a fact as no longer true. It stays in the history."""
    return user.retract(body.id)


@router.post("/learn")
def learn(user: RequestedUser) -> LearnReport:
    """Have the model extract facts and episodes from the messages not yet learned from."""
    return user.learn()
