"""The expected loss on test rows."""

from functools import partial

import numpy as np

from spectral import limits
from spectral.arrays import Flags, Floats, Indices
from spectral.calculator.minibatch import held_out_weights, whitened
from spectral.calculator.setup import TOLERANCE, Setup
from spectral.engine import propagate
from spectral.engine.coupled import Variances, follow
from spectral.engine.pairs import IndependentFeatures, PairRecursion
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.data import Dataset
from spectral.model.noise import OWN_SHARES

_LEAST_PAIRS = 2000
"""A step costs at least what NumPy's overhead does, about this many pairs."""
_APPROXIMATE = (
    "The test loss leaves out the covariances between modes, which are too many to follow. They "
    "matter as far as the test rows are correlated otherwise than the training rows."
)


def held_out_loss(
    setup: Setup, run: Run, coupled: Variances | None, finite: Flags
) -> tuple[Floats, tuple[str, ...]]:
    """The mean iterate's test loss plus its variance there, and any note on it."""
    data = setup.problem.dataset
    assert data is not None
    assert data.test is not None
    if len(run.reports) * max(data.test.features.shape) > limits.LISTED_MODES // 5:
        raise SpectralError("The test loss at so many steps is too large a table. Ask for fewer.")
    mean, variance = _each_mode(run, data.eigenvalues, setup.engine, finite)
    notes: tuple[str, ...] = ()
    if coupled and setup.problem.noise != "empirical":
        if (
            max(len(data.target) ** 2, _LEAST_PAIRS) * setup.schedule.steps
            <= limits.TEST_PAIR_STEPS
        ):
            coupled = _with_pairs(setup, run, data)
        else:
            notes = (_APPROXIMATE,)
    with np.errstate(over="ignore", invalid="ignore"):
        if coupled:
            spread = coupled.test
        else:
            spread = variance @ held_out_weights(setup.problem) * setup.noise_variance / 2
        loss = data.test.loss(data.target * (1 - mean)) + spread
    return np.where(finite & ~np.isnan(loss), loss, np.inf), notes


def _with_pairs(setup: Setup, run: Run, data: Dataset) -> Variances:
    own, noise = OWN_SHARES[setup.problem.noise], setup.problem.noise_variance
    start = partial(
        PairRecursion, IndependentFeatures(*whitened(data), setup.batch_size, own, noise)
    )
    return follow(run, start, start)


def _each_mode(run: Run, eigenvalues: Floats, engine: str, needed: Flags) -> tuple[Floats, Floats]:
    """Test rows mix the modes, so each one's mean is needed with its sign."""
    propagate.check_work(run, len(eigenvalues))
    mean, variance, mean_error, error = propagate.estimate(run, eigenvalues, engine)
    poor = (mean_error > 10 * TOLERANCE * np.maximum(np.abs(mean), 1)) | (
        error > 10 * TOLERANCE * variance + 1e-300
    )
    redo = np.flatnonzero(poor[needed].any(axis=0))
    if redo.size:
        from spectral.engine import balls

        def measure(chosen: Indices) -> balls.Balls:
            return np.array(balls.propagate(run, balls.from_floats(eigenvalues[redo[chosen]]))[:2])

        exact = balls.enclose(run, redo.size, measure, floor=1e-40)
        mean[:, redo], variance[:, redo] = balls.to_floats(exact)
    return mean, variance
