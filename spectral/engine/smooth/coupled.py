"""What a block may miss, and how that adds up, for modes that noise ties together."""

from typing import Any

import numpy as np

from spectral import limits
from spectral.arithmetic.double_double import rounded
from spectral.arrays import Flags, Floats
from spectral.engine.backends.primitives import largest_and_rest
from spectral.engine.batch import SAFETY, inflate
from spectral.engine.segments import Segment
from spectral.engine.smooth.checks import Misfit
from spectral.engine.smooth.march import March
from spectral.engine.steps.algebra import OWN, SIGNAL
from spectral.engine.steps.coupled import Coupled
from spectral.errors import SpectralError

_JUMP = 4
"""How much larger a transient that a block has missed may be than its last coefficient."""
_FAINT = 1e-100
_PAST_FLOATS = 1100


class CoupledMarch(March):
    """Every mode feeds the slow ones, which remember, so no error is excused."""

    batch: Coupled
    settling = 1.0

    def __init__(self, batch: Coupled, segment: Segment, start: int, stop: int) -> None:
        super().__init__(batch, segment, start, stop)
        self.signals = np.abs(rounded(batch.weights[SIGNAL, 0]))
        self.first_exponent = batch.exponent
        self.levels = np.zeros(batch.modes)
        """For each mode, the least level of noise that it is a part of in the latest block."""

    def followed(self) -> Flags:
        batch, exploding = self.batch, self.batch.exponent > self.first_exponent + _PAST_FLOATS
        final = not self.segment.smooth and self.stop == self.run.reports[-1]
        if exploding and not final and self.stop - self.now > limits.SINGLE_STEPS:
            raise SpectralError(
                "This run is unstable: its risk passes the float range, and it is too long to be "
                "followed until it may come back. Use a smaller rate or larger batches."
            )
        return np.full(batch.modes, not (batch.overflowed or (exploding and final)))

    def allowances(self, steps: int, shown: Floats, misfit: Misfit) -> Floats:
        """A mean matters only through the noise that it makes. There the square of its misfit
        counts in full, since it does not cancel along the block.
        """
        self.levels = self._levels(misfit)
        allowed = self.tolerance * self.levels
        means = np.full_like(misfit.size[0], np.inf)
        linear = 2 * self.signals * misfit.size[0, 0] * shown
        means[0] = allowed / (linear + np.maximum(_JUMP, shown) * np.sqrt(allowed * self.signals))
        return np.array([means, self.tolerance * self._variances(misfit) / shown])

    def account(self, steps: int, misfit: Misfit, errors: Floats) -> None:
        relative = self._relative(misfit, errors)
        inflate(self.batch.moments[0], slice(self.system.size), relative)
        self.batch.missed += float(relative.max())
        self.batch.rescale()

    def mark(self, values: list[Any], step: int, misfit: Misfit, errors: Floats) -> None:
        relative = self._relative(misfit, errors)
        values[1][:, -1] += values[1][:, -1] * (relative / SAFETY)
        self.batch.missed += float(relative.max())

    def settle(self) -> None:
        """Each block has put its error into the last copy already."""

    def _variances(self, misfit: Misfit) -> Floats:
        """What their errors are measured by. Underflow spoils those of the very slowest modes."""
        least = _FAINT * misfit.size[1].max(axis=-1, keepdims=True)
        return np.asarray(misfit.size[1] + least + self.batch.feedback.negligible / self.tolerance)

    def _levels(self, misfit: Misfit) -> Floats:
        # What a block misses at its start grows with the variance from there.
        variances = np.minimum(misfit.size[1, 0], misfit.opening[1, 0])
        moments = self.signals * misfit.size[0, 0] ** 2 + variances
        top, rest = largest_and_rest([moments])
        # The largest mode may be left out of its own noise, which is then made by the rest alone.
        alone = (rounded(self.batch.weights[OWN, 0, moments.argmax()]) < 0) & (moments < top)
        least = self.batch.feedback.negligible / self.tolerance
        return np.asarray(rest + np.where(alone, 0, top) + rounded(self.batch.floor)[0] + least)

    def _relative(self, misfit: Misfit, errors: Floats) -> Floats:
        # The second is the larger if it has grown.
        missed = np.maximum(_JUMP * misfit.excess[0, 0], errors[0, 0])
        noise = self.signals * (2 * misfit.size[0, 0] * errors[0, 0] + missed**2)
        own = errors[1] / self._variances(misfit)
        return np.asarray(own.max(axis=0) + np.sum(noise / self.levels))
