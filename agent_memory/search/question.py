"""What a caller asks a search for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from agent_memory.records import Message, limits
from agent_memory.search.filters import Filter


@dataclass(frozen=True)
class Question:
    """A request for memories. `recent` holds turns that the model sees anyway, which help to read a follow-up."""

    text: str
    now: datetime | None = None
    filter: Filter = field(default_factory=Filter)
    recent: Sequence[Message] = ()
    exclude: frozenset[str] = frozenset()
    """Ids never to return or show."""
    session: str | None = None
    """The session in which it is asked, which is not the one that "last time" means."""
    logged: bool = True


def question(text: str, now: datetime | None, chosen: Filter | None = None) -> Question:
    """Check what a caller asked."""
    return Question(
        limits.text(text, "The query", limits.QUERY, blank=True),
        None if now is None else limits.moment(now, "`now`"),
        chosen or Filter(),
    )
