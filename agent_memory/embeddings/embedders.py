"""Choosing an embedder, and describing it so that a store can refuse another, or build the same one again."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property

from langchain_core.embeddings import Embeddings

from agent_memory.embeddings.multilingual import MultilingualEmbeddings, require_extra
from agent_memory.errors import ConfigurationError, EmbedderMismatchError, EmbeddingError
from agent_memory.minilm import MiniLMEmbeddings
from agent_memory.providers.clients import OPENAI_URL, Endpoint, embedder, endpoint_of, openai_url_in_environment

DEFAULT = "all-MiniLM-L6-v2"
MULTILINGUAL = MultilingualEmbeddings.model
STORED = "stored"
"""Stands for whichever embedder the store was built with."""
ENDPOINT = "embedder_endpoint"
"""The store's setting for where its embedder is. The name does not say: `openai:` is any server with that protocol."""

_OPENAI = Endpoint("openai", OPENAI_URL)


def name_of(embeddings: Embeddings) -> str:
    embeddings = _unwrapped(embeddings)
    named = (getattr(embeddings, attribute, None) for attribute in ("model", "model_name", "model_id"))
    name = next((value for value in named if isinstance(value, str)), type(embeddings).__name__)
    if type(embeddings).__module__.startswith("langchain_openai"):
        name = f"openai:{name}"
    dimensions = getattr(embeddings, "dimensions", None)
    return f"{name}@{dimensions}" if isinstance(dimensions, int) else name


def is_local(embeddings: Embeddings) -> bool:
    """Whether it is one of our own models, which may be slow to load but is sure to answer."""
    return isinstance(embeddings, MiniLMEmbeddings | MultilingualEmbeddings)


def endpoint_setting(embeddings: Embeddings) -> str | None:
    """Return what a store records under `ENDPOINT`, or None for the store's own embedder, which changes nothing."""
    if isinstance(embeddings, _OnFirstUse):
        return None
    endpoint = endpoint_of(_unwrapped(embeddings))
    return json.dumps({"embedder": name_of(embeddings), **asdict(endpoint)}) if endpoint else ""


def resolve(choice: Embeddings | str | None, settings: Mapping[str, str], *, switching: bool = False) -> Embeddings:
    stored = settings.get("embedder", DEFAULT)
    endpoint = _recorded(stored, settings.get(ENDPOINT))
    if choice in (None, STORED) and stored == MULTILINGUAL and not endpoint:
        return MultilingualEmbeddings()
    if choice == STORED:
        return MiniLMEmbeddings() if stored == DEFAULT and not endpoint else _OnFirstUse(stored, endpoint)
    if choice is None or isinstance(choice, str):
        embeddings = _build(choice or DEFAULT)
        by_default = endpoint_of(embeddings) == _OPENAI and not openai_url_in_environment()
        if by_default and endpoint and endpoint != _OPENAI and name_of(embeddings) == stored and not switching:
            raise EmbedderMismatchError(
                f"This store's embedder is at {endpoint.url}, and {choice!r} would send its text to OpenAI. Nothing "
                f"was changed. Use {STORED!r}, or to switch, run: agent-memory reindex --embeddings {choice}"
            )
        return embeddings
    if not (hasattr(choice, "embed_documents") and hasattr(choice, "embed_query")):
        raise ConfigurationError(f"embeddings must be a LangChain Embeddings or a name, not {type(choice).__name__}.")
    return choice


def how_to_reindex(name: str, setting: str | None) -> str:
    """Advise the command only where it would build this same embedder from the name."""
    if _is_ours(name) or _recorded(name, setting) == _OPENAI:
        return f"run: agent-memory reindex --embeddings {name}"
    return "pass that embedder to agent_memory.transfer.reindex(path, embeddings)."


def _unwrapped(embeddings: Embeddings) -> Embeddings:
    return getattr(embeddings, "underlying_embeddings", embeddings)


def _is_ours(name: str) -> bool:
    return name in (DEFAULT, MULTILINGUAL) or name.partition(":")[0] == "fake"


def _recorded(name: str, setting: str | None) -> Endpoint | None:
    try:
        fields = json.loads(setting or "")
        # A process that had not yet seen a reindex may have written the endpoint of the embedder before it.
        return Endpoint(**fields) if fields.pop("embedder") == name else None
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def _build(name: str, endpoint: Endpoint | None = None) -> Embeddings:
    if name == DEFAULT and not endpoint:
        return MiniLMEmbeddings()
    if name == MULTILINGUAL and not endpoint:
        require_extra()
        return MultilingualEmbeddings()
    try:
        if endpoint:
            return endpoint.connect(name.removeprefix("openai:"))
        provider, _, size = name.partition(":")
        if provider == "fake":
            from agent_memory.testing import FakeEmbeddings

            return FakeEmbeddings(int(size)) if size else FakeEmbeddings()
        return embedder(name)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise ConfigurationError(
            f"Could not set up the embedder {name!r}: {cause} Pass a LangChain Embeddings, "
            f"{DEFAULT!r}, {MULTILINGUAL!r}, or a name such as 'openai:text-embedding-3-small'."
        ) from error


class _OnFirstUse(Embeddings):
    """The store's own embedder. It is built late, so that a store can be listed, exported or erased without it."""

    def __init__(self, model: str, endpoint: Endpoint | None) -> None:
        self.model, self._endpoint = model, endpoint

    @cached_property
    def _real(self) -> Embeddings:
        if self._endpoint or _is_ours(self.model):
            return _build(self.model, self._endpoint)
        raise EmbeddingError(
            f"This store does not record where its embedder, {self.model}, runs, so no text was sent anywhere. Pass "
            "the embedder as Memory(embeddings=...), or name it as --embeddings PROVIDER:MODEL. For a server other "
            "than the provider's own, also set its address, as in OPENAI_BASE_URL or OLLAMA_HOST."
        )

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._real.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._real.embed_query(text)
