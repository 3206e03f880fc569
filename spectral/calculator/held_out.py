"""The expected loss on test rows."""

import numpy as np

from spectral import limits
from spectral.arrays import Flags, Floats, Indices
from spectral.calculator.minibatch import held_out_weights
from spectral.calculator.setup import TOLERANCE, Setup
from spectral.engine import propagate
from spectral.engine.coupled import Variances
from spectral.engine.run import Run
from spectral.errors import SpectralError


def held_out_loss(setup: Setup, run: Run, coupled: Variances | None, finite: Flags) -> Floats:
    """The mean iterate's test loss plus its variance there. It is inf where the risk is."""
    data = setup.problem.dataset
    assert data is not None
    assert data.test is not None
    if len(run.reports) * max(data.test.features.shape) > limits.LISTED_MODES // 5:
        raise SpectralError("The test loss at so many steps is too large a table. Ask for fewer.")
    mean, variance = _each_mode(run, data.eigenvalues, setup.engine, finite)
    with np.errstate(over="ignore", invalid="ignore"):
        additive = variance @ held_out_weights(setup.problem) * setup.noise_variance / 2
        loss = data.test.loss(data.target * (1 - mean)) + (coupled.test if coupled else additive)
    return np.where(finite & ~np.isnan(loss), loss, np.inf)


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
