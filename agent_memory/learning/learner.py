"""One model working through one user's queue. No transaction is open while the model writes."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import partial
from typing import NamedTuple, Self, TypeAlias

from langchain_core.language_models import BaseChatModel

from agent_memory.embeddings import patience
from agent_memory.errors import EmbeddingError
from agent_memory.learning import asking, batches, drafting, faults, known, opinions, prompt, requests, storing
from agent_memory.learning.answer import Answer
from agent_memory.learning.backlog import FRONT, Backlog, Conversation, Group, retry_at
from agent_memory.learning.batches import Batch, Excerpt
from agent_memory.learning.faults import Fault
from agent_memory.learning.reconciling import Reconciler, Verdict
from agent_memory.learning.report import Failure, Tally
from agent_memory.operations import UserStore, metering, staleness, vectors
from agent_memory.operations.messages import recent_secrets
from agent_memory.operations.removal import relearning
from agent_memory.records import Episode, Message
from agent_memory.records.agents import View
from agent_memory.runtime import clock
from agent_memory.storage import EPISODES, LEARN, Queue, Record
from agent_memory.storage.queue import QueuedMessage

log = logging.getLogger("agent_memory")

_TRIES = 3
_SUMMARISED_TOKENS = 5000
_QUOTED_TOKENS = 80
"""A conversation this short is its own summary, and not worth a call."""

Concluded: TypeAlias = list[tuple[list[str], Episode | None]]
"""The ids in each conversation that a call has summarised, and its episode."""


class _Snapshot(NamedTuple):
    """Queued messages, and where the record stood when they were read."""

    start: staleness.Start
    zone: tzinfo
    waiting: dict[str, Message]
    view: View
    """That of the messages' agent, so that the model is shown, and changes, nothing of another's."""

    @classmethod
    def of(cls, record: Record, queued: dict[str, Message]) -> Self:
        waiting = relearning.without_barred(record, queued.values())
        return cls(staleness.start(record), record.state.zone, waiting, record.view)

    def check(self, record: Record) -> None:
        if not record.exists or staleness.overtaken(record, self.start):
            raise _Stale


class _Stale(Exception):
    """Something was forgotten while the model wrote, and may be in its answer."""


@dataclass
class Learner:
    user: UserStore
    model: BaseChatModel
    backlog: Backlog
    tally: Tally
    _left_queued: set[str] = field(default_factory=set)
    """The messages that it has tried, and could not learn from."""
    _strikes: int = 0
    _finished: dict[str, list[str]] = field(default_factory=dict)
    """The ids in each finished conversation, by that of its first message."""

    @property
    def _gave_up(self) -> bool:
        return self._strikes >= faults.PATIENCE

    def learn_due(self) -> None:
        """Work through the queue from its front, for as long as the model answers."""
        while not self._gave_up and (groups := self.user.read(self.backlog.groups, self._left_queued)):
            # From a little earlier, to tell whether the first conversation begins here.
            since = min(part[0].at for group in groups for part in group) - self.backlog.settings.episode_gap
            self.learn(groups, self.user.read(replace(self.backlog, limit=2 * FRONT).finished, since))

    def learn(
        self, groups: Sequence[Group], finished: Iterable[Conversation], advance: Callable[[int], None] | None = None
    ) -> None:
        """Learn from each group, and summarise in the same call the `finished` conversations that it holds whole."""
        self._finished = {conversation[0].id: [entry.id for entry in conversation] for conversation in finished}
        for group in groups:
            if self._gave_up:
                return
            for _ in range(_TRIES):
                try:
                    self._learn_group(group)
                    break
                except _Stale:
                    continue
            else:
                self._left_queued.update(entry.id for part in group for entry in part)
            if advance:
                advance(sum(map(len, group)))

    def _read_group(self, record: Record, group: Group) -> tuple[_Snapshot, list[tuple[list[Message], list[Message]]]]:
        """Return also what led up to each conversation, and its history, which may say that a word is a secret."""
        queue, lanes, earlier = Queue(record), self.backlog.lanes, []
        for part in group:
            lead = queue.before(part[0], part[0].at - self.backlog.settings.episode_gap, lanes, batches.NEIGHBOURS)
            history = recent_secrets.up_to(record, part[-1].id, len(part))
            earlier.append((list(relearning.without_barred(record, lead).values()), history))
        return _Snapshot.of(record, queue.to_learn([entry.id for part in group for entry in part], lanes)), earlier

    def _learn_group(self, group: Group) -> None:
        entries = {entry.id: entry for part in group for entry in part}
        snapshot, earlier = self.user.alone(group[0][0].agent).read(self._read_group, group)
        waiting = snapshot.waiting
        excerpts = []
        for part, (lead, history) in zip(group, earlier, strict=True):
            hidden = recent_secrets.after(history)
            said = tuple(waiting[entry.id] for entry in part if entry.id in waiting)
            concludes = said if self._finished.get(part[0].id) == [message.id for message in said] else ()
            if lines := batches.lines_of(said, lead, hidden):
                excerpts.append(Excerpt(lines, batches.brief(lead, known=hidden), concludes))
        everything = Batch(tuple(excerpts))
        # System prompts and tool output have no lines, and are done with once the first call is.
        unseen = list(waiting.keys() - {line.id for line in everything.lines})
        failed: set[str] = set()
        todo = list(everything.fitted())[::-1]
        while todo and not self._gave_up:
            batch = todo.pop()
            ids = list(dict.fromkeys(line.id for line in batch.lines))
            if ids and failed.issuperset(ids):
                continue
            try:
                done = [line.id for line in batch.lines if line.last_part and line.id not in failed]
                self._learn_batch(batch, [*done, *unseen], snapshot)
                unseen = []
            except Fault as fault:
                if parts := batch.apart() if fault.refused else batch.halves() if fault.too_much else ():
                    todo += parts[::-1]
                else:
                    failed.update(ids)
                    self._fail(fault, [entries[message_id] for message_id in (*ids, *unseen)])
                    unseen = []

    def _learn_batch(self, batch: Batch, done: list[str], snapshot: _Snapshot) -> None:
        """Go on asking about the lines that are left, for as long as answers are cut off but get somewhere."""
        while True:
            answer, verdict = self._ask(batch, snapshot) if batch.citable else (Answer(facts=()), Verdict())
            # A model that goes round in circles over one short message has said all that it has to say of it.
            if not answer.unfinished or (answer.repetitions and verdict.reached and not batch.halves()):
                break
            self._store(verdict, [], [], snapshot)
            # The model may have had more to say about the line that it had reached.
            if not (settled := set(verdict.reached) - set(verdict.reached[-1:])):
                raise faults.cut_off()
            batch = Batch(batch.excerpts, batch.settled | settled)
        if batch.citable:
            self._strikes = 0
        summaries = {episode.conversation: episode.summary for episode in answer.episodes}
        concluded = [
            (self._finished[said[0].id], drafting.episode(said, excerpt.lines, summaries.get(number, "")))
            for number, excerpt in enumerate(batch.excerpts, 1)
            if (said := excerpt.concludes) and batch.citable
        ]
        self._store(verdict, done, concluded, snapshot)

    def _ask(self, batch: Batch, snapshot: _Snapshot) -> tuple[Answer, Verdict]:
        """Return the model's answer, and what we accept of it."""
        calls, user = self.tally.calls, self.user.alone(snapshot.view)
        try:
            with patience.unlimited():
                shown, procedures = known.facts(user, batch), known.procedures(user, batch)
                self.user.read(snapshot.check)
                asked = prompt.extraction(batch, shown, procedures, snapshot.zone, self.backlog.settings.instructions)
                answer = asking.extract(self.model, asked, self.tally, metering.config(user, LEARN))
                verdict = Reconciler(batch, shown, snapshot.zone, partial(opinions.nearness, self.user)).verdict(answer)
                requests.resolve(user, verdict, batch, shown)
        except EmbeddingError as error:
            why = "The embedder failed, so known facts could not be looked up."
            raise Fault(why, cost=faults.PATIENCE, outage=self.tally.calls == calls) from error
        return answer, verdict

    def summarise(self) -> None:
        """Give an episode to each finished conversation that did not get one while it was learned."""
        tried: set[str] = set()
        while not self._gave_up:
            if not (new := [each for each in self.user.read(self.backlog.to_summarise) if each[0].id not in tried]):
                return
            for conversation in new:
                if self._gave_up:
                    return
                tried.update(ids := [entry.id for entry in conversation])
                try:
                    self._summarise(ids, conversation[0].agent)
                except _Stale:
                    continue  # Forgetting leaves the rest of the conversation in the queue.
                except Fault as fault:
                    self._strikes += fault.cost
                    self.tally.failures.append(Failure(f"{fault} An episode's summary is delayed."))

    def _summarise(self, ids: list[str], agent: str) -> None:
        lanes, user = self.backlog.lanes, self.user.alone(agent)
        snapshot = user.read(lambda record: _Snapshot.of(record, Queue(record).to_summarise(ids, lanes)))
        said = [snapshot.waiting[message_id] for message_id in ids if message_id in snapshot.waiting]
        share = _SUMMARISED_TOKENS // max(1, sum(message.role in ("user", "assistant") for message in said))
        lines, summary = batches.brief(said, share), ""
        if sum(line.tokens for line in lines) > _QUOTED_TOKENS:
            try:
                asked = prompt.summary(lines, snapshot.zone)
                summary = asking.write(self.model, asked, self.tally, metering.config(user, EPISODES))
                self._strikes = 0
            except Fault as fault:
                # Asking again would not change a refusal, or make the prompt fit.
                if fault.cost > 1:
                    raise
        self._store(Verdict(), [], [(list(snapshot.waiting), drafting.episode(said, lines, summary))], snapshot)

    def _store(self, verdict: Verdict, done: list[str], concluded: Concluded, snapshot: _Snapshot) -> None:
        """Store what was learned, and take the messages that are `done` out of the queue, if all are still in it."""

        def write(record: Record) -> Tally:
            snapshot.check(record)
            queue, lanes = Queue(record), self.backlog.lanes
            if len(queue.to_learn(done, lanes)) < len(done):
                raise _Stale
            stored = storing.store(record, verdict, common_facts=self.backlog.settings.common_facts)
            queue.mark_learned(done)
            stored.messages = len(done)
            for ids, episode in concluded:
                if len(queue.to_summarise(ids, lanes)) == len(ids):
                    storing.put_episode(record, ids, episode, stored)
            storing.withdraw(record, verdict, stored)
            return stored

        self.tally.include(self.user.alone(snapshot.view).update(write))
        try:
            vectors.embed_notes(self.user)
        except EmbeddingError:
            error = "The embedder failed. What was learned is stored, and its vectors will be made later."
            self.tally.failures.append(Failure(error))

    def _fail(self, fault: Fault, entries: Sequence[QueuedMessage]) -> None:
        self._strikes += fault.cost
        ids, now = [entry.id for entry in entries], clock.now()
        self._left_queued.update(ids)
        # Each attempt shrinks the next batch, which is no cure for an outage.
        attempts = max(1, max(entry.attempts for entry in entries) + (not fault.outage))
        self.user.update(_mark_failed, ids, str(fault), attempts, retry_at(entries, now))
        self.tally.failures.append(Failure(str(fault), tuple(ids)))
        log.warning("Learning from %d messages failed, and they stay queued. %s", len(ids), fault)


def _mark_failed(record: Record, ids: list[str], error: str, attempts: int, due: datetime) -> None:
    if record.exists:
        Queue(record).mark_failed(ids, error, attempts, due)
