"""The embedder for other languages: paraphrase-multilingual-MiniLM-L12-v2, through sentence-transformers."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from agent_memory.errors import ConfigurationError, EmbeddingError
from agent_memory.records.encoded import Vector

REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"  # Stored vectors fit only the weights that made them.
HOW_TO_INSTALL = "In agent-memory's folder, run: pip install '.[multilingual]'"
_CODES = """ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nb nl no
pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"""
LANGUAGES = frozenset(_CODES.split())
"""Those on the model's card."""
# The model reads 128 tokens, two of which are its own. A cut inside a word can add a few.
_WINDOW = 120
_MAX_CHARACTERS = 8192
_WORTH_THREADS = 8
_FILES = ("model.safetensors", "tokenizer.json", "1_Pooling/config.json")


class MultilingualEmbeddings(Embeddings):
    """Embeds a text in any of about 50 languages, up to its first 8,192 characters, in 384 dimensions.

    The model is loaded on first use. It comes from the Hugging Face hub, once, or from a `folder` that holds a copy.
    """

    model = "multilingual"
    unrelated_cosine = 0.08

    def __init__(self, *, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = None if folder is None else Path(folder).expanduser().resolve()

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        readable = [text[:_MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        return [vector.tolist() for vector in _embed(self.folder, readable)] if texts else []

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def require_extra(error: type[Exception] = ConfigurationError) -> None:
    if find_spec("sentence_transformers") is None:
        raise error(f"The multilingual embedder needs the multilingual extra. {HOW_TO_INSTALL}")


_lock, _forked = threading.Lock(), False


def _after_fork() -> None:
    global _lock, _forked
    _lock, _forked = threading.Lock(), True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _embed(folder: Path | None, texts: Sequence[str], batch: int = 32) -> list[Vector]:
    """Return each text's unit vector. A text that is too long for the model gets the mean of its parts."""
    found = list[Vector]()
    for first in range(0, len(texts), batch):
        # The tokenizer is not safe to share. Taking turns by the batch keeps a query from waiting for an import.
        with _lock:
            model = _load(folder)
            parts = [_windows(model.tokenizer, text) for text in texts[first : first + batch]]
            flat = [part for own in parts for part in own]
            # PyTorch's threads cost a short text more than they save, and hang in a forked child.
            with _one_thread() if _forked or len(flat) < _WORTH_THREADS else nullcontext():
                vectors = iter(model.encode(flat, batch_size=8, show_progress_bar=False))
        sums = (np.sum([next(vectors) for _ in own], axis=0) for own in parts)
        found += (total / np.linalg.norm(total) for total in sums)
    return found


@contextmanager
def _one_thread() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _windows(tokenizer: Any, text: str) -> list[str]:
    """Cut a text into equal parts that the model reads whole."""
    read = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    starts = [start for start, _ in read["offset_mapping"]]
    count = math.ceil(len(starts) / _WINDOW)
    cuts = [starts[len(starts) * part // count] for part in range(1, count)]
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


@cache
def _load(folder: Path | None) -> Any:
    from huggingface_hub import try_to_load_from_cache

    require_extra(EmbeddingError)
    try:
        from sentence_transformers import SentenceTransformer

        if folder is not None:
            return SentenceTransformer(str(folder.resolve(strict=True)), local_files_only=True)
        # A download that was interrupted leaves only some of the files.
        cached = all(isinstance(try_to_load_from_cache(REPOSITORY, name, revision=REVISION), str) for name in _FILES)
        return SentenceTransformer(REPOSITORY, revision=REVISION, local_files_only=cached)
    except Exception as error:
        raise EmbeddingError(
            f"The embedding model could not be loaded from {folder or 'the Hugging Face hub'}: {error}\n"
            f"Connect once so that {REPOSITORY} (480 MB) can be downloaded, or copy it into a folder and pass "
            "embeddings=MultilingualEmbeddings(folder=...)."
        ) from error
