"""LangChain's summary buffer, kept in the record."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables.config import set_config_context
from pydantic import InstanceOf, PrivateAttr

from agent_memory.chat import masking
from agent_memory.chat import session as sessions
from agent_memory.chat.classic import ConversationSummaryBufferMemory
from agent_memory.chat.prompt import SUMMARISE, speaker
from agent_memory.chat.window import overflow, summary_budget
from agent_memory.errors import ModelError
from agent_memory.language import secrets
from agent_memory.language.reasoning import answer_of
from agent_memory.language.tokens import clip, count_tokens
from agent_memory.operations import UserStore, metering, staleness
from agent_memory.operations.messages import adding
from agent_memory.operations.messages.conversion import to_langchain, to_messages, without_reasoning
from agent_memory.providers.models import CHAT_LANE, describe_failure
from agent_memory.records import Message, ShortTerm
from agent_memory.runtime.threads import twin, waiting
from agent_memory.storage import SUMMARY, Record, Summary

# A long backlog, such as an import, is summarised from its end only: the rest is left to recall.
BACKLOG_CALLS = 8
LOOK_BACK = 200
CALL_TOKENS = 3000
LINE_TOKENS = 1000

_Numbered = list[tuple[int, Message]]
"""Messages with their seqs."""


class _SessionHistory(BaseChatMessageHistory):
    def __init__(self, user: UserStore, session: str, limit: int) -> None:
        self._store, self._session, self._limit = user, session, limit

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        return list(map(to_langchain, sessions.short_term(self._store, self._session, self._limit).messages))

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        adding.store(
            self._store,
            without_reasoning(to_messages(messages, self._session, agent=self._store.agent)),
            CHAT_LANE,
            None,
        )
        self._store.update(sessions.queue_summary, self._session)

    def clear(self) -> None:
        self._store.update(sessions.clear, self._session)


class SummaryBuffer(ConversationSummaryBufferMemory):
    """A session's short-term memory. Reading holds the limit, and `prune` runs later, so its failure loses nothing."""

    user: InstanceOf[UserStore]
    session: str
    _loaded: staleness.Start | None = PrivateAttr(None)
    # Any process may have summarised or forgotten since, so this cannot be a field that holds a copy.
    moving_summary_buffer: ClassVar[Any] = property(lambda self: self._read().summary)  # type: ignore[misc]

    @classmethod
    def of(cls, user: UserStore, session: str, llm: BaseChatModel, limit: int) -> Self:
        return cls(
            user=user,
            session=session,
            llm=llm,
            max_token_limit=limit,
            chat_memory=_SessionHistory(user, session, limit),
            prompt=PromptTemplate.from_template(SUMMARISE.format(words=max(5, summary_budget(limit) * 6 // 10))),
            human_prefix="User",
            ai_prefix="Assistant",
            memory_key="chat_history",
            return_messages=True,
        )

    def _read(self) -> ShortTerm:
        return sessions.short_term(self.user, self.session, self.max_token_limit)

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        if not (turn := inputs.get("turn")):
            self._loaded = self.user.read(staleness.start)
        buffer = turn.buffer if turn else self._read()
        summary = [SystemMessage(buffer.summary)] if buffer.summary else []
        return {self.memory_key: [*summary, *map(to_langchain, buffer.messages)]}

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        if turn := inputs.get("turn"):
            if turn.stored:
                self.user.update(sessions.finish, turn, outputs["reply"])
        else:
            said, answered = self._get_input_output(inputs, outputs)
            user, self._loaded = replace(self.user, since=self._loaded), None
            _SessionHistory(user, self.session, self.max_token_limit).add_messages(
                [HumanMessage(said), AIMessage(answered)]
            )

    def prune(self) -> None:
        """Fold the oldest messages into the summary. They leave the buffer only once that is stored."""
        summary, unsummarised, start = self.user.read(_backlog, self.session)
        newest = unsummarised[-1][0] if unsummarised else summary.through
        for through, lines in reversed(list(_calls(self._due(summary, unsummarised)))):
            folded = replace(summary, through=through, text=self._summarise(lines, summary.text))
            if not self.user.update(_replace_summary, summary, folded, start):
                return
            summary = folded
        self.user.update(_mark_fresh, self.session, newest, start)

    def _due(self, summary: Summary, unsummarised: _Numbered) -> _Numbered:
        """Return the messages that no longer fit in the buffer, with their secrets masked."""
        count = overflow(summary.text, [message for _, message in unsummarised], self.max_token_limit)
        if not (due := unsummarised[:count]):
            return []
        # Earlier and later messages may say that a word here is a secret.
        reach = len(unsummarised) + LOOK_BACK
        around = self.user.read(lambda record: record.messages.tail(self.session, 0, reach))
        seqs, messages = zip(*sorted(dict([*around, *due]).items()), strict=True)
        safe = dict(zip(seqs, secrets.mask_all(each.content for each in without_reasoning(messages)), strict=True))
        return [(seq, replace(message, content=safe[seq])) for seq, message in due]

    def _summarise(self, lines: list[BaseMessage], so_far: str) -> str:
        config = metering.config(self.user, SUMMARY)
        try:
            # LangChain's own method takes no config.
            with set_config_context(config) as context, waiting():
                text = secrets.mask(answer_of(context.run(self.predict_new_summary, lines, so_far))).strip()
        except Exception as error:
            raise ModelError(f"{describe_failure(error)} The summary is delayed; no message was lost.") from error
        if not text:
            raise ModelError("The model returned an empty summary. The summary is delayed; no message was lost.")
        return clip(text.encode(errors="replace").decode(), summary_budget(self.max_token_limit))

    def clear(self) -> None:
        """Start the session's short-term memory afresh. Its messages can still be recalled."""
        self.chat_memory.clear()

    aload_memory_variables = twin(load_memory_variables)  # type: ignore[arg-type]
    asave_context = twin(save_context)  # type: ignore[arg-type]
    aprune = twin(prune)  # type: ignore[arg-type]
    aclear = twin(clear)  # type: ignore[arg-type]


def _backlog(record: Record, session: str) -> tuple[Summary, _Numbered, staleness.Start]:
    """Return a session's summary, the messages after it, and where the record stands."""
    summary = masking.readable(record, record.summary(session))
    return summary, record.messages.tail(session, summary.through, masking.BACKLOG_MESSAGES), staleness.start(record)


def _replace_summary(record: Record, old: Summary, new: Summary, start: staleness.Start) -> bool:
    """Store the new summary, unless something was forgotten or cleared since `start`, and may be in it."""
    stored = record.summary(old.session)
    if staleness.overtaken(record, start) or (stored.floor, stored.through) != (old.floor, old.through):
        return False
    masking.store(record, replace(new, stale=stored.stale))
    return True


def _mark_fresh(record: Record, session: str, newest: int, start: staleness.Start) -> None:
    """Note that the summary is up to date, unless the session has changed since its `newest` message was read."""
    summary = record.summary(session)
    if summary.stale and not (staleness.overtaken(record, start) or record.messages.tail(session, newest, 1)):
        record.put_summary(replace(summary, stale=False))


def _calls(backlog: _Numbered) -> Iterator[tuple[int, list[BaseMessage]]]:
    """Yield, newest first, the lines of each call and the seq of the last message that it covers."""
    waiting = [(seq, message) for seq, message in backlog if message.role != "system"]
    for _ in range(BACKLOG_CALLS):
        if not waiting:
            return
        through, lines, tokens = waiting[-1][0], list[BaseMessage](), 0
        while waiting and tokens < CALL_TOKENS:
            message = waiting.pop()[1]
            text = clip(message.content, LINE_TOKENS)
            lines.append(ChatMessage(content=text, role=speaker(message.role, message.name)))
            tokens += count_tokens(text) + 3
        yield through, lines[::-1]
