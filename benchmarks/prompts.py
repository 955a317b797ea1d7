"""Measure what a context holds and what it leaves out, for made-up people on whom nothing was fitted.

python -m benchmarks.prompts DATA/prefeval.jsonl [--embeddings fake]

Each figure is the share of a kind's questions whose context holds every `must` and no `must_not`.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agent_memory.evaluation import Evaluation
from benchmarks import made_up
from benchmarks.chats import load_sets
from benchmarks.recall import BUDGET, table

PEOPLE = Path(__file__).with_name("people.jsonl")


def measure(people: Sequence[made_up.Person], embeddings: str | None) -> str:
    chats = [replace(person.chat, questions=person.cases, now=made_up.NOW) for person in people]
    report = Evaluation(chats, embeddings=embeddings, max_tokens=BUDGET, baselines=None).run()
    figures = {kind: report.figures(kind=kind) for kind in report.kinds}
    rows = ([kind, own.cases, own.passed, round(own.tokens)] for kind, own in figures.items())
    return table(["Kind", "Questions", "Right", "Tokens"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path, help="a set of chats with an assistant, in which the people are buried")
    parser.add_argument("--people", type=Path, default=PEOPLE)
    parser.add_argument("--embeddings")
    arguments = parser.parse_args()
    (other_chats,) = load_sets(arguments.other).values()
    print(measure(made_up.people(arguments.people, other_chats), arguments.embeddings))
