"""The best peak rate for a schedule's shape, and the best momentum with it."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from spectral import checks, progress
from spectral.analysis.search import Landscape, Point, descend, scan_and_refine
from spectral.calculator.results import Risk
from spectral.calculator.risks import final_risk, total_risk
from spectral.calculator.setup import Setup
from spectral.calculator.stability import largest_stable_lr
from spectral.display import Tabular
from spectral.errors import SpectralError
from spectral.model.methods import SGD, Method
from spectral.model.problem import Problem
from spectral.schedules import Schedule

SEARCH_TOLERANCE = 1e-9
_EDGE_MARGIN = 1e-6
_MOST_EVALUATIONS = 390
_ON_LIMIT = 1e-3
_RIPPLE = 1e-4
"""Ringing under this share of the risk makes no valleys that matter."""
_MOST_RIPPLE_POINTS = 800


@dataclass(frozen=True, repr=False, eq=False)
class Tuned(Tabular):
    schedule: Schedule
    method: Method
    risk: Risk
    evaluations: int
    """Of the risk, or of the risk with its gradient."""
    on_limit: bool = False
    """Whether the best point lies on a limit of the search. The notes say which."""
    best_linear: float | None = None
    """For an optimal schedule under additive noise, the least risk of any linear method."""
    notes: tuple[str, ...] = ()

    def row(self) -> dict[str, Any]:
        method = self.method
        return {
            "schedule": self.schedule.name,
            "method": method.name,
            "lr": self.schedule.lr,
            "momentum": method.momentum,
            "gap": method.gap,
            **{name: value for name, value in self.risk.values().items() if name != "error"},
            **({} if self.best_linear is None else {"best_linear": self.best_linear}),
            "on_limit": self.on_limit,
        }

    def columns(self) -> dict[str, Any]:
        return {name: [value] for name, value in self.row().items()}


def tune(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    tune_momentum: bool = False,
    max_lr: float | None = None,
    batch_size: int = 1,
    average_last: int | None = None,
    engine: str = "auto",
    compress: bool = True,
) -> Tuned:
    """Scale the schedule to its least final risk, and with `tune_momentum` choose that too.

    Only rates at which every step is stable are searched, unless `max_lr` sets another limit.

    >>> from spectral import schedules
    >>> problem = Problem.power_law(1.5, 3, 300, noise_variance=0.3)
    >>> best = tune(problem, schedules.cosine(1, 1024))
    >>> f"{best.schedule.lr:.3g} {best.risk.total:.4g}"
    '0.0563 0.003675'
    """
    setup = Setup(problem, schedule, method, batch_size, average_last, engine, compress)
    search = Search(setup, max_lr)
    search.run(tune_momentum)
    return search.result()


def rate_limit(setup: Setup, max_lr: float | None) -> float:
    if max_lr is not None:
        if not checks.real("max_lr", max_lr, low=0):
            raise SpectralError("max_lr must be positive.")
        return float(max_lr)
    limit = largest_stable_lr(setup.problem, setup.method, batch_size=setup.batch_size)
    if not 0 < limit < math.inf:
        which = "No" if limit == 0 else "Every"
        raise SpectralError(f"{which} rate is stable here, so set the search's limit with max_lr.")
    return limit * (1 - _EDGE_MARGIN)


class Search:
    """Its coordinates are log(rate / the limit at that momentum) and log(1 − momentum)."""

    def __init__(self, setup: Setup, max_lr: float | None) -> None:
        if not setup.schedule.lr or not setup.problem.largest_eigenvalue:
            raise SpectralError(
                "There is nothing to tune: give a schedule with a step at a positive rate (any, as "
                "it is rescaled) and a problem with a positive eigenvalue."
            )
        self.setup, self.max_lr = replace(setup, tolerance=SEARCH_TOLERANCE), max_lr
        self.landscape = Landscape(self._risk_at)
        self.own_gap = math.log(max(setup.method.gap, 1e-300))
        self.lowest_gap: float | None = None
        self.refusals: list[str] = []
        self.rippled = False

    def run(self, tune_momentum: bool, hint: Point | None = None) -> None:
        """`hint` is the best point of a search like this one."""
        self._scan_rates()
        if tune_momentum:
            self._scan_momenta(hint)
        self._scan_ripples()
        progress.report("Tuning", 1.0)

    @property
    def least_risk(self) -> float:
        return math.exp(min(*self.landscape.seen.values(), 700))

    @property
    def best_setup(self) -> Setup:
        return self._setup_at(*self.landscape.best())

    def result(self) -> Tuned:
        setup, (share, gap) = self.best_setup, self.landscape.best()
        risk, notes = final_risk(replace(setup, tolerance=Setup.tolerance)), []
        if share > -_ON_LIMIT:
            limit = "the edge of stability" if self.max_lr is None else "max_lr"
            notes.append(f"The best rate lies on the search's limit, {limit}.")
        elif share < self._lowest_share(gap, depth=1e-9) + _ON_LIMIT:
            notes.append("The best rate lies on the search's lower limit: not moving is as good.")
        if self.lowest_gap is not None and not self.lowest_gap + _ON_LIMIT < gap < -_ON_LIMIT:
            which = "no momentum" if gap >= -_ON_LIMIT else "a gap of 1/T"
            notes.append(f"The best momentum lies on the search's limit, {which}.")
        on_limit = bool(notes)
        if self.rippled:
            notes.append(
                "Ringing modes make more valleys than were scanned: a deeper one may exist."
            )
        if self.refusals:
            notes.append(f"{len(self.refusals)} points were left out. {self.refusals[0]}")
        count = len(self.landscape.seen) + 1
        return Tuned(
            setup.schedule, setup.method, risk, count, on_limit, notes=(*notes, *risk.notes)
        )

    def _scan_rates(self) -> None:
        def along(share: float) -> float:
            return self.landscape(share, self.own_gap)

        low = self._lowest_share(self.own_gap)
        grid = np.linspace(0, low, min(max(round(-low / 0.5), 12), 64)).tolist()
        if np.argmin([along(share) for share in grid]) == len(grid) - 1:  # noise outweighs signal
            grid += np.linspace(low, self._lowest_share(self.own_gap, depth=1e-9), 9)[1:].tolist()
        scan_and_refine(along, grid)

    def _scan_momenta(self, hint: Point | None) -> None:
        steps = max(self.setup.schedule.steps, 2)
        self.lowest_gap = lowest = -math.log(steps)
        best = self.best_setup
        pace, starts = best.schedule.lr * _speed(best.method, steps), []
        for gap in np.linspace(0, lowest, 10)[:-1].tolist():
            # The likeliest rate is the one that moves slow modes as fast as the best so far does.
            top = self._setup_at(0, gap)
            alike = min(math.log(pace / (top.schedule.lr * _speed(top.method, steps))), 0)
            shares = [*np.linspace(0, self._lowest_share(gap), 12).tolist(), alike]
            starts.append(min((self.landscape(share, gap), share, gap) for share in shares))
        if hint:
            point = hint[0], max(hint[1], lowest)
            starts.append((self.landscape(*point), *point))
        bounds = [(self._lowest_share(lowest, depth=1e-9), 0), (lowest, 0)]
        for tried, (_, *start) in enumerate(sorted(starts)[:3]):
            left = (_MOST_EVALUATIONS - len(self.landscape.seen)) // (3 - tried)
            descend(self.landscape, (max(start[0], bounds[0][0]), start[1]), bounds, left)

    def _scan_ripples(self) -> None:
        """A mode that still rings at the end makes a valley for each half turn of its phase."""
        share, gap = self.landscape.best()
        top = self._setup_at(0, gap)
        problem, (rates, counts) = top.problem, top.schedule.stages
        ringing = abs(top.method.momentum) ** top.schedule.steps * problem.spectrum.risk_scale
        if ringing <= _RIPPLE * self.least_risk:
            return
        # The phase grows with the root of the rate. Rates that are far worse lie in no deep valley.
        near = [
            s
            for (s, g), value in self.landscape.seen.items()
            if g == gap and value < self.landscape(share, gap) + 2
        ]
        low, high = math.exp(min(near) / 2 - 0.5), math.exp(min(max(near) / 2 + 0.5, 0))
        turns = float(np.sqrt(rates * problem.largest_eigenvalue) @ counts) * (high - low) / math.pi
        self.rippled = 6 * turns > _MOST_RIPPLE_POINTS
        roots = np.linspace(low, high, int(min(6 * turns + 12, _MOST_RIPPLE_POINTS)))
        scan_and_refine(lambda s: self.landscape(s, gap), (2 * np.log(roots)).tolist(), most=8)

    def _lowest_share(self, gap: float, depth: float = 1e-2) -> float:
        """Where even the fastest mode moves only `depth` of its way."""
        setup = self._setup_at(0, gap)
        rates, counts = setup.schedule.stages
        reach = float(rates @ counts) * _speed(setup.method, setup.schedule.steps)
        return min(math.log(depth / (reach * setup.problem.largest_eigenvalue)), math.log(depth))

    def _setup_at(self, share: float, gap: float) -> Setup:
        setup = self.setup
        if gap != self.own_gap:
            setup = replace(setup, method=setup.method.with_gap(math.exp(min(gap, 0))))
        lr = rate_limit(setup, self.max_lr) * math.exp(min(share, 0))
        return replace(setup, schedule=setup.schedule.with_lr(lr))

    def _risk_at(self, share: float, gap: float) -> float:
        progress.report(
            "Tuning", len(self.landscape.seen) / (60 if self.lowest_gap is None else 400)
        )
        try:
            return total_risk(self._setup_at(share, gap))
        except SpectralError as refusal:
            # The same refusal at every point is the run's own fault, not a point's.
            self.refusals.append(str(refusal))
            if len(self.refusals) > max(len(self.landscape.seen), 5):
                raise
            return math.inf


def _speed(method: Method, steps: float) -> float:
    """How far a slow mode moves in a step, per unit of rate·eigenvalue."""
    return max(float(method.coefficients(Fraction(1)).d), 1e-9) / max(method.gap, 1 / steps)
