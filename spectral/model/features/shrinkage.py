"""The one equation behind both random features and ridge regression."""

import math
from collections.abc import Callable

from spectral.errors import SpectralError

LEAST_SHRINKAGE = 1e-250
_STRIDE = 8
"""In e-folds, of the search for a bracket."""


def shrinkage(
    freedom: Callable[[float], float], penalty: float, guess: float, advice: str
) -> float:
    """The κ > 0 at which freedom(κ) + penalty/κ = 1, for freedom = Σ λ/(λ + κ) over a count."""
    from scipy.optimize import brentq

    def excess(log: float) -> float:
        return freedom(math.exp(log)) + penalty / math.exp(log) - 1

    low = high = math.log(guess)
    while excess(high) > 0:
        low, high = high, high + _STRIDE
    while excess(low) < 0:
        low, high = low - _STRIDE, low
        if low < math.log(LEAST_SHRINKAGE):
            raise SpectralError(
                f"This fits modes whose eigenvalues are below the float range. {advice}"
            )
    return math.exp(brentq(excess, low, high, xtol=1e-14) if low < high else low)
