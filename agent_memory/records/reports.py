"""What operations report about a user's memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Literal, TypeAlias

Progress: TypeAlias = Callable[[int, int], None]
"""Called during long work with how much is done, and the total."""


@dataclass(frozen=True, slots=True)
class Removal:
    """The ids of what was removed (with `dry_run`, would be), withdrawn or restored. `summaries` names sessions."""

    messages: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    knowledge: tuple[str, ...] = ()
    procedures: tuple[str, ...] = ()
    episodes: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    summaries: tuple[str, ...] = ()
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class FailingJob:
    """Background work whose latest attempt failed. `cause` is an error's type and HTTP status, never its message.

    `retry_at` is None once the background has given up. `flush()` still tries it.
    """

    job: str
    cause: str
    attempts: int
    failed_at: datetime
    retry_at: datetime | None

    def __str__(self) -> str:
        times = "once" if self.attempts == 1 else f"{self.attempts} times"
        then = "It will be tried again" if self.retry_at else "The background has given up"
        return f"The {self.job} job failed {times} ({self.cause}). {then}; `flush()` tries it now."


@dataclass(frozen=True, slots=True)
class Spending:
    """Model calls, failed ones included. Tokens are the provider's counts, or our own where it gives none."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Status:
    """How much a user's memory holds. `revision` changes whenever any process changes it.

    `facts` counts past versions too. `pending` messages have not been learned from; `failed` of them were tried.
    `jobs` lists the other background work that is failing, and `errors` says why, for both. Of all that a model has
    proposed, `dropped` counts what was not kept and `quoted` what was stored in the user's own words, each by reason.
    `calls` and the tokens are all that models have been asked for this user, and `spending` gives them by job.
    """

    revision: str
    messages: int
    facts: int
    knowledge: int
    procedures: int
    episodes: int
    items: int
    pending: int
    failed: int
    errors: tuple[str, ...]
    timezone: str | None
    dropped: dict[str, int] = field(hash=False)
    quoted: dict[str, int] = field(hash=False)
    jobs: tuple[FailingJob, ...]
    calls: int
    input_tokens: int
    output_tokens: int
    spending: dict[str, Spending] = field(hash=False)


@dataclass(frozen=True, slots=True)
class Session:
    columns: ClassVar = ("name", "messages", "last_at")

    name: str
    messages: int
    last_at: datetime


@dataclass(frozen=True, slots=True)
class Retrieval:
    """One `recall` or `context`, with the ids that it returned. The query is not kept: it could not be forgotten."""

    columns: ClassVar = ("at", "operation", "milliseconds", "tokens")

    at: datetime
    operation: Literal["recall", "context"]
    milliseconds: float
    hits: tuple[str, ...]
    tokens: int | None = None
    agent: str | None = None


@dataclass(frozen=True, slots=True)
class JobFailure:
    """Background work that failed. It stays queued, and is tried again."""

    job: str
    user: str | None
    error: Exception
