"""What was said: messages, sessions, their short-term buffers, and episodes."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import AwareDatetime

from agent_memory import Episode, Message, Removal, Session, ShortTerm
from agent_memory.operations import conversations
from agent_memory.records.limits import Label
from agent_memory.server import bodies
from agent_memory.server.caller import RequestedUser, only
from agent_memory.server.paging import DEFAULT_LIMIT, Limit, Page, Paging
from agent_memory.server.routing import router_for

router = router_for("messages")


@dataclass(frozen=True, slots=True)
class MessagePage:
    """`next` is the `before` of the page of older messages, or null on the last."""

    items: list[Message]
    next: str | None


@router.post("/messages")
def add_messages(user: RequestedUser, body: bodies.NewMessages) -> list[Message]:
    """Store messages word for word, and return those that were new."""
    messages = [dict(message) for message in body.messages]
    return user.add(messages, session=body.session, metadata=body.metadata, learn=body.learn, resent=body.resent)


@router.get("/messages")
def list_messages(
    user: RequestedUser,
    session: Label | None = None,
    limit: Limit = DEFAULT_LIMIT,
    before: Annotated[Label | None, Query(description="The `next` of an earlier page, or the id of a message.")] = None,
) -> MessagePage:
    """List messages, newest first. Neither new messages nor forgotten ones shift the later pages."""
    cursor = before and user._store.read(conversations.as_cursor, before)
    page = user.transcript(session, before=cursor, limit=limit)
    return MessagePage(list(reversed(page.messages)), page.older)


@router.get("/sessions")
def list_sessions(user: RequestedUser, page: Paging) -> Page[Session]:
    """List sessions, the most recently active first."""
    return page.of(user.sessions()[::-1])


@router.delete("/sessions", dependencies=[only("session", "dry_run")])
def forget_session(user: RequestedUser, session: Label, dry_run: bool = False) -> Removal:
    """Forget every message of a session, and what rests on them."""
    return user.forget_session(session, dry_run=dry_run)


@router.get("/short-term")
def get_short_term(user: RequestedUser, session: Label = "default") -> ShortTerm:
    """Return the summary and recent messages that the next chat would show the model."""
    return user.short_term(session)


@router.delete("/short-term", status_code=204, dependencies=[only("session")])
def clear_short_term(user: RequestedUser, session: Label = "default") -> None:
    """Start a session's buffer afresh. Its messages are kept."""
    user.clear_short_term(session)


@router.get("/episodes")
def list_episodes(
    user: RequestedUser, page: Paging, since: AwareDatetime | None = None, until: AwareDatetime | None = None
) -> Page[Episode]:
    """List the summaries of finished conversations, newest first."""
    return page.of(user.episodes(since=since, until=until)[::-1])
