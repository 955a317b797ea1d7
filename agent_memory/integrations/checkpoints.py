"""What a thread's checkpoints say about its past, where an agent's state alone cannot tell."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.types import ERROR
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

_LATEST = 20
_ROOT = ""
_SAVE_SECONDS, _POLL_SECONDS = 1.0, 0.01
_DURABILITY = "__pregel_durability"


def are_kept() -> bool:
    return _saver() is not None


def saved_values(key: str) -> Iterator[Any]:
    """Yield what the agent's latest checkpoints, of every branch, hold under a key of the state."""
    for saved in _latest(_own_graph()):
        if value := saved.checkpoint["channel_values"].get(key):
            yield value


def from_earlier_runs(latest: BaseMessage) -> set[str | None]:
    """Return the ids of the messages that runs had left in the thread before the one that brought `latest`."""
    found: set[str | None] = set()
    for graph in {_ROOT, _own_graph()}:
        seen: set[str | None] = set()
        by_hand: set[str | None] = set()
        for saved in reversed(_latest(graph)):
            ids, source = {message.id for message in _messages(saved)}, saved.metadata.get("source")
            by_hand |= ids - seen if source == "update" else set()
            seen |= ids
            # This run's first checkpoint may not be saved yet, or ever, so the end of a failed run counts too.
            failed = any(channel == ERROR for _, channel, _ in saved.pending_writes or ())
            if (source == "input" or failed) and latest.id not in ids:
                found |= ids - by_hand
    return found


def branches() -> tuple[list[BaseMessage], list[BaseMessage]]:
    """Return the outermost graph's messages on the way to this run, and those on its other branches."""
    saver, here = _saver(), _settings().get("checkpoint_map", {}).get(_ROOT)
    if not (saver and here and _wait_for(saver, here)):
        return [], []
    others = {saved.checkpoint["id"]: saved for saved in _latest(_ROOT)}
    kept: list[BaseMessage] = []
    while here:
        listed = others.pop(here, None)
        if not (saved := listed or saver.get_tuple(_thread(_ROOT, checkpoint_id=here))):
            return [], []  # The history was pruned, so no branch is known to be another.
        kept += _messages(saved)
        # One checkpoint from before all the listed ones holds whatever they took over from it.
        older = not listed and all(here < other for other in others)
        here = None if older or not saved.parent_config else saved.parent_config["configurable"]["checkpoint_id"]
    return kept, [message for saved in others.values() for message in _messages(saved)]


def _wait_for(saver: BaseCheckpointSaver[Any], checkpoint_id: str) -> bool:
    """Say whether a checkpoint of this run is saved. LangGraph does that in the background, or at the run's end."""
    deadline = time.monotonic() + (0 if _settings().get(_DURABILITY) == "exit" else _SAVE_SECONDS)
    while not (saved := saver.get_tuple(_thread(_ROOT, checkpoint_id=checkpoint_id))) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return saved is not None


def _messages(saved: CheckpointTuple) -> Sequence[BaseMessage]:
    value = saved.checkpoint["channel_values"].get("messages")
    return [message for message in value if isinstance(message, BaseMessage)] if isinstance(value, list) else []


def _latest(graph: str) -> list[CheckpointTuple]:
    return list(saver.list(_thread(graph), limit=_LATEST)) if (saver := _saver()) else []


def _thread(graph: str, **more: str) -> RunnableConfig:
    return {"configurable": {"thread_id": _settings().get("thread_id"), "checkpoint_ns": graph, **more}}


def _own_graph() -> str:
    return str(_settings().get("checkpoint_ns", "")).rpartition("|")[0]


def _saver() -> BaseCheckpointSaver[Any] | None:
    saver = _settings().get(CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def _settings() -> dict[str, Any]:
    return ensure_config().get("configurable", {})
