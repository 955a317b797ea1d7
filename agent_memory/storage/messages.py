"""A user's messages in the record. No read gives the words of a withdrawn one, unless it is asked to."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, Select, bindparam, case, delete, func, insert, select, tuple_, update

from agent_memory.language import secrets
from agent_memory.language.secret_values import merged
from agent_memory.language.text import Span
from agent_memory.records import Message, ToolCall
from agent_memory.records.agents import COMMON, sees
from agent_memory.records.encoded import Encoded
from agent_memory.records.fingerprints import place_of, start_for, words_of
from agent_memory.records.recipes import Recipe
from agent_memory.records.reports import Session
from agent_memory.runtime import clock
from agent_memory.storage.backend import digest
from agent_memory.storage.codec import NOT_ENCODED, batches, encoding_columns, encoding_of, from_json, to_json
from agent_memory.storage.neighbours import IS_FOLLOWED, next_seqs, previous_texts
from agent_memory.storage.schema import UNLEARNED, WITHDRAWN, messages
from agent_memory.storage.segments import Fetched, Segments, ToIndex
from agent_memory.storage.state import RecordState

_REPLY_ID = re.compile(r"reply-[0-9a-f]{16}")
_c = messages.c
COLUMNS = (
    *_c["seq", "id", "role", "content", "at", "session", "name", "tool_calls", "tool_call_id", "withdrawn_at"],
    *_c["metadata", "agent"],
)
SHOWN = _c.withdrawn_at.is_(None)
_MINE = _c.owner == bindparam("key")
_BY_IDS = select(*COLUMNS).where(_MINE, _c.id.in_(bindparam("ids", expanding=True)))
_SEQS = _BY_IDS.with_only_columns(_c.id, _c.seq, _c.agent)
_AT_SEQS = _MINE, _c.seq.in_(bindparam("seqs", expanding=True))
_FETCH = select(*COLUMNS, _c.recipe, _c.marks, _c.detail).where(*_AT_SEQS)
_TO_INDEX = select(*COLUMNS, *_c["revision", "spans", "marks", "vectors", "secrets"])
_SEARCHABLE = select(_c.seq, _c.revision).where(
    _MINE, SHOWN, _c.revision.is_not(None), _c.seq.between(bindparam("first"), bindparam("last"))
)
_UNEMBEDDED = select(_c.id).where(_MINE, SHOWN, _c.revision.is_(None)).order_by(_c.seq)
_IDS_BETWEEN = select(*COLUMNS).where(_MINE, _c.id > bindparam("first"), _c.id < bindparam("last"))
_BY_ID_START = _IDS_BETWEEN.order_by(IS_FOLLOWED, _c.id.desc()).limit(bindparam("limit"))
_EMBED = update(messages).where(_MINE, _c.id == bindparam("message"))


def reply_id(question_id: str) -> str:
    """Return the id under which `chat` stores its answer to a message."""
    return f"reply-{digest(question_id)[:16]}"


def message_of(row: Row[*tuple[Any, ...]]) -> Message:
    """Return the message in a row that starts with `COLUMNS`."""
    _, message_id, role, content, at, session, name, calls, call_id, withdrawn_at, about, agent = row[:12]
    tool_calls = from_json(calls, tuple[ToolCall, ...]) if calls else ()
    metadata = from_json(about, dict[str, Any]) if about else {}
    return Message(
        message_id, role, content, at, session, name, tool_calls, call_id, withdrawn_at, metadata, agent or None
    )


class Messages:
    def __init__(self, state: RecordState) -> None:
        self._state, self._db = state, state.connection
        self._key = {"key": state.owner}
        self.segments = Segments(state, "messages")

    @property
    def _mine(self) -> ColumnElement[bool]:
        return self._state.seen(messages)

    def _conversation(self, message: Message) -> tuple[ColumnElement[bool], ...]:
        """Two agents may use one name for their sessions, and are not then in one conversation."""
        return (
            self._mine,
            _c.session == message.session,
            *([_c.agent.in_([COMMON, message.agent])] * bool(message.agent)),
        )

    def append(
        self,
        new: Sequence[Message],
        *,
        lane: str | None = None,
        learned: bool = False,
        in_episode: bool = False,
        recipes: Mapping[str, Recipe | None] | None = None,
    ) -> None:
        """Store messages whose ids are not in use, and by id the `recipes` of replies. Their vectors come later."""
        kept = {reply: to_json(recipe) if recipe else "" for reply, recipe in (recipes or {}).items()}
        state, added_at = self._state, clock.now()
        for batch in batches(new):
            rows = [
                {
                    "owner": state.owner,
                    "seq": seq,
                    "id": message.id,
                    "session": message.session,
                    "agent": message.agent or COMMON,
                    "metadata": to_json(message.metadata) if message.metadata else None,
                    "role": message.role,
                    "name": message.name,
                    "at": message.at,
                    "added_at": added_at,
                    "lane": lane,
                    "learned": learned,
                    "in_episode": in_episode,
                    "attempts": 0,
                    "withdrawn_at": message.withdrawn_at,
                    "tool_call_id": message.tool_call_id,
                    "tool_calls": to_json(message.tool_calls, tuple[ToolCall, ...]) if message.tool_calls else None,
                    "content": message.content,
                    "recipe": kept.get(message.id),
                }
                for seq, message in enumerate(batch, state.last_seq + 1)
            ]
            self._db.execute(insert(messages), rows)
            state.last_seq += len(batch)
            state.saw(min(message.at for message in batch))
            state.next_revision()

    def get(self, ids: Sequence[str], *, withdrawn_too: bool = False) -> dict[str, Message]:
        return {row.id: message_of(row) for row in self._named(_BY_IDS, ids) if withdrawn_too or not row.withdrawn_at}

    def recipe(self, message_id: str) -> Recipe | Literal[""] | None:
        """Return what is kept of a reply's context. `schema.messages` explains the two empty values."""
        kept = self._db.scalar(select(_c.recipe).where(self._mine, _c.id == message_id))
        return from_json(kept, Recipe) if kept else None if kept is None else ""

    def seqs(self, ids: Sequence[str]) -> dict[str, int]:
        return {row.id: row.seq for row in self._named(_SEQS, ids)}

    def with_id_start(self, start: str, limit: int, session: str | None = None) -> list[Message]:
        """Return messages whose ids begin so, withdrawn or not: those that end a session first, then by falling id."""
        query = _BY_ID_START if session is None else _BY_ID_START.where(_c.session == session)
        rows = self._db.execute(query, {**self._key, "first": start, "last": f"{start}~", "limit": limit})
        return [message_of(row) for row in rows if sees(self._state.view, row.agent)]

    def _named(self, query: Select[*tuple[Any, ...]], ids: Sequence[str]) -> Iterator[Row[*tuple[Any, ...]]]:
        found = (self._db.execute(query, {**self._key, "ids": batch}).all() for batch in batches(ids))
        return (row for rows in found for row in rows if sees(self._state.view, row.agent))

    def by_time(
        self, session: str | None, limit: int | None, before: Message | None, *, withdrawn_too: bool = False
    ) -> list[Message]:
        """Return the last `limit` messages that come before one, oldest first."""
        query = select(*COLUMNS).where(self._mine).order_by(_c.at.desc(), _c.seq.desc()).limit(limit)
        if not withdrawn_too:
            query = query.where(SHOWN)
        if session is not None:
            query = query.where(_c.session == session)
        if before:
            place = before.at, self.seqs([before.id])[before.id]
            query = query.where(_c.at <= before.at, tuple_(_c.at, _c.seq) < place)  # MySQL seeks only by the first.
        return [message_of(row) for row in self._db.execute(query)][::-1]

    def tail(self, session: str, after: int, limit: int, role: str | None = None) -> list[tuple[int, Message]]:
        """Return a session's last `limit` messages past the seq `after`, with their seqs, oldest first."""
        query = select(*COLUMNS).where(self._mine, SHOWN, _c.session == session, _c.seq > after)
        if role:
            query = query.where(_c.role == role)
        rows = self._db.execute(query.order_by(_c.seq.desc()).limit(limit))
        return [(row.seq, message_of(row)) for row in rows][::-1]

    def following(self, message: Message, limit: int) -> list[Message]:
        """Return the next `limit` messages of a message's session, withdrawn or not."""
        later = _c.seq > self.seqs([message.id])[message.id]
        query = select(*COLUMNS).where(*self._conversation(message), later).order_by(_c.seq).limit(limit)
        return [message_of(row) for row in self._db.execute(query)]

    def exchange(self, message: Message) -> list[str]:
        """Return the ids of the user's turn that a message belongs to, and of all that answered it."""
        seq = self.seqs([message.id])[message.id]
        session = self._conversation(message)
        turns = select(_c.seq).where(*session, _c.role == "user").limit(1)
        earlier = turns.where(_c.seq <= seq).order_by(_c.seq.desc())
        place = message.role != "user" and place_of(message.id)
        own = place and self._db.scalar(earlier.where(_c.id.startswith(start_for(place))))
        start = own or self._db.scalar(earlier) or seq
        answers = _c.role.in_(["assistant", "tool"])
        # User messages that were stored together, with no answer between them, are one request and share its answers.
        stored_at = self._db.scalar(select(_c.added_at).where(self._mine, _c.seq == start))
        past = select(_c.seq).where(*session, _c.seq > start, answers | (_c.added_at != stored_at))
        after = max(seq + 1, self._db.scalar(past.order_by(_c.seq).limit(1)) or 0)
        end = self._db.scalar(turns.where(_c.seq >= after).order_by(_c.seq)) or self._state.last_seq + 1
        ids = self._ids(*session, _c.seq >= start, _c.seq < end, answers | _c.seq.in_([start, seq]))
        # The reply to a late retry, or to one of two turns at once, does not follow its own question.
        replies = self.seqs([reply_id(ids[0])])
        if words_of(ids[0]):
            ids = self._by_place(message, ids, start, end)
        return list(dict.fromkeys([*(i for i in ids if i == message.id or not _REPLY_ID.fullmatch(i)), *replies]))

    def _by_place(self, message: Message, ids: list[str], start: int, end: int) -> list[str]:
        """Correct an exchange that the endpoint stored, where a reply's id says which words it answers."""
        session = self._conversation(message)
        asked = [words_of(i) for i in self._ids(*session, _c.role == "user", _c.seq >= start, _c.seq < end)]
        own = [i for i in ids if i == message.id or words_of(i) in asked or place_of(i) in ("", *asked)]
        for words in filter(None, asked[-1:]):
            later = self._ids(*session, _c.seq >= end, _c.id.contains(words))
            not_again = takewhile(lambda i: words_of(i) not in asked, later)
            own += [each.id for each in self.get(list(not_again), withdrawn_too=True).values() if each.role != "user"]
        return own

    def with_replies(self, message: Message) -> list[str]:
        """Return a message's id, and those of what was said in answer to it or to the tools that it called."""
        if message.role == "system" or (message.role == "assistant" and not message.tool_calls):
            return [message.id]
        ids = self.exchange(message)
        return ids[ids.index(message.id) :]

    def withdrawn(self) -> list[Message]:
        rows = self._db.execute(select(*COLUMNS).where(self._mine, WITHDRAWN))
        return [message_of(row) for row in sorted(rows, key=lambda row: row.seq)]

    def withdrawn_ids(self) -> set[str]:
        return set(self._db.scalars(select(_c.id).where(self._mine, WITHDRAWN)))

    def set_withdrawn(self, ids: Sequence[str], at: datetime | None) -> None:
        self._keep_secrets_after(seqs := list(self.seqs(ids).values()))
        self.segments.touch((seq, 1) for seq in seqs)
        for batch in batches(ids):
            self._db.execute(update(messages).where(self._mine, _c.id.in_(batch)).values(withdrawn_at=at))

    def latest(self, session: str, role: str | None = None) -> Message | None:
        """Return a session's last message, withdrawn or not."""
        query = select(*COLUMNS).where(self._mine, _c.session == session, *([_c.role == role] if role else []))
        row = self._db.execute(query.order_by(_c.seq.desc()).limit(1)).first()
        return message_of(row) if row else None

    def ids(self, *, up_to: datetime | None = None, **equal_to: str) -> list[str]:
        conditions = (_c[name] == value for name, value in equal_to.items())
        return self._ids(self._mine, *conditions, *([_c.at <= up_to] if up_to else []))

    def _ids(self, *conditions: ColumnElement[bool]) -> list[str]:
        return list(self._db.scalars(select(_c.id).where(*conditions).order_by(_c.seq)))

    def sessions(self) -> list[Session]:
        query = select(_c.session, func.count(), func.max(_c.at)).where(self._mine).group_by(_c.session)
        return sorted((Session(*row) for row in self._db.execute(query)), key=lambda session: session.last_at)

    def count(self) -> int:
        return self._db.scalar(select(func.count()).where(self._mine)) or 0

    def unlearned(self) -> tuple[int, int, tuple[str, ...]]:
        """Return how many messages wait to be learned from, how many of those failed, and some of the errors."""
        waiting = select(func.count()).where(self._mine, UNLEARNED)
        errors = select(_c.error).where(self._mine, UNLEARNED, _c.attempts > 0, _c.error.is_not(None))
        failed = self._db.scalar(waiting.where(_c.attempts > 0)) or 0
        return (
            self._db.scalar(waiting) or 0,
            failed,
            tuple(self._db.scalars(errors.distinct().limit(5)) if failed else ()),
        )

    def oldest(self) -> datetime | None:
        at: datetime | None = self._db.scalar(select(func.min(_c.at)).where(self._mine))
        return at

    def delete(self, ids: Sequence[str]) -> None:
        self._keep_secrets_after(seqs := list(self.seqs(ids).values()))
        self.segments.discard(seqs)
        for batch in batches(ids):
            self._db.execute(delete(messages).where(self._mine, _c.id.in_(batch)))
        if ids:
            self._state.start_epoch()

    def _keep_secrets_after(self, seqs: Sequence[int]) -> None:
        """These messages are about to go or come back, and one may be all that shows the next to be a secret.

        So each next message stores its secrets, and is indexed again with the one that will then come before it.
        """
        following = {seq for batch in batches(seqs) for seq in next_seqs(self._db, self._state.owner, batch).values()}
        texts = select(*_c["seq", "content", "secrets"])
        for row, found in list(self._with_secrets(texts, sorted(following - {None, *seqs}))):
            revision = case((_c.revision.is_not(None), self._state.next_revision()))
            kept = update(messages).where(self._mine, _c.seq == row.seq)
            self._db.execute(kept.values(secrets=json.dumps(found), revision=revision))
            self.segments.touch([(row.seq, 1)])

    def _with_secrets(
        self, query: Select[*tuple[Any, ...]], seqs: Sequence[int]
    ) -> Iterator[tuple[Row[*tuple[Any, ...]], list[Span]]]:
        for batch in batches(seqs):
            previous = previous_texts(self._db, self._state.owner, batch)
            for row in self._db.execute(query.where(*_AT_SEQS), {**self._key, "seqs": batch}).all():
                kept = [(start, end) for start, end in json.loads(row.secrets or "[]")]
                yield row, merged([*kept, *secrets.stated_at(row.content, previous[row.seq] or "")])

    def reopen_episode(self, ids: Sequence[str]) -> None:
        for batch in batches(ids):
            self._db.execute(update(messages).where(self._mine, _c.id.in_(batch)).values(in_episode=False))

    def unembedded(self) -> list[str]:
        return list(self._db.scalars(_UNEMBEDDED, self._key))

    def set_vectors(self, encoded: Sequence[tuple[Message, Encoded]]) -> None:
        """Store vectors, but not for a message that has gone, or that has them by now."""
        now = self.get([message.id for message, _ in encoded])
        if fresh := [(message, vectors) for message, vectors in encoded if _same_words(now.get(message.id), message)]:
            revision = self._state.next_revision()
            rows = [{**self._key, "message": m.id, "revision": revision, **encoding_columns(e)} for m, e in fresh]
            self._db.execute(_EMBED.where(_c.revision.is_(None)), rows)
            seqs = self.seqs([message.id for message, _ in fresh])
            self.segments.touch((seqs[message.id], len(vectors.spans)) for message, vectors in fresh)

    def clear_vectors(self) -> None:
        self._db.execute(update(messages).where(self._mine).values(revision=None, **NOT_ENCODED))
        self.segments.discard()

    def searchable(self, first: int, last: int) -> Sequence[Sequence[int]]:
        """Return the seq and revision of each message between two seqs that has vectors and is not withdrawn."""
        return self._db.execute(_SEARCHABLE, {**self._key, "first": first, "last": last}).all()

    def to_index(self, seqs: Sequence[int]) -> Iterator[ToIndex[Message]]:
        for row, found in self._with_secrets(_TO_INDEX, seqs):
            yield ToIndex(row.seq, row.revision, message_of(row), encoding_of(row), found)

    def fetch(self, seqs: Sequence[int]) -> dict[int, Fetched]:
        found = (self._db.execute(_FETCH, {**self._key, "seqs": batch}).all() for batch in batches(seqs))
        return {
            row[0]: Fetched(message_of(row), row[-2], row[-1], _references(row[-3])) for rows in found for row in rows
        }


def _references(recipe: str | None) -> tuple[tuple[str | None, str], ...]:
    if not recipe:
        return ()
    notes = (each for each in from_json(recipe, Recipe).shown if each.kind != "message")
    return tuple((each.shared, each.id) for each in notes if each.shared or each.kind == "knowledge")


def _same_words(stored: Message | None, embedded: Message) -> bool:
    return stored is not None and (stored.content, stored.name) == (embedded.content, embedded.name)
