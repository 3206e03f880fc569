"""Variance under the noise of real mini-batches. The bias is the same under any noise."""

from functools import partial

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.engine import coupled, diagonal, empirical
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.problem import Problem

TOLERANCE = 1e-11
_USELESS_ERROR = 1e-5


def variances(setup: Setup, run: Run) -> coupled.Variances:
    model, steps = noise_model(setup.problem, setup.batch_size), setup.schedule.steps
    check_coupled_work(setup.problem, steps)
    if isinstance(model, empirical.EmpiricalModel):
        result = coupled.follow(run, partial(empirical.EmpiricalRecursion, model))
    else:
        compiled = diagonal.compiles(model, steps, setup.average_last is not None, setup.engine)
        result = coupled.follow(run, partial(diagonal.DiagonalRecursion, model, compiled))
    # Without label noise a variance can be exactly zero, and rounding is then all that is left.
    floor = 1e-14 * setup.problem.spectrum.risk_scale
    if (result.error > np.maximum(_USELESS_ERROR * result.total, floor)).any():
        raise SpectralError(
            f"This run is too ill-conditioned for {setup.problem.noise} noise, which has no "
            "high-precision form. Use a rate further from the edge of stability, or additive noise."
        )
    return result


def noise_model(
    problem: Problem, batch_size: int
) -> diagonal.DiagonalModel | empirical.EmpiricalModel:
    spectrum, data = problem.spectrum.listed(), problem.dataset
    if problem.noise == "empirical" and data is not None:
        root = np.sqrt(data.eigenvalues)
        test = data.test.features if data.test else data.train.features[:0]
        rows = data.train.features / root
        return empirical.EmpiricalModel(
            data.eigenvalues, rows, data.residuals, -root * data.target, batch_size, test / root
        )
    # A Rademacher mode is left out of its own noise, as far as it counts in the total at all.
    counts = spectrum.weights
    own = np.ones_like(counts) if problem.noise == "gaussian" else -np.minimum(counts, 1)
    return diagonal.DiagonalModel(
        spectrum.eigenvalues,
        spectrum.signals,
        counts,
        own,
        problem.noise_variance,
        batch_size,
        held_out_weights(problem),
    )


def held_out_weights(problem: Problem) -> Floats:
    """What a unit of each mode's training variance adds to the test loss."""
    data = problem.dataset
    if data is None or data.test is None:
        return np.zeros(problem.spectrum.size)
    return np.asarray(np.mean(data.test.features**2, axis=0) / data.eigenvalues)


def check_coupled_work(problem: Problem, steps: int) -> None:
    modes, data = problem.spectrum.size, problem.dataset
    most, instead = min(limits.COUPLED_STEPS, limits.FLOAT_UPDATES // modes), "additive noise"
    if problem.noise == "empirical" and data is not None:
        most = min(
            limits.EMPIRICAL_STEPS, limits.EMPIRICAL_WORK // (modes * data.train.features.size)
        )
        most = most if modes <= limits.EMPIRICAL_MODES else 0
        instead = "rademacher or additive noise"
    if steps > most:
        raise SpectralError(
            f"{problem.noise} noise couples the modes and goes step by step. At this size the "
            f"limit is {count_text(most)} steps, and {count_text(steps)} are too many. "
            f"Use {instead}; additive noise reaches 2^64 steps."
        )
