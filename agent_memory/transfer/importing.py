"""An import: read and check the whole source, store it in one transaction, then embed it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from unicodedata import normalize

from agent_memory.errors import ConflictError, InvalidInputError
from agent_memory.operations import UserStore, staleness, vectors
from agent_memory.operations.notes import knowledge, procedures
from agent_memory.operations.removal import withdrawn_notes
from agent_memory.records import Episode, Item, Knowledge, Message, Procedure, limits
from agent_memory.records.reports import Progress
from agent_memory.runtime import clock
from agent_memory.storage import INDEX, SHORTLY, VECTORS, Record, Stored, Summary, batches, bulk, digest
from agent_memory.storage.spool import temporary_spool
from agent_memory.transfer import layout, sources
from agent_memory.transfer.admission import CHANGED, EXPIRED, FORGOTTEN, TAKEN, Admission
from agent_memory.transfer.document_merging import DocumentMerge
from agent_memory.transfer.fact_merging import FactMerge
from agent_memory.transfer.histories.merging import new_messages
from agent_memory.transfer.report import ImportReport
from agent_memory.transfer.scoping import Scope
from agent_memory.transfer.staging import IncomingHistory, IncomingMessage, IncomingNote, IncomingSummary, Staging

UNSUPPORTED = "a message that it covers was forgotten, or is missing"


def import_from(user: UserStore, path: Path, source_user: str | None, progress: Progress | None) -> ImportReport:
    if source_user is not None:
        limits.text(source_user, "source_user", limits.USER_ID, blank=True)

    def read(staging: Staging) -> None:
        try:
            sources.stage(path.expanduser(), staging)
        except InvalidInputError as error:
            raise error.but("Nothing was changed.") from None

    return run(user, str(path), read, source_user, progress)


def run(
    user: UserStore,
    name: str,
    read: Callable[[Staging], None],
    source_user: str | None = None,
    progress: Progress | None = None,
) -> ImportReport:
    zone, since = user.read(lambda record: (record.state.timezone, staleness.start(record)))

    def merge(record: Record) -> None:
        if staleness.overtaken(record, since) == "forgetting":
            raise ConflictError(
                "Something of this user's was forgotten or erased while the file was read, and the file may "
                "hold it. Nothing was imported. Import it again if it is still wanted."
            )
        Merge(record, staging, user.store.max_age, name).run()

    with temporary_spool() as spool:
        read(staging := Staging(spool, source_user, zone, user.agent))
        if staging.empty:
            return staging.tally.report()
        # The claim keeps readers from embedding the same backlog.
        with user.claim(VECTORS, wait=1):
            with user.store.database.bulk():
                user.run(merge, create=staleness.may_create(since))
            with vectors.already_stored("The import was"):
                vectors.embed_missing(user, progress)
        return staging.tally.report()


class Merge:
    """The writing of one import. The store's later changes win over a file's, unless a person edited the file."""

    def __init__(self, record: Record, staging: Staging, max_age: timedelta | None, name: str) -> None:
        self._record, self._staging, self._tally, self._name = record, staging, staging.tally, name
        self._admission = Admission(record, staging.tally, max_age)
        self._scope = Scope(record, staging)
        self._in_episodes = {source for episode in record.notes.all(Episode) for source in episode.sources}

    def run(self) -> None:
        record, staging, before = self._record, self._staging, self._record.state.revision
        for batch in staging.spool.batches("message"):
            self._messages(batch)
        for history in staging.each("history", IncomingHistory):
            for some in batches(list(new_messages(record, staging, history))):
                self._messages(some)
        FactMerge(record, self._admission, self._tally).run(self._in_use("fact"))
        DocumentMerge(record, staging, self._note).run(self._in_use("knowledge"))
        for kind in ("procedure", "episode", "item"):
            for incoming in self._in_use(kind):
                self._note(incoming)
        # The file and the store may disagree on what is withdrawn, and the store's messages decide.
        with record.viewed(None):
            withdrawn_notes.follow_messages(record)
        self._summaries()
        self._header(new_user=not before)
        if record.state.revision != before:
            vectors.expect(record)
            record.schedule(INDEX, clock.now() + SHORTLY)

    def _header(self, *, new_user: bool) -> None:
        """The time zone and the list of what was forgotten bear on every agent, so one of them may not change these."""
        record, staging = self._record, self._staging
        if staging.timezone and not record.state.timezone and (new_user or not record.agent):
            record.state.set_timezone(staging.timezone)
        elif staging.timezone not in (None, record.state.timezone):
            self._tally.skip("time zone", "the user has another; `set_timezone` changes it", self._name)
        if record.agent:
            reason = "it holds for every agent, so only an import with no agent takes it"
        elif staging.exported_by != record.owner:
            reason = "it holds only for the user id that was exported"
        else:
            return record.add_tombstones(staging.tombstones)
        self._tally.skip("forgotten id", reason, self._name, len(staging.tombstones))

    def _messages(self, batch: Sequence[IncomingMessage]) -> None:
        record, tally = self._record, self._tally
        batch = [each for each in batch if self._scope.takes(each.message.agent, "message", each.place)]
        ids = list({name for each in batch for name in (each.message.id, each.spare_id, each.common_id) if name})
        known, buried = record.messages.get(ids, withdrawn_too=True), record.buried(ids)
        taken = self._scope.taken(ids) - known.keys()
        new, learned = [], []
        for incoming in batch:
            message, spare = replace(incoming.message, agent=record.agent or incoming.message.agent), incoming.spare_id
            if (common := incoming.common_id) and (common in known or common in buried):
                message, spare = (message, common) if spare else (replace(message, id=common), None)
            clash = message.id in taken or not _same(known.get(message.id, message), message, anywhere=not spare)
            if spare and (clash or spare in known or spare in buried):
                message, clash = replace(message, id=spare), spare in taken
            if incoming.exported and (stored := known.get(message.id)):
                clash |= stored.metadata != message.metadata or not (record.agent or stored.agent == message.agent)
            if clash:
                tally.skip("message", f"{TAKEN}; stored messages are never rewritten", incoming.place)
            elif message.id in known:
                tally.unchanged["message"] += 1
                learned += [message.id] * incoming.learned
            elif message.id in buried:
                tally.skip("message", FORGOTTEN, incoming.place)
            elif self._admission.too_old(message.at):
                tally.skip("message", EXPIRED, incoming.place)
            else:
                known[message.id] = message
                new.append(replace(incoming, message=message))
        # With no lane, they wait for `learn()`: an import never spends money unasked.
        for (done, in_episode), run in groupby(new, lambda incoming: (incoming.learned, incoming.in_episode)):
            record.messages.append([incoming.message for incoming in run], learned=done, in_episode=in_episode)
        self._mark(learned, "learned", True)
        tally.added["message"] += len(new)

    def _mark(self, ids: Sequence[str], flag: str, value: bool) -> None:
        bulk.mark(self._record, self._scope.own_messages(ids), flag, value)

    def _in_use(self, kind: str) -> Iterator[IncomingNote]:
        """Yield the notes to merge, and deal here with those that the file or the store has as withdrawn."""
        record, tally = self._record, self._tally
        withdrawn = {note.id for note in record.notes.withdrawn()}
        for incoming in self._scope.notes(kind):
            note = incoming.note
            if note.id in withdrawn and getattr(note, "withdrawn_at", None):
                tally.unchanged[kind] += 1
            elif note.id in withdrawn:
                tally.skip(kind, "it is withdrawn here; `restore` brings it back", incoming.place)
            elif not getattr(note, "withdrawn_at", None):
                yield incoming
            elif record.notes.get([note.id]):
                tally.skip(kind, CHANGED, incoming.place)
            elif admitted := self._admission.admit(incoming):
                if isinstance(admitted, Episode) and admitted != note:
                    tally.skip(kind, UNSUPPORTED, incoming.place)
                else:
                    record.notes.put([admitted])
                    tally.added[kind] += 1

    def _note(self, incoming: IncomingNote) -> None:
        record, note = self._record, incoming.note
        stored = record.notes.get([note.id]).get(note.id)
        if stored and stored.kind == note.kind:
            self._update(stored, incoming)
        elif admitted := self._admission.admit(incoming):
            self._add(admitted, incoming)
        elif isinstance(note, Episode) and not record.buried([note.id]):
            self._reopen(note)

    def _update(self, stored: Stored, incoming: IncomingNote) -> None:
        note = incoming.note
        after = replace(stored, **{name: getattr(note, name) for name in incoming.edited})
        if isinstance(note, Item) and isinstance(stored, Item) and note.updated_at > stored.updated_at:
            after = note
        if isinstance(after, Procedure) and isinstance(stored, Procedure) and after.name != stored.name:
            others = [p.version for p in self._versions(after) if p.id != after.id]
            after = replace(after, version=max(others) + 1) if after.version in others else after
        if after != stored:
            self._record.notes.put([after])
            self._tally.updated[note.kind] += 1
        elif incoming.exported and layout.checksum(stored) != layout.checksum(note):
            self._tally.skip(note.kind, CHANGED, incoming.place)
        else:
            self._tally.unchanged[note.kind] += 1

    def _add(self, note: Stored, incoming: IncomingNote) -> None:
        record, tally = self._record, self._tally
        if isinstance(note, Episode):
            if len(note.sources) < len(getattr(incoming.note, "sources", ())):
                self._reopen(note)
                return tally.skip(note.kind, UNSUPPORTED, incoming.place)
            if not self._in_episodes.isdisjoint(note.sources):
                self._reopen(note)
                return tally.skip(note.kind, "another episode covers its messages", incoming.place)
            self._mark(note.sources, "in_episode", True)
        elif isinstance(note, Knowledge):
            if knowledge.same_knowledge(record, note):
                return self._admission.repeat(note)
        elif isinstance(note, Procedure) and (versions := self._versions(note)):
            last = versions[-1]
            if not incoming.exported or note.version in [version.version for version in versions]:
                if note.text == last.text:
                    return self._admission.repeat(note)
                if note.at < last.at:
                    return tally.skip(note.kind, "a later procedure here has its name", incoming.place)
                note = replace(note, version=last.version + 1)
        record.notes.put([note])
        tally.added[note.kind] += 1

    def _versions(self, procedure: Procedure) -> list[Procedure]:
        return [each for each in procedures.versions(self._record, procedure.name) if each.agent == procedure.agent]

    def _reopen(self, episode: Episode) -> None:
        """Let `learn()` sum up the messages of an episode that was left out."""
        self._mark([s for s in episode.sources if s not in self._in_episodes], "in_episode", False)

    def _summaries(self) -> None:
        """An agent takes the plain handle's summary only of a session that is now its own, and that has no other."""
        record, done = self._record, set[str]()
        for incoming in self._staging.each("summary", IncomingSummary):
            if record.agent and not incoming.agent:
                last = record.messages.latest(incoming.session)
                if incoming.session in done or not (last and last.agent):
                    self._tally.skip("summary", "it is not this agent's", incoming.place, bool(incoming.text))
                    continue
            if self._scope.takes(incoming.agent, "summary", incoming.place):
                done.add(incoming.session)
                with record.viewed(record.agent or incoming.agent):
                    self._summary(incoming)

    def _summary(self, incoming: IncomingSummary) -> None:
        record, session = self._record, incoming.session
        stored = record.summary(session)
        if not (incoming.text or incoming.cleared_through or incoming.stale) or not record.messages.latest(session):
            self._tally.skip("summary", UNSUPPORTED, incoming.place, bool(incoming.text))
            return
        if stored.text or stored.floor:
            self._tally.unchanged["summary"] += bool(incoming.text) and stored.text == incoming.text
            reason = "the session has another here"
            self._tally.skip("summary", reason, incoming.place, incoming.text not in ("", stored.text))
            return
        seqs = record.messages.seqs([name for name in (incoming.cleared_through, incoming.through) if name])
        floor = seqs.get(incoming.cleared_through or "", 0)
        through = seqs.get(incoming.through or "", floor)
        summary = Summary(session, floor, floor, stale=incoming.stale or bool(incoming.text), agent=record.agent)
        if incoming.text and digest(*bulk.session_ids(record, session, floor, through)) == incoming.covers:
            summary = Summary(session, floor, through, incoming.stale, incoming.text, record.agent)
            self._tally.added["summary"] += 1
        elif incoming.text:
            self._tally.skip("summary", UNSUPPORTED, incoming.place)
        if summary != stored:
            record.put_summary(summary)


def _same(stored: Message, message: Message, *, anywhere: bool) -> bool:
    # Lists often number their messages from 1, and two conversations can open with the same words.
    here = (anywhere or stored.session in (message.session, "default")) and stored.agent in (None, message.agent)
    return (
        here and stored.role == message.role and normalize("NFC", stored.content) == normalize("NFC", message.content)
    )
