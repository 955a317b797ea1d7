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

    @property
    def turn_id(self) -> str | None:
        """What tells this turn from the user's others, whether or not it is stored."""
        asked = self._asked[-1] if self._asked else self.question
        return asked.id if asked else None

    def before_model(self, learn: "bool | BaseChatModel", *, seen: bool) -> None:
        """Store what is new. `seen` says that the turn was stored before, so if it is missing, it was removed."""
        if self._turn.steps and (self.question or seen):
            self._follow(learn, finished=False)
            return
        new = self._left_over()
        # Timed now, so that they sort after what was left over.
        asked = [turns.question(message, self._session) for message in self._turn.asked]
        new += [message for message in asked if not turns.stored_as(message, self.tail)]
        # An app may send steps of its own after the question, such as a lookup that it has made.
        self._add([*new, *(turns.answers(self._turn.steps, asked[-1], finished=False) if asked else ())], learn)

    def after_run(self, learn: "bool | BaseChatModel") -> None:
        self._follow(learn, finished=True)

    def _follow(self, learn: "bool | BaseChatModel", *, finished: bool) -> None:
        """Store the new steps. If the question was forgotten or erased meanwhile, they do not bring it back."""
        if self.question:
            self._add(turns.answers(self._turn.steps, self.question, finished=finished), learn)

    def _add(self, messages: Sequence[Message], learn: "bool | BaseChatModel") -> None:
        if new := turns.missing(messages, self.tail):
            self._user.add(new, learn=learn, embed=False)

    def _stored_question(self) -> Message | None:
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
