"""Polynomials with exact coefficients, in symbols and in calls of a few analytic functions.

They are just enough algebra for β + (1 − β) − 1 to be exactly zero, without loading sympy.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

FUNCTIONS = ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "sinh", "cosh")
"""Of one argument, by NumPy's names. There are also "square", "divide", "power" and "pi"."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple["Expression", ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.arguments))

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.name, self.arguments)  # without the hash, as for an expression

    def evaluate(self, values: dict[Any, Any], arithmetic: "Arithmetic") -> Any:
        function = arithmetic.function(self.name) if self.arguments else arithmetic.pi
        return function(*[x.evaluate(values, arithmetic) for x in self.arguments])

    def derivative(self, name: str) -> "Expression":
        slopes = [x.derivative(name) for x in self.arguments]
        if not any(slopes):
            return ZERO
        return dot(_PARTIALS[self.name](*self.arguments), slopes)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.arguments))})"


Atom = str | Call
Monomial = tuple[Atom, ...]
"""Its factors in a fixed order, each as often as it occurs."""


class Arithmetic(NamedTuple):
    """A number type, as `Expression.evaluate` needs it."""

    number: Callable[[Fraction], Any]
    pi: Callable[[], Any]
    function: Callable[[str], Callable[..., Any]] = lambda name: getattr(np, name)
    fixed: bool = False
    """Whether a fraction always becomes the same number. A ball depends on the precision."""


FLOATS = Arithmetic(np.float64, lambda: math.pi, fixed=True)


class Expression:
    def __init__(self, terms: Mapping[Monomial, Fraction]) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor}
        self._converted: dict[Arithmetic, list[tuple[Monomial, int, Any]]] = {}

    @cached_property
    def constant(self) -> Fraction | None:
        """Its value, if it is a rational number."""
        return None if any(self.terms) else self.terms.get((), Fraction(0))

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """Nested ones included."""
        outer = [atom for monomial in self.terms for atom in monomial if isinstance(atom, Call)]
        return (*outer, *(inner for call in outer for x in call.arguments for inner in x.calls))

    @cached_property
    def symbols(self) -> frozenset[str]:
        parts = (self, *(argument for call in self.calls for argument in call.arguments))
        atoms = (atom for part in parts for monomial in part.terms for atom in monomial)
        return frozenset(atom for atom in atoms if isinstance(atom, str))

    def evaluate(self, values: dict[Any, Any], arithmetic: Arithmetic = FLOATS) -> Any:
        """`values` has the symbols, and gains each call, so that it is computed once."""
        total = None
        for monomial, sign, factor in self._terms_in(arithmetic):
            term = None
            for atom in monomial:
                if isinstance(atom, Call) and atom not in values:
                    values[atom] = atom.evaluate(values, arithmetic)
                term = values[atom] if term is None else term * values[atom]
            if term is None:
                term = factor
            elif not sign:
                term = term * factor
            elif sign < 0:
                term = -term
            total = term if total is None else total + term
        return total

    def _terms_in(self, arithmetic: Arithmetic) -> list[tuple[Monomial, int, Any]]:
        """Each monomial with its factor: as a sign if it is ±1, and as a number of this type."""
        terms = self._converted.get(arithmetic) or [
            (monomial, int(factor) if factor in (1, -1) else 0, arithmetic.number(factor))
            for monomial, factor in self.terms.items() or [((), Fraction(0))]
        ]
        if arithmetic.fixed:
            self._converted[arithmetic] = terms
        return terms

    def substitute(self, values: Mapping[str, "Expression"]) -> "Expression":
        if self.symbols.isdisjoint(values):
            return self
        every = {name: symbol(name) for name in self.symbols} | dict(values)
        result: Expression = self.evaluate(every, _SYMBOLIC)
        return result

    def coefficient(self, name: str) -> "Expression":
        """What multiplies a symbol in which the expression is linear."""
        return Expression(
            {tuple(x for x in m if x != name): f for m, f in self.terms.items() if name in m}
        )

    def derivative(self, name: str) -> "Expression":
        total = ZERO
        for monomial, factor in self.terms.items():
            for place, atom in enumerate(monomial):
                inner = atom.derivative(name) if isinstance(atom, Call) else int(atom == name)
                total += Expression({monomial[:place] + monomial[place + 1 :]: factor}) * inner
        return total

    def __add__(self, other: Any) -> "Expression":
        terms = dict(self.terms)
        for monomial, factor in expression(other).terms.items():
            terms[monomial] = terms[monomial] + factor if monomial in terms else factor
        return Expression(terms)

    def __mul__(self, other: Any) -> "Expression":
        terms: dict[Monomial, Fraction] = {}
        for right, b in expression(other).terms.items():
            for left, a in self.terms.items():
                both = tuple(sorted(left + right, key=str)) if left and right else left + right
                terms[both] = terms[both] + a * b if both in terms else a * b
        return Expression(terms)

    def __neg__(self) -> "Expression":
        return Expression({monomial: -factor for monomial, factor in self.terms.items()})

    def __sub__(self, other: Any) -> "Expression":
        return self + -expression(other)

    def __rsub__(self, other: Any) -> "Expression":
        return expression(other) - self

    def __truediv__(self, other: Any) -> "Expression":
        divisor = expression(other)
        if divisor.constant is not None:
            return self * (1 / divisor.constant)
        # Dividing out the leading term turns t/(t + 3) into 1 − 3/(t + 3), whose gap is exact.
        leading = max(divisor.terms, key=len)
        whole = self.terms.get(leading, Fraction(0)) / divisor.terms[leading]
        return (self - divisor * whole) * call("divide", 1, divisor) + whole

    def __pow__(self, other: Any) -> "Expression":
        power = expression(other).constant
        if power is not None and power.denominator == 1 and abs(power) <= 1024:
            if self.constant is not None:
                return expression(self.constant**power)
            if power in (0, 1):
                return self if power else ONE
            if power > 0:  # by squares, which balls take of zero too, and never multiplied out
                half = self ** (power // 2)
                square = half * half if len(half.terms) == 1 and power < 4 else call("square", half)
                return square * self if power % 2 else square
        return call("power", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.terms,)  # a stored hash would be wrong in another process

    def __repr__(self) -> str:
        terms = ("*".join(map(str, (factor, *monomial))) for monomial, factor in self.terms.items())
        return " + ".join(sorted(terms)) or "0"


def expression(value: Any) -> Expression:
    """A float counts as the binary number that it is."""
    return value if isinstance(value, Expression) else Expression({(): Fraction(value)})


def symbol(name: str) -> Expression:
    return Expression({(name,): Fraction(1)})


def call(name: str, *arguments: Any) -> Expression:
    return Expression({(Call(name, tuple(map(expression, arguments))),): Fraction(1)})


def dot(left: Iterable[Expression], right: Iterable[Expression]) -> Expression:
    return sum((a * b for a, b in zip(left, right, strict=True) if a and b), ZERO)


ZERO, ONE, PI = expression(0), expression(1), call("pi")
_SYMBOLIC = Arithmetic(expression, lambda: PI, lambda name: lambda *x: call(name, *x))
_PARTIALS: dict[str, Callable[..., list[Expression]]] = {
    "sqrt": lambda x: [call("divide", 0.5, call("sqrt", x))],
    "exp": lambda x: [call("exp", x)],
    "expm1": lambda x: [call("exp", x)],
    "log": lambda x: [call("divide", 1, x)],
    "log1p": lambda x: [call("divide", 1, 1 + x)],
    "sin": lambda x: [call("cos", x)],
    "cos": lambda x: [-call("sin", x)],
    "tan": lambda x: [1 + call("square", call("tan", x))],
    "tanh": lambda x: [call("square", call("divide", 1, call("cosh", x)))],
    "sinh": lambda x: [call("cosh", x)],
    "cosh": lambda x: [call("sinh", x)],
    "square": lambda x: [2 * x],
    "divide": lambda x, y: [call("divide", 1, y), -x * call("square", call("divide", 1, y))],
    "power": lambda x, y: [y * call("power", x, y - 1), call("power", x, y) * call("log", x)],
}
"""Each function's derivatives in its arguments."""
