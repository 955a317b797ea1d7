"""Keeping one session's record in step with an agent's state."""

from collections.abc import Sequence
from contextlib import suppress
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
    """Made for one look at the state. `tail` is the end of the session; `question` is what the run is answering."""

    def __init__(self, user: User, session: str, state: Sequence[BaseMessage]) -> None:
        self._user, self._session = user, session
        self._previous, self._turn = turns.last_turns(state)
        length = min(len(state), _USUAL_TAIL) + _SLACK
        self.tail: list[Message] = user.messages(session, limit=length)
        if self._turn.steps and len(self.tail) == length and not any(m.role == "user" for m in self.tail):
            self.tail = user.messages(session, limit=_LONGEST_TAIL)
        self._asked = [turns.question(message, session) for message in self._turn.asked]
        self.question = self._stored_question()

    @property
    def query(self) -> str:
        """The user's latest words: several messages in a row are one request."""
        asked = self._asked or ([self.question] if self.question else [])
        return "\n".join(dict.fromkeys(message.content for message in asked if message.content.strip()))

    def record(self, learn: "bool | BaseChatModel", *, finished: bool) -> None:
        """Store what is new. If the question was forgotten or erased meanwhile, its answers do not bring it back."""
        if self._turn.steps or finished:
            new = turns.answers(self._turn.steps, self.question, finished=finished) if self.question else []
        else:
            new = self._left_over()
            # Timed now, so that they sort after what was left over.
            asked = [turns.question(message, self._session) for message in self._turn.asked]
            new += [message for message in asked if not turns.stored_as(message, self.tail)]
            self.question = self.question or next(reversed(asked), None)
        if new := turns.missing(new, self.tail):
            self._user.add(new, learn=learn, embed=False)

    def _stored_question(self) -> Message | None:
        if not self._asked:
            return next(iter(turns.unanswered(self.tail)), None) if self._turn.steps else None
        found = turns.stored_as(self._asked[-1], self.tail)
        if found is None and self._turn.steps:
            with suppress(NotFoundError):  # Other runs in this session may have pushed it out of the tail.
                self._user.get(self._asked[-1].id)
                found = self._asked[-1]
        return found

    def _left_over(self) -> list[Message]:
        """Return the steps of a turn that was cut short, as by a stream that its reader left."""
        if self._previous.asked and (waiting := turns.unanswered(self.tail)):
            asked = turns.question(self._previous.asked[-1], self._session)
            if any(message.id == asked.id for message in waiting):
                return turns.answers(self._previous.steps, asked, finished=False)
        return []
