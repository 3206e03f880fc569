"""Numbers of steps that may be given as a share of the run."""

import math
import re
from collections.abc import Iterable
from fractions import Fraction
from itertools import accumulate, pairwise

from spectral import checks
from spectral.errors import SpectralError

Steps = int | float | Fraction | str
"""A whole number of steps, or a share of the run: a number between 0 and 1, or text like "10%"."""

_PERCENTAGE = re.compile(r"\+?\d{1,310}(\.\d{0,40})?(e[-+]?\d{1,3})?%")


def share_of(name: str, given: Steps) -> Fraction | None:
    """None for anything that has to be a count."""
    if isinstance(given, str):
        if not _PERCENTAGE.fullmatch(given):
            raise SpectralError(
                f"{name} must be a count or a share such as 10%, not {given!r:.60}."
            )
        return Fraction(given[:-1]) / 100
    if not 0 < (share := checks.exact(name, given)) < 1:
        return None
    # The floats 0.1 and 5/6 lie above what was meant, and would round up to a step too many.
    meant = share.limit_denominator(10**9)
    return meant if float(meant) == given else share


def counted(name: str, given: Steps, steps: int, low: int = 0) -> int:
    """A share is rounded up.

    >>> [counted("warmup", given, 1000) for given in (25, 0.1, "2.5%", 1e-4)]
    [25, 100, 25, 1]
    """
    return checks.whole(name, math.ceil(_unrounded(name, given, steps)), low)


def stage_lengths(name: str, given: Iterable[Steps], steps: int) -> list[int]:
    """The stages' ends are rounded, so that shares still cover the run.

    >>> stage_lengths("a stage", [0.25, 0.75], 10)
    [3, 7]
    """
    ends = accumulate((_unrounded(name, x, steps) for x in given), initial=Fraction(0))
    return [stop - start for start, stop in pairwise(map(math.ceil, ends))]


def stretched_lengths(ends: list[int], steps: int) -> list[int]:
    """Of stages with these ends, if they keep their shares of a run of another length."""
    edges = [0, *(-(-end * steps // max(ends[-1], 1)) for end in ends)]
    return [stop - start for start, stop in pairwise(edges)]


def _unrounded(name: str, given: Steps, steps: int) -> Fraction:
    share = share_of(name, given)
    return Fraction(checks.whole(name, given)) if share is None else share * steps
