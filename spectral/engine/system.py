"""One mode's linear system: the method's states, an average, the epoch's memory and the optimum.

The states are errors, measured from the optimum w*. A step is z' = z + E·z + g·noise, with
E = P + λ·g·qᵀ. Weight decay pulls toward zero instead, so w* is then a last, constant state.

In a shuffled epoch the rows' noises add up to zero. The mean noise of the rows that are still
unused is then a state: it is part of each step's noise, and the fresh rest pushes it the other way.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from spectral.arrays import Floats
from spectral.engine.linear_form import LR, LinearForm, Vector
from spectral.formulas.expression import ONE, ZERO, Expression, dot, symbol

SHARE, EMA, COUNTED = "the batch's share", "the moving average", "in the average"
"""Symbols: 1/batch size, the decay of a moving average, and 1 for iterates that are summed."""
FRESH, RECOIL, ENDS = "the fresh share", "the unused rows' recoil", "the epoch ends"
"""Symbols of shuffled epochs, as `Epochs` defines them."""

_UNIT_BITS = 32
_MOST_UNIT_BITS = 992
"""The reciprocal of a smaller unit is past the float range."""


class Characteristic(NamedTuple):
    """det(μ·I − I − E) = free + λ·fed, in w = (μ − 1)/(μ + 1) and from the highest power down.

    In w the unit circle is the imaginary axis, and small damping is a small coefficient.
    """

    free: Vector
    fed: Vector
    passed: Vector
    """fed/(1 − w), the numerator of the gain from noise to the gradient's point."""


@dataclass(frozen=True)
class System:
    form: LinearForm
    average: str | None
    """EMA, COUNTED or None."""
    unit: Fraction
    """Eigenvalues are multiplied by this, and g divided, so that neither's square overflows."""
    absolute: bool = False
    """Measure the states from zero instead, which keeps the digits of a mode that barely moves."""
    shuffled: bool = False

    @cached_property
    def own_states(self) -> int:
        return len(self.form.push)

    @cached_property
    def noisy_states(self) -> int:
        return self.own_states + (self.average is not None) + self.shuffled

    @cached_property
    def pulled(self) -> bool:
        """Whether the optimum is a state: if not, states of zero stay zero."""
        moves = any(row[0] for row in self.form.change) or self.form.query[0] != ONE
        return moves or self.absolute

    @cached_property
    def size(self) -> int:
        return self.noisy_states + self.pulled

    @cached_property
    def general(self) -> Vector:
        """The entries of a table [size + 3, size]: the rows of P, then g, q and the share.

        After the share comes the push on each later state that noise gives and a gradient does not.
        """
        (change, push, query), size = self.form, self.size

        def extended(row: Vector, pull: Expression) -> list[Expression]:
            return [*row, *[ZERO] * (self.noisy_states - self.own_states), *[pull] * self.pulled]

        origin = int(not self.absolute)
        rows, pushes = [extended(row, origin * row[0]) for row in change], list(push)
        if self.average:
            weight = 1 - symbol(EMA) if self.average == EMA else symbol(COUNTED)
            rows.append([weight * (x + int(place == 0)) for place, x in enumerate(rows[0])])
            rows[-1][self.own_states] = -weight if self.average == EMA else ZERO
            pushes.append(weight * push[0])
        noise = [symbol(FRESH if self.shuffled else SHARE), *[ZERO] * (size - 1)]
        if self.shuffled:
            unused = len(rows)
            rows.append([ZERO] * size)
            for row, entry in zip(rows, [*pushes, -symbol(ENDS)], strict=True):
                row[unused] = entry
            pushes.append(ZERO)
            noise[unused] = -symbol(RECOIL)
        rows += [[ZERO] * size] * self.pulled
        rows += [pushes + [ZERO] * self.pulled, extended(query, origin * query[0] - 1)]
        return (*(x for row in rows for x in row), *noise)

    @cached_property
    def two_by_two(self) -> Vector | None:
        """(a, e, c, d, δ, look-ahead, share) of `stages.algebra`, for a system that fits it."""
        if self.average or self.pulled or self.shuffled or self.size > 2:
            return None
        change, push, query = self.form
        if self.size == 1:  # a buffer that nothing reads
            change, push, query = ((ZERO, ZERO), (ZERO, -ONE)), (*push, ZERO), (*query, ZERO)
        a, e, c, delta = -push[0], -change[0][1], push[1], -change[1][1]
        return a, e, c, a * delta + e * c, delta, query[1], symbol(SHARE)

    @cached_property
    def characteristic(self) -> Characteristic:
        """By Faddeev and LeVerrier, whose adjugate also gives the part that λ multiplies."""
        (change, push, query), size = self.form, self.own_states
        adjugate = [[ONE if i == j else ZERO for j in range(size)] for i in range(size)]
        free, fed = [ONE], [ZERO]
        for order in range(1, size + 1):
            fed.append(-dot(query, (dot(row, push) for row in adjugate)))
            columns = list(zip(*adjugate, strict=True))
            adjugate = [[dot(row, column) for column in columns] for row in change]
            free.append(-sum((adjugate[i][i] for i in range(size)), ZERO) / order)
            for i in range(size):
                adjugate[i][i] += free[-1]
        return Characteristic(_in_w(free), _in_w(fed), _in_w(fed[1:]))

    def starts(self, errors: Any, optima: Any) -> list[Any]:
        """The mean state at step 0, from the iterate's error and the optimum."""
        rest = [0 * errors] * (self.own_states - 1)
        average = {None: [], EMA: [errors], COUNTED: [0 * errors]}[self.average]
        return [errors, *rest, *average, *[0 * errors] * self.shuffled, *[optima] * self.pulled]


class Coefficients(NamedTuple):
    """Rows of the general table, taken apart. Each field starts with the axis of the rows."""

    change: Floats
    push: Floats
    query: Floats
    share: Floats

    @classmethod
    def of(cls, table: Any) -> "Coefficients":
        return cls(table[:, :-3], table[:, -3], table[:, -2], table[:, -1, 0])


def system_of(form: LinearForm, average: str | None, lr: float) -> System:
    """`lr` is the size of the run's rates."""
    return _scaled(form, average, _power_near(lr))


@lru_cache(maxsize=64)
def _scaled(form: LinearForm, average: str | None, unit: Fraction) -> System:
    """Each state is in units that make its push about as large as the iterate's."""

    def magnitude(push: Expression) -> Fraction:
        sizes = (
            abs(factor) * unit ** monomial.count(LR) for monomial, factor in push.terms.items()
        )
        return max(sizes, default=unit) / unit

    scales = [Fraction(1)] + [_power_near(magnitude(x)) if unit != 1 else 1 for x in form.push[1:]]
    change = (
        tuple(x * Fraction(b, a) for x, b in zip(row, scales, strict=True))
        for row, a in zip(form.change, scales, strict=True)
    )
    push = (x / (unit * scale) for x, scale in zip(form.push, scales, strict=True))
    query = (x * scale for x, scale in zip(form.query, scales, strict=True))
    return System(LinearForm(tuple(change), tuple(push), tuple(query)), average, unit)


def _power_near(size: float | Fraction) -> Fraction:
    """Coarse, so that it is 1 for any ordinary size."""
    numerator, denominator = (size or 1).as_integer_ratio()
    bits = _UNIT_BITS * int((numerator.bit_length() - denominator.bit_length()) / _UNIT_BITS)
    return Fraction(2) ** max(bits, -_MOST_UNIT_BITS) if bits else Fraction(1)


def _in_w(coefficients: list[Expression]) -> Vector:
    """(1 − w)^n·p(2w/(1 − w)), for a polynomial p in μ − 1."""
    degree = len(coefficients) - 1
    result = [ZERO] * (degree + 1)
    for k, x in enumerate(coefficients):
        for j in range(k + 1):
            result[k - j] += x * (2 ** (degree - k) * math.comb(k, j) * (-1) ** j)
    return tuple(result)
