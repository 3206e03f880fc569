"""Risk against steps, and against eigenvalues."""

import textwrap

import numpy as np

from spectral.analysis.scaling import Rates
from spectral.calculator.results import ModeRisks, RiskCurve
from spectral.paper.sandwich import Sandwich
from spectral.plots.canvas import (
    GUIDE,
    Picture,
    canvas,
    drawable,
    expect,
    focus,
    legend,
    line,
    log_axes,
    marked,
)

_PARTS = ("total", "bias", "variance")
_MOST_POINTS = 5000
_TITLE_WIDTH = 72


def curve(result: RiskCurve, *, title: str = "", xlabel: str = "step") -> Picture:
    expect(result, RiskCurve, "risk_curve or final_risks")
    picture, (axes,) = canvas()
    log_axes(
        axes, xlabel, "excess risk" if result.test_loss is None else "excess risk, and test loss"
    )
    order = np.argsort(result.steps)
    steps, values = drawable(result.steps[order]), result.values()
    for index, name in enumerate(name for name in (*_PARTS, "test_loss") if name in values):
        dots = marked(index) if len(steps) < 12 else {}
        axes.plot(
            steps, drawable(values[name][order]), label=name.replace("_", " "), **line(index) | dots
        )
    focus(axes, [values.get("test_loss", result.total), result.total], below=1e4)
    title = textwrap.fill(title + ("" if result.stable else " (unstable)"), _TITLE_WIDTH)
    axes.set_title(title, fontsize=10, parse_math=False)
    legend(axes)
    return picture


def modes(result: ModeRisks) -> Picture:
    """Each mode's risk, and the risk of all modes up to each eigenvalue."""
    expect(result, ModeRisks, "risk_by_mode")
    picture, (each, summed) = canvas(1, 2, (5.2, 4.2))
    log_axes(each, "eigenvalue λ", "risk of the mode")
    summed.set(xscale="log", xlabel="eigenvalue λ", ylabel="risk of all modes up to λ")
    order = np.argsort(result.eigenvalues)
    # Log-spaced from the top, where eigenvalues are few and far apart.
    shown = len(order) - np.unique(
        np.geomspace(1, len(order), 4 * _MOST_POINTS).round().astype(int)
    )
    eigenvalues = drawable(result.eigenvalues[order][shown])
    for index, name in enumerate(_PARTS):
        values = np.minimum(getattr(result, name)[order], 1e250)
        summed.plot(eigenvalues, drawable(np.cumsum(values)[shown]), label=name, **line(index))
        if index:
            style = marked(index, markersize=2.5, linestyle="", rasterized=True)
            each.plot(eigenvalues, drawable(values[shown]), label=name, **style)
    focus(each, np.maximum(result.total, result.total.max() * 1e-12), below=1e2)
    if not result.stable:
        picture.figure.suptitle("Unstable run: values past 1e200 are not drawn", fontsize=10)
    legend(each)
    legend(summed)
    return picture


def rates(result: Rates) -> Picture:
    expect(result, Rates, "rates")
    picture, (axes, slopes) = canvas(1, 2, (5.2, 4.2))
    log_axes(axes, "steps T", "final excess risk", base=2)
    steps, total = drawable(result.curve.steps), result.curve.total
    for index, name in enumerate(_PARTS):
        axes.plot(steps, drawable(getattr(result.curve, name)), label=name, **line(index))
    slopes.set_xscale("log", base=2)
    slopes.set(xlabel="steps T", ylabel="d log risk / d log T")
    slopes.plot(np.sqrt(steps[1:] * steps[:-1]), result.slopes, label="local slope", **marked(0))
    if result.total.supported:
        fitted = steps[steps >= result.fitted_from]
        fit = rf"fit $T^{{{result.exponent:.3f}}}\,(\log T)^{{{result.log_power:.2f}}}$"
        slopes.plot(
            fitted, result.exponent + result.log_power / np.log(fitted), label=fit, **line(1)
        )
    if result.minimax is not None:
        label = f"minimax exponent {result.minimax:.3f}"
        axes.plot(
            steps, total[-1] / 4 * (steps / steps[-1]) ** result.minimax, label=label, **GUIDE
        )
        slopes.axhline(result.minimax, label=label, **GUIDE)
    focus(axes, total, below=1e5)
    legend(axes)
    legend(slopes)
    return picture


def bounds(result: Sandwich) -> Picture:
    expect(result, Sandwich, "risk_between_bounds")
    picture, (axes,) = canvas()
    log_axes(axes, "steps T", "final excess risk", base=2)
    labels = {
        "theorem1": "Theorem 1",
        "sharp": "sharp upper bound",
        "total": "exact risk",
        "best_linear": "best linear method",
        "theorem2": "Theorem 2",
    }
    table, order = result.columns(), np.argsort(result.steps)
    for index, (name, label) in zip((3, 4, 0, 1, 2), labels.items(), strict=True):
        values = drawable(table[name])[order]
        if not np.isnan(values).all():
            axes.plot(
                drawable(result.steps)[order], values, label=label, **line(index) | marked(index)
            )
    legend(axes)
    return picture
