"""Telling which of the assistant's old replies rest on reference text that has since been replaced or removed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np

from agent_memory.embeddings.compact import dots
from agent_memory.index.building import text_of
from agent_memory.index.messages import MessageTable
from agent_memory.index.notes import NoteTable
from agent_memory.index.reader import Candidate
from agent_memory.index.segment import Array, hashed, hashes
from agent_memory.index.table import NOBODY
from agent_memory.language.text import terms
from agent_memory.records import Episode, Knowledge, Message
from agent_memory.records.encoded import Vector
from agent_memory.search.retrieve import Retrieved, Shortlists
from agent_memory.search.shortlist import Shortlist

# On the scale of `Scale`.
_SAME_SUBJECT, _ANSWERS = 2.5, 2.0


class _Revision(NamedTuple):
    at: datetime
    vector: Vector
    answers: bool
    """Whether it is the clear answer to the query, so that a reply which that query finds is on its subject."""


def mark_outdated_replies(scopes: Sequence[Retrieved]) -> None:
    """Set `revised_at` on each reply that was written with such text, or else is older than one on its subject."""
    tables = {scope.shared: scope.notes for scope in scopes}
    revisions = [each for scope in scopes for part in scope.parts for each in _revisions(part, scope.notes)]
    for part in (part for scope in scopes for part in scope.parts):
        for shortlist in (part.messages, part.notes) if revisions else ():
            _mark_by_subject(shortlist, part, revisions)
        if outdated := {each.number: each for each in _written_with_what_is_gone(part.messages.candidates, tables)}:
            _mark_with_echoes(outdated.values(), part, revisions)


def _mark_with_echoes(replies: Iterable[Candidate], part: Shortlists, revisions: Sequence[_Revision]) -> None:
    """Mark outdated replies, and the episodes and later replies that took their words from one."""
    said = {each.number: each for each in part.messages.candidates}
    answers = [each for each in said.values() if isinstance(each.record, Message) and each.record.role == "assistant"]
    episodes = [(each, each.record.sources) for each in part.notes.candidates if isinstance(each.record, Episode)]
    words = cache(lambda text: frozenset(terms(text)))
    for reply in replies:
        replaced = min((each.at for each in revisions if each.at > reply.record.at), default=None)
        reply.revised_at = replaced or part.parsed.now
        question = said.get(int(reply.messages.before[reply.number]))
        told = words(text_of(reply.record)) - words(text_of(question.record) if question else "")
        echoes = [
            each
            for each, sources in episodes
            if reply.record.id in sources and len(told & words(text_of(each.record))) > 1
        ]
        if replaced and (figures := set(filter(str.isdigit, told))):
            # Any two replies in a session share words, so it takes a figure too.
            for each in (each for each in answers if _follows(each, reply) and each.record.at < replaced):
                if len(shared := told & words(text_of(each.record))) > 1 and shared & figures:
                    echoes.append(each)
        for echo in echoes:
            echo.revised_at = echo.revised_at or reply.revised_at


def _follows(later: Candidate, reply: Candidate) -> bool:
    conversation = reply.messages.conversation
    return bool(conversation[later.number] == conversation[reply.number]) and later.record.at > reply.record.at


def _written_with_what_is_gone(
    said: Sequence[Candidate], tables: Mapping[str | None, NoteTable]
) -> Iterator[Candidate]:
    replies = [each for each in said if each.fetched.references]
    for shared, table in tables.items() if replies else ():
        used = [(reply, text) for reply in replies for scope, text in reply.fetched.references if scope == shared]
        found = table.find_hashed(hashes(text for _, text in used))
        current = set(table.memories["id"][found[table.live[found]]].tolist())
        yield from (reply for reply, text in used if hashed(text) not in current)


def _revisions(part: Shortlists, table: NoteTable) -> Iterator[_Revision]:
    notes = part.notes
    if places := [place for place, each in enumerate(notes.candidates) if _is_revision(each, table)]:
        meaning = part.scale(notes.matches.cosine[notes.numbers])
        for place, vector in zip(places, table.vectors(notes.rows[places]), strict=True):
            yield _Revision(notes.candidates[place].record.at, vector, meaning[place] >= max(_ANSWERS, meaning.max()))


def _is_revision(note: Candidate, table: NoteTable) -> bool:
    if isinstance(note.record, Knowledge):
        return note.record.revised
    return bool(note.shared) and note.record.id in table.revised


def _mark_by_subject(shortlist: Shortlist, part: Shortlists, revisions: Sequence[_Revision]) -> None:
    if not (places := [place for place, each in enumerate(shortlist.candidates) if _is_unexplained(each)]):
        return
    alike = part.scale(_nearness(shortlist, places, np.array([each.vector for each in revisions]))) >= _SAME_SUBJECT
    for place, row in zip(places, alike | [each.answers for each in revisions], strict=True):
        candidate = shortlist.candidates[place]
        times = (revisions[each].at for each in np.flatnonzero(row).tolist())
        candidate.revised_at = min((at for at in times if at > candidate.record.at), default=None)


def _is_unexplained(candidate: Candidate) -> bool:
    """Whether it is in the assistant's words, and nothing tells what those drew on."""
    record = candidate.record
    if isinstance(record, Message):
        return record.role == "assistant" and not candidate.fetched.references
    return isinstance(record, Episode)


def _nearness(shortlist: Shortlist, places: list[int], texts: Vector) -> Array:
    """A reply such as "You have a month" does not name its subject, so it is as near as its question is."""
    table, rows = shortlist.matches.table, shortlist.rows[places]
    nearness = dots(table.vectors(rows), texts)
    if isinstance(table, MessageTable):
        asked = table.before[shortlist.numbers[places]]
        rows = np.where(asked == NOBODY, rows, table.first_row[asked])
        nearness = np.maximum(nearness, dots(table.vectors(rows), texts))
    return nearness
