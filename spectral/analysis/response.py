"""How the modes' means answer to the peak rate, which tells of the bias at rates never run."""

from functools import cached_property

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.panels import reach
from spectral.calculator.setup import Setup
from spectral.engine.batch import Start
from spectral.engine.frozen import Frozen
from spectral.engine.precision import LADDER
from spectral.engine.solving import uncoupled_moments
from spectral.model.weights import SIGNAL
from spectral.sums.cover import cover
from spectral.sums.pieces import weighted_nodes

STILL = 1e-9
"""At the lowest rate, even the fastest mode moves only this share of its way."""
_MOVES = 2.0 ** np.r_[-24:-4, -4:8:0.125]
"""Shares of a mode's way at which its mean is listed: closely where it may turn."""
_CAUTION = 2
"""A slow mode may move this many times as far as `reach` expects."""
HEAVY_MODES = 48
"""A scan follows only this many modes, since the heaviest decide where the valleys lie."""
_CROWD = 32
"""With no more moving modes than this, a valley may be of any depth."""
_MODES_AT_ONCE = 2**16
"""Bounds a scan's memory."""


def drifts(setup: Setup) -> bool:
    """Whether the iterate moves without any gradient, as weight decay pulls it from a start."""
    starts = setup.problem.start, setup.problem.start_spread
    return any(x is not None and x.any() for x in starts) and setup.run.system.pulled


class Response:
    """For peak rates up to `limit`."""

    def __init__(self, setup: Setup, limit: float) -> None:
        self.setup, self.limit = setup, limit
        self.run = run = setup.with_lr(limit).run
        frozen = Frozen.at(run.system, run.landmarks, limit * np.array([0, 0.5, 1]))
        none, half, full = (frozen.rows(slice(first, None, 3)) for first in range(3))
        self.second_rate = bool(none.fed.any())
        """Whether the method also moves at a rate of its own."""
        self.proportional = not drifts(setup) and np.allclose(
            [none.free, 2 * half.fed], [full.free, full.fed], rtol=1e-9, atol=0
        )
        """Whether a mode's mean depends on the rate only through rate × eigenvalue."""
        self.reach = max(reach(run) / limit, 1e-100)
        """About the share of its way that a slow mode moves, per unit of rate × eigenvalue."""
        if self.second_rate:
            self.reach = max(self.reach, run.steps)
        elif not self.proportional:  # at a high rate, weight decay cuts the way short
            lr = limit / run.steps**2
            self.reach = max(self.reach, reach(setup.with_lr(lr).run) / lr)

    @cached_property
    def modes(self) -> tuple[Floats, Floats]:
        """Eigenvalues, and the initial risks that they stand for."""
        still_below = STILL / (self.limit * self.reach)
        pieces = cover(self.setup.problem.spectrum, compress=True, still_below=still_below)
        nodes = weighted_nodes(pieces)
        return nodes.eigenvalues, nodes.weights[SIGNAL] / 2

    def unlearnt(self, setup: Setup) -> float:
        """The bias that slow modes keep at this setup's rate, and at every lower one."""
        eigenvalues, risks = self.modes
        if self.proportional:
            return float(risks @ self._kept(setup.schedule.lr * eigenvalues))
        if drifts(setup):
            return 0.0
        # No mode moves faster than it sets out.
        return float(risks @ np.maximum(1 - _CAUTION * reach(setup.run) * eigenvalues, 0) ** 2)

    @cached_property
    def dip(self) -> float:
        """About the share of an oscillating run's bias that is left in its deepest valley.

        A few rates bring one mode to zero, and very many only some four at once.
        """
        eigenvalues, risks = self.modes
        moving = np.sort(risks[(eigenvalues * self.limit * self.reach > 1) & (risks > 0)])
        return float(moving[:-4].sum() / moving[:-1].sum()) if len(moving) > _CROWD else 0.0

    def biases(self, rates: Floats) -> Floats:
        """Of a proportional method, all in one run: the heaviest modes, and what slow ones keep."""
        eigenvalues, risks = self.modes
        order = np.argsort(-risks * np.minimum(eigenvalues * self.limit * self.reach, 1))
        heavy, light = np.split(order, [HEAVY_MODES])
        coarse = np.geomspace(rates.min(), rates.max(), 200)
        slow = self._kept(np.outer(coarse, eigenvalues[light])) @ risks[light]
        parts = np.array_split(rates, 1 + len(rates) * len(heavy) // _MODES_AT_ONCE)
        means = (self._means(np.outer(part, eigenvalues[heavy])) for part in parts)
        exact = np.concatenate([mean**2 @ risks[heavy] for mean in means])
        return np.asarray(exact + np.interp(rates, coarse, slow))

    def _kept(self, products: Floats) -> Floats:
        """The share of its risk that a mode has kept at every rate × eigenvalue up to these."""
        return np.exp(2 * np.interp(products, *self._first_fall, right=-np.inf))

    @cached_property
    def _first_fall(self) -> tuple[Floats, Floats]:
        """Rate × eigenvalue and the log of the mean, until shortly before that turns or ends."""
        products, top = _MOVES / self.reach, self.limit * self.setup.problem.largest_eigenvalue
        products = np.r_[0, products[products < top], top][: len(_MOVES)]
        means = np.r_[1, self._means(products[1:])]
        falls = np.r_[(means[1:] > 1e-4) & (means[1:] <= means[:-1] + 1e-12), False]
        count = max(int(falls.argmin()) - 1, 1)
        return products[:count], np.log(means[:count])

    def _means(self, products: Floats) -> Floats:
        """The share of its first error that a mode ends with."""
        offsets = np.outer([1.0, -1.0], np.ones(products.size))
        start = Start.of(self.run, products.ravel() / self.limit, offsets)
        means = uncoupled_moments(self.run, start, self.setup.solver, LADDER[0]).estimate.value[
            0, 0
        ]
        return np.asarray(means.reshape(products.shape))
