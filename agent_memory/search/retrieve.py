"""Stage 1: read the memories that may answer a question. No other stage touches storage or needs a lock."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from heapq import nlargest

import numpy as np

from agent_memory.index.notes import NoteTable
from agent_memory.index.reader import IndexReader
from agent_memory.index.segment import Array
from agent_memory.search import essentials, shortlist
from agent_memory.search.essentials import Essentials
from agent_memory.search.matching import Matches, Scale
from agent_memory.search.parsing import ParsedQuery, parse
from agent_memory.search.query import Query
from agent_memory.search.question import Question
from agent_memory.search.shortlist import Shortlist

SHORTLIST = 100


@dataclass(frozen=True, slots=True, eq=False)
class Shortlists:
    """The memories that compete to answer one query."""

    parsed: ParsedQuery
    scale: Scale
    messages: Shortlist
    notes: Shortlist
    linked: dict[str, float]
    """The facts that the entity graph reaches, and how strongly."""


@dataclass(frozen=True, slots=True, eq=False)
class Retrieved:
    """What one scope, such as a user, has for a question. Later stages take any number of these."""

    parts: list[Shortlists]
    """For the whole query, and then for each request within a long one. Empty if the scope has nothing."""
    essentials: Essentials
    notes: NoteTable
    shared: str | None


def retrieve(
    reader: IndexReader, query: Query, question: Question, now: datetime, places: int, budget: int | None = None
) -> Retrieved:
    """Read the candidates for so many `places`. For a context of `budget` tokens, read what is known of the user too.

    `now` is in the user's time zone.
    """
    chosen = question.filter
    messages, passing = chosen.of_messages(reader.messages), chosen.of_notes(reader.notes, reader.messages)
    messages[reader.messages.find(question.exclude)] = False
    passing[reader.notes.find([*question.exclude, *reader.notes.expired_by(now)])] = False
    notes = passing if chosen.ranks_notes else np.zeros_like(passing)
    parts = []
    for each in (query, *query.asks) if messages.any() or notes.any() else ():
        parsed = parse(each, question, now, reader)
        parts.append(_shortlists(reader, parsed, messages, notes, max(SHORTLIST, 2 * places)))
    found = partial(Retrieved, parts, notes=reader.notes, shared=reader.shared)
    if budget is None:
        return found(Essentials())
    pinned = essentials.pinned(reader, passing)
    if not parts or reader.shared:  # Nothing in a shared memory is a lasting need of the user's.
        return found(Essentials(pinned))
    main, share = parts[min(1, len(parts) - 1)], max(essentials.share(part.parsed.request) for part in parts)
    main.notes.matches.match_vectors(reader.notes.owner[reader.notes.statements["row"]])
    tables = (main.messages.matches, messages), (main.notes.matches, notes)
    return found(Essentials(pinned, essentials.lasting(reader, tables, main.scale, share, budget)))


def _shortlists(reader: IndexReader, parsed: ParsedQuery, messages: Array, notes: Array, count: int) -> Shortlists:
    """`messages` and `notes` say which of each may be returned."""
    said, noted = Matches(reader.messages, parsed), Matches(reader.notes, parsed)
    message_numbers = note_numbers = np.zeros(0, np.intp)
    cosines, linked = [], dict[str, float]()
    if parsed.question.filter.takes_messages:
        said.match_vectors()
        cosines.append(said.cosine if reader.messages.live.all() else said.cosine[reader.messages.live])
    if notes.any():
        noted.match_vectors(note_numbers := shortlist.nominate_notes(reader, noted, parsed, notes, count))
    scale = Scale.of(np.concatenate([*cosines, noted.cosine[note_numbers]]), parsed.query.unrelated_cosine)
    if len(note_numbers):
        note_numbers, linked = shortlist.of_notes(reader, noted, parsed, scale, note_numbers, count)
        reached = reader.notes.find(nlargest(count // 4, linked, key=linked.__getitem__))
        noted.match_vectors(reached)
        note_numbers = np.union1d(note_numbers, reached[notes[reached]])
    if messages.any():
        message_numbers = shortlist.of_messages(reader.messages, said, parsed, scale, messages, count)
    return Shortlists(
        parsed,
        scale,
        messages=Shortlist(said, message_numbers, reader.read_messages(message_numbers)),
        notes=Shortlist(noted, note_numbers, reader.read_notes(note_numbers)),
        linked=linked,
    )
