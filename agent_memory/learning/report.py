"""What a round of learning did, and what it cost."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from agent_memory.errors import ModelError
from agent_memory.records import Episode, Fact, Procedure

Reason: TypeAlias = Literal[
    "no quote",
    "someone else's",
    "question",
    "no statement",
    "secret",
    "unrelated",
    "unknown fact",
    "not asked",
    "unsupported",
    "outdated",
]
Doubt: TypeAlias = Literal["name", "number", "negation", "subject", "assistant's words", "unsupported", "no statement"]


@dataclass(frozen=True, slots=True)
class Dropped:
    """Something that the model proposed and we did not keep. Secrets in `text` are masked."""

    text: str
    reason: Reason
    kind: Literal["fact", "procedure", "replacement"] = "fact"


@dataclass(frozen=True, slots=True)
class Quoted:
    """A fact that was stored in the user's own words, the `quote`, because the model's `text` failed a check."""

    text: str
    quote: str
    reason: Doubt


@dataclass(frozen=True, slots=True)
class Failure:
    """Why some work failed. Its `messages` stay queued. The error never quotes them."""

    error: str
    messages: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class LearnReport:
    """`messages` were learned from, and `pending` still wait. `repeated` facts gained a source.

    `withdrawn` holds the ids of what users asked not to have remembered. It is of a `user`, or a `shared` memory.
    Tokens are the provider's counts, or our own where it gives none.
    """

    messages: int = 0
    added: tuple[Fact, ...] = ()
    repeated: tuple[Fact, ...] = ()
    superseded: tuple[Fact, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    procedures: tuple[Procedure, ...] = ()
    episodes: tuple[Episode, ...] = ()
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    failures: tuple[Failure, ...] = ()
    pending: int = 0
    quoted: tuple[Quoted, ...] = ()
    withdrawn: tuple[str, ...] = ()
    user: str | None = None
    shared: str | None = None

    def __str__(self) -> str:
        lines = [
            f"Messages: {self.messages:,} learned, {self.pending:,} pending.",
            f"Facts: {len(self.added):,} added, {len(self.repeated):,} repeated, {len(self.superseded):,} superseded, "
            f"{sum(dropped.kind == 'fact' for dropped in self.dropped):,} dropped.",
            f"Procedures: {len(self.procedures):,}. Episodes: {len(self.episodes):,}.",
            f"Model calls: {self.calls:,}, with {self.input_tokens:,} tokens in and {self.output_tokens:,} out.",
        ]
        for title, found in (("Dropped", self.dropped), ("Stored in the user's own words", self.quoted)):
            if counts := Counter(each.reason for each in found).most_common():
                lines.append(f"{title}: {', '.join(f'{reason} ({count:,})' for reason, count in counts)}.")
        if self.withdrawn:
            lines.append(f"Withdrawn at the user's request: {len(self.withdrawn):,}.")
        return "\n".join([*lines, *dict.fromkeys(f"Failed: {failure.error}" for failure in self.failures)])


class LearningError(ModelError):
    """Learning failed. `report` says what was done first, and what that cost."""

    def __init__(self, message: str, report: LearnReport | None = None) -> None:
        super().__init__(message)
        self.report = report or LearnReport()


@dataclass
class Tally:
    """The fields of a `LearnReport` as they grow. Facts and procedures are by id, as they were when last touched."""

    messages: int = 0
    added: dict[str, Fact] = field(default_factory=dict)
    repeated: dict[str, Fact] = field(default_factory=dict)
    superseded: dict[str, Fact] = field(default_factory=dict)
    procedures: dict[str, Procedure] = field(default_factory=dict)
    dropped: list[Dropped] = field(default_factory=list)
    quoted: list[Quoted] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def include(self, committed: "Tally") -> None:
        for name, more in vars(committed).items():
            so_far = getattr(self, name)
            setattr(self, name, so_far | more if isinstance(more, dict) else so_far + more)

    def report(self, pending: int, *, user: str | None = None, shared: str | None = None) -> LearnReport:
        latest = self.procedures | self.added | self.repeated | self.superseded
        fields = vars(self).copy()
        for name, value in fields.items():
            if not isinstance(value, int):
                fields[name] = tuple(map(latest.get, value) if isinstance(value, dict) else value)
        return LearnReport(**fields, pending=pending, user=user, shared=shared)
