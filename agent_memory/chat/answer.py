"""The one model call of a turn."""

from typing import Any

from langchain_core.callbacks import Callbacks
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from pydantic import SkipValidation

from agent_memory.chat.classic import BaseCombineDocumentsChain
from agent_memory.chat.failures import model_errors, text_of
from agent_memory.chat.prompt import turn_prompt
from agent_memory.chat.retriever import Recalled


class Answer(BaseCombineDocumentsChain):
    llm: SkipValidation[BaseChatModel]
    system_prompt: str

    def prompt(self, docs: list[Document], inputs: dict[str, Any]) -> list[BaseMessage]:
        memories = docs.context.text if isinstance(docs, Recalled) else "\n".join(doc.page_content for doc in docs)
        return turn_prompt(
            self.system_prompt, inputs["turn"].today, memories, inputs["chat_history"], inputs["question"]
        )

    def combine_docs(
        self, docs: list[Document], callbacks: Callbacks = None, **kwargs: Any
    ) -> tuple[str, dict[str, Any]]:
        with model_errors():
            message = self.llm.invoke(self.prompt(docs, kwargs), {"callbacks": callbacks})
        return text_of(message), {"message": message}

    async def acombine_docs(
        self, docs: list[Document], callbacks: Callbacks = None, **kwargs: Any
    ) -> tuple[str, dict[str, Any]]:
        with model_errors():
            message = await self.llm.ainvoke(self.prompt(docs, kwargs), {"callbacks": callbacks})
        return text_of(message), {"message": message}
