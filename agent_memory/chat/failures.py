"""What a failed or empty model call means for a turn."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.messages import BaseMessage

from agent_memory.errors import ModelError
from agent_memory.language.reasoning import answer_of
from agent_memory.providers.endings import broke_off, stopped
from agent_memory.providers.models import describe_failure

RETRY = "Your message was stored, and no reply was. Send it again to retry; it will not be stored twice."
NOT_STORED = "Nothing was stored. Send it again to retry."


def words_of(message: BaseMessage) -> str:
    """Return the words of an answer, which may be a refusal, without the reasoning before it."""
    return answer_of(str(message.text or message.additional_kwargs.get("refusal") or ""))


def check_stream_ended(message: BaseMessage, model: object = None) -> None:
    if broke_off(message, model):
        raise ModelError(f"The reply was cut short: the model's stream stopped. {RETRY}", words_of(message))


def text_of(message: BaseMessage, *, may_be_empty: bool = False) -> str:
    """Return the words of a whole answer."""
    if why := stopped(message):
        raise ModelError(f"The reply was cut short: {why.value}. {RETRY}", words_of(message))
    if not (text := words_of(message)).strip() and not may_be_empty:
        raise ModelError(f"The model's reply was empty. {RETRY}")
    return text


@contextmanager
def advising(advice: str) -> Iterator[None]:
    """Have a model's error end with this advice, in place of `RETRY`."""
    try:
        yield
    except ModelError as error:
        error.args = (str(error).replace(RETRY, advice),)
        raise


@contextmanager
def model_errors(pieces: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cut = "The reply was cut short. " if pieces else ""
        raise ModelError(f"{cut}{describe_failure(error, quoting=True)} {RETRY}", "".join(pieces)) from error
