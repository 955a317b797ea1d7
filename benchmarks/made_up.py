"""Our own model-written, model-labelled sets, buried in other chats.

A file of people has one on each line: a chat as in docs/evaluation.md, whose questions have a `kind` and the words
that their context `must` and `must_not` hold. `remarks.tsv` has an earlier remark, a reply, and a later remark that the
earlier one explains in other words.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from agent_memory.evaluation import Case, Chat
from agent_memory.evaluation.reading import read

REMARKS = Path(__file__).parents[1] / "training" / "examples" / "remarks.tsv"
NOW = datetime(2024, 9, 30, 12, tzinfo=UTC)
"""When the people ask their questions."""
_OTHER_CHAT_ENDS = NOW - timedelta(days=14)
_OTHER_CHARACTERS = 600
_REMARKS_IN_A_CHAT, _SHORT_WORDS = 27, 16


@dataclass(frozen=True)
class Person:
    chat: Chat
    cases: Sequence[Case]


def people(path: Path, other_chats: Sequence[Chat]) -> list[Person]:
    """Read people, and give each the small talk of one of the `other_chats` too."""
    found = []
    for number, person in enumerate(read(path)):
        own, other = person.messages, other_chats[number % len(other_chats)]
        planted = {source for question in other.questions for source in question.evidence}
        talk = [message for message in other.messages if message.id not in planted]
        step = (_OTHER_CHAT_ENDS - own[0].at) / len(sessions := list(dict.fromkeys(m.session for m in talk)))
        talk = [
            replace(
                message,
                id=f"other-{message.id}",
                session=f"other-{message.session}",
                at=own[0].at + sessions.index(message.session) * step + timedelta(seconds=place),
                content=message.content[:_OTHER_CHARACTERS],
            )
            for place, message in enumerate(talk)
        ]
        questions = [
            Case(case.text, case.kind, frozenset(_holding(own, case.must[0])[:1]))
            for case in person.questions
            if case.kind in ("standing", "lookup")
        ]
        messages = sorted([*own, *talk], key=lambda message: message.at)
        chat = Chat(person.id, messages, questions, messages[-1].at + timedelta(days=1))
        found.append(Person(chat, person.questions))
    return found


def _holding(messages: Sequence[Any], words: str) -> list[str]:
    return [m.id for m in messages if m.role == "user" and words.casefold() in m.content.casefold()]


def remarks(chats: Sequence[Chat]) -> list[Chat]:
    """Plant the remarks, each with its reply, at random places in copies of chats between two people."""
    rows, chance, made = [line.split("\t") for line in REMARKS.read_text("utf-8").splitlines()], random.Random(0), []
    copies = [*chats] * -(-len(rows) // (_REMARKS_IN_A_CHAT * len(chats)))
    for number, chat in enumerate(copies):
        messages, questions = list(chat.messages), []
        for row, (earlier, reply, later) in enumerate(rows[number :: len(copies)]):
            place = chance.randrange(2, len(messages))
            speaker, listener = messages[place - 2 : place]
            said = replace(speaker, id=f"remark-{row}", content=earlier, at=listener.at, session=listener.session)
            messages[place:place] = [said, replace(listener, id=f"reply-{row}", content=reply)]
            kind = "short" if len(later.split()) < _SHORT_WORDS else "long"
            questions.append(Case(later, kind, frozenset([said.id])))
        made.append(Chat(f"{chat.id}-{number}", messages, questions, chat.now))
    return made
