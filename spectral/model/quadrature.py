"""Quadratures with positive weights, for what is not linear in them."""

import math

import numpy as np
from numpy.polynomial import chebyshev, legendre

from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.model.spectra import Exponential, Law, Listed, SmoothLaw, Spectrum
from spectral.model.weights import SIGNAL


def gauss_rule(points: Floats, masses: Floats, order: int) -> tuple[Floats, Floats]:
    """The nodes of the first of some measures [measure, point], and the weights of each."""
    middle, half = points[-1] / 2 + points[0] / 2, (points[-1] - points[0]) / 2
    places, roots = (points - middle) / half, np.sqrt(masses[0])
    basis = np.linalg.qr(chebyshev.chebvander(places, order - 1) * roots[:, None]).Q
    nodes, vectors = np.linalg.eigh(basis.T * places @ basis)
    carried = masses / roots @ basis @ vectors
    return middle + half * nodes, carried * carried[0]


def check_trace(spectrum: Spectrum, who_needs: str) -> None:
    """An infinite law's nodes stand for a sum in λ, which has to be finite."""
    if isinstance(spectrum, Law) and spectrum.size == math.inf and not spectrum.has_trace:
        raise SpectralError(
            f"In infinite dimension {who_needs} a finite Σ λ, so a > 1, and no preconditioned log "
            "law. Use a finite dim."
        )


def without_underflow(spectrum: Spectrum) -> Listed:
    """Every mode, but of an exponential law only those whose squares are floats."""
    if isinstance(spectrum, Exponential):
        spectrum = spectrum.part(0, spectrum.last_nonzero // 2)
    return spectrum.listed()


def law_rule(law: SmoothLaw, stop: int, head: int, panels: float, order: int) -> Floats:
    """[eigenvalue, count, their signal or index, node]: the first modes, and then Gauss's rule in
    log i, on so many panels for each e-fold. One last node has the trace and the signal of an
    infinite tail.
    """
    index = law.part(0, min(head, stop)).indices()
    counts, edge = np.ones(len(index)), len(index) + 0.5
    if len(index) < stop:
        points, rule = legendre.leggauss(order)
        width = math.log1p((stop - len(index)) / edge)
        count = math.ceil(width * panels * law.steepness(edge))
        half = width / count / 2
        later = edge * np.exp(half * (2 * np.arange(count)[:, None] + 1 + points))
        index, counts = np.append(index, later), np.append(counts, later * half * rule)
    nodes = np.array([law.eigenvalue(index), counts, law.signal(index) * counts, index])
    if law.stop < math.inf:
        return nodes
    trace, signal = (x.remainders(float(stop))[SIGNAL].total for x in (law.with_unit_target(), law))
    least = law.eigenvalue(np.float64(stop)) / 2
    return np.column_stack([nodes, [least, trace / least if least else 0, signal, float(stop)]])
