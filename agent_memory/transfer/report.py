"""What an import did."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class Skipped:
    """`count` things of one `kind` that were left out for one `reason`. `places` locates the first few."""

    kind: str
    reason: str
    count: int
    places: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"Skipped {_counted(self.count, self.kind)}: {self.reason} (first: {self.places[0]})"


@dataclass(frozen=True, slots=True)
class ImportReport:
    """Counts are by kind: message, fact, knowledge, procedure, episode, item or summary.

    `unchanged` was already stored. `notes` says what had to be assumed, such as a time zone.
    """

    format: str
    added: Mapping[str, int] = field(hash=False)
    updated: Mapping[str, int] = field(hash=False)
    unchanged: Mapping[str, int] = field(hash=False)
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"Format: {self.format}", f"Added: {listed(self.added) or 'nothing'}"]
        lines += [f"Updated: {listed(self.updated)}"] if self.updated else []
        lines += [f"Already stored: {listed(self.unchanged)}"] if self.unchanged else []
        lines += map(str, self.skipped)
        return "\n".join([*lines, *self.notes])


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(_counted(count, kind) for kind, count in counts.items())


def _counted(count: int, kind: str) -> str:
    noun = "knowledge text" if kind == "knowledge" else kind
    return f"{count:,} {noun if count == 1 else noun[:-1] + 'ies' if noun.endswith('ry') else noun + 's'}"


class Tally:
    """Gathers a report, in the same space however long the file is."""

    def __init__(self) -> None:
        self.formats: set[str] = set()
        self.notes: set[str] = set()
        self.added, self.updated, self.unchanged = Counter[str](), Counter[str](), Counter[str]()
        self._skipped: dict[tuple[str, str], Skipped] = {}

    def skip(self, kind: str, reason: str, place: str, count: int = 1) -> None:
        if count:
            before = self._skipped.get((kind, reason), Skipped(kind, reason, 0))
            places = tuple(dict.fromkeys((*before.places, place)))[:EXAMPLES]
            self._skipped[kind, reason] = Skipped(kind, reason, before.count + count, places)

    def report(self) -> ImportReport:
        return ImportReport(
            ", ".join(sorted(self.formats)) or "empty",
            added=+self.added,
            updated=+self.updated,
            unchanged=+self.unchanged,
            skipped=tuple(self._skipped.values()),
            notes=tuple(sorted(self.notes)),
        )
