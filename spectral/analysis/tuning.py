"""The best peak rate for a schedule's shape, and the best momentum with it."""

from dataclasses import dataclass
from typing import Any

from spectral.analysis.run_search import Search, momentum_coordinate
from spectral.calculator.results import Risk
from spectral.calculator.risks import final_risk
from spectral.calculator.setup import Setup
from spectral.display import Tabular
from spectral.engine.batch import TOLERANCE
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.schedules import Schedule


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

    Rates are searched up to `max_lr`, or else up to the largest stable one. A schedule that peaks
    past that and beats every stable rate is searched up to its own peak, so it is never made worse.

    >>> from spectral import schedules
    >>> problem = Problem.power_law(1.5, 3, 300, noise_variance=0.3)
    >>> best = tune(problem, schedules.cosine(1, 1024))
    >>> f"{best.schedule.lr:.3g} {best.risk.total:.4g}"
    '0.0563 0.003675'
    """
    setup = Setup.of(
        problem,
        schedule,
        method,
        batch_size=batch_size,
        average_last=average_last,
        engine=engine,
        compress=compress,
    )
    search = Search(setup, max_lr, [momentum_coordinate(setup)] if tune_momentum else [])
    search.match_given()
    return tuned(search)


def tuned(search: Search) -> Tuned:
    setup, limits = search.best_setup, search.limits_met()
    risk = final_risk(setup.changed(tolerance=TOLERANCE))
    notes = (*limits, *search.omissions(), *risk.notes)
    count = search.evaluations + 1
    return Tuned(setup.schedule, setup.method, risk, count, bool(limits), notes=notes)
