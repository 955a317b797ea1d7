"""Choosing an embedder, and naming it so that a store can refuse another."""

from functools import cached_property

from langchain_core.embeddings import Embeddings

from agent_memory.errors import ConfigurationError
from agent_memory.minilm import MiniLMEmbeddings

DEFAULT = "all-MiniLM-L6-v2"
STORED = "stored"
"""Stands for whichever embedder the store was built with."""


def name_of(embeddings: Embeddings) -> str:
    embeddings = getattr(embeddings, "underlying_embeddings", embeddings)
    named = (getattr(embeddings, attribute, None) for attribute in ("model", "model_name", "model_id"))
    name = next((value for value in named if isinstance(value, str)), type(embeddings).__name__)
    if type(embeddings).__module__.startswith("langchain_openai"):
        name = f"openai:{name}"
    dimensions = getattr(embeddings, "dimensions", None)
    return f"{name}@{dimensions}" if isinstance(dimensions, int) else name


def resolve(choice: Embeddings | str | None, stored: str | None) -> Embeddings:
    if choice == STORED:
        return _OnFirstUse(stored) if stored not in (None, DEFAULT) else MiniLMEmbeddings()
    if choice is None or isinstance(choice, str):
        return _build(choice or DEFAULT)
    if not (hasattr(choice, "embed_documents") and hasattr(choice, "embed_query")):
        raise ConfigurationError(f"embeddings must be a LangChain Embeddings or a name, not {type(choice).__name__}.")
    return choice


def _build(name: str) -> Embeddings:
    if name == DEFAULT:
        return MiniLMEmbeddings()
    try:
        provider, _, model = name.partition(":")
        if provider == "fake":
            from agent_memory.testing import FakeEmbeddings

            return FakeEmbeddings(int(model)) if model else FakeEmbeddings()
        if provider == "openai":
            from langchain_openai import OpenAIEmbeddings

            model, _, size = model.partition("@")
            # Our passages are short, and the length check would need tiktoken's download.
            return OpenAIEmbeddings(
                model=model, dimensions=int(size) if size else None, check_embedding_ctx_length=False, timeout=60
            )
        from langchain.embeddings import init_embeddings

        return init_embeddings(name)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise ConfigurationError(
            f"Could not set up the embedder {name!r}: {cause} Pass a LangChain Embeddings, "
            f"{DEFAULT!r}, or a name such as 'openai:text-embedding-3-small'."
        ) from error


class _OnFirstUse(Embeddings):
    """Lets a store be listed, exported or erased where its embedder cannot be set up."""

    def __init__(self, model: str) -> None:
        self.model = model

    @cached_property
    def _real(self) -> Embeddings:
        return _build(self.model)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._real.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._real.embed_query(text)
