"""What a failed or empty model call means for a turn."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.messages import BaseMessage

from agent_memory.errors import ModelError
from agent_memory.models import describe_failure

RETRY = "Your message was stored, and no reply was. Send it again to retry; it will not be stored twice."

# What each provider's last chunk carries. Their clients end a stream without an error if the server just stops.
_ENDINGS = {"openai": ("finish_reason", "status"), "anthropic": ("stop_reason",)}


def cut_short(message: BaseMessage) -> bool:
    """Say whether a streamed message lacks the ending that its provider always sends."""
    endings = _ENDINGS.get(message.response_metadata.get("model_provider", ""), ())
    return bool(endings) and not any(message.response_metadata.get(ending) for ending in endings)


def text_of(message: BaseMessage) -> str:
    """Return the words of an answer, which may be a refusal."""
    text = str(message.text or message.additional_kwargs.get("refusal") or "")
    if not text.strip():
        raise ModelError(f"The model's reply was empty. {RETRY}")
    return text


@contextmanager
def model_errors(pieces: list[str] | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cut = "The reply was cut short. " if pieces else ""
        raise ModelError(f"{cut}{describe_failure(error)} {RETRY}", "".join(pieces or ())) from error
