"""The derivative of that risk in each step's rate, by one sweep back through the run.

EpochMoments are kept at every √T-th step and recomputed in between.
"""

import math
from itertools import accumulate

import numpy as np

from spectral import limits, progress
from spectral.arrays import Floats
from spectral.calculator.noise.rows import blas_threads
from spectral.calculator.noise.shuffled.moments import EpochMoments
from spectral.calculator.noise.shuffled.risks import prepared, shown_state
from spectral.calculator.noise.shuffled.tape import Taped, derivatives
from spectral.calculator.setup import Setup
from spectral.engine.gradients.adjoint import Table
from spectral.errors import SpectralError


class ShuffledGradient:
    def __init__(self, setup: Setup) -> None:
        steps = setup.schedule.steps
        self.run, epochs, self.recursion = prepared(setup, [steps])
        self.draws, self.length = list(epochs.draws()), max(math.isqrt(steps), 1)
        numbers = self.recursion.numbers(epochs, steps)
        if numbers * self.length > limits.SHUFFLED_NUMBERS:
            raise SpectralError(
                f"A gradient of these shuffled epochs keeps {numbers:,} × √steps numbers, which is "
                f"past the limit of {limits.SHUFFLED_NUMBERS:,}. Use fewer steps, or optimise "
                "under rademacher noise and check under this one."
            )

    def __call__(self, table: Table) -> tuple[float, Floats]:
        """The final risk and its derivatives. The table's rows are single steps."""
        with np.errstate(all="ignore"), blas_threads(self.recursion.data.train.features):
            return self._swept(table)

    def _swept(self, table: Table) -> tuple[float, Floats]:
        def advanced(moments: EpochMoments, step: int) -> EpochMoments:
            return self.recursion.step(moments, Taped(table.rows[step]), self.draws[step])

        steps, moments, kept = range(len(self.draws)), self.recursion.start(), []
        for step in progress.track(steps, "Steps"):
            if not step % self.length:
                kept.append((steps[step : step + self.length], moments))
            moments = advanced(moments, step)
        inputs = _as_inputs(moments)
        risk = self._risk(EpochMoments.of(inputs))
        weights, gradient = derivatives([(risk, np.ones((1, 1)))], inputs), np.empty(len(steps))
        for part, first in progress.track(kept[::-1], "Steps back"):
            history = list(accumulate(part[:-1], advanced, initial=first))
            for step in reversed(part):
                inputs, row = _as_inputs(history.pop()), Taped(table.rows[step], is_input=True)
                after = self.recursion.step(EpochMoments.of(inputs), row, self.draws[step])
                results = zip(after.arrays(), weights, strict=True)
                by_entry, *weights = derivatives(results, [row, *inputs])
                gradient[step] = np.vdot(by_entry, table.slopes[step])
        return risk.value.item(), gradient

    def _risk(self, moments: EpochMoments) -> Taped:
        run, halves = self.run, self.recursion.data.eigenvalues[None] / 2
        mean, covariance = self.recursion.shown(moments, shown_state(run, run.steps), *run.divisors)
        spread = covariance.dot(np.eye(halves.size))
        return halves @ (mean.dot(mean) + spread * np.sign(spread.value))


def _as_inputs(moments: EpochMoments) -> list[Taped]:
    return [Taped(array.value, is_input=True) for array in moments.arrays()]
