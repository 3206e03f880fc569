"""The ranges of an inequality's symbols, as a box with rational ends."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

import sympy

from spectral.errors import SpectralError
from spectral.theory.exact import Expr, Symbol, exact, fraction
from spectral.theory.intervals import Extent, Singular, enclose


class Region(NamedTuple):
    box: dict[Symbol, Extent]
    values: dict[str, Expr]
    """Each of the caller's symbols, by name, in terms of the box's."""
    widths: dict[str, Expr]
    """Of the ranges whose ends are formulas. They are yet to be shown in order."""
    symbols: list[Symbol]

    def inside(self, formula: Expr) -> Expr:
        return formula.xreplace({x: self.values[x.name] for x in formula.free_symbols})

    def witness(self, point: Mapping[Symbol, Fraction | Expr]) -> dict[str, Expr] | None:
        """The caller's values at a point, unless a symbol was declared not to take its one."""
        numbers = {x: sympy.sympify(value, strict=True) for x, value in point.items()}
        values = {name: value.xreplace(numbers) for name, value in self.values.items()}
        allowed = all(sympy.check_assumptions(values[x.name], x) for x in self.symbols)
        open_names = {x.name for x, span in self.box.items() if len(span.closed_ends) < 2}
        empty = (self.widths[x].xreplace(numbers) == 0 for x in open_names & set(self.widths))
        return values if allowed and not any(empty) else None


def region_of(symbols: Iterable[Symbol], ranges: Mapping[str, object]) -> Region:
    region = Region({}, {}, {}, list(symbols))
    names = [x.name for x in region.symbols]
    if len(set(names)) < len(names):
        raise SpectralError("Two different symbols have one name. Make each symbol once.")
    if missing := sorted(set(names) - set(ranges)):
        raise SpectralError(f"Give a range for {', '.join(missing)}, as in {missing[0]}=(0, 1).")
    for name, given in ranges.items():
        _add(region, name, given)
    for x in region.symbols:
        _check_declared_sign(region, x)
    return region


def _add(region: Region, name: str, given: object) -> None:
    if isinstance(given, sympy.Interval):
        low, high, low_open, high_open = given.args
    elif isinstance(given, tuple | list) and len(given) == 2:
        low, high, low_open, high_open = given[0], given[1], False, False
    else:
        raise SpectralError(
            f"The range of {name} is (low, high) or a sympy.Interval, not {given!r:.40}."
        )
    low, high = _end(region, name, low, -1), _end(region, name, high, 1)
    low_open, high_open = bool(low_open) or low is None, bool(high_open) or high is None
    x = value = sympy.Dummy(name, real=True)
    if all(end is None or end.is_Rational for end in (low, high)):
        ends = (
            -math.inf if low is None else fraction(low),
            math.inf if high is None else fraction(high),
        )
        if ends[0] > ends[1]:
            raise SpectralError(f"The range of {name} is empty: {low} is above {high}.")
        if ends[0] == ends[1]:
            region.values[name] = low
            return
    elif low is None:
        value, ends = high + x, (-math.inf, Fraction(0))
    elif high is None:
        value, ends = low + x, (Fraction(0), math.inf)
    else:
        value, ends = low + (high - low) * x, (Fraction(0), Fraction(1))
        region.widths[name] = high - low
    region.box[x], region.values[name] = Extent(*ends, low_open, high_open), value


def _end(region: Region, name: str, value: object, side: int) -> Expr | None:
    if isinstance(value, float | sympy.Expr) and value in (side * math.inf, side * sympy.oo):
        return None
    end = exact(f"an end of the range of {name}", value)
    if later := sorted({x.name for x in end.free_symbols} - set(region.values)):
        raise SpectralError(f"The range of {name} uses {later[0]}. Give that one's range first.")
    return region.inside(end)


def _check_declared_sign(region: Region, x: Symbol) -> None:
    """sympy has already simplified by it, so the range must agree."""
    if not (x.is_nonnegative or x.is_nonpositive):
        return
    value = region.values[x.name]
    try:
        low, high = enclose(value, region.box)
    except Singular:
        return
    plain = value.is_Symbol or value.is_Rational
    if plain and ((x.is_nonnegative and low < 0) or (x.is_nonpositive and high > 0)):
        raise SpectralError(
            f"{x} was declared with a sign that its range does not keep. Narrow the range, or "
            f'use sympy.Symbol("{x}", real=True).'
        )
    if value.is_Symbol and x.is_nonzero:
        span = region.box[value]
        region.box[value] = span._replace(
            low_open=span.low_open or not low, high_open=span.high_open or not high
        )
