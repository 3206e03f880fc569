"""The problem that starts where a run ended."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Floats
from spectral.budget import NEGLIGIBLE, Estimate
from spectral.calculator.noise import noise_of
from spectral.calculator.noise.coupled import CoupledNoise
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.setup import Setup
from spectral.calculator.terms import ADVICE, ModeMoments, lifted
from spectral.engine.batch import Start
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.eigenvalues import Given, checked_spectrum
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.refinement import within
from spectral.schedules import Schedule
from spectral.sums.pieces import Direct


@takes_run_options()
def after(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    target: ArrayLike | None = None,
    eigenvalues: ArrayLike | None = None,
    noise_eigenvalues: ArrayLike | None = None,
    test_eigenvalues: ArrayLike | None = None,
    noise_variance: float | None = None,
    **options: Unpack[RunOptions],
) -> Problem:
    """The problem that starts where this run ends, with each mode's mean and variance.

    Only the weights are handed over, or their average if the run takes one. Momentum and a method's
    other buffers start afresh. The inherited variance counts in the next run's `bias`.

    Args:
        problem: Any with modes that can be listed, except one from data.
        target: The new optimum. This and the next four stay as they are unless they are given.
        eigenvalues: The new Hessian's, which has the same eigenvectors, in the same order.
        noise_eigenvalues: As for `Problem`.
        test_eigenvalues: As for `Problem`.

    Returns:
        A new `Problem`, with the same model of noise.

    >>> from spectral import risk, schedules
    >>> problem, half = Problem([1.0], [1.0], noise_variance=0.3), schedules.constant(0.5, 1)
    >>> after(problem, half).start
    array([0.5])
    >>> print(f"{risk(after(problem, half, target=2), half).total:.6f}")
    0.328125
    """
    setup = Setup.of(problem, schedule, method, **options)
    if problem.dataset:
        raise SpectralError(
            "A run on data leaves its modes correlated, which a start cannot hold. Join the "
            "schedules into one run, or make a Problem of its eigenvalues and target."
        )
    if problem.is_limit:
        raise SpectralError("A limit has no modes to start from. Give random_features a seed.")
    old, before = problem.spectrum.listed(), problem.given
    given = checked_spectrum(
        old.eigenvalues if eigenvalues is None else _one_each(eigenvalues, old.size),
        problem.target if target is None else target,
        old.weights,
        noise_eigenvalues=old.noise if noise_eigenvalues is None else noise_eigenvalues,
        test_eigenvalues=old.test if test_eigenvalues is None else test_eigenvalues,
        basis=before.basis if isinstance(before, Given) and before.power == 1 else None,
    )
    with np.errstate(over="ignore", invalid="ignore"):
        start, errors, spread = _ends(setup)
    if not np.isfinite([start, errors, spread]).all():
        raise SpectralError("The run overflows, so no other can start from it. Lower the rate.")
    # The difference of the smaller numbers has the more digits.
    optimum, near = np.asarray(given.target, np.float64), np.abs(errors) < np.abs(start)
    way = np.where(near, (optimum - problem.target) - errors, optimum - start)
    given = given._replace(start=start, spread=spread if spread.any() else None, way=way)
    return problem.restarted(given, noise_variance)


def _one_each(eigenvalues: ArrayLike, size: int) -> ArrayLike:
    if not np.iterable(eigenvalues):
        return np.full(size, eigenvalues)
    if (count := np.size(eigenvalues)) != size:
        raise SpectralError(
            f"The problem has {size:,} modes, but eigenvalues has {count:,} entries. Give one for "
            "each mode."
        )
    return eigenvalues


def _ends(setup: Setup) -> tuple[Floats, Floats, Floats]:
    """Each mode's mean, the same less the optimum, and its standard deviation."""
    problem, run = setup.problem, setup.run
    optimum, spread = problem.target, problem.start_spread
    first = 0 * optimum if problem.start is None else problem.start
    if not run.steps:
        return first, -problem.mean_way, 0 * first if spread is None else spread
    deviations, means = np.sqrt(_variances(setup)), run.for_means
    if spread is not None:
        kept = _Ends.of(setup, means, (spread, 0 * spread), deviations)[0]
        deviations = np.hypot(deviations, kept)
    errors = _Ends.of(setup, means, (-problem.mean_way, optimum), deviations)[0]
    start = optimum + errors
    # A weight that stays near zero is lost in that sum, so there the weight itself is followed.
    if (lost := np.abs(start) + deviations < np.abs(errors) / 2).any():
        absolute = replace(means, system=replace(means.system, absolute=True))
        excused = np.where(lost, deviations, np.inf)
        start = np.where(lost, _Ends.of(setup, absolute, (first, optimum), excused)[0], start)
    return start, errors, deviations


def _variances(setup: Setup) -> Floats:
    """What the run's noise gives each weight."""
    modes, noise = setup.problem.spectrum.listed(), noise_of(setup)
    eigenvalues, none = lifted(setup, modes.eigenvalues), np.zeros(modes.size)
    levels = noise.variance * (modes.eigenvalues if modes.noise is None else modes.noise)
    found = none.copy()
    if isinstance(noise, CoupledNoise):  # which reaches no flat mode, except by σ²
        risks = noise.variance_by_node(setup, [Direct(setup.spectrum.listed())])[0]
        fed = (eigenvalues == modes.eigenvalues) & (modes.weights > 0)
        risks = np.maximum(risks.reshape(-1, modes.size).sum(axis=0), 0)
        np.divide(2 * risks, eigenvalues * modes.weights, out=found, where=fed)
        levels[fed] = 0
    if levels.any():
        gains = _Ends.of(setup, setup.run, (none, none), none + np.inf)[1] / eigenvalues**2
        found += np.where(levels > 0, gains * levels, 0)
    return found


class _Ends(ModeMoments):
    """Every mode has its own digits, since the next problem may weigh any of them most."""

    def __init__(self, setup: Setup, run: Run, start: Start, least: Floats) -> None:
        super().__init__(run, setup.solver, start)
        self.least = np.array([least, 0 * start.eigenvalues])[:, None]

    @classmethod
    def of(cls, setup: Setup, run: Run, offsets: tuple[Floats, Floats], beside: Floats) -> Floats:
        """[mean or variance, mode]. A mean's error counts against its size plus `beside`.

        With offsets of zero only the variance is of use, and it is that of the `lifted` modes.
        """
        # Powers of two bring the offsets to order 1, where the engine's floors are meant.
        sizes = np.abs(offsets[: 1 + run.system.pulled]).max(axis=0)
        units = np.ldexp(1.0, np.frexp(sizes)[1])
        eigenvalues = setup.problem.eigenvalues
        eigenvalues = eigenvalues if sizes.any() else lifted(setup, eigenvalues)
        start = Start.of(run, eigenvalues, np.array(offsets) / units)
        ends = cls(setup, run, start, beside / units + NEGLIGIBLE**0.5)
        ends.check_work(ADVICE)
        mean, variance = within(setup.solver.budget._replace(negligible=0), ends).estimate.value
        return np.array([mean[0] * units, variance[0]])

    def size(self, estimate: Estimate, level: int) -> Floats:
        return np.asarray(np.abs(estimate.value) + self.least)
