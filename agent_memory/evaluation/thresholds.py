"""Bounds on a report's figures, for a build to fail on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from agent_memory.errors import InvalidInputError
from agent_memory.evaluation.cases import Case
from agent_memory.evaluation.report import Report

_SIZES = ("tokens", "largest")
# What a case must have, to count toward each figure.
_NEEDS: dict[str, tuple[str, Callable[[Case, bool], object]]] = {
    "passed": ("a check", lambda case, model: case.checks_context or (model and case.answer)),
    **dict.fromkeys(("recall", "in_prompt"), ("`evidence`", lambda case, model: case.evidence)),
    "must": ("`must`", lambda case, model: case.must),
    "must_not": ("`must_not`", lambda case, model: case.must_not),
    **dict.fromkeys(("answers", "f1"), ("an `answer` and a model", lambda case, model: model and case.answer)),
    **dict.fromkeys(_SIZES, ("a size", lambda case, model: True)),
}


@dataclass(frozen=True)
class Threshold:
    figure: str
    kind: str | None
    bound: float

    @classmethod
    def read(cls, text: str, cases: Sequence[Case], *, at_least: bool, with_model: bool) -> Self:
        """Read `figure=number` or `kind.figure=number`, and refuse one that these cases could never miss or meet."""
        option = f"--{'min' if at_least else 'max'} {text}"
        name, _, number = text.rpartition("=")
        kind, _, figure = name.strip().rpartition(".")
        figures = [each for each in _NEEDS if (each in _SIZES) != at_least]
        if figure not in figures:
            raise InvalidInputError(
                f"{option}: Write FIGURE=NUMBER or KIND.FIGURE=NUMBER, where the figure is one of {', '.join(figures)}."
            )
        try:
            bound = float(number)
        except ValueError:
            bound = math.nan
        if not (0 <= bound <= 1 if at_least else 0 <= bound < math.inf):
            wanted = "a share from 0 to 1, such as 0.9" if at_least else "a number of tokens"
            raise InvalidInputError(f"{option}: The bound must be {wanted}.")
        if not (own := [case for case in cases if kind in ("", case.kind)]):
            kinds = ", ".join(dict.fromkeys(case.kind for case in cases))
            raise InvalidInputError(f"{option}: No case has the kind {kind!r}. The kinds are {kinds}.")
        needed, counts = _NEEDS[figure]
        if not any(counts(case, with_model) for case in own):
            raise InvalidInputError(f"{option}: This figure needs {needed}, which none of its cases has.")
        return cls(figure, kind or None, bound)

    def missed(self, report: Report) -> str | None:
        """Say how the report misses this bound, if it does."""
        name = f"{self.kind}.{self.figure}" if self.kind else self.figure
        value = getattr(report.figures(kind=self.kind), self.figure)
        if value is None:
            return f"{name} could not be measured."
        if math.isclose(value, self.bound) or (value < self.bound) == (self.figure in _SIZES):
            return None
        return f"{name} is {value:.6g}, {'over' if self.figure in _SIZES else 'under'} {self.bound:g}."
