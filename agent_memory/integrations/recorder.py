"""Keeping one session's record in step with an agent's state: storing what is new, and withdrawing what it has left.

A thread leaves turns behind when a reply is regenerated or a message is edited. A message that is missing from the
state proves nothing, since trimming and summarising remove messages too. It is abandoned only if it was recorded after
the point from which the state goes on.

Several agents may share a thread. Each stores the questions that it is asked and its own steps. Another agent's turn
may never have been in this one's state, so it is abandoned only if the checkpoints show it on another branch.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from agent_memory.errors import NotFoundError
from agent_memory.integrations import checkpoints, transcript
from agent_memory.integrations.scope import viewing
from agent_memory.operations import staleness, turns
from agent_memory.records import Context, Message
from agent_memory.records.agents import sees
from agent_memory.user import User

_SLACK = 8
_USUAL_TAIL = 200
_LONGEST_TAIL = 10_000
BRANCH = "memory_branch"
"""The key of the `Branch` in an agent's state."""

_RECORDED = re.compile(r"(?:message|reply|said)-[0-9a-f]{20}")


class Branch(TypedDict):
    """The ids of the first and the last question that were answered on the way to a checkpoint."""

    first: str
    last: str


class Recorder:
    """Compares an agent's state with its session's record, and stores what is new. It is made for one look."""

    def __init__(
        self,
        user: User,
        session: str,
        state: Sequence[BaseMessage],
        metadata: Mapping[str, Any] | None = None,
        *,
        stored: bool = True,
    ) -> None:
        self._user, self._session, self._state, self._metadata = user, session, state, metadata
        self._agent, self._everyone = user.agent, viewing(user, None)
        self._previous, turn = transcript.last_turns(state)
        self._length = min(len(state), _USUAL_TAIL) + _SLACK
        self._has_steps = bool(turn.steps)
        self._asked = [self._question(message) for message in turn.asked]
        self._turn = replace(turn, steps=self._own_steps(turn) if stored else turn.steps)
        self.is_under_way = bool(self._turn.steps)
        self.began_at = transcript.began_at(self._turn.steps)
        """The memory's revision at this agent's first model call of the turn."""

    @cached_property
    def _whole(self) -> list[Message]:
        """The end of the session, with every agent's messages, as it was before this look."""
        tail = self._everyone.messages(self._session, limit=self._length)
        if self._has_steps and len(tail) == self._length and not any(map(turns.opens_turn, self._seen(tail))):
            return self._everyone.messages(self._session, limit=_LONGEST_TAIL)
        return tail

    @property
    def tail(self) -> list[Message]:
        """What this agent sees of the end of the session."""
        return self._seen(self._whole)

    @property
    def opening_id(self) -> str | None:
        return next((found.id for message in self._asked if (found := self._retried(message))), None)

    def _seen(self, messages: Iterable[Message]) -> list[Message]:
        return [message for message in messages if sees(self._agent, message.agent)]

    def _question(self, message: BaseMessage) -> Message:
        """Return a user's message as this agent stores it, unless it sees a copy that another has stored."""
        own, tail = transcript.question(message, self._session, self._agent), self.tail
        stored = {each.id for each in tail}
        ids = transcript.copies([message], self._session, {each.agent for each in tail}) & stored
        return own if own.id in stored else replace(own, id=min(ids, default=own.id))

    def _retried(self, asked: Message) -> Message | None:
        # A question that was handed to another agent is answered, though this one cannot see the answer.
        return turns.retried(asked, [m for m in self._whole if m.role != "user" or sees(self._agent, m.agent)])

    def _own_steps(self, turn: transcript.AgentTurn) -> list[BaseMessage]:
        others = [message for message in self._whole if message.agent != self._agent and not message.withdrawn_at]
        return transcript.own_steps(turn.steps, self._agent, self._since(turn.asked, others))

    def _since(self, asked: Sequence[BaseMessage], messages: Sequence[Message]) -> list[Message]:
        """Return those of `messages` that were stored after the first copy of any of these questions."""
        if not messages:
            return []
        ids = transcript.copies(asked, self._session, {message.agent for message in self._whole})
        start = next((message.at for message in self._whole if message.id in ids), None)
        return [message for message in messages if start and message.at >= start]

    @property
    def query(self) -> str:
        """The user's latest words: several messages in a row are one request."""
        asked = self._asked or ([self.question] if self.question else [])
        return "\n".join(dict.fromkeys(message.content for message in asked if message.content.strip()))

    @property
    def turn_id(self) -> str | None:
        """What tells this turn from the user's others, whether or not it is stored."""
        asked = self._asked[-1] if self._asked else self.question
        return asked.id if asked else None

    def stored_request(self) -> set[str]:
        """Return the ids under which the user's latest words are stored."""
        stored = (self.question, *map(self._retried, self._asked))
        return {message.id for message in stored if message}

    def withdraw_abandoned(self, branch: Branch | None) -> None:
        """Withdraw what this run replaces: the answer that it regenerates, and the turns of the branch it left."""
        if not self._asked:
            return
        asked = self._asked[-1]
        if checkpoints.are_kept() and (left := self._left_behind(branch)):
            self._withdraw(left)
            if any(message.id == asked.id and message.withdrawn_at for message in self.tail):
                self._user.restore(asked.id)  # The user has edited their way back to these words.
                del self._whole
        steps = self._steps(asked, finished=False)
        self._withdraw(_rejected_answer(self.tail, asked, steps, self._agent))
        if checkpoints.are_kept() and not self.is_under_way:
            self._withdraw(self._on_other_branches(branch))

    def _on_other_branches(self, branch: Branch | None) -> list[Message]:
        """Return what any agent recorded on a branch that the thread has left."""
        whole, place = self._in_common(branch, self._everyone)
        later = _live(whole[0 if place is None else place + 1 :])
        here = set(map(transcript.gist, self._state[-self._length :])) if later else set()
        # Reading checkpoints is slow, and most turns have nothing that could be on another branch.
        if not any(turns.opens_turn(m) or (m.agent != self._agent and transcript.gist(m) not in here) for m in later):
            return []
        kept, left = checkpoints.branches()
        agents = {message.agent for message in later}
        asked = transcript.copies(left, self._session, agents)
        asked -= transcript.copies([*kept, *self._state], self._session, agents)
        kept_ids = {message.id for message in kept}
        steps = {transcript.gist(m) for m in left if m.id not in kept_ids and not transcript.is_said(m)}
        steps -= set(map(transcript.gist, transcript.last_turns(self._state)[1].steps))
        replies = self._since(self._turn.asked, [m for m in whole if m.agent != self._agent and m.role != "user"])
        return [m for m in later if m.id in asked] + [m for m in _live(replies) if transcript.gist(m) in steps]

    def _in_common(self, branch: Branch | None, reader: User) -> tuple[list[Message], int | None]:
        """Return the end of the session as `reader` sees it, and the place in it from which the state goes on."""
        tail = [message for message in self._whole if sees(reader.agent, message.agent)]
        place = _last_in_common(tail, self._state, self._session, branch)
        if place is None and len(self._whole) == self._length:
            tail = reader.messages(self._session, limit=_LONGEST_TAIL)
            place = _last_in_common(tail, self._state, self._session, branch)
        return tail, place

    def _left_behind(self, branch: Branch | None) -> list[Message]:
        tail, place = self._in_common(branch, self._user)
        if (edited := _edited(tail, self._turn.asked)) is not None and (place is None or edited > place):
            place = edited - 1
        if place is None and tail and not branch:
            # The first message was replaced, or else the thread has lost its checkpoints and starts afresh.
            firsts = {saved["first"] for saved in checkpoints.saved_values(BRANCH)}
            place = next((at - 1 for at, message in enumerate(tail) if message.id in firsts), None)
        left = [] if place is None else [m for m in _turns_after(tail, place) if m.agent == self._agent]
        # The same words, still unanswered, are this turn being retried.
        return [] if left and (retried := self.question) and retried.id == left[0].id != self._asked[-1].id else left

    def _withdraw(self, messages: Sequence[Message]) -> None:
        done: set[str] = set()
        for message in messages:
            if message.id not in done:
                with suppress(NotFoundError):  # It was forgotten meanwhile.
                    done.update(self._everyone.withdraw(message.id).messages)
        if messages:
            self.began_at = self._user.revision()  # A run that replaces an answer begins here, not with that answer.
            for name in ("_whole", "question"):
                vars(self).pop(name, None)

    def _steps(self, question: Message, *, finished: bool) -> list[Message]:
        """Return the turn's steps. One that repeats a rejected step gets an id of its own, or it would stay hidden."""
        if not self._turn.steps:
            return []
        withdrawn = {transcript.bare_id(message) for message in self.tail if message.withdrawn_at}
        # After a withdrawal during the turn, its own steps are stored withdrawn, and are not rejected ones.
        rejected = () if transcript.bare_id(question) in withdrawn or (withdrawn and self._new_epoch()) else withdrawn
        return transcript.answers(self._turn.steps, question, self._agent, finished=finished, rejected=rejected)

    def _new_epoch(self) -> bool:
        return (
            bool(self.began_at) and staleness.parse(self.began_at).epoch != staleness.parse(self._user.revision()).epoch
        )

    def _add(
        self,
        messages: list[Message],
        began_at: str | None,
        learn: bool | BaseChatModel,
        reply_to: str | None = None,
        context: Context | None = None,
    ) -> None:
        writer = self._user.based_on(began_at) if began_at else self._user
        given = context if turns.last_replies(messages) else None
        writer.add(messages, metadata=self._metadata, learn=learn, embed=False, reply_to=reply_to, context=given)

    def before_model(
        self, learn: bool | BaseChatModel, known: Message | None, context: Context | None
    ) -> Message | None:
        """Store what is new, and return the stored question. `known` is what this returned earlier in the turn.

        `context` is what the model was shown at its last call.
        """
        if self._turn.steps and (question := known or self.question):
            self._answer(question, learn, context, finished=False)
            return question
        earlier = self._own_steps(self._previous)
        if left_over := transcript.missing(self._left_over(earlier), self.tail):
            self._add(left_over, transcript.began_at(earlier), learn)
        # Timed now, so that they sort after what was left over.
        asked = [self._question(message) for message in self._of_this_run()]
        new = [message for message in asked if not self._retried(message)]
        if asked:
            # An app may send steps of its own after the question, such as a lookup that it has made.
            new += transcript.answers(self._turn.steps, asked[-1], self._agent, finished=False)
        self._add(transcript.missing(new, self.tail), None, learn)
        return self.question or next(reversed(asked), None)

    def _of_this_run(self) -> list[BaseMessage]:
        """Leave out questions that an earlier run left unanswered: it was unstored or another agent's, or has them."""
        asked = self._turn.asked
        if all(map(self._retried, self._asked[:-1])):
            return asked
        earlier = checkpoints.from_earlier_runs(asked[-1])
        return [message for message in asked if message.id not in earlier]

    def after_run(self, learn: bool | BaseChatModel, known: Message | None, context: Context | None) -> Message | None:
        if question := known or self.question:
            self._answer(question, learn, context, finished=True)
        return question

    def _answer(
        self, question: Message, learn: bool | BaseChatModel, context: Context | None, *, finished: bool
    ) -> None:
        """Store the turn's steps. If the question was forgotten or erased meanwhile, they do not bring it back."""
        steps = transcript.missing(self._steps(question, finished=finished), self.tail)
        self._add(steps, self.began_at, learn, question.id, context)

    @cached_property
    def question(self) -> Message | None:
        """The stored message that the run is answering."""
        if not self._asked:
            return next(iter(turns.unanswered(self.tail)), None) if self._turn.steps else None
        asked = self._asked[-1]
        if (found := self._retried(asked)) or not self._turn.steps:
            return found
        with suppress(NotFoundError):  # Other runs in this session may have pushed it out of the tail.
            self._user.get(asked.id)
            return asked
        # A client may resend an answered turn, to have the answer continued.
        latest = next((message for message in reversed(self.tail) if turns.opens_turn(message)), None)
        return latest if latest and latest.content == asked.content else None

    def _left_over(self, steps: Sequence[BaseMessage]) -> list[Message]:
        """Return the steps of a turn that was cut short, as by a stream that its reader left."""
        if self._previous.asked and (waiting := turns.unanswered(self.tail)):
            asked = self._question(self._previous.asked[-1])
            if any(message.id == asked.id for message in waiting):
                return transcript.answers(steps, asked, self._agent, finished=False)
        return []


def _rejected_answer(
    tail: Sequence[Message], question: Message, steps: Sequence[Message], agent: str | None
) -> list[Message]:
    """Return the part of its finished answer to `question` after the `steps` from which an agent starts again."""
    ids = [message.id for message in tail]
    if question.id not in ids:
        return []
    following = tail[ids.index(question.id) + 1 :]
    end = next((place for place, message in enumerate(following) if turns.opens_turn(message)), len(following))
    replies = [message for message in _live(following[:end]) if message.agent == agent]
    if not (replies and turns.ends_run(replies[-1])):
        return []
    rejected = transcript.missing(replies, steps)
    return rejected if replies[-1] in rejected else []


def _last_in_common(
    tail: Sequence[Message], state: Sequence[BaseMessage], session: str, branch: Branch | None
) -> int | None:
    """Return the place in `tail` of the latest question that the state descends from."""
    known = transcript.copies(state, session, {message.agent for message in tail})
    known |= {branch["last"]} if branch else set()
    return max((place for place, message in enumerate(tail) if message.id in known), default=None)


def _turns_after(tail: Sequence[Message], place: int) -> list[Message]:
    later = (
        at for at in range(place + 1, len(tail)) if turns.opens_turn(tail[at]) and _RECORDED.fullmatch(tail[at].id)
    )
    return _live(tail[next(later, len(tail)) :])


def _edited(tail: Sequence[Message], asked: Iterable[BaseMessage]) -> int | None:
    """Return the place of a question that the state now has with other words, under the same id."""
    places = (
        place
        for message in asked
        for place, stored in enumerate(tail)
        if stored.role == "user" and not stored.withdrawn_at and stored.content != transcript.words(message)
        if stored.id == transcript.question_id(stored.session, message.id, stored.content, stored.agent)
    )
    return min(places, default=None)


def _live(messages: Sequence[Message]) -> list[Message]:
    """Return those that the middleware recorded. What an app adds to the session is in no branch."""
    return [message for message in messages if not message.withdrawn_at and _RECORDED.fullmatch(message.id)]
