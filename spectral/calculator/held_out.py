"""The expected loss on test rows."""

from dataclasses import replace

import numpy as np

from spectral import limits
from spectral.arrays import Flags, Floats, Indices
from spectral.calculator.independent import Moments
from spectral.calculator.noise.base import Variances
from spectral.calculator.setup import Setup
from spectral.engine.batch import Start
from spectral.engine.follow import check_independent_work
from spectral.engine.precision import settle
from spectral.engine.run import Run
from spectral.errors import SpectralError


class _Weights(Moments):
    """Test rows mix the modes, so each one's mean is needed with its sign."""

    unseen: Floats
    """For each mode, a change of its weight that the test loss would not show."""
    needed: Flags

    def allowed(self, value: Floats, error: Floats, items: Indices) -> Floats:
        allowed = self.solver.tolerance * np.abs(value)
        allowed[0] += self.unseen[items]
        return np.where(self.needed[:, None], allowed, np.inf)


def held_out_loss(setup: Setup, run: Run, coupled: Variances | None, finite: Flags) -> Floats:
    """The mean iterate's test loss plus its variance there."""
    problem, data = setup.problem, setup.problem.dataset
    assert data is not None and data.test is not None  # noqa: PT018
    if len(run.reports) * max(data.test.features.shape) > limits.LISTED_MODES // 5:
        raise SpectralError("The test loss at so many steps is too large a table. Ask for fewer.")
    # Where features are nearly collinear, a huge target is barely approached. Its error would
    # round the way that it has moved, so the weights themselves are followed.
    run = replace(run, system=replace(run.system, absolute=True))
    first = np.zeros_like(data.target) if problem.start is None else problem.start
    check_independent_work(run, len(first), setup.solver)
    weights = _Weights(run, Start.of(run, data.eigenvalues, (first, data.target)), setup.solver)
    least = setup.solver.tolerance * np.sqrt(data.test.loss(first)) / len(first) / 100
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        weights.unseen, weights.needed = (
            least / np.sqrt(data.test_weights * data.eigenvalues),
            finite,
        )
        mean, variance = settle(weights, len(first))[0]
        spread = (
            coupled.test if coupled else variance @ data.test_weights * problem.noise_variance / 2
        )
        loss = data.test.loss(mean) + spread
    return np.where(finite & ~np.isnan(loss), loss, np.inf)
