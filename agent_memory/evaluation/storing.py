"""Putting a chat's memories in a store of its own, and knowing what each case may see of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import Any

from agent_memory.errors import InvalidInputError
from agent_memory.evaluation.cases import Case, Chat, Note
from agent_memory.evaluation.files import errors_at
from agent_memory.memory import Memory
from agent_memory.records import Fact, Knowledge, Message, where
from agent_memory.records.reports import Progress
from agent_memory.user import User

_USER = "user"


@dataclass(frozen=True)
class Stored:
    """A memory from the file. `label` is its id there."""

    record: Message | Fact | Knowledge
    label: str | None = None
    shared: str | None = None

    @property
    def text(self) -> str:
        return self.record.content if isinstance(self.record, Message) else self.record.text

    def hidden_from(self, case: Case) -> str | None:
        """Say why the case's agent, shared memories or filters rule this memory out, if they do."""
        record, asked = self.record, case.filter
        if self.shared and self.shared not in case.shared:
            return f"is in the shared memory {self.shared!r}, which the case does not name"
        if case.agent and record.agent not in (None, case.agent):
            return f"belongs to the agent {record.agent!r}"
        roles, kinds, topic = asked.roles, asked.kinds, asked.topic
        message = record if isinstance(record, Message) else None
        if message and roles is None and message.role not in ("user", "assistant"):
            return f"has the role {message.role!r}, which is not recalled by default"
        passes = {
            "roles": roles is None or (message.role in roles if message else kinds is not None),
            "kinds": kinds is None or record.kind in kinds,
            "topic": topic is None or (getattr(record, "topic", None) or "").casefold() == topic.casefold(),
            "session": asked.session in (None, message and message.session),
            "since": asked.since is None or record.at >= asked.since,
            "until": asked.until is None or record.at < asked.until,
            "where": where.matches(record.metadata, asked.where),
        }
        return next((f"does not pass the filter `{name}`" for name, passed in passes.items() if not passed), None)


@dataclass(frozen=True)
class StoredChat:
    """A chat, the store that holds it, and what was put there."""

    chat: Chat
    memory: Memory
    memories: list[Stored]

    @cached_property
    def by_label(self) -> dict[str, Stored]:
        return {each.label: each for each in self.memories if each.label}

    @property
    def user(self) -> User:
        return self.memory.user(_USER)

    def asker(self, case: Case) -> User:
        return self.memory.user(_USER, agent=case.agent, shared=case.shared)

    def now(self, case: Case) -> datetime:
        return case.now or self.chat.now


@contextmanager
def stored(
    chat: Chat, *, with_facts: bool = False, progress: Progress | None = None, **options: Any
) -> Iterator[StoredChat]:
    """Fill a temporary store, which takes these options of `Memory`, and remove it afterwards."""
    with TemporaryDirectory(prefix="agent-memory-eval-") as folder:
        memory = Memory(folder, llm=options.pop("llm", None), background=False, **options)
        try:
            user = memory.user(_USER)
            if chat.timezone:
                user.set_timezone(chat.timezone)
            memories = [Stored(message, message.id) for message in user.add(chat.messages, progress=progress)]
            said = {message.id for message in chat.messages}
            for note in (*chat.notes, *(chat.facts if with_facts else ())):
                with errors_at(note.place):
                    memories.append(Stored(_store(memory, note, said), note.id, note.shared))
            yield StoredChat(chat, memory, memories)
        finally:
            memory.close(timeout=0)


def _store(memory: Memory, note: Note, said: set[str]) -> Fact | Knowledge:
    owner = memory.shared(note.shared) if note.shared else memory.user(_USER, agent=note.agent)
    if note.kind == "knowledge":
        return owner.add_knowledge(note.text, **note.options)
    if unknown := set(note.sources) - said:
        raise InvalidInputError(f"No message in this chat has the id {min(unknown)!r}.")
    return owner.remember(note.text, sources=note.sources, **note.options)
