"""The compute-optimal frontier: for each budget, the best number of random features and steps."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectral import checks, limits, progress
from spectral.analysis.coordinates import Parameters, ranges_of
from spectral.analysis.exponents import FEWEST_POINTS, Fit, fit_law
from spectral.analysis.sizes import Best, SizedRun, Sizes
from spectral.arrays import Floats
from spectral.budget import LIMIT_TOLERANCE
from spectral.calculator.options import takes_run_options
from spectral.calculator.results import Kind, kind_column, step_array
from spectral.calculator.setup import Setup, check_kinds
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.problem_derived import as_typed
from spectral.schedules import Schedule

_FIT_SPAN = 10**4
"""Only budgets within this factor of the largest are fitted, since small ones follow no law yet."""


@documented
@dataclass(frozen=True, repr=False, eq=False)
class Frontier(Tabular):
    """The best run for each budget of compute, and the powers of compute that those follow.

    Attributes:
        compute: The budgets, in rising order.
        runs: The best run for each, as a `SizedRun`.
        loss_fit: The `Fit` to the loss above any floor of the given problem. None for one budget,
            or if that loss is zero.
        size_fit: The `Fit` to the number of features, or None for one budget.
        fitted_from: The least budget in the fits.
        sizes: Internal: the runs at other sizes and lengths.
    """

    compute: NDArray[Any]
    runs: tuple[SizedRun, ...]
    loss_fit: Fit | None
    size_fit: Fit | None
    fitted_from: int
    sizes: Sizes = field(repr=False)
    notes: tuple[str, ...] = ()
    kind: Kind = "limit"

    @property
    def features(self) -> NDArray[Any]:
        """The best number of features for each budget."""
        return step_array([run.features for run in self.runs])

    @property
    def steps(self) -> NDArray[Any]:
        """The steps that each budget then pays for."""
        return step_array([run.schedule.steps for run in self.runs])

    @property
    def loss(self) -> Floats:
        """The final loss of each run, with its floor."""
        return np.array([run.risk.loss for run in self.runs])

    @property
    def exponent(self) -> float:
        """The power of compute at which the loss falls, or NaN if there is no fit."""
        return self.loss_fit.exponent if self.loss_fit else math.nan

    @property
    def exponent_error(self) -> float:
        """How unsure `exponent` is, as in `rates`."""
        return self.loss_fit.exponent_error if self.loss_fit else math.inf

    @property
    def size_exponent(self) -> float:
        """The power of compute at which the best size grows, or NaN if there is no fit."""
        return self.size_fit.exponent if self.size_fit else math.nan

    @property
    def size_exponent_error(self) -> float:
        """How unsure `size_exponent` is."""
        return self.size_fit.exponent_error if self.size_fit else math.inf

    @property
    def slopes(self) -> Floats:
        """d log loss / d log compute between each budget and the one before it, as in the fit."""
        with np.errstate(divide="ignore", invalid="ignore"):
            rises = np.diff(np.log([run.excess for run in self.runs]))
            return np.asarray(rises / np.diff(np.log(self.compute.astype(np.float64))))

    @property
    def quantity(self) -> str:
        """Internal: what is fitted and drawn, in words."""
        floor = self.sizes.source.loss_floor
        return f"loss above {floor:.6g}" if floor else "loss"

    def summary(self) -> str:
        """The fits in words, with C for the compute.

        Returns:
            A line each for the loss and the size, if they have a fit.
        """
        fits = {self.quantity: self.loss_fit, "best size": self.size_fit}
        span = f"Over C = {self.fitted_from:.4g}..{self.compute[-1]:.4g}"
        return "\n".join(f"{span}: {name} {fit.text('C')}" for name, fit in fits.items() if fit)

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.summary()}".rstrip()

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}<pre>{self.summary()}</pre>"

    def columns(self) -> dict[str, Any]:
        tuned = [run.tuned for run in self.runs if run.tuned]
        rows = [each.row() for each in tuned]
        names = ("lr", *tuned[0].tuned_parameters) if tuned else ()
        return {
            "compute": self.compute.astype(np.float64),
            "features": self.features,
            "steps": self.steps,
            **{name: [row.get(name) for row in rows] for name in names},
            "loss": self.loss,
            "slope": [None, *self.slopes.tolist()],
            **kind_column(self.kind, len(self.runs)),
        }


@takes_run_options(tolerance=LIMIT_TOLERANCE)
def frontier(
    problem: Problem,
    schedule: Schedule | Callable[[int], Schedule],
    method: Method | Callable[[int], Method] = SGD,
    *,
    compute: Iterable[float] | float,
    tune_lr: bool = False,
    tune_momentum: bool = False,
    parameters: Parameters = None,
    max_lr: float | None = None,
    **options: Any,
) -> Frontier:
    """The best size of model for each budget of compute = features × batch size × steps.

    A model of each size is `problem.random_features(size)`, and takes the steps that the budget
    pays for. Sizes at which the rate is unstable are left out. The loss is taken to have one valley
    in the size. The exponents are fitted over the last four decades, and at least four budgets.

    Args:
        problem: The `Problem` that the features are made from.
        schedule: As in `final_risks`: a `Schedule` to stretch, or a function from T to one.
        method: A `Method`, or a function from T to one.
        compute: The budgets. Each is rounded down to a whole number.
        tune_lr: Tune the rate for each size and budget, as `tune` does. By default it is kept,
            unless anything else is tuned.
        batch_size: The examples in each step: one whole number. Name it in `parameters` to have
            it tuned.
        average_last: As in `final_risks`.
        ema: As in `final_risks`.

    Returns:
        A `Frontier`, with the best `features`, `steps` and `loss` for each budget, the loss's
        `exponent` and the `size_exponent`.

    >>> from spectral import schedules
    >>> source = Problem.power_law(2, 2.4, math.inf, noise_variance=0)
    >>> found = frontier(source, schedules.constant(0.2, 1), compute=[1e9, 1e10, 1e11, 1e12])
    >>> round(found.exponent, 2), round(found.size_exponent, 2)
    (-0.47, 0.33)
    """
    check_kinds(problem=problem)
    if callable(given := options.pop("batch_size", 1)) or np.iterable(given):
        raise SpectralError("A frontier takes one batch_size, with no stages and no function.")
    batch_size = checks.whole("batch_size", given, low=1)
    budgets = _checked_budgets(compute, batch_size)
    parameters = ranges_of(parameters)
    tuning = {"tune_momentum": tune_momentum, "parameters": parameters, "max_lr": max_lr}
    asked = bool(tune_lr or tune_momentum or parameters)
    if max_lr is not None and not asked:
        raise SpectralError("max_lr limits a search of the rate. Have that tuned, or leave it out.")
    options.setdefault("tolerance", LIMIT_TOLERANCE)
    sizes = Sizes(problem, schedule, method, batch_size, options, tuning if asked else None)
    # What is wrong at every size is refused here, in its own words.
    shape, rule, keywords = sizes.call(min(budgets[-1] // batch_size, limits.STEPS))
    Setup.of(sizes.problem(1), shape, rule, **keywords)

    found: list[Best] = []
    for budget in progress.track(budgets, "Budgets"):
        known = [(x, best.run.features) for x, best in zip(budgets, found, strict=False)]
        found.append(sizes.best(budget, _guess(known, budget, batch_size)))
    runs = tuple(best.run for best in found)
    count = max(FEWEST_POINTS, sum(x * _FIT_SPAN >= budgets[-1] for x in budgets))
    fitted, last = budgets[-count:], runs[-count:]
    loss_fit, size_fit = (
        fit_law(fitted, np.array(values, dtype=np.float64), faint_log=math.inf)
        for values in ([run.excess for run in last], [run.features for run in last])
    )
    notes = _notes(budgets, found)
    return Frontier(step_array(budgets), runs, loss_fit, size_fit, fitted[0], sizes, notes)


def _checked_budgets(compute: Iterable[float] | float, batch_size: int) -> list[int]:
    given = checks.as_list(compute, limits.CURVE_POINTS + 1)
    if not 0 < len(given) <= limits.CURVE_POINTS:
        raise SpectralError(f"compute must hold between 1 and {limits.CURVE_POINTS:,} budgets.")
    budgets = sorted({int(checks.exact("compute", as_typed(x), low=0)) for x in given})
    if budgets[0] < batch_size:
        raise SpectralError(
            f"compute must pay for one step of one feature, so it is at least {batch_size:,}."
        )
    if budgets[-1] > (most := limits.FEATURES * batch_size * limits.STEPS):
        raise SpectralError(
            f"compute must be at most {most:.4g}, which is 2^64 steps of the most features."
        )
    return budgets


def _guess(known: list[tuple[int, int]], budget: int, batch_size: int) -> float:
    """The best size, if it goes on growing as it has. It seldom grows faster than the steps."""
    if not known:
        return float((budget / batch_size) ** 0.4)
    (before, smaller), (last, size) = known[-2:][0], known[-1]
    power = math.log(size / smaller) / math.log(last / before) if last > 1.1 * before else 0.4
    return float(size * (budget / last) ** min(max(power, 0), 1))


def _notes(budgets: list[int], found: list[Best]) -> tuple[str, ...]:
    """Each once, with the budgets that it is about."""
    places: dict[str, list[str]] = {}
    for budget, (run, remarks) in zip(budgets, found, strict=True):
        for text in (*remarks, *(run.tuned or run.risk).notes):
            places.setdefault(text, []).append(f"{budget:.4g}")
    return tuple(
        f"At {'every budget' if len(at) == len(budgets) > 1 else ', '.join(at)}: {text}"
        for text, at in places.items()
    )
