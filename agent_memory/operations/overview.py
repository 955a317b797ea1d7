"""Costs and failing work across users. Only the users on a page are read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from agent_memory.errors import StorageError
from agent_memory.operations import Store, UserStore
from agent_memory.records.reports import FailingJob, Spending
from agent_memory.storage import Record, is_shared, spending
from agent_memory.storage.schedule import FAILING


@dataclass(frozen=True, slots=True)
class Overview:
    """A user's or shared memory's costs by job, and failing work. `failed` counts messages that learning failed on.

    If their record cannot be read, `errors` says so.
    """

    name: str
    is_shared: bool
    total: Spending = field(default_factory=Spending)
    spending: dict[str, Spending] = field(default_factory=dict, hash=False)
    jobs: tuple[FailingJob, ...] = ()
    failed: int = 0
    errors: tuple[str, ...] = ()


def of(user: UserStore) -> Overview:
    try:
        return user.read(_overview, user)
    except StorageError as error:  # One damaged record must not hide the others.
        return Overview(user.user_id or user.key, is_shared(user.key), errors=(str(error),))


def _overview(record: Record, user: UserStore) -> Overview:
    spent, jobs = spending.by_job(record), user.failing(record)
    _, failed, errors = record.messages.unlearned()
    return Overview(
        name=user.user_id or record.state.user_id,
        is_shared=is_shared(user.key),
        total=spending.total(spent),
        spending=spent,
        jobs=jobs,
        failed=failed,
        errors=(*errors, *dict.fromkeys(map(str, jobs))),
    )


def failing(store: Store, after: str = "") -> Iterator[tuple[str, Overview]]:
    """Yield those whose background work is failing, in the order of their keys, from the one `after` a key."""
    marked = {*store.backend.due(FAILING, None), *(key for _, key in store.unsaved_failures.copy())}
    for key in sorted(key for key in marked if key > after):
        user = UserStore(store, key)
        if (found := of(user)).errors or found.failed:
            yield key, found
        elif not store.read_only:
            user.update(_unmark_if_mended, user)


def _unmark_if_mended(record: Record, user: UserStore) -> None:
    if not (user.failing(record) or record.messages.unlearned()[1]):
        record.reschedule(FAILING, None)
