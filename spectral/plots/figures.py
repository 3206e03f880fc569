"""The paper's figures."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from spectral.display import count_text
from spectral.paper.experiment import Experiment
from spectral.paper.panels import PANELS, Line, PanelCurves, Slope
from spectral.paper.plane import Plane
from spectral.plots.canvas import (
    GUIDE,
    Picture,
    canvas,
    colour,
    drawable,
    focus,
    legend,
    line,
    log_axes,
    marked,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def panels(curves: PanelCurves) -> Picture:
    """Figure 5.1."""
    names = list(dict.fromkeys(item.panel for item in curves.lines))
    columns = min(len(names), 3)
    size = (6.4, 4.8) if len(names) == 1 else (4.7, 4.1)
    picture, grid = canvas(-(-len(names) // columns), columns, size)
    for axes in grid[len(names) :]:
        axes.remove()
    for name, axes in zip(names, grid, strict=False):
        _panel(axes, name, [item for item in curves.lines if item.panel == name])
    for dim in dict.fromkeys(item.dim for item in curves.lines):
        label = "d = ∞" if dim == math.inf else f"d = {count_text(dim)}"
        grid[0].plot([], [], color="0.2", linestyle="-" if dim == math.inf else "--", label=label)
    grid[0].fill_between(
        [], [], color="0.2", alpha=0.2, linewidth=0, label="± one standard deviation"
    )
    grid[0].plot([], [], label="reference slope", **GUIDE)
    handles, labels = grid[0].get_legend_handles_labels()
    own = len(PANELS[names[0]].series)
    picture.figure.legend(
        handles[own:], labels[own:], loc="outside lower center", ncols=4, frameon=False, fontsize=9
    )
    return picture


def _panel(axes: Axes, name: str, lines: list[Line]) -> None:
    panel, widest = PANELS[name], max(item.dim for item in lines)
    log_axes(axes, "steps T", "final excess risk", base=2)
    axes.set_title(f"({name})  {panel.title}", fontsize=11)
    for item in lines:
        index, total = panel.series.index(item.series), item.curve.total
        steps = drawable(item.curve.steps)
        style = marked(index, markevery=2, linestyle="-" if item.dim == math.inf else "--")
        if item.dim == widest:
            axes.plot(steps, total, label=item.series.label, **style)
        else:
            axes.plot(steps, total, markerfacecolor="white", linewidth=1.1, **style)
        low = np.maximum(total - item.deviation, total / 100)
        axes.fill_between(
            steps, low, total + item.deviation, color=colour(index), alpha=0.2, linewidth=0
        )
    by_series = [item for item in lines if item.dim == widest]
    ends = [_slope(axes, slope, by_series[slope.series]) for slope in panel.slopes]
    focus(
        axes, np.concatenate([item.curve.total for item in by_series] + [np.array(ends)]), below=3
    )
    axes.set_xmargin(0.03)
    legend(axes, loc="lower left")


def _slope(axes: Axes, slope: Slope, beside: Line) -> float:
    """Draw it from beside the middle of its series, and return where it ends."""
    middle = len(beside.deviation) // 2
    steps = drawable(beside.curve.steps)[middle:]
    shape = (steps / steps[0]) ** slope.exponent * (
        np.log(steps) / np.log(steps[0])
    ) ** slope.log_power
    values = shape * beside.curve.total[middle] * slope.offset
    axes.plot(steps, values, **GUIDE)
    above = slope.offset > 1
    place = len(steps) // 2
    axes.annotate(
        slope.label,
        (steps[place], values[place]),
        xytext=(2, 2) if above else (-2, -2),
        textcoords="offset points",
        ha="left" if above else "right",
        va="bottom" if above else "top",
        fontsize=9,
    )
    return float(values[-1])


def plane(result: Plane) -> Picture:
    """Figure 4.1."""
    picture, grid = canvas(1, 2, (5.6, 4.4))
    shortfalls = {
        "SGD": result.sgd - result.minimax,
        "Heavy ball": result.momentum - result.minimax,
    }
    top = max(float(shortfall.max()) for shortfall in shortfalls.values())
    for axes, (title, shortfall) in zip(grid, shortfalls.items(), strict=True):
        mesh = axes.pcolormesh(
            result.a, result.b, shortfall, cmap="YlOrRd", vmin=0, vmax=max(top, 0.01)
        )
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), title=title)
        axes.set(xlabel=r"$a$, in $\lambda_i=i^{-a}$", ylabel=r"$b$, in $\lambda_i w_i^2=i^{-b}$")
        axes.axline((1, 1), slope=1, color="black", linewidth=1.3, label="$a=b$")
        axes.axline((2, 1), slope=0.5, color="black", linewidth=1.3, linestyle="--", label="$a=2b$")
        legend(axes, loc="upper left")
    grid[1].text(
        0.98,
        0.03,
        "$a>2b$: $T^{-2(b-1)/a}$",
        ha="right",
        va="bottom",
        transform=grid[1].transAxes,
        bbox={"fc": "white", "ec": "none", "alpha": 0.85},
    )
    picture.figure.supxlabel(
        "For $a>2b$, Algorithm 1's best rate is $T^{-2(b-1)/a}$ up to logarithms, proved from "
        "below and above.\nStill open there: whether other algorithms, such as several passes or "
        "PCA, are optimal.",
        fontsize=10,
    )
    picture.figure.colorbar(mesh, ax=grid, label="measured exponent − minimax exponent")
    return picture


def experiment(result: Experiment) -> Picture:
    """Figure 6.1."""
    picture, (*spectra, losses) = canvas(2, 2, (5.4, 4.0))
    eigenvalues, target = result.problem.eigenvalues, result.problem.target
    shown = {
        r"(a) eigenvalue $\lambda_j$": eigenvalues,
        r"(b) target $|w_j|$": np.abs(target),
        r"(c) signal $\lambda_j w_j^2$": eigenvalues * target**2,
    }
    for axes, (title, values) in zip(spectra, shown.items(), strict=True):
        log_axes(axes, "mode j", title[4:])
        axes.plot(
            np.arange(1, len(values) + 1),
            drawable(values),
            ".",
            markersize=3,
            color=colour(0),
            rasterized=True,
        )
        axes.set_title(title)
    losses.set(xlabel="step", ylabel="half the mean squared error", title="(d) test loss")
    for index, trial in enumerate(result.trials):
        sampled = trial.sampled
        losses.plot(
            trial.predicted.steps,
            drawable(trial.predicted.test_loss),
            label=f"predicted, β = {trial.momentum:g}",
            **line(index),
        )
        losses.errorbar(
            sampled.steps,
            drawable(sampled.test_loss),
            sampled.test_standard_error,
            linestyle="",
            **marked(index),
        )
        losses.plot(
            sampled.steps,
            drawable(trial.network),
            linestyle="",
            markerfacecolor="white",
            **marked(index),
        )
    losses.plot([], [], "o", color="0.2", markersize=4, label="sampled kernel runs")
    losses.plot(
        [], [], "o", color="0.2", markersize=4, markerfacecolor="white", label="ReLU network"
    )
    # An untrained network's loss is a matter of chance, and can be far above the rest.
    start = float(result.trials[0].predicted.values()["test_loss"][0])
    losses.set_ylim(top=min(losses.get_ylim()[1], 1.3 * start))
    losses.set_ylim(bottom=max(0.9 * float(losses.dataLim.ymin), 0))
    legend(losses)
    return picture
