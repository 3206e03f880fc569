"""What a block may miss, and how that adds up, for modes that know nothing of each other."""

from functools import lru_cache
from typing import Any

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Flags, Floats
from spectral.engine.batch import Batch, inflate, push_away
from spectral.engine.segments import Segment
from spectral.engine.smooth.block import Block, Blocks
from spectral.engine.smooth.checks import Misfit
from spectral.engine.smooth.decay import Decay
from spectral.engine.smooth.march import March
from spectral.engine.system import COUNTED
from spectral.formulas.tables import Precision

_LEAST_MEAN = 1e-30
"""Down to this size, blocks keep a mean's digits. A bias is its square, so that is ample."""
FAINT_VARIANCE = 1e-200
"""Below this, underflow can spoil a variance. Floats let it, and one that matters is redone."""
_FORGOTTEN = 85.0
"""After this many e-folds a mean is zero, for all that is promised."""
_OVERSHOOT = 20.0
"""In e-folds, how far a mean may stay above what its decay says."""
_SLIGHT_DECAY, _LONG_DECAY = 0.1, 2
"""In e-folds of the slowest mean: in a block, and until it is next used."""
_SEPARATED = 40
"""By how many e-folds more a transient that is missed must fall, for a mean's decay to be plain."""
_RESOLVED = 8
"""Up to so many e-folds, a block damps an error as the steps do."""
_LEAP_FOLDS, _LEAP_BITS = 45, 5
"""A leap leaves so many e-folds to come, and halves the steps left at most so often."""
_SETTLING_PARTS = 100


class IndependentMarch(March):
    """A mode that will have forgotten an error by the next report may make a larger one."""

    settling = 0.25

    def __init__(self, batch: Batch, segment: Segment, start: int, stop: int) -> None:
        super().__init__(batch, segment, start, stop)
        self.states = [0, self.system.own_states][: 1 + (self.system.average is not None)]
        self.errors = np.zeros((2, len(self.states), batch.modes))
        """[mean or variance, iterate or average, mode]."""
        self.faded, self.amplitude = np.zeros((2, batch.modes))
        """By how many e-folds each mean has fallen since it had that size."""
        self.gone = np.zeros(batch.modes, bool)
        self.decay: Decay | None = None
        """What was taken out of the means in the latest block."""
        self.resolved = np.zeros(batch.modes, bool)
        """The modes whose slowest transients the latest block has followed."""
        self._decays = lru_cache(4)(self.forgetting.decays)

    def followed(self) -> Flags:
        return np.asarray(np.isfinite(rounded(self.batch.moments[0, :, :, 0])).all(axis=(0, 1)))

    def leaps(self) -> list[int]:
        """Over all that will be forgotten, and then over the start's fastest transients."""
        forgotten = max(self.forgetting.forgotten_until(self._horizon, _LEAP_FOLDS), self.now)
        settled = forgotten + (self._horizon - forgotten) // _SETTLING_PARTS
        # Where moments shrink with the steps left, a longer leap would leave its rounding behind.
        lefts = [(self.stop - self.now) >> bits for bits in range(_LEAP_BITS, 64, _LEAP_BITS)]
        left = self.stop - forgotten
        return [*(x for x in lefts if x > 2 * left), left, self.stop - settled]

    def solve(self, blocks: Blocks, steps: int, lasting: Floats) -> Block:
        end, self.decay = self.now + steps, None
        folds = self._decays(self.now, end)[0]
        separated = lasting > folds + _SEPARATED
        self.resolved = separated & (folds >= 0) & (folds < _RESOLVED)
        if (
            not (self.system.pulled or self.system.average or self._horizon < end)
            and folds.min() > _SLIGHT_DECAY
            and _LONG_DECAY < self._faded_by(self._horizon).min() <= _FORGOTTEN
        ):
            plain = ~self._gone_by(self._horizon) & separated
            self.decay = Decay.of(np.where(plain, folds, 0), steps)
        return blocks.solve(self.now, steps, self.decay)

    def allowances(self, steps: int, shown: Floats, misfit: Misfit) -> Floats:
        ahead = self._decays(self.now + steps, self._horizon)
        ahead = np.minimum(np.maximum(ahead[int(self.output > 0)], 0), 600)
        ahead *= self.now >= self.forgetting.known_from
        gone = self._gone_by(self._horizon) & (not self.output)
        # A sum needs each mean only beside the slowest one. What is redone gets more care.
        sizes, slowest, faint = np.where(self.followed() & ~gone, misfit.size[0], 0), ahead, 0.0
        if self.batch.precision is Precision.FLOAT:
            sizes, slowest, faint = sizes.max(axis=1, keepdims=True), ahead.min(), FAINT_VARIANCE
        lead = np.where(gone, np.inf, ahead - np.minimum(slowest, _FORGOTTEN))
        means = np.maximum(sizes, _LEAST_MEAN) * np.exp(lead / 2)
        return np.asarray(self.tolerance / shown * [means, misfit.size[1] * np.exp(ahead) + faint])

    def account(self, steps: int, misfit: Misfit, errors: Floats) -> None:
        end = self.now + steps
        self.errors = self._errors_at(end, misfit, errors)
        # The copies carry an error on at its true decay, which may be far faster than foreseen.
        if self.decay:
            self._settle(means=self.decay.folds > 0, variances=False)
        if self.batch.precision is Precision.WIDE:
            self._settle(means=self.resolved, variances=self.resolved)
        # Blocks damp a mean less than the steps do, so one that will be gone is removed.
        self.gone = self._gone_by(end if self.output else max(end, self._horizon))
        np.copyto(self.batch.moments[:, : self.system.own_states, -1], 0, where=self.gone)
        np.copyto(self.errors[0, 0], self._remainders(end), where=self.gone)
        self.faded = self._faded_by(end)

    def mark(self, values: list[Any], step: int, misfit: Misfit, errors: Floats) -> None:
        last = self.run.reports[self.run.reports_after(self.now) + len(values[0]) - 1]
        at_ends = [self._errors_at(x, misfit, errors) for x in {step, last}]
        errors = np.max(at_ends, axis=0)[:, int(self.output > 0)]
        gone = self._gone_by(step) & (not self.output)
        values[0][..., gone], errors[0, gone] = 0, self._remainders(step)[gone]
        for copies, error in zip(values, errors, strict=True):
            push_away(copies, error)

    def settle(self) -> None:
        self._settle(means=True, variances=True)

    def _settle(self, means: Flags | bool, variances: Flags | bool) -> None:
        moments, own = self.batch.moments[0], self.system.own_states
        # A swing's error may be in a buffer just now. In the same copy the two could cancel.
        deviations = np.sqrt(np.abs(rounded(moments[range(own), range(own), 0])))
        units = np.where(deviations[0] > 0, deviations[1:] / deviations[0], 0)
        push_away(moments[1:own, -1, :2], np.where(means, self.errors[0, 0] * units, 0))
        for place, state in enumerate(self.states):
            mean, variance = self.errors[:, place]
            push_away(moments[state, -1], np.where(means, mean, 0))
            if np.any(variances):
                relative = variance / np.abs(rounded(moments[state, state, 0]))
                chosen = slice(own) if state == 0 else slice(own, own + 1)
                inflate(moments, chosen, np.where(variances & (variance != 0), relative, 0))
            np.copyto(mean, 0, where=means)
            np.copyto(variance, 0, where=variances)

    def _take_steps(self, count: int) -> int:
        self.faded = self.gone * self._faded_by(self.now + count)
        super()._take_steps(count)
        means = np.abs(rounded(self.batch.moments[0, :, -1, 0])).max(axis=0)
        self.amplitude = np.where(self.gone, self.amplitude, means)
        return count

    @property
    def _horizon(self) -> int:
        """When the state is next used."""
        return min(self.run.reports[self.run.reports_after(self.now)], self.stop)

    def _faded_by(self, step: int) -> Floats:
        return np.asarray(self.faded + self._decays(self.now, step)[0])

    def _gone_by(self, step: int) -> Flags:
        """The means that are zero then, for all that is promised."""
        return np.asarray((self._faded_by(step) > _FORGOTTEN) & (not self.system.pulled))

    def _remainders(self, step: int) -> Floats:
        """The most that is left then of each mean."""
        return np.asarray(self.amplitude * np.exp(_OVERSHOOT - self._faded_by(step)))

    def _errors_at(self, step: int, misfit: Misfit, added: Floats) -> Floats:
        kept = np.exp(-np.maximum(self._decays(self.now, step), -300))
        errors = self.errors * [kept, kept * kept] + added
        if self.decay:
            errors[0, 0] += self.decay.rounding * misfit.size[0, 0]
        # A growing transient that the blocks have missed reaches the average too.
        gain = float(step - self.now) if self.system.average == COUNTED else 1
        errors[0, 1:] += np.where(kept[0] > 1, gain * errors[0, 0], 0)
        return np.asarray(errors)
