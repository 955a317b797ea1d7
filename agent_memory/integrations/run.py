"""What the current LangGraph run says: whose it is, in which thread, and with which model."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.runnables import RunnableBinding, RunnableConfig, RunnableWithFallbacks, ensure_config
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable

from agent_memory.errors import ConfigurationError

T = TypeVar("T")


def user_id() -> str:
    if (found := _setting("user_id")) is None:
        raise ConfigurationError(
            "This run names no user, so nothing was read or stored. "
            'Pass config={"configurable": {"user_id": ...}}, or a context that has a user_id.'
        )
    return found


def session() -> str:
    return _setting("thread_id") or "default"


def given(name: str) -> list[object]:
    """Return what the run's configurable settings and its context have under a name."""
    context = _context()
    values = (
        ensure_config().get("configurable", {}).get(name),
        context.get(name) if isinstance(context, Mapping) else getattr(context, name, None),
    )
    return [value for value in values if value is not None and not (isinstance(value, str) and not value)]


def as_id(value: object, name: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise ConfigurationError(
            f"{name} must be a string, an integer or a UUID, not {type(value).__name__}. Nothing was read or stored."
        )
    # An enum of strings is its value, which `str` would not return.
    return "".join(value) if isinstance(value, str) else str(value)


def agreed(name: str, values: Sequence[T]) -> T | None:
    if any(value != values[0] for value in values):
        raise ConfigurationError(
            f"This run's configurable settings and its context each give a different {name}. "
            "Nothing was read or stored. Set it in one of them."
        )
    return next(iter(values), None)


def _setting(name: str) -> str | None:
    return agreed(name, [as_id(value, name) for value in given(name)])


def _context() -> object:
    from langgraph.runtime import get_runtime  # The MCP server imports this module, and must not wait for LangGraph.

    try:
        return getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # A tool can be invoked outside a graph.
        return None


def selected_model(model: Any, config: RunnableConfig | None = None) -> Any:
    """Return the model that this run's settings select.

    Learning happens outside the run, where a configurable model would go back to its default provider.
    """
    from langchain.chat_models.base import _ConfigurableModel

    if not isinstance(model, _ConfigurableModel | DynamicRunnable | RunnableWithFallbacks | RunnableBinding):
        return model
    config = config or {"configurable": ensure_config().get("configurable", {})}
    if isinstance(model, _ConfigurableModel):
        return model._model(config)
    if isinstance(model, DynamicRunnable):
        return selected_model(*model.prepare(config))
    if isinstance(model, RunnableBinding):
        return model.model_copy(update={"bound": selected_model(model.bound, merge_configs(model.config, config))})
    first, *others = (selected_model(inner, config) for inner in model.runnables)
    return model.model_copy(update={"runnable": first, "fallbacks": others})
