"""The final risk: against eigenvalues, against T with its slopes, and between its bounds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from spectral.analysis.scaling import Rates
from spectral.calculator.results import ModeRisks
from spectral.docstrings import documented
from spectral.paper.sandwich import Sandwich
from spectral.plots.canvas import Picture, Where, canvas, expect, joined
from spectral.plots.curves import RISKS, LabelledCurve, draw_parts, kind_remark, remark
from spectral.plots.scales import LARGEST, check_scales, drawable, focus, plot, set_axis
from spectral.plots.style import DASHES, GUIDE, line, marked, overlaid, unused
from spectral.plots.words import finished, name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000
_NEGLIGIBLE = 1e-12
_LEAST_SLOPE_RANGE = 0.1
_BOUNDS = {
    "theorem1": ("Theorem 1, an upper bound", 3),
    "sharp": ("sharp upper bound", 4),
    "total": ("exact risk", 0),
    "best_linear": ("best linear method", 1),
    "theorem2": ("Theorem 2, a lower bound", 2),
}
"""From the top down, each with its place among the colours."""


@documented
def modes(
    result: ModeRisks,
    *,
    ax: Where = None,
    label: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
) -> Picture:
    """Draw each mode's risk against its eigenvalue, and the risk of all modes up to each one.

    A band of modes is drawn at its middle, with the mean risk of its modes. The last band of an
    infinite spectrum shows only in the sums.

    Args:
        result: What `risk_by_mode` gave.
        ax: Two matplotlib Axes, or one for the first panel alone. By default, a new figure.
        label: The run's name in the legend. With one, the run has one colour, and its parts differ
            by marker and dash.
        xscale: "linear" or "log" (the default), for the eigenvalues.
        yscale: "linear" or "log", for both panels. By default only the first is log.

    Returns:
        The `Picture`.
    """
    expect(result, ModeRisks, "risk_by_mode")
    check_scales(xscale, yscale)
    picture, (each, summed) = canvas(ax, 2, size=(5.2, 4.2))
    order = np.argsort(result.eigenvalues, kind="stable")
    # Log-spaced from the top, where eigenvalues are few and far apart.
    ranks = np.unique(np.geomspace(1, len(order), _MOST_POINTS).round().astype(int))
    shown = len(order) - ranks[::-1] if len(order) > _MOST_POINTS else np.arange(len(order))
    if result.stable:  # the smallest eigenvalues could take the whole axis and add nothing
        below = np.cumsum(np.minimum(result.total[order], LARGEST))
        shown = shown[below[shown] >= _NEGLIGIBLE * below[-1]]
    banded = result.counts is not None and bool(result.counts.max() > 1)
    indices = dict(zip(RISKS, unused(each, summed), strict=False))
    run = indices["total"] if label else None
    names = {x: joined(label, x) + remark(getattr(result, x), result) for x in RISKS}
    for axes in picture.axes:
        set_axis(axes, "x", "eigenvalue λ", xscale)
    if each:
        quantity = "risk of one mode" + " (mean within a band)" * banded
        set_axis(each, "y", quantity, yscale)
        _each_mode(each, result, order[shown], indices, names, run)
    if summed:
        set_axis(
            summed, "y", "risk of all modes up to λ", yscale, "linear" if result.stable else "log"
        )
        for place, part in enumerate(RISKS):
            sums = np.cumsum(np.minimum(getattr(result, part)[order], LARGEST))[shown]
            at = result.eigenvalues[order[shown]]
            style = line(indices[part], linestyle=DASHES[place])
            style |= marked(indices[part]) if len(shown) < 12 else {}
            style = style if run is None else _of_run(summed, run, part, at, sums)
            # Within a band, the sum rises steadily.
            style["drawstyle"] = "default" if banded else "steps-post"
            name(plot(summed, at, sums, **style), names[part])
    return finished(picture, title, whole_figure=ax is None)


def _of_run(axes: Axes, run: int, part: str, at: np.ndarray, values: np.ndarray) -> dict[str, Any]:
    across, up = drawable(at, axes.get_xscale()), drawable(values, axes.get_yscale())
    places = axes.xaxis.get_transform().transform(across)
    return overlaid(run, RISKS.index(part), np.where(np.isnan(up), np.nan, places))


def _each_mode(
    axes: Axes,
    result: ModeRisks,
    rows: np.ndarray,
    indices: dict[str, int],
    names: dict[str, str],
    run: int | None,
) -> None:
    eigenvalues, counts = result.eigenvalues[rows], np.ones(len(rows))
    if result.counts is not None and result.lowest is not None:
        rows = rows[np.isfinite(result.counts[rows])]
        eigenvalues = np.sqrt(result.eigenvalues[rows]) * np.sqrt(result.lowest[rows])
        counts = result.counts[rows]
    total = result.total[rows] / counts
    with focus(axes, below=1e3) as in_view:
        for part in RISKS[1:]:
            size = 2.5 if len(rows) > 50 else 4.5
            style = marked(indices[part], markersize=size, linestyle="")
            values = getattr(result, part)[rows] / counts
            style = style if run is None else _of_run(axes, run, part, eigenvalues, values)
            drawn = plot(axes, eigenvalues, values, rasterized=len(rows) > 2000, **style)
            name(drawn, names[part])
        # Listed modes can fall without end, but a band of tiny ones may hold most of the risk.
        held = np.minimum(result.total[rows], LARGEST)
        in_view.append(total[held >= _NEGLIGIBLE * np.max(held, where=held < LARGEST, initial=0)])
    if (past := total >= LARGEST).any():
        at, top = eigenvalues[past], np.full(np.count_nonzero(past), 0.98)
        style = marked(indices["total"], marker="^", markersize=6, linestyle="")
        axes.plot(at, top, transform=axes.get_xaxis_transform(), label="above $10^{200}$", **style)
        axes.update_datalim([(x, 1) for x in (at.min(), at.max())], updatey=False)


@documented
def rates(
    result: Rates,
    *,
    ax: Where = None,
    label: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
) -> Picture:
    """Draw the final risk against the number of steps T, and its local slopes with their fit.

    The minimax slope is the best that any algorithm has in infinite dimension. It gives no level,
    so its line is placed under the whole curve.

    Args:
        result: What `rates` gave.
        ax: Two matplotlib Axes, or one for the risks alone. By default, a new figure.
        label: The result's name in the legend. With one, bias and variance are left out.
        xscale: "linear" or "log" (the default), for T.
        yscale: "linear" or "log" (the default), for the risks.

    Returns:
        The `Picture`.
    """
    expect(result, Rates, "rates")
    check_scales(xscale, yscale)
    picture, (risks, slopes) = canvas(ax, 2, size=(5.2, 4.2))
    steps, index = drawable(result.curve.steps), next(unused(risks, slopes))
    for axes in picture.axes:
        set_axis(axes, "x", "steps T", xscale, base=2)
    if risks:
        set_axis(risks, "y", "final excess risk", yscale)
        series = LabelledCurve(label, result.curve, index if label else None)
        draw_parts(risks, [series], RISKS[:1] if label else RISKS)
        if result.minimax:
            _minimax_guide(risks, steps, result.curve.total, result.minimax)
    if slopes:
        set_axis(slopes, "y", "local slope, d log risk / d log T", None, "linear")
        middles = np.sqrt(steps[1:] * steps[:-1])
        name(plot(slopes, middles, result.slopes, **marked(index)), label or "local slope")
        if result.total.supported:
            fitted = steps[steps >= result.fitted_from]
            values = result.exponent + result.log_power / np.log(fitted)
            style = line(index if label else next(unused(slopes)), linestyle="--")
            plot(slopes, fitted, values, label=_fit_label(result), **style)
        if result.minimax is not None:
            text = f"minimax exponent {result.minimax:.3f}, for d = ∞".replace("-", "−")
            if all(x.get_label() != text for x in slopes.lines):
                slopes.axhline(result.minimax, label=text, **GUIDE)
        if (known := result.slopes[np.isfinite(result.slopes)]).size:
            around = np.median(known) + np.array([-0.5, 0.5]) * _LEAST_SLOPE_RANGE
            slopes.update_datalim([(1, y) for y in around], updatex=False)
    return finished(picture, title, whole_figure=ax is None)


def _minimax_guide(axes: Axes, steps: np.ndarray, total: np.ndarray, exponent: float) -> None:
    """One for each exponent, under every curve that has it."""
    text = f"minimax slope $T^{{{exponent:.3g}}}$ (any level)"
    levels = [drawable(total) / steps**exponent / 2]
    for earlier in [x for x in axes.lines if x.get_label() == text]:
        at, values = np.asarray(earlier.get_xydata()).T
        levels.append(values / at**exponent)
        steps = np.union1d(steps, at)
        earlier.remove()
    if not np.isnan(known := np.hstack(levels)).all():
        plot(axes, steps, np.nanmin(known) * steps**exponent, label=text, **GUIDE)


def _fit_label(result: Rates) -> str:
    power = f"T^{{{result.exponent:.3f}}}" if result.exponent else ""
    log = rf"(\log T)^{{{result.log_power:.2f}}}" if result.log_power else ""
    return rf"fit ${power}\,{log}$" if power or log else "fit: a constant"


@documented
def bounds(
    result: Sandwich,
    *,
    ax: Where = None,
    label: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
) -> Picture:
    """Draw the final risk against the number of steps T, between the bounds that apply.

    Args:
        result: What `spectral.paper.sandwich.risk_between_bounds` gave.
        xscale: "linear" or "log" (the default), for T.
        yscale: "linear" or "log" (the default), for the risks.

    Returns:
        The `Picture`.
    """
    expect(result, Sandwich, "risk_between_bounds")
    check_scales(xscale, yscale)
    picture, _ = canvas(ax)
    (axes,) = picture.axes
    set_axis(axes, "x", "steps T", xscale, base=2)
    set_axis(axes, "y", "final excess risk", yscale)
    table, steps = result.columns(), np.array(result.steps, dtype=np.float64)
    indices, order = [x for x, _ in zip(unused(axes), _BOUNDS, strict=False)], np.argsort(steps)
    for column, (text, place) in _BOUNDS.items():
        values = drawable(table[column], axes.get_yscale())[order]
        if not np.isnan(values).all():
            style = line(indices[place], linestyle=DASHES[place]) | marked(indices[place])
            shown = text if result.kind == "exact" else text.removeprefix("exact ")
            drawn = plot(axes, steps[order], values, **style)
            name(drawn, joined(label, shown) + kind_remark(result.kind))
    return finished(picture, title, whole_figure=ax is None)
