"""Telling which of the assistant's old replies rest on reference text that has since been replaced."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from agent_memory.embeddings.compact import dots
from agent_memory.index.messages import MessageTable
from agent_memory.index.reader import Candidate
from agent_memory.index.table import NOBODY
from agent_memory.records import Episode, Knowledge, Message
from agent_memory.records.encoded import Vector
from agent_memory.search.retrieve import Retrieved
from agent_memory.search.shortlist import Shortlist

_SAME_SUBJECT = 2.5
"""On the scale of `Scale`."""


def mark_outdated_replies(scopes: Sequence[Retrieved]) -> None:
    """Set `revised_at` on each reply or episode that is older than a revised text, and is about the same thing.

    Nothing records what a reply drew on, since an app may write it with any prompt.
    """
    parts = [part for scope in scopes for part in scope.parts]
    revised = [each for part in parts for each in _revised(part.notes)]
    if not revised:
        return
    times, texts = [at for at, _ in revised], np.array([vector for _, vector in revised])
    for part in parts:
        for shortlist in (part.messages, part.notes):
            places = [place for place, each in enumerate(shortlist.candidates) if _is_the_assistants(each)]
            if not places:
                continue
            alike = part.scale(_nearness(shortlist, places, texts)) >= _SAME_SUBJECT
            for place, row in zip(places, alike, strict=True):
                candidate = shortlist.candidates[place]
                later = (times[text] for text in np.flatnonzero(row) if times[text] > candidate.record.at)
                candidate.revised_at = min(later, default=None)


def _nearness(shortlist: Shortlist, places: list[int], texts: Vector) -> Vector:
    """A reply such as "You have a month" does not name its subject, so it is as near as its question is."""
    table, rows = shortlist.matches.table, shortlist.rows[places]
    nearness = dots(table.vectors(rows), texts)
    if isinstance(table, MessageTable):
        asked = table.before[shortlist.numbers[places]]
        rows = np.where(asked == NOBODY, rows, table.first_row[asked])
        nearness = np.maximum(nearness, dots(table.vectors(rows), texts))
    return nearness


def _revised(notes: Shortlist) -> Iterator[tuple[datetime, Vector]]:
    places = [
        n for n, each in enumerate(notes.candidates) if isinstance(each.record, Knowledge) and each.record.revised
    ]
    for place, vector in zip(places, notes.matches.table.vectors(notes.rows[places]) if places else (), strict=True):
        yield notes.candidates[place].record.at, vector


def _is_the_assistants(candidate: Candidate) -> bool:
    record = candidate.record
    return isinstance(record, Episode) or (isinstance(record, Message) and record.role == "assistant")
