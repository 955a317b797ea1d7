"""Keeping one session's record in step with an agent's state."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from langchain_core.messages import BaseMessage

from agent_memory.errors import NotFoundError
from agent_memory.integrations import turns
from agent_memory.records import Message
from agent_memory.user import User

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_SLACK = 8
_USUAL_TAIL = 200
_LONGEST_TAIL = 10_000


class Recorder:
    """Made for one look at an agent's state."""

    def __init__(self, user: User, session: str, state: Sequence[BaseMessage]) -> None:
        self._user, self._session = user, session
        self._previous, self._turn = turns.last_turns(state)
        self._length = min(len(state), _USUAL_TAIL) + _SLACK
        self._asked = [turns.question(message, session) for message in self._turn.asked]

    @cached_property
    def tail(self) -> list[Message]:
        """The end of the session, as it was before this look."""
        tail = self._user.messages(self._session, limit=self._length)
        if self._turn.steps and len(tail) == self._length and not any(message.role == "user" for message in tail):
            return self._user.messages(self._session, limit=_LONGEST_TAIL)
        return tail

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

    def before_model(self, learn: "bool | BaseChatModel", known: Message | None) -> Message | None:
        """Store what is new, and return the stored question. `known` is what this returned earlier in the turn."""
        if self._turn.steps and (question := known or self.question):
            self._answer(question, learn, finished=False)
            return question
        new = self._left_over()
        # Timed now, so that they sort after what was left over.
        asked = [turns.question(message, self._session) for message in self._turn.asked]
        new += [message for message in asked if not turns.stored_as(message, self.tail)]
        if asked:
            # An app may send steps of its own after the question, such as a lookup that it has made.
            new += turns.answers(self._turn.steps, asked[-1], finished=False)
        self._user.add(turns.missing(new, self.tail), learn=learn, embed=False)
        return self.question or next(reversed(asked), None)

    def after_run(self, learn: "bool | BaseChatModel", known: Message | None) -> None:
        if question := known or self.question:
            self._answer(question, learn, finished=True)

    def _answer(self, question: Message, learn: "bool | BaseChatModel", *, finished: bool) -> None:
        """Store the turn's steps. If the question was forgotten or erased meanwhile, they do not bring it back."""
        steps = turns.answers(self._turn.steps, question, finished=finished)
        if len(steps) > 1:  # A lone answer is not worth a read: `add` skips it if it is stored.
            steps = turns.missing(steps, self.tail)
        self._user.add(steps, learn=learn, embed=False, reply_to=question.id)

    @cached_property
    def question(self) -> Message | None:
        """The stored message that the run is answering."""
        if not self._asked:
            return next(iter(turns.unanswered(self.tail)), None) if self._turn.steps else None
        asked = self._asked[-1]
        if (found := turns.stored_as(asked, self.tail)) or not self._turn.steps:
            return found
        with suppress(NotFoundError):  # Other runs in this session may have pushed it out of the tail.
            self._user.get(asked.id)
            return asked
        # A client may resend an answered turn, to have the answer continued.
        latest = next((message for message in reversed(self.tail) if message.role == "user"), None)
        return latest if latest and latest.content == asked.content else None

    def _left_over(self) -> list[Message]:
        """Return the steps of a turn that was cut short, as by a stream that its reader left."""
        if self._previous.asked and (waiting := turns.unanswered(self.tail)):
            asked = turns.question(self._previous.asked[-1], self._session)
            if any(message.id == asked.id for message in waiting):
                return turns.answers(self._previous.steps, asked, finished=False)
        return []
