"""A search for the run on which a conjectured bound does worst."""

import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution, minimize

from spectral import checks
from spectral.arrays import Floats
from spectral.calculator.enclosure import PARTS, Enclosure
from spectral.calculator.risks import final_parts, risk
from spectral.calculator.setup import Setup
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.optimisers import SGD

_MARGIN = 1e-9
"""The share by which a risk must pass the bound, which was computed in floats."""
_LOG_LIMIT = 1e4
_MOST_RANGES = 16


@documented
@dataclass(frozen=True, repr=False)
class WorstCase:
    """The run on which a conjectured bound did worst.

    Attributes:
        verdict: "refuted" if arithmetic with proved error bounds confirms that the risk passes the
            bound, "undecided" if only floats show that, or else "tested".
        ratio: The largest risk/bound that was found.
        witness: The parameters at which it is reached, by name.
        risk: The risk there, or the part of it that was asked for.
        bound: The bound there.
        enclosure: The risk there with a proved error, or None if that cannot be computed.
        evaluations: How many points were tried.
    """

    verdict: str
    ratio: float
    witness: dict[str, Any]
    risk: float
    bound: float
    enclosure: Enclosure | None
    evaluations: int
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        found = f"risk/bound reaches {self.ratio:.6g} at {_text(self.witness)}"
        return "\n".join([f"{self.verdict}: {found}", *self.notes])


@documented
def worst_case(
    run: Callable[..., object],
    bound: Callable[..., float],
    /,
    *,
    part: str = "total",
    evaluations: int = 600,
    seed: int = 0,
    **ranges: object,
) -> WorstCase:
    """Search for the run on which the exact risk is largest against a conjectured bound.

    Finding nothing is not a proof. `run` and `bound` each get the parameters that they name.

    Args:
        run: Returns (problem, schedule) for SGD or (problem, schedule, method), with a dict of
            `risk`'s keywords as a fourth entry if there are any.
            It returns None for a point outside the conjecture's hypotheses.
        bound: Returns the conjectured upper bound.
        part: What it bounds: "total", "bias" or "variance".
        evaluations: The most points to try, from 20 to 10⁶.
        **ranges: For each of up to 16 parameters, a (low, high), a `range` of whole numbers, or a
            list of choices.

    Returns:
        A `WorstCase` with the `verdict`, the largest `ratio` and the `witness` that reaches it.

    >>> from spectral import Problem, schedules
    >>> def run(lr):
    ...     return Problem([1], [0], noise_variance=1), schedules.constant(lr, 100)
    >>> worst_case(run, lambda lr: lr / 4, lr=(0.01, 1), evaluations=50)
    refuted: risk/bound reaches 2 at lr = 1
    """
    if not 0 < len(ranges) <= _MOST_RANGES:
        raise SpectralError(f"Give from 1 to {_MOST_RANGES} ranges, as in lr=(0.01, 1).")
    budget = checks.whole("evaluations", evaluations, 20, 10**6)
    search = _RatioSearch(run, bound, checks.choice("part", part, PARTS), ranges)
    search.explore(budget, checks.whole("seed", seed, high=2**32 - 1))
    if not search.found:
        raise SpectralError("run returned None at every point that was tried. Narrow the ranges.")
    return search.confirmed()


class _Spent(Exception):
    """Stops an optimiser at its share of the evaluations."""


class _RatioSearch:
    def __init__(self, run: object, bound: object, part: str, ranges: Mapping[str, object]) -> None:
        self.axes = {name: _axis(name, given) for name, given in ranges.items()}
        self.run, in_run = _by_name("run", run, ranges)
        self.bound, in_bound = _by_name("bound", bound, ranges)
        if unused := sorted(set(ranges) - in_run - in_bound):
            raise SpectralError(f"Neither run nor bound has a parameter {unused[0]}.")
        self.part, self.tried, self.limit = part, 0, 0
        self.found: list[tuple[float, Floats]] = []

    def explore(self, budget: int, seed: int) -> None:
        """The corners, where bounds often fail, then the whole box, then the best point's area."""
        cube: Any = [(0.0, 1.0)] * len(self.axes)
        with suppress(_Spent):
            self.limit = budget // 4
            for corner in product(*cube):
                self._cost(np.array(corner))
        with suppress(_Spent):
            self.limit = budget * 3 // 4
            try:
                differential_evolution(self._cost, cube, popsize=8, tol=0, polish=False, seed=seed)
            except RuntimeError as error:  # scipy hides the errors of the first generation
                raise error.__cause__ or error from None
        with suppress(_Spent):
            self.limit = budget
            if self.found:
                options: Any = {"xatol": 1e-9, "fatol": 1e-12}
                minimize(self._cost, self._best, method="Nelder-Mead", bounds=cube, options=options)

    def confirmed(self) -> WorstCase:
        point = self._point(self._best)
        value, bound = self._sides(point) or (0, 0)
        ratio = value / bound if bound > 0 else math.inf if value > bound else 0.0
        arguments, options = _run_of(self.run(point))
        verdict, enclosure = "undecided" if ratio > 1 + _MARGIN else "tested", None
        try:
            enclosure = risk(*arguments, **options, digits=20)
            notes = enclosure.notes
            if enclosure.intervals[self.part][0] > bound + _MARGIN * abs(bound):
                verdict = "refuted"
        except SpectralError as error:
            notes = (f"Ball arithmetic could not confirm this value: {error}",)
        return WorstCase(verdict, ratio, point, value, bound, enclosure, self.tried, notes)

    @property
    def _best(self) -> Floats:
        return min(self.found, key=lambda each: each[0])[1]

    def _point(self, shares: Floats) -> dict[str, Any]:
        pairs = zip(self.axes.items(), np.clip(shares, 0, 1).tolist(), strict=True)
        return {name: axis(share) for (name, axis), share in pairs}

    def _sides(self, point: dict[str, Any]) -> tuple[float, float] | None:
        try:
            if (given := self.run(point)) is None:
                return None
            arguments, options = _run_of(given)
            bias, variance, _ = final_parts(Setup.of(*arguments, **options))
            bound = self.bound(point)
            bound = bound if bound == math.inf else checks.real("the bound", bound)
        except (SpectralError, ArithmeticError) as error:
            raise SpectralError(
                f"At {_text(point)}: {str(error).rstrip('.')}. Narrow the ranges, give whole "
                "numbers as a range(…), or let run return None there."
            ) from error
        return dict(zip(PARTS, (bias, variance, bias + variance), strict=True))[self.part], bound

    def _cost(self, shares: Floats) -> float:
        """−log(risk/bound), kept finite for the optimisers."""
        if self.tried >= self.limit:
            raise _Spent
        self.tried += 1
        if (sides := self._sides(self._point(shares))) is None:
            return 2 * _LOG_LIMIT
        value, bound = sides
        if bound == math.inf or bound >= value == 0:
            cost = _LOG_LIMIT
        elif bound <= 0 or value == math.inf:
            cost = -_LOG_LIMIT
        else:
            cost = math.log(bound) - math.log(value)
        self.found.append((cost, shares.copy()))
        return cost


def _run_of(given: Any) -> tuple[tuple[Any, Any, Any], dict[str, Any]]:
    match given:
        case (problem, schedule):
            return (problem, schedule, SGD), {}
        case (problem, schedule, method):
            return (problem, schedule, method), {}
        case (problem, schedule, method, dict(options)):
            known = set(inspect.signature(risk).parameters) - {"digits"}
            if unknown := sorted(set(options) - known):
                raise SpectralError(f"{unknown[0]} is not an option of the run.")
            return (problem, schedule, method), options
    raise SpectralError("run must return (problem, schedule, method), and may add a dict.")


def _by_name(role: str, function: object, ranges: Mapping[str, object]) -> tuple[Any, set[str]]:
    """The function as one of a whole point, and the names that it takes."""
    if not callable(function):
        raise SpectralError(f"{role} must be a function of the parameters: lambda lr, steps: ….")
    signature = inspect.signature(function)
    takes_all = any(x.kind is x.VAR_KEYWORD for x in signature.parameters.values())
    names = {name for name in ranges if takes_all or name in signature.parameters}
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        raise SpectralError(f"Give a range for each parameter of {role}: {error}.") from None
    return lambda point: function(**{name: point[name] for name in names}), names


def _axis(name: str, given: object) -> Callable[[float], Any]:
    """From a share in [0, 1] to a value."""
    if isinstance(given, list) and given:
        return lambda share: given[min(int(share * len(given)), len(given) - 1)]
    if isinstance(given, range) and given:
        last = (given[-1] - given[0]) // given.step
        return lambda share: given[min(round(_between(1, last + 1, share)) - 1, last)]
    if isinstance(given, tuple) and len(given) == 2:
        low = checks.real(f"the low end of {name}", given[0])
        high = checks.real(f"the high end of {name}", given[1], low=low)
        return lambda share: _between(low, high, share)
    raise SpectralError(
        f"The range of {name} is (low, high), a range(…) or a list of choices, not {given!r:.40}."
    )


def _between(low: float, high: float, share: float) -> float:
    """Evenly in the logarithm, if the range is positive and spans a factor of ten."""
    if 0 < 10 * low <= high:
        value: float = low ** (1 - share) * high**share
    else:
        value = low * (1 - share) + high * share
    return min(max(value, low), high)


def _text(point: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in point.items()
    )
