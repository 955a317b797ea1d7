"""Running a search: retrieve while the user is locked, and then score, rerank and pack."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple

from agent_memory.errors import AgentMemoryError, EmbeddingError, StorageError
from agent_memory.index.reader import IndexReader
from agent_memory.index.search_index import SearchIndex
from agent_memory.operations import UserStore, vectors
from agent_memory.records import Context, Fact, Hit, Kind, Message
from agent_memory.records.agents import View
from agent_memory.records.encoded import Vector
from agent_memory.records.reports import Retrieval
from agent_memory.runtime import clock
from agent_memory.search.filters import Filter
from agent_memory.search.hits import Scored, distinct
from agent_memory.search.pack import pack
from agent_memory.search.query import Query, read_query
from agent_memory.search.question import Question
from agent_memory.search.rerank import rerank
from agent_memory.search.retrieve import Retrieved, retrieve
from agent_memory.search.score import score
from agent_memory.storage import INDEX, SHORTLY, VECTORS, Record
from agent_memory.storage.record import KEPT_RETRIEVALS
from agent_memory.storage.schedule import OPEN, RETRIEVALS
from agent_memory.storage.vector_stores import Where

log = logging.getLogger("agent_memory")

_TOKENS_PER_HIT = 20
_LONGEST_UNSAVED = timedelta(minutes=1)


class Search(NamedTuple):
    """A search whose first stage is done."""

    query: Query
    now: datetime
    scopes: list[Retrieved]
    """The user's candidates, and then those of each shared memory."""
    log: list[Retrieval]


def recall(user: UserStore, asked: Question, k: int, min_score: float = 0.0, *, reranked: bool = True) -> list[Hit]:
    """Return the best `k` memories."""
    started = time.perf_counter()
    try:
        query = user.store.query(asked.text, asked.recent)
    except EmbeddingError as error:
        raise EmbeddingError(f"{error} The query could not be embedded, so nothing was searched.") from error
    search = begin(user, query, asked, k)
    shortlists = (part.notes.candidates for scope in search.scopes for part in scope.parts)
    with_facts = any(isinstance(note.record, Fact) for notes in shortlists for note in notes)
    best = distinct(_ranked(user, search) if reranked else score(search.scopes), k, with_facts=with_facts)
    hits = [hit for item in best if (hit := item.hit()).score >= min_score]
    if asked.logged:
        _log(user, search, "recall", hits, None, started)
    return hits


def look_up(user: UserStore, text: str, kinds: Iterable[Kind], k: int) -> list[Hit]:
    """As `recall`, for the library's own use: neither logged nor reranked."""
    return recall(user, Question(text, filter=Filter(frozenset(kinds)), logged=False), k, reranked=False)


def context(user: UserStore, asked: Question, max_tokens: int, k: int | None = None) -> Context:
    started = time.perf_counter()
    try:
        query = user.store.query(asked.text, asked.recent)
    except EmbeddingError:
        log.warning("The embedder failed, so this context was found by keywords alone.")
        query = read_query(None, asked.text, asked.recent)
    search = begin(user, query, asked, max_tokens // _TOKENS_PER_HIT if k is None else k, max_tokens)
    packed = pack(search.scopes, _ranked(user, search), search.now, max_tokens, k)
    if asked.logged:
        _log(user, search, "context", packed.hits, packed.tokens, started)
    degraded = not len(query.vector)
    recipe = packed.recipe and packed.recipe._replace(degraded=degraded, owner=user.key)
    return replace(packed, degraded=degraded, recipe=recipe)


def begin(user: UserStore, query: Query, asked: Question, places: int, budget: int | None = None) -> Search:
    """Retrieve the candidates of a user, and then of each of their shared memories. One is locked at a time."""
    search = _begin_one(user.alone(None), user.view, query, asked, places, budget)
    for shared in user.shared_stores():
        in_users_zone = replace(asked, now=search.now)
        search.scopes.extend(_begin_one(shared, None, query, in_users_zone, places, budget, guest=True).scopes)
    return search


def _begin_one(
    whole: UserStore, view: View, query: Query, asked: Question, places: int, budget: int | None, *, guest: bool = False
) -> Search:
    """First embed what a failure or a reply left without vectors, unless it is much, and the searcher a `guest`."""

    def attempt(record: Record, *, catch_up: bool) -> Search | list[Message]:
        with whole.index(record) as index:
            if catch_up and (waiting := _unembedded(record, index, asked, guest=guest)) is not None:
                return waiting
            now = asked.now or clock.now()
            now = now.astimezone(record.state.zone if record.state.timezone and not guest else now.tzinfo)
            reader = IndexReader(index, record, partial(_nearest, whole, record, index), view)
            if index.unsaved:
                record.scheduled[INDEX] = clock.now()
            return Search(query, now, [retrieve(reader, query, asked, now, places, budget)], index.retrievals)

    found = whole.read(attempt, catch_up=bool(len(query.vector)))
    while not isinstance(found, Search):
        _catch_up(whole, found)
        found = whole.read(attempt, catch_up=False)
    return found


def _ranked(user: UserStore, search: Search) -> Iterator[Scored]:
    best_first = score(search.scopes)
    return rerank(best_first, search.query.text, user.store.reranker) if user.store.reranker else best_first


def _unembedded(record: Record, index: SearchIndex, asked: Question, *, guest: bool) -> list[Message] | None:
    """Return None if there is nothing to embed first, or else the messages without vectors, if they are few."""
    if index.embedded_at == record.state.revision:
        return None
    messages, notes = record.messages.unembedded(), record.notes.unembedded(limit=vectors.FEW + 1)
    if not (messages or notes):
        index.embedded_at = record.state.revision
    if (not notes and asked.exclude.issuperset(messages)) or (guest and len(messages) + len(notes) > vectors.FEW):
        return None
    return [] if notes or len(messages) > vectors.FEW else list(record.messages.get(messages).values())


def _catch_up(user: UserStore, few: Sequence[Message]) -> None:
    """Embed these messages, or else all that lacks vectors. A bulk add under way is not waited for."""
    try:
        if few:
            vectors.embed_again(user, few)
            return
        with user.claim(VECTORS, wait=0.25) as claimed:
            if claimed:
                vectors.embed_missing(user)
    except AgentMemoryError as error:
        log.warning("Some memories have no vectors yet, and are not searched (%s).", type(error).__name__)


def _nearest(
    user: UserStore, record: Record, index: SearchIndex, vector: Vector, k: int, where: Where
) -> list[str] | None:
    """Ask the user's vector collection, or have the background open it for the next search."""
    stores, collection = user.store.vector_stores, user.collection(record)
    if not (fingerprint := index.read_notes(record).fingerprint):
        return None
    try:
        if collection.is_open(fingerprint):
            return collection.search(vector, k, where)
    except StorageError:
        log.warning("The vector collection failed, so searches use the record's own vectors for now.")
        if not stores.disposable:
            stores.rest()
    if stores.can_open_another():
        record.scheduled[OPEN] = clock.now() + SHORTLY
    return None


def _log(
    user: UserStore,
    search: Search,
    operation: Literal["recall", "context"],
    hits: Sequence[Hit],
    tokens: int | None,
    started: float,
) -> None:
    now, milliseconds = clock.now(), 1000 * (time.perf_counter() - started)
    # The log is also read through handles that were not given the same shared memories.
    own = tuple(hit.id for hit in hits[:100] if hit.shared is None)
    search.log.append(Retrieval(now, operation, milliseconds, own, tokens, user.agent))
    del search.log[:-KEPT_RETRIEVALS]
    # Only this process is told, so that a search writes nothing. With more users, each is saved less often.
    delay = SHORTLY * (1 + len(user.store.indexes) // 10)
    user.store.database.on_use(user.key, {RETRIEVALS: now + min(delay, _LONGEST_UNSAVED)})


def save_retrievals(record: Record, user: UserStore) -> None:
    with user.index(record) as index:
        if record.exists and (new := index.retrievals[:]):
            record.log_retrievals(new)
            del index.retrievals[: len(new)]
