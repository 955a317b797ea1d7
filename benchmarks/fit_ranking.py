"""Fit the ranking's weights by softmax regression, and cross-validate them by chat.

python -m benchmarks.fit_ranking DATA [--write] [--ablate]
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from scipy.optimize import minimize

from agent_memory.minilm import MiniLMEmbeddings
from agent_memory.recall import ranking
from agent_memory.recall.encoding import Encoder
from agent_memory.recall.index import Index
from agent_memory.recall.scope import Scope
from benchmarks.chats import Chat, load_sets

PROFILES = ("assistant", "people")
FOLDS = 5
# Bounds keep each weight's sign explainable. Those above 0 guard what the sets are too small to show, such as
# that a message's own words count for more than its neighbours'.
BOUNDS = {
    "meaning": (0.3, None),
    "keywords": (0.5, None),
    "words": (0, None),
    "nearby keywords": (0, None),
    "nearby words": (0, None),
    "answers": (0, None),
    "speaker": (0, None),
    "date": (0, None),
    "date mentioned": (1.5, None),
    "says when": (0, None),
    "says how much": (0, None),
    "standing": (0, None),
    "first person": (0, None),
    "event": (0, None),
    "names": (0, None),
    "new words": (0, None),
    "standing and near": (0, None),
    "recent": (0.1, None),
    "question": (None, 0),
    "length": (None, 0),
    "other role": (None, 0),
}
SIGNALS = list(BOUNDS)
SIZE_PENALTY, DIFFERENCE_PENALTY = 1.5e-4, 0.005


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
        return (self.values @ weights[self.profiles, :, None].astype(np.float32))[..., 0] + self.offset


def collect(sets: dict[str, list[Chat]], embeddings: Embeddings) -> dict[str, Examples]:
    """Return the examples with word vectors and without, under the suffix that their profiles' names take."""
    encoder, found = Encoder(embeddings), {"+words": [], "": []}
    for name, chats in sets.items():
        for number, chat in enumerate(chats):
            index, encoded = Index(), encoder.encode(chat.messages)
            index.add_messages(list(zip(chat.messages, encoded, strict=True)))
            details = {message.id: each.detail for message, each in zip(chat.messages, encoded, strict=True)}
            scope = Scope(chat.now, details=lambda ids, details=details: details)
            for question in chat.questions:
                query = encoder.query(question.text)
                for suffix, asked in (("+words", query), ("", replace(query, words=None))):
                    example = _example(index.candidates(asked, scope, 10), question.evidence)
                    found[suffix].append((name, number % FOLDS, *example))
    return {suffix: Examples(*map(np.array, zip(*rows, strict=True))) for suffix, rows in found.items()}


def _example(candidates: ranking.Candidates, evidence: frozenset[str]) -> tuple:
    count = len(candidates.records)
    values = np.zeros((ranking.SHORTLIST, len(SIGNALS)), np.float32)
    offset, wanted = np.zeros((2, ranking.SHORTLIST), np.float32)
    offset[count:] = -1e4
    for signal, column in zip(candidates.signals, candidates.values.T, strict=True):
        if signal in SIGNALS:
            values[:count, SIGNALS.index(signal)] = column
        offset[:count] += ranking.SET_WEIGHTS.get(signal, 0) * column
    wanted[:count] = [(record.id in evidence) / len(evidence) for record in candidates.records]
    return PROFILES.index(candidates.profile.removesuffix("+words")), values, offset, wanted


def fit(examples: Examples, without: tuple[str, ...] = ()) -> np.ndarray:
    """Return a row of weights for each profile. They are drawn toward each other, as assistant chats are few."""
    sizes = Counter(examples.sets)
    share = np.array([sizes[name] ** -0.6 for name in examples.sets])
    target = (examples.evidence * (share / share.sum())[:, None]).astype(np.float32)
    spread = examples.values.std(axis=1).mean(axis=0) + 0.2
    members = np.eye(len(PROFILES))[examples.profiles].T

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = flat.reshape(len(PROFILES), -1)
        scores = examples.scores(scaled / spread)
        scores -= scores.max(axis=1, keepdims=True)
        log_chance = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
        error = np.exp(log_chance) * target.sum(axis=1, keepdims=True) - target
        apart = scaled - scaled.mean(axis=0)
        penalty = SIZE_PENALTY * scaled + DIFFERENCE_PENALTY * apart
        gradient = members @ (error[:, None, :] @ examples.values)[:, 0] / spread + penalty
        return float((penalty * scaled).sum() / 2 - (target * log_chance).sum(dtype=float)), gradient.ravel()

    bounds = [
        (0, 0) if signal in without else tuple(None if bound is None else bound * unit for bound in BOUNDS[signal])
        for signal, unit in zip(SIGNALS, spread, strict=True)
    ] * len(PROFILES)
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": 1e-7})
    return best.x.reshape(len(PROFILES), -1) / spread


def cross_validate(examples: Examples, without: tuple[str, ...] = ()) -> np.ndarray:
    """Score each chat with weights that were fitted on the others."""
    scores = np.zeros_like(examples.offset)
    for fold in np.unique(examples.folds):
        held = examples.folds == fold
        scores[held] = examples.where(held).scores(fit(examples.where(~held), without))
    return scores


def recall_at_ten(examples: Examples, scores: np.ndarray) -> str:
    found = np.take_along_axis(examples.evidence, np.argsort(-scores, axis=1)[:, :10], axis=1).sum(axis=1)
    return "  ".join(f"{name} {found[examples.sets == name].mean():.3f}" for name in dict.fromkeys(examples.sets))


def fit_all(collected: dict[str, Examples], *, write: bool, ablate: bool = False) -> None:
    fitted = {}
    for suffix, examples in collected.items():
        weights = fit(examples)
        for profile, row in zip(PROFILES, weights.round(2).tolist(), strict=True):
            fitted[profile + suffix] = {signal: weight for signal, weight in zip(SIGNALS, row, strict=True) if weight}
        print("With word vectors" if suffix else "With one vector for each passage")
        print(f"  {'fitted':26}", recall_at_ten(examples, examples.scores(weights)))
        print(f"  {'cross-validated':26}", recall_at_ten(examples, cross_validate(examples)))
        for signal in SIGNALS if ablate and suffix else ():
            print(f"  without {signal:18}", recall_at_ten(examples, cross_validate(examples, (signal,))))
    if write:
        Path(ranking.__file__).with_name("weights.json").write_text(json.dumps(fitted, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder of .jsonl sets")
    parser.add_argument("--write", action="store_true", help="replace agent_memory/recall/weights.json")
    parser.add_argument("--ablate", action="store_true", help="also cross-validate without each signal")
    arguments = parser.parse_args()
    fit_all(collect(load_sets(arguments.data), MiniLMEmbeddings()), write=arguments.write, ablate=arguments.ablate)
