"""The expected loss on test rows."""

from dataclasses import replace

import numpy as np

from spectral import limits
from spectral.arrays import Flags, Floats
from spectral.budget import TOLERANCE, Budget, Estimate
from spectral.calculator.setup import Setup
from spectral.calculator.terms import ADVICE, ModeMoments
from spectral.engine.batch import Start
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.dataset import root_mean_square
from spectral.refinement import within


class _Weights(ModeMoments):
    """Test rows mix the modes, so each one's mean is needed with its sign.

    `unseen` is a size for each mode under which the test loss hardly shows its weight. A small
    loss magnifies their errors without limit, so no looser tolerance applies to them.
    """

    def __init__(self, setup: Setup, run: Run, start: Start, unseen: Floats, needed: Flags) -> None:
        super().__init__(run, setup.changed(tolerance=TOLERANCE).solver, start)
        self.least = np.where(
            needed[:, None], np.array([unseen, 0 * self.start.eigenvalues])[:, None], np.inf
        )

    def size(self, estimate: Estimate, level: int) -> Floats:
        return np.asarray(np.abs(estimate.value) + self.least)


def held_out_loss(setup: Setup, run: Run, risks: Floats, spread: Floats | None = None) -> Floats:
    """The mean iterate's test loss plus its `spread` there, by default that of additive noise."""
    problem, data = setup.problem, setup.problem.dataset
    assert data is not None and data.test is not None  # noqa: PT018
    if len(run.reports) * max(data.test.features.shape) * data.outputs > limits.LISTED_MODES // 5:
        raise SpectralError("The test loss at so many steps is too large a table. Ask for fewer.")
    # Where features are nearly collinear, a huge target is barely approached. Its error would
    # round the way that it has moved, so the weights themselves are followed.
    run = run if spread is None else run.for_means
    run = replace(run, system=replace(run.system, absolute=True))
    # Every output's mean is a sum of two responses, one to the optimum and one to the start.
    ends = root_mean_square(data.target)
    firsts = np.hypot(root_mean_square(data.start), data.deviations)
    started = np.flatnonzero(firsts)
    followed = np.r_[: data.rank, started]
    offsets = np.r_[0 * ends, firsts[started]], np.r_[ends, 0 * started]
    eigenvalues = data.in_every_direction(data.eigenvalues)[followed]
    at_first, finite = data.test.loss(data.start.ravel()) / data.outputs, np.isfinite(risks)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        unseen = np.sqrt(at_first / data.test_squares[followed]) / len(followed) / 100
        weights = _Weights(setup, run, Start.of(run, eigenvalues, offsets), unseen, finite)
        weights.check_work(ADVICE)
        responses, variance = within(Budget(), weights).estimate.value
        learnt = responses[:, : data.rank] / np.where(ends, ends, 1)
        kept = np.zeros((len(responses), len(firsts)))
        kept[:, started] = responses[:, data.rank :] / firsts[started]
        mean = kept[..., None] * data.start
        mean[:, : data.rank] += learnt[..., None] * data.target
        drawn = (kept * data.deviations) ** 2 @ data.test_squares * data.outputs / 2
        level = problem.noise_variance * data.outputs / 2
        if spread is None:
            spread = variance[:, : data.rank] @ data.test_weights * level
        loss = data.test.loss(mean.reshape(len(mean), -1)) + drawn + spread
    return np.where(finite & ~np.isnan(loss), loss, np.inf)
