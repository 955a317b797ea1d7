"""Asking a model for JSON of a given shape, in the way that its client offers."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableBinding

from agent_memory.providers.failures import Cause, failure_of

_ABOUT_SCHEMAS = re.compile(r"response_format|schema|structured|\btools?\b|tool_choice|function.call|parameters", re.I)


def bound(model: BaseChatModel, schema: dict[str, Any]) -> Callable[..., AIMessage] | None:
    """Return a call that sends the schema and gives the reply unparsed, or None if the client cannot send one.

    LangChain's own parser mends JSON that was cut off, which would pass half an answer for a whole one.
    """
    if "gemini" in f"{getattr(model, 'model', '')} {getattr(model, 'model_name', '')}".lower():
        schema = _without_lengths(schema)
    strict = {"strict": False} if "strict" in inspect.signature(model.with_structured_output).parameters else {}
    try:
        runnable: Any = model.with_structured_output(schema, include_raw=True, **strict)
    except (NotImplementedError, TypeError, ValueError):
        return None
    # The whole runnable calls the model in a thread that Python waits for at exit, even after `close` has given up.
    if not (call := getattr(getattr(runnable, "first", None), "steps__", {}).get("raw")):
        return lambda prompt, config: runnable.invoke(prompt, config)["raw"]
    # Where Claude cannot be made to call a tool, its client adds a step that throws away an answer in text.
    if isinstance(getattr(call, "first", None), RunnableBinding):
        call = call.first
    return lambda prompt, config: call.invoke(prompt, config)


def may_be_refused(error: BaseException) -> bool:
    """Say whether the call might pass without its schema. Gemini, for one, says only "invalid argument"."""
    failure = failure_of(error)
    if failure.cause in (Cause.NO_MODEL, Cause.SERVER):  # OpenRouter's "no endpoints", or a local server's 500.
        return bool(_ABOUT_SCHEMAS.search(failure.words))
    return failure.cause is Cause.INVALID


def _without_lengths(schema: Any) -> Any:
    """Gemini refuses nested lists with limits on their lengths, as having "too many states"."""
    if not isinstance(schema, dict):
        return schema
    return {name: _without_lengths(value) for name, value in schema.items() if name != "maxItems"}
