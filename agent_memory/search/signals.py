"""The evidence that a memory answers a query, as named numbers. `score` weighs them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agent_memory.embeddings import words
from agent_memory.index.building import Trait, text_of
from agent_memory.index.messages import MessageTable
from agent_memory.index.reader import Candidate
from agent_memory.index.segment import Ints
from agent_memory.index.table import NOBODY
from agent_memory.language.dates import periods
from agent_memory.records import Episode, Fact, Knowledge
from agent_memory.records.encoded import Vector
from agent_memory.search.matching import Scale
from agent_memory.search.parsing import ParsedQuery
from agent_memory.search.shortlist import SHORT_ANSWER_TERMS, Shortlist

Signals: TypeAlias = dict[str, NDArray[Any]]

_BEFORE, _AFTER = 6, 4
_DISTANCES = np.array([0, *range(1, _BEFORE + 1), *range(1, _AFTER + 1)], np.float32)
_LENT = 0.9
_SAME_TERM = 0.7
_VERBATIM_COSINE = 0.985
# A note was written to be recalled, so it is not judged by its length or by how new its words are.
_NOTE_NEW_TERMS = 2
_BRIEF_TERMS = 7
# Outside English the small words are terms too, and in some scripts so is each character.
_BRIEF_TERMS_OUTSIDE_ENGLISH = 40
# "What did I ask on the 3rd?" has no subject, and without stop words its grammar passes for one.
_DATE_OUTSIDE_ENGLISH = 2


def message_signals(chosen: Shortlist, parsed: ParsedQuery, scale: Scale) -> Signals:
    matches, numbers, rows, messages = chosen.matches, chosen.numbers, chosen.rows, chosen.candidates[0].messages
    window = _window(messages, numbers)
    word_matches = _word_matches(chosen, parsed)
    signals = _shared_signals(chosen, parsed, scale, word_matches)
    from_user, term_count = messages.from_user[numbers], messages.term_count[rows]
    named = messages.spoken_by(parsed.speakers, numbers)

    before = window[:, 1]
    last_rows = messages.first_row[before] + messages.passage_count[before] - 1
    follows = (before != NOBODY) & (messages.speaker[before] != messages.speaker[numbers])
    answers = follows & (messages.traits[last_rows] & Trait.ASKS.value > 0)
    asked = scale(matches.cosine[before])
    # "Rex" means nothing without "What is your dog called?", nor a hotel's name without the request for one.
    brief = (term_count <= SHORT_ANSWER_TERMS) & (messages.passage_count[before] == 1)
    borrows = (answers & brief) | (follows & named & parsed.of_assistant)
    for name, lent in (("meaning", asked), ("keywords", matches.keywords[before])):
        signals[name] = np.where(borrows, np.maximum(signals[name], _LENT * lent), signals[name])

    holds = matches.has_term[:, window]
    nearby_terms = (holds * 0.85**_DISTANCES).max(axis=2, initial=0)
    signals["nearby keywords"] = parsed.term_weights @ nearby_terms
    if word_matches is not None:
        places = np.full(len(messages) + 1, len(numbers), np.int32)
        places[numbers] = np.arange(len(numbers))
        around = np.vstack([word_matches, np.zeros_like(word_matches[:1])])[places[window]]
        # Word vectors are read only for the shortlist; of the other messages we know which terms they hold.
        for word, term in enumerate(parsed.word_terms):
            if term in parsed.terms:
                around[..., word] = np.maximum(around[..., word], _SAME_TERM * holds[parsed.terms.index(term)])
        signals["nearby words"] = np.sqrt((around * 0.95 ** _DISTANCES[:, None]).max(axis=1)) @ parsed.word_weights
    usual_terms = _BRIEF_TERMS_OUTSIDE_ENGLISH if parsed.query.translated else _BRIEF_TERMS
    unjudged = chosen.has(Trait.UNJUDGED) & from_user & ~chosen.has(Trait.ASKS)
    if len(parsed.previous):
        signals["last time"] = np.where(np.isin(numbers, parsed.previous), 1, -1)
    return signals | {
        "answers": answers * asked,
        "speaker": named,
        "other role": ~named if parsed.of_assistant and parsed.speakers else ~from_user & ~named,
        "first person": chosen.has(Trait.FIRST_PERSON) & from_user,
        "question": chosen.has(Trait.ASKS),
        "new words": np.log1p(messages.new_terms[rows]),
        "length": np.log(term_count.clip(min=usual_terms) / usual_terms),
        "unjudged": unjudged * parsed.request.advice * (not parsed.query.multilingual),
        "general request": np.full(len(numbers), parsed.request.general),
        "recent": messages.recency[numbers],
    }


def note_signals(chosen: Shortlist, parsed: ParsedQuery, scale: Scale, linked: Mapping[str, float]) -> Signals:
    """A note stands alone, so it is its own surroundings; and it is about the user in whichever person it is put.

    `linked` holds the facts that the graph reaches.
    """
    matches, numbers, notes = chosen.matches, chosen.numbers, [each.record for each in chosen.candidates]
    signals = _shared_signals(chosen, parsed, scale, _word_matches(chosen, parsed))
    signals["nearby keywords"] = parsed.term_weights @ matches.has_term[:, numbers]
    if "words" in signals:
        signals["nearby words"] = signals["words"]
    deliberate = np.array([not isinstance(note, Episode) for note in notes])
    personal = np.array([isinstance(note, Fact | Episode) for note in notes]) & (not chosen.candidates[0].shared)
    named = np.zeros(len(numbers), np.bool_)
    for name in parsed.names if parsed.speakers else ():
        named |= np.isin(numbers, matches.table.owner[parsed.postings[matches.table].get(name, [])])
    if len(parsed.previous):
        signals["last time"] = np.where([_tells_of_last_time(each, parsed) for each in chosen.candidates], 1, -1)
    return signals | {
        "speaker": named,
        "first person": deliberate,
        "note": deliberate,
        "new words": np.full(len(numbers), np.log1p(_NOTE_NEW_TERMS)),
        "graph": np.array([linked.get(note.id, 0.0) for note in notes]),
        # Reference text is stored for just such requests.
        "general request": parsed.request.general * personal,
        # The weights for advice favour lasting needs, but "Will it work abroad?" may be answered by a handbook.
        "reference": parsed.request.advice * ~personal,
    }


def _tells_of_last_time(note: Candidate, parsed: ParsedQuery) -> bool:
    if not isinstance(note.record, Episode):
        return False
    return bool(np.isin(note.messages.find(note.record.sources), parsed.previous).any())


def _shared_signals(chosen: Shortlist, parsed: ParsedQuery, scale: Scale, word_matches: Vector | None) -> Signals:
    matches, numbers, table = chosen.matches, chosen.numbers, chosen.matches.table
    signals: Signals = {
        "meaning": scale(matches.cosine[numbers]),
        "keywords": matches.keywords[numbers],
        "exact": np.maximum(matches.literal[numbers], matches.cosine[numbers] > _VERBATIM_COSINE),
        "baseline": np.ones(len(numbers)),
        "standing": table.standing[numbers] * (not chosen.candidates[0].shared),
        "current": parsed.current(table)[numbers],
    }
    if word_matches is not None:
        # The root favours a passage that has something for every word over one that has a single word exactly.
        signals["words"] = np.sqrt(word_matches) @ parsed.word_weights
    if parsed.periods:
        # When a handbook was loaded says nothing of what it is about.
        dated = [not (each.shared and isinstance(each.record, Knowledge)) for each in chosen.candidates]
        signals["date"] = parsed.closeness(table.at[numbers]) * dated
        signals["date"] *= _DATE_OUTSIDE_ENGLISH if parsed.query.translated else 1
        signals["date mentioned"] = _mentions_period(chosen, parsed)
    if outdated := chosen.candidates[0].outdated:
        signals["outdated"] = np.array([each.record.id in outdated for each in chosen.candidates])
    return signals


def _window(messages: MessageTable, numbers: Ints) -> Ints:
    """Return for each message itself, those before it and those after it, in the order of `_DISTANCES`."""
    columns = [numbers]
    for links, steps in ((messages.before, _BEFORE), (messages.after, _AFTER)):
        reached = numbers
        for _ in range(steps):
            reached = links.take(reached)
            columns.append(reached)
    return np.stack(columns, axis=1)


def _word_matches(chosen: Shortlist, parsed: ParsedQuery) -> Vector | None:
    if parsed.word_vectors is None:
        return None
    counts = chosen.matches.table.passage_count[chosen.numbers].tolist()
    details = [each.fetched.detail or b"" for each in chosen.candidates]
    stored = list(map(words.passage_bits, details, chosen.passages.tolist(), counts))
    return words.best_matches(parsed.word_vectors, stored)


def _mentions_period(chosen: Shortlist, parsed: ParsedQuery) -> NDArray[np.bool_]:
    """Find the passages that speak of the asked days, as "last Friday" does when it is said the Monday after."""
    result = np.zeros(len(chosen.numbers), np.bool_)
    records, rows = [each.record for each in chosen.candidates], chosen.rows
    for place in np.flatnonzero(chosen.has(Trait.TIME)).tolist():
        start, end = chosen.matches.table.span(rows[place])
        said_on = records[place].at.astimezone(parsed.now.tzinfo).date()
        result[place] = any(
            told.start < asked.end and asked.start < told.end and told.days <= max(7, asked.days)
            for told in periods(text_of(records[place])[start:end], said_on)
            for asked in parsed.periods
        )
    return result
