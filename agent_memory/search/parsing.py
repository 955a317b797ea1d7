"""A query read against one user's memories: which of its terms are rare, whom it names, and which days."""

import re
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from functools import partial
from heapq import nlargest
from math import log

import numpy as np
from numpy.typing import NDArray

from agent_memory.embeddings.compact import Compact, evened, quantised
from agent_memory.index.building import Trait, text_of
from agent_memory.index.messages import MessageTable
from agent_memory.index.reader import IndexReader
from agent_memory.index.segment import Ints
from agent_memory.index.table import Table
from agent_memory.language.dates import Period, looking_ahead, periods
from agent_memory.language.identify import hides_its_language, other_languages
from agent_memory.language.other_dates import other_periods
from agent_memory.language.requests import Request, asks_what_the_assistant_said, in_first_person
from agent_memory.language.text import terms as split_terms
from agent_memory.records import Message
from agent_memory.records.encoded import Vector
from agent_memory.search.query import Query
from agent_memory.search.question import Question

MAX_TERMS = 32
MAX_PERIODS = 6
_DAY = 86400
_LATEST_MESSAGES, _FOREIGN_SHARE, _SAMPLE_CHARACTERS = 12, 0.4, 100
# People tell of a day for some days after it.
_TOLD_WITHIN_DAYS, _TOLD_LATER = 7, 0.6
# Embedders blur identifiers, and one trained on English cannot read other scripts: such terms must match exactly.
_IDENTIFIER = re.compile(r"(?=.*[0-9]).{4}")
_LITERAL = re.compile(rf"{_IDENTIFIER.pattern}|[^\x00-\u024f]")
_CAPITALISED = re.compile(r"\b[A-Z]\w+")
_PROPER_NOUN = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_NEAR_SPELLING = 0.7
# We know the stop words only of English, so in another language much of a match is grammar.
_KEYWORDS_OUTSIDE_ENGLISH = 0.6
_YEAR = re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True, slots=True, eq=False)
class ParsedQuery:
    """A query, with what it means among one user's memories."""

    query: Query
    question: Question
    now: datetime
    """In the user's time zone, in which dates are read and shown."""
    between_people: bool
    vector: Compact | None
    """As the index keeps its own. None while the embedder is down."""
    request: Request
    of_assistant: bool
    """Whether it asks for the assistant's words, as in "which hotel did you recommend?"."""
    previous: Ints
    """The messages of the previous conversation, if that is what it asks for."""
    periods: list[Period]
    speakers: list[int]
    """The speakers that the query asks about, if it singles any out."""
    names: frozenset[str]
    """The terms of the query that name a speaker."""
    sought: set[str]
    postings: dict[Table, dict[str, Ints]]
    """For each table, the rows that hold each term of the query."""
    terms: list[str]
    term_weights: Vector
    literal_weights: Vector
    word_vectors: Vector | None
    word_terms: list[str]
    word_weights: Vector

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.terms, self.term_weights.tolist(), strict=True))

    @property
    def looks_back(self) -> bool:
        return self.request.lookup + self.request.previous > 0.5

    def current(self, table: Table) -> Vector:
        """Return how far each record counts as a present state or a coming event. Advice must allow for those."""
        return (table.current_until > self.now.timestamp()) * np.float32(self.request.advice + self.request.general)

    def closeness(self, at: NDArray[np.float64]) -> Vector:
        """Return 1 for the times within a period that the query names, and less and less for those after it."""
        result = np.zeros(len(at), np.float32)
        for period in self.periods:
            start, end = period.seconds(self.now.tzinfo)
            near = np.flatnonzero((at >= start) & (at < end + 6 * _TOLD_WITHIN_DAYS * _DAY))
            later = _TOLD_LATER * np.exp((end - at[near]).clip(max=0) / (_TOLD_WITHIN_DAYS * _DAY))
            result[near] = np.maximum(result[near], np.where(at[near] < end, 1, later))
        return result


def _sought(query: Query) -> set[str]:
    """Return the terms that a query is plainly about: all of a few bare words, or else its proper nouns."""
    return set(split_terms(query.text if query.bare else " ".join(_PROPER_NOUN.findall(query.text))))


def _speaker_names(query: Query, messages: MessageTable, postings: dict[str, Ints]) -> dict[str, set[int]]:
    """Return the terms of a query that name speakers, each with those speakers."""
    known = messages.speakers_by_term
    if not known:
        return {}
    capitalised = split_terms(" ".join(_CAPITALISED.findall(query.text)))
    if not messages.between_people:
        # An agent called "Travel Planner" must not take the word "travel" out of every search.
        return {term: known[term] for term in capitalised if term in known}
    misspelt = {
        term: known[near]
        for term in capitalised[:MAX_TERMS]
        if not len(postings.get(term, ()))
        for near in get_close_matches(term, known, 1, _NEAR_SPELLING)
    }
    return misspelt | {term: known[term] for term in query.terms if term in known}


def _is_under_way(reader: IndexReader, query: Query, question: Question, number: int) -> bool:
    """Whether a message is in the session of the question, or is the query itself, which an app may store first."""
    session = question.session or next((message.session for message in reversed(question.recent)), None)
    message = reader.read_messages(np.array([number]))[0].record
    return isinstance(message, Message) and (message.session == session or message.content == query.text)


def _languages(query: Query, reader: IndexReader) -> tuple[str, ...]:
    """Return the languages that a query may be in. If it is too short to tell by, the user's own is one of them."""
    if not hides_its_language(query.text):
        return query.languages
    messages = reader.messages
    latest = np.flatnonzero(messages.from_user)[-_LATEST_MESSAGES:]
    foreign = latest[messages.traits[messages.first_row[latest]] & Trait.UNJUDGED.value > 0]
    if len(foreign) <= _FOREIGN_SHARE * len(latest):
        return query.languages
    said = " ".join(text_of(each.record)[:_SAMPLE_CHARACTERS] for each in reader.read_messages(foreign))
    return *other_languages(said), *query.languages


def _as_meant(
    query: Query, question: Question, now: datetime, reader: IndexReader, *, names: bool
) -> tuple[Request, list[Period], Ints]:
    """Return what a query asks for, given whom and when it names; those periods; and the previous conversation."""
    request, today, messages = query.request, now.date(), reader.messages
    if asks_what_the_assistant_said(query.text) or (names and "?" in query.text and not in_first_person(query.text)):
        request = Request(general=0, advice=0, lookup=1 - request.previous, previous=request.previous, remark=0)
    # "What shall I cook tonight?" does not ask what was said today.
    ahead = request.advice > 0.5
    languages = _languages(query, reader)
    dated = other_periods(query.text, today, languages, looks_back=request.lookup + request.previous > 0.3)
    dated = dated or periods(looking_ahead(query.text) if ahead else query.text, today)
    named_periods = [each for each in dated if not ahead or each.end <= today][:MAX_PERIODS]
    previous = np.zeros(0, np.intp)
    if request.previous > 0.5 and not named_periods and not reader.shared:
        previous = messages.previous_conversation(now.timestamp(), partial(_is_under_way, reader, query, question))
    if named_periods or (names and messages.between_people) or (request.previous > 0.5 and not len(previous)):
        # What is asked about a day or a speaker is seldom general knowledge.
        request = request._replace(lookup=request.lookup + request.previous + request.general, previous=0, general=0)
    return request, named_periods, previous


def parse(query: Query, question: Question, now: datetime, reader: IndexReader) -> ParsedQuery:
    messages, sought = reader.messages, _sought(query)
    looked_up = list({*query.terms, *sought, *(query.words.terms if query.words else ())})
    tables: list[Table] = [messages, reader.notes]
    postings = {table: dict(zip(looked_up, table.rows_with(looked_up), strict=True)) for table in tables}
    rows = sum(len(table.rows) for table in tables)

    def frequency(term: str) -> int:
        return sum(len(holding[term]) for holding in postings.values())

    def rarity(term: str) -> float:
        return log(1 + (rows + 1) / (frequency(term) + 1))

    speakers_named = _speaker_names(query, messages, postings[messages])
    names = frozenset(speakers_named)
    request, named_periods, previous = _as_meant(query, question, now, reader, names=bool(names))
    of_assistant = asks_what_the_assistant_said(query.text)
    named = set().union(*speakers_named.values())
    speakers = list(named) if len(named) == 1 else []
    if of_assistant and not named:
        speakers = list(messages.assistants)

    # A speaker's name is in the other speaker's messages ("Thanks, Mel!"), so as a keyword it points the wrong way.
    ignored = names if names != query.terms.keys() else frozenset()
    weights = {term: count * rarity(term) for term, count in query.terms.items() if term not in ignored}
    terms = nlargest(MAX_TERMS, filter(frequency, weights), key=weights.__getitem__)
    term_weights = np.array([weights[term] for term in terms], np.float32)
    blurred = _IDENTIFIER if query.multilingual else _LITERAL
    literal = [bool(blurred.match(term)) and not (named_periods and _YEAR.search(term)) for term in terms]
    literal_weights = term_weights * np.array(literal, np.float32)
    literal_weights /= max(literal_weights.sum(), log(1 + (rows + 1) / 2))
    # A term that nothing holds counts too, or one common word would be a full match.
    term_weights /= np.linalg.norm(nlargest(MAX_TERMS, weights.values())) + 1e-9
    term_weights *= _KEYWORDS_OUTSIDE_ENGLISH if query.translated else 1

    vectors, word_terms, word_weights = None, [], np.zeros(0, np.float32)
    if query.words is not None:
        spelled, counts, vectors = query.words
        rarities = np.array([0 if term in ignored else rarity(term) for term in spelled], np.float32)
        # The model gives longer vectors to the words that matter more.
        word_weights = counts * rarities * np.linalg.norm(vectors, axis=1)
        kept = np.argsort(-word_weights)[: min(MAX_TERMS, np.count_nonzero(word_weights))]
        vectors, word_terms = vectors[kept], [spelled[place] for place in kept]
        word_weights = word_weights[kept] / (word_weights[kept].sum() + np.float32(1e-9))
    return ParsedQuery(
        query=query,
        question=question,
        vector=quantised(evened(query.vector[None])) if len(query.vector) else None,
        now=now,
        between_people=messages.between_people,
        request=request,
        of_assistant=of_assistant,
        previous=previous,
        periods=named_periods,
        speakers=speakers,
        names=names,
        sought=sought,
        postings=postings,
        terms=terms,
        term_weights=term_weights,
        literal_weights=literal_weights,
        word_vectors=vectors,
        word_terms=word_terms,
        word_weights=word_weights,
    )
