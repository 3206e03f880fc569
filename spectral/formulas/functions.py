"""A user's function of t as a profile.

It means what plain calls of it return. A stretch is a formula only if that is known: tracing found
it, and plain calls agree wherever floats could depart from it. Otherwise it is called at every
step.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from spectral import checks, limits, progress
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.formulas.branches import Stretch, Tracer
from spectral.formulas.enclosures import extremes
from spectral.formulas.expression import symbol
from spectral.formulas.profiles import Held, Periodic, Piece, Profile, Smooth, T, held, joined
from spectral.formulas.stages import each_once
from spectral.formulas.tables import Precision
from spectral.formulas.tracing import Undecided
from spectral.formulas.trust import Distrusted, Reach

Function = Callable[[Any], Any]

_EXACT_IN_FLOATS = 2**50
"""Past this step floats cannot tell t from t + 1, so exact numbers decide."""
_AGREEMENT = 1e-10
"""Of a stretch's largest value, how far a plain call's rounding may take it from the formula."""
_MOST_DEPARTURES = 64
"""How many steps in a row may depart from their formula, before that is given up."""
_LISTED_AT_ONCE = 2**16


def profile_of(name: str, function: Function, steps: int) -> Profile:
    if not steps:
        return joined()
    value = partial(_value, name, function)
    first = value(0)  # not counted as a change, since it may fill a cache
    reach = Reach.of(function)
    memory = reach.memory
    if value(0) != first:
        raise _not_repeatable(name)
    if reach.draws or Reach.of(function).memory != memory:
        cause = "keeps state or draws random numbers"
        profile, again = (listed(name, function, steps, cause) for _ in range(2))
        if not np.array_equal(profile.outline[1], again.outline[1]):
            raise _not_repeatable(name)
        return profile
    try:
        reach.check_traceable()
        return _traced(function, value, steps)
    except Distrusted as error:
        return listed(name, function, steps, str(error))
    except Undecided:
        return listed(
            name, function, steps, "jumps too often, or turns too often for its peak to be found"
        )


def _not_repeatable(name: str) -> SpectralError:
    return SpectralError(
        f"{name} gives different values for the same t: it keeps state or is random. Make it "
        "depend on t alone, or list its values once and give that array."
    )


def _traced(function: Function, value: Function, steps: int) -> Profile:
    if cycles := Tracer(function, steps).cycles():
        period, edges = cycles
        return joined(*(_repeating(value, period, *ends) for ends in pairwise(edges)))
    found = (x for part in Tracer(function, steps).stretches() for x in _confirmed(value, part))
    pieces: list[Piece] = []
    for is_held, group in groupby(found, lambda piece: isinstance(piece, tuple)):
        alike: list[Any] = list(group)
        pieces += [held(*zip(*alike, strict=True))] if is_held else alike
    return joined(*pieces)


def _repeating(value: Function, period: int, start: int, stop: int) -> Piece:
    values = [value(t) for t in range(start, min(start + period, stop))]
    last = [value(t) for t in range(max(stop - period, start), stop) if t < _EXACT_IN_FLOATS]
    if any(x != values[(stop - len(last) + i - start) % period] for i, x in enumerate(last)):
        raise Undecided
    if len(set(values)) == 1:
        return held(values[:1], [stop - start])
    return Periodic(held(values, [1] * len(values)), stop - start)


def _confirmed(
    value: Function, stretch: Stretch, departures: int = 0
) -> Iterator[Smooth | tuple[float | Fraction, int]]:
    """As formulas, and values with the steps that they hold for.

    Steps at which a plain call departs from the formula, or at which that has no value in balls,
    are taken out.
    """
    start, stop, formula, joints = stretch
    if formula is None:
        yield value(start), 1
        return
    steps, formula = stop - start, formula.substitute({T: symbol(T) + start})
    piece = Smooth(formula, steps, extremes=extremes(formula, steps) if formula.symbols else ())
    inside = {(steps - 1) * part // 7 for part in range(8)}
    marks = sorted({*inside, *piece.extremes, *(t - start for t in joints if start <= t < stop)})
    traced = piece.at(np.array(marks, np.uint64), Precision.FLOAT).value
    allowed = _AGREEMENT * np.abs(traced[np.isfinite(traced)]).max(initial=0)
    wrong = []
    for t, expected in zip((start + mark for mark in marks), traced.tolist(), strict=True):
        if not math.isfinite(expected):
            wrong.append(t)
        elif t < _EXACT_IN_FLOATS and abs(value(t) - expected) > allowed:
            if t not in joints:
                raise Distrusted("gives other values in floats than its formula has")
            wrong.append(t)
    if not wrong:
        yield piece if formula.constant is None else (formula.constant, steps)
        return
    if departures > _MOST_DEPARTURES:
        raise Distrusted("gives other values in floats than its formula has")
    for before, after in pairwise([start - 1, *wrong, stop]):
        if (first := before + 1) < after:
            rest = Stretch(first, after, stretch.formula, joints | {first, after - 1})
            yield from _confirmed(value, rest, departures + 1)
        if after < stop:
            yield value(after), 1


def listed(name: str, function: Function, steps: int, cause: str) -> Profile:
    """By a call at every step. `cause` says why, if they are too many."""
    value = partial(_value, name, function)
    if steps > limits.LISTED_RATES:
        raise SpectralError(
            f"{name} has to be called at each of {count_text(steps)} steps, past the limit of "
            f"{count_text(limits.LISTED_RATES)}: it {cause}. Write it with arithmetic, "
            "comparisons, rounding, powers, exp, log, sin, cos, and NumPy's interp, clip and where."
        )
    pieces = []
    for first in progress.track(range(0, steps, _LISTED_AT_ONCE), f"Listing {name}"):
        values = list(map(value, range(first, min(first + _LISTED_AT_ONCE, steps))))
        plain = all(type(x) is float for x in values)
        pieces.append(
            Held(each_once(np.array(values))) if plain else held(values, [1] * len(values))
        )
    return joined(*pieces)


def _value(name: str, function: Function, t: int) -> float | Fraction:
    try:
        value = function(t)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise SpectralError(
            f"{name} fails at t = {t}: {type(error).__name__}: {error}. It must be a function of "
            "the update's number t = 0 … T − 1."
        ) from error
    value = float(value) if isinstance(value, bool | np.bool_) else value
    plain = type(value) is float and math.isfinite(value)
    return value if plain else checks.exact(f"{name} at t = {t}", value)
