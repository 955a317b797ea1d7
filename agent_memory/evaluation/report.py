"""The results of an evaluation, and the figures that sum them up."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Self

from agent_memory.evaluation.cases import Case
from agent_memory.evaluation.explaining import Problem
from agent_memory.evaluation.methods import OURS
from agent_memory.evaluation.scoring import Score
from agent_memory.learning.report import LearnReport


@dataclass(frozen=True)
class Result:
    """How each method did on a case, and the `problems` of ours."""

    case: Case
    scores: Mapping[str, Score]
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def passed(self) -> bool | None:
        """It is None if the case only measures its size, or has only an answer and there was no model."""
        return self.scores[OURS].passed

    def describe(self, *, context: bool = False) -> str:
        case, prompt = self.case, self.scores[OURS].prompt
        lines = [f"{case.id}, at {case.place}: {case.text!r}", *(f"  {problem}" for problem in self.problems)]
        others = (name for name, score in self.scores.items() if name != OURS and score.passed and not self.passed)
        lines += [f"  With {name}, this case passes." for name in others]
        if context:
            lines.append(f"  The context has {prompt.tokens:,} tokens{':' if prompt.text else '.'}")
            lines += [f"    {line}" for line in prompt.text.splitlines()]
        return "\n".join(map(_printable, lines))

    def as_json(self) -> dict[str, Any]:
        case = self.case
        return {
            "id": case.id,
            "place": case.place,
            "question": case.text,
            "kind": case.kind,
            "passed": self.passed,
            "problems": list(map(asdict, self.problems)),
            "context": self.scores[OURS].prompt.text,
            "methods": {
                name: {
                    field: getattr(score, field)
                    for field in ("passed", "recall", "in_prompt", "unshown", "missing", "leaked")
                }
                | {"tokens": score.prompt.tokens, "answer": score.answer and asdict(score.answer)}
                for name, score in self.scores.items()
            },
        }


def _printable(line: str) -> str:
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in line)


@dataclass(frozen=True)
class Figures:
    """Means over the cases that have each check. A figure is None if no case has."""

    cases: int
    passed: float | None
    recall: float | None
    in_prompt: float | None
    must: float | None
    must_not: float | None
    answers: float | None
    f1: float | None
    tokens: float | None
    largest: int | None

    @classmethod
    def of(cls, scores: Sequence[Score]) -> Self:
        answers = [score.answer for score in scores if score.answer]
        return cls(
            cases=len(scores),
            passed=_mean(score.passed for score in scores),
            recall=_mean(score.recall for score in scores),
            in_prompt=_mean(score.in_prompt for score in scores),
            must=_mean(not score.missing for score in scores if score.case.must),
            must_not=_mean(not score.leaked for score in scores if score.case.must_not),
            answers=_mean(answer.right for answer in answers),
            f1=_mean(answer.f1 for answer in answers),
            tokens=_mean(score.prompt.tokens for score in scores),
            largest=max((score.prompt.tokens for score in scores), default=None),
        )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


@dataclass(frozen=True)
class Report:
    """A `Result` for each case, in the file's order, and what a model learned from each chat."""

    results: tuple[Result, ...]
    learned: tuple[LearnReport, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.passed is False]

    @property
    def methods(self) -> list[str]:
        return list(self.results[0].scores) if self.results else []

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(result.case.kind for result in self.results))

    @property
    def errors(self) -> list[str]:
        """Why the model left messages unlearned or answers unscored. With any, the figures are incomplete."""
        answers = (score.answer for result in self.results for score in result.scores.values())
        learning = (failure.error for report in self.learned for failure in report.failures)
        return list(dict.fromkeys([*learning, *(answer.error for answer in answers if answer and answer.error)]))

    def figures(self, method: str = OURS, kind: str | None = None) -> Figures:
        return Figures.of([result.scores[method] for result in self.results if kind in (None, result.case.kind)])

    def as_json(self) -> dict[str, Any]:
        def by_method(kind: str | None) -> dict[str, Any]:
            return {method: asdict(self.figures(method, kind)) for method in self.methods}

        return {
            "figures": by_method(None),
            "kinds": {kind: by_method(kind) for kind in self.kinds},
            "warnings": list(self.warnings),
            "errors": self.errors,
            "cases": [result.as_json() for result in self.results],
        }
