"""Choosing the multilingual embedder, and what `doctor` says of languages.

PyTorch is too large for CI, so a stand-in takes the model's place. docs/languages.md measures the real one.
"""

import re
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pytest

from agent_memory import ConfigurationError, EmbedderMismatchError, transfer
from agent_memory.embeddings import multilingual
from agent_memory.testing import FakeEmbeddings

RUSSIAN = ["Как часто поливать кактус?", "Моя сестра живёт в Перми.", "Посоветуй книгу про море."]
SWAHILI = [
    "Ninapenda kupika chakula cha jioni.",
    "Dada yangu anaishi mjini Mombasa.",
    "Tafadhali nisaidie kuandika barua.",
]
ENGLISH = ["How often should I water a cactus?", "My sister lives in Perth.", "How do you say «спасибо» politely?"]


class Model:
    """It has a token for each word, and reads only the first 126, as the real one does."""

    def __init__(self, *_, **__):
        self._embeddings = FakeEmbeddings(384)

    def tokenizer(self, text, **_):
        return {"offset_mapping": [word.span() for word in re.finditer(r"\S+", text)]}

    def encode(self, texts, **_):
        return np.array(self._embeddings.embed_documents([" ".join(text.split()[:126]) for text in texts]))


class EnglishOnly(FakeEmbeddings):
    def __init__(self):
        super().__init__()
        self.model = "all-MiniLM-L6-v2"


@pytest.fixture
def extra(monkeypatch):
    """Install the stand-in. The function that this gives removes it again."""

    def install(module):
        monkeypatch.setitem(sys.modules, "sentence_transformers", module)
        multilingual._load.cache_clear()

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(get_num_threads=lambda: 1, set_num_threads=int))
    install(SimpleNamespace(SentenceTransformer=Model, __spec__=ModuleSpec("sentence_transformers", None)))
    yield lambda: install(None)
    multilingual._load.cache_clear()


def add(memory, name, texts):
    memory.user(name).add([{"role": "user", "content": text} for text in texts])


def advice(memory):
    return " ".join(finding.text for finding in memory.doctor().findings)


@pytest.mark.parametrize("named", [None, "stored", "multilingual"])
def test_a_store_reopens_with_it(extra, open_memory, named):
    add(open_memory(embeddings="multilingual"), "olga", RUSSIAN)
    [hit] = open_memory(embeddings=named).user("olga").recall("сестра", k=1)
    assert (hit.text, hit.signals["meaning"] > 0) == (RUSSIAN[1], True)
    with pytest.raises(EmbedderMismatchError, match="built with multilingual"):
        open_memory(embeddings="fake")


def test_the_end_of_a_long_text_counts(extra):
    filler = " ".join(f"слово{number}" for number in range(200))
    one, other = multilingual.MultilingualEmbeddings().embed_documents([f"{filler} кот", f"{filler} пёс"])
    assert one != other and np.linalg.norm(one) == pytest.approx(1)


def test_without_the_extra_the_error_names_it_and_the_store_can_still_be_read(extra, open_memory, path):
    add(open_memory(embeddings="multilingual"), "olga", RUSSIAN)
    extra()
    with pytest.raises(ConfigurationError, match=r"pip install '\.\[multilingual\]'"):
        open_memory(embeddings="multilingual")
    assert [message.content for message in open_memory(embeddings=None).user("olga").messages()] == RUSSIAN


def test_doctor_says_how_to_reindex_until_it_is_done(extra, open_memory, path):
    memory = open_memory(embeddings=EnglishOnly())
    add(memory, "alex", ENGLISH)
    assert advice(memory) == ""
    add(memory, "olga", RUSSIAN)
    assert re.match(
        r"1 user has much text in other languages \(ru\).*reindex --embeddings multilingual$", advice(memory)
    )
    assert memory.doctor().ok
    memory.close()
    transfer.reindex(path, "multilingual")
    assert advice(open_memory(embeddings=None)) == ""


def test_doctor_names_a_language_that_the_multilingual_embedder_lacks(extra, open_memory):
    add(memory := open_memory(embeddings="multilingual"), "amani", SWAHILI)
    assert re.search(r"\(sw\).*reindex --embeddings PROVIDER:MODEL", advice(memory))


def test_doctor_advises_the_default_for_a_store_that_is_all_english(extra, open_memory):
    memory = open_memory(embeddings="multilingual")
    for name in "abc":
        add(memory, name, [f"What did you think of chapter {number}?" for number in range(70)])
    assert advice(memory).endswith("reindex --embeddings all-MiniLM-L6-v2")


def test_doctor_does_not_guess_what_another_embedder_reads(memory):
    add(memory, "olga", RUSSIAN)
    assert advice(memory) == ""
