"""Proving or refuting an inequality on ranges."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import sympy

from spectral import checks
from spectral.errors import SpectralError
from spectral.theory.exact import Expr, exact
from spectral.theory.prover.goals import Goal, Point, Region
from spectral.theory.prover.sampling import looks_false
from spectral.theory.prover.search import Search, seconds_at
from spectral.theory.prover.signs import OutOfTime
from spectral.theory.prover.subdivision import MOST_CUTS
from spectral.theory.prover.witnesses import corners, extremes, fails_at, lowest
from spectral.theory.ranges import Ranges

_LEAST_ROUNDS = 4
"""Of the search for a witness, once no proof is to be had."""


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
            return f"refuted{_at(self.witness)}"
        return f"{self.verdict}: {self.reason}" if self.reason else self.verdict


def decide(inequality: Expr, /, *, seconds: float = 10, **ranges: object) -> Decision:
    """Prove an inequality for all values in some ranges, or find exact values at which it fails.

    "proved" includes that both sides are real and finite throughout. A float of up to 15 digits
    counts as that decimal, so 0.1 is 1/10. A symbol declared an integer takes only whole values.

    Args:
        inequality: A sympy relation, or several joined by `&`. It may use arithmetic, powers, exp,
            log, sin, cos, the hyperbolic functions, Abs, Min and Max.
        seconds: About how long to search before the answer is "undecided".
        **ranges: For each symbol by name, a closed (low, high) or a `sympy.Interval`. An end may be
            infinite, or a formula in the symbols before it.

    Returns:
        A `Decision` with the `verdict`, and a `witness` if it is "refuted".

    >>> x, t = sympy.symbols("x t")
    >>> decide((1 - x) ** t <= sympy.exp(-t * x), x=(0, 1), t=(0, sympy.oo))
    proved
    >>> decide(x * (1 - x) <= 0.2, x=(0, 1))
    refuted at x = 1/2
    """
    budget = checks.real("seconds", seconds, low=0)
    claims = _claims(inequality)
    inquiry = _Inquiry(Ranges(inequality.free_symbols, ranges), budget)
    if ranges and inequality in (sympy.true, sympy.false):
        return inquiry.undecided(
            f"sympy made this {inequality} before decide saw it, without regard to the ranges or "
            "to poles. Use symbols without declarations, or write sympy.Ge(a, b, evaluate=False)."
        )
    return inquiry.decided(claims)


def _claims(inequality: Expr) -> list[tuple[Expr, Expr, bool]]:
    """The greater side, the lesser, and whether they must differ."""
    if inequality is sympy.true or inequality is sympy.false:
        return [(sympy.S.Zero, sympy.S.Zero, inequality is sympy.false)]
    if isinstance(inequality, sympy.And):
        return [claim for part in inequality.args for claim in _claims(part)]
    if isinstance(inequality, sympy.Eq):
        left, right = inequality.args
        return [(left, right, False), (right, left, False)]
    if isinstance(inequality, sympy.Ge | sympy.Gt | sympy.Le | sympy.Lt):
        return [(inequality.gts, inequality.lts, isinstance(inequality, sympy.Gt | sympy.Lt))]
    raise SpectralError(
        "decide takes a sympy relation with <, <=, > or >=, or sympy.Eq, such as x**2 <= x for "
        f'x = sympy.Symbol("x"), not {type(inequality).__name__} {inequality!r:.40}.'
    )


class _Inquiry:
    def __init__(self, ranges: Ranges, seconds: float) -> None:
        self._ranges, self._seconds = ranges, seconds
        self._search = Search(time.monotonic() + seconds)
        self._cuts: set[Region] = set()

    def decided(self, claims: list[tuple[Expr, Expr, bool]]) -> Decision:
        ranges, goals, domain = self._ranges, [], dict[Goal, Expr]()
        for greater, less, strict in claims:
            for side in greater, less:
                exact("each side", side)
                domain |= ranges.domain(side)
            margin = ranges.translated(greater) - ranges.translated(less)
            goals.append(Goal(margin, strict, ranges.region).of(margin))
        if doubt := self._doubt_of_ranges():
            return self.undecided(doubt)
        undefined, given = "", {goal: domain for goal in goals if goal not in domain}
        for goal, point in self._failures([*domain, *goals], given):
            if goal in given:
                return Decision("refuted", ranges.named(point), boxes=self._search.boxes)
            undefined = undefined or (
                f"{domain[goal]} has no real value{_at(ranges.named(point))}. Narrow the ranges, "
                "or leave out an end with sympy.Interval.open."
            )
        if undefined:
            return self.undecided(undefined)
        for goal in self._unproved([*domain, *goals]):
            doubt = f"{domain[goal]} may have no real value somewhere: " if goal in domain else ""
            return self.undecided(doubt + self._limit(goal))
        return Decision("proved", boxes=self._search.boxes)

    def undecided(self, reason: str) -> Decision:
        return Decision("undecided", None, reason, self._search.boxes)

    def _doubt_of_ranges(self) -> str:
        conditions, region = self._ranges.conditions, self._ranges.region
        for goal, point in self._failures(list(conditions), {}):
            raise SpectralError(f"{conditions[goal]}{_at(self._ranges.named(point))}.")
        for goal in self._unproved(conditions):
            return f"the ranges could not be checked: {self._limit(goal)}"
        with suppress(OutOfTime):
            if self._search.proves(Goal(sympy.S.NegativeOne, False, region), 0):
                raise SpectralError("The ranges are empty: no values lie in all of them.")
        return ""

    def _failures(
        self, goals: list[Goal], given: dict[Goal, dict[Goal, Expr]]
    ) -> Iterator[tuple[Goal, Point]]:
        """Works on all the goals in turn, so that a hard one cannot hide a false one."""
        goals = list(dict.fromkeys(goals))
        with suppress(OutOfTime):
            for depth in count():
                for goal in self._unproved(goals):
                    for point in self._suspects(goal, depth):
                        fails = fails_at(self._search, goal, point, given.get(goal, ()))
                        if fails and self._ranges.allows(point):
                            goals.remove(goal)
                            yield goal, point
                            break
                spent = (self._search.attempt(goal).hopeless for goal in self._unproved(goals))
                if not self._unproved(goals) or (depth >= _LEAST_ROUNDS and all(spent)):
                    return

    def _suspects(self, goal: Goal, depth: int) -> Iterator[Point]:
        """One round of work on a goal, and the points that it brings up unless it is proved."""
        search, start = self._search, time.monotonic()
        attempt = search.attempt(goal)
        if search.proves(goal, depth):
            return
        if depth == 0:
            yield from corners(goal)
        if depth.bit_count() < 2:
            yield from lowest(goal, depth)
        if depth == 1:
            yield from extremes(goal)
        for part in search.parts_of(goal) if goal.strict else ():  # the sides may meet on a cut
            if part.region not in self._cuts:
                self._cuts.add(part.region)
                yield from corners(part)
        if search.directly(attempt, (time.monotonic() - start) / 3 + seconds_at(depth)):
            return
        if attempt.subdivision and attempt.subdivision.stuck_at:
            yield attempt.subdivision.stuck_at
        if attempt.model is not None:
            yield {x: attempt.model.get(x, sympy.S.Zero) for x in goal.variables}

    def _unproved(self, goals: Iterable[Goal]) -> list[Goal]:
        return [goal for goal in goals if not self._search.attempt(goal).proved]

    def _limit(self, goal: Goal) -> str:
        attempt = self._search.attempt(goal)
        if looks_false(goal):
            return "floats suggest that it fails, but no witness could be confirmed exactly."
        stuck_at = attempt.subdivision and attempt.subdivision.stuck_at
        if attempt.hopeless and not goal.formula.free_symbols:
            return "the sides agree to all digits that were computed, and no rule shows them equal."
        if attempt.hopeless and stuck_at:
            near = {name: x.evalf(6) for name, x in self._ranges.named(stuck_at).items()}
            return (
                f"no rule applies, and boxes, with up to {MOST_CUTS} cuts of each range, got no "
                f"further{_at(near)}. More seconds would not help."
            )
        return f"the {self._seconds:g} seconds ran out. Give more, or narrow the ranges."


def _at(values: dict[str, Expr]) -> str:
    return " at " * bool(values) + ", ".join(f"{name} = {x}" for name, x in values.items())
