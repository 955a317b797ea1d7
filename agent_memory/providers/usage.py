"""What a model call cost."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from agent_memory.language.tokens import count_tokens
from agent_memory.records import Usage


def usage_of(prompt: Sequence[BaseMessage], reply: BaseMessage) -> Usage:
    """Return the provider's counts, or our own where it gives none."""
    if used := getattr(reply, "usage_metadata", None):
        return Usage(used["input_tokens"], used["output_tokens"])
    return Usage(sum(count_tokens(message.text) for message in prompt), count_tokens(reply.text))


def reply_in(error: BaseException) -> AIMessage | None:
    """OpenAI's client raises on an answer that was cut off, and that answer was still paid for."""
    completion: Any = getattr(error, "completion", None)
    if not completion:
        return None
    choice = completion.choices[0]
    reply = AIMessage(choice.message.content or "", response_metadata={"finish_reason": choice.finish_reason})
    if usage := completion.usage:
        sent, received = usage.prompt_tokens, usage.completion_tokens
        reply.usage_metadata = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
    return reply
