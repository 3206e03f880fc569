"""Really sampled runs, as a cross-check. Nothing here uses the engine or its formulas."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from spectral import checks, limits, progress
from spectral.arrays import Floats
from spectral.calculator.results import Value
from spectral.calculator.risks import checked_steps
from spectral.calculator.setup import Setup
from spectral.display import Tabular, count_text
from spectral.errors import SpectralError
from spectral.model.methods import SGD, HeavyBall, Method, TorchSGD
from spectral.model.problem import Problem
from spectral.schedules import Schedule

Gradient = Callable[[Floats], Floats]


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Tabular, Generic[Value]):
    """Means over sampled runs. Bias and variance are unbiased estimates, so a bias can be < 0."""

    steps: Any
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


def simulate(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    runs: int = 100,
    seed: int = 0,
    batch_size: int = 1,
    average_last: int | None = None,
) -> Simulation[float]:
    """The final risk of `runs` runs under the problem's noise model. Additive noise is Gaussian.

    For a data set's real rows, pass `problem.with_noise("empirical")`.
    """
    setup = Setup(problem, schedule, method, batch_size, average_last)
    (values,) = _sample(setup, [schedule.steps], runs, seed)
    return Simulation(schedule.steps, runs, **values)


def simulate_curve(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    at: Iterable[int],
    runs: int = 100,
    seed: int = 0,
    batch_size: int = 1,
    average_last: int | None = None,
) -> Simulation[Floats]:
    """As `simulate`, after each of the steps `at` of the same runs."""
    setup = Setup(problem, schedule, method, batch_size, average_last)
    steps = checked_steps("at", at, schedule.steps)
    rows = _sample(setup, steps, runs, seed)
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return Simulation(np.array(steps), runs, **arrays)


def _sample(setup: Setup, at: list[int], runs: int, seed: int) -> list[dict[str, float]]:
    if type(setup.method) not in (HeavyBall, TorchSGD):  # a subclass may change the update
        raise SpectralError(
            f"Sampling has no update for the method {setup.method.name}. Use HeavyBall or "
            "TorchSGD, or `risk`, which takes any method."
        )
    runs = checks.whole("runs", runs, low=2)
    eigenvalues, target = _repeated_modes(setup, runs)
    random = np.random.default_rng(checks.whole("seed", seed))
    gradient = _gradient(setup, eigenvalues, target, random)
    method, steps = setup.method, setup.schedule.steps
    window = steps - (setup.average_last or 0)
    weights, buffer, summed = np.zeros((3, runs, len(target)))
    rates, results = setup.schedule.rates(), {step: dict[str, float]() for step in at}
    with np.errstate(over="ignore", invalid="ignore"):
        results[0] = _statistics(setup.problem, eigenvalues, target, weights)
        for step in progress.track(range(1, max(at) + 1), "Sampled steps"):
            weights -= _update(method, buffer, gradient(weights), rates[step - 1], step == 1)
            if step > window:
                summed += weights
            if step in results:
                shown = summed / (step - window) if step > window else weights
                results[step] = _statistics(setup.problem, eigenvalues, target, shown)
    return [results[step] for step in at]


def _update(method: Method, buffer: Floats, gradient: Floats, rate: float, first: bool) -> Floats:
    """Advance the buffer in place, and return what to subtract from the weights."""
    buffer *= method.momentum
    if not isinstance(method, TorchSGD):
        buffer += rate * gradient
        return buffer
    buffer += gradient if first or not method.momentum else (1 - method.dampening) * gradient
    return rate * (gradient + method.momentum * buffer if method.nesterov else buffer)


def _gradient(
    setup: Setup, eigenvalues: Floats, target: Floats, random: np.random.Generator
) -> Gradient:
    problem, batch, root = setup.problem, setup.batch_size, np.sqrt(eigenvalues)

    def additive(weights: Floats) -> Floats:
        noise = np.sqrt(problem.noise_variance / batch) * random.standard_normal(weights.shape)
        return np.asarray(eigenvalues * (weights - target) + root * noise)

    def draw(runs: int) -> tuple[Floats, Floats]:
        """One example for each run."""
        if problem.noise == "empirical" and problem.dataset:
            features, labels = problem.dataset.train
            rows = random.integers(len(labels), size=runs)
            return features[rows], labels[rows]
        shape = runs, len(root)
        gaussian = problem.noise == "gaussian"
        features = root * (
            random.standard_normal(shape) if gaussian else random.choice([-1, 1], shape)
        )
        return features, features @ target + random.normal(0, np.sqrt(problem.noise_variance), runs)

    def least_squares(weights: Floats) -> Floats:
        total = np.zeros_like(weights)
        for _ in range(batch):
            features, labels = draw(len(weights))
            total += features * (np.vecdot(features, weights) - labels)[:, None]
        return total / batch

    return additive if problem.noise == "additive" else least_squares


def _statistics(
    problem: Problem, eigenvalues: Floats, target: Floats, weights: Floats
) -> dict[str, float]:
    risks, root_runs = (weights - target) ** 2 @ eigenvalues / 2, np.sqrt(len(weights))
    values = {"total": risks.mean(), "standard_error": risks.std(ddof=1) / root_runs}
    values["variance"] = weights.var(axis=0, ddof=1) @ eigenvalues / 2
    values["bias"] = values["total"] - values["variance"]
    if data := problem.dataset:
        values["loss"] = data.train.loss(weights).mean()
    if data and data.test:
        losses = data.test.loss(weights)
        values |= {
            "test_loss": losses.mean(),
            "test_standard_error": losses.std(ddof=1) / root_runs,
        }
    return {name: float(value) if np.isfinite(value) else np.inf for name, value in values.items()}


def _repeated_modes(setup: Setup, runs: int) -> tuple[Floats, Floats]:
    """Eigenvalues and target, with each mode as often as it counts."""
    problem, steps = setup.problem, setup.schedule.steps
    numbers = problem.dim * runs
    draws = 1 if problem.noise == "additive" else setup.batch_size
    # A step costs at least what NumPy's overhead does, about a thousand numbers.
    if numbers > limits.SAMPLED_NUMBERS or max(numbers, 1000) * draws * steps > limits.SAMPLED_WORK:
        raise SpectralError(
            f"Sampling {runs:,} runs of {count_text(steps)} steps in dimension "
            f"{count_text(problem.dim)} is too much work. Use fewer runs, steps or modes."
        )
    if (problem.weights % 1).any():
        raise SpectralError(
            "Sampling needs whole weights, as each copy of a mode is drawn by itself."
        )
    repeats = problem.weights.astype(np.intp)
    return np.repeat(problem.eigenvalues, repeats), np.repeat(problem.target, repeats)
