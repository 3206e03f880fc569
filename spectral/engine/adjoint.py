"""The derivative of the final risk in each row's rate, by one sweep back through the run.

A mode's second moment S (mean and covariance together, times λ) follows S' = M·S·Mᵀ + level·N.
The risk is linear in S, with a weight P that follows P = Mᵀ·P'·M from the end. States are kept at
every √T-th row and recomputed in between, so memory grows as modes × √T.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import Counts, Floats
from spectral.engine import algebra, dispatch, spans
from spectral.engine.algebra import Covariance
from spectral.engine.floats import mend
from spectral.engine.run import Run
from spectral.engine.sensitivity import earlier_weight, fed_level, next_moment, pairing, sensitivity

_chooser = dispatch.Chooser()


class Weighted(NamedTuple):
    """Modes whose second moments carry their weights. With m their `xx`, a mode's noise level is
    floor + share·Σ m + own·m.
    """

    eigenvalues: Floats
    signals: Floats
    """Weighted already."""
    floors: Floats
    """The level of additive noise, times the mode's count."""
    shares: Floats
    """What the total Σ m adds to that: count/batch size for coupled noise, else 0."""
    own: Floats
    """What the mode's own weighted m adds to it."""


class Rows(NamedTuple):
    coefficients: Floats
    slopes: Floats
    """The coefficients' derivatives in the rate."""
    counts: Counts
    rates: Floats
    delta: float

    def part(self, rows: slice) -> "Rows":
        arrays = self.coefficients[rows], self.slopes[rows], self.counts[rows], self.rates[rows]
        return Rows(*arrays, self.delta)


def risk_and_gradient(run: Run, modes: Weighted, engine: str) -> tuple[float, Floats]:
    """Coupled noise needs a run of single steps."""
    slices = list(run.slices(len(run.rates)))
    slopes = [
        np.tile(np.array(run.rule_of(s).slope, dtype=float), (s.stop - s.start, 1)) for s in slices
    ]
    table = np.concatenate([run.coefficients(rows) for rows in slices])
    rows = Rows(table, np.concatenate(slopes), run.counts, run.rates, float(run.delta))
    size = len(modes.eigenvalues)
    forward, backward = _sweeps(rows, size, engine)

    # Short runs are kept whole, which saves recomputing them.
    length = max(math.isqrt(len(table)), 2**16 // size, 1)
    segments = [slice(first, first + length) for first in range(0, len(table), length)]
    history = np.zeros((min(length, len(table)) + 1, 3, size))
    history[0, 0] = modes.signals
    starts: list[Floats] = []
    gradient, weight = np.empty(len(table)), np.zeros((3, size))
    with np.errstate(all="ignore"):
        for segment in segments:
            history[0] = history[-1] if starts else history[0]
            starts.append(history[0].copy())
            forward(rows.part(segment), modes, history)
        risk, weight[0] = float(history[len(table[segments[-1]]), 0].sum()) / 2, 1 / 2
        for segment, start in zip(segments[::-1], starts[::-1], strict=True):
            if segment != segments[-1]:
                history[0] = start
                forward(rows.part(segment), modes, history)
            backward(rows.part(segment), modes, history, weight, gradient[segment])
    return risk, gradient


def _sweeps(rows: Rows, modes: int, engine: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    seconds = len(rows.rates) * (150e-6 + 150e-9 * modes)
    if rows.counts.max() > 1 or not _chooser.compiles(engine, seconds):
        return _forward, _backward
    from spectral.engine.compiled_adjoint import sweeps

    return sweeps()


def _forward(rows: Rows, modes: Weighted, history: Floats) -> None:
    """From history[0], fill in the second moments after each row."""
    for index, fields in enumerate(_stages(rows.coefficients, rows, modes.eigenvalues)):
        moment = Covariance(*history[index])
        history[index + 1] = next_moment(spans.from_fields(fields), _level(modes, moment), moment)


def _backward(rows: Rows, modes: Weighted, history: Floats, weight: Floats, out: Floats) -> None:
    """Take `weight` from the end of the rows to their start, and write their derivatives."""
    # A complex step: the imaginary parts carry the exact derivative through the doubling.
    tiny = 1e-30 * np.maximum(rows.rates, 1e-30 / modes.eigenvalues.max(initial=1e-200))
    nudged = _stages(rows.coefficients + 1j * tiny[:, None] * rows.slopes, rows, modes.eigenvalues)
    for index in reversed(range(len(nudged))):
        span, slope = (
            spans.from_fields(nudged[index].real),
            spans.from_fields(nudged[index].imag / tiny[index]),
        )
        moment, after = Covariance(*history[index]), Covariance(*weight)
        out[index] = sensitivity(span, slope, _level(modes, moment), moment, after).sum()
        fed = pairing(after, span.noise)
        weight[:] = earlier_weight(span.matrix, after, modes.shares @ fed + modes.own * fed)


def _level(modes: Weighted, moment: Covariance) -> Any:
    return fed_level(modes.floors, modes.shares, modes.own, moment.xx.sum(), moment.xx)


def _stages(coefficients: Any, rows: Rows, eigenvalues: Floats) -> Any:
    """Each row's span, as [row, field, mode]."""
    a, e, c, d = coefficients.T[:, :, None]
    step = algebra.step_of(a, e, c, d, rows.delta, eigenvalues)
    power, noise, _ = spans.stages(step, rows.counts[:, None], False, mend)
    return np.stack(
        np.broadcast_arrays(*algebra.combination(step, power.p, power.q), *noise), axis=1
    )
