"""How many true facts grounding drops, and how many false ones it lets through. It needs no model.

    python -m benchmarks.grounding DATA

DATA is LoCoMo's locomo10.json, or a set in the format of `benchmarks.chats` that has facts.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from agent_memory.learning import grounding
from agent_memory.learning.batches import Batch, Stretch, lines_of
from agent_memory.learning.plan import BATCH_MESSAGES
from agent_memory.records import Message
from benchmarks.chats import Chat, load_sets


def objection(text: str, sources: Sequence[str], messages: Sequence[Message]) -> str | None:
    """Judge a fact as learning would, in the batches that hold its sources, with no known facts to lean on."""
    stretches = []
    for _, session in groupby(messages, key=lambda message: message.session):
        said = list(session)
        for start in range(0, len(said), BATCH_MESSAGES):
            part, before = said[start : start + BATCH_MESSAGES], said[max(0, start - 2) : start]
            if any(message.id in sources for message in part):
                stretches.append(Stretch(lines_of(part), lines_of(before)))
    batch = Batch(tuple(stretches))
    cited = [line for line in batch.citable.values() if line.id in sources]
    return grounding.objection(text, grounding.evidence(batch, cited))


def cited_facts(chat: Chat) -> list[dict[str, Any]]:
    ids = {message.id for message in chat.messages}
    return [fact for fact in chat.facts if ids.intersection(fact["sources"])]


def as_given(chat: Chat) -> Iterator[str | None]:
    return (objection(fact["text"], fact["sources"], chat.messages) for fact in cited_facts(chat))


def with_an_assistant(chat: Chat) -> Iterator[str | None]:
    """The other speaker becomes an assistant, whose words support nothing."""
    for fact in cited_facts(chat):
        speakers = {message.name for message in chat.messages if message.id in fact["sources"]}
        recast = [m if m.name in speakers else replace(m, role="assistant") for m in chat.messages]
        # A user's facts may name whoever they were talking to, and an assistant has no such name.
        text = fact["text"]
        for name in {message.name for message in chat.messages} - speakers:
            text = text.replace(name or "", "them")
        yield objection(text, fact["sources"], recast)


def misattributed(chat: Chat) -> Iterator[str | None]:
    """Each fact cites a random message of another session: the right people and subjects, and the wrong source."""
    chance, sessions = random.Random(0), {message.id: message.session for message in chat.messages}
    for fact in cited_facts(chat):
        own = {sessions.get(source) for source in fact["sources"]}
        if others := [message.id for message in chat.messages if message.session not in own]:
            yield objection(fact["text"], [chance.choice(others)], chat.messages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    chats = [chat for chats in load_sets(parser.parse_args().data).values() for chat in chats]
    if not any(map(cited_facts, chats)):
        raise SystemExit("This data has no facts that cite messages.")
    for title, trial in [
        ("True facts", as_given),
        ("True facts, the other speaker as an assistant", with_an_assistant),
        ("Facts that cite the wrong message", misattributed),
    ]:
        verdicts = [verdict for chat in chats for verdict in trial(chat)]
        dropped = sum(verdict is not None for verdict in verdicts)
        print(f"{title}: {dropped:,} of {len(verdicts):,} dropped ({dropped / max(1, len(verdicts)):.1%})")


if __name__ == "__main__":
    main()
