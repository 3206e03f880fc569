"""Formulas in floats, where a quantity of each mode is an array."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from spectral.arrays import Floats
from spectral.paper.claims.facts import Fact, Total
from spectral.paper.claims.notation import LAMBDA
from spectral.theory.exact import Expr

Values = Mapping[Expr, float | Floats]

ROUNDING = 1e-9
"""How far, as a share, two sides may miss a relation. Limits and exact risks arrive rounded."""

_FOLDS: dict[Expr, Callable[[Any, Any], Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Pow: np.power,
    sympy.Min: np.minimum,
    sympy.And: np.logical_and,
    sympy.Or: np.logical_or,
    sympy.Implies: lambda condition, formula: ~condition | formula,
    sympy.Le: lambda low, high: low <= high + ROUNDING * abs(high),
    sympy.Ge: lambda high, low: low <= high + ROUNDING * abs(high),
    sympy.Lt: lambda low, high: low < high * (1 - ROUNDING * np.sign(high)),
    sympy.Gt: lambda high, low: low < high * (1 - ROUNDING * np.sign(high)),
    sympy.Eq: lambda left, right: abs(left - right) <= ROUNDING * abs(right),
}
_FUNCTIONS = {sympy.exp: np.exp, sympy.log: np.log}


def has_value(formula: Expr, values: Values) -> bool:
    return formula.free_symbols <= values.keys() and not formula.atoms(AppliedUndef)


def value_of(formula: Expr, values: Values) -> Any:
    """A number or a truth value, or an array with one for each mode."""
    with np.errstate(all="ignore"):  # in a branch that is not taken
        return _value(sympy.sympify(formula, strict=True), values)


def is_true(fact: Fact, values: Values) -> bool:
    """In every mode that meets its conditions."""
    met = reduce(np.logical_and, (value_of(x, values) for x in fact.conditions), np.True_)
    return all(np.all(~met | value_of(formula, values)) for formula in fact.formulas)


def _value(part: Expr, values: Values) -> Any:
    if part.is_Symbol:
        return np.asarray(values[part], float)
    if part.is_Atom:
        return np.float64(part) if part.is_number else np.bool_(bool(part))
    if part.func is Total:
        return np.sum(_value(part.args[0], values) * np.ones_like(values[LAMBDA]))
    if part.func is sympy.Piecewise:
        chosen = np.asarray(np.nan)
        for value, test in reversed(part.args):
            chosen = np.where(_value(test, values), _value(value, values), chosen)
        return chosen
    inner = [_value(x, values) for x in part.args]
    return (
        _FUNCTIONS[part.func](*inner)
        if part.func in _FUNCTIONS
        else reduce(_FOLDS[part.func], inner)
    )
