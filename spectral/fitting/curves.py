"""Measured loss curves: read, checked, and thinned for a fit."""

import math
import os
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits, schedules
from spectral.advice import option
from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.errors import SpectralError
from spectral.fitting.divergence import Diverged, refuse_divergence
from spectral.schedules import Schedule

_FEWEST_POINTS, _FEWEST_RUNS = 20, 6
"""A fit needs one or the other."""
SCALES = ("size", "batch_size")
MOST_RUNS = 10_000
_MOST_POINTS, _MOST_IN_ALL = 256, 30_000
_SAME_RATE, _NEAR_ZERO = 1.05, 0.1
_PLATEAU, _SHORT_WARMUP, _LONG_WARMUP = 1 / 8, 1 / 4, 3 / 4
"""Shares of a run."""


class _Points(NamedTuple):
    schedule: Schedule
    steps: Floats
    losses: Floats


class Curve(_Points):
    """The measured losses of one run. It unpacks as (schedule, steps, losses).

    It also has the keywords and attributes `size` (the model's, such as its number of parameters),
    `batch_size` and `loss_kind` ("validation", "test" or "training"). Each is None if unknown.

    Attributes:
        schedule: The run's schedule from its step 0, warm-up included.
        steps: The numbers of steps after which the loss was measured.
        losses: The loss at each.
    """

    size: float | None = None
    batch_size: float | None = None
    loss_kind: str | None = None

    def __new__(
        cls,
        schedule: Schedule,
        steps: Floats,
        losses: Floats,
        *,
        size: float | None = None,
        batch_size: float | None = None,
        loss_kind: str | None = None,
    ) -> Self:
        curve = super().__new__(cls, schedule, steps, losses)
        curve.size, curve.batch_size, curve.loss_kind = size, batch_size, loss_kind
        return curve

    def with_points(self, steps: Floats, losses: Floats) -> "Curve":
        """The same run, with other measurements.

        Args:
            steps: The numbers of steps.
            losses: The loss at each.

        Returns:
            A new `Curve`.
        """
        return Curve(self.schedule, steps, losses, **vars(self))


def shared_loss_kind(curves: Iterable[tuple[str, Curve]], fitted: str | None = None) -> str | None:
    """The one kind of loss in these curves, and in a model that was `fitted` to some kind."""
    sources = {fitted: "the model"}
    for name, curve in curves:
        sources.setdefault(curve.loss_kind, name)
    sources.pop(None, None)
    if len(sources) > 1:
        found = ", but ".join(f"{name} has the {kind} loss" for kind, name in sources.items())
        raise SpectralError(
            f"The losses must be of one kind: {found}. Give a column that all have in "
            f"{option('loss_column')}. If they are the same loss, give their columns one name."
        )
    return next(iter(sources), None)


def checked_schedule(schedule: Schedule | ArrayLike) -> Schedule:
    if isinstance(schedule, Schedule):
        return schedule
    if isinstance(schedule, str | os.PathLike) or not hasattr(schedule, "__len__"):
        raise SpectralError(
            f"Expected a schedule, not a {type(schedule).__name__}. Give an array with the rate "
            "of each step, or a named one such as schedules.cosine."
        )
    return schedules.from_rates(schedule)


def checked_steps(name: str, steps: ArrayLike, schedule: Schedule) -> Floats:
    given = checks.array(name, steps, most=limits.LISTED_RATES)
    if not given.size:
        raise SpectralError(f"There are too few points: {name} must hold at least one.")
    for step in given[(given < 0) | (given > schedule.steps) | (given % 1 > 0)][:1]:
        raise SpectralError(
            f"Each of {name} must be a whole number from 0 to the schedule's {schedule.steps} "
            f"steps, not {step:.15g}. The schedule starts at step 0, with any warm-up."
        )
    return given


def checked_curve(given: Any, name: str, loss_kind: str | None = None) -> Curve:
    """From a `Curve`, or (schedule, steps, losses) and perhaps a dict of size and batch size."""
    try:
        schedule, steps, losses, *more = given
        (scales,) = more or [{x: getattr(given, x, None) for x in SCALES}]
    except (TypeError, ValueError):
        raise SpectralError(
            "Give a list of curves: [(schedule, steps, losses), …], or of the paths of logs."
        ) from None
    schedule = checked_schedule(schedule)
    steps, losses = _listed(steps), _listed(losses)
    steps = checked_steps(f"the steps of {name}", steps, schedule)
    if len(steps) == 1 and _is_lost(losses):
        raise Diverged(f"The final loss of {name} is not finite.")
    try:
        losses = checks.array(f"the losses of {name}", losses, most=limits.LISTED_RATES)
    except SpectralError as error:
        raise SpectralError(f"{error} If the run diverged, leave it out.") from None
    if len(steps) != len(losses):
        raise SpectralError(f"There are {len(steps)} steps but {len(losses)} losses in {name}.")
    if not schedule.lr:
        raise SpectralError(f"Every rate of {name} is zero. Give the schedule that was run.")
    if losses.min() <= 0:
        raise SpectralError(f"The losses of {name} must be positive. Add a constant to all curves.")
    order = np.argsort(steps, kind="stable")
    size, batch_size = _checked_scales(scales, name)
    kind = getattr(given, "loss_kind", None) or loss_kind
    curve = Curve(
        schedule, steps[order], losses[order], size=size, batch_size=batch_size, loss_kind=kind
    )
    warmed = after_warmup(curve)
    if not warmed.steps.any():
        raise SpectralError(
            f"There are too few points in {name}: it has none after the warm-up. "
            f"Log the loss more often, or choose another in {option('loss_column')}."
        )
    refuse_divergence(name, *warmed, kind)
    return curve


def _listed(given: Any) -> ArrayLike:
    """A final loss, and its step, may be plain numbers."""
    return np.array([given]) if isinstance(given, Real) else given


def _is_lost(losses: ArrayLike) -> bool:
    values = checks.as_list(losses, 2)
    return len(values) == 1 and isinstance(values[0], Real) and not math.isfinite(values[0])


def _checked_scales(given: object, name: str) -> list[float | None]:
    if not isinstance(given, Mapping) or not set(given) <= set(SCALES):
        raise SpectralError(
            f'The fourth entry of {name} must be a dict like {{"size": 1e8, "batch_size": 256}}, '
            f"not {given!r:.60}."
        )
    return [checked_scale(f"the {x} of {name}", given.get(x)) for x in SCALES]


def checked_scale(name: str, given: Any) -> float | None:
    return None if given is None else checks.real(name, given, low=TINY)


def prepared(given: list[Curve]) -> list[Curve]:
    """The points to fit, or a refusal if they cannot determine a model."""
    if not given:
        raise SpectralError(f"Give between 1 and {MOST_RUNS:,} runs.")
    curves = [after_warmup(curve) for curve in given]
    points = sum(len(np.unique(curve.steps)) for curve in curves)
    if points < _FEWEST_POINTS and len(curves) < _FEWEST_RUNS:
        raise SpectralError(
            f"There are too few points: {points} after the warm-ups, and a fit needs "
            f"{_FEWEST_POINTS}, or {_FEWEST_RUNS} runs. Add a run, log the loss more often, or "
            f"choose another in {option('loss_column')}."
        )
    if len({(curve.size, curve.batch_size) for curve in curves}) == 1 and _have_one_rate(curves):
        raise SpectralError(
            "These curves have one constant rate, so they cannot show what changing it does. "
            "Add a run whose rate decays, or one at another rate."
        )
    curves = [thinned(curve) for curve in curves]
    if (points := sum(len(curve.steps) for curve in curves)) > _MOST_IN_ALL:
        raise SpectralError(
            f"There are too many points: {points:,}, and a fit takes {_MOST_IN_ALL:,}. Give fewer "
            "of each run, such as its final loss alone."
        )
    return curves


def _have_one_rate(curves: list[Curve]) -> bool:
    spans = [_rates_between(c.schedule, warmup_of(c.schedule), c.steps[-1]) for c in curves]
    return bool(max(x.max() for x in spans) <= _SAME_RATE * min(x.min() for x in spans))


def warmup_of(schedule: Schedule) -> int:
    """The declared warm-up, or else the rates' first rise, if it is short or starts near zero."""
    if schedule.warmup or not schedule.steps:
        return schedule.warmup
    starts, rates = schedule.profile.outline
    changes = np.flatnonzero(np.diff(rates, prepend=-1))
    starts, rates = starts[changes], rates[changes]
    lasting = np.diff(starts.astype(np.float64)) > max(schedule.steps * _PLATEAU, 1)
    top = np.argmax(np.append((np.diff(rates) < 0) | lasting, True))
    longest = _LONG_WARMUP if rates[0] <= _NEAR_ZERO * rates[top] else _SHORT_WARMUP
    return int(starts[top]) if starts[top] <= longest * schedule.steps else 0


def after_warmup(curve: Curve) -> Curve:
    """A network is far from quadratic while it warms up."""
    kept = curve.steps >= warmup_of(curve.schedule)
    return curve.with_points(curve.steps[kept], curve.losses[kept])


def _rates_between(schedule: Schedule, first: float, last: float) -> Floats:
    """Those of the first and the last step, and the outline between them."""
    stop = min(int(last), schedule.steps) - 1
    ends = np.array([min(int(first), stop), stop], np.uint64)
    starts, rates = schedule.profile.outline
    at_first, at_last = schedule.profile.at(ends)
    return np.hstack([at_first, rates[(ends[0] < starts) & (starts < ends[1])], at_last])


def thinned(curve: Curve) -> Curve:
    """Neighbouring rows of a dense log are averaged, fewer where the curve is young and bends."""
    if len(curve.steps) <= _MOST_POINTS:
        return curve
    rows = len(curve.steps)
    edges = np.append(np.linspace(0, rows, 200), np.geomspace(1, rows, 40))
    return averaged(curve, np.unique(edges.round().astype(int))[:-1])


def averaged(curve: Curve, starts: Any) -> Curve:
    """One point for the rows from each of `starts` to the next."""
    sizes = np.diff(starts, append=len(curve.steps))
    steps, losses = (np.add.reduceat(x, starts) / sizes for x in (curve.steps, curve.losses))
    return curve.with_points(steps.round(), losses)
