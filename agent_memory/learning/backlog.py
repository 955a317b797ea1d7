"""The work that waits in a user's queue: which messages go together, and when. Nothing here reads their words.

The background reads only the front of the queue, so that a turn costs the same however much is waiting.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeAlias

from agent_memory.operations.retries import ATTEMPTS
from agent_memory.runtime import clock
from agent_memory.settings import LearningSettings
from agent_memory.storage import NEVER, Queue, Record
from agent_memory.storage.queue import Lanes, QueuedMessage

FRONT = 500
"""How many queued messages the background reads at a time. It has room for two of the longest episodes."""

BATCH_MESSAGES = 32
EPISODE_MESSAGES = 200
FIRST_WAIT = timedelta(seconds=3)
"""A new user's first words say the most about them, so they do not wait long for a batch to fill."""
ISOLATED = 4
"""After this many failed attempts, a message is tried by itself."""
_SOONEST_RETRY, _LATEST_RETRY = timedelta(seconds=10), timedelta(hours=6)
_GIVE_UP_AFTER = timedelta(days=1)

Conversation: TypeAlias = Sequence[QueuedMessage]
Group: TypeAlias = list[Conversation]
"""The conversations, or parts of them, that share a call."""


@dataclass(frozen=True)
class Backlog:
    """The first `limit` queued messages of some lanes, or all of them. With `force`, nothing waits for its time."""

    lanes: Lanes
    settings: LearningSettings
    force: bool = False
    limit: int | None = FRONT

    def groups(self, record: Record, tried: Collection[str] = ()) -> list[Group]:
        """Return the groups to learn from now, leaving out the messages that were `tried` and are still queued."""
        limit, gap = self.limit and self.limit + len(tried), self.settings.episode_gap
        queued = Queue(record).unlearned(self.lanes, limit)
        left = [message for message in queued if message.id not in tried]
        wait = None if self.force else self._wait(record)
        groups = [
            group
            for own in _by_agent(left)
            for group in (_grouped(own, gap) if wait is None else self._ready(own, wait))
        ]
        # The last group may go on beyond the limit, so it waits for the next look.
        return (groups[:-1] or groups) if len(queued) == limit else groups

    def _ready(self, entries: Sequence[QueuedMessage], wait: timedelta) -> list[Group]:
        """Return the groups that the background should learn now: not one that may yet fill up, or that backs off."""
        gap, now = self.settings.episode_gap, clock.now()
        fresh = [entry for entry in entries if not entry.attempts]
        due = _grouped(fresh, gap)
        if due and now < _quiet_at(fresh, wait) and sum(map(_spoken, due[-1])) < BATCH_MESSAGES:
            due.pop()
        return due + _grouped((entry for entry in entries if entry.attempts and (entry.retry_at or now) <= now), gap)

    def next_group_at(self, record: Record) -> datetime | None:
        """Return when `groups` will next have something for one of the models that serve these lanes."""
        queued = Queue(record).unlearned(self.lanes, self.limit)
        times = [entry.retry_at or clock.EPOCH for entry in queued if entry.attempts]
        for fresh in _by_agent(entry for entry in queued if not entry.attempts):
            most = max(_spoken(entry for entry in fresh if entry.lane == lane) for lane in self.lanes)
            times.append(_quiet_at(fresh, timedelta(0) if most >= BATCH_MESSAGES else self._wait(record)))
        return min(times, default=None)

    def _wait(self, record: Record) -> timedelta:
        """Return how long a batch that is not full waits for more."""
        wait = self.settings.wait
        return wait if Queue(record).has_learned(among_last=FRONT) else min(wait, FIRST_WAIT)

    def episodes(self, record: Record, since: datetime | None = None) -> list[tuple[Conversation, datetime]]:
        """Return the messages of each episode that is still to be written, and when it is over.

        More of an old conversation may be on its way, so it also stays open for a while after its last message arrived.
        """
        queued, gap = Queue(record).outside_episodes(self.lanes, self.limit, since), self.settings.episode_gap
        wait = None if self.force else self.settings.wait
        found = [
            (part, max(whole[-1].at + gap, _quiet_at(whole, min(wait, gap)) if wait else clock.EPOCH))
            for whole in _conversations(queued, gap)
            for part in _parts(whole, EPISODE_MESSAGES)
        ]
        if len(queued) != self.limit:
            return found
        # A session's last episode may go on beyond the limit. If all may, one is cut there so that the queue moves.
        open_ends = {
            (message.agent, message.session): message for message in queued if message.at + gap > queued[-1].at
        }
        return [
            (each, over) for each, over in found if each[-1] != open_ends.get((each[-1].agent, each[-1].session))
        ] or found[:1]

    def finished(self, record: Record, since: datetime | None = None) -> list[Conversation]:
        return [each for each, over in self.episodes(record, since) if over <= clock.now()]

    def to_summarise(self, record: Record) -> list[Conversation]:
        """Return the finished conversations that will not get their episode while they are learned."""
        return [each for each in self.finished(record) if not awaits_learning(each)]


def _spoken(entries: Iterable[QueuedMessage]) -> int:
    """Count the messages that a model would be shown."""
    return sum(entry.role in ("user", "assistant") for entry in entries)


def _by_agent(entries: Iterable[QueuedMessage]) -> list[list[QueuedMessage]]:
    """Two agents' messages never share a call. The common ones come first, as an agent's facts may replace theirs."""
    own = defaultdict[str, list[QueuedMessage]](list)
    for entry in entries:
        own[entry.agent].append(entry)
    return [own[agent] for agent in sorted(own)]


def _conversations(entries: Iterable[QueuedMessage], gap: timedelta) -> list[Conversation]:
    """Cut entries, which are in time order, wherever their session was quiet for `gap`."""
    found: list[Conversation] = []
    latest: dict[tuple[str, str], list[QueuedMessage]] = {}
    for entry in entries:
        if (session := (entry.agent, entry.session)) not in latest or entry.at - latest[session][-1].at >= gap:
            latest[session] = []
            found.append(latest[session])
        latest[session].append(entry)
    return found


def _grouped(entries: Iterable[QueuedMessage], gap: timedelta) -> list[Group]:
    """Pack entries into calls, oldest first, keeping a conversation whole if it fits in one.

    What has failed goes last and apart, in ever smaller groups, until the message at fault is alone.
    """
    by_attempts: dict[int, list[QueuedMessage]] = defaultdict(list)
    for entry in entries:
        by_attempts[entry.attempts].append(entry)
    packed: list[Group] = []
    for attempts, tried in sorted(by_attempts.items()):
        size, room = max(1, BATCH_MESSAGES // 4 ** max(0, min(attempts, ISOLATED) - 1)), -1
        for part in (part for whole in _conversations(tried, gap) for part in _parts(whole, size)):
            if _spoken(part) > room:
                packed.append([])
                room = size
            packed[-1].append(part)
            room -= _spoken(part)
    return packed


def _parts(conversation: Conversation, size: int) -> Iterator[Conversation]:
    start = count = 0
    for place, entry in enumerate(conversation):
        if (count := count + _spoken([entry])) > size:
            yield conversation[start:place]
            start, count = place, 1
    yield conversation[start:]


def _quiet_at(fresh: Sequence[QueuedMessage], wait: timedelta) -> datetime:
    return max(entry.added_at for entry in fresh) + wait


def retry_at(entries: Sequence[QueuedMessage], now: datetime) -> datetime:
    """Back off by as long as the messages have waited so far, which doubles the wait with each failure.

    The background gives up on a message that has failed often, for a day. An outage is not counted against it.
    """
    waited = now - max(entry.added_at for entry in entries)
    if waited >= _GIVE_UP_AFTER and min(entry.attempts for entry in entries) + 1 >= ATTEMPTS:
        return NEVER
    return now + min(max(waited, _SOONEST_RETRY), _LATEST_RETRY)


def awaits_learning(conversation: Conversation) -> bool:
    """Whether learning has still to read it, and may summarise it in the same call."""
    return any(not entry.learned and entry.attempts < ISOLATED for entry in conversation)
