"""Showing a relayed call to the app's LangChain callbacks, and counting it, as if a chat model of ours had made it."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from langchain_core.callbacks import CallbackManager, CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, LLMResult

from agent_memory.errors import ModelError
from agent_memory.operations import metering
from agent_memory.providers.usage import usage_of
from agent_memory.records import Usage
from agent_memory.server.openai.completion import Completion
from agent_memory.user import User


class Run:
    """One call to the upstream. Making one starts it, which takes no work if there are no callbacks."""

    def __init__(self, user: User, model: str, messages: Sequence[Mapping[str, Any]], *, counted: bool) -> None:
        self._user, self._messages, self._counted = user, messages, counted
        self._runs: list[CallbackManagerForLLMRun] = []
        if user._store.store.callbacks:
            config = metering.config(user._store, metering.CHAT, counted=False)
            manager = CallbackManager.configure(
                config["callbacks"],
                inheritable_tags=config["tags"],
                inheritable_metadata=config["metadata"] | {"ls_model_name": model, "ls_model_type": "chat"},
            )
            self._runs = manager.on_chat_model_start(
                {"name": "endpoint"}, [self._prompt], name="endpoint", invocation_params={"model": model}
            )

    @cached_property
    def _prompt(self) -> list[BaseMessage]:
        return [_message(fields) for fields in self._messages]

    def end(self, completion: Completion) -> None:
        if not (self._counted or self._runs):
            return
        replies = [_reply(fields, reason) for fields, reason in completion.choices()]
        used = completion.usage or self._own_count(replies)
        for reply in replies[:1]:
            sent, received = used.input_tokens, used.output_tokens
            reply.usage_metadata = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
        result = LLMResult(generations=[[ChatGeneration(message=reply) for reply in replies]])
        for run in self._runs:
            if completion.is_whole and replies:
                run.on_llm_end(result)
            else:
                run.on_llm_error(ModelError("The upstream gave no whole answer, or the client left."), response=result)
        if self._counted:
            self._user.record_usage(metering.CHAT, used.input_tokens, used.output_tokens)

    def _own_count(self, replies: Sequence[AIMessage]) -> Usage:
        written = "".join(
            reply.text + "".join(json.dumps(call["args"]) for call in reply.tool_calls) for reply in replies
        )
        return usage_of(self._prompt, AIMessage(written)) if written else Usage()


def _message(fields: Mapping[str, Any]) -> BaseMessage:
    try:
        return convert_to_messages([dict(fields)])[0]
    except Exception:  # What LangChain cannot read is still the upstream's to judge.
        return ChatMessage(role=str(fields.get("role")), content=json.dumps(fields.get("content")))


def _reply(fields: Mapping[str, Any], reason: str | None) -> AIMessage:
    message = _message({"content": "", **fields, "role": "assistant"})
    reply = message if isinstance(message, AIMessage) else AIMessage(fields.get("content", ""))
    reply.response_metadata["finish_reason"] = reason
    return reply
