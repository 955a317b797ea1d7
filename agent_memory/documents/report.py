"""What adding files did."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["added", "updated", "unchanged", "failed", "skipped", "missing", "pruned"]
EXAMPLES = 5


@dataclass(frozen=True, slots=True)
class FileResult:
    """What happened to one file. `key` names its document, and `message` says what could not be read, and why."""

    path: str
    outcome: Outcome
    key: str | None = None
    sections: int = 0
    message: str = ""


@dataclass(frozen=True, slots=True)
class FilesReport:
    """A result for each file. A `missing` file was deleted from its folder, and its text is still stored."""

    files: tuple[FileResult, ...]

    @property
    def failed(self) -> tuple[FileResult, ...]:
        return self._with("failed")

    @property
    def ok(self) -> bool:
        return not self.failed

    @property
    def summary(self) -> str:
        order: tuple[Outcome, ...] = ("added", "updated", "unchanged", "pruned", "missing", "skipped", "failed")
        counts = ", ".join(f"{len(files):,} {outcome}" for outcome in order if (files := self._with(outcome)))
        return f"Files: {counts or 'none'}."

    def remarks(self) -> Iterator[str]:
        """Yield a line for each file that needs a look, other than those that failed."""
        skipped = self._with("skipped")
        yield from (f"Skipped {file.path}: {file.message}" for file in skipped[:EXAMPLES])
        if len(skipped) > EXAMPLES:
            yield f"Skipped {len(skipped) - EXAMPLES:,} more."
        for file in self.files:
            if file.message and file.outcome not in ("failed", "skipped"):
                yield f"{file.path}: {file.message}"

    def __str__(self) -> str:
        return "\n".join([*self.remarks(), *(f"{file.path}: {file.message}" for file in self.failed), self.summary])

    def _with(self, outcome: Outcome) -> tuple[FileResult, ...]:
        return tuple(file for file in self.files if file.outcome == outcome)
