"""One session of a user as a LangChain chat message history."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from agent_memory.operations.messages.conversion import to_langchain
from agent_memory.records import limits
from agent_memory.user import User


class MemoryChatHistory(BaseChatMessageHistory):
    """What is added here can be recalled from any session. `learn` and `metadata` are as in `User.add`."""

    def __init__(
        self,
        user: User,
        session: str = "default",
        *,
        learn: bool | BaseChatModel = False,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.user, self.session, self.learn = user, limits.label(session, "The session"), learn
        self.metadata = limits.metadata(metadata)
        self._read_at: str | None = None

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        self._read_at = self.user.revision()
        return [to_langchain(message) for message in self.user.messages(self.session) if not message.withdrawn_at]

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        # A history appends whatever it is given, while `add` would skip an id that is stored or was forgotten.
        fresh = [message.model_copy(update={"id": None}) for message in messages]
        user = self.user
        if self._read_at and any(message.type != "human" for message in messages):
            # The first reply after a read was written from it.
            user, self._read_at = user.based_on(self._read_at), None
        user.add(fresh, session=self.session, metadata=self.metadata, learn=self.learn, embed=False)

    def clear(self) -> None:
        """Forget the session for good, with the facts that rest on it alone."""
        self.user.forget_session(self.session)
        self._read_at = None
