"""Telling which of the assistant's old replies rest on reference text that has since been replaced."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from agent_memory.embeddings.compact import dots
from agent_memory.index.reader import Candidate
from agent_memory.records import Episode, Knowledge, Message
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
    for part in parts:
        for shortlist in (part.messages, part.notes):
            places = [place for place, each in enumerate(shortlist.candidates) if _is_the_assistants(each)]
            if not places:
                continue
            vectors = shortlist.matches.table.vectors(shortlist.rows[places])
            alike = part.scale(dots(vectors, np.array([vector for _, vector in revised]))) >= _SAME_SUBJECT
            for place, row in zip(places, alike, strict=True):
                candidate = shortlist.candidates[place]
                times = (revised[text][0] for text in np.flatnonzero(row))
                candidate.revised_at = min((at for at in times if at > candidate.record.at), default=None)


def _revised(notes: Shortlist) -> Iterator[tuple[datetime, np.ndarray]]:
    places = [
        n for n, each in enumerate(notes.candidates) if isinstance(each.record, Knowledge) and each.record.revised
    ]
    for place, vector in zip(places, notes.matches.table.vectors(notes.rows[places]) if places else (), strict=True):
        yield notes.candidates[place].record.at, vector


def _is_the_assistants(candidate: Candidate) -> bool:
    record = candidate.record
    return isinstance(record, Episode) or (isinstance(record, Message) and record.role == "assistant")
