"""A fitted model over its data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.fitting import Curve, LossModel
from spectral.fitting.curves import after_warmup, averaged, checked_schedule
from spectral.fitting.given import named_curves
from spectral.fitting.scores import compared, own_scales
from spectral.plots.canvas import Picture, Where, canvas, expect
from spectral.plots.scales import check_scales, focus, plot, set_axis
from spectral.plots.schedules import draw_rates
from spectral.plots.style import GUIDE, line, marked, shaded, unused
from spectral.plots.words import finished, name
from spectral.schedules import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_POINTS, _MARKERS = 400, 45
_PREDICTED = " (predicted)"
_EARLY, _LEAST_ROOM, _FAR_ERRORS = 1 / 20, 0.05, 5
_MUCH_LONGER = 4
_SIZE = 5.8, 4.4
_Points = tuple[Floats, Floats]
"""Steps, and losses."""


class _Shown(NamedTuple):
    label: str
    schedule: Schedule
    scales: dict[str, float | None]
    curve: Curve | None = None
    held_out: bool = False


class _Drawn(NamedTuple):
    label: str
    line: Line2D
    steps: Floats
    middle: Floats
    band: tuple[Floats, ...] = ()
    measured: _Points | None = None


@documented
def fitted(
    model: LossModel,
    curves: Mapping[str, Any],
    predicted: Mapping[str, Schedule] | None = None,
    *,
    held_out: Mapping[str, Any] | None = None,
    size: float | None = None,
    batch_size: float | None = None,
    ax: Where = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
) -> Picture:
    """Draw a fitted model's losses as lines, with the measured ones as markers, beside the rates.

    Neighbouring losses are averaged, so that the markers stand apart. Warm-ups are left out of the
    losses, and lines begin at the first step that was fitted. Runs with only a final loss take the
    place of the rates: each is drawn at its distance from the model, over its band.

    Args:
        model: What `fit` gave.
        curves: The fitted runs, as `fit` takes them. A dict names them.
        predicted: A schedule with no data for each name. Its loss is drawn with its 95% band.
        held_out: Measured runs that were not fitted, given like `curves`. Their markers are hollow.
        size: The model's size in the predicted runs, if that varied among the fitted ones.
        batch_size: Their batch size, likewise.
        ax: Two matplotlib Axes, or one for the losses alone. By default, a new figure.
        xscale: "linear" or "log", for the steps. By default "log" only if some run is over four
            times as long as every fitted one.
        yscale: "linear" (the default) or "log", for the losses.

    Returns:
        The `Picture`.
    """
    expect(model, LossModel, "fit")
    if not isinstance(predicted or {}, Mapping):
        raise SpectralError('Name the schedules to predict, as in {"cosine": schedule}.')
    check_scales(xscale, yscale)
    runs: list[_Shown] = []
    finals: dict[str, list[Curve]] = {"fitted": [], "held out": []}
    for group, given in zip(finals, (curves, held_out or {}), strict=True):
        for label, curve in named_curves(given):
            if len(curve.steps) == 1:
                finals[group].append(curve)
            else:
                hollow, scales = group != "fitted", own_scales(model, curve)
                runs.append(
                    _Shown(label + hollow * " (held out)", curve.schedule, scales, curve, hollow)
                )
    for label, schedule in (predicted or {}).items():
        scales = {"size": size, "batch_size": batch_size}
        runs.append(_Shown(f"{label}{_PREDICTED}", checked_schedule(schedule), scales))
    if any(finals.values()) and not runs:
        picture, (alone,) = canvas(ax, 1, size=_SIZE)
        _draw_finals(alone, model, finals)
        return finished(picture, title, whole_figure=ax is None)
    picture, (losses, beside) = canvas(ax, 2, size=_SIZE)
    indices = [index for _, index in zip(runs, unused(losses, beside), strict=False)]
    squeezed = _squeezed(runs)
    if losses:
        measured = any(run.curve for run in runs)
        set_axis(losses, "x", "step", xscale, "log" if squeezed else "linear")
        quantity = "loss: measured (markers) and modelled (lines)" if measured else "modelled loss"
        set_axis(losses, "y", quantity, yscale, "linear")
        _draw_losses(losses, model, runs, indices)
    if beside and any(finals.values()):
        _draw_finals(beside, model, finals)
    elif beside:
        set_axis(beside, "x", "step", xscale, "log" if squeezed else "linear")
        drawn = draw_rates(beside, [run.schedule for run in runs], indices, xscale)
        for each, run in zip(drawn, runs, strict=True):
            if not losses:
                name(each, run.label)
    return finished(picture, title, whole_figure=ax is None)


def _squeezed(runs: list[_Shown]) -> bool:
    """Whether a linear axis would leave the fitted runs little room."""
    lengths = [run.schedule.steps for run in runs if run.curve and not run.held_out]
    return bool(lengths) and any(run.schedule.steps > _MUCH_LONGER * max(lengths) for run in runs)


def _draw_losses(axes: Axes, model: LossModel, runs: list[_Shown], indices: list[int]) -> None:
    """What was measured sets the view. Predictions may add as much again on each side."""
    longest = max((float(run.schedule.steps) for run in runs), default=0)
    with focus(axes) as in_view:
        drawn = [_draw_run(axes, model, *each, longest) for each in zip(runs, indices, strict=True)]
        if not drawn:
            return
        measured = [x.measured for x in drawn if x.measured]
        firm = measured or [(x.steps, x.middle) for x in drawn]
        every = [*measured, *((x.steps, y) for x in drawn for y in (x.middle, *x.band))]
        crowded = measured and axes.get_xscale() == "linear"
        heights = np.hstack(_without_steep_start(firm) if crowded else [y for _, y in firm])
        room = max(np.ptp(heights), _LEAST_ROOM * heights.min())
        low, high = heights.min() - room, heights.max() + room
        others = _without_steep_start(every) if crowded else [y for _, y in every]
        in_view += [heights, np.hstack(others).clip(low, high)]
    for each in drawn:
        name(each.line, each.label + " (ends out of view)" * (not low <= each.middle[-1] <= high))


def _draw_finals(axes: Axes | None, model: LossModel, groups: dict[str, list[Curve]]) -> None:
    if axes is None:
        return
    set_axis(axes, "x", "modelled final loss", None, "linear")
    set_axis(axes, "y", "measured loss above the modelled, %", None, "linear")
    with focus(axes) as in_view:
        axes.axhline(0, **GUIDE)
        for index, (label, curves) in enumerate(groups.items()):
            if curves:
                measured, modelled, factors = compared(model, curves)
                low, high, errors = 100 * (
                    np.array([1 / factors, factors, measured / modelled]) - 1
                )
                bands = axes.vlines(modelled, low, high, shaded(index)["color"], alpha=0.55)
                look = marked(index, markerfacecolor="none") if index else marked(index)
                name(plot(axes, modelled, errors, linestyle="", **look), label)
                name(bands, f"95% bands, {label}")
                # Runs that diverged would flatten the rest.
                reach = _FAR_ERRORS * max(np.median(high), np.median(np.abs(errors)))
                in_view += [x[np.abs(x) <= reach] for x in (low, high, errors)]


def _draw_run(axes: Axes, model: LossModel, run: _Shown, index: int, longest: float) -> _Drawn:
    label, linear = run.label, axes.get_xscale() == "linear"
    first, last = float(model.known_from(run.schedule)), float(run.schedule.steps)
    if first >= last:
        first, label = 0, f"{label}, too short for this fit"
    steps = np.linspace(first, last, _POINTS)
    if not linear:
        steps = np.append(steps, np.geomspace(max(first, 1), max(last, 1), _POINTS // 4))
    steps = np.unique(steps.round())
    middle = model.predict(run.schedule, steps, **run.scales)
    if run.curve is None:
        drawn = plot(axes, steps, middle, **line(index))
        band = model.band(run.schedule, steps, **run.scales)
        name(
            axes.fill_between(steps, *band, **shaded(index)),
            f"95% band of {run.label.removesuffix(_PREDICTED)}",
        )
        return _Drawn(label, drawn, steps, middle, band)
    marker = marked(index, markerfacecolor="none") if run.held_out else marked(index)
    # The line has the marker for the legend only.
    drawn = plot(axes, steps, middle, **marker | line(index, linewidth=1.2), markevery=[])
    _, at, losses = _spaced(after_warmup(run.curve), longest, linear)
    plot(axes, at, losses, linestyle="", zorder=1.9, **marker)
    return _Drawn(label, drawn, steps, middle, measured=(at, losses))


def _spaced(curve: Curve, longest: float, linear: bool) -> Curve:
    """One mean for each marker's share of the axis."""
    places = curve.steps / longest if linear else np.log1p(curve.steps) / np.log1p(longest)
    span = 1 if linear else 1 - places[0]
    return averaged(curve, np.unique(places * _MARKERS // span, return_index=True)[1])


def _without_steep_start(points: list[_Points]) -> list[Floats]:
    """The losses to keep in view: the first few may take up half of it, and no more."""
    later = np.hstack([y[x >= x[0] + _EARLY * (x[-1] - x[0])] for x, y in points])
    return [np.minimum(y, later.max() + np.ptp(later)) for _, y in points]
