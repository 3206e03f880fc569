"""How low a function may go between its samples.

Each bound takes ordered points and values [part, point], of a part that may dip to zero and a part
that may not. It gives [part, gap, place], at the places `ACROSS` each gap.
"""

from functools import lru_cache

import numpy as np

from spectral.arrays import Floats, Indices

ACROSS = np.linspace(0, 1, 33)
"""Close enough that a polynomial through the stencil sags little between two places."""
_STENCIL, _CROWD = 6, 16
"""Samples for a polynomial, with three terms to judge it by, and for the range of a ripple."""
_CAUTION = 6
"""A polynomial is trusted to this many times its last three terms."""


def convex_bounds(points: Floats, parts: Floats) -> Floats:
    """The chords of the gaps on either side, drawn on. Kinks and cliffs do not upset these."""
    widths = np.diff(points)
    slopes = np.pad(np.diff(parts) / widths, [(0, 0), (1, 1)], constant_values=np.nan)
    # A bend the wrong way is no evidence against a valley, so it counts as one the right way.
    bends = abs(np.diff(slopes))[..., None]
    sags = np.fmin(bends[:, :-1] * ACROSS, bends[:, 1:] * (1 - ACROSS)) * widths[:, None]
    return np.asarray(parts[:, :-1, None] + np.diff(parts)[..., None] * ACROSS - sags)


def polynomial_bounds(points: Floats, parts: Floats) -> Floats:
    """The polynomial through the nearest samples, or through their logarithms, less its error."""
    if len(points) < _STENCIL:
        return np.zeros((2, len(points) - 1, len(ACROSS)))
    stencils = _stencils(len(points), _STENCIL)
    nodes = (points[stencils] - points[:-1, None]) / np.diff(points)[:, None]
    both = np.array([parts, np.log(parts)])[..., stencils]
    (plain, logs), (plain_doubt, log_doubt) = _interpolated(nodes, both)
    by_logs = np.exp(logs - log_doubt)
    # A zero is a pole of the logarithm, so any misfit may stand for one.
    by_logs[0] *= log_doubt[0].max(axis=-1, keepdims=True) < 0.05
    by_scatter = _scatter_bounds(points, parts)[..., None]
    return np.asarray(np.fmax(np.fmax(plain - plain_doubt, by_logs), by_scatter))


def _scatter_bounds(points: Floats, parts: Floats) -> Floats:
    """[part, gap]: a ripple too fine to fit goes little lower than many samples of it do."""
    if len(points) < _CROWD:
        return np.zeros((2, 1))
    crowds = _stencils(len(points), _CROWD)
    spread_out = np.ptp(points[crowds], axis=1) > _CROWD / 3 * np.diff(points)
    values = parts[:, crowds]
    return np.where(spread_out, values.min(axis=-1) - np.ptp(values, axis=-1), 0)


@lru_cache(maxsize=64)
def _stencils(count: int, size: int) -> Indices:
    """[gap, sample]: a gap's two ends, and then its neighbours from the inside out."""
    gaps = np.arange(count - 1)[:, None]
    windows = np.clip(gaps + 1 - size // 2, 0, count - size) + np.arange(size)
    order = np.argsort(abs(windows - gaps - 0.5), kind="stable")
    return np.take_along_axis(windows, order, axis=1)


def _interpolated(nodes: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Newton's polynomial across each gap, and how far under it the function may lie."""
    terms, basis, differences = [], np.ones((len(nodes), len(ACROSS))), values
    for order in range(_STENCIL):
        terms.append(differences[..., :1] * basis)
        basis = basis * (ACROSS - nodes[:, order, None])
        spans = nodes[:, order + 1 :] - nodes[:, : _STENCIL - order - 1]
        differences = np.diff(differences) / spans
    curve = np.sum(terms, axis=0)
    sag = np.maximum(np.diff(curve, 2).max(axis=-1, keepdims=True), 0) / 8
    return curve, _CAUTION * np.abs(terms[3:]).sum(axis=0) + sag
