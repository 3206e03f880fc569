"""Minimising a smooth function that may have several valleys: scan first, then refine."""

import math
from collections.abc import Callable, Sequence

import numpy as np

Point = tuple[float, ...]

_WORTH_REFINING = 0.7
"""A valley whose scanned log risk is this far above the best is left alone."""
_HUGE = 1e3
"""Stands in for the logarithm of an infinite risk, which optimisers cannot take."""


class Landscape:
    """The log of a risk at points of log-coordinates. Each point is computed once."""

    def __init__(self, risk_at: Callable[..., float]) -> None:
        self.risk_at = risk_at
        self.seen: dict[Point, float] = {}

    def __call__(self, *coordinates: float) -> float:
        point = tuple(map(float, coordinates))
        if point not in self.seen:
            self.seen[point] = min(math.log(max(self.risk_at(*point), 1e-320)), _HUGE)
        return self.seen[point]

    def best(self) -> Point:
        """Of points that tie to nine digits, the first that was seen."""
        least = min(self.seen.values())
        return next(point for point, value in self.seen.items() if value <= least + 1e-9)


def scan_and_refine(
    function: Callable[[float], float], grid: Sequence[float], most: int = 3
) -> None:
    """Evaluate on an ordered grid, and close in on its deepest valleys."""
    from scipy.optimize import minimize_scalar

    values = np.array([function(x) for x in grid])
    padded = np.r_[np.inf, values, np.inf]
    valleys = np.flatnonzero((values < padded[:-2]) & (values <= padded[2:]))
    for index in valleys[values[valleys].argsort()][:most].tolist():
        if values[index] <= values.min() + _WORTH_REFINING:
            low, high = sorted((grid[max(index - 1, 0)], grid[min(index + 1, len(grid) - 1)]))
            # Brent's tolerance grows with |x|, so the search is of an offset.
            minimize_scalar(
                lambda offset, low=low: function(low + offset),
                bounds=(0, high - low),
                method="bounded",
                options={"xatol": 1e-5, "maxiter": 16},
            )


def descend(
    function: Callable[..., float],
    start: Point,
    bounds: Sequence[tuple[float, float]],
    evaluations: int,
) -> None:
    """A local search in several coordinates, by quadratic models in a trust region."""
    from scipy.optimize import minimize

    options = {"maxfev": evaluations, "initial_tr_radius": 0.5, "final_tr_radius": 1e-4}
    minimize(lambda x: function(*x), start, method="COBYQA", bounds=bounds, options=options)  # type: ignore[call-overload]
