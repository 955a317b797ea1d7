"""Our own export, which a person may have edited."""

import re
from collections.abc import Mapping
from dataclasses import fields as dataclass_fields
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ValidationError

from agent_memory.errors import InvalidInputError
from agent_memory.operations.messages.conversion import to_messages
from agent_memory.operations.notes import procedures
from agent_memory.operations.notes.facts import line_of
from agent_memory.operations.notes.items import address, words_of
from agent_memory.records import Episode, Fact, Item, Knowledge, Mention, Message, Procedure, limits, timeline
from agent_memory.runtime import clock
from agent_memory.storage import Stored, digest, shared_key, user_key
from agent_memory.storage.codec import KINDS, adapter
from agent_memory.transfer import layout
from agent_memory.transfer.formats.fields import identifier, keyword, listed, mapping
from agent_memory.transfer.staging import IncomingMessage, IncomingNote, IncomingSummary, Staging

_TIME_FIELD = re.compile(r"at|until|\w+_at")
_IDENTITY = {
    "fact": ("text", "key", "at"),
    "knowledge": ("text", "topic", "source"),
    "procedure": ("name", "description", "steps", "script"),
    "episode": ("text", "session", "at"),
}


class _State(BaseModel):
    order: float = float("inf")
    learned: bool = False
    in_episode: bool = False


class _Summary(BaseModel, extra="forbid"):
    session: str
    summary: str | None = None
    recent: Any = None  # A glimpse for the reader; the messages themselves are episodic.
    cleared_through: str | None = None
    through: str | None = None
    covers: str | None = None
    stale: bool = False
    agent: str | None = None


def recognises(value: Mapping[str, Any]) -> bool:
    """Say whether a record, met outside its export, is one of ours."""
    marked = not value.keys().isdisjoint(("checksum", "in_episode", "covers"))
    return marked and keyword(value.get("kind")) in layout.SECTIONS


def read_header(header: Mapping[str, Any], place: str, staging: Staging) -> str | None:
    """Return whose export it is."""
    staging.tally.formats.add(layout.FORMAT)
    if header.get("version", layout.VERSION) not in (layout.VERSION, str(layout.VERSION)):
        raise InvalidInputError(
            f"This export's `version` is not {layout.VERSION}, so it is from a newer release. Upgrade agent-memory."
        )
    if header.get("incomplete"):
        raise InvalidInputError("This export was interrupted. Export again.")
    known = {"format", "version", "user", "shared", "agent", "timezone", "forgotten", "files"}
    if unknown := header.keys() - known:
        raise InvalidInputError(f"{min(unknown)[:40]!r} is not a part of an export, or is not a list.")
    user = header.get("shared", header.get("user"))
    owner = None if user is None else limits.text(user, "The user", limits.USER_ID, blank=True)
    if staging.takes(owner, "export", place):
        staging.exported_by = owner and (shared_key if "shared" in header else user_key)(owner)
        if header.get("timezone") is not None:
            staging.timezone = limits.timezone(header["timezone"])
        for tombstone in listed(header.get("forgotten"), "`forgotten`"):
            if not (isinstance(tombstone, str) and re.fullmatch("[0-9a-f]{32}", tombstone)):
                raise InvalidInputError("`forgotten` must hold only the digests that were exported.")
            staging.tombstones.append(tombstone)
    return owner


def read(value: object, kind: str | None, owner: str | None, place: str, staging: Staging) -> None:
    """Stage one record. `kind` is what its file or list holds, for a record that does not say."""
    staging.tally.formats.add(layout.FORMAT)
    given = {"text": value} if isinstance(value, str) else dict(mapping(value, "A record"))
    kind = keyword(given.pop("kind", None) or kind)
    if kind not in layout.SECTIONS:
        raise InvalidInputError(f"`kind` must be one of: {', '.join(layout.SECTIONS)}.")
    if not staging.takes(owner, kind, place):
        return
    try:
        if kind == "message":
            incoming, order = _message(given, place, staging)
            memory_id = incoming.message.id
            staging.put(kind, incoming, owner, order)
        elif kind == "summary":
            summary = _summary(given, place)
            memory_id = digest("summary", summary.session, summary.agent or "")
            staging.put(kind, summary, owner, summary.agent is None)
        else:
            note = _note(kind, given, place, staging)
            memory_id = note.note.id
            staging.put(kind, note, owner, getattr(note.note, "version", 0) if note.exported else float("inf"))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise InvalidInputError(f"`{'.'.join(map(str, problem['loc']))}`: {problem['msg']}.") from None
    if given.get("id") or kind == "summary":
        if earlier := staging.spool.get(f"id {memory_id}"):
            raise InvalidInputError(
                f"This {kind} has the same id as the one at {earlier}. Leave the id out of a new one."
            )
        staging.spool.set(f"id {memory_id}", place)


def _refuse_unknown(given: Mapping[str, Any], known: set[str], kind: str) -> None:
    if unknown := given.keys() - known:
        raise InvalidInputError(f"A {kind} has no field {min(unknown)[:40]!r}, only: {', '.join(sorted(known))}.")


def _message(given: dict[str, Any], place: str, staging: Staging) -> tuple[IncomingMessage, float]:
    _refuse_unknown(given, {*Message.__slots__, *_State.model_fields}, "message")
    state = _State.model_validate(given)
    same = digest(*(repr(given.get(name)) for name in ("session", "role", "at", "content")))
    times = {name: staging.time(given.get(name), f"`{name}`") for name in ("at", "withdrawn_at")}
    fields = {name: value for name, value in given.items() if name not in _State.model_fields}
    made = None if given.get("id") else staging.made_id("message", same)
    message = checked_message({**fields, **times, "id": staging.own_id(made) if made else given["id"]})
    incoming = IncomingMessage(message, place, None, state.learned, state.in_episode, exported=True, common_id=made)
    return incoming, state.order


def checked_message(fields: Mapping[str, Any]) -> Message:
    try:
        return to_messages({"role": None, **fields}, "default")[-1]
    except InvalidInputError as error:
        raise type(error)(str(error).removeprefix("Message 1: ")) from None


def _summary(given: dict[str, Any], place: str) -> IncomingSummary:
    s = _Summary.model_validate(given)
    text = limits.text(s.summary or "", "The summary", limits.MESSAGE, blank=True)
    session = limits.label(s.session, "The session")
    agent = limits.optional_label(s.agent or None, "The agent")
    return IncomingSummary(session, text, s.cleared_through, s.through, s.covers, s.stale, place, agent)


def _note(kind: str, given: dict[str, Any], place: str, staging: Staging) -> IncomingNote:
    shape: Any = KINDS[kind]
    _refuse_unknown(given, {"checksum", *(field.name for field in dataclass_fields(shape))}, kind)
    checksum = identifier(given.get("checksum"), "The checksum")
    stated = _with_times(given, staging)
    if "mentions" in stated:
        stated["mentions"] = [_with_times(mapping(m, "A mention"), staging) for m in listed(stated["mentions"], "It")]
    # The later fields count only where they are given, so that the ids which the first release made still hold.
    later = [name for name in ("agent", "key", "part") if given.get(name) and name not in _IDENTITY.get(kind, ())]
    made_id = f"{kind}-{digest(*(repr(given.get(name)) for name in (*_IDENTITY.get(kind, ()), *later)))[:16]}"
    own_id = identifier(given.get("id"), "The id")
    stated["id"], stated["agent"] = own_id or staging.own_id(made_id), identifier(given.get("agent"), "The agent")
    now = clock.now()
    at = stated.get("at") or (stated.get("mentions") or [stated])[0].get("at", now)
    defaults = {"at": at, "learned_at": now, "ended_at": at, "updated_at": at, "version": 1, "session": "default"}
    note: Stored = adapter(shape).validate_python(
        defaults | ({"topic": "imported"} if kind == "knowledge" and "topic" not in given else {}) | stated
    )

    edited = layout.edited_fields(note, checksum or "") - ({"at"} - stated.keys())
    # An entry with a new id, or none, was written by hand, even if it began as a copy of another.
    exported = bool(checksum) and "id" not in edited
    if not exported:
        edited = frozenset(stated) & {*layout.EDITABLE[kind]}
    if isinstance(note, Fact):
        note, edited = _fact(note, edited, exported=exported)
    elif isinstance(note, Item):
        note, edited = _item(note, edited)
    elif isinstance(note, Knowledge):
        note = replace(note, key=note.key or None)
    _check(note)
    return IncomingNote(note, place, edited - {"id"}, exported, common_id=None if own_id else made_id)


def _with_times(given: Mapping[str, Any], staging: Staging) -> dict[str, Any]:
    """Return the fields that have a value, with their times read."""
    times = {name: staging.time(given[name], f"`{name}`") for name in given if _TIME_FIELD.fullmatch(name)}
    return {name: value for name, value in {**given, **times}.items() if value is not None and name != "checksum"}


def _fact(fact: Fact, edited: frozenset[str], *, exported: bool) -> tuple[Fact, frozenset[str]]:
    """Make the rest of a fact agree with what was edited."""
    fact = replace(fact, key=fact.key or None, topic=fact.topic or None)
    if not exported:
        line = line_of(fact.key) if fact.key else fact.id
        fact = replace(fact, line=line, superseded_by=None, mentions=(), retracted_at=fact.retracted_at or fact.until)
    elif "until" in edited and "retracted_at" not in edited:
        fact = replace(fact, retracted_at=fact.until)
    if "until" in edited:
        edited |= {"retracted_at"}
    if fact.retracted_at and fact.retracted_at < fact.at and not edited.isdisjoint({"at", "retracted_at"}):
        raise InvalidInputError("The fact ends before its start, `at`.")
    mentions = fact.mentions or (Mention(fact.at, fact.at, fact.sources),)
    fact = replace(fact, mentions=mentions, sources=timeline.sources_of(mentions), line=fact.line or fact.id)
    return fact, edited - {"until"}


def _item(item: Item, edited: frozenset[str]) -> tuple[Item, frozenset[str]]:
    if "value" in edited and "text" not in edited:
        item, edited = replace(item, text=words_of(item.value)), edited | {"text"}
    return replace(item, id=address(item.namespace, item.key, item.agent)[1]), edited


def _check(note: Stored) -> None:
    limits.optional_label(getattr(note, "topic", None), "The topic")
    limits.json_object(getattr(note, "metadata", {}), "The metadata", limits.DOCUMENT)
    for source in getattr(note, "sources", ()):
        limits.label(source, "A source")
    match note:
        case Fact():
            limits.text(note.text, "The fact", limits.FACT)
            limits.optional_label(note.key, "The key")
        case Knowledge():
            limits.text(note.text, "The text", limits.DOCUMENT)
            limits.text(note.source or "", "The source", limits.FACT, blank=True)
            limits.text(note.key or "", "The key", limits.FACT, blank=not note.key)
            if not 0 <= note.part < 10**9:
                raise InvalidInputError("`part` must be a whole number from 0 up.")
        case Procedure():
            procedures.draft_procedure(note.name, note.steps, note.script, note.description)
            limits.count(note.version, "The version", 10**9)
        case Episode():
            limits.text(note.text, "The text", limits.MESSAGE)
            limits.label(note.session, "The session")
        case Item():
            limits.json_object(note.value, "The value", limits.DOCUMENT)
    limits.text(repr(note), f"The {note.kind}", 4 * limits.DOCUMENT)
