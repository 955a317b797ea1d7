"""Stand-ins for the embedder and the model, so that tests need no download, no key and no network."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import Stemmer
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import Field

__all__ = ["FakeEmbeddings", "ScriptedChatModel"]


class FakeEmbeddings(Embeddings):
    """The same vectors in every process; texts that share words, or parts of words, are near each other.

    It knows no synonyms: "dog" is no nearer to "puppy" than to "piano".
    """

    def __init__(self, size: int = 384) -> None:
        self.size = size
        self.model = f"fake:{size}"

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self._embed(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return self._embed(text)

    def _embed(self, text: str) -> list[float]:
        features: list[tuple[str, float]] = []
        for word in Stemmer.Stemmer("english", 0).stemWords(re.findall(r"\w+", text.casefold())):
            # Short words are mostly grammar, so they count for less.
            features.append((f" {word} ", min(len(word), 5) / 5))
            features += [(word[start : start + 3], 0.2) for start in range(len(word) - 1)]
        names, weights = zip(*(features or [(text, 1.0)]), strict=True)
        # Each feature is spread over 16 dimensions, so that no one collision makes unrelated words look alike.
        codes = np.frombuffer(
            b"".join(hashlib.blake2b(name.encode(errors="replace")).digest() for name in names), "<u4"
        )
        signed = np.repeat(weights, 16) * np.where(codes & 1, 1, -1)
        vector = np.bincount((codes >> 1) % self.size, signed, self.size)
        return list((vector / (np.linalg.norm(vector) or 1)).tolist())


Scripted = str | AIMessage | Exception | Callable[[list[BaseMessage]], str | AIMessage]


class ScriptedChatModel(BaseChatModel):
    """Answers with `replies` in order, then repeats the last. `calls` holds every prompt that it was sent.

    A reply is a string, an `AIMessage` (which may call tools), an exception to raise, or a function of the prompt.
    """

    replies: list[Any]
    calls: list[list[BaseMessage]] = Field(default_factory=list)

    def __init__(self, replies: Sequence[Scripted] = ("OK.",), **fields: Any) -> None:
        fields["replies"] = [replies] if isinstance(replies, str) else list(replies)
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        return self

    def _next(self, messages: list[BaseMessage]) -> AIMessage:
        reply = self.replies[min(len(self.calls), len(self.replies) - 1)]
        self.calls.append(messages)
        if isinstance(reply, Exception):
            raise reply
        if callable(reply):
            reply = reply(messages)
        return reply.model_copy() if isinstance(reply, AIMessage) else AIMessage(reply)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._next(messages)
        for piece in re.findall(r"\S+\s*|\s+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=piece))
        last = AIMessageChunk(content="", tool_calls=reply.tool_calls, usage_metadata=reply.usage_metadata)
        yield ChatGenerationChunk(message=last)
