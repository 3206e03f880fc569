"""A caller's ranges and declarations, as a region and the goals that make it a sound one."""

import math
from collections.abc import Iterable, Iterator, Mapping

import sympy

from spectral.errors import SpectralError
from spectral.theory.elementary import from_sympy, substituted, to_sympy, variables
from spectral.theory.exact import Expr, Symbol, exact
from spectral.theory.prover.goals import LOWER, UPPER, Goal, Region, domain_of_power

_Ends = dict[int, tuple[Expr, bool]]
"""By side, each finite end and whether it is open."""


class Ranges:
    def __init__(self, symbols: Iterable[Symbol], given: Mapping[str, object]) -> None:
        ends = {name: _ends(name, each) for name, each in given.items()}
        used = (x for each in ends.values() for end, _ in each.values() for x in end.free_symbols)
        self._declared = _by_name({*symbols, *used})
        if missing := sorted({x.name for x in symbols} - set(given)):
            raise SpectralError(
                f"Give a range for {', '.join(missing)}, as in {missing[0]}=(0, 1)."
            )
        self.region = Region()
        self.values: dict[str, Expr] = {}
        """Each of the caller's symbols, by name, in terms of the region's variables."""
        self.conditions: dict[Goal, str] = {}
        """What has to hold, and what is wrong if it does not."""
        for name, each in ends.items():
            self._add(name, each)

    def translated(self, formula: Expr) -> Expr:
        return from_sympy(formula, self.values)

    def domain(self, formula: Expr) -> Iterator[tuple[Goal, Expr]]:
        """The goals that give each part a value. They are read before anything can cancel."""
        for part in sympy.postorder_traversal(formula):
            if part.is_Pow:
                base, exponent = map(self.translated, part.args)
                goals = domain_of_power(base, exponent, self.region)
                yield from ((goal.of(goal.formula), part) for goal in goals)
            elif part.func is sympy.log:
                yield Goal(self.translated(part.args[0]), True, self.region), part

    def named(self, point: Mapping[Symbol, Expr]) -> dict[str, Expr]:
        """The caller's values at a point, as far as it gives them or they are free."""
        free = set(variables(*self.values.values())) - set(self.region.variables)
        point = dict.fromkeys(free, sympy.S.Zero) | dict(point)
        values = {name: x for name, x in self.values.items() if x.free_symbols <= set(point)}
        return {name: to_sympy(substituted(x, point)) for name, x in values.items()}

    def allows(self, point: Mapping[Symbol, Expr]) -> bool:
        """Whether each value is all that its symbol was declared to be, such as a prime."""
        return all(
            getattr(value, f"is_{fact}") is truth
            for name, value in self.named(point).items()
            if name in self._declared
            for fact, truth in self._declared[name].assumptions0.items()
            if fact in ("integer", "rational", "algebraic", "prime", "composite")
        )

    def _add(self, name: str, given: _Ends) -> None:
        symbol = self._declared.get(name, sympy.Symbol(name))
        if symbol.is_real is False:
            raise SpectralError(f"{name} was declared not to be real, but its range is.")
        ends = {side: self._end(name, end) for side, (end, _) in given.items()}
        if len(ends) == 2:
            wrong = f"The range of {name} is empty, as its ends are not in order"
            self._require(ends[UPPER] - ends[LOWER], wrong)
        x = sympy.Dummy(name, integer=True) if symbol.is_integer else sympy.Dummy(name, real=True)
        value = self.values[name] = 2 * x + int(symbol.is_odd) if symbol.is_odd is not None else x
        for side, end in ends.items():
            self.region = self.region.where(side * (value - end), strict=given[side][1])
        # sympy has already simplified by a declared sign, so the range must agree with it.
        signs = [1] * bool(symbol.is_nonnegative) + [-1] * bool(symbol.is_nonpositive)
        for sign in signs:
            self._require(sign * value, f"{name} was declared with a sign that its range breaks")
        if symbol.is_zero is False:
            self.region = self.region.where(signs[0] * value if signs else value**2, strict=True)

    def _end(self, name: str, end: Expr) -> Expr:
        if later := sorted({x.name for x in end.free_symbols} - set(self.values)):
            raise SpectralError(
                f"The range of {name} uses {later[0]}. Give that one's range first."
            )
        for goal, part in self.domain(end):
            self.conditions[goal] = f"The range of {name} ends at {part}, which has no real value"
        if (result := self.translated(end)) is sympy.nan:
            raise SpectralError(f"The range of {name} ends at {end}, which has no real value.")
        return result

    def _require(self, formula: Expr, wrong: str) -> None:
        self.conditions[Goal(formula, False, self.region)] = wrong


def _by_name(symbols: set[Symbol]) -> dict[str, Symbol]:
    named = {x.name: x for x in symbols}
    if len(named) < len(symbols):
        raise SpectralError("Two different symbols have one name. Make each symbol once.")
    return named


def _ends(name: str, given: object) -> _Ends:
    if isinstance(given, sympy.Interval):
        low, high, low_open, high_open = given.args
    elif isinstance(given, tuple | list) and len(given) == 2:
        low, high, low_open, high_open = given[0], given[1], False, False
    else:
        raise SpectralError(
            f"The range of {name} is (low, high) or a sympy.Interval, not {given!r:.40}."
        )
    return {
        side: (exact(f"an end of the range of {name}", end), bool(is_open))
        for side, end, is_open in ((LOWER, low, low_open), (UPPER, high, high_open))
        if not (isinstance(end, float | sympy.Expr) and end in (-side * math.inf, -side * sympy.oo))
    }
