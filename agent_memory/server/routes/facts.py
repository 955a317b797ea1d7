"""Facts, their history, and learning them."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime

from agent_memory import Fact, FactEntry
from agent_memory.learning.report import LearnReport
from agent_memory.records.limits import Label
from agent_memory.records.views import FactState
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


@router.get("/facts/all")
def list_all_facts(
    user: RequestedUser,
    page: Paging,
    state: FactState | None = None,
    id: Annotated[Label | None, Query(description="Only the versions of this fact.")] = None,
    contains: Annotated[str, Query(description="Words in the text, the topic or the quote, in any case.")] = "",
) -> Page[FactEntry]:
    """List current, planned, ended and withdrawn facts: the pinned ones that hold, then the latest changed first."""
    wanted, entries = contains.strip().casefold(), user.all_facts(state, versions_of=id)
    found = [e for e in entries if wanted in f"{e.text}\n{e.fact.topic or ''}\n{e.fact.quote or ''}".casefold()]
    return page.of(found[::-1] if id else sorted(found, key=_prominence, reverse=True))


def _prominence(entry: FactEntry) -> tuple[bool, datetime]:
    fact, ended = entry.fact, entry.fact.until if entry.state == "ended" else None
    return fact.pinned and entry.state in ("current", "planned"), fact.withdrawn_at or ended or fact.at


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
