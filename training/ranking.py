"""Fit the ranking's weights by softmax regression, calibrate the score, and cross-validate both by chat.

python -m training.ranking DATA [--write] [--ablate]
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from langchain_core.embeddings import Embeddings
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression

from agent_memory import Memory
from agent_memory.evaluation import Chat
from agent_memory.minilm import MiniLMEmbeddings
from agent_memory.operations import searching
from agent_memory.search import score
from agent_memory.search.query import read_query
from agent_memory.search.question import Question
from agent_memory.search.retrieve import SHORTLIST, Shortlists
from agent_memory.search.score import PROFILES
from benchmarks import made_up
from benchmarks.chats import load_sets

FOLDS = 5
# Bounds keep each weight's sign explainable. Those above 0 guard what the sets are too small to show, such as
# that a message's own words count for more than its neighbours'.
BOUNDS = {
    "meaning": (0.3, None),
    "keywords": (0.5, None),
    "words": (0, None),
    "nearby keywords": (0, None),
    "nearby words": (2, None),
    "answers": (0, None),
    "speaker": (0, None),
    "date": (4, None),
    "date mentioned": (1.5, None),
    "standing": (0, None),
    "first person": (0, None),
    "new words": (0, None),
    "recent": (0.1, None),
    "question": (None, 0),
    "length": (-2, 0),
    "other role": (None, 0),
}
SIGNALS = list(BOUNDS)
# These weights serve other embedders, whose vectors may not follow single words as closely as the default one's.
WITHOUT_WORDS = {"keywords": (2.5, None)}
UNUSED = {
    # Someone who talks to an assistant asks and changes the subject all the time, so neither says anything.
    *product(("lookup", "advice"), ("new words", "question")),
    # What explains a remark was said on its own, in other words.
    *product(("remark",), ("nearby words", "nearby keywords")),
}
SIZE_PENALTY, DIFFERENCE_PENALTY = 1.5e-4, 0.003
RIVALS = 30


@dataclass(frozen=True)
class Examples:
    """One entry for each question; `values`, `offset` and `evidence` have one for each of its candidates."""

    sets: np.ndarray
    folds: np.ndarray
    profiles: np.ndarray
    values: np.ndarray
    offset: np.ndarray
    evidence: np.ndarray

    def where(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(column[chosen] for column in vars(self).values()))

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return (self.values @ (self.profiles @ weights)[:, :, None].astype(np.float32))[..., 0] + self.offset

    @property
    def shares(self) -> np.ndarray:
        """What each question counts for, so that a large set does not drown a small one."""
        sizes = Counter(self.sets)
        share = np.array([sizes[name] ** -0.6 for name in self.sets])
        return share / share.sum()


def collect(sets: dict[str, list[Chat]], embeddings: Embeddings) -> dict[str, Examples]:
    """Return the examples with word vectors and without."""
    found = {"with words": [], "without words": []}
    for name, chats in sets.items():
        for number, chat in enumerate(chats):
            with TemporaryDirectory() as folder, Memory(folder, llm=None, embeddings=embeddings) as memory:
                (user := memory.user("user")).add(chat.messages)
                for question in chat.questions:
                    query = read_query(embeddings, question.text)
                    for rows, asked in zip(found.values(), (query, replace(query, words=None)), strict=True):
                        search = searching.begin(user._store, asked, Question(question.text, chat.now), 10)
                        rows.append((name, number % FOLDS, *_example(search.scopes[0].parts[0], question.evidence)))
    return {variant: Examples(*map(np.array, zip(*rows, strict=True))) for variant, rows in found.items()}


def _example(found: Shortlists, evidence: frozenset[str]) -> tuple:
    (names, matrix), count = score.signal_matrix(found), len(found.messages.numbers)
    values = np.zeros((SHORTLIST, len(SIGNALS)), np.float32)
    offset, wanted = np.zeros((2, SHORTLIST), np.float32)
    offset[count:] = -1e4
    for signal, column in zip(names, matrix.T, strict=True):
        if signal in SIGNALS:
            values[:count, SIGNALS.index(signal)] = column
        if signal == "exact":
            offset[:count] += score.SET_WEIGHTS[signal] * column
    wanted[:count] = [(each.record.id in evidence) / len(evidence) for each in found.messages.candidates]
    return score.profiles(found.parsed), values, offset, wanted


def fit(examples: Examples, without: tuple[str, ...] = ()) -> np.ndarray:
    """Return a row of weights for each profile. They are drawn toward each other, as some have few examples."""
    target = (examples.evidence * examples.shares[:, None]).astype(np.float32)
    spread = examples.values.std(axis=1).mean(axis=0) + 0.2

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = flat.reshape(len(PROFILES), -1)
        log_chance = log_softmax(examples.scores(scaled / spread), axis=1)
        error = np.exp(log_chance) * target.sum(axis=1, keepdims=True) - target
        penalty = SIZE_PENALTY * scaled + DIFFERENCE_PENALTY * (scaled - scaled.mean(axis=0))
        gradient = examples.profiles.T @ (error[:, None, :] @ examples.values)[:, 0] / spread + penalty
        return float((penalty * scaled).sum() / 2 - (target * log_chance).sum(dtype=float)), gradient.ravel()

    limits = BOUNDS if examples.values[..., SIGNALS.index("words")].any() else BOUNDS | WITHOUT_WORDS
    bounds = [
        (0, 0)
        if signal in without or (profile, signal) in UNUSED
        else tuple(None if bound is None else bound * unit for bound in limits[signal])
        for profile in PROFILES
        for signal, unit in zip(SIGNALS, spread, strict=True)
    ]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": 1e-6})
    return best.x.reshape(len(PROFILES), -1) / spread


def _contest(examples: Examples, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the evidence and its best rivals: their questions, scores, labels, and weights that even the odds."""
    rivals = np.where(examples.evidence > 0, -np.inf, scores)
    rivals = (rivals >= np.sort(rivals, axis=1)[:, -RIVALS:].min(axis=1, keepdims=True)) & (rivals > -1e3)
    weights = (examples.evidence + rivals * examples.evidence.sum(axis=1, keepdims=True) / RIVALS) * 1e4
    chosen = np.nonzero(weights)
    return chosen[0], scores[chosen], examples.evidence[chosen] > 0, (weights * examples.shares[:, None])[chosen]


def calibrate(examples: Examples, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights scaled, and a baseline for each profile, so that they add up to log odds."""
    questions, scores, labels, counts = _contest(examples, examples.scores(weights))
    inputs = np.column_stack([scores, examples.profiles[questions]])
    slope, *baselines = LogisticRegression(fit_intercept=False, C=100).fit(inputs, labels, counts).coef_[0]
    return slope * weights, np.array(baselines)


def cross_validate(examples: Examples, without: tuple[str, ...] = ()) -> np.ndarray:
    """Score each chat with weights that were fitted on the others."""
    scores = np.zeros_like(examples.offset)
    for fold in np.unique(examples.folds):
        held, rest = examples.where(examples.folds == fold), examples.where(examples.folds != fold)
        weights, baselines = calibrate(rest, fit(rest, without))
        scores[examples.folds == fold] = held.scores(weights) + (held.profiles @ baselines)[:, None]
    return scores


def recall_at_ten(examples: Examples, scores: np.ndarray) -> str:
    found = np.take_along_axis(examples.evidence, np.argsort(-scores, axis=1)[:, :10], axis=1).sum(axis=1)
    return "  ".join(f"{name} {found[examples.sets == name].mean():.3f}" for name in dict.fromkeys(examples.sets))


def calibration(examples: Examples, scores: np.ndarray) -> str:
    """Say, for each fifth of the range of scores, what share of the hits in it is evidence, at even odds."""
    _, logits, labels, counts = _contest(examples, scores)
    bands = np.digitize(expit(logits), [0.2, 0.4, 0.6, 0.8])
    shares = np.bincount(bands, labels * counts, 5) / np.bincount(bands, counts, 5).clip(min=1e-9)
    return "  ".join(f"{band / 5:.1f}-{(band + 1) / 5:.1f}: {share:.2f}" for band, share in enumerate(shares))


def shipped(examples: Examples) -> dict[str, dict[str, float]]:
    """Return each profile's weights, as `weights.json` has them."""
    rows = np.column_stack(calibrate(examples, fit(examples))).round(2).tolist()
    return {
        profile: {signal: weight for signal, weight in zip([*SIGNALS, "baseline"], row, strict=True) if weight}
        for profile, row in zip(PROFILES, rows, strict=True)
    }


def report(collected: dict[str, Examples], *, ablate: bool) -> None:
    for variant, examples in collected.items():
        print(f"Cross-validated, {variant}")
        print(f"  {'recall@10':26}", recall_at_ten(examples, scores := cross_validate(examples)))
        print(f"  {'evidence by score':26}", calibration(examples, scores))
        for signal in SIGNALS if ablate else ():
            print(f"  without {signal:18}", recall_at_ten(examples, cross_validate(examples, (signal,))))


def with_made_up_sets(sets: dict[str, list[Chat]]) -> dict[str, list[Chat]]:
    """Add our remarks, planted in the chats between people, and our people, among chats with an assistant."""
    people = made_up.people(Path(__file__).with_name("examples") / "people.jsonl", sets["prefeval"])
    return sets | {"remarks": made_up.remarks(sets["locomo"]), "people": [person.chat for person in people]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder of .jsonl sets, with locomo and prefeval among them")
    parser.add_argument("--write", action="store_true", help="replace agent_memory/search/weights.json")
    parser.add_argument("--ablate", action="store_true", help="also cross-validate without each signal")
    arguments = parser.parse_args()
    gathered = collect(with_made_up_sets(load_sets(arguments.data)), MiniLMEmbeddings())
    report(gathered, ablate=arguments.ablate)
    if arguments.write:
        fitted = {variant: shipped(examples) for variant, examples in gathered.items()}
        Path(score.__file__).with_name("weights.json").write_text(json.dumps(fitted, indent=2) + "\n", "utf-8")
