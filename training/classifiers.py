"""Fit the classifiers of statements and requests on `examples/`, and cross-validate them.

python -m training.classifiers [--dry-run] [--multilingual]
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from agent_memory.embeddings.multilingual import MultilingualEmbeddings
from agent_memory.embeddings.words import sentence_vectors
from agent_memory.language import classifier, requests, statements
from agent_memory.language.classifier import Classifier, Example
from agent_memory.language.text import pieces
from agent_memory.minilm import MiniLMEmbeddings

Embedder = MiniLMEmbeddings | MultilingualEmbeddings

EXAMPLES = Path(__file__).with_name("examples")
WEIGHTS = Path(classifier.__file__).with_name("weights")
FOLDS = 3
# Each classifier's tags, in the order in which the package reads them. To `voice`, F opens someone else's text
# with an introduction of its own, and C continues one that another sentence introduces.
TAGS = {"content": "NSLPWO", "voice": "FCIO", "requests": "GAKCRH"}
_WORDS_STRENGTH, _VECTOR_STRENGTH = 10.0, 10.0  # scikit-learn's C.
_OTHER_WORTH = 4.0  # Examples in other languages are few, so each counts for several.
_PER_OPENER = 14
_SUBJECTS = ("The user", "Sam", "User", "Maria", "She", "Kenji", "He", "Amara")
_OPENS_WITH_VERB = re.compile(r"(?:\w+s|\w+ed|Cannot|Never) ")
_TAG = re.compile(r"\[([A-Z])\] ?")


@dataclass(frozen=True)
class Labelled:
    example: Example
    tag: str
    fold: int


def read(path: Path) -> list[list[tuple[str, str]]]:
    """Return each line of a file as its sentences, each with its tag."""
    lines = (_TAG.split(line.replace("\\n", "\n")) for line in path.read_text("utf-8").splitlines())
    return [list(_sentences(parts[1::2], parts[2::2])) for parts in lines]


def _sentences(tags: Sequence[str], texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    for place, (tag, text) in enumerate(zip(tags, texts, strict=True)):
        # What comes before the colon introduces someone else's words, or is only a label for the user's own.
        before = "F" if tag == "F" and "I" in tags[:place] else "I" if tag in "FI" else "O" if tag in "NLP" else tag
        for span in pieces(text, statements.LONGEST_SENTENCE):
            *opening, rest = (text[start:end] for start, end in statements.at_opener(text, span))
            yield from ((before, each) for each in opening)
            yield tag, rest


def _with_folds(pattern: str) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """A fold is a run of each file's lines, since neighbouring lines are alike."""
    for path in sorted(EXAMPLES.glob(pattern)):
        messages = read(path)
        yield from ((number * FOLDS // len(messages), message) for number, message in enumerate(messages))


def _with_subjects(notes: Iterable[tuple[int, list[tuple[str, str]]]]) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """Apps and models write "Has asthma" as "Sam has asthma" too."""
    for subject, (fold, [(tag, text), *_]) in zip(cycle(_SUBJECTS), notes):
        if _OPENS_WITH_VERB.match(text):
            yield fold, [(tag, f"{subject} {text[0].lower()}{text[1:]}")]


def _with_openers(said: Sequence[tuple[int, list[tuple[str, str]]]]) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """People greet and name themselves before anything else, much as a pasted letter or profile does."""
    chance = random.Random(0)
    for opener in read(EXAMPLES / "openers.txt"):
        *first, (tag, text) = opener
        for fold, message in chance.sample(said, _PER_OPENER):
            yield fold, [*first, (tag, f"{text} "), *message]


def _vectors(embeddings: Embedder, messages: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """Return the vectors of each message's sentences, as the package makes them."""
    if isinstance(embeddings, MiniLMEmbeddings):
        return list(map(sentence_vectors, embeddings.read(list(map("".join, messages))), messages))
    distinct = sorted({sentence.strip() for message in messages for sentence in message}, key=len)
    vectors = dict(zip(distinct, np.array(embeddings.embed_documents(distinct), np.float32), strict=True))
    return [np.array([vectors[sentence.strip()] for sentence in message]) for message in messages]


def collect(embeddings: Embedder) -> dict[str, list[Labelled]]:
    multilingual = isinstance(embeddings, MultilingualEmbeddings)
    found: dict[str, list[Labelled]] = {name: [] for name in TAGS}
    said = list(_with_folds("statements-*.txt"))
    opened = list(_with_openers([each for each in said if any(tag in "NLFI" for tag, _ in each[1])]))
    said += _with_subjects(_with_folds("statements-notes.txt"))
    said += _with_folds("multilingual-statements.txt") if multilingual else ()
    distinct = len(said)
    said += opened
    embedded = _vectors(embeddings, [[text for _, text in message] for _, message in said])
    for number, ((fold, message), vectors) in enumerate(zip(said, embedded, strict=True)):
        tags, sentences = zip(*message, strict=True)
        examples = statements.examples(sentences, vectors, multilingual=multilingual)
        for place, (tag, (stated, spoken)) in enumerate(zip(tags, examples, strict=True)):
            continues = tag == "F" and ("I" in tags or "F" in tags[:place])
            found["voice"].append(Labelled(spoken, "C" if continues else tag if tag in "FI" else "O", fold))
            # Someone else's sentence may state anything, and its tag does not say what.
            if tag != "F" and number < distinct:
                found["content"].append(Labelled(stated, tag.replace("I", "O"), fold))
    lines = _with_folds("*requests.txt" if multilingual else "requests.txt")
    asked = [(fold, line[0][0], "".join(text for _, text in line)) for fold, line in lines]
    vectors = np.array(embeddings.embed_documents([text for *_, text in asked]), np.float32)
    for (fold, tag, text), vector in zip(asked, vectors, strict=True):
        found["requests"].append(Labelled(requests.example(text, vector, multilingual=multilingual), tag, fold))
    return found


def _word_matrix(labelled: Sequence[Labelled]) -> tuple[dict[str, int], sparse.csr_matrix]:
    counts = Counter(feature for each in labelled for bag in each.example.bags for feature in bag)
    vocabulary = {feature: column for column, feature in enumerate(sorted(f for f, n in counts.items() if n > 1))}
    cells = [
        (len(bag) ** -0.5, row, vocabulary[feature])
        for row, each in enumerate(labelled)
        for bag in each.example.bags
        for feature in bag & vocabulary.keys()
    ]
    values, rows, columns = zip(*cells, strict=True)
    return vocabulary, sparse.csr_matrix((values, (rows, columns)), (len(labelled), len(vocabulary)))


def fit(labelled: Sequence[Labelled], tags: str) -> tuple[Classifier, dict[str, np.ndarray]]:
    """Return the classifier, and each class's cross-validated average precision with the vectors and without."""
    classes, folds = np.array([(tags.index(each.tag), each.fold) for each in labelled]).T
    vocabulary, words = _word_matrix(labelled)
    vectors = np.array([each.example.vector for each in labelled])
    weights, held_out = [], np.zeros((2, len(labelled), len(tags)))
    english = np.array([each.example.english for each in labelled])
    models = (words, _WORDS_STRENGTH, 1.0 * english), (vectors, _VECTOR_STRENGTH, np.where(english, 1, _OTHER_WORTH))
    for scores, (matrix, strength, worth) in zip(held_out, models, strict=True):
        model = LogisticRegression(C=strength, max_iter=500)
        for fold in range(FOLDS):
            held = folds == fold
            scores[held] = model.fit(matrix[~held], classes[~held], worth[~held]).decision_function(matrix[held])
        model.fit(matrix, classes, worth)
        weights.append(np.vstack([model.coef_.T, model.intercept_]))

    def log_chances(blend: np.ndarray) -> np.ndarray:
        return log_softmax(np.tensordot(blend, held_out, 1), axis=1)

    blend = minimize(lambda blend: -log_chances(blend)[english, classes[english]].mean(), [0.5, 0.5]).x
    ways = [("words and vector", blend, english), ("words alone", np.eye(2)[0], english)]
    precision = {
        name: average_precision_score(np.eye(len(tags))[classes[rows]], log_chances(shares)[rows], average=None)
        for name, shares, rows in (*ways, ("other languages", np.eye(2)[1], ~english))
        if rows.any()
    }
    return Classifier(vocabulary, *weights, blend), precision


def save(fitted: Classifier, path: Path) -> None:
    parts = {name: getattr(fitted, name).astype(np.float16) for name in ("word_weights", "vector_weights", "blend")}
    np.savez_compressed(path, vocabulary=np.frombuffer("\n".join(fitted.vocabulary).encode(), np.uint8), **parts)


def save_multilingual(fitted: Classifier, path: Path) -> None:
    """The weights of the words are the same for every embedder, so they are not written again."""
    np.savez_compressed(
        path, **{name: getattr(fitted, name).astype(np.float16) for name in ("vector_weights", "blend")}
    )


def fit_all(embeddings: Embedder, *, write: bool) -> None:
    for name, labelled in collect(embeddings).items():
        fitted, precision = fit(labelled, TAGS[name])
        print(f"{name}: {len(labelled):,} examples; cross-validated average precision")
        for embedder, figures in precision.items():
            print(
                f"  {embedder:17}", *(f"{tag} {figure:.2f} " for tag, figure in zip(TAGS[name], figures, strict=True))
            )
        if write and isinstance(embeddings, MultilingualEmbeddings):
            save_multilingual(fitted, WEIGHTS / f"{name}-multilingual.npz")
        elif write:
            save(fitted, WEIGHTS / f"{name}.npz")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dry-run", action="store_true", help="leave the weights in the package as they are")
    parser.add_argument("--multilingual", action="store_true", help="fit the weights for the multilingual embedder")
    given = parser.parse_args()
    fit_all(MultilingualEmbeddings() if given.multilingual else MiniLMEmbeddings(), write=not given.dry_run)
