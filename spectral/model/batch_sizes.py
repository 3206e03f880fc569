"""The examples in each step: one size, stages, or a function of t."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from spectral import checks
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.formulas.expression import Arithmetic, Atom, Expression, call
from spectral.formulas.functions import listed, profile_of
from spectral.formulas.profiles import Held, Periodic, Piece, Profile, Smooth, T, held, joined
from spectral.formulas.stages import check_listable
from spectral.model.shares import Steps, share_of, stage_lengths, stretched_lengths

BatchSize = int | Iterable[tuple[int, Steps]] | Callable[[Any], Any]
"""The examples in each step, a (size, steps) pair for each stage, or a function of t."""
BatchStages = tuple[tuple[int, int], ...]

_STAGE = "a batch size's steps"
_FIRST_STEPS = 16
"""So many values of a formula nearly always show that it is not whole, before it is listed."""


def checked_batches(given: Any, steps: int) -> int | BatchStages | Callable[[Any], Any]:
    if callable(given):
        return given  # type: ignore[no-any-return]
    if isinstance(given, str) or not np.iterable(given):
        return checks.whole("batch_size", given, low=1)
    try:
        pairs = [(size, count) for size, count in given]
    except (TypeError, ValueError):
        raise SpectralError(
            "batch_size is a number, a function of t, or (size, steps) pairs: "
            "[(8, 100), (64, 900)]."
        ) from None
    sizes = [checks.whole("batch_size", size, low=1) for size, _ in pairs]
    lengths = stage_lengths(_STAGE, (count for _, count in pairs), steps)
    stages = tuple(zip(sizes, lengths, strict=True))
    if (total := sum(lengths)) != steps or not stages:
        raise SpectralError(
            f"The stages of batch_size add up to {count_text(total)} steps, but the run has "
            f"{count_text(steps)}. Give (size, steps) pairs that cover it."
        )
    return stages


def stretched_batches(batch_size: Any, steps: int) -> Any:
    """Stages of batch sizes keep their shares of the run, and end where a schedule's would."""
    try:
        sizes, counts = zip(*batch_size, strict=True)
    except (TypeError, ValueError):  # one size, a function, or something that a run refuses
        return batch_size
    if any(share_of(_STAGE, count) for count in counts):
        return batch_size
    ends = list(accumulate(checks.whole(_STAGE, count) for count in counts))
    return list(zip(sizes, stretched_lengths(ends, steps), strict=True))


def traced_sizes(function: Callable[[Any], Any], steps: int) -> Profile:
    """Whole numbers from 1 up. A formula is kept only if it is a polynomial, which shows that."""
    profile = profile_of("batch_size", function, steps)
    _check_whole(profile)
    if any(isinstance(x, Smooth) and _degree(x.formula) == math.inf for x in profile.pieces):
        cause = "is neither rounded nor a polynomial, so only its values show that it is whole"
        _check_whole(profile := listed("batch_size", function, steps, cause))
    pieces: list[Piece] = []
    for is_held, group in groupby(profile.pieces, lambda piece: isinstance(piece, Held)):
        alike = list(group)
        pieces += [held(*zip(*stages_of(joined(*alike)), strict=True))] if is_held else alike
    return joined(*pieces)


def stages_of(sizes: Profile) -> BatchStages:
    """A stage ends only where the size changes."""
    check_listable(sum(x.steps for x in sizes.pieces if not isinstance(x, Held)))
    pairs = (pair for piece in sizes.pieces for pair in _pairs(piece))
    return tuple((size, sum(n for _, n in alike)) for size, alike in groupby(pairs, lambda x: x[0]))


def examples_in(piece: Piece) -> int:
    if isinstance(piece, Held):
        return sum(size * steps for size, steps in _pairs(piece))
    if isinstance(piece, Periodic):
        sizes = [int(size) for size in piece.cycle.values]
        periods, rest = divmod(piece.steps, len(sizes))
        return periods * sum(sizes) + sum(sizes[:rest])
    return int(_newton([Fraction(0), *_differences(piece)], piece.steps))


def reciprocal(piece: Piece) -> Piece:
    if isinstance(piece, Smooth):
        return Smooth(call("divide", 1, piece.in_t), piece.steps, extremes=piece.extremes)
    if isinstance(piece, Periodic):
        shares = [1 / Fraction(size) for size in piece.cycle.values]
        return Periodic(held(shares, [1] * len(shares)), piece.steps)
    return held((1 / Fraction(size) for size in piece.values), piece.stages.counts.tolist())


def _pairs(piece: Piece) -> Iterator[tuple[int, int]]:
    if isinstance(piece, Held):
        return zip(map(int, piece.values), piece.stages.counts.tolist(), strict=True)
    if isinstance(piece, Periodic):
        return ((int(size), 1) for size in np.resize(piece.cycle.values, piece.steps))
    return ((int(_exactly(piece, t)), 1) for t in range(piece.steps))


def _degree(formula: Expression) -> float:
    """Infinite unless it is a polynomial. Whole powers are held as squares."""

    def of(atom: Atom) -> float:
        if isinstance(atom, str):
            return 1
        return 2 * _degree(atom.arguments[0]) if atom.name == "square" else math.inf

    return max((sum(map(of, monomial)) for monomial in formula.terms), default=0)


def _exactly(polynomial: Smooth, t: int) -> Fraction:
    exact = Arithmetic(Fraction, Fraction, lambda _: np.square)
    return Fraction(polynomial.formula.evaluate({T: Fraction(t)}, exact))


def _deciding_values(polynomial: Smooth) -> list[Fraction]:
    """Its first values, one more than its degree. If these are whole, all are."""
    degree = int(_degree(polynomial.formula))
    return [_exactly(polynomial, t) for t in range(min(degree + 1, polynomial.steps))]


def _differences(polynomial: Smooth) -> list[Fraction]:
    """Δᵏp(0) for each order k. With a zero in front, they are those of its running sum."""
    found, row = [], _deciding_values(polynomial)
    while row:
        found.append(row[0])
        row = [after - before for before, after in pairwise(row)]
    return found


def _newton(differences: list[Fraction], t: int) -> Fraction:
    """Newton's forward formula: p(t) = Σ Δᵏp(0)·C(t, k)."""
    return sum((x * math.comb(t, order) for order, x in enumerate(differences)), Fraction(0))


def _turns(differences: list[Fraction], last: int) -> list[int]:
    """Steps from 0 to `last` between which it is monotone. Floats would miss a narrow dip."""
    found = {0, last}
    if len(slope := differences[1:]) > 1:
        for low, high in pairwise(_turns(slope, last)):
            rises = _newton(slope, low) > 0
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (middle, high) if (_newton(slope, middle) > 0) == rises else (low, middle)
                )
            found.add(high)
    return sorted(found)


def _telling_values(piece: Piece) -> Iterable[tuple[int, Any]]:
    """Steps and sizes that show whether all are whole and positive, or for a formula suggest it."""
    if not isinstance(piece, Smooth):
        stages = piece if isinstance(piece, Held) else piece.cycle
        return zip(stages.starts.tolist(), stages.values.tolist(), strict=True)
    if _degree(piece.formula) < math.inf:
        ends = _turns(_differences(piece), piece.steps - 1)
        return [*enumerate(_deciding_values(piece)), *((t, _exactly(piece, t)) for t in ends)]
    steps, values = (x[:_FIRST_STEPS] for x in piece.outline)
    # Its floats may miss whole numbers by a rounding, which plain calls need not do.
    values = np.where(np.isclose(values, values.round(), 1e-12), values.round(), values)
    return zip(steps.tolist(), values.tolist(), strict=True)


def _check_whole(sizes: Profile) -> None:
    for start, piece in zip(sizes.edges, sizes.pieces, strict=False):
        for t, size in _telling_values(piece):
            if size < 1 or size % 1:
                cure = "Round it, as with int(…) or //" if size > 0 else "Keep it at 1 or more"
                raise SpectralError(
                    f"batch_size is {float(size)!r} at t = {start + t}, but a batch has a whole "
                    f"number of examples, at least 1. {cure}."
                )
