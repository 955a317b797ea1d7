"""Whose an imported memory becomes, and what an import through an agent's handle may not touch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from agent_memory.operations.notes.items import address
from agent_memory.operations.removal.withdrawn_notes import part_id
from agent_memory.records import Fact, Item
from agent_memory.records.agents import ending_id
from agent_memory.storage import Record, Stored
from agent_memory.transfer import layout
from agent_memory.transfer.admission import CHANGED, FORGOTTEN, TAKEN
from agent_memory.transfer.staging import IncomingNote, Staging

ANOTHER_AGENTS = "it is another agent's, in a file of several"
COMMON = "it is common to all agents, so only an import with no agent can change it"
HIDDEN = "it is common, and the agent has a value of its own with that key"
REASSIGNED = "it belongs to another agent here, and that cannot be edited"


class Scope:
    """Through the plain handle each memory keeps its agent. Through an agent's, it becomes that agent's."""

    def __init__(self, record: Record, staging: Staging) -> None:
        self._record, self._staging, self._tally = record, staging, staging.tally
        self.agent = record.agent

    def takes(self, agent: str | None, kind: str, place: str) -> bool:
        wanted = self._wanted(agent)
        self._tally.skip(kind, ANOTHER_AGENTS, place, not wanted)
        return wanted

    def _wanted(self, agent: str | None) -> bool:
        """Merging several agents' memories into one agent's would put their notes in its prompts."""
        return not self.agent or agent in (None, self.agent) or len(self._staging.agents) == 1

    def taken(self, ids: Sequence[str]) -> set[str]:
        """Return those of the ids that are in use, whether or not in view."""
        with self._record.viewed(None):
            return {*self._record.messages.seqs(ids), *self._record.notes.seqs(ids)}

    def own_messages(self, ids: Sequence[str]) -> Sequence[str]:
        if not self.agent:
            return ids
        return [m.id for m in self._record.messages.get(ids, withdrawn_too=True).values() if m.agent == self.agent]

    def notes(self, kind: str) -> Iterator[IncomingNote]:
        """Yield the notes that this import may store or change, and count the rest."""
        for incoming in self._facts() if kind == "fact" else self._staged(kind):
            if self._turned_away(incoming):
                continue
            stamped = self._stamped(incoming)
            if kind == "item" and self.agent and not stamped.origin and stamped.note.id in self._own_items:
                self._tally.skip(kind, HIDDEN, incoming.place)
            else:
                yield stamped

    @cached_property
    def _own_items(self) -> set[str]:
        """The ids that the agent's own values get. Each hides a common one with its key, however much later."""
        items = self._staging.each("item", IncomingNote)
        return {self._stamped(each).note.id for each in items if each.note.agent and self._wanted(each.note.agent)}

    def _staged(self, kind: str) -> Iterator[IncomingNote]:
        return (
            each for each in self._staging.each(kind, IncomingNote) if self.takes(each.note.agent, kind, each.place)
        )

    def _facts(self) -> Iterator[IncomingNote]:
        """An agent's ended copy of a common fact goes wherever that fact goes."""
        copies = self._ended_copies()
        buried = self._record.buried([original for original, _ in copies.values()])
        ends = {original: copy for original, copy in copies.values() if self.agent and not self._common(original)}
        for incoming in self._staged("fact"):
            fact = incoming.note
            original = copies[fact.id][0] if fact.id in copies else None
            if original in buried:
                self._tally.skip("fact", FORGOTTEN, incoming.place)
            elif (end := ends.get(fact.id)) and isinstance(fact, Fact):
                dates = {name: getattr(end, name) for name in ("until", "retracted_at", "superseded_by", "ended_by")}
                yield replace(incoming, note=replace(fact, **dates))
            elif not (original and self.agent):
                yield incoming
            elif original not in ends:
                yield replace(incoming, note=replace(fact, id=ending_id(original, self.agent)))

    def _ended_copies(self) -> dict[str, tuple[str, Fact]]:
        """Map the id of each to that of its original, and to the copy."""
        if not (agents := self._staging.agents):
            return {}
        agents = {self.agent} if self.agent and len(agents) > 1 else agents

        def facts() -> Iterator[Fact]:
            return (each.note for each in self._staging.each("fact", IncomingNote) if isinstance(each.note, Fact))

        ended = {fact.id: fact for fact in facts() if fact.agent and fact.retracted_at}
        pairs = ((fact.id, ending_id(fact.id, agent)) for fact in (facts() if ended else ()) for agent in agents)
        return {copy: (original, ended[copy]) for original, copy in pairs if copy in ended}

    def _stored(self, note_id: str) -> Stored | None:
        return self._record.notes.get([note_id], withdrawn_too=True).get(note_id)

    def _common(self, note_id: str) -> bool:
        return (stored := self._stored(note_id)) is not None and not stored.agent

    @cached_property
    def _others_parts(self) -> set[str]:
        """The ids under which a withdrawn fact would be joined to one that is not this agent's."""
        with self._record.viewed(None):
            facts = self._record.notes.all(Fact, withdrawn_too=True)
        return {part_id(fact.id) for fact in facts if fact.agent != self.agent}

    def _turned_away(self, incoming: IncomingNote) -> bool:
        note, common_id = incoming.note, incoming.common_id
        if not self.agent:
            if not (incoming.exported and (stored := self._stored(note.id)) and stored.agent != note.agent):
                return False
            reason = REASSIGNED
        elif common_id and self._record.buried([common_id]):
            reason = FORGOTTEN
        elif common_id and (stored := self._stored(common_id)) and stored.text == note.text:
            reason = None
        elif not (stored := self._stored(note.id)):
            if not (self.taken([note.id]) or (isinstance(note, Fact) and note.id in self._others_parts)):
                return False
            reason = TAKEN
        elif stored.agent or (isinstance(note, Item) and "value" in incoming.edited):
            return False  # As with `items.put`, the agent gets a value of its own.
        elif stored.kind == note.kind and layout.checksum(stored) == layout.checksum(note):
            reason = None
        else:
            reason = COMMON if incoming.edited else CHANGED
        if reason:
            self._tally.skip(note.kind, reason, incoming.place)
        else:
            self._tally.unchanged[note.kind] += 1
        return True

    def _stamped(self, incoming: IncomingNote) -> IncomingNote:
        note = replace(incoming.note, agent=self.agent or incoming.note.agent)
        if isinstance(note, Item):
            note = replace(note, id=address(note.namespace, note.key, note.agent)[1])
        return replace(incoming, note=note, origin=incoming.note.agent)
