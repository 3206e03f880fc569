"""Independent modes through a whole run in balls, straight from the definition."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from flint import arb_mat

from spectral.arithmetic.balls import Balls, ball
from spectral.engine.run import Rows, Run
from spectral.formulas.tables import Precision

_ROWS_AT_ONCE = 2**10
"""Their balls are Python objects, which take much memory."""


class _Span(NamedTuple):
    """The state z becomes `matrix`·z plus noise of this covariance."""

    matrix: arb_mat
    noise: arb_mat

    def then(self, second: "_Span") -> "_Span":
        matrix, noise = second
        return _Span(matrix * self.matrix, matrix * self.noise * matrix.transpose() + noise)

    def repeated(self, count: int) -> "_Span":
        result = self
        for bit in bin(count)[3:]:
            result = result.then(result)
            result = result.then(self) if bit == "1" else result
        return result


def moments(run: Run, eigenvalues: Balls, starts: Balls) -> Balls:
    """[mean or variance, report, mode] at the current precision, as `uncoupled_moments` has."""
    size, scaled = run.system.size, eigenvalues * ball(run.system.unit)
    out = np.full((2, len(run.reports), len(scaled)), ball(0))
    out[0, 0] = starts[0]
    identity = arb_mat(size, size, 1)
    wholes = [_Span(identity, arb_mat(size, size))] * len(scaled)
    for segment in run.segments:
        output = run.output(segment)
        for rows in run.rows(segment, segment.start, segment.stop, _ROWS_AT_ONCE):
            parts = _parts(run, rows, identity)
            ends = sorted({*(np.flatnonzero(rows.slots >= 0) + 1).tolist(), len(parts)})
            for mode, lam in enumerate(scaled):
                spans = [
                    _Span(free + fed * lam, noise * (lam * lam)).repeated(count)
                    for free, fed, noise, count in parts
                ]
                for first, end in zip([0, *ends], ends, strict=False):
                    span = _tree(spans[first:end]).repeated(rows.repeats)
                    whole = wholes[mode] = wholes[mode].then(span)
                    if (slot := rows.slots[end - 1]) >= 0:
                        mean = sum(whole.matrix[output, k] * starts[k][mode] for k in range(size))
                        out[:, slot, mode] = mean, whole.noise[output, output]
    divisors = np.array(run.divisors, dtype=object)[:, None]
    return np.array([out[0] / divisors, out[1] / divisors**2])


def _parts(run: Run, rows: Rows, identity: arb_mat) -> list[tuple[arb_mat, arb_mat, arb_mat, int]]:
    """For each row I + P, g·qᵀ, the noise as in `matrices.fill_noise`, and its steps."""
    parts = []
    table = run.general_table(rows.segment, rows.starts, Precision.BALL).tolist()
    for (*change, push, query, (share, *more)), count in zip(
        table, rows.counts.tolist(), strict=True
    ):
        column = arb_mat(len(push), 1, push)
        noisy = column + arb_mat(len(push), 1, [0, *more])
        noise = noisy * noisy.transpose() * share
        parts.append((identity + arb_mat(change), column * arb_mat([query]), noise, count))
    return parts


def _tree(spans: list[_Span]) -> _Span:
    """Compose in pairs. One after another, the radii would grow with every row."""
    while len(spans) > 1:
        spans = [reduce(_Span.then, spans[first : first + 2]) for first in range(0, len(spans), 2)]
    return spans[0]
