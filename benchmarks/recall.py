"""Measure how much of a question's evidence is retrieved, with no language model.

    python -m benchmarks.recall locomo10.json
    python -m benchmarks.recall DATA --variants --plot docs/recall.svg

recall@10   the share of the evidence among the first ten distinct sources of `recall`
in N tokens the share of it that `context(max_tokens=N)` cites and shows
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from langchain_core.embeddings import Embeddings

from agent_memory.evaluation import Chat, Evaluation, Figures, Report
from agent_memory.evaluation.methods import OURS
from agent_memory.minilm import MiniLMEmbeddings
from benchmarks import made_up
from benchmarks.baselines import searches
from benchmarks.chats import load_sets

BUDGET = 1000
PLOT_BUDGETS = (250, 500, 1000, 2000, 4000)

Reports = dict[str, dict[int | str, Report]]
"""For each set, a report for each budget, and one for each variant by its name."""


def run(sets: dict[str, list[Chat]], embeddings: Embeddings, budgets: Sequence[int], *, variants: bool) -> Reports:
    reports: Reports = {}
    for name, chats in sets.items():
        asked = [
            replace(chat, questions=[replace(case, max_tokens=size) for case in chat.questions for size in budgets])
            for chat in chats
        ]
        results = Evaluation(asked, embeddings=embeddings, baselines=searches).run().results
        reports[name] = own = {size: Report(results[place :: len(budgets)]) for place, size in enumerate(budgets)}
        options = {"embeddings": embeddings, "max_tokens": BUDGET, "baselines": None}
        if variants:
            unlabelled = [replace(c, messages=[replace(m, session="default") for m in c.messages]) for c in chats]
            own["one session"] = Evaluation(unlabelled, **options).run()
        if variants and (with_facts := [chat for chat in chats if chat.facts]):
            own["with facts"] = Evaluation(with_facts, with_facts=True, **options).run()
    return reports


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)

    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in (header, ["---"] * len(header), *rows))


def report(reports: Reports) -> str:
    figures: dict[str, dict[str, Figures]] = {}
    by_kind = []
    for name, own in reports.items():
        main = own[BUDGET]
        for method in main.methods:
            figures.setdefault(method, {})[name] = main.figures(method)
        for variant in (key for key in own if isinstance(key, str)):
            figures.setdefault(f"{OURS}, {variant}", {})[name] = own[variant].figures()
        for kind in sorted(main.kinds):
            shares = (main.figures(method, kind).recall for method in main.methods)
            by_kind.append([name, kind, main.figures(kind=kind).cases, *shares])
    tables = [
        table(
            [title, *reports],
            ([method, *(getattr(row.get(name), figure, None) for name in reports)] for method, row in figures.items()),
        )
        for title, figure in (("recall@10", "recall"), (f"In {BUDGET:,} tokens", "in_prompt"))
    ]
    return "\n\n".join([*tables, table(["recall@10", "Kind", "Questions", *main.methods], by_kind)])


def plot(reports: Reports, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * len(reports) + 0.5, 3.4), layout="constrained")
    axes = figure.subplots(1, len(reports), sharey=True, squeeze=False)[0]
    for name, panel in zip(reports, axes, strict=True):
        for method in reports[name][BUDGET].methods:
            shares = [reports[name][budget].figures(method).in_prompt for budget in PLOT_BUDGETS]
            style = {"color": "black", "linewidth": 2.2} if method == OURS else {"linewidth": 1.2}
            panel.plot(PLOT_BUDGETS, shares, marker="o", markersize=3, label=method, **style)
        panel.set(title=name, xscale="log", ylim=(0, 1.02), xlabel="Budget, tokens")
        panel.set_xticks(PLOT_BUDGETS, map(str, PLOT_BUDGETS))
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    axes[0].set_ylabel("Share of evidence in the prompt")
    axes[0].legend(loc="lower right", fontsize="small")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="locomo10.json, a .jsonl set, or a folder of them")
    parser.add_argument("--variants", action="store_true", help="also without session labels, and with a set's facts")
    parser.add_argument("--plot", type=Path, help="where to draw evidence against budget (needs matplotlib)")
    parser.add_argument("--remarks", action="store_true", help="ask our own remarks, planted in LoCoMo's chats")
    parser.add_argument("--threads", type=int, help="for the embedder")
    arguments = parser.parse_args()
    budgets = PLOT_BUDGETS if arguments.plot else [BUDGET]
    embedder = MiniLMEmbeddings(threads=arguments.threads)
    loaded = load_sets(arguments.data)
    if arguments.remarks:
        loaded = {"remarks": made_up.remarks(loaded["locomo"])}
    measured = run(loaded, embedder, budgets, variants=arguments.variants)
    print(report(measured))
    if arguments.plot:
        plot(measured, arguments.plot)
