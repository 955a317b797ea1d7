"""Turning what was written into chats and cases: ids and dates are filled in, and every reference is checked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from difflib import get_close_matches
from os import PathLike
from typing import Any, Literal, TypeAlias, cast
from zoneinfo import ZoneInfo

from agent_memory.errors import InvalidInputError
from agent_memory.evaluation import files
from agent_memory.evaluation.cases import OFF_TOPIC, Case, Chat, Note
from agent_memory.evaluation.files import Place, errors_at
from agent_memory.evaluation.schema import (
    WrittenCase,
    WrittenChat,
    WrittenFact,
    WrittenKnowledge,
    WrittenMessage,
    WrittenShared,
)
from agent_memory.operations.messages.conversion import to_messages
from agent_memory.records import Message, limits
from agent_memory.runtime import clock
from agent_memory.search.filters import Filter, Filters

Source: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Iterable[Mapping[str, Any] | Chat]

_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)


def read(source: Source, now: datetime | str | None = None) -> list[Chat]:
    """Read a file, or the values that one would hold. `now` is for the chats that give no time of their own."""
    if isinstance(source, str | PathLike):
        whole, written = Place(str(source)), files.parse(limits.path(source, "The file").expanduser())
    else:
        whole = Place("The cases")
        written = files.chats_in(source if isinstance(source, Mapping) else list(source), whole)
    if not written:
        raise whole.error("There are no cases. Write a chat with `messages` and `questions`.")
    return [
        given if isinstance(given, Chat) else _chat(given, place, number, now)
        for number, (given, place) in enumerate(written, 1)
    ]


def _chat(given: object, place: Place, number: int, default_now: datetime | str | None) -> Chat:
    own: dict[str, Any] = {}
    if isinstance(given, Mapping) and "question" in given and "questions" not in given:
        # A chat with one case may hold that case's fields itself.
        WrittenChat.refuse_unknown(given, place, also=WrittenCase.model_fields)
        own = {name: value for name, value in given.items() if name not in WrittenChat.model_fields}
        given = {name: value for name, value in given.items() if name not in own}
    chat = WrittenChat.read(given, place)
    asked = [(own, place)] if own else _each(chat.questions, place / "questions")
    if not asked:
        raise place.error("This chat has no `questions`, so nothing would be checked.")
    with errors_at(place / "timezone"):
        zone = ZoneInfo(limits.timezone(chat.timezone)) if chat.timezone else UTC

    name = chat.id or f"chat-{number}"
    names = [name] if own else [f"{name}-{count}" for count in range(1, len(asked) + 1)]
    cases = [_case(each, at, case_id, chat, zone) for (each, at), case_id in zip(asked, names, strict=True)]
    said = [(WrittenMessage.read(each, at), at) for each, at in _each(chat.messages, place / "messages")]
    times = [_time(each.at, zone, at / "at") for each, at in said]
    notes, facts = list[Note](), list[Note]()
    for note, cites in _notes(chat, place, zone):
        (facts if cites else notes).append(note)
    if not (said or notes):
        raise place.error("This chat has no `messages`, `facts`, `knowledge` or `shared`, so nothing can be recalled.")

    now = _time(default_now, zone, "now")
    now = _time(chat.now, zone, place / "now") or now
    first_asked = min(filter(None, [now or clock.now(), *(case.now for case in cases)]))
    times_said = _filled(times, first_asked - _DAY)
    messages = [
        _message(*each, time, count) for count, (each, time) in enumerate(zip(said, times_said, strict=True), 1)
    ]
    dates = [*times_said, *(note.options["at"] for note in notes if "at" in note.options)]
    now = now or (max(dates) + _DAY if any(times) else first_asked)
    notes = _dated(notes, min(now, first_asked))

    ids = [*((m.id, str(at)) for m, (_, at) in zip(messages, said, strict=True)), *((n.id, n.place) for n in notes)]
    _check_evidence(ids, [(case, at) for case, (_, at) in zip(cases, asked, strict=True)])
    return Chat(name, messages, cases, now, notes, facts, chat.timezone)


def _each(entries: Sequence[object], place: Place) -> list[tuple[object, Place]]:
    return [(entry, place / number) for number, entry in enumerate(entries)]


def _time(value: object, zone: tzinfo, place: Place | str) -> datetime | None:
    """Read a date or a time, which is in the chat's zone unless it gives another."""
    if value is None:
        return None
    if isinstance(value, str | date):
        with suppress(ValueError):
            typed = datetime.fromisoformat(str(value))
            value = typed if typed.tzinfo else typed.replace(tzinfo=zone)
    try:
        limits.utc(value, "The time")
        return limits.moment(value, "The time")
    except InvalidInputError:
        raise InvalidInputError(f"{place}: A time must look like 2025-03-01 or 2025-03-01T09:30:00Z.") from None


def _filled(times: Sequence[datetime | None], end: datetime) -> list[datetime]:
    """Put each undated message just after the one before it. With no dates at all, the last is at `end`."""
    first, time = next(((place, at) for place, at in enumerate(times) if at), (len(times) - 1, end))
    time -= (first + 1) * _SECOND
    return [time := at or time + _SECOND for at in times]


def _dated(notes: Sequence[Note], end: datetime) -> list[Note]:
    """Make the undated facts true by `end`, in their order, so that the last with a key is the current one."""
    return [
        replace(note, options={"at": end - (len(notes) - count) * _SECOND, **note.options})
        if note.kind == "fact"
        else note
        for count, note in enumerate(notes)
    ]


def _message(written: WrittenMessage, place: Place, at: datetime, number: int) -> Message:
    fields = written.model_dump(exclude={"user", "assistant"}) | {"id": written.id or str(number), "at": at}
    for role in written.model_fields_set & {"user", "assistant"}:
        if len(written.model_fields_set & {"user", "assistant", "role", "content"}) > 1:
            raise place.error("A message has one `user`, one `assistant`, or a `role` and its `content`.")
        fields |= {"role": role, "content": getattr(written, role)}
    try:
        message, *more = to_messages(fields, written.session)
    except InvalidInputError as error:
        raise type(error)(f"{place}: {str(error).removeprefix('Message 1: ')}") from None
    if more:
        raise place.error("Write each tool result as a message of its own, with the role `tool`.")
    return message


def _notes(chat: WrittenChat, place: Place, zone: tzinfo) -> Iterator[tuple[Note, bool]]:
    """Yield each fact and text, and whether it cites messages."""
    owners: list[tuple[str | None, WrittenChat | WrittenShared, Place]] = [(None, chat, place)]
    for name, held in (chat.shared or {}).items():
        owners.append((name, WrittenShared.read(held, place / "shared" / name), place / "shared" / name))
    for shared, owner, where in owners:
        written: list[tuple[WrittenFact | WrittenKnowledge, Place]] = [
            *((WrittenFact.read(each, at), at) for each, at in _each(owner.facts, where / "facts")),
            *((WrittenKnowledge.read(each, at), at) for each, at in _each(owner.knowledge, where / "knowledge")),
        ]
        for note, at in written:
            options = note.model_dump(exclude={"text", "id", "agent"}, exclude_none=True)
            sources = options.pop("sources", None)
            if shared and (note.agent or sources):
                raise at.error("What is in a shared memory has no `agent` and no `sources`.")
            if "at" in options:
                options["at"] = _time(options["at"], zone, at / "at")
            kind: Literal["fact", "knowledge"] = "fact" if isinstance(note, WrittenFact) else "knowledge"
            made = Note(kind, note.text, note.id, note.agent, shared, sources or (), options, str(at))
            yield made, sources is not None


def _case(given: object, place: Place, name: str, chat: WrittenChat, zone: tzinfo) -> Case:
    written, shared = WrittenCase.read(given, place), tuple(chat.shared or ())
    filters = written.model_dump(include=set(Filters.__annotations__), exclude_none=True)
    filters |= {end: _time(filters[end], zone, place / end) for end in ("since", "until") if end in filters}
    with errors_at(place):
        limits.text(written.question, "The question", limits.QUERY)
        Filter.of(**filters)
    for each in written.shared or ():
        if each not in shared:
            raise (place / "shared").error(f"This chat has no shared memory {each!r}.{_nearest(each, shared)}")
    for barred in written.must_not:
        if wanted := [words for words in written.must if barred.casefold() in words.casefold()]:
            raise (place / "must_not").error(f"No context can hold {wanted[0]!r} and leave out {barred!r}.")
    case = Case(
        text=written.question,
        kind=written.kind,
        evidence=frozenset(written.evidence),
        must=written.must,
        must_not=written.must_not,
        tokens_at_most=written.tokens_at_most,
        answer=written.answer.strip(),
        max_tokens=chat.max_tokens if written.max_tokens is None else written.max_tokens,
        now=_time(written.now, zone, place / "now"),
        agent=written.agent,
        shared=shared if written.shared is None else written.shared,
        filters=cast(Filters, filters),
        id=written.id or name,
        place=str(place),
    )
    if not (case.checks_context or case.answer or case.kind == OFF_TOPIC):
        raise place.error(
            "This case checks nothing. Give it `must`, `must_not`, `evidence`, `tokens_at_most` or `answer`; "
            f"or `kind: {OFF_TOPIC}`, to only measure its size."
        )
    return case


def _check_evidence(ids: Iterable[tuple[str | None, str]], cases: Iterable[tuple[Case, Place]]) -> None:
    numbering = "A message with no `id` has its number in the chat, from 1."
    known: dict[str, str] = {}
    for each, where in ids:
        if each in known:
            raise InvalidInputError(f"{where}: The id {each!r} is also that of {known[each]}. {numbering}")
        if each is not None:
            known[each] = where
    for case, place in cases:
        for each in sorted(case.evidence - known.keys()):
            advice = _nearest(each, known) or f" {numbering} To look for words, use `must`."
            raise (place / "evidence").error(f"No message, fact or knowledge in this chat has the id {each!r}.{advice}")


def _nearest(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, list(known), 1, 0.8))
