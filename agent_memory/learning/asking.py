"""Calling the model, counting what that costs, and telling one kind of failure from another."""

import weakref
from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig

from agent_memory.language.reasoning import answer_of
from agent_memory.learning import answer, faults
from agent_memory.learning.answer import SCHEMA, Answer
from agent_memory.learning.faults import Fault
from agent_memory.learning.report import Tally
from agent_memory.providers import endings, schemas
from agent_memory.providers.endings import Stopped
from agent_memory.providers.usage import reply_in, usage_of
from agent_memory.runtime.threads import waiting

_without_schemas: "weakref.WeakValueDictionary[int, BaseChatModel]" = weakref.WeakValueDictionary()


def extract(model: BaseChatModel, prompt: list[BaseMessage], tally: Tally, config: RunnableConfig) -> Answer:
    """Ask with the schema, or only in words if this model turns that down. Raise a `Fault` if it fails."""
    if id(model) not in _without_schemas and (invoke := schemas.bound(model, SCHEMA)):
        try:
            return _read(_call(invoke, prompt, tally, config))
        except Fault as fault:
            if not (fault.__cause__ and schemas.may_be_refused(fault.__cause__)):
                raise
    reply = _call(model.invoke, prompt, tally, config)
    _without_schemas[id(model)] = model
    return _read(reply)


def write(model: BaseChatModel, prompt: list[BaseMessage], tally: Tally, config: RunnableConfig) -> str:
    """Ask for prose. Raise a `Fault` if it fails."""
    reply = _call(model.invoke, prompt, tally, config)
    if endings.stopped(reply):
        raise faults.cut_off()
    return answer_of(reply.text).encode(errors="replace").decode().strip()


def _call(
    invoke: Callable[..., AIMessage], prompt: list[BaseMessage], tally: Tally, config: RunnableConfig
) -> AIMessage:
    tally.calls += 1
    try:
        with waiting():
            reply = invoke(prompt, config)
    except Exception as error:
        if not (cut_off := reply_in(error)):
            raise faults.of_error(error) from error
        reply = cut_off
    used = usage_of(prompt, reply)
    tally.input_tokens += used.input_tokens
    tally.output_tokens += used.output_tokens
    why = endings.stopped(reply)
    if why is Stopped.FILTER or endings.declined(reply):
        raise faults.refused()
    if why is Stopped.ERROR:
        # What was written is paid for, so it is no outage, which is tried again for as long as it lasts.
        raise Fault("The model's provider broke off the answer with an error.", cost=2)
    return reply


def _read(reply: AIMessage) -> Answer:
    """Read the answer from where the model put it: a model that is offered a tool may still write it as text."""
    broken = next((call["args"] for call in reply.invalid_tool_calls), None)
    text = broken or answer_of(reply.text)
    if endings.stopped(reply):
        return answer.from_cut_text(text)
    if reply.tool_calls and not broken:
        return answer.from_values([call["args"] for call in reply.tool_calls])
    return answer.from_text(text)
