"""How to write a context again from the record. A recipe holds no words, so forgetting a memory reaches it too."""

from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

Flag: TypeAlias = Literal["pinned", "standing", "foreign", "expiring"]


class Shown(NamedTuple):
    """Which parts of a memory a context showed, and how."""

    id: str
    kind: Literal["message", "fact", "knowledge", "procedure", "episode"]
    shared: str | None
    spans: tuple[tuple[int, int], ...]
    masks: tuple[tuple[int, int], ...]
    flags: tuple[Flag, ...]
    outdated_at: datetime | None
    score: float
    place: int
    """It orders the entries that have the same time."""
    check: str
    """Enough of a digest to notice that the memory has changed, and too little to tell what it said."""


class Recipe(NamedTuple):
    now: datetime
    zone: str | None
    """The name of the zone of `now`, if it is more than an offset."""
    shown: tuple[Shown, ...]
    degraded: bool = False
    owner: str = ""
