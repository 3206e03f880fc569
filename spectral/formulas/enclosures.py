"""What a formula does between its samples, by ball arithmetic on whole stretches of steps."""

import heapq
import math
import sys
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from spectral.formulas.expression import Arithmetic, Expression
from spectral.formulas.profiles import T
from spectral.formulas.tables import ball_arithmetic
from spectral.formulas.tracing import Undecided

BITS = 192
"""Enough to tell apart the steps of a run of 2^64, with a float's digits to spare."""
_GROWTH_OFF_THE_AXIS = 1e30
"""Generous, as balls overestimate. A spike that samples could miss would grow far more."""
_SHARP, _NEAR = 1e-14, 1e-6
"""How near to the true extremes the search aims, and how near it must get, relative to them."""
_MOST_SPLITS = 3_000


def enclosure(formula: Expression, first: int, last: int) -> Any:
    """A ball that holds its values on these steps."""
    from spectral.arithmetic import balls

    with balls.precision(BITS):
        return formula.evaluate({T: balls.ball(first).union(balls.ball(last))}, ball_arithmetic())


@lru_cache(maxsize=1024)
def extremes(formula: Expression, steps: int) -> tuple[int, ...]:
    """The steps at which it is least and greatest, or else one at which it is not finite.

    It is branch and bound: the stretch that may reach furthest past the known values is halved.
    """
    slope, values = formula.derivative(T), dict[int, float]()
    waiting: list[tuple[float, int, int, float, float]] = []
    least, greatest = math.inf, -math.inf

    def excess(low: float, high: float) -> float:
        return max(least - low, high - greatest) / (max(-least, greatest) or 1)

    edges = [0, steps - 1]
    for _ in range(_MOST_SPLITS):
        for t in edges:
            if t not in values:
                values[t] = float(enclosure(formula, t, t))
            if not math.isfinite(values[t]):
                return (t,)
            least, greatest = min(least, values[t]), max(greatest, values[t])
        for first, last in pairwise(edges):
            rise = enclosure(slope, first, last)
            if last - first > 1 and not (rise > 0 or rise < 0):
                sag = float(rise.abs_upper()) * (last - first) / 2
                ends, whole = (values[first], values[last]), enclosure(formula, first, last)
                low = np.nanmax([-math.inf, float(whole.lower()), min(ends) - sag])
                high = np.nanmin([math.inf, float(whole.upper()), max(ends) + sag])
                heapq.heappush(waiting, (-excess(low, high), first, last, low, high))
        while waiting and excess(*waiting[0][3:]) <= _SHARP:
            heapq.heappop(waiting)
        if not waiting:
            break
        _, first, last, _, _ = heapq.heappop(waiting)
        edges = [first, (first + last) // 2, last]
    if any(excess(low, high) > _NEAR for *_, low, high in waiting):
        raise Undecided
    return min(values, key=values.__getitem__), max(values, key=values.__getitem__)


@lru_cache(maxsize=4096)
def has_no_narrow_feature(formula: Expression, first: int, last: int) -> bool:
    """Whether it is analytic, and of moderate size, in a box around these steps.

    Then a polynomial of low degree is near it, and samples cannot miss a spike.
    """
    from flint import acb, arb

    from spectral.arithmetic import balls

    def guarded(name: str) -> Callable[..., Any]:
        def apply(base: Any, *others: Any) -> Any:
            whole = name == "power" and others[0].is_exact() and others[0].real.is_integer()
            if name in ("sqrt", "log", "log1p", "power") and not whole:
                base = base if base.real + (name == "log1p") > 0 else acb(math.nan)
            return getattr(np, name)(base, *others)

        return apply

    with balls.precision(BITS):
        complex_ = Arithmetic(lambda x: acb(balls.ball(x)), acb.pi, guarded)
        middle, half = arb(first + last) / 2, (last - first) / 2
        box = acb(middle + arb(0, 1.25 * half), arb(0, half / 2))
        real = (formula.evaluate({T: arb(t)}, ball_arithmetic()) for t in (first, middle, last))
        largest = max(x.abs_upper() for x in real)
        bound = formula.evaluate({T: box}, complex_).abs_upper()
        return bool(bound <= _GROWTH_OFF_THE_AXIS * largest or bound < sys.float_info.min)
