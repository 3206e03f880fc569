"""A fitted model over its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectral.fitting import LossModel
from spectral.fitting.curves import checked_curve, warmup_of
from spectral.plots.canvas import Picture, canvas, colour, expect, legend, line
from spectral.schedules import Schedule

_POINTS, _MOST_DOTS = 400, 2000


def fitted(
    model: LossModel, curves: Mapping[str, Any], predicted: Mapping[str, Schedule] | None = None
) -> Picture:
    """The `model`'s losses, beside the rates.

    `curves` has a (schedule, steps, losses) for each name, drawn as dots. `predicted` has
    schedules with no data, drawn with their bands.
    """
    expect(model, LossModel, "fit")
    measured = {name: checked_curve(curve, name) for name, curve in curves.items()}
    runs = [(name, curve.schedule, curve) for name, curve in measured.items()]
    unmeasured = [(f"{name} (predicted)", run, None) for name, run in (predicted or {}).items()]
    picture, (losses, rates) = canvas(columns=2)
    in_view = []
    for index, (name, schedule, curve) in enumerate([*runs, *unmeasured]):
        steps = np.unique(np.linspace(0, schedule.steps, _POINTS).round())
        values, counts = schedule.stages
        stages = np.searchsorted(np.cumsum(counts), steps[:-1], side="right")
        rates.plot(steps[:-1], values[stages], **line(index))
        steps = steps[steps >= warmup_of(schedule)]
        middle = model.predict(schedule, steps)
        losses.plot(steps, middle, label=name, **line(index))
        in_view.append(middle[len(middle) // 20 :])
        if curve is None:
            band = model.band(schedule, steps)
            losses.fill_between(steps, *band, color=colour(index), alpha=0.2, linewidth=0)
            in_view.append(band.low[-1:])
        else:
            some = slice(None, None, 1 + len(curve.steps) // _MOST_DOTS)
            dots: dict[str, Any] = {"color": colour(index), "markersize": 3, "alpha": 0.4}
            losses.plot(curve.steps[some], curve.losses[some], ".", **dots)
    # The first losses are so high that they would flatten the rest.
    if in_view:
        low, high = min(map(np.min, in_view)), max(map(np.max, in_view))
        losses.set_ylim(low - 0.08 * (high - low), high + 0.08 * (high - low) + 1e-9 * high)
    losses.set(xlabel="step", ylabel="loss", title="Measured (dots) and modelled (lines)")
    rates.set(xlabel="step", ylabel="rate", title="Schedules")
    legend(losses)
    return picture
