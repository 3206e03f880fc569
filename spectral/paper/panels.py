"""Figure 5.1: the six experiments of section 6.1, computed instead of sampled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from spectral import checks, progress
from spectral.analysis.scaling import final_risks
from spectral.arrays import Floats
from spectral.calculator.deviation import risk_deviation
from spectral.calculator.results import RiskCurve
from spectral.display import Tabular, count_text, stacked
from spectral.model.optimisers import HeavyBall
from spectral.model.problem import Problem
from spectral.schedules import Schedule, step_decay

__all__ = ["PanelCurves", "panel_curves"]

PAPER_DIM = 30_000
STEPS = tuple(2**power for power in range(8, 41, 2))


@dataclass(frozen=True)
class CurveRecipe:
    """Step decay from lr·T^lr_exponent, with 1 − β = gap·T^gap_exponent."""

    label: str
    problem: Callable[[float], Problem]
    """From the dimension."""
    lr: float = 0.1
    lr_exponent: float = 0.0
    gap: float = 1.0
    gap_exponent: float = 0.0

    @property
    def plain_label(self) -> str:
        return self.label.replace("$", "").replace("{", "(").replace("}", ")")

    def schedule(self, steps: int) -> Schedule:
        return step_decay(self.lr * steps**self.lr_exponent, steps)

    def method(self, steps: int) -> HeavyBall:
        return HeavyBall(gap=self.gap * steps**self.gap_exponent)


@dataclass(frozen=True)
class Slope:
    """A line T^exponent·(log T)^log_power, to be drawn beside the series with this index."""

    label: str
    series: int
    exponent: float
    log_power: float = 0.0
    offset: float = 2.0
    """Where it starts, as a multiple of the series."""


@dataclass(frozen=True)
class PanelRecipe:
    title: str
    series: tuple[CurveRecipe, ...]
    slopes: tuple[Slope, ...]


def _power(a: float, b: float, noise_variance: float = 0.3) -> Callable[[float], Problem]:
    return partial(Problem.power_law, a, b, noise_variance=noise_variance)


PANELS = {
    "a": PanelRecipe(
        r"$\lambda_i=i^{-4}$, $\lambda_i w_i^2=i^{-1.5}$",
        tuple(
            CurveRecipe(f"β = {1 - gap:g}, σ = {sigma:g}", _power(4, 1.5, sigma**2), gap=gap)
            for gap in (0.1, 0.01)
            for sigma in (0.3, 0.03)
        ),
        (
            Slope("$T^{-1/8}$", 0, -1 / 8, offset=1.3),
            Slope("minimax $T^{-1/3}$", 3, -1 / 3, offset=0.6),
        ),
    ),
    "b": PanelRecipe(
        r"$\lambda_i=i^{-3}$, $\lambda_i w_i^2=i^{-2}$",
        (
            CurveRecipe("β = 1 − 10/√T", _power(3, 2), gap=10, gap_exponent=-0.5),
            CurveRecipe("β = 1 − $T^{-0.2}$", _power(3, 2), gap_exponent=-0.2),
            CurveRecipe("β = 0", _power(3, 2)),
        ),
        (Slope("minimax $T^{-1/2}$", 0, -1 / 2, offset=0.5), Slope("$T^{-1/3}$", 2, -1 / 3)),
    ),
    "c": PanelRecipe(
        r"$\lambda_i=i^{-a}$, $w_i=1$",
        tuple(CurveRecipe(f"a = {a:g}", _power(a, a)) for a in (1.5, 2, 3)),
        (
            Slope("$T^{-1/3}$", 0, -1 / 3),
            Slope("$T^{-1/2}$", 1, -1 / 2),
            Slope("$T^{-2/3}$", 2, -2 / 3, offset=0.5),
        ),
    ),
    "d": PanelRecipe(
        r"$\lambda_i=i^{-1}\log^{-c}(i+1)$, $w_i=1$",
        tuple(
            CurveRecipe(f"c = {c}", partial(Problem.log_law, c, noise_variance=0.3))
            for c in (2, 3, 4)
        ),
        tuple(Slope(rf"$(\log T)^{{{1 - c}}}$", c - 2, 0, 1 - c, 1.2) for c in (2, 3, 4)),
    ),
    "e": PanelRecipe(
        r"$\lambda_i=i^{-1.5}$, $\lambda_i w_i^2=i^{-3}$",
        (
            CurveRecipe("η₀ = 1/√T", _power(1.5, 3), lr=1, lr_exponent=-1 / 2),
            CurveRecipe("η₀ = 1", _power(1.5, 3), lr=1),
        ),
        (Slope("minimax $T^{-2/3}$", 0, -2 / 3, offset=0.5), Slope("$T^{-1/3}$", 1, -1 / 3)),
    ),
    "f": PanelRecipe(
        r"$\lambda_i=i^{-1.25}$, $\lambda_i w_i^2=i^{-3.75}$",
        (
            CurveRecipe("η₀ = $T^{-2/3}$", _power(1.25, 3.75), lr=1, lr_exponent=-2 / 3),
            CurveRecipe("η₀ = 1", _power(1.25, 3.75), lr=1),
        ),
        (Slope("minimax $T^{-11/15}$", 0, -11 / 15, offset=0.5), Slope("$T^{-1/5}$", 1, -1 / 5)),
    ),
}


@dataclass(frozen=True, eq=False)
class Line:
    """One curve of Figure 5.1.

    Attributes:
        panel: The panel's letter.
        series: Internal: the curve's label and settings.
        dim: The problem's dimension.
        curve: The final risk for each length of run.
        deviation: The standard deviation of a single run at each length.
    """

    panel: str
    series: CurveRecipe
    dim: float
    curve: RiskCurve
    deviation: Floats

    def columns(self) -> dict[str, Any]:
        """The curve as a table.

        Returns:
            Sequences of equal length, by the column's name.
        """
        labels = {"panel": self.panel, "series": self.series.plain_label, "dim": self.dim}
        table = {name: [label] * len(self.deviation) for name, label in labels.items()}
        parts = {name: getattr(self.curve, name) for name in ("steps", "bias", "variance", "total")}
        return table | parts | {"deviation": self.deviation}


@dataclass(frozen=True, repr=False, eq=False)
class PanelCurves(Tabular):
    """The curves of Figure 5.1.

    Attributes:
        lines: One for each panel, setting and dimension.
    """

    lines: tuple[Line, ...]

    def columns(self) -> dict[str, Any]:
        return stacked(line.columns() for line in self.lines)

    def reversals(self) -> list[str]:
        """Why, in each panel where it happens, a finite dimension changes which series wins.

        Returns:
            An explanation for each such panel and dimension.
        """
        sentences: list[str] = []
        for name in dict.fromkeys(line.panel for line in self.lines):
            own = [line for line in self.lines if line.panel == name]
            by_dim = {line.dim: [other for other in own if other.dim == line.dim] for line in own}
            if unlimited := by_dim.pop(math.inf, None):
                sentences += filter(
                    None, (_reversal(lines, unlimited) for lines in by_dim.values())
                )
        return sentences


def _reversal(lines: list[Line], unlimited: list[Line]) -> str:
    winner, expected = (
        min(group, key=lambda line: line.curve.total[-1]) for group in (lines, unlimited)
    )
    if winner.series == expected.series:
        return ""
    overtaken = next(line for line in lines if line.series == expected.series)
    steps = winner.curve.steps
    ahead = steps[overtaken.curve.total < winner.curve.total]
    until = f", and at this d as late as T = {count_text(int(ahead[-1]))}" if len(ahead) else ""
    return (
        f"({winner.panel}) At d = {count_text(winner.dim)} and T = {count_text(int(steps[-1]))}, "
        f"{winner.series.plain_label} has the least risk, but {expected.series.plain_label} has it "
        f"at d = ∞{until}. The paper's rates need modes that are still to be learnt. Once a run "
        "has learnt all d, its risk falls as d/T, up to logarithms. Read the rates at d = ∞."
    )


def panel_curves(
    panels: str = "abcdef",
    dims: Sequence[float] = (PAPER_DIM, math.inf),
    steps: Sequence[int] = STEPS,
) -> PanelCurves:
    """Figure 5.1: the final risk and its standard deviation in the paper's six experiments.

    Args:
        panels: The letters of the panels to compute.
        dims: The dimensions, by default the paper's 30,000 and infinity.
        steps: The lengths of the runs, by default 2^8, 2^10, … 2^40.

    Returns:
        `PanelCurves`, which `plots.panels` draws.
    """
    names = [checks.choice("a panel", name, PANELS) for name in panels]
    jobs = [(name, series, dim) for name in names for series in PANELS[name].series for dim in dims]
    lines = []
    for name, series, dim in progress.track(jobs, "Curves"):
        problem = series.problem(dim)
        curve = final_risks(problem, series.schedule, series.method, steps=steps)
        spread = [risk_deviation(problem, series.schedule(t), series.method(t)) for t in steps]
        lines.append(Line(name, series, dim, curve, np.array(spread)))
    return PanelCurves(tuple(lines))
