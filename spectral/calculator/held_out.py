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
from spectral.model.dataset import root_mean_square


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
    if len(run.reports) * max(data.test.features.shape) * data.outputs > limits.LISTED_MODES // 5:
        raise SpectralError("The test loss at so many steps is too large a table. Ask for fewer.")
    # Where features are nearly collinear, a huge target is barely approached. Its error would
    # round the way that it has moved, so the weights themselves are followed.
    run = run.for_means if coupled else run
    run = replace(run, system=replace(run.system, absolute=True))
    # Every output's mean is a sum of two responses, one to the optimum and one to the start.
    ends = root_mean_square(data.target)
    firsts = np.hypot(root_mean_square(data.start), data.deviations)
    started = np.flatnonzero(firsts)
    followed = np.r_[: data.rank, started]
    offsets = np.r_[0 * ends, firsts[started]], np.r_[ends, 0 * started]
    check_independent_work(run, len(followed), setup.solver)
    eigenvalues = data.in_every_direction(data.eigenvalues)[followed]
    weights = _Weights(run, Start.of(run, eigenvalues, offsets), setup.solver)
    at_first = data.test.loss(data.start.ravel()) / data.outputs
    least = setup.solver.tolerance * np.sqrt(at_first) / len(followed) / 100
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        weights.unseen, weights.needed = least / np.sqrt(data.test_squares[followed]), finite
        responses, variance = settle(weights, len(followed))[0]
        learnt = responses[:, : data.rank] / np.where(ends, ends, 1)
        kept = np.zeros((len(responses), len(firsts)))
        kept[:, started] = responses[:, data.rank :] / firsts[started]
        mean = kept[..., None] * data.start
        mean[:, : data.rank] += learnt[..., None] * data.target
        drawn = (kept * data.deviations) ** 2 @ data.test_squares * data.outputs / 2
        level = problem.noise_variance * data.outputs / 2
        spread = coupled.test if coupled else variance[:, : data.rank] @ data.test_weights * level
        loss = data.test.loss(mean.reshape(len(mean), -1)) + drawn + spread
    return np.where(finite & ~np.isnan(loss), loss, np.inf)
