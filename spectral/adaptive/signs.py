"""The sign of a nearly Gaussian number: its best linear fit, by Stein's lemma, and the rest."""

import math

import numpy as np

from spectral.arrays import Array, Floats

_CERTAIN = 14
"""Past so many deviations, the sign is ±1 in floats."""
_MOST_CUMULANT = 2
"""Past this Edgeworth's series would give the rest a negative variance."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def fit(ratio: Array, skew: Floats | float, excess: Floats | float) -> tuple[Array, Array, Array]:
    """From the mean over the deviation: that ratio, kept finite; the sign's mean; and its slope.

    Edgeworth's series corrects them for the skew and the excess kurtosis.
    """
    from scipy.special import erf

    z = np.where(np.abs(ratio) < _CERTAIN, ratio, _CERTAIN * np.sign(ratio.real))
    mean, slope = erf(z / math.sqrt(2)), np.exp(-z * z / 2) * math.sqrt(2 / math.pi)
    if np.any(skew) or np.any(excess):
        skew, excess = (np.clip(x, -_MOST_CUMULANT, _MOST_CUMULANT) for x in (skew, excess))
        second, third, fourth = z * z - 1, z * (z * z - 3), (z * z - 6) * z * z + 3
        mean = np.clip(mean + slope * (skew / 6 * second - excess / 24 * third), -1, 1)
        slope = slope * np.fmax(1 - skew / 6 * third + excess / 24 * fourth, 0)
        slope = np.fmin(slope, np.sqrt(1 - mean * mean))
    return z, mean, slope


def rest_between(ratios: Floats, correlations: Floats) -> Floats:
    """[..., i, j]: the correlations of what the linear fits leave of the signs of Gaussians.

    Two signs' covariance is an integral up to the arcsine of the correlation (Sheppard).
    """
    left, right = ratios[..., None], ratios[..., None, :]
    squares, products = (left * left + right * right) / 2, left * right
    angles = np.arcsin(correlations)
    rest = -correlations * np.exp(-squares)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        sines = np.sin(angles * ((node + 1) / 2))
        rest += weight / 2 * angles * np.exp((products * sines - squares) / (1 - sines * sines))
    own = np.sqrt(np.abs(np.diagonal(rest, axis1=-2, axis2=-1)))
    own = np.divide(1, own, out=np.zeros_like(own), where=own > 0)
    return np.asarray(np.clip(rest * own[..., None] * own[..., None, :], -1, 1))
