"""The exact risk between its lower and upper bounds, over a range of T."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from spectral.analysis.scaling import at_steps, final_risks
from spectral.calculator.results import Kind, kind_column
from spectral.calculator.risks import checked_steps
from spectral.display import Tabular, count_text
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.paper import bounds
from spectral.paper.sharp import SharpBound, sharp
from spectral.schedules import Schedule

__all__ = ["Sandwich", "risk_between_bounds"]

Bound = TypeVar("Bound")


@documented
@dataclass(frozen=True, repr=False, eq=False)
class Sandwich(Tabular):
    """The exact risk and its bounds, as lists with an entry for each length of run.

    Attributes:
        steps: The lengths T.
        theorem2: The lower bound of `bounds.theorem2`.
        best_linear: The lower bound of `bounds.best_linear`.
        total: The exact final risk.
        theorem1: The result of `bounds.theorem1`, or None where it does not apply. The notes say
            why.
        sharp: The same for `bounds.sharp`.
    """

    steps: list[int]
    theorem2: list[float]
    best_linear: list[float]
    total: list[float]
    theorem1: list[bounds.UpperBound | None]
    sharp: list[SharpBound | None]
    notes: tuple[str, ...] = ()
    kind: Kind = "exact"

    def columns(self) -> dict[str, Any]:
        upper = [bound.total if bound else None for bound in self.theorem1]
        close = [bound.total if bound else None for bound in self.sharp]
        return {
            "steps": self.steps,
            "theorem2": self.theorem2,
            "best_linear": self.best_linear,
            "total": self.total,
            "sharp": close,
            "theorem1": upper,
            "total/theorem2": list(map(_ratio, self.total, self.theorem2)),
            "total/best_linear": list(map(_ratio, self.total, self.best_linear)),
            "sharp/total": list(map(_ratio, close, self.total)),
            "theorem1/total": list(map(_ratio, upper, self.total)),
            "effective_dimension": [b.effective_dimension if b else None for b in self.theorem1],
            **kind_column(self.kind, len(self.steps)),
        }


def risk_between_bounds(
    problem: Problem,
    schedule: Schedule | Callable[[int], Schedule],
    method: Method | Callable[[int], Method] = SGD,
    *,
    steps: Iterable[int],
    batch_size: int = 1,
    **options: Any,
) -> Sandwich:
    """The final risk for several lengths of run, with each bound that applies.

    Args:
        problem: A `Problem` with additive noise.
        schedule: A `Schedule`, which is stretched to each length T, or a function from T to one.
        method: A `Method`, or a function from T to one.
        steps: The lengths T.
        batch_size: The examples in each step.
        **options: Any other keywords of `final_risks`, except `shuffle`.

    Returns:
        A `Sandwich`, which `plots.bounds` draws.
    """
    if options.get("shuffle"):
        raise SpectralError("The bounds are for fresh examples, not shuffled epochs.")
    lengths = checked_steps("steps", steps)
    lower, linear = (
        [bound(problem, length, batch_size=batch_size) for length in lengths]
        for bound in (bounds.theorem2, bounds.best_linear)
    )
    curve = final_risks(problem, schedule, method, steps=lengths, batch_size=batch_size, **options)

    def where_it_applies(
        name: str, bound: Callable[..., Bound]
    ) -> tuple[list[Bound | None], tuple[str, ...]]:
        values: list[Bound | None] = []
        reasons = {}
        for length in lengths:
            try:
                _check_last_iterate(options, length)
                run = at_steps(schedule, length), at_steps(method, length)
                values.append(bound(problem, *run, batch_size=batch_size))
            except SpectralError as refusal:
                values.append(None)
                reasons[length] = refusal
        if not reasons:
            return values, ()
        last = max(reasons)
        others = f" (nor at {len(reasons) - 1} smaller T)" if len(reasons) > 1 else ""
        return values, (f"No {name} at T = {count_text(last)}{others}. {reasons[last]}",)

    close, close_notes = where_it_applies("sharp bound", sharp)
    upper, upper_notes = where_it_applies("bound from Theorem 1", bounds.theorem1)
    notes = (*curve.notes, *close_notes, *upper_notes)
    return Sandwich(lengths, lower, linear, curve.total.tolist(), upper, close, notes, curve.kind)


def _check_last_iterate(options: dict[str, Any], steps: int) -> None:
    if at_steps(options.get("average_last"), steps) not in (None, 1) or options.get("ema"):
        raise SpectralError("It is about the last iterate, not an average.")


def _ratio(numerator: float | None, denominator: float) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None
