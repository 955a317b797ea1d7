"""Making a model call visible: to the app's LangChain callbacks, and in the user's count of calls and tokens."""

import logging
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig

from agent_memory.errors import StorageError
from agent_memory.operations import UserStore
from agent_memory.providers.usage import reply_in, usage_of
from agent_memory.records import Usage
from agent_memory.storage import is_shared, spending

log = logging.getLogger("agent_memory")

CHAT = "chat"
"""The job of answering a user. The others are named in `storage.schedule`."""


def config(user: UserStore, job: str, *, counted: bool = True) -> RunnableConfig:
    """Return the config with which to call a model for a user."""
    name, kind = user.name(), "shared" if is_shared(user.key) else "user"
    whose = {kind: name, "job": job} | ({"agent": user.agent} if user.agent else {})
    return {
        "callbacks": [*user.store.callbacks, *([_Meter(user, job)] if counted else [])],
        "tags": ["agent-memory", *(f"{label}:{value}" for label, value in whose.items())],
        "metadata": {"user_id" if label == "user" else label: value for label, value in whose.items()},
    }


class _Meter(BaseCallbackHandler):
    """Counts each call that ends, whether or not it gave an answer."""

    def __init__(self, user: UserStore, job: str) -> None:
        self._user, self._job = user, job
        self._prompts: dict[UUID, list[BaseMessage]] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **_: Any
    ) -> None:
        self._prompts[run_id] = messages[0]

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self._count(run_id, _reply(response))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        so_far = _reply(details.get("response"))
        self._count(run_id, reply_in(error) or (so_far if so_far and so_far.text else None))

    def _count(self, run_id: UUID, reply: BaseMessage | None) -> None:
        prompt = self._prompts.pop(run_id, [])
        used = usage_of(prompt, reply) if reply else Usage()
        try:
            self._user.update(spending.add, self._job, used.input_tokens, used.output_tokens)
        except StorageError as error:
            log.warning("A model call could not be counted (%s).", type(error).__name__)


def _reply(response: LLMResult | None) -> BaseMessage | None:
    generations = (each for choices in response.generations for each in choices) if response else ()
    return next((each.message for each in generations if isinstance(each, ChatGeneration)), None)
