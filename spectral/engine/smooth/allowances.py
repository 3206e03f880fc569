"""What a block may miss, and how that adds up, for independent and for coupled modes."""

from functools import lru_cache
from typing import Any

import numpy as np

from spectral import limits
from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Flags, Floats
from spectral.engine.backends.primitives import largest_and_rest
from spectral.engine.batch import SAFETY, Batch
from spectral.engine.segments import Segment
from spectral.engine.smooth.block import Block, Blocks
from spectral.engine.smooth.checks import Misfit
from spectral.engine.smooth.march import March
from spectral.engine.steps.algebra import OWN, SIGNAL
from spectral.engine.steps.coupled import Coupled
from spectral.engine.system import COUNTED
from spectral.errors import SpectralError
from spectral.formulas.tables import Precision

_SHARES = {Precision.FLOAT: 1 / 20, Precision.WIDE: 1 / 1000}
"""Of the tolerance, what one block may take."""
_FORGOTTEN = 85.0
"""After this many e-folds a mean is zero, for all that is promised."""
_OVERSHOOT = 20.0
"""In e-folds, how far a mean may stay above what its decay says."""
_LONG_DECAY = 2
_SEPARATED = 40
_DECAY_NUDGES = 8
_DECAY_ROUNDING = 8 * ROUNDOFF
_JUMP = 4
"""How much larger a transient that a block has missed may be than its last coefficient."""
_PAST_FLOATS = 1100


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
        self.plain: Floats | None = None
        """The e-folds that were taken out of each mean in the latest block."""
        self._decays = lru_cache(4)(self._decays_between)

    def followed(self) -> Flags:
        return np.asarray(np.isfinite(rounded(self.batch.moments[0, :, :, 0])).all(axis=(0, 1)))

    def solve(self, blocks: Blocks, steps: int, lasting: Floats) -> Block:
        """A long decay is taken out of each mean that does nothing else, unless it is looked at."""
        end, self.plain = self.now + steps, None
        if self.system.pulled or self.system.average or self._horizon < end:
            return blocks.solve(self.now, steps)
        if not _LONG_DECAY < self._faded_by(self._horizon).min() <= _FORGOTTEN:
            return blocks.solve(self.now, steps)
        decay = np.maximum(self._decays(self.now, end)[0], 0)
        self.plain = decay * (~self._gone_by(self._horizon) & (lasting > decay + _SEPARATED))
        block = blocks.solve(self.now, steps, self.plain)
        means, rises = (x[:, : self.system.size] for x in (block.start, block.whole_rise))
        gains = rounded(rises[:, 0]) / rounded(means[:, 0])
        most = _DECAY_NUDGES * self.batch.nudge * self.plain
        drift = np.fmax(np.fmin((gains - gains[0]) / (1 + gains[0]), most), -most)
        rises -= (means + rises) * (drift[:, None] * (1 - 1 / SAFETY))
        return block

    def allowances(self, steps: int, shown: Floats, misfit: Misfit) -> Floats:
        ahead = self._decays(self.now + steps, self._horizon)
        ahead = np.minimum(np.maximum(ahead[: 1 + (self.output > 0)].min(axis=0), 0), 600)
        ahead *= self.now >= self.forgetting.known_from
        gone = self._gone_by(self._horizon) & (not self.output)
        # A sum needs each mean only beside the slowest one. What is redone gets more care.
        sizes, slowest = np.where(self.followed() & ~gone, misfit.size[0], 0), ahead
        if self.batch.precision is Precision.FLOAT:
            sizes, slowest = sizes.max(axis=1, keepdims=True), ahead.min()
        tolerance = _SHARES[self.batch.precision] * self.batch.solver.tolerance
        lead = np.where(gone, np.inf, ahead - np.minimum(slowest, _FORGOTTEN))
        means = np.maximum(sizes, 1e-30) * np.exp(lead / 2)
        return np.asarray(tolerance / shown * [means, misfit.size[1] * np.exp(ahead)])

    def account(self, steps: int, misfit: Misfit, errors: Floats) -> None:
        end = self.now + steps
        self.errors = self._errors_at(end, misfit, errors)
        if self.plain is not None:  # these blocks carry an error on at its true decay
            settled = np.where(self.plain > 0, self.errors[0, 0], 0)
            _push_away(self.batch.moments[0, 0, -1], settled)
            self.errors[0, 0] -= settled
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
            _push_away(copies, error)

    def settle(self) -> None:
        moments, own = self.batch.moments[0], self.system.own_states
        for place, state in enumerate(self.states):
            _push_away(moments[state, -1], self.errors[0, place])
            relative = self.errors[1, place] / np.abs(rounded(moments[state, state, 0]))
            chosen = slice(own) if state == 0 else slice(own, own + 1)
            _inflate(moments, chosen, np.where(self.errors[1, place] == 0, 0, relative))
        self.errors[:] = 0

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

    def _decays_between(self, first: int, last: int) -> Floats:
        """[iterate or average, mode]."""
        own, average = self.forgetting.decay(first, last)
        return np.array([own, np.full_like(own, average)])[: len(self.states)]

    def _errors_at(self, step: int, misfit: Misfit, added: Floats) -> Floats:
        kept = np.exp(-np.maximum(self._decays(self.now, step), -300))
        errors = self.errors * [kept, kept * kept] + added
        if self.plain is not None:
            errors[0, 0] += _DECAY_ROUNDING * self.plain * misfit.size[0, 0]
        # A growing transient that the blocks have missed reaches the average too.
        gain = float(step - self.now) if self.system.average == COUNTED else 1
        errors[0, 1:] += np.where(kept[0] > 1, gain * errors[0, 0], 0)
        return np.asarray(errors)


class CoupledMarch(March):
    """Every mode feeds the slow ones, which remember, so no error is excused."""

    batch: Coupled
    settling = 1.0

    def __init__(self, batch: Coupled, segment: Segment, start: int, stop: int) -> None:
        super().__init__(batch, segment, start, stop)
        self.signals = np.abs(rounded(batch.weights[SIGNAL, 0]))
        self.tolerance = _SHARES[batch.precision] * batch.solver.tolerance
        self.first_exponent = batch.exponent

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
        allowed = self.tolerance * self._level(misfit)
        means = np.full_like(misfit.size[0], np.inf)
        linear = 2 * self.signals * misfit.size[0, 0] * shown
        means[0] = allowed / (linear + np.maximum(_JUMP, shown) * np.sqrt(allowed * self.signals))
        variances = self.tolerance * misfit.size[1] + self.batch.feedback.negligible
        return np.array([means, variances / shown])

    def account(self, steps: int, misfit: Misfit, errors: Floats) -> None:
        _inflate(self.batch.moments[0], slice(self.system.size), self._relative(misfit, errors))
        self.batch.rescale()

    def mark(self, values: list[Any], step: int, misfit: Misfit, errors: Floats) -> None:
        values[1][:, -1] += values[1][:, -1] * (self._relative(misfit, errors) / SAFETY)

    def settle(self) -> None:
        """Each block has put its error into the last copy already."""

    def _level(self, misfit: Misfit) -> Floats:
        """For each mode, the least level of noise that it is a part of."""
        # What a block misses at its start grows with the variance from there.
        variances = np.minimum(misfit.size[1, 0], misfit.opening[1, 0])
        moments = self.signals * misfit.size[0, 0] ** 2 + variances
        top, rest = largest_and_rest([moments])
        # The largest mode may be left out of its own noise, which is then made by the rest alone.
        alone = (rounded(self.batch.weights[OWN, 0, moments.argmax()]) < 0) & (moments < top)
        least = self.batch.feedback.negligible / self.tolerance
        return np.asarray(rest + np.where(alone, 0, top) + rounded(self.batch.floor)[0] + least)

    def _relative(self, misfit: Misfit, errors: Floats) -> Floats:
        missed = np.maximum(
            _JUMP * misfit.excess[0, 0], errors[0, 0]
        )  # the second, if it has grown
        noise = self.signals * (2 * misfit.size[0, 0] * errors[0, 0] + missed**2)
        own = errors[1] / (misfit.size[1] + self.batch.feedback.negligible / self.tolerance)
        return np.asarray(own.max(axis=0) + np.sum(noise / self._level(misfit)))


def _push_away(copies: Any, error: Floats) -> None:
    """Move the last of [..., copy, mode] further from the first."""
    side = rounded(copies[..., -1, :] - copies[..., 0, :])
    copies[..., -1, :] += np.copysign(error / SAFETY, side)


def _inflate(moments: Any, states: slice, relative: Floats) -> None:
    """Enlarge the last copy's variances of these states, and keep its covariance consistent."""
    for part in moments[states, :-1, -1], moments[:, states, -1]:
        part += part * (relative / SAFETY / 2)
