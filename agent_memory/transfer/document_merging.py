"""Importing knowledge that has a key, so that the store ends with one version of each document."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from agent_memory.operations.notes import knowledge
from agent_memory.records import Knowledge
from agent_memory.storage import Record, digest
from agent_memory.transfer.admission import FORGOTTEN
from agent_memory.transfer.staging import IncomingNote, Staging

REPLACED = "a later version of its document is here"
Section = tuple[Knowledge, IncomingNote]


class DocumentMerge:
    """`merge` adds or updates one text, as it does any other note."""

    def __init__(self, record: Record, staging: Staging, merge: Callable[[IncomingNote], None]) -> None:
        self._record, self._staging, self._tally, self._merge = record, staging, staging.tally, merge
        self._tombstones = set(staging.tombstones)

    def run(self, incoming: Iterable[IncomingNote]) -> None:
        for sections in self._documents(incoming):
            written = [(s, each) for s, each in sections if not each.exported or "key" in each.edited]
            ids = {section.id for section, _ in written}
            exported = [(s, each) for s, each in sections if s.id not in ids]
            # What was common comes first, so that an agent's own version of it has the last word.
            for origin in sorted({each.origin or "" for _, each in exported}):
                self._exported([(s, each) for s, each in exported if (each.origin or "") == origin])
            if written:
                self._written(written)

    def _documents(self, incoming: Iterable[IncomingNote]) -> Iterator[list[Section]]:
        """Merge the texts that have no key, and yield the rest by document. They wait on disk meanwhile."""
        spool, names = self._staging.spool, dict[str, None]()
        for each in incoming:
            if isinstance(text := each.note, Knowledge) and text.key:
                names[name := f"document {digest(text.key, text.agent or '')}"] = None
                spool.put(name, each, text.part, each.place, owned=True)
            else:
                self._merge(each)
        for name in names:
            yield [(each.note, each) for batch in spool.batches(name) for each in batch]

    def _stored(self, section: Knowledge) -> dict[str, Knowledge]:
        return {old.id: old for old in knowledge.sections(self._record, section.key or "", section.agent)}

    def _exported(self, sections: Sequence[Section]) -> None:
        stored, ids = self._stored(sections[0][0]), [section.id for section, _ in sections]
        here, buried = self._record.notes.seqs(ids), self._record.buried(ids)
        new = [section for section, _ in sections if section.id not in here and section.id not in buried]
        others = stored.keys() - set(ids)
        # A version that only dropped sections has no later date, but its export lists them as gone.
        dropped = bool(others) and all(digest(self._staging.exported_by or "", i) in self._tombstones for i in others)
        related = len(others) < len(stored)
        newest = max((old.at for old in stored.values()), default=None)
        later = dropped or not newest or any(s.at > newest and (s.revised or not related) for s in new)
        refused = {section.id for section in new if not later} | (buried - here.keys() if stored else set())
        for section, each in sections:
            if section.id in refused and not knowledge.same_knowledge(self._record, section):
                self._tally.skip("knowledge", REPLACED if others or section.id not in buried else FORGOTTEN, each.place)
            elif later and (old := stored.get(section.id)) and (new or dropped):
                self._merge(replace(each, edited=each.edited | _moved(old, section)))
            else:
                self._merge(each)
        if later and (dropped or self._stored(sections[0][0]).keys() - stored.keys()):
            self._drop(stored, sections)

    def _written(self, sections: Sequence[Section]) -> None:
        """Texts that a person gave a key replace its document if they include a first part, and otherwise join it."""
        stored = self._stored(sections[0][0])
        replaces = any(section.part == 0 and section.id not in stored for section, _ in sections)
        newest = max((old.at for old in stored.values()), default=None)
        for section, each in sections:
            if newest and section.at < newest and not (each.exported or section.id in stored):
                self._tally.skip("knowledge", REPLACED, each.place)
            else:
                self._merge(replace(each, note=replace(section, revised=section.revised or bool(stored))))
        if replaces and self._stored(sections[0][0]).keys() - stored.keys():
            self._drop(stored, sections)

    def _drop(self, stored: dict[str, Knowledge], kept: Sequence[Section]) -> None:
        """Delete the earlier version's sections, but for those that the new one repeats."""
        repeated = (knowledge.same_knowledge(self._record, section) for section, _ in kept)
        gone = list(stored.keys() - {section.id for section, _ in kept} - {old.id for old in repeated if old})
        self._record.notes.delete(gone)
        self._record.bury(gone)
        if gone:
            self._tally.notes.add("Later versions of documents replaced the earlier texts with the same keys.")


def _moved(old: Knowledge, new: Knowledge) -> frozenset[str]:
    """Return what a later version changed in a section whose words it kept."""
    return frozenset(name for name in ("part", "source", "metadata") if getattr(old, name) != getattr(new, name))
