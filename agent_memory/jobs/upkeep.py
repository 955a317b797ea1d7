"""The background jobs that need no model."""

import logging
from datetime import datetime
from functools import partial

from agent_memory.errors import AgentMemoryError
from agent_memory.operations import Store, UserStore, vectors
from agent_memory.runtime import clock
from agent_memory.storage import PURGE, SCRUB, VECTORS, Record, collection
from agent_memory.storage.collection import UNSECURED

log = logging.getLogger("agent_memory")


class Vectors:
    name, eager, uses_model = VECTORS, True, False

    def run(self, user: UserStore, *, force: bool) -> Exception | None:
        try:
            vectors.embed_missing(user, retry=force)
        except vectors.RefusedTextError as error:
            return error
        return None

    def next_due(self, user: UserStore, record: Record) -> datetime | None:
        return vectors.next_due(record)


class Purge:
    name, eager, uses_model = PURGE, False, False

    def run(self, user: UserStore, *, force: bool) -> None:
        """Every use of a record purges it, and the worker uses it to ask for `next_due`."""

    def next_due(self, user: UserStore, record: Record) -> datetime | None:
        return user.next_purge(record)


def adopt_max_age(store: Store) -> None:
    """Schedule a purge for every user when the maximum age is new, so that idle users' data expires too."""
    if store.max_age and store.max_age != store.recorded_max_age():
        for key in store.database.listed_keys():
            store.database.schedule(key, PURGE, clock.now())
        store.backend.update_settings({"max_age": str(store.max_age.total_seconds())}, overwrite=True)


class Scrubbing:
    name, eager, uses_model = SCRUB, True, False

    def run(self, user: UserStore, *, force: bool) -> None:
        user.update(Record.finish_scrubbing)

    def next_due(self, user: UserStore, record: Record) -> datetime | None:
        return clock.now() if record.state.unscrubbed else None


def finish_removals(store: Store) -> None:
    """Finish what a killed process or a full disk left undone. What still fails stays with the background."""
    for key in {*store.backend.due(SCRUB, None), *store.backend.due(UNSECURED, None)}:
        try:
            drop = partial(collection.drop, store.vector_stores, key, store.embeddings, set(), used=False)
            store.database.settle(key, UNSECURED, drop)  # A living process takes its mark away before it unlocks.
            store.database.run(key, _finish_scrubbing)
        except AgentMemoryError as error:
            log.warning("An earlier removal could not be finished yet (%s).", type(error).__name__)


def _finish_scrubbing(record: Record) -> None:
    record.finish_scrubbing()
    record.reschedule(SCRUB, None)
