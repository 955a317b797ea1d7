"""Linear classifiers over a text's words, and over its vector where the embedder is one that they were fitted for.

`python -m training.classifiers` fits them, and writes the files in `weights/`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from agent_memory.language.text import fold
from agent_memory.records.encoded import Vector

_TOKEN = re.compile(r"\w{1,40}|[^\w\s]")
_DIGITS = re.compile(r"\d")
_LETTERS = 4


class Example(NamedTuple):
    """What a classifier reads. Each bag of features counts the same, however many it holds."""

    bags: Sequence[set[str]]
    vector: Vector | None = None
    english: bool = True
    """Outside English, the words say nothing to us, and the multilingual embedder's vector counts alone."""


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(_DIGITS.sub("0", fold(text).replace("'", "")))


def phrases(words: Sequence[str], prefix: str = "") -> set[str]:
    """Return the words, and each pair of them."""
    return {prefix + word for word in words} | {f"{prefix}{a} {b}" for a, b in pairwise(["^", *words, "$"])}


def fragments(words: Iterable[str]) -> set[str]:
    """Return the runs of letters within words, which survive misspelling and inflection."""
    return {f"~{f' {word} '[start : start + _LETTERS]}" for word in words for start in range(len(word) - 1)}


@dataclass(frozen=True, eq=False)
class Classifier:
    """Two models whose scores are blended, so that the one for words also works alone, with any embedder."""

    vocabulary: Mapping[str, int]
    word_weights: Vector
    vector_weights: Vector
    """In both, the last row is the bias."""
    blend: Vector
    """What each model's scores count for when both are used."""

    def chances(self, example: Example) -> Vector:
        """Return the probability of each class."""
        if example.vector is not None and not example.english:
            return _shares(example.vector @ self.vector_weights[:-1] + self.vector_weights[-1])
        scores = self.word_weights[-1].copy()
        for bag in example.bags:
            if rows := sorted(self.vocabulary[feature] for feature in bag if feature in self.vocabulary):
                scores += self.word_weights[rows].sum(axis=0) / len(bag) ** 0.5
        if example.vector is not None:
            by_vector = example.vector @ self.vector_weights[:-1] + self.vector_weights[-1]
            scores = self.blend[0] * scores + self.blend[1] * by_vector
        return _shares(scores)


def _shares(scores: Vector) -> Vector:
    odds: Vector = np.exp(scores - scores.max())
    return odds / np.float32(odds.sum())


@cache
def load(name: str, *, multilingual: bool = False) -> Classifier:
    """Return a classifier for the default embedder's vectors, or for the `multilingual` one's."""
    file_name = f"{name}-multilingual.npz" if multilingual else f"{name}.npz"
    with files(__package__).joinpath("weights", file_name).open("rb") as file, np.load(file) as stored:
        weights = {part: stored[part].astype(np.float32) for part in stored.files if part != "vocabulary"}
        if multilingual:
            return replace(load(name), **weights)
        features = stored["vocabulary"].tobytes().decode().split("\n")
        return Classifier({feature: row for row, feature in enumerate(features)}, **weights)
