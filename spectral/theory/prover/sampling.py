"""Formulas in floats, at points of a region. This steers the search, and proves nothing."""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import sympy
from scipy.special import expit

from spectral.arrays import Array, Floats
from spectral.theory.elementary import Exp, Log, Power, is_root, linear, variables
from spectral.theory.exact import Expr, Symbol
from spectral.theory.prover.goals import Goal, Region

_POINTS = 1000
REACH = 30.0
"""How far the coordinates go. Each is the logarithm of a distance from an end."""
_ROUNDING, _UNDERFLOW = 2.0**-50, 1e-300
_FUNCTIONS: dict[Expr, Callable[..., Floats]] = {
    Exp: np.exp,
    Log: np.log,
    Power: np.power,
    sympy.Pow: np.power,
    sympy.Abs: np.abs,
    sympy.sin: np.sin,
    sympy.cos: np.cos,
    sympy.Min: lambda *x: reduce(np.minimum, x),
    sympy.Max: lambda *x: reduce(np.maximum, x),
}


class Rounded(NamedTuple):
    value: Floats
    error: Floats


class Points:
    """Some values of each variable."""

    def __init__(self, values: Mapping[Symbol, Floats], count: int) -> None:
        self.values, self.count = values, count
        self._known: dict[Expr, Rounded] = {}

    def signs(self, formula: Expr) -> Array:
        """At each point 1 or −1, or 0 if rounding hides the sign or there is no value."""
        value, error = self.evaluate(formula)
        return np.where(np.abs(value) > error, np.sign(value), 0)

    def sign(self, formula: Expr) -> int:
        """The only one that is seen, or else 0."""
        signs = self.signs(formula)
        return int((signs > 0).any()) - int((signs < 0).any())

    def changes_sign(self, formula: Expr) -> bool:
        return bool(self.signs(formula).any()) and not self.sign(formula)

    def inside(self, region: Region) -> Array:
        kept = np.ones(self.count, dtype=bool)
        for formula, strict in region.constraints:
            value, error = self.evaluate(formula)
            kept &= value > error if strict else value >= 0
        return kept

    def evaluate(self, part: Expr) -> Rounded:
        if part not in self._known:
            with np.errstate(all="ignore"):
                self._known[part] = self._from_arguments(part)
        return self._known[part]

    def _from_arguments(self, part: Expr) -> Rounded:
        if part.is_Symbol:
            return Rounded(self.values[part], np.zeros(self.count))
        if part.is_Atom or is_root(part):
            value = np.full(self.count, float(part) if part.is_real else np.nan)
            return Rounded(value, _ROUNDING * np.abs(value) * (not part.is_Integer))
        inner = [self.evaluate(x) for x in part.args]
        values = [x.value for x in inner]
        if part.is_Add:
            error = reduce(operator.add, (x.error + _ROUNDING * np.abs(x.value) for x in inner))
            return Rounded(reduce(operator.add, values), error)
        function = _product if part.is_Mul else _FUNCTIONS.get(part.func, lambda x, *_: x * np.nan)
        value = function(*values)
        error = _ROUNDING * np.abs(value) + _UNDERFLOW
        for i, x in enumerate(inner):
            if x.error.any():
                for moved in x.value - 2 * x.error, x.value + 2 * x.error:
                    error += np.abs(function(*values[:i], moved, *values[i + 1 :]) - value)
        return Rounded(value, error)


def _product(*values: Floats) -> Floats:
    return reduce(operator.mul, values)


def placed(region: Region, names: list[Symbol], coordinates: Floats) -> Points:
    """Each variable between the bounds that the earlier ones set. Some points may lie outside."""
    values: dict[Symbol, Floats] = {}
    points = Points(values, coordinates.shape[1])
    for x, z in zip(names, coordinates, strict=True):
        low, high = np.full_like(z, -np.inf), np.full_like(z, np.inf)
        with np.errstate(all="ignore"):
            for a, b in _lines(region, x):
                rise, rest = points.evaluate(a).value, points.evaluate(b).value
                low = np.where(rise > 0, np.maximum(low, -rest / rise), low)
                high = np.where(rise < 0, np.minimum(high, -rest / rise), high)
            width = high - low
            between = np.where(z < 0, low + width * expit(z), high - width * expit(-z))
            value = np.select(
                [np.isfinite(width), np.isfinite(low), np.isfinite(high)],
                [between, low + np.exp(z), high - np.exp(z)],
                np.sinh(z),
            )
        values[x] = np.round(value) if x.is_integer else value
    return points


@lru_cache(maxsize=1024)
def _lines(region: Region, x: Symbol) -> list[tuple[Expr, Expr]]:
    last = (formula for formula, _ in region.constraints if variables(formula)[-1:] == [x])
    return [line for formula in last if (line := linear(formula, x))]


def sampled(goal: Goal) -> Points:
    """Points of its region, many of them near the ends or far out."""
    return _sampled(goal.region, tuple(goal.variables))


@lru_cache(maxsize=256)
def _sampled(region: Region, names: tuple[Symbol, ...]) -> Points:
    draws = 2 * np.random.default_rng(0).standard_t(2, (len(names), _POINTS))
    points = placed(region, list(names), np.clip(draws, -REACH, REACH))
    kept = points.inside(region)
    return Points({x: value[kept] for x, value in points.values.items()}, int(kept.sum()))


def looks_false(goal: Goal) -> bool:
    return bool((sampled(goal).signs(goal.formula) < 0).any())
