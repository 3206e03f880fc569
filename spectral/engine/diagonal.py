"""Gaussian and Rademacher features: noise that couples the modes only through the total risk.

With m_j = λ_j·E x_j², mode j's gradient noise has variance λ_j·(σ² + Σ m + own_j·m_j)/batch size.
"""

import math
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.engine import algebra, dispatch, vectorised
from spectral.engine.coupled import Recursion
from spectral.engine.floats import (
    COUNT,
    COUPLED_FIELDS,
    DELTA,
    DRIFT,
    EIGENVALUE,
    LANES,
    LOST,
    OWN,
    SIGN,
    XX,
    YY,
    V,
    X,
    Y,
    coupled_change,
    drifted_step,
    noise_level,
)

_DEGREES = np.tile(np.where(np.isin(np.arange(LOST), (X, V, Y)), 1, 2), 2)
"""The power of the error that each field, and its lost part, scales with."""

_choosers = {False: dispatch.Chooser(), True: dispatch.Chooser()}


class DiagonalModel(NamedTuple):
    """Signals and second moments carry the modes' counts, so that nodes can stand for modes."""

    eigenvalues: Floats
    signals: Floats
    counts: Floats
    own: Floats
    noise_variance: float
    batch_size: int
    held_out_weights: Floats
    """The test Hessian's diagonal over λ."""


def compiles(model: DiagonalModel, steps: int, averaging: bool, engine: str) -> bool:
    seconds = 2 * steps * (100e-6 + 50e-9 * len(model.eigenvalues))
    return _choosers[averaging].compiles(engine, seconds)


class DiagonalRecursion(Recursion):
    """The state is [block, field, lane], as the kernels want it."""

    def __init__(self, model: DiagonalModel, compiled: bool, nudge: float, delta: float) -> None:
        self.model, self.compiled = model, compiled
        modes = len(model.eigenvalues)
        self.state = np.zeros((-(-modes // LANES), COUPLED_FIELDS, LANES))
        self.state[:, DELTA] = (1 - nudge) * delta
        self.state[:, DRIFT].flat[:modes] = -nudge * model.eigenvalues
        self.state[:, X].flat[:modes] = np.sqrt(np.abs(model.signals))
        self.state[:, SIGN].flat[:modes] = np.sign(model.signals)
        self.state[:, EIGENVALUE].flat[:modes] = (1 + nudge) * model.eigenvalues
        self.state[:, COUNT].flat[:modes] = model.counts
        self.state[:, OWN].flat[:modes] = model.own

    def advance(self, table: Floats, averaging: bool, exponent: int) -> None:
        floor = math.ldexp(self.model.noise_variance, -2 * exponent)
        share = 1 / self.model.batch_size
        if self.compiled:
            from spectral.engine.compiled_coupled import coupled_kernel

            coupled_kernel(averaging)(self.state.reshape(len(self.state), -1), table, floor, share)
            return
        state = self.state.swapaxes(0, 1)
        for row in table:
            moment = state[SIGN] * state[X] * state[X] + state[XX]
            largest = np.unravel_index(moment.argmax(), moment.shape)
            others = moment.copy()
            others[largest] = floor
            level = share * noise_level(
                state[COUNT], state[OWN], moment, moment[largest], others.sum()
            )
            step = drifted_step(row, state[EIGENVALUE], state[DELTA], state[DRIFT])
            span, gain = coupled_change(step, level)
            if averaging:
                vectorised.add_to_sum(state, 1, span.matrix, gain)
            vectorised.move(state, 1, span)

    def size(self) -> float:
        return float(np.max(self.state[:, X] ** 2 + np.abs(self.state[:, XX])))

    def rescale(self, exponent: int) -> None:
        moments = self.state[:, : 2 * LOST]
        moments[:] = np.ldexp(moments, exponent * _DEGREES[:, None])

    def variances(self, averaging: bool) -> tuple[Floats, float]:
        each = self.state[:, YY if averaging else XX].ravel()[: len(self.model.counts)]
        return each, float(self.model.held_out_weights @ each)


def noise_gain(model: DiagonalModel, row: Floats, delta: float) -> float:
    """At a constant rate, the factor by which noise feeds itself. Under 1 the run is stable.

    A mode settles at m_j = g_j·(Σ m + own_j·m_j), where g_j is its variance under unit noise.
    """
    moving = (model.eigenvalues > 0) & (model.counts > 0)
    a, e, c, d = row
    step = algebra.step_of(a, e, c, d, delta, model.eigenvalues[moving])
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = stationary_variance(step) / model.batch_size
    slack = 1 - model.own[moving] * gain
    if not (np.isfinite(gain) & (gain >= 0) & (slack > 0)).all():
        return math.inf
    return float(np.sum(model.counts[moving] * gain / slack))


def stationary_variance(step: algebra.Step) -> algebra.Number:
    """Where a stable mode's `xx` settles: the variance of an ARMA(2, 1) process."""
    tau, excess = step.al + step.delta, step.al - step.det
    numerator = step.det * (2 - tau) + step.al * step.al + excess * excess
    return numerator / ((step.delta + excess) * (4 - 2 * tau + step.det))
