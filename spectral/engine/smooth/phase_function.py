"""A block of many oscillations at once, by the phase function of WKB theory.

In the terms of `stages.algebra`, a smooth complex r(t) is sought such that the step takes (1, r(t))
to g(t)·(1, r(t + 1)). That is a discrete Riccati equation. With the state written as z·(1, r) plus
its conjugate, a step multiplies z by g, so only the smooth sum of log g is needed, however often z
turns. E|z|² is smooth, and E z² is a smooth part plus one that turns twice as fast.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from spectral.arrays import ROUNDOFF, Array, Floats
from spectral.engine.smooth.chebyshev_sums import COUNT, Calculus

Map = Callable[[Array], Array]

_MOST_CORRECTIONS = 16
"""Each gains a factor of about the radians between the block and a turning point."""
_DOMINANT = 0.5
"""A diagonal that is this share of the differences' norm leads corrections that converge."""


class Step(NamedTuple):
    """An `algebra.Step` in arrays [point, mode]."""

    al: Array
    e: Array
    cl: Array
    delta: Array
    det: Array


class Oscillation(NamedTuple):
    """The moments of z. Arrays are [..., mode]."""

    mean: Array
    spread: Array
    """E|z − mean|²."""
    square: Array
    """E(z − mean)²."""

    @classmethod
    def of(cls, moments: Array, ratio: Array) -> "Oscillation":
        """From a matrix [row, column, ...] as in `matrices`, where the ratio is r."""
        (xx, xv, x), (_, vv, v) = moments
        other, apart = ratio.conj(), 2j * ratio.imag
        spread = (vv - 2 * ratio.real * xv + np.abs(ratio) ** 2 * xx) / np.abs(apart) ** 2
        return cls(
            (v - other * x) / apart, spread, (vv - 2 * other * xv + other**2 * xx) / apart**2
        )

    def moments(self, ratio: Array) -> Array:
        mean, spread, square = self
        xv = spread * ratio.real + (square * ratio).real
        vv = spread * np.abs(ratio) ** 2 + (square * ratio**2).real
        halves = [spread + square.real, xv, mean.real], [xv, vv, (mean * ratio).real]
        return np.asarray(2 * np.array(halves))


class PhaseFunction(NamedTuple):
    """Of one block. Arrays are [time, mode] after some of its steps, or [mode] at its start."""

    first_ratio: Array
    first_square: Array
    ratios: Array
    gains: Array
    """The product of g so far."""
    spreads: Array
    squares: Array
    """What the noise has added to E|z|² so far, and the smooth solution for E z²."""
    phase_error: Floats
    size_error: Floats
    """[rounding or truncation, mode]: in radians, and relative to the size of any moment."""
    roughness: float
    """The largest share of a middle coefficient, which shows how much longer the block could be."""

    @classmethod
    def of(cls, step: Step, shares: Array, steps: int, times: list[int]) -> "PhaseFunction":
        """`step` is in the precision that the phase is wanted in."""
        fine = Calculus.of(steps, times, shares.dtype)
        floats = Calculus.of(steps, times, np.dtype(np.float64))
        ratio, change, defect = _riccati(step, fine, floats)
        move = -step.al - step.e * ratio  # g − 1
        # |g|² is the step's determinant times Im r(t)/Im r(t + 1), in which nothing cancels.
        decays = np.log1p((step.det - step.al) - step.delta) / 2
        logs = decays + 1j * np.arctan2(move.imag, 1 + move.real)
        ratios = _applied(fine.values_at, ratio)
        exponents = _applied(fine.sums_at, logs)
        gains = np.exp(exponents) * np.sqrt(ratio[0].imag / ratios.imag)

        after, decays = (ratio + change).astype(complex), decays.astype(float)
        push = (step.cl.astype(float) + after.conj() * step.al.astype(float)) / (2j * after.imag)
        source, turn = shares.astype(float) * push**2, (move * (2 + move)).astype(complex)
        added = np.abs(source) * after.imag * np.exp(-2 * (floats.sums @ decays + decays))
        spreads = np.exp(2 * exponents.real) * (floats.sums_at @ added) / ratios.imag

        solve = _solver(turn, np.ones_like(turn), floats)
        square, unconverged = _corrected(
            -source / turn,
            lambda x: _applied(floats.difference, x) - source - turn * x,
            solve,
            turn,
        )

        of_ratio, of_added, of_square = (
            _shares(x, floats) for x in (ratio.astype(complex), added, square)
        )
        of_logs, roundoff = _shares(logs, fine), float(np.finfo(shares.dtype).eps)
        radians = float(steps) * np.abs(logs).max(axis=0).astype(float)
        phase_error = _split(radians * (of_logs[1] + defect), radians * roundoff)
        # A sum that has grown by much has lost as much at its start.
        growth = np.fmax(added.max(axis=0) / added.min(axis=0), 1) if len(times) > 1 else 1
        weight = np.fmin(np.abs(square).max(axis=0) / spreads[-1].astype(float), 1)
        # What a polynomial misses may turn with the mode, and then it adds up over the radians.
        resonant = 2 * (of_ratio[1] + defect) + np.nan_to_num((of_square[1] + unconverged) * weight)
        missed = np.nan_to_num(of_added[1] * growth) + resonant * np.fmin(radians, COUNT)
        cancelled = np.abs(step.delta) + np.abs(step.al) * (step.det != step.al)
        rounding = 2 * ROUNDOFF * growth + roundoff * float(steps) * cancelled.max(axis=0).astype(
            float
        )
        size_error = _split(missed, rounding)
        roughness = float(np.fmax.reduce([of_ratio[0], of_added[0], of_logs[0]], None))
        parts = ratio[0], square[0], ratios, gains, spreads, _applied(floats.values_at, square)
        return cls(*parts, phase_error, size_error, roughness)

    def advanced(self, first: Oscillation) -> tuple[Oscillation, Array]:
        """From [trajectory, mode] to [time, trajectory, mode], and the turning part of E z²."""
        gains = self.gains[:, None]
        turning = (first.square - self.first_square) * gains**2
        spread = first.spread * np.abs(gains) ** 2 + self.spreads[:, None]
        return Oscillation(first.mean * gains, spread, self.squares[:, None] + turning), turning


def _riccati(step: Step, fine: Calculus, floats: Calculus) -> tuple[Array, Array, Floats]:
    """r and r(t + 1) − r(t), and the relative error of the frequency that its residual leaves.

    It is Newton's method from the frozen step's eigenvector, with the derivative that it has there.
    """

    def residual(step: Step, calculus: Calculus, ratio: Array) -> Array:
        change, move = _applied(calculus.difference, ratio), step.al + step.e * ratio
        return np.asarray((1 - move) * change - step.cl - (move - step.delta) * ratio)

    rough = Step._make(np.asarray(x, float) for x in step)
    middle = (rough.delta - rough.al) / (2 * rough.e)
    ratio = middle + 1j * np.sqrt(rough.cl / rough.e - middle**2)
    slope = rough.e * (2j * ratio.imag + _applied(floats.difference, ratio))
    solve = _solver(slope, 1 - rough.al - rough.e * ratio, floats)
    ratio, defect = _corrected(ratio, partial(residual, rough, floats), solve, slope)
    if fine.difference.dtype != floats.difference.dtype:
        longer = ratio.astype(np.clongdouble)
        ratio, defect = _corrected(longer, partial(residual, step, fine), solve, slope)
    # The error of r moves the frequency, which is small near a turning point.
    defect *= (np.abs(ratio) / np.abs(ratio.imag)).max(axis=0).astype(float)
    return ratio, _applied(fine.difference, ratio), defect


def _solver(diagonal: Array, factors: Array, floats: Calculus) -> Map:
    """The inverse of diagonal − factors·difference. With many oscillations, that of the first."""
    if not np.abs(diagonal).min() < _DOMINANT * np.abs(floats.difference).max():
        return lambda right: right / diagonal
    matrices = -factors.T[..., None] * floats.difference
    np.einsum("mii->im", matrices)[:] += diagonal
    inverses = np.linalg.inv(np.nan_to_num(matrices, nan=1))
    return lambda right: (inverses @ right.T.astype(complex)[..., None])[..., 0].T


def _corrected(values: Array, residual: Map, solve: Map, diagonal: Array) -> tuple[Array, Floats]:
    """For each mode, the values with the least residual, and how large that is beside them."""
    sizes, eps = np.abs(values * diagonal).max(axis=0), np.finfo(values.dtype).eps
    best, least = values, np.full(sizes.shape, np.inf)
    for _ in range(_MOST_CORRECTIONS):
        size = (np.abs(missed := residual(values)).mean(axis=0) / sizes).astype(float)
        gaining = (size < least / 2) & (size > 2 * eps)
        best, least = np.where(size < least, values, best), np.fmin(size, least)
        if not gaining.any():
            break
        values = values + solve(missed)
    return best, least


def _applied(matrix: Array, values: Array) -> Array:
    """To complex values. What is constant goes apart, so that it leaves no rounding in a
    difference.
    """
    changes = np.ascontiguousarray(values - values[0])
    result = (matrix @ changes.view(changes.real.dtype)).view(changes.dtype)
    sums = matrix.sum(axis=1, keepdims=True)
    return np.asarray(result + np.rint(sums) * values[0])


def _shares(values: Array, calculus: Calculus) -> Floats:
    """[middle or last, mode]: the size of those Chebyshev coefficients over that of the values."""
    rows = calculus.coefficients[[COUNT // 2 - 1, COUNT // 2, COUNT - 2, COUNT - 1]]
    sizes = np.abs(rows @ (values - values[0])).reshape(2, 2, -1).sum(axis=1)
    return np.asarray(sizes / np.abs(values).max(axis=0), float)


def _split(error: Floats, roundoff: Floats) -> Floats:
    """What a few roundings explain of an error, and the rest, which a shorter block would lower."""
    return np.array([roundoff + np.fmin(error, 4 * roundoff), np.maximum(error - 4 * roundoff, 0)])
