"""Really sampled runs, as a cross-check. They run the method's own update on arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Generic, Unpack

import numpy as np

from spectral import checks, limits, progress
from spectral.analysis.iterates import ByRun, Iterates
from spectral.arrays import Floats, Indices
from spectral.calculator.noise import noise_of
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.own_runs import OwnRuns, each_mode
from spectral.calculator.results import Value
from spectral.calculator.risks import checked_steps
from spectral.calculator.setup import Setup
from spectral.display import Tabular, count_text
from spectral.errors import SpectralError
from spectral.formulas.profiles import Profile
from spectral.model.axes import Axes, axes_of
from spectral.model.grouped import by_coordinate
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.states import entries_of, packed
from spectral.schedules import Schedule


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Tabular, Generic[Value]):
    """Means over sampled runs: numbers from `simulate`, and arrays from `simulate_curve`.

    Attributes:
        steps: The number of steps after which the runs were measured.
        runs: How many runs were sampled.
        total: Their mean excess loss.
        standard_error: The standard error of `total`.
        bias: An unbiased estimate of the risk of the mean iterate. It can be negative.
        variance: An unbiased estimate of the rest of the risk.
        loss: For a problem from data, the mean training loss. Otherwise None.
        test_loss: The mean test loss, or None if the problem has no test rows or eigenvalues.
        test_standard_error: The standard error of `test_loss`.
    """

    steps: int | Indices
    runs: int
    total: Value
    standard_error: Value
    bias: Value
    variance: Value
    loss: Value | None = None
    test_loss: Value | None = None
    test_standard_error: Value | None = None

    def columns(self) -> dict[str, Any]:
        return {
            name: np.atleast_1d(value)
            for name, value in vars(self).items()
            if name != "runs" and value is not None
        }


@takes_run_options()
def simulate(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    runs: int = 100,
    seed: int = 0,
    **options: Unpack[RunOptions],
) -> Simulation[float]:
    """Really run the method on random gradients, as a check on `risk`.

    The noise is that of the problem's model, and additive noise is Gaussian. For a data set's real
    rows, pass `problem.with_noise("empirical")`.

    Args:
        shuffle: Go through the data's real rows, in a new order in each epoch of each run.

    Returns:
        A `Simulation` of the final risk, with its `total` and `standard_error`.
    """
    setup = Setup.of(problem, schedule, method, **options)
    (values,) = _sample(setup, [schedule.steps], runs, seed)
    return Simulation(schedule.steps, runs, **values)


@takes_run_options()
def simulate_curve(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    at: Iterable[int],
    runs: int = 100,
    seed: int = 0,
    **options: Unpack[RunOptions],
) -> Simulation[Floats]:
    """As `simulate`, measured at several steps of the same runs.

    Args:
        at: The numbers of steps after which to measure, from 0 to T.
        shuffle: Go through the data's real rows, in a new order in each epoch of each run.

    Returns:
        A `Simulation` whose values are arrays in the order of `at`.
    """
    setup = Setup.of(problem, schedule, method, **options)
    steps = checked_steps("at", at, schedule.steps)
    rows = _sample(setup, steps, runs, seed)
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return Simulation(np.array(steps), runs, **arrays)


def _sample(setup: Setup, at: list[int], runs: int, seed: int) -> list[dict[str, float]]:
    runs, training, rule = checks.whole("runs", runs, low=2), setup.training, setup.method.rule
    if training.shuffle:
        setup = Setup(setup.problem.with_noise("empirical"), training, setup.numerics)
    # An update that is malformed is refused here as anywhere else.
    axes = None if setup.by_mode else axes_of(setup.problem, setup.method)
    eigenvalues, target, start, deviations = _repeated_modes(setup, runs, axes)
    if own := axes and OwnRuns(axes):
        eigenvalues, target, start, deviations = own.modes
    kind = Iterates if setup.by_mode else ByRun
    random = np.random.default_rng(checks.whole("seed", seed))
    shown = np.tile(start, (runs, 1))
    if deviations.any():  # each run gets a twin from the same start, to tell noise from the draw
        shown = np.tile(random.normal(shown, deviations), (2, 1))
    sampler = (
        own.sampler(setup, random) if own else noise_of(setup).sampler(eigenvalues, target, random)
    )
    rates, batches = setup.schedule.rates(), training.batches(len(shown), random)
    arguments = {name: _by_step(value) for name, value in training.arguments.items()}
    decay, window = _by_step(training.ema_decay), training.steps - (training.average_last or 0)

    def gradient(batch: Any, point: Floats) -> Floats:
        whole = np.shape(point) == shown.shape  # or else a buffer that is still its first 0
        return sampler(
            np.asarray(point if whole else np.broadcast_to(point, shown.shape)), batch
        ).view(kind)

    def measured() -> dict[str, float]:
        modes = own.in_modes(shown) if own else shown
        values = _statistics(eigenvalues, target, modes[:runs], modes[runs:])
        values |= _losses(setup.problem, axes, target, shown[:runs])
        return {name: float(x) if np.isfinite(x) else np.inf for name, x in values.items()}

    state, results = rule.start(shown.view(kind)), {step: dict[str, float]() for step in at}
    first = packed(entries_of(state, state), state)
    with np.errstate(all="ignore"):
        results[0] = measured()
        for t in progress.track(range(max(at)), "Sampled steps"):
            values = {name: value(t) for name, value in arguments.items()}
            lr = rates[t]
            if own:
                lr, values = by_coordinate(lr, values, own.intercepts, lambda x: x.view(kind))
            try:
                after = rule.update(state, partial(gradient, next(batches)), lr, **values)
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                raise SpectralError(
                    f"The update {rule.name} fails on arrays of weights ({error}). Write it with "
                    "NumPy's functions, such as np.minimum for min and np.where for an if."
                ) from error
            entries = entries_of(after, first)
            state, weights = packed(entries, first), np.asarray(entries[0])
            kept = 1 - 1 / max(t + 1 - window, 1) if training.ema is None else decay(t)
            shown = kept * shown + (1 - kept) * weights if kept else weights
            if t + 1 in results:
                results[t + 1] = measured()
    return [results[step] for step in at]


def _by_step(value: Any) -> Callable[[int], Any]:
    if isinstance(value, Profile):
        return value.stages.each_step().__getitem__
    constant = float(value) if isinstance(value, Fraction) else value
    return lambda _: constant


def _statistics(
    eigenvalues: Floats, target: Floats, weights: Floats, twins: Floats
) -> dict[str, float]:
    risks, root_runs = (weights - target) ** 2 @ eigenvalues / 2, np.sqrt(len(weights))
    values = {"total": risks.mean(), "standard_error": risks.std(ddof=1) / root_runs}
    spread = np.mean((weights - twins) ** 2, axis=0) / 2 if len(twins) else weights.var(0, ddof=1)
    values["variance"] = spread @ eigenvalues / 2
    values["bias"] = values["total"] - values["variance"]
    return values


def _losses(
    problem: Problem, axes: Axes | None, target: Floats, weights: Floats
) -> dict[str, float]:
    data = axes.rows if axes else problem.dataset
    values: dict[str, float] = {"loss": data.train.loss(weights).mean()} if data else {}
    if data and data.test:
        losses = data.test.loss(weights)
    elif (test := problem.test_eigenvalues) is not None:
        losses = (weights - target) ** 2 @ np.repeat(test, problem.weights.astype(np.intp)) / 2
    if problem.is_tested:
        values |= {
            "test_loss": losses.mean(),
            "test_standard_error": losses.std(ddof=1) / np.sqrt(len(weights)),
        }
    return values


def _repeated_modes(setup: Setup, runs: int, axes: Axes | None) -> list[Floats]:
    """Eigenvalues, target, start and its deviation, with each mode as often as it counts."""
    problem, steps = setup.problem, setup.schedule.steps
    data = problem.dataset
    numbers = (axes.start.size if axes else data.start.size if data else problem.dim) * runs
    draws = setup.training.examples if noise_of(setup).couples else steps
    # A step costs at least what NumPy's overhead does, about a thousand numbers.
    if numbers > limits.SAMPLED_NUMBERS or max(numbers, 1000) * draws > limits.SAMPLED_WORK:
        raise SpectralError(
            f"Sampling {runs:,} runs of {count_text(steps)} steps in dimension "
            f"{count_text(problem.dim)} is too much work. Use fewer runs, steps or modes."
        )
    if problem.is_limit:
        raise SpectralError("A limit cannot be sampled. Give random_features a seed for one draw.")
    if (problem.weights % 1).any():
        raise SpectralError(
            "Sampling needs whole weights, as each copy of a mode is drawn by itself."
        )
    if data:
        eigenvalues, target = map(data.in_every_direction, (data.eigenvalues, data.target))
        arrays = eigenvalues[:, None], target, data.start, data.deviations[:, None]
        return [array.ravel() for array in np.broadcast_arrays(*arrays)]
    return each_mode(problem)
