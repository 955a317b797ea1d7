"""LangChain's `ConversationalRetrievalChain`, made to store first and to call the model once."""

import inspect
from typing import Any, Self

from langchain_core.callbacks import CallbackManagerForRetrieverRun, Callbacks
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import RunnableConfig, ensure_config, merge_configs
from pydantic import InstanceOf, SkipValidation

from agent_memory.chat import session as sessions
from agent_memory.chat.buffer import SummaryBuffer
from agent_memory.chat.classic import BaseCombineDocumentsChain, ConversationalRetrievalChain, TransformChain
from agent_memory.chat.failures import NOT_STORED, RETRY, advising, check_stream_ended, model_errors, text_of
from agent_memory.chat.prompt import turn_prompt
from agent_memory.errors import AgentMemoryError, ConfigurationError, InvalidInputError, StorageError
from agent_memory.language.reasoning import AnswerFilter
from agent_memory.operations import UserStore, metering, searching
from agent_memory.operations.messages.conversion import to_document
from agent_memory.records import Context, Reply, Usage, limits
from agent_memory.runtime.threads import twin
from agent_memory.search.question import question
from agent_memory.settings import ChatSettings


class Recalled(list[Document]):
    """A document for each memory shown, and the context that shows them."""

    def __init__(self, context: Context) -> None:
        super().__init__(map(to_document, context.hits))
        self.context = context


class ContextRetriever(BaseRetriever):
    """Finds the best memories, packed to the budget."""

    user: InstanceOf[UserStore]
    k: int | None
    max_tokens: int

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        if not (get_turn := run_manager.metadata.get("get_turn")):
            return Recalled(searching.context(self.user, question(query, None), self.max_tokens, self.k))
        try:
            return Recalled(searching.context(self.user, get_turn().search(query), self.max_tokens, self.k))
        except AgentMemoryError as error:
            if not get_turn().stored:
                raise
            raise error.but("Your message was stored. Send it again to retry.") from error

    _aget_relevant_documents = twin(_get_relevant_documents)  # type: ignore[arg-type]


class _Draft:
    """The prompt of a turn, and what the model has written so far."""

    def __init__(self, system_prompt: str, docs: list[Document], inputs: dict[str, Any]) -> None:
        self.turn = inputs["turn"]
        self._context = docs.context if isinstance(docs, Recalled) else Context("", 0)
        memories = self._context.text or "\n".join(doc.page_content for doc in docs)
        self.prompt = turn_prompt(system_prompt, self.turn.today, memories, inputs["turn_history"], inputs["question"])
        self.advice = RETRY if self.turn.stored else NOT_STORED
        self.pieces: list[str] = []
        self._parts = [AIMessage(self.turn.answer.content)] if self.turn.answer else []
        self._answer = AnswerFilter()

    def take(self, part: AIMessage) -> str:
        """Keep what the model wrote, and return as much of it as can be shown."""
        self._parts.append(part)
        if piece := self._answer.take(str(part.text)):
            self.pieces.append(piece)
        return piece

    def reply(self, llm: BaseChatModel) -> Reply:
        message = self._parts[0] if self._parts else AIMessage("")
        if chunks := [part for part in self._parts if isinstance(part, AIMessageChunk)]:
            message = add_ai_message_chunks(*chunks)
            check_stream_ended(message, llm)
        usage = Usage(used["input_tokens"], used["output_tokens"]) if (used := message.usage_metadata) else Usage()
        return Reply(text_of(message), self._context, usage, self.turn.answer_id)


class AnswerChain(BaseCombineDocumentsChain):
    """The turn's one model call. Its output is a whole `Reply`, whose text it streams to any `send_piece` input."""

    llm: SkipValidation[BaseChatModel]
    system_prompt: str

    def combine_docs(self, docs: list[Document], callbacks: Callbacks = None, **inputs: Any) -> Any:
        draft = _Draft(self.system_prompt, docs, inputs)
        if send := inputs.get("send_piece"):
            send("")  # The model is not called until the reader asks for more.
        with advising(draft.advice), model_errors(draft.pieces):
            if send and not draft.turn.answer:
                for chunk in self.llm.stream(draft.prompt, {"callbacks": callbacks}):
                    send(draft.take(chunk))
            elif not draft.turn.answer:
                draft.take(self.llm.invoke(draft.prompt, {"callbacks": callbacks}))
        with advising(draft.advice):
            return draft.reply(self.llm), {}

    async def acombine_docs(self, docs: list[Document], callbacks: Callbacks = None, **inputs: Any) -> Any:
        draft = _Draft(self.system_prompt, docs, inputs)
        with advising(draft.advice), model_errors(draft.pieces):
            if (send := inputs.get("send_piece")) and not draft.turn.answer:
                async for chunk in self.llm.astream(draft.prompt, {"callbacks": callbacks}):
                    await send(draft.take(chunk))
            elif not draft.turn.answer:
                draft.take(await self.llm.ainvoke(draft.prompt, {"callbacks": callbacks}))
        with advising(draft.advice):
            return draft.reply(self.llm), {}


def _same(inputs: dict[str, str]) -> dict[str, str]:
    """Keep the question, since rewriting it would cost a model call. The retriever reads the recent turns instead."""
    return {"text": inputs["question"]}


class MemoryChain(ConversationalRetrievalChain):
    """Takes a `question`, and optionally `id`, `metadata`, `where` and `store`, as `chat` does.

    It gives the `answer`, and the whole `reply`.
    """

    memory: SummaryBuffer
    question_generator: TransformChain  # type: ignore[assignment]

    @classmethod
    def of(cls, user: UserStore, session: str, llm: BaseChatModel, settings: ChatSettings) -> Self:
        return cls(
            memory=SummaryBuffer.of(user, limits.label(session, "The session"), llm, settings.buffer_tokens),
            question_generator=TransformChain(
                input_variables=["question"], output_variables=["text"], transform=_same, atransform=twin(_same)
            ),
            retriever=ContextRetriever(user=user, k=settings.k, max_tokens=settings.context_tokens),
            combine_docs_chain=AnswerChain(llm=llm, system_prompt=settings.system_prompt),
        )

    __call__ = inspect.unwrap(ConversationalRetrievalChain.__call__)  # Without its deprecation warning.

    def invoke(self, input: dict[str, Any], config: RunnableConfig | None = None, **options: Any) -> dict[str, Any]:
        return super().invoke(input, self._watched(input, config), **options)

    async def ainvoke(
        self, input: dict[str, Any], config: RunnableConfig | None = None, **options: Any
    ) -> dict[str, Any]:
        return await super().ainvoke(input, self._watched(input, config), **options)

    def _watched(self, inputs: object, config: RunnableConfig | None) -> RunnableConfig | None:
        if not isinstance(self.memory, SummaryBuffer):
            return config  # `prep_inputs` refuses it.
        stored = not isinstance(inputs, dict) or inputs.get("store", True)
        return merge_configs(ensure_config(config), metering.config(self.memory.user, metering.CHAT, counted=stored))

    def prep_inputs(self, inputs: dict[str, Any] | Any) -> dict[str, Any]:
        given = dict(inputs) if isinstance(inputs, dict) else {"question": inputs}
        self._check(given)
        memory = self.memory
        turn = sessions.begin(memory.user, memory.session, given, memory.max_token_limit)
        given = super().prep_inputs(given | {"turn": turn})
        return given | {"turn_history": given["chat_history"]}  # The stock chain makes one string of chat_history.

    def _check(self, given: dict[str, Any]) -> None:
        if "question" not in given:
            raise InvalidInputError('The chain takes {"question": "..."}. Nothing was stored.')
        if given.get("chat_history"):
            raise InvalidInputError("The session is the chat_history: fill it with user.add(). Nothing was stored.")
        if not isinstance(self.memory, SummaryBuffer):
            raise ConfigurationError("The chain's memory stores the turn, and cannot be replaced. Nothing was stored.")
        for option, instead in {"max_tokens_limit": "context_tokens", "get_chat_history": "buffer_tokens"}.items():
            if getattr(self, option) is not None:
                raise ConfigurationError(f"{option} is not supported: see ChatSettings.{instead}. Nothing was stored.")

    # Metadata reaches our retriever through any that wraps it. Tracers record metadata, so a function hides the text.
    def _get_docs(self, question: str, inputs: dict[str, Any], *, run_manager: Any) -> list[Document]:
        config: Any = {"callbacks": run_manager.get_child(), "metadata": {"get_turn": lambda: inputs["turn"]}}
        return self.retriever.invoke(question, config)

    async def _aget_docs(self, question: str, inputs: dict[str, Any], *, run_manager: Any) -> list[Document]:
        config: Any = {"callbacks": run_manager.get_child(), "metadata": {"get_turn": lambda: inputs["turn"]}}
        return await self.retriever.ainvoke(question, config)

    def prep_outputs(
        self, inputs: dict[str, Any], outputs: dict[str, Any], return_only_outputs: bool = False
    ) -> dict[str, Any]:
        turn, reply = inputs["turn"], outputs[self.output_key]
        if not isinstance(reply, Reply):  # `response_if_no_docs_found`, or the text of another answer chain.
            reply = Reply(turn.answer.content if turn.answer else reply, Context("", 0), Usage(), turn.answer_id)
        outputs.update({self.output_key: reply.text, "reply": reply})
        try:
            result = super().prep_outputs(inputs, outputs, return_only_outputs)
        except StorageError as error:
            raise error.but("Your message was stored, but not the reply. Send it again to retry.") from error
        return {name: value for name, value in result.items() if name not in ("turn", "turn_history")}

    aprep_inputs = twin(prep_inputs)  # type: ignore[arg-type]
    aprep_outputs = twin(prep_outputs)  # type: ignore[arg-type]
