"""A user's messages in a table, with what only their order tells: who answered whom, and whose words they hold."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property, reduce

import numpy as np

from agent_memory.index.building import Flag
from agent_memory.index.segment import KINDS, SECRET, Array, Ints, Segment
from agent_memory.index.table import NOBODY, Table
from agent_memory.language import secrets
from agent_memory.language.text import Span, terms
from agent_memory.records import Message

SILENCE = timedelta(hours=12)
"""A reply may come hours later, but a message after a longer silence starts another conversation."""
_OPEN_SECONDS = 4 * 3600
# When a message ends by announcing someone else's words this surely, the user's next one is taken to hold them.
_ANNOUNCED = 0.55


class MessageTable(Table):
    """`read` returns the messages of some `memories`. It is asked for one by each speaker, and those with secrets."""

    def __init__(self, segments: Sequence[Segment], read: Callable[[Array], Sequence[Message]]) -> None:
        super().__init__(segments)
        memories, count = self.memories, len(self)
        self.live = memories["flags"] & Flag.SILENT.value == 0
        self.from_user = self.kind == KINDS.index("user")
        self.speaker = memories["speaker"].copy()

        by_session = np.flatnonzero(self.live)[np.argsort(memories["group"][self.live], kind="stable")]
        sessions, earlier, later = memories["group"][by_session], by_session[:-1], by_session[1:]
        linked = (sessions[:-1] == sessions[1:]) & (abs(np.diff(self.at[by_session])) <= SILENCE.total_seconds())
        # `before` and `after` have one more place, so that `NOBODY` leads to `NOBODY`.
        self.before, self.after = np.full((2, count + 1), NOBODY, np.intp)
        self.conversation, self.marked_prompt, self.secret_before = np.full((3, count), NOBODY, np.intp)
        self.before[later[linked]], self.after[earlier[linked]] = earlier[linked], later[linked]
        self.conversation[by_session] = np.cumsum(self.before[by_session] == NOBODY)
        """Which unbroken run of messages, in one session, each belongs to."""

        # Each message's latest predecessor that is the user's, or that opens the conversation.
        opens = self.from_user[by_session] | (self.before[by_session] == NOBODY)
        asked = by_session[np.maximum.accumulate(np.arange(len(by_session)) * opens)]
        marked = ~opens & self.from_user[asked] & (memories["flags"][asked] & Flag.MARKED.value > 0)
        self.marked_prompt[by_session[marked]] = asked[marked]
        """The user's message that each one answers, where the classifier noted something in that."""

        own, sessions = by_session[self.from_user[by_session]], sessions[self.from_user[by_session]]
        self.announced = np.zeros(count, np.float32)
        self.announced[own[1:]] = memories["announces"][own[:-1]] * (sessions[:-1] == sessions[1:])
        self.announced[self.announced < _ANNOUNCED] = 0
        self.standing[self.announced > 0], self.current_until[self.announced > 0] = 0, -np.inf
        self.last_current = float(self.current_until.max(initial=-np.inf))

        earlier, later = earlier[linked], later[linked]
        both_users = self.from_user[earlier] & self.from_user[later]
        people = np.count_nonzero(both_users & (self.speaker[earlier] != self.speaker[later]))
        assistant = np.count_nonzero(self.live & (self.kind == KINDS.index("assistant")))
        self.between_people = bool(people > max(int(assistant), count // 20))
        """Whether this is mostly people talking to each other, not someone talking to an assistant."""
        self._name_speakers(read)
        self._gather_secrets(read)

    def _name_speakers(self, read: Callable[[Array], Sequence[Message]]) -> None:
        spoken = np.flatnonzero(self.live & (self.kind != KINDS.index("tool")))
        speakers, firsts = np.unique(self.speaker[spoken], return_index=True)
        self.assistants = set[int]()
        self.speakers_by_term: dict[str, set[int]] = {}
        for speaker, message in zip(speakers.tolist(), read(self.memories[spoken[firsts]]), strict=True):
            if message.role == "assistant":
                self.assistants.add(speaker)
            for term in terms(message.name or ""):
                self.speakers_by_term.setdefault(term, set()).add(speaker)

    def _gather_secrets(self, read: Callable[[Array], Sequence[Message]]) -> None:
        self.stated_secrets: dict[int, list[Span]] = {}
        for row, start, end in self._with_rows_renumbered([s.secrets for s in self._segments], SECRET).tolist():
            self.stated_secrets.setdefault(int(self.owner[row]), []).append((start, end))
        followed = [number for number in self.stated_secrets if self.after[number] != NOBODY]
        self.secret_before[self.after[followed]] = followed
        # Each conversation's secrets include plain words, which are no secret elsewhere.
        self._secrets_within = defaultdict[int, set[str]](set)
        numbers = [number for number in self.stated_secrets if self.from_user[number]]
        for number, message in zip(numbers, read(self.memories[numbers]), strict=True):
            stated = secrets.values(message.content, self.stated_secrets[number])
            self._secrets_within[int(self.conversation[number])].update(stated)
        codes = {code for own in self._secrets_within.values() for code in own if secrets.is_distinctive(code)}
        for own in self._secrets_within.values():
            own -= codes
        self.codes = secrets.Repeats(codes)
        """Finds the secrets that are masked in every conversation."""

    def secrets_within(self, numbers: Iterable[int]) -> set[str]:
        """Return the secrets, besides `codes`, that the user gave in the conversations of these messages."""
        conversations = {int(self.conversation[number]) for number in numbers}
        return set[str]().union(*(self._secrets_within.get(each, ()) for each in conversations))

    def spoken_by(self, speakers: Iterable[int], numbers: Ints | slice = slice(None)) -> Array:
        own = self.speaker[numbers]
        return reduce(np.logical_or, (own == np.uint64(speaker) for speaker in speakers), np.zeros(len(own), np.bool_))

    @cached_property
    def new_terms(self) -> Array:
        """How many of each row's terms no earlier row has."""
        parts = [(s, offset) for s, offset in zip(self._segments, self._offsets, strict=False) if len(s.terms)]
        if not parts:
            return np.zeros(len(self.rows), np.float32)
        firsts = np.concatenate([np.minimum.reduceat(s.postings, s.starts[:-1]) + offset for s, offset in parts])
        _, earliest = np.unique(np.concatenate([segment.terms for segment, _ in parts]), return_index=True)
        return np.bincount(firsts[earliest], minlength=len(self.rows)).astype(np.float32)

    @cached_property
    def openings(self) -> tuple[Array, Array, Array]:
        """Of each message's first passage: its traits, its number of terms, and the logarithm of its new ones."""
        return self.traits[self.first_row], self.term_count[self.first_row], np.log1p(self.new_terms[self.first_row])

    @cached_property
    def recency(self) -> Array:
        """From 0 for the oldest message to 1 for the newest."""
        recency: Array = (self.at - self.at.min()) / (np.ptp(self.at) + 1)
        return recency

    def previous_conversation(self, now: float, is_under_way: Callable[[int], bool]) -> Ints:
        """Return the messages of the latest conversation, unless its last one shows that it is still under way."""
        earlier = self.live & (self.at <= now)
        for _ in range(2):
            if not earlier.any():
                break
            last = int(np.flatnonzero(earlier & (self.at == self.at[earlier].max()))[-1])
            members = self.conversation == self.conversation[last]
            if now - self.at[last] > _OPEN_SECONDS or not is_under_way(last):
                return np.flatnonzero(earlier & members)
            earlier &= ~members
        return np.zeros(0, np.intp)
