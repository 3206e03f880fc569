"""A search for the mode that comes closest to breaking a bound.

Every bound is a sum over modes, so a single mode is its worst case. A mode has two coordinates.
`damping` runs from 0, where β = 0, to 1, where β is at its limit. `size` places x = η0·λ among
the boundaries between the proofs' cases, which sit at whole numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.display import count_text
from spectral.paper import hypotheses
from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.facts import Fact
from spectral.paper.claims.probes import Probes, probe
from spectral.paper.claims.values import value_of

Ratio = Callable[[Probes], Floats]

STEPS = (41_821, 2**16 - 1, 2**16, 2**17, 2**18, 10**6, 2**24, 2**32, 10**12, 2**48, 2**64)
LARGEST_SIZE = 5
GRID_SPACING = 1 / 8
BESIDE = 1e-9
CLIMBS = 3
ZOOMS = 5


class Closest(NamedTuple):
    ratio: float
    steps: int
    q: float
    x: float

    @property
    def remark(self) -> str:
        return f"A search reached {self.ratio:.2g} of the bound."

    @property
    def where(self) -> str:
        gap = self.q * (2 - self.q)
        beta = f"{1 - gap:.4g}" if gap > 1e-3 else f"1 − {gap:.4g}"
        return f"T = {count_text(self.steps)}, β = {beta}, η0·λ = {self.x:.4g}"


def share_of(fact: Fact, value: Floats, modes: Probes) -> Floats:
    """Of the bound in this fact."""
    return np.asarray(value / value_of(fact.bound, modes.values))


def search(evidence: Evidence, name: str, ratio: Ratio) -> Closest:
    """Record the largest ratio to a bound in the head and in the tail, and return the larger."""
    grids = evidence.shared(_grids)
    found = []
    for part, in_head in (("head", True), ("tail", False)):
        closest = _closest(grids, _within(ratio, in_head))
        evidence.measure(
            f"Closest that the search came for {name} in the {part}: {closest.ratio:.3g} of the "
            f"bound, at {closest.where}.",
            closest.ratio <= 1,
        )
        found.append(closest)
    return max(found)


def sample() -> list[Probes]:
    """A few modes from every case, for checks that cost more than floats do."""
    dampings, sizes = _pairs(np.array([0, 0.5, 1]), np.arange(0.25, LARGEST_SIZE, 0.5))
    return [_probe_at(steps, dampings, sizes) for steps in STEPS[::5]]


def _within(ratio: Ratio, in_head: bool) -> Ratio:
    return lambda modes: np.where(modes.in_head == in_head, ratio(modes), 0.0)


def _grid() -> tuple[Floats, Floats]:
    boundaries = np.arange(1, LARGEST_SIZE)
    even = np.arange(0, LARGEST_SIZE + GRID_SPACING, GRID_SPACING)
    sizes = np.concatenate([even, boundaries - BESIDE, boundaries + BESIDE], dtype=np.float64)
    return _pairs(np.linspace(0, 1, round(1 / GRID_SPACING) + 1), sizes)


def _grids() -> list[Probes]:
    return [_probe_at(steps, *_grid()) for steps in STEPS]


def _pairs(dampings: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    return np.repeat(dampings, len(sizes)), np.tile(sizes, len(dampings))


def _probe_at(steps: int, damping: Floats, size: Floats) -> Probes:
    least_q = hypotheses.log_factor(steps) / steps
    q = least_q**damping
    head = q / float(steps)
    boundaries = [head * 2.0**-20, head, least_q * q / 2, q**2, np.minimum(4 * q**2, 1), q**0]
    logs, knots = np.log(boundaries).T, np.arange(len(boundaries))
    x = np.exp([np.interp(at, knots, row) for at, row in zip(size, logs, strict=True)])
    return probe(steps, q, x)


def _closest(grids: list[Probes], ratio: Ratio) -> Closest:
    peaks = np.array([ratio(grid).max() for grid in grids])
    # NaN sorts last, so a breakdown is climbed too, and then fails the comparison.
    climbed = [_climb(grids[index], ratio) for index in np.argsort(peaks)[-CLIMBS:]]
    return climbed[int(np.argmax([closest.ratio for closest in climbed]))]


def _climb(modes: Probes, ratio: Ratio) -> Closest:
    """Zoom in around the best point of one T's grid."""
    dampings, sizes = _grid()
    offsets = GRID_SPACING * np.arange(-4, 5) / 4
    for _ in range(ZOOMS):
        best = int(ratio(modes).argmax())
        dampings, sizes = _pairs(
            np.clip(dampings[best] + offsets, 0, 1), np.clip(sizes[best] + offsets, 0, LARGEST_SIZE)
        )
        modes = _probe_at(modes.steps, dampings, sizes)
        offsets = offsets / 4
    ratios = ratio(modes)
    best = int(ratios.argmax())
    return Closest(float(ratios[best]), modes.steps, float(modes.q[best]), float(modes.x[best]))
