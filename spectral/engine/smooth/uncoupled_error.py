"""The global error of modes that know nothing of each other.

Within a leg it is carried by the rates of decay, and not by a trajectory: blocks would damp the
very transients that they miss. Decays are in e-folds of the mean.
"""

import math
from functools import lru_cache

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Array, Flags, Floats
from spectral.budget import NEGLIGIBLE, UNDERFLOWING
from spectral.engine.batch import Batch
from spectral.engine.choice import Leg
from spectral.engine.smooth.decay_rates import DecayRates
from spectral.engine.smooth.global_error import GlobalError
from spectral.engine.smooth.integrating_factor import IntegratingFactor
from spectral.engine.smooth.local_error import LocalError
from spectral.engine.smooth.stepper import Block
from spectral.engine.trajectories import inflate, push_away

_OVERSHOOT = 20.0
"""How far a mean may stay above what its decay says."""
_FORGOTTEN = 85.0
"""Even with that overshoot a mean is then under 1e-28, and its square far under any floor."""
_ERASED = 40
"""A transient that falls by so much more than another is lost in that one's rounding."""
_RESOLVED = 8
"""Up to so much, a block damps an error as the steps do."""
_SLIGHT_DECAY, _LONG_DECAY = 0.1, 2
"""Of the slowest mean in a block, and until it is next used: less needs no integrating factor."""
_LEAP_BITS = 5
"""A leap halves the steps left at most so often. Where moments shrink with them, a longer one would
leave its rounding behind."""
_ROUGH = 1e-3
"""The tolerance of variances that nobody reads. They still give the buffers their units."""
_FLOAT_RANGE = 600
"""In e-folds, with room to spare."""


class UncoupledError(GlobalError):
    """A mode that will have forgotten an error by the next report may make a larger one."""

    first_steps = 0.25

    def __init__(self, batch: Batch, leg: Leg, rates: DecayRates) -> None:
        super().__init__(batch, leg, rates)
        modes, self.averaging = batch.shape[1], self.run.output(leg.segment) > 0
        self.states = [0, self.system.own_states][: 1 + (self.system.average is not None)]
        self.errors = np.zeros((2, len(self.states), modes))
        """[mean or variance, iterate or average, mode]: those not yet handed over."""
        self.faded, self.amplitude = np.zeros((2, modes))
        """How far each mean has fallen since it had that size."""
        self.gone = np.zeros(modes, bool)
        """The means that have been removed."""
        self._decays = lru_cache(4)(rates.decays)

    def followed(self, now: int) -> Flags:
        return np.asarray(np.isfinite(rounded(self.batch.moments[0, :, :, 0])).all(axis=(0, 1)))

    def leaps(self) -> list[int]:
        """Over all that will be forgotten, and then over the start's fastest transients."""
        _, start, stop, _ = self.leg
        horizon = self._horizon(start)
        # With a few e-folds to spare, since the rates between marks are rough.
        forgotten = max(self.rates.forgotten_until(horizon, _ERASED + 5), start)
        lefts = [(stop - start) >> bits for bits in range(_LEAP_BITS, 64, _LEAP_BITS)]
        left = stop - forgotten
        return [*(x for x in lefts if x > 2 * left), left, left - (horizon - forgotten) // 100]

    def integrating_factor(
        self, start: int, stop: int, damping: Floats
    ) -> IntegratingFactor | None:
        folds, horizon = self._decays(start, stop)[0], self._horizon(start)
        if (
            self.system.pulled
            or self.system.average
            or horizon < stop
            or not folds.min() > _SLIGHT_DECAY
            or not _LONG_DECAY < self._faded(start, horizon).min() <= _FORGOTTEN
        ):
            return None
        plain = ~self._gone(start, horizon) & (float(stop - start) * damping > folds + _ERASED)
        return IntegratingFactor.of(np.where(plain, folds, 0), stop - start)

    def allowed(self, local: LocalError) -> Floats:
        horizon = self._horizon(local.start)
        ahead = self._decays(local.stop, horizon)[int(self.averaging)].clip(0, _FLOAT_RANGE)
        ahead *= local.start >= self.rates.known_from
        gone = self._gone(local.start, horizon) & (not self.averaging)
        sizes = np.where(self.followed(local.start) & ~gone, local.size[0], 0)
        slowest, least, floor = ahead, np.full((1, 1), NEGLIGIBLE), 0.0
        if not self.batch.is_redone:  # a sum needs each mean only beside the slowest one
            sizes, slowest, floor = sizes.max(axis=1, keepdims=True), ahead.min(), UNDERFLOWING
            least = NEGLIGIBLE / (sizes + math.sqrt(self.tolerance * NEGLIGIBLE))  # of its square
        lead = np.where(gone, np.inf, ahead - np.minimum(slowest, _FORGOTTEN))
        means = np.maximum(sizes, least) * np.exp(lead / 2)  # half the decay is kept in hand
        variances = local.size[1] * np.exp(ahead) + floor
        of_variances = _ROUGH if self.batch.choice.solver.means_only else self.tolerance
        return np.asarray([self.tolerance * means, of_variances * variances] / local.shown)

    def reported(self, block: Block, local: LocalError) -> tuple[Array, Array]:
        first, last = (self.run.reports[block.reports[end]] for end in (0, -1))
        at_ends = [self._carried(block, local, step, local.at_reports) for step in {first, last}]
        of_means, of_variances = np.max(at_ends, axis=0)[:, int(self.averaging)]
        gone = self._gone(block.start, first) & (not self.averaging)
        means, variances = block.means.copy(), block.variances.copy()
        means[..., gone] = 0
        push_away(means, np.where(gone, self._remainders(block.start, first), of_means))
        push_away(variances, of_variances)
        return means, variances

    def add_block(self, block: Block, local: LocalError) -> None:
        start, stop = block.start, block.stop
        self.errors = self._carried(block, local, stop, local.at_end)
        # A trajectory carries a resolved error at its true decay, which may be far faster.
        if block.factor:
            self._hand_over(means=block.factor.folds > 0, variances=False)
        if self.batch.is_redone:
            folds = self._decays(start, stop)[0]
            separated = float(stop - start) * local.damping > folds + _ERASED
            self._hand_over(*[separated & (folds >= 0) & (folds < _RESOLVED)] * 2)
        # Blocks damp a mean less than the steps do, so one that will be gone is removed.
        self.gone = self._gone(start, stop if self.averaging else max(stop, self._horizon(start)))
        np.copyto(self.batch.moments[:, : self.system.own_states, -1], 0, where=self.gone)
        np.copyto(self.errors[0, 0], self._remainders(start, stop), where=self.gone)
        self.faded = self._faded(start, stop)

    def add_steps(self, start: int, stop: int) -> None:
        self.faded = self.gone * self._faded(start, stop)
        means = np.abs(rounded(self.batch.moments[0, :, -1, 0])).max(axis=0)
        self.amplitude = np.where(self.gone, self.amplitude, means)

    def hand_over(self) -> None:
        if self.errors.any():
            self._hand_over(means=True, variances=True)

    def _hand_over(self, means: Flags | bool, variances: Flags | bool) -> None:
        moments, own = self.batch.moments[0], self.system.own_states
        # An oscillation's error may be in a buffer just now.
        deviations = np.sqrt(np.abs(rounded(moments[range(own), range(own), 0])))
        units = np.where(deviations[0] > 0, deviations[1:] / deviations[0], 0)
        push_away(moments[1:own, -1], np.where(means, self.errors[0, 0] * units, 0))
        for place, state in enumerate(self.states):
            mean, variance = self.errors[:, place]
            push_away(moments[state, -1], np.where(means, mean, 0))
            if np.any(variances):
                relative = variance / np.abs(rounded(moments[state, state, 0]))
                chosen = slice(own) if state == 0 else slice(own, own + 1)
                inflate(moments, chosen, np.where(variances & (variance != 0), relative, 0))
            np.copyto(mean, 0, where=means)
            np.copyto(variance, 0, where=variances)

    def _carried(self, block: Block, local: LocalError, step: int, added: Floats) -> Floats:
        """The errors at a step of this block."""
        kept = np.exp(-np.maximum(self._decays(block.start, step), -_FLOAT_RANGE / 2))
        errors = self.errors * [kept, kept * kept] + added
        if block.factor:
            errors[0, 0] += block.factor.rounding * local.size[0, 0]
        # A growing transient that the blocks have missed reaches the average too.
        gain = float(step - block.start) if self.run.sums_iterates else 1
        errors[0, 1:] += np.where(kept[0] > 1, gain * errors[0, 0], 0)
        return np.asarray(errors)

    def _horizon(self, now: int) -> int:
        """When the state is next used."""
        return min(self.run.reports[self.run.reports_after(now)], self.leg.stop)

    def _faded(self, now: int, step: int) -> Floats:
        return np.asarray(self.faded + self._decays(now, step)[0])

    def _gone(self, now: int, step: int) -> Flags:
        """The means that are zero by that step, for all that is promised."""
        return np.asarray((self._faded(now, step) > _FORGOTTEN) & (not self.system.pulled))

    def _remainders(self, now: int, step: int) -> Floats:
        """The most that is left then of each mean."""
        return np.asarray(self.amplitude * np.exp(_OVERSHOOT - self._faded(now, step)))
