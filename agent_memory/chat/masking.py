"""Keeping secrets and a model's reasoning out of a session's summary."""

from dataclasses import replace

from agent_memory.language import secrets
from agent_memory.language.reasoning import answer_of
from agent_memory.language.text import Span
from agent_memory.storage import Record, Summary, digest

BACKLOG_MESSAGES = 2000
_REMEMBERED = 4096

# Where each summary's secrets are, so that its session is read once. It holds no text.
_found: dict[str, list[Span]] = {}


def readable(record: Record, summary: Summary) -> Summary:
    """Return a stored summary fit for a prompt. An earlier release, or an import, may have left secrets in it."""
    text = answer_of(summary.text)
    if not text:
        return replace(summary, text="")
    if (spans := _found.get(key := _key(record, summary))) is None:
        # A summary may give a secret without saying what it is, which only the messages can tell.
        said = (
            record.messages.tail(summary.session, summary.floor, BACKLOG_MESSAGES) if secrets.may_repeat(text) else []
        )
        spans = secrets.find(text, known=secrets.stated_in(message.content for _, message in said))
        _note(key, spans)
    return replace(summary, text=secrets.masked(text, spans))


def store(record: Record, summary: Summary) -> None:
    """Store a summary that was written from masked text."""
    record.put_summary(summary)
    _note(_key(record, summary), secrets.find(answer_of(summary.text)))


def _key(record: Record, summary: Summary) -> str:
    return digest(record.state.owner, record.state.epoch, summary.agent or "", summary.session, summary.text)


def _note(key: str, spans: list[Span]) -> None:
    if len(_found) >= _REMEMBERED:
        _found.clear()
    _found[key] = spans
