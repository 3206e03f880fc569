"""Solving a block's equations, on numbers that each hold many modes.

NumPy and the kernels run these same functions, in floats or double-doubles.

Each entry of the moments is its `start` plus a `rise` at each point. The equations of some entries
say that differences·rise = F·(start + rise), where F = Σ_k powers[k]·terms[k]. Their columns are
the unknowns that differ between modes, then the other unknowns, then entries that are known.
"""

from spectral.arithmetic.double_double import rounded
from spectral.arithmetic.protocols import Number, Numbers
from spectral.arrays import Indices
from spectral.engine.backends.primitives import (
    combined,
    each,
    largest,
    largest_and_rest,
    select,
)
from spectral.engine.collocation.elimination import Factors, factorise, substitute
from spectral.engine.coupled_step import COUNT, OWN, SIGNAL, Workspace, noise_level
from spectral.engine.radau import DEGREE

MIDDLE, NEXT_TO_LAST, LAST, NUDGED, RISE, ENDING, EARLIER, LATEST, UNCONVERGED = FIELDS = range(9)
"""Sizes, for each entry: of three Legendre coefficients, of the rise's change in the second
trajectory, of the rise, of the last few values and of the last two corrections. Then a flag for
more."""

_Pencil = tuple[Numbers, Numbers, Numbers, Numbers, Numbers]
"""The fields of `pencils.Pencil`, laid out for the backend."""


def refine(
    by_pack: tuple[Numbers, Numbers, Numbers, Numbers, Numbers, Numbers],
    factors: Factors,
    workspace: Workspace,
    equations: tuple[Indices, Numbers, Numbers],
    pencil: _Pencil,
    feedback: tuple[Numbers, Numbers],
    checks: Numbers,
    converged: float,
    first: int,
    last: int,
    fresh: bool,
    repeated: bool,
) -> None:
    """Correct the rise by its residual, in the sweeps from `first` up to `last`.

    The first trajectory's matrices serve for all, and all start from its first correction.
    `factors` are made anew if `fresh`, and then one pack's may serve for each in turn.

    Under coupled noise, `totals` gets how much of each trajectory's correction the noise sees, and
    then the same for the responses to a unit of noise at each point. A `repeated` sweep counts as a
    part of the one before.
    """
    start, rise, whole_rise, sizes, powers, totals = by_pack
    values, right, found, column = workspace
    entries, terms, differences = equations
    seen, pushes = feedback
    trajectories, unknowns = start.shape[1], right.shape[1]
    for pack in range(len(start)):
        kept, plain = min(pack, len(factors[0]) - 1), powers[pack, 0]
        own = factors[0][kept], factors[1][kept], factors[2][kept]
        if fresh:
            factorise(own, pencil[0], pencil[1], plain)
        for side in range(len(pushes) if fresh else 0):
            _fill_push(right, side, pushes[side], rounded(plain[-1]))
            _solve(found, right, pencil, own, plain, column)
            _fill_seen(totals[pack, trajectories + side], seen, found)
        for sweep in range(first, last):
            for trajectory in range(trajectories if sweep else 1):
                rising = rise[pack, trajectory]
                _fill_values(values, start[pack, trajectory], rising, entries)
                for row in range(unknowns):
                    for point in each(DEGREE):
                        change = _applied(
                            terms[trajectory], powers[pack, trajectory], values, point, row
                        )
                        claimed = combined(differences[point], rising[:, entries[row]])
                        right[point, row] = rounded(change - claimed)
                _solve(found, right, pencil, own, plain, column)
                for served in range(trajectory, trajectory + 1 if sweep else trajectories):
                    _correct(rise[pack, served], found, entries)
                    if len(pushes):
                        _fill_seen(totals[pack, served], seen, found)
                if not trajectory:
                    _note_correction(sizes[pack], found, entries, repeated)
        for entry in entries[:unknowns]:
            begun, rising = start[pack, :, entry], rise[pack, :, :, entry]
            for trajectory in range(trajectories):
                last_step = combined(differences[-1], rising[trajectory])
                whole_rise[pack, trajectory, entry] = rising[trajectory, -1] + last_step
            _measure(sizes[pack, :, entry], begun, rising, checks, converged, right[:, 0])


def fill_levels(
    start: Numbers,
    rise: Numbers,
    weights: Numbers,
    moments: Numbers,
    sources: Numbers,
    query: Numbers,
    seen: Numbers,
    floors: Numbers,
) -> None:
    """The last entry becomes the level of coupled noise that the others make.

    `query` reads the mean at the gradient's point from the entries, and `seen` the variance.
    `sources` are constants in each mode's level, and may have no packs.
    """
    for trajectory in range(start.shape[1]):
        for point in each(DEGREE):
            for pack in range(len(start)):
                begun, rising = start[pack, trajectory, :-1], rise[pack, trajectory, point, :-1]
                mean, variance = (
                    _read(query[point], begun, rising),
                    _read(seen[point], begun, rising),
                )
                moments[pack, point] = variance + weights[pack, SIGNAL, trajectory] * mean * mean
            top, rest = largest_and_rest(moments[:, point])
            for pack in range(len(start)):
                count, own = weights[pack, COUNT, trajectory], weights[pack, OWN, trajectory]
                rise[pack, trajectory, point, -1] = noise_level(
                    count, own, moments[pack, point], top, rest + floors[trajectory, point]
                )
            for pack in range(len(sources)):
                level = rise[pack, trajectory, point, -1]
                rise[pack, trajectory, point, -1] = level + sources[pack, trajectory]


def _read(coefficients: Numbers, start: Numbers, rise: Numbers) -> Number:
    return combined(coefficients, start) + combined(coefficients, rise)


def _applied(
    terms: Numbers, powers: Numbers, values: Numbers, point: int | slice, row: int
) -> Number:
    """One entry of F·values."""
    total = combined(terms[0, point, row], values[point]) * powers[0]
    for k in range(1, len(terms)):
        total = total + combined(terms[k, point, row], values[point]) * powers[k]
    return total


def _solve(
    found: Numbers,
    right: Numbers,
    pencil: _Pencil,
    factors: Factors,
    powers: Numbers,
    column: Numbers,
) -> None:
    """By the inverse for the unknowns that are the same in all modes, and else the factors."""
    _, _, inverse, inward, outward = pencil
    split = factors[1].shape[1]
    _fill_same(found[:, split:], right[:, split:], inverse)
    if len(inverse):
        _add_applied(right[:, :split], inward, powers, found[:, split:])
    substitute(found[:, :split], right[:, :split], factors, column)
    _add_applied(right[:, split:], outward, powers, found[:, :split])
    _fill_same(found[:, split:], right[:, split:], inverse)


def _add_applied(out: Numbers, terms: Numbers, powers: Numbers, values: Numbers) -> None:
    for row in range(out.shape[1]):
        for point in each(DEGREE):
            out[point, row] = out[point, row] + rounded(_applied(terms, powers, values, point, row))


def _fill_same(found: Numbers, right: Numbers, inverse: Numbers) -> None:
    for row in range(len(inverse)):
        for point in each(DEGREE):
            total = combined(inverse[row, point, 0], right[:, 0])
            for entry in range(1, len(inverse)):
                total = total + combined(inverse[row, point, entry], right[:, entry])
            found[point, row] = total


def _fill_values(values: Numbers, start: Numbers, rise: Numbers, entries: Indices) -> None:
    for place, entry in enumerate(entries):
        for point in each(DEGREE):
            values[point, place] = start[entry] + rise[point, entry]


def _fill_push(right: Numbers, point: int, push: Numbers, gain: Number) -> None:
    for row in range(len(push)):
        for other in each(DEGREE):
            right[other, row] = 0.0
        right[point, row] = push[row] * gain


def _fill_seen(totals: Numbers, seen: Numbers, found: Numbers) -> None:
    for point in each(DEGREE):
        totals[point] = combined(seen[point], found[point])


def _correct(rise: Numbers, found: Numbers, entries: Indices) -> None:
    for row in range(found.shape[1]):
        for point in each(DEGREE):
            rise[point, entries[row]] = rise[point, entries[row]] + found[point, row]


def _note_correction(sizes: Numbers, found: Numbers, entries: Indices, repeated: bool) -> None:
    for row, entry in enumerate(entries[: found.shape[1]]):
        if not repeated:
            sizes[EARLIER, entry], sizes[LATEST, entry] = 1.0 * sizes[LATEST, entry], 0.0
        sizes[LATEST, entry] = sizes[LATEST, entry] + largest(found[:, row])


def _measure(
    sizes: Numbers, start: Numbers, rise: Numbers, checks: Numbers, converged: float, work: Numbers
) -> None:
    """Of one entry."""
    for field in range(len(checks)):
        sizes[field] = abs(combined(checks[field], rise[0]))
    for point in each(DEGREE):
        work[point] = rounded(rise[1, point] - rise[0, point])
    sizes[NUDGED] = largest(work) + abs(start[1] - start[0])
    for point in each(DEGREE):
        work[point] = rounded(start[0] + rise[0, point])
    sizes[RISE], sizes[ENDING] = largest(rise[0]), largest(work[-4:])
    sizes[UNCONVERGED] = select(converged * (sizes[RISE] + abs(start[0])) < sizes[LATEST], 1.0, 0.0)
