"""The loss of each size of model against compute, and the envelope of those curves."""

from __future__ import annotations

import numpy as np

from spectral.analysis.frontiers import Frontier
from spectral.display import count_text
from spectral.docstrings import documented
from spectral.plots.canvas import Picture, Where, canvas, expect, joined
from spectral.plots.curves import kind_remark
from spectral.plots.scales import check_scales, focus, plot, set_axis
from spectral.plots.style import line, marked, unused
from spectral.plots.words import finished, name

_MOST_SIZES = 6
_REACH = 30
"""A size's curve goes this factor of compute past its neighbours' budgets, to show its bend."""


@documented
def frontier(
    result: Frontier,
    *,
    ax: Where = None,
    label: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
) -> Picture:
    """Draw the final loss of some of the best sizes against compute, and the frontier under them.

    Each point of a curve is a whole run. Where settings were tuned, a size keeps those of the
    budget at which it is best. Any floor of the problem that the features came from is left out.

    Args:
        result: What `frontier` gave.
        label: The result's name in the legend. With one, only the frontier is drawn, so that
            several can share the Axes.
        xscale: "linear" or "log" (the default), for the compute.
        yscale: "linear" or "log" (the default), for the loss.

    Returns:
        The `Picture`.
    """
    from matplotlib import colormaps

    expect(result, Frontier, "frontier")
    check_scales(xscale, yscale)
    picture, _ = canvas(ax)
    (axes,) = picture.axes
    set_axis(axes, "x", "compute C = features × batch size × steps", xscale)
    set_axis(axes, "y", result.quantity, yscale)
    budgets, least = result.compute.astype(np.float64), [run.excess for run in result.runs]
    places = list({run.features: place for place, run in enumerate(result.runs)}.values())
    places = [] if label else places[::-1][:: -(-len(places) // _MOST_SIZES)][::-1]
    index, shades = next(unused(axes)), colormaps["viridis"](np.linspace(0.9, 0.3, len(places)))
    reach = _REACH * (budgets[-1] / budgets[0]) ** (1 / max(len(places), 1))
    with focus(axes, below=2, above=5) as in_view:
        for place, shade in zip(places, shades, strict=True):
            run, budget = result.runs[place], budgets[place]
            span = (
                max(budget / reach, budgets[0] / _REACH),
                min(budget * reach, budgets[-1] * _REACH),
            )
            drawn = plot(axes, *result.sizes.curve(run, *span), color=shade, linewidth=1.2)
            name(drawn, f"{count_text(run.features)} feature{'s' * (run.features > 1)}")
        drawn = plot(axes, budgets, least, **line(index) | marked(index))
        in_view.append(least)
    fit = result.loss_fit
    power = f"exponent {fit.exponent:.3f}".replace("-", "−") if fit and fit.supported else None
    power = f"{power} beside a logarithm" if power and fit and fit.log_power else power
    name(drawn, joined(label or "frontier", power) + kind_remark(result.kind))
    return finished(picture, title, whole_figure=ax is None)
