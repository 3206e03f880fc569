"""The stepper for modes of two states that all oscillate, and the control of its blocks."""

import math
from collections.abc import Callable

import numpy as np

from spectral.arithmetic.double_double import extended
from spectral.arrays import ROUNDOFF, Array
from spectral.engine.batch import Batch
from spectral.engine.choice import LEAST_RADIANS, Leg
from spectral.engine.smooth import chebyshev_sums
from spectral.engine.smooth.decay_rates import DecayRates
from spectral.engine.smooth.phase_function import Oscillation, PhaseFunction, Step
from spectral.engine.stages.algebra import step_of
from spectral.engine.trajectories import TRUNCATED, push_away
from spectral.formulas.profiles import Between
from spectral.formulas.tables import Precision
from spectral.work import Work

_DIED_DOWN = 70
"""In e-folds. Collocation then does better, since it needs no block for each few of them."""
_MOST_GROWTH = 4
"""A coefficient that has sunk into rounding does not show how much longer a block could be."""
_MOST_TRIES = 2
"""At one step. If both fail, it is too near a turning point."""
_FEW_MODES = 32
"""They cost about as much as a block's own overhead."""
_ATTAINABLE = 100 * ROUNDOFF
"""The least local error that a block can be held to, since only its phase has more digits."""
_SMOOTH = 5e-8
"""The share of a middle coefficient at which the last ones, its square, are about to show."""


class OscillatingStepper:
    def __init__(self, batch: Batch, leg: Leg, rates: DecayRates) -> None:
        self.batch, self.leg, self.rates = batch, leg, rates
        self.tolerance = max(batch.choice.solver.budget.per_block(batch.is_redone), _ATTAINABLE)
        self.length, self.resume = 0.0, leg.start
        """Of the next block, and the step before which none is tried."""
        self.reached: int | None = None
        """Where its last block ended."""

    def advance(self, now: int, least: int, prepare: Callable[[], None]) -> int:
        """Through one block of at least so many steps, if one passes. It gives the step reached."""
        _, start, stop, _ = self.leg
        if self.rates.decays(start, now)[0].min() > _DIED_DOWN:
            self.resume = stop
            return now
        frequency, until = self.rates.least_frequency(now)
        least = max(least, math.ceil(min(LEAST_RADIANS / frequency, 2**65)))
        # Toward a turning point, a block covers at most half the way.
        slows = self.rates.least_frequency(stop - 1)[0] < frequency / 2
        most = (stop - now) // (2 if slows else 1)
        tried: set[int] = set()
        while least <= most and len(tried) < _MOST_TRIES:
            steps = max(int(min(self.length, most)), least)
            if (steps := most if 1.25 * steps > most else steps) in tried:
                break
            tried.add(steps)
            prepare()
            passed = self._take(now, now + steps, frequency * steps)
            self.batch.note(
                Work(blocks=int(passed), rejected=int(not passed)), now + steps * passed
            )
            if passed:
                self.reached = now + steps
                return self.reached
        self.resume = now + min(max(least // 2, (now - start) // 4), until - now + 1)
        return now

    def _take(self, start: int, stop: int, radians: float) -> bool:
        batch, run, segment = self.batch, self.batch.run, self.leg.segment
        reports = run.reports_in(start, stop)
        times = [*(run.reports[index] - start for index in reports), stop - start]
        self.length = (stop - start) / 2
        if not segment.is_plain(start, stop):
            return False
        rounded_rates = segment.has_rounded_rates(run.steps)
        fine = batch.is_redone or radians * _ATTAINABLE > 10 * self.tolerance
        # The slowest mode is the first to fail, and by itself it costs far less.
        probes = [1] * (self.reached != start and batch.shape[1] > _FEW_MODES)
        for modes in *probes, batch.shape[1]:
            try:
                phase = self._solved(start, stop, times, fine and not rounded_rates, modes)
            except np.linalg.LinAlgError:
                return False
            if not (passed := np.max(phase.phase_error[1] + phase.size_error[1]) <= self.tolerance):
                break
        growth = np.nan_to_num(_SMOOTH / max(phase.roughness, ROUNDOFF)) ** (
            2 / chebyshev_sums.COUNT
        )
        # A smooth block that fails has too few oscillations.
        growth = min(max(growth, 1 if passed else 0.25), _MOST_GROWTH)
        self.length = (stop - start) * (growth if passed or growth > 1.25 else min(growth, 0.7))
        if not passed:
            return False

        first = Oscillation.of(
            extended(batch.moments[0]) + extended(batch.moments[1]), phase.first_ratio
        )
        (mean, spread, square), turning = phase.advanced(first)
        turned, grown = phase.phase_error.sum(axis=0), phase.size_error.sum(axis=0)
        # The phase has the large error, which is carried on as a turn, the way that it went so far.
        apart = (first.mean[TRUNCATED] - first.mean[0]) / first.mean[0]
        turn = 1j * np.copysign(turned, np.nan_to_num(apart.imag))
        mean[:, TRUNCATED] *= 1 + turn + np.copysign(grown, np.nan_to_num(apart.real))
        spread[:, TRUNCATED] += (
            np.copysign(grown, spread[:, TRUNCATED] - spread[:, 0]) * spread[:, 0]
        )
        square[:, TRUNCATED] += 2 * turn * turning[:, 0]
        moments = Oscillation(mean, spread, square).moments(phase.ratios[:, None])
        if reports:
            means, variances = moments[0, 2, :-1], moments[0, 0, :-1]
            # At a report the error may be anywhere in its turn, so its whole size counts.
            off = [2 * np.abs(x[:-1, TRUNCATED] - x[:-1, 0]) for x in (mean, spread, square)]
            means[:, TRUNCATED], variances[:, TRUNCATED] = means[:, 0], variances[:, 0]
            push_away(means, off[0])
            push_away(variances, off[1] + off[2] + 2 * grown * spread[:-1, 0])
            batch.record(reports, *map(batch.precision.from_extended, (means, variances)))
        batch.moments[0], batch.moments[1] = batch.precision.from_extended(moments[:, :, -1]), 0
        return True

    def _solved(
        self, start: int, stop: int, times: list[int], fine: bool, modes: int
    ) -> PhaseFunction:
        """For the first modes. If it is to be `fine`, in NumPy's extended precision."""
        points, columns = (
            Between(start, stop - start - 1, chebyshev_sums.POINTS),
            self.batch.choice.two_by_two,
        )
        assert columns
        table: Array = self.leg.segment.table(
            columns, points, Precision.WIDE if fine else Precision.FLOAT
        )
        kind = np.longdouble if fine else np.float64
        a, e, c, d, delta, ahead, shares = extended(table).astype(kind).T[..., None]
        eigenvalues = extended(self.batch.eigenvalues[0, 0, :modes]).astype(kind)
        step = Step._make(map(np.asarray, step_of(a, e, c, d, delta, ahead, eigenvalues)))
        return PhaseFunction.of(step, shares, stop - start, times)
