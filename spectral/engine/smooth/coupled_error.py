"""The global error of modes that noise ties together.

Every mode feeds the slow ones, which remember, so no error is excused. Each goes into the truncated
trajectory at once, as a share of every variance.
"""

import math

import numpy as np

from spectral import limits
from spectral.arithmetic.double_double import rounded
from spectral.arrays import Array, Flags, Floats
from spectral.budget import UNDERFLOWING
from spectral.engine.backends.primitives import largest_and_rest
from spectral.engine.choice import Leg
from spectral.engine.coupled import PAST_FLOATS, Coupled
from spectral.engine.coupled_step import OWN, SIGNAL
from spectral.engine.smooth.decay_rates import DecayRates
from spectral.engine.smooth.global_error import GlobalError
from spectral.engine.smooth.local_error import LocalError
from spectral.engine.smooth.stepper import Block
from spectral.engine.trajectories import TRUNCATED, inflate
from spectral.errors import SpectralError

_JUMP = 4
"""How much larger a transient that a block has missed may be than its last coefficient."""


class CoupledError(GlobalError):
    batch: Coupled
    first_steps = 1.0

    def __init__(self, batch: Coupled, leg: Leg, rates: DecayRates) -> None:
        super().__init__(batch, leg, rates)
        self.signals = np.abs(rounded(batch.weights[SIGNAL, 0]))
        self.first_exponent = batch.exponent
        self.least = batch.feedback.negligible / self.tolerance
        """The size under which a variance has no digits of its own."""
        self._levels = np.zeros(0)
        """For each mode, the least level of noise that it is a part of in the latest block."""

    def followed(self, now: int) -> Flags:
        exploding = self.batch.exponent > self.first_exponent + PAST_FLOATS
        final = not self.leg.segment.smooth and self.leg.stop == self.run.reports[-1]
        if exploding and not final and self.leg.stop - now > limits.SINGLE_STEPS:
            raise SpectralError(
                "This run is unstable: its risk passes the float range, and it is too long to be "
                "followed until it may come back. Use a smaller rate or larger batches."
            )
        return np.full(len(self.signals), not (self.batch.overflowed or (exploding and final)))

    def allowed(self, local: LocalError) -> Floats:
        """A mean matters only through the noise that it makes. There the square of its error counts
        in full, since it does not cancel along the block.
        """
        self._levels = self._least_levels(local)
        allowed, shown = self.tolerance * self._levels, local.shown
        means = np.full_like(local.size[0], np.inf)
        linear = 2 * self.signals * local.size[0, 0] * shown
        means[0] = allowed / (linear + np.maximum(_JUMP, shown) * np.sqrt(allowed * self.signals))
        return np.array([means, self.tolerance * self._variances(local) / shown])

    def reported(self, block: Block, local: LocalError) -> tuple[Array, Array]:
        variances = block.variances.copy()
        variances[:, TRUNCATED] += variances[:, TRUNCATED] * self._relative(local, local.at_reports)
        return block.means, variances

    def add_block(self, block: Block, local: LocalError) -> None:
        inflate(self.batch.moments[0], slice(self.system.size), self._relative(local, local.at_end))
        self.batch.rescale()

    def _variances(self, local: LocalError) -> Floats:
        """What their errors are measured by. Underflow spoils those of the very slowest modes."""
        spoilt = math.sqrt(UNDERFLOWING) * local.size[1].max(axis=-1, keepdims=True)
        return np.asarray(local.size[1] + spoilt + self.least)

    def _least_levels(self, local: LocalError) -> Floats:
        # What a block misses at its start grows with the variance from there.
        variances = np.minimum(local.size[1, 0], local.opening[1, 0])
        moments = self.signals * local.size[0, 0] ** 2 + variances
        top, rest = largest_and_rest([moments])
        # The largest mode may be left out of its own noise, which is then made by the rest alone.
        alone = (rounded(self.batch.weights[OWN, 0, moments.argmax()]) < 0) & (moments < top)
        return np.asarray(
            rest + np.where(alone, 0, top) + rounded(self.batch.floor)[0] + self.least
        )

    def _relative(self, local: LocalError, errors: Floats) -> Floats:
        # The second is the larger if it has grown.
        missed = np.maximum(_JUMP * local.excess[0, 0], errors[0, 0])
        noise = self.signals * (2 * local.size[0, 0] * errors[0, 0] + missed**2)
        own = errors[1] / self._variances(local)
        return np.asarray(own.max(axis=0) + np.sum(noise / self._levels))
