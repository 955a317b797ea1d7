"""The command that scores memory on a file of cases."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent_memory.cli.output import counted, fail, print_json, progress, say, table
from agent_memory.cli.shell import Json, app

if TYPE_CHECKING:
    from agent_memory.evaluation import Report

_OF_EACH_KIND = ("passed", "recall", "in_prompt", "answers", "tokens")


@app.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(help="The cases, as YAML, JSON or JSON Lines.")],
    embeddings: Annotated[
        str | None,
        typer.Option(envvar="AGENT_MEMORY_EMBEDDINGS", help="The embedder, or fake; by default, the local model."),
    ] = None,
    llm: Annotated[
        str | None,
        typer.Option(help="Learn and answer with a model, such as openai:gpt-4o-mini. Never from the environment."),
    ] = None,
    judge: Annotated[str | None, typer.Option(help="The model that marks answers; by default, the same.")] = None,
    instructions: Annotated[str, typer.Option(help="Tell the model what is worth keeping.")] = "",
    k: Annotated[int, typer.Option("-k", "--k", help="How many hits count for recall.")] = 10,
    max_tokens: Annotated[int, typer.Option(help="The budget of a context, unless the file gives one.")] = 1000,
    now: Annotated[str | None, typer.Option(help="When the cases are asked, unless the file says.")] = None,
    with_facts: Annotated[bool, typer.Option("--with-facts", help="Also store the facts that cite messages.")] = False,
    baseline: Annotated[bool, typer.Option(help="Score plain top-k too.")] = True,
    least: Annotated[
        list[str] | None, typer.Option("--min", help="Fail under a share, as in passed=1 or secret.must_not=0.9.")
    ] = None,
    most: Annotated[list[str] | None, typer.Option("--max", help="Fail over a size, as in tokens=500.")] = None,
    show_context: Annotated[bool, typer.Option("--show-context", help="Print each failure's context.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the file and count the model calls.")] = False,
    json: Json = False,
) -> None:
    """Score recall, exclusions and prompt size on your own cases. Your store is never opened."""
    from agent_memory.embeddings.embedders import name_of
    from agent_memory.evaluation import Evaluation
    from agent_memory.evaluation.running import plain_top_k
    from agent_memory.evaluation.thresholds import Threshold
    from agent_memory.settings import LearningSettings

    evaluation = Evaluation(
        file,
        embeddings=embeddings,
        llm=llm or None,
        judge=judge or None,
        k=k,
        max_tokens=max_tokens,
        now=now,
        with_facts=with_facts,
        learning=LearningSettings(instructions=instructions),
        baselines=plain_top_k if baseline else None,
    )
    thresholds = [
        Threshold.read(text, evaluation.cases, at_least=at_least, with_model=bool(llm))
        for at_least, texts in ((True, least), (False, most))
        for text in texts or ()
    ]
    calls, cases, chats = evaluation.calls(), len(evaluation.cases), len(evaluation.chats)
    size = f"{counted(cases, 'case')} in {counted(chats, 'chat')}"
    if dry_run:
        if json:
            print_json({"cases": cases, "chats": chats, "calls": calls})
        else:
            say(f"{size}. {calls if llm else 'No model would be called.'}")
        return
    if llm:
        print(calls, file=sys.stderr, flush=True)
    with progress("Evaluating") as bar:
        report = evaluation.run(bar)

    embedder = name_of(evaluation.embeddings)
    missed = list(filter(None, (threshold.missed(report) for threshold in thresholds)))
    if json:
        settings = {"embeddings": embedder, "llm": llm, "k": k, "max_tokens": max_tokens}
        print_json({"settings": settings, "missed": missed, **report.as_json()})
    else:
        for result in report.failures:
            say(f"FAILED {result.describe(context=show_context)}\n")
        say(f"{size}, with {embedder} and {llm or 'no language model'}.\n")
        _print_figures(report, k)
    if report.errors:
        fail(f"The figures are incomplete. {' '.join(report.errors[:3])}")
    for each in missed:
        fail(each)
    if missed or report.errors:
        raise typer.Exit(1)


def _print_figures(report: "Report", k: int) -> None:
    rows = []
    for kind in [None, *report.kinds] if len(report.kinds) > 1 else [None]:
        figures = [asdict(report.figures(method, kind)) for method in report.methods]
        title = f"{kind or 'all'} ({figures[0].pop('cases'):,})"
        for name in _OF_EACH_KIND if kind else figures[0]:
            if figures[0][name] is not None:
                label = f"recall@{k}" if name == "recall" else name
                rows.append([title, label, *(_cell(name, own[name]) for own in figures)])
                title = ""
    table(["cases", "figure", *report.methods], rows, empty="")
    outcomes = [result.passed for result in report.results]
    unchecked = f", {outcomes.count(None):,} with nothing to check" if None in outcomes else ""
    say(f"\n{outcomes.count(True):,} passed, {outcomes.count(False):,} failed{unchecked}.")
    if report.learned:
        calls, facts = sum(each.calls for each in report.learned), sum(len(each.added) for each in report.learned)
        say(f"The model learned {counted(facts, 'fact')} in {counted(calls, 'call')}.")
    for warning in report.warnings:
        say(f"Warning: {warning}")


def _cell(name: str, value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if name in ("tokens", "largest") else f"{value:.3f}"
