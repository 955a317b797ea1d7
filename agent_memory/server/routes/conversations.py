"""Conversations: finding one, reading it from any message, and what its replies were given."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime, Field, StrictBool

from agent_memory import ChatPreview, Conversation, ReplyContext, Transcript
from agent_memory.operations.conversations import cursor_at
from agent_memory.records import limits
from agent_memory.records.limits import Label
from agent_memory.server import bodies
from agent_memory.server.caller import RequestedUser
from agent_memory.server.paging import Limit
from agent_memory.server.routing import router_for

router = router_for("conversations")

Cursor = Annotated[Label | None, Query(description="A cursor from an earlier page.")]


@dataclass(frozen=True, slots=True)
class ConversationPage:
    """`next` is the `before` of the next page, or null on the last."""

    items: list[Conversation]
    next: str | None


class PreviewQuery(bodies.Body):
    text: limits.MessageText
    session: Label = "default"
    where: bodies.Where = None
    max_tokens: limits.TokenBudget | None = Field(None, description="By default, the budget that chat has.")
    store: StrictBool = Field(False, description="If true, the search is listed in the retrievals.")


@router.get("/conversations")
def list_conversations(
    user: RequestedUser,
    contains: Annotated[limits.LabelOrEmpty, Query(description="Words of the name or of one message.")] = "",
    session: Annotated[Label | None, Query(description="Only the session with exactly this name.")] = None,
    until: Annotated[AwareDatetime | None, Query(description="Only those whose last message is earlier.")] = None,
    limit: Limit = 50,
    before: Cursor = None,
) -> ConversationPage:
    """List sessions, the most recently active first, with their dates, size, agents and opening words."""
    before = before or (cursor_at(until) if until else None)
    found = user.conversations(contains, session=session, limit=limit + 1, before=before)
    return ConversationPage(found[:limit], found[limit - 1].cursor if len(found) > limit else None)


@router.get("/transcript")
def get_transcript(
    user: RequestedUser,
    session: Label | None = None,
    around: Annotated[Label | None, Query(description="The id of a message, which gives the session too.")] = None,
    at: Annotated[AwareDatetime | None, Query(description="Where to open if `around` is gone or left out.")] = None,
    before: Cursor = None,
    after: Cursor = None,
    limit: Limit = 50,
) -> Transcript:
    """Return a page of messages, oldest first: the last ones, or those around a message or beside a cursor."""
    return user.transcript(session, around=around, at=at, before=before, after=after, limit=limit)


@router.get("/reply/context")
def get_reply_context(user: RequestedUser, id: Label) -> ReplyContext:
    """Return the memories that a reply was given, or say why they are no longer known."""
    return user.context_of(id)


@router.post("/chat/preview")
def preview_chat(user: RequestedUser, body: PreviewQuery) -> ChatPreview:
    """Return what chat would show the model for this message in this session. No model is called."""
    return user.preview_chat(**dict(body))
