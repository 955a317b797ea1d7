"""Finding a user's conversations, and reading one from any point in it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Literal

from agent_memory.errors import InvalidInputError, NotFoundError
from agent_memory.language.excerpt import GAP
from agent_memory.records import limits
from agent_memory.records.views import Conversation, Excerpt, Transcript
from agent_memory.runtime.clock import from_micros, to_micros
from agent_memory.storage import Record
from agent_memory.storage import conversations as stored
from agent_memory.storage.conversations import Place

_SEARCHED_AT_ONCE = 200
_LINE, _LEAD = 160, 40
_CURSOR = re.compile(r"c(-?\d{1,18})_(\d{1,18})", re.ASCII)


def cursor_of(place: Place) -> str:
    return f"c{to_micros(place.at)}_{place.seq}"


def cursor_at(at: datetime) -> str:
    return cursor_of(Place(limits.utc(at, "The time"), 0))


def place_of(cursor: object) -> Place | None:
    if isinstance(cursor, str) and (parts := _CURSOR.fullmatch(cursor)):
        with suppress(OverflowError):
            return Place(from_micros(int(parts[1])), int(parts[2]))
    return None


def as_cursor(record: Record, given: str) -> str:
    """Return the cursor of the message with this id, or else the cursor that was given."""
    if message := record.messages.get([given], withdrawn_too=True).get(given):
        return cursor_of(Place(message.at, record.messages.seqs([given])[given]))
    if not place_of(given):
        raise NotFoundError("`before` is not a page's `next`, nor the id of one of this user's messages.")
    return given


def _required_place(cursor: str | None, what: str) -> Place | None:
    if (place := place_of(cursor)) is None and cursor is not None:
        raise InvalidInputError(f"`{what}` must be a cursor from an earlier page.")
    return place


def conversations(
    record: Record, contains: str, limit: int, before: str | None, session: str | None
) -> list[Conversation]:
    words = limits.text(contains, "`contains`", limits.LABEL, blank=True).casefold().split()
    limits.count(limit, "limit", limits.K)
    start, named = _required_place(before, "before"), limits.optional_label(session, "The session")
    if words:
        page = list(islice(_matching(record, words, start, named), limit))
    else:
        page = [(name, place, None) for name, place in stored.latest_first(record, start, limit, named)]
    totals = stored.totals(record, [name for name, _, _ in page])
    return [
        Conversation(
            session=name,
            messages=totals[name].messages,
            first_at=totals[name].first_at,
            last_at=place.at,
            agents=totals[name].agents,
            opening=_line(stored.opening(record, name)),
            match=match,
            cursor=cursor_of(place),
        )
        for name, place, match in page
    ]


def _matching(
    record: Record, words: Sequence[str], before: Place | None, session: str | None
) -> Iterator[tuple[str, Place, Excerpt | None]]:
    """Words are compared here, since the databases keep them as bytes, or fold their case each in its own way."""

    def holds_all(text: str) -> bool:
        folded = text.casefold()
        return all(word in folded for word in words)

    while batch := stored.latest_first(record, before, _SEARCHED_AT_ONCE, session):
        latest: dict[str, Excerpt] = {}
        for name, said in stored.said_in(record, [name for name, _ in batch]):
            if holds_all(said.text) and said.at >= latest.get(name, said).at:
                latest[name] = replace(said, text=_line(said.text, said.text.casefold().find(words[0]) - _LEAD))
        yield from ((name, place, latest.get(name)) for name, place in batch if name in latest or holds_all(name))
        before = batch[-1][1]


def _line(text: str, start: int = 0) -> str:
    start = max(0, min(start, len(text) - _LINE))
    return GAP * (start > 0) + " ".join(text[start : start + _LINE].split()) + GAP * (start + _LINE < len(text))


def transcript(
    record: Record,
    session: str | None,
    *,
    around: str | None,
    at: datetime | str | None,
    before: str | None,
    after: str | None,
    limit: int,
) -> Transcript:
    limits.optional_label(session, "The session")
    limits.count(limit, "limit", limits.K)
    if sum((around is not None or at is not None, before is not None, after is not None)) > 1:
        raise InvalidInputError("Give only one of `around` or `at`, `before` and `after`.")
    if after is not None:
        return _page(record, session, _required_place(after, "after"), limit, earlier=0)
    if around is None and at is None:
        return _page(record, session, _required_place(before, "before"), limit, earlier=limit)
    place = None if at is None else Place(limits.utc(at, "`at`"), 0)
    anchor: Literal["found", "forgotten", "missing"] | None = None
    if around is not None:
        ids = [limits.label(around, "`around`")]
        if message := record.messages.get(ids, withdrawn_too=True).get(around):
            session, place, anchor = message.session, Place(message.at, record.messages.seqs(ids)[around]), "found"
        else:
            # A tombstone does not say whose the message was, so an agent is not told of it.
            anchor = "forgotten" if not record.agent and record.buried(ids) else "missing"
    if session is None and place is None:
        return Transcript(None, (), None, None, anchor)
    return replace(_page(record, session, place, limit, earlier=None), anchor=anchor)


def _page(record: Record, session: str | None, place: Place | None, limit: int, *, earlier: int | None) -> Transcript:
    """Take up to `earlier` of the messages from before a place. With None, take half, or what the other side lacks."""
    back = stored.beside(record, session, place, (limit if earlier is None else earlier) + 1, later=False)
    on = stored.beside(record, session, place, limit - (earlier or 0) + 1, later=True) if place else []
    if earlier is None:
        earlier = min(len(back), max(limit // 2, limit - len(on)))
    shown = [*reversed(back[:earlier]), *on[: limit - earlier]]
    first, past = (shown[0][0], Place(shown[-1][0].at, shown[-1][0].seq + 1)) if shown else (place, place)
    return Transcript(
        session=session,
        messages=tuple(message for _, message in shown),
        older=cursor_of(first) if first and len(back) > earlier else None,
        newer=cursor_of(past) if past and len(on) > limit - earlier else None,
    )
