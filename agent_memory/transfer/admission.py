"""Whether a note that the store does not have may come in."""

from dataclasses import replace
from datetime import datetime, timedelta

from agent_memory.records import Episode, Fact, Procedure, timeline
from agent_memory.runtime import clock
from agent_memory.storage import Record, Stored
from agent_memory.storage.notes import fresh_since
from agent_memory.transfer.report import Tally
from agent_memory.transfer.staging import IncomingNote

FORGOTTEN = "it was forgotten"
EXPIRED = "it has expired, or is past the store's maximum age"
TAKEN = "its id is in use for other content"
CHANGED = "it has changed here since the file was made"


class Admission:
    def __init__(self, record: Record, tally: Tally, max_age: timedelta | None) -> None:
        self._record, self._tally = record, tally
        self._now = clock.now()
        self._cutoff = self._now - max_age if max_age else None

    def too_old(self, at: datetime) -> bool:
        return self._cutoff is not None and at <= self._cutoff

    def admit(self, incoming: IncomingNote) -> Stored | None:
        """Return the note, citing only messages that are here; or count it as skipped."""
        note, record = incoming.note, self._record
        sources = getattr(note, "sources", ())
        present = record.messages.seqs(sources).keys()
        if sources and not present and isinstance(note, Fact | Procedure):
            note = replace(note, sources_gone="forgotten" if record.buried(sources) else "not imported")
        expires_at = getattr(note, "expires_at", None)
        if record.buried([note.id]) or _rests_on(note, record.buried([s for s in sources if s not in present])):
            reason = FORGOTTEN
        elif (expires_at and expires_at <= self._now) or self.too_old(fresh_since(note, self._record.owner)):
            reason = EXPIRED
        elif record.notes.get([note.id], withdrawn_too=True) or record.messages.seqs([note.id]):
            reason = TAKEN
        elif isinstance(note, Fact):
            mentions = [replace(m, sources=tuple(s for s in m.sources if s in present)) for m in note.mentions]
            return replace(note, mentions=tuple(mentions), sources=timeline.sources_of(mentions))
        elif isinstance(note, Procedure | Episode):
            return replace(note, sources=tuple(source for source in sources if source in present))
        else:
            return note
        self._tally.skip(note.kind, reason, incoming.place)
        return None

    def repeat(self, note: Stored) -> None:
        """Count a note that is stored under another id. Its own is retired, or forgetting that one would let it in."""
        self._record.bury([note.id])
        self._tally.unchanged[note.kind] += 1


def _rests_on(note: Stored, forgotten: set[str]) -> bool:
    if isinstance(note, Fact):
        return all(mention.sources and forgotten.issuperset(mention.sources) for mention in note.mentions)
    return isinstance(note, Procedure) and bool(note.sources) and forgotten.issuperset(note.sources)
