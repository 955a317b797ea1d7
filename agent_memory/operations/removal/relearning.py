"""Keeping a forgotten fact from being learned again from a message that was already queued.

The fact's words may not be kept to compare with, so the clauses that state it get tombstones, and learning skips them.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from agent_memory.language import claims
from agent_memory.language.rewording import has_other_object
from agent_memory.records import Fact, Message
from agent_memory.records.agents import sees
from agent_memory.storage import Queue, Record

_LATEST = 1000


def bar(record: Record, notes: Iterable[object], going: Collection[str]) -> None:
    """Bar the clauses of queued messages, but for those that are `going`, that state any of these notes' facts."""
    if not (facts := [note for note in notes if isinstance(note, Fact)]):
        return
    entries = Queue(record).latest(_LATEST)
    messages = record.messages.get([entry.id for entry in entries])
    barred: list[str] = []
    for fact in facts:
        turns = {record.messages.exchange(m)[0] for m in messages.values() if _saves(m, fact)}
        for entry in entries:
            if entry.role == "user" and entry.id not in going and sees(fact.agent, entry.agent):
                saved_from = entry.id in turns
                prompted = saved_from or entry.added_at <= fact.learned_at
                barred += _stating(messages[entry.id], fact, prompted=prompted, saved_from=saved_from)
    record.bury(barred)


def _saves(message: Message, fact: Fact) -> bool:
    return any(fact.text in call.args.values() for call in message.tool_calls)


def _stating(message: Message, fact: Fact, *, prompted: bool, saved_from: bool) -> list[str]:
    """A fact that was stored after the message came may be a rewording of it, so fewer words need be alike."""
    wanted = claims.words(fact.text)
    shares = {}
    for key, start, end in _clauses(message):
        clause = message.content[start:end]
        words = claims.words(clause)
        other = claims.missing_names(clause, fact.text) and claims.missing_names(fact.text, clause)
        share = len(claims.shared(wanted, words)) / max(1, min(len(wanted), len(words)))
        shares[key] = 0 if other or (share and has_other_object(clause, fact.text)) else share
    best = max(shares.values(), default=0)
    found = [key for key, share in shares.items() if share > 0.5 or (prompted and share == best >= 1 / 3)]
    return found or (list(shares) if saved_from else [])


def without_barred(record: Record, messages: Collection[Message]) -> dict[str, Message]:
    """Return the messages as learning may see them, by id."""
    spans = {message.id: list(_clauses(message)) for message in messages if message.role == "user"}
    barred = record.buried([key for found in spans.values() for key, _, _ in found])
    shown = {}
    for message in messages:
        content = message.content
        for key, start, end in reversed(spans.get(message.id, ())):
            if key in barred:
                content = f"{content[:start]} … {content[end:]}"
        shown[message.id] = replace(message, content=content)
    return shown


def _clauses(message: Message) -> Iterator[tuple[str, int, int]]:
    return ((f"{message.id}\n{start}", start, end) for start, end in claims.clauses(message.content))
