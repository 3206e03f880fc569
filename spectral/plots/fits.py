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
from spectral.plots.canvas import Picture, Where, canvas, expect
from spectral.plots.scales import check_scales, focus, plot, set_axis
from spectral.plots.schedules import draw_rates
from spectral.plots.style import line, marked, shaded, unused
from spectral.plots.words import finished, name
from spectral.schedules import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS, _MARKERS = 400, 45
_PREDICTED = " (predicted)"
_EARLY = 1 / 20


class _Measured(NamedTuple):
    label: str
    schedule: Schedule
    curve: Curve | None = None
    held_out: bool = False


@documented
def fitted(
    model: LossModel,
    curves: Mapping[str, Any],
    predicted: Mapping[str, Schedule] | None = None,
    *,
    held_out: Mapping[str, Any] | None = None,
    ax: Where = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
) -> Picture:
    """Draw a fitted model's losses as lines, with the measured ones as markers, beside the rates.

    Neighbouring losses are averaged, so that the markers stand apart. Warm-ups are left out of the
    losses, and lines begin at the first step that was fitted.

    Args:
        model: What `fit` gave.
        curves: The fitted runs, as `fit` takes them. A dict names them.
        predicted: A schedule with no data for each name. Its loss is drawn with its 95% band.
        held_out: Measured runs that were not fitted, given like `curves`. Their markers are hollow.
        ax: Two matplotlib Axes, or one for the losses alone. By default, a new figure.
        xscale: "linear" (the default) or "log", for the steps.
        yscale: "linear" (the default) or "log", for the losses.

    Returns:
        The `Picture`.
    """
    expect(model, LossModel, "fit")
    if not isinstance(predicted or {}, Mapping):
        raise SpectralError('Name the schedules to predict, as in {"cosine": schedule}.')
    check_scales(xscale, yscale)
    runs = [_Measured(label, x.schedule, x) for label, x in named_curves(curves)]
    for label, curve in named_curves(held_out or {}):
        runs.append(_Measured(f"{label} (held out)", curve.schedule, curve, held_out=True))
    for label, schedule in (predicted or {}).items():
        runs.append(_Measured(f"{label}{_PREDICTED}", checked_schedule(schedule)))
    picture, (losses, rates) = canvas(ax, 2, size=(5.8, 4.4))
    indices = [index for _, index in zip(runs, unused(losses, rates), strict=False)]
    if losses:
        measured = any(run.curve for run in runs)
        set_axis(losses, "x", "step", xscale, "linear")
        quantity = "loss: measured (markers) and modelled (lines)" if measured else "modelled loss"
        set_axis(losses, "y", quantity, yscale, "linear")
        longest = max((float(run.schedule.steps) for run in runs), default=0)
        with focus(losses) as in_view:
            points = [
                part
                for run, index in zip(runs, indices, strict=True)
                for part in _draw_run(losses, model, run, index, longest)
            ]
            crowded = measured and losses.get_xscale() == "linear"
            in_view += _without_steep_start(points) if crowded else [y for _, y in points]
    if rates:
        drawn = draw_rates(rates, [run.schedule for run in runs], indices, xscale)
        for each, run in zip(drawn, runs, strict=True):
            if not losses:
                name(each, run.label)
    return finished(picture, title, whole_figure=ax is None)


def _draw_run(
    axes: Axes, model: LossModel, run: _Measured, index: int, longest: float
) -> list[tuple[Floats, Floats]]:
    """Returns the steps and the losses of each thing that it draws."""
    label, linear = run.label, axes.get_xscale() == "linear"
    first, last = float(model.known_from(run.schedule)), float(run.schedule.steps)
    if first >= last:
        first, label = 0, f"{label}, too short for this fit"
    steps = np.linspace(first, last, _POINTS)
    if not linear:
        steps = np.append(steps, np.geomspace(max(first, 1), max(last, 1), _POINTS // 4))
    steps = np.unique(steps.round())
    middle = model.predict(run.schedule, steps)
    if run.curve is None:
        name(plot(axes, steps, middle, **line(index)), label)
        band = model.band(run.schedule, steps)
        name(
            axes.fill_between(steps, *band, **shaded(index)),
            f"95% band of {run.label.removesuffix(_PREDICTED)}",
        )
        return [(steps, edge) for edge in band]
    marker = marked(index, markerfacecolor="none") if run.held_out else marked(index)
    # The line has the marker for the legend only.
    name(plot(axes, steps, middle, **marker | line(index, linewidth=1.2), markevery=[]), label)
    _, at, losses = _spaced(after_warmup(run.curve), longest, linear)
    plot(axes, at, losses, linestyle="", zorder=1.9, **marker)
    return [(steps, middle), (at, losses)]


def _spaced(curve: Curve, longest: float, linear: bool) -> Curve:
    """One mean for each marker's share of the axis."""
    places = curve.steps / longest if linear else np.log1p(curve.steps) / np.log1p(longest)
    span = 1 if linear else 1 - places[0]
    return averaged(curve, np.unique(places * _MARKERS // span, return_index=True)[1])


def _without_steep_start(points: list[tuple[Floats, Floats]]) -> list[Floats]:
    """The losses to keep in view: the first few may take up half of it, and no more."""
    later = np.hstack([y[x >= x[0] + _EARLY * (x[-1] - x[0])] for x, y in points])
    return [np.minimum(y, later.max() + np.ptp(later)) for _, y in points]
