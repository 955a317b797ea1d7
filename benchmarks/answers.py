"""Answer accuracy on LoCoMo: with this library, with the full history, and with plain top-k. It spends your key.

    python -m benchmarks.answers locomo10.json

One model answers each question three ways. An answer is scored by word overlap with the data set's answer (F1),
and by a model that is asked whether the two agree. Try it first with --chats 1 --questions 20.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from langchain_core.embeddings import Embeddings

from agent_memory import AgentMemoryError
from agent_memory.evaluation import Case, Evaluation, Report
from agent_memory.evaluation.methods import Method, Prompt, labelled
from agent_memory.evaluation.running import plain_top_k
from agent_memory.evaluation.storing import StoredChat
from agent_memory.language.tokens import count_tokens
from agent_memory.providers.models import FROM_ENVIRONMENT, Models
from benchmarks.chats import load_sets


@dataclass(frozen=True)
class FullHistory:
    """Shows every message, whatever the budget."""

    everything: Prompt

    def ranking(self, case: Case, k: int) -> list[str]:
        return []

    def prompt(self, case: Case, max_tokens: int) -> Prompt:
        return self.everything


def baselines(store: StoredChat, embeddings: Embeddings) -> dict[str, Method]:
    text = "\n".join(f"[{message.at:%a %Y-%m-%d}] {labelled(message)}" for message in store.chat.messages)
    everything = Prompt(text, count_tokens(text), frozenset(store.by_label))
    return {"full history": FullHistory(everything), **plain_top_k(store, embeddings)}


def table(report: Report) -> str:
    rows = ["| Method | Kind | Questions marked | Model-judged | F1 | Tokens shown |", "|---|---|---|---|---|---|"]
    for kind in (None, *sorted(report.kinds)):
        for method in report.methods:
            own = report.figures(method, kind)
            scores = (result.scores[method] for result in report.results if kind in (None, result.case.kind))
            marked = sum(not score.answer.error for score in scores)
            figures = f"{own.answers:.1%} | {own.f1:.3f}" if marked else " | "
            rows.append(f"| {method} | {kind or 'all'} | {marked} | {figures} | {own.tokens:,.0f} |")
    return "\n".join(rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--llm", help="learns and answers; by default, gpt-4o-mini through your key")
    parser.add_argument("--judge", help="by default, the same model")
    parser.add_argument("--embeddings", help="by default, the local model")
    parser.add_argument("--chats", type=int, help="use only the first so many")
    parser.add_argument("--questions", type=int, help="use only the first so many of each chat")
    parser.add_argument("--max-tokens", type=int, default=1000, help="the budget of our context, and of plain top-k")
    parser.add_argument("--out", type=Path, help="write each question's answers to this file, as a line of JSON")
    options = parser.parse_args(arguments)
    try:
        chats = [
            replace(chat, questions=questions)
            for chat in next(iter(load_sets(options.data).values()))[: options.chats]
            if (questions := [case for case in chat.questions if case.answer][: options.questions])
        ]
        if not chats:
            raise SystemExit("This data has no questions with answers.")
        evaluation = Evaluation(
            chats,
            embeddings=options.embeddings,
            llm=Models(options.llm or FROM_ENVIRONMENT).chat,
            judge=options.judge,
            max_tokens=options.max_tokens,
            baselines=baselines,
        )
        print(evaluation.calls(), flush=True)
        report = evaluation.run()
    except AgentMemoryError as error:
        raise SystemExit(str(error)) from error
    print(*report.learned, sep="\n\n", end="\n\n")
    if options.out:
        options.out.write_text("".join(f"{json.dumps(result.as_json())}\n" for result in report.results), "utf-8")
    print(table(report))
    if report.errors:
        raise SystemExit(f"The figures are incomplete. {report.errors[0]}")


if __name__ == "__main__":
    main()
