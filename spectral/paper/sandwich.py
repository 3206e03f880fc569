"""The exact risk between the paper's bounds, over a range of T."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from spectral import bounds
from spectral.analysis.scaling import at_steps, final_risks
from spectral.calculator.risks import checked_steps
from spectral.display import Tabular, count_text
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.schedules import Schedule


@dataclass(frozen=True, repr=False, eq=False)
class Sandwich(Tabular):
    steps: list[int]
    theorem2: list[float]
    best_linear: list[float]
    total: list[float]
    theorem1: list[bounds.UpperBound | None]
    """None where the theorem does not apply. The notes say why."""
    notes: tuple[str, ...] = ()

    def columns(self) -> dict[str, Any]:
        upper = [bound.total if bound else None for bound in self.theorem1]
        return {
            "steps": self.steps,
            "theorem2": self.theorem2,
            "best_linear": self.best_linear,
            "total": self.total,
            "theorem1": upper,
            "total/theorem2": list(map(_ratio, self.total, self.theorem2)),
            "total/best_linear": list(map(_ratio, self.total, self.best_linear)),
            "theorem1/total": list(map(_ratio, upper, self.total)),
            "effective_dimension": [b.effective_dimension if b else None for b in self.theorem1],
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
    """`final_risks`, whose options it takes, with each bound that applies."""
    lengths = checked_steps("steps", steps)
    lower, linear = (
        [bound(problem, length, batch_size=batch_size) for length in lengths]
        for bound in (bounds.theorem2, bounds.best_linear)
    )
    curve = final_risks(problem, schedule, method, steps=lengths, batch_size=batch_size, **options)
    upper: list[bounds.UpperBound | None] = []
    reasons = {}
    for length in lengths:
        try:
            if at_steps(options.get("average_last"), length) not in (None, 1) or options.get("ema"):
                raise SpectralError("Theorem 1 is about the last iterate, not an average.")
            run = at_steps(schedule, length), at_steps(method, length)
            upper.append(bounds.theorem1(problem, *run, batch_size=batch_size))
        except SpectralError as refusal:
            upper.append(None)
            reasons[length] = refusal
    notes = curve.notes
    if reasons:
        last = max(reasons)
        others = f" (nor at {len(reasons) - 1} smaller T)" if len(reasons) > 1 else ""
        notes += (f"No upper bound at T = {count_text(last)}{others}. {reasons[last]}",)
    return Sandwich(lengths, lower, linear, curve.total.tolist(), upper, notes)


def _ratio(numerator: float | None, denominator: float) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None
