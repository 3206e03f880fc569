"""Proving or refuting an inequality on ranges, by cutting them into boxes."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import sympy

from spectral import checks
from spectral.errors import SpectralError
from spectral.theory.exact import Expr, Symbol, exact
from spectral.theory.intervals import FUNCTIONS, Box, Singular, at_point, enclose, samples, simplest
from spectral.theory.ranges import Region, region_of
from spectral.theory.signs import OutOfTime, factors, holds, is_polynomial

_MOST_CUTS = 400
_HYPERBOLIC = (sympy.sinh, sympy.cosh, sympy.tanh)


@dataclass(frozen=True, repr=False)
class Decision:
    """Whether an inequality holds. As a truth value, it is true only if that was proved.

    Attributes:
        verdict: "proved", "refuted" or "undecided".
        witness: If refuted, exact sympy values by name at which the inequality fails.
        reason: If undecided, why.
        boxes: How many pieces of the ranges were examined.
    """

    verdict: str
    witness: dict[str, Expr] | None = None
    reason: str = ""
    boxes: int = 0

    def __bool__(self) -> bool:
        return self.verdict == "proved"

    def __repr__(self) -> str:
        if self.witness:
            return f"refuted at {', '.join(f'{k} = {v}' for k, v in self.witness.items())}"
        return f"{self.verdict}: {self.reason}" if self.reason else self.verdict


class _Goal(NamedTuple):
    """formula ≥ 0, or > 0."""

    formula: Expr
    strict: bool


def decide(inequality: Expr, /, *, seconds: float = 10, **ranges: object) -> Decision:
    """Prove an inequality for all values in some ranges, or find exact values at which it fails.

    "proved" includes that both sides are real and finite throughout. A float of up to 15 digits
    counts as that decimal, so 0.1 is 1/10.

    Args:
        inequality: A sympy relation, or several joined by `&`. It may use arithmetic, powers, exp,
            log, sin, cos, the hyperbolic functions, Abs, Min and Max.
        seconds: About how long to search before the answer is "undecided".
        **ranges: For each symbol by name, a closed (low, high) or a `sympy.Interval`. An end may be
            infinite, or a formula in the symbols before it.

    Returns:
        A `Decision` with the `verdict`, and a `witness` if it is "refuted".

    >>> x = sympy.Symbol("x")
    >>> decide(1 - x <= sympy.exp(-x), x=(0, 1))
    proved
    >>> decide(x * (1 - x) <= 0.2, x=(0, 1))
    refuted at x = 1/2
    """
    budget = checks.real("seconds", seconds, low=0)
    claims = _claims(inequality)
    region = region_of(inequality.free_symbols, ranges)
    search = _BoxSearch(region)
    # Each part has a share of what is left, so that a hard one cannot hide a false one.
    deadline, reasons = time.monotonic() + budget, []
    for name, width in region.widths.items():
        if not search.proves(width, False, deadline):
            raise SpectralError(f"The ends of {name}'s range could not be shown to be in order.")
    for index, (greater, less, strict) in enumerate(claims):
        until = time.monotonic() + (deadline - time.monotonic()) / (len(claims) - index)
        result = search.decided(greater, less, strict, until)
        if result.verdict == "refuted":
            return result
        reasons += [result.reason] * (not result)
    if reasons:
        return Decision("undecided", None, reasons[0], search.boxes)
    return Decision("proved", boxes=search.boxes)


def _claims(inequality: Expr) -> list[tuple[Expr, Expr, bool]]:
    """The greater side, the lesser, and whether they must differ."""
    if inequality is sympy.true or inequality is sympy.false:  # sympy has decided it by itself
        return [(sympy.S.Zero, sympy.S.Zero, inequality is sympy.false)]
    if isinstance(inequality, sympy.And):
        return [claim for part in inequality.args for claim in _claims(part)]
    if isinstance(inequality, sympy.Eq):
        left, right = map(_supported, inequality.args)
        return [(left, right, False), (right, left, False)]
    if isinstance(inequality, sympy.Ge | sympy.Gt | sympy.Le | sympy.Lt):
        strict = isinstance(inequality, sympy.Gt | sympy.Lt)
        return [(_supported(inequality.gts), _supported(inequality.lts), strict)]
    raise SpectralError(
        "decide takes a sympy relation with <, <=, > or >=, or sympy.Eq, such as x**2 <= x for "
        f'x = sympy.Symbol("x"), not {type(inequality).__name__} {inequality!r:.40}.'
    )


def _supported(side: Expr) -> Expr:
    formula = exact("each side", side).rewrite(_HYPERBOLIC, sympy.exp)
    for part in sympy.preorder_traversal(formula):
        plain = part.is_Symbol or part.is_Rational or part.is_Add or part.is_Mul or part.is_Pow
        if not (plain or part.func in FUNCTIONS or part in (sympy.E, sympy.pi)):
            raise SpectralError(
                f"decide cannot bound {part}. Write it with arithmetic, powers, "
                f"{', '.join(function.__name__ for function in FUNCTIONS)}, of symbols made "
                "with real=True."
            )
    return formula


class _BoxSearch:
    def __init__(self, region: Region) -> None:
        self.region, self.boxes = region, 0

    def decided(self, greater: Expr, less: Expr, strict: bool, deadline: float) -> Decision:
        region, halfway = self.region, (time.monotonic() + deadline) / 2
        doubtful = self._undefined(greater, halfway) or self._undefined(less, halfway)
        # Sides that are kept apart keep each other's poles.
        sides = sympy.Add(region.inside(greater), -region.inside(less), evaluate=False)
        goal = _Goal(sympy.Add(*sides.args), strict)
        reason = doubtful and (
            f"{doubtful[0]} may have no real value somewhere. Narrow the ranges, or leave out an "
            "end with sympy.Interval.open."
        )
        witness = None if doubtful else self._algebraic_zero(goal)
        try:
            for box in () if witness else self._open_boxes(goal, deadline):
                if (witness := self._witness(goal, sides, box)) is not None:
                    break
        except OutOfTime:
            reason = reason or (
                f"the budget ran out after {self.boxes:,} boxes. Give more seconds, or narrow the "
                "ranges away from where the sides meet."
            )
        if witness is not None:
            return Decision("refuted", witness, boxes=self.boxes)
        return Decision("undecided", None, reason) if reason else Decision("proved")

    def proves(self, formula: Expr, strict: bool, deadline: float) -> bool:
        goal = _Goal(formula, strict)
        try:
            boxes = self._open_boxes(goal, deadline)
            return not any(_fails(goal, formula, x) for box in boxes for x in samples(box))
        except OutOfTime:
            return False

    def _undefined(self, side: Expr, deadline: float) -> list[Expr]:
        """The innermost part that is not shown to be real and finite throughout, if any."""
        for part in sympy.postorder_traversal(side):
            if not (part.is_Pow or part.func is sympy.log):
                continue
            base = self.region.inside(part.args[0])
            exponent = self.region.inside(part.exp) if part.is_Pow else None
            if exponent is None:
                defined = self.proves(base, True, deadline)
            elif exponent.is_Integer:
                defined = exponent >= 0 or any(
                    self.proves(x, True, deadline) for x in (base, -base)
                )
            else:
                defined = self.proves(base, enclose(exponent, self.region.box)[0] <= 0, deadline)
            if not defined:
                return [part]
        return []

    def _open_boxes(self, goal: _Goal, deadline: float) -> Iterator[Box]:
        """Each box without a certificate, before it is cut in two. Running out of them is proof."""
        axes = [x for x in self.region.box if x in goal.formula.free_symbols]
        order = {1: 8, 2: 3}.get(len(axes), 1)
        waiting = deque([(self.region.box, 0)])
        while waiting:
            box, cuts = waiting.popleft()
            self.boxes += 1
            if holds(goal.formula, box, goal.strict, min(order, 1 + cuts // 2), deadline):
                continue
            yield box
            if not axes or cuts > _MOST_CUTS * len(axes):
                raise OutOfTime
            turn, axis = divmod(cuts, len(axes))
            span = box[x := axes[axis]]
            # Sides tend to touch at simple numbers, and a certificate needs those on a face.
            cut = span.middle if turn % 2 else simplest(span.low, span.high)
            halves = (
                span._replace(high=cut, high_open=False),
                span._replace(low=cut, low_open=False),
            )
            waiting += [(box | {x: half}, cuts + 1) for half in halves]

    def _witness(self, goal: _Goal, sides: Expr, box: Box) -> dict[str, Expr] | None:
        found = (self.region.witness(x) for x in samples(box) if _fails(goal, sides, x))
        return next((x for x in found if x is not None), None)

    def _algebraic_zero(self, goal: _Goal) -> dict[str, Expr] | None:
        """A strict inequality may fail only at a number such as √2, which no cut reaches."""
        if not goal.strict or len(self.region.box) != 1:
            return None
        ((x, span),) = self.region.box.items()
        for factor, power in factors(goal.formula)[1]:
            if power % 2 == 0 and is_polynomial(factor):
                for root in sympy.real_roots(factor):
                    if span.low < root < span.high:
                        return self.region.witness({x: root})
        return None


def _fails(goal: _Goal, sides: Expr, point: dict[Symbol, Fraction]) -> bool:
    try:
        low, high = at_point(sides, point)
    except Singular:
        return False
    if not goal.strict or low > 0 or high <= 0:
        return bool(high <= 0 if goal.strict else high < 0)
    return bool(goal.formula.xreplace({x: sympy.Rational(v) for x, v in point.items()}) == 0)
