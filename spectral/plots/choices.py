"""Tuned runs side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from inspect import signature
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spectral.analysis.batches import StepsToTarget
from spectral.analysis.comparison import Comparison
from spectral.analysis.critical import size_text
from spectral.analysis.tuning import Tuned
from spectral.arrays import Floats
from spectral.calculator.options import checked_tolerance
from spectral.calculator.risks import risk_curve
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.plots.canvas import (
    Picture,
    Where,
    canvas,
    joined,
    labelled,
    listed_axes,
    new_figure,
    styled,
)
from spectral.plots.curves import kind_remark
from spectral.plots.scales import check_scales, drawable, focus, plot, set_axis
from spectral.plots.schedules import draw_rates
from spectral.plots.style import GUIDE, line, marked, unused
from spectral.plots.words import PLAIN, entitle, finished, legend, name, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 200
_FEW_RUNS = 3
"""A legend of more would cover the curves, and the final values are their key."""
_DRAWN = 1e-7
"""The tolerance of a line. An axis of test losses may span only their last digits."""


class _Entry(NamedTuple):
    label: str
    steps: Floats
    values: Floats
    final: float
    digits: int

    def __str__(self) -> str:
        return f"{self.label}: {self.final:.{self.digits}g}"


@documented
def comparison(
    problem: Problem,
    runs: Tuned | Comparison | Sequence[Tuned] | Mapping[str, Tuned],
    *,
    ax: Where = None,
    label: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
    **options: Any,
) -> Picture:
    """Draw tuned runs: their rates, their risks along the way and, for several, their final risks.

    Runs that were all tuned for test loss show that in place of the risk.

    Args:
        problem: The problem that they were tuned on.
        runs: What `tune`, `optimal_schedule` or `compare` gave, a list of tuned runs, or a
            mapping from labels to them.
        ax: Matplotlib Axes: one for the risks alone, two for the rates and the risks, or three
            for the final risks too. By default, a new figure.
        label: A name for one run, or words to go before the name of each.
        xscale: "linear" (the default) or "log", for the steps.
        yscale: "linear" or "log", for the risks. By default it is log, and linear for test loss.
        **options: Those of `risk_curve` that the runs were tuned with, such as `batch_size`.

    Returns:
        The `Picture`.
    """
    given = runs.ranked if isinstance(runs, Comparison) else runs
    named = labelled(given, Tuned, "tune, optimal_schedule or compare")
    check_scales(xscale, yscale)
    picture, (rates, risks, finals) = _comparison_canvas(ax, len(named))
    held_out = all(run.minimised == "test_loss" for _, run in named)
    shown, quantity = ("test_loss", "test loss") if held_out else ("total", "excess risk")
    entries, logarithmic = [], (xscale or (risks.get_xscale() if risks else "")) == "log"
    options["tolerance"] = max(checked_tolerance(options.get("tolerance", _DRAWN)), _DRAWN)
    for own, run in named:
        own = own or joined(run.schedule.label, _method_label(run.method), _average_label(run))
        text = label if label and len(named) == 1 else joined(label, own)
        at = _steps_shown(run.schedule.steps, logarithmic)
        keywords = options | dict(run.options)
        values = risk_curve(problem, run.schedule, run.method, at=at, **keywords).values()[shown]
        final, digits = run.risk.values()[shown], 6 if held_out else 4
        entries.append(
            _Entry(
                text + kind_remark(run.risk.kind), np.array(at, dtype=float), values, final, digits
            )
        )
    indices = [index for _, index in zip(named, unused(rates, risks, finals), strict=False)]
    if rates:
        drawn = draw_rates(rates, [run.schedule for _, run in named], indices, xscale)
        for each, entry in zip(drawn, entries, strict=True):
            if not (risks or finals):
                name(each, entry.label)
        legend(rates)
    if risks:
        set_axis(risks, "x", "step", xscale, "linear")
        set_axis(risks, "y", quantity, yscale, "linear" if held_out else "log")
        _along_the_way(risks, entries, indices)
        if not finals or len(entries) <= _FEW_RUNS:
            legend(risks)
    if finals:
        _final_values(finals, entries, indices, quantity)
    entitle(picture, title, whole_figure=ax is None)
    return picture


def _comparison_canvas(ax: Where, runs: int) -> tuple[Picture, list[Axes | None]]:
    if ax is not None:
        given = listed_axes(ax)
        return canvas([*given, None] if len(given) == 2 else given, 3, main=1)
    if runs == 1:
        picture, panels = canvas(None, 2, size=(5.2, 4.2))
        return picture, [*panels, None]
    # Subfigures, so that the long names below do not push the panels above aside.
    heights = 3.9, 0.8 + 0.27 * runs
    figure = new_figure(10.4, sum(heights))
    grid = figure.add_gridspec(2, 1, height_ratios=heights)
    upper, lower = map(figure.add_subfigure, (grid[0], grid[1]))
    three = [styled(axes) for axes in (*upper.subplots(1, 2), lower.subplots())]
    return Picture(figure, tuple(three)), list(three)


def _steps_shown(steps: int, logarithmic: bool) -> list[int]:
    even = {steps * part // _POINTS for part in range(_POINTS + 1)}
    early = np.geomspace(1, float(max(steps, 1)), _POINTS // 2 * logarithmic)
    return sorted(even | {min(round(step), steps) for step in early})


def _along_the_way(axes: Axes, entries: list[_Entry], indices: list[int]) -> None:
    with focus(axes) as in_view:
        for entry, index in zip(entries, indices, strict=True):
            style = line(index, linewidth=1.4) | marked(index, markevery=[-1], markersize=5)
            drawn = plot(axes, entry.steps, entry.values, **style)
            name(drawn, str(entry))
            # The first tenth falls so far that it would flatten the differences at the end.
            start = entry.steps[-1] / 10 if axes.get_xscale() == "linear" else 1
            in_view.append(entry.values[entry.steps >= start])


def _final_values(axes: Axes, entries: list[_Entry], indices: list[int], quantity: str) -> None:
    """A row for each run, under any that are there. The rows are also the key to the lines."""
    finals = drawable([entry.final for entry in entries])
    known = finals[np.isfinite(finals)]
    usual = "log" if known.size and known.max() > 10 * known.min() else "linear"
    earlier = [text.get_text() for text in axes.get_yticklabels()] if axes.lines else []
    set_axis(axes, "x", f"final {quantity}", None, usual)
    for row, (entry, index) in enumerate(zip(entries, indices, strict=True), len(earlier)):
        axes.axhline(row, **line(index, linewidth=0.9))
        plot(axes, [entry.final], [row], **marked(index, markersize=7))
    labels = earlier + [wrapped(str(entry), 85) for entry in entries]
    axes.set_yticks(range(len(labels)), labels, fontsize=8.5, **PLAIN)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(visible=False, axis="y")


@documented
def batches(
    results: StepsToTarget | Sequence[StepsToTarget] | Mapping[str, StepsToTarget],
    *,
    ax: Where = None,
    label: str | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
) -> Picture:
    """Draw the steps that reach a target risk against the batch size.

    The critical batch size is where a run needs twice the least number of examples.

    Args:
        results: What `steps_to_target` gave, a list of those, or a mapping from labels to them.
        label: A name for one result, or words to go before the name of each.
        xscale: "linear" or "log" (the default), for the batch size.
        yscale: "linear" or "log" (the default), for the steps.

    Returns:
        The `Picture`.
    """
    named = labelled(results, StepsToTarget, "steps_to_target")
    check_scales(xscale, yscale)
    picture, _ = canvas(ax)
    (axes,) = picture.axes
    targets = {result.target for _, result in named}
    goal = f"an excess risk of {min(targets):g}" if len(targets) == 1 else "the target risk"
    set_axis(axes, "x", "batch size", xscale, base=2)
    set_axis(axes, "y", f"steps to {goal}", yscale)
    apart = axes.get_ylabel() != f"steps to an excess risk of {min(targets):g}" or len(targets) > 1
    for (own, result), index in zip(named, unused(axes), strict=False):
        text = label if label and len(named) == 1 else joined(label, own or _tuned_label(result))
        text = joined(text, f"to {result.target:g}" * apart)
        text += max((kind_remark(run.risk.kind) for run in result.runs if run), default="")
        if callable(result.batch_sizes[0]):
            raise SpectralError("A batch size that is a function of t has no place on this axis.")
        order = np.argsort(result.batch_sizes)
        sizes, steps = drawable(result.batch_sizes)[order], drawable(result.steps, "linear")[order]
        drawn = plot(axes, sizes, steps, **line(index) | marked(index))
        name(drawn, text if any(result.runs) else joined(text, "target not reached"))
        if critical := result.critical_batch_size:
            note = f"its critical batch size, {size_text(critical)}"
            axes.axvline(critical, label=note, **line(index, linewidth=0.8))
    reached = [count for _, result in named for count in result.examples if count]
    if reached and len(targets) == 1:
        sizes = np.unique([float(size) for _, result in named for size in result.batch_sizes])
        _perfect_scaling(axes, np.geomspace(sizes[0], sizes[-1]), min(reached))
    return finished(picture, title, whole_figure=ax is None)


def _perfect_scaling(axes: Axes, sizes: Floats, examples: int) -> None:
    text = "perfect scaling"
    first = all(x.get_label() != text for x in axes.lines)
    with focus(axes) as in_view:
        plot(axes, sizes, examples / sizes, label=text if first else None, **GUIDE)
        in_view.append(examples / sizes[:1])


def _tuned_label(result: StepsToTarget) -> str:
    methods = [run.method for run in result.runs if run]
    if len(set(methods)) > 1:
        return f"{methods[-1].name}, tuned"
    return _method_label(methods[0]) if methods else ""


def _average_label(run: Tuned) -> str:
    return "" if run.ema is None else f"ema = {_near_one(run.ema)}"


def _method_label(method: Method) -> str:
    """With the parameters that are numbers, and are neither zero nor the default."""
    usual = {x.name: x.default for x in signature(method.rule.update).parameters.values()}
    values = {
        name: x
        for name, x in method.parameters.items()
        if isinstance(x, float) and x and (name == "momentum" or x != usual.get(name))
    }
    texts = {name: f"{name} = {value:.3g}" for name, value in values.items()}
    if "momentum" in values:
        texts["momentum"] = f"β = {_near_one(method.beta)}"
    unbroken = (text.replace(" ", "\N{NO-BREAK SPACE}") for text in texts.values())
    return f"{method.name} {', '.join(unbroken)}".strip()


def _near_one(value: Any) -> str:
    if not isinstance(value, float | Fraction):
        return "f(t)"
    return f"1 − {float(1 - value):.2g}" if 0 < 1 - value <= 5e-3 else f"{float(value):.3g}"
