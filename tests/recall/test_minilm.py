"""The real model. These tests use the copy in the Hugging Face cache, and download it only in CI."""

import multiprocessing
import os

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from agent_memory.errors import EmbeddingError
from agent_memory.minilm import REPOSITORY, MiniLMEmbeddings
from agent_memory.recall import words
from tests.recall.filler import said, talk


@pytest.fixture
def model():
    if not os.environ.get("CI") and not isinstance(try_to_load_from_cache(REPOSITORY, "onnx/model.onnx"), str):
        pytest.skip("all-MiniLM-L6-v2 has not been downloaded")
    return MiniLMEmbeddings(threads=2)


def test_a_missing_model_is_an_error_with_a_way_out(tmp_path):
    embeddings = MiniLMEmbeddings(folder=tmp_path)
    with pytest.raises(EmbeddingError, match=r"tokenizer\.json into a folder"):
        embeddings.embed_query("hello")


def test_a_vector_does_not_depend_on_its_batch(model):
    texts = ["A dog barks.", "", "word " * 3000, "\ud800 ## [SEP] 猫", "The puppy is noisy."]
    vectors = model.embed_documents(texts)
    assert vectors == [model.embed_query(text) for text in texts]
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1] * 5, abs=1e-5)
    assert np.dot(vectors[0], vectors[4]) > 0.4 > np.dot(vectors[0], vectors[2])


def test_stored_signs_still_tell_near_words_from_far_ones(model):
    asked, *stored = model.read(["puppy", "My dog chewed the sofa.", "The invoice is overdue.", "?"])
    detail = words.pack([words.signs(reading) for reading in stored])
    passages = [words.passage_bits(detail, place, 3) for place in range(3)]
    near, far, empty = words.best_matches(words.content_words(asked)[1], passages)[:, 0]
    assert near > far + 0.2
    assert empty == 0
    assert words.passage_bits(detail[:-1], 0, 3) == b""


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_embed(model):
    expected = model.embed_documents(["one", "two", "three", "four"])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(model.embed_documents, (["one", "two", "three", "four"],)).get(30) == expected


def test_recall_finds_by_meaning_with_word_vectors(model, open_memory):
    alex = open_memory(embeddings=model).user("alex")
    alex.add([said("Our spaniel chewed through a slipper."), *talk(60)])
    hit = alex.recall("What did the dog destroy?")[0]
    assert hit.text == "Our spaniel chewed through a slipper."
    assert hit.signals["words"] > 0
