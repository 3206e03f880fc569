"""Risk and loss against steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spectral import checks
from spectral.calculator.results import Kind, ModeRisks, RiskCurve
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.plots.canvas import Picture, Where, canvas, joined, labelled, listed_axes
from spectral.plots.scales import check_scales, focus, heights, plot, set_axis
from spectral.plots.style import DASHES, GUIDE, line, marked, unused
from spectral.plots.words import PLAIN, finished, name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RISKS = ("total", "bias", "variance")
_LOSSES = {"loss": "training loss", "test_loss": "test loss"}
_FEW_POINTS = 12
_STRETCH_ENDS = 0.7 ** np.arange(12, -1, -1)
"""Shares of a run, equally far apart on a log axis."""
_SHARP_FALL = 1.15
"""How much more the risk falls in one such stretch than in the one before."""
_DEEPEST = 1e4
"""How far under the total its parts stay in view."""


class LabelledCurve(NamedTuple):
    label: str | None
    result: RiskCurve
    style_index: int | None
    """None gives each part a colour of its own."""


@documented
def curve(
    result: RiskCurve | Sequence[RiskCurve] | Mapping[str, RiskCurve],
    *,
    ax: Where = None,
    label: str | None = None,
    parts: str | Sequence[str] | None = None,
    xscale: str | None = None,
    yscale: str | None = None,
    title: str = "",
    xlabel: str | None = None,
) -> Picture:
    """Draw the risk against steps, for one run or several.

    Excess risks leave out the floor, the least loss that any weights have, and losses include it.
    So the two never share a panel: data with test rows gets a second one for its losses.

    Args:
        result: What `risk_curve` or `final_risks` gave, a list of those, or a mapping from labels
            to them.
        ax: The matplotlib Axes to draw on, or two for the risks and the losses. By default, a new
            figure.
        parts: One or more of "total", "bias" and "variance" and, for data, "loss" (on the
            training rows) and "test_loss". By default a result with no label has the first three,
            and others have their total.
        xscale: "linear" or "log". By default it is log, unless the risk falls sharply late in
            the run, as when the rate decays, which a log axis would squeeze.
        yscale: "linear" or "log". By default it is log, but linear for losses that span less
            than a factor of ten.
        xlabel: Plain text under it, by default "step".

    Returns:
        The `Picture`. Write it to a file with `.save("curve.png")`.

    >>> from spectral import Problem, risk_curve, schedules
    >>> problem = Problem([1.0, 0.1], [1.0, 2.0], noise_variance=0.3)
    >>> picture = curve(risk_curve(problem, schedules.cosine(0.5, 1000)))
    """
    results = labelled(result, RiskCurve, "risk_curve or final_risks", label)
    if len(results) > 1 and not isinstance(result, Mapping):
        results = [(joined(own, f"run {i}"), x) for i, (own, x) in enumerate(results, 1)]
    check_scales(xscale, yscale)
    ax = ax if ax is None else listed_axes(ax)
    groups = _groups(parts, results, None if ax is None else len(ax))
    picture, panels = canvas(ax, len(groups), size=(6.4, 4.4) if len(groups) == 1 else (5.4, 4.2))
    free = unused(*panels)
    series = [LabelledCurve(own, x, None if own is None else next(free)) for own, x in results]
    usual = "linear" if any(_needs_linear_steps(x) for _, x in results) else "log"
    for axes, group in zip(panels, groups, strict=True):
        if axes:
            set_axis(axes, "x", "step", xscale, usual)
            if xlabel is not None:
                axes.set_xlabel(xlabel, **PLAIN)
            if group[0] in RISKS:
                set_axis(axes, "y", "excess risk" if "total" in group else joined(*group), yscale)
                draw_parts(axes, series, group)
            else:
                _draw_losses(axes, series, group, yscale)
    return finished(picture, title, whole_figure=ax is None)


def draw_parts(axes: Axes, series: Sequence[LabelledCurve], parts: Sequence[str]) -> None:
    """A part may plunge out of view, and so may a run that diverges beside others that do not."""
    free, any_stable = unused(axes), any(x.result.stable for x in series) or axes.has_data()
    leading = [part for part in parts if part not in ("bias", "variance")] or parts
    with focus(axes, above=10) as in_view:
        for label, result, index in series:
            order, values = np.argsort(result.steps), result.values()
            for place, part in enumerate(parts):
                own = next(free) if index is None else index
                style = line(own) | (marked(own) if len(order) < _FEW_POINTS else {})
                if len(parts) > 1:
                    style |= {"linestyle": DASHES[place], "linewidth": 1.4 if place else 1.9}
                drawn = plot(axes, result.steps[order], values[part][order], **style)
                text = _LOSSES.get(part, part) if len(parts) > 1 or label is None else None
                name(drawn, joined(label, text) + remark(values[part], result))
                shown = heights(drawn)
                if part not in leading:
                    # On linear steps, the first few are too close together to be seen.
                    linear = axes.get_xscale() == "linear"
                    shown = heights(drawn, after=float(result.steps.max()) / 50 * linear)
                    shown = np.maximum(shown, _least(result) / _DEEPEST)
                if any_stable and not result.stable:
                    shown = shown[shown <= values[leading[0]][order[0]]]
                in_view.append(shown)


def _least(result: RiskCurve) -> float:
    return float(np.min(result.total, where=result.total > 0, initial=np.inf))


def remark(values: np.ndarray, result: RiskCurve | ModeRisks) -> str:
    """Why a line may be missing, or leave the picture, and its kind."""
    why = " (zero)" if not values.any() else "" if result.stable else " (unstable)"
    return why + kind_remark(result.kind)


def kind_remark(kind: Kind) -> str:
    return "" if kind == "exact" else f" ({kind})"


def _draw_losses(
    axes: Axes, series: Sequence[LabelledCurve], parts: Sequence[str], scale: str | None
) -> None:
    losses = np.hstack([x.result.values()[part] for x in series for part in parts])
    usual = "linear" if losses.max() / 10 < losses.min() else "log"
    set_axis(axes, "y", "loss" if len(parts) > 1 else _LOSSES[parts[0]], scale, usual)
    draw_parts(axes, series, parts)
    floors = {x.result.loss_floor for x in series if "loss" in parts}
    for floor in filter(None, floors):
        text = f"least training loss, {floor:.4g}"
        if floor > losses.min() / 10 and all(x.get_label() != text for x in axes.lines):
            axes.axhline(floor, label=text, **GUIDE)


def _groups(
    parts: str | Sequence[str] | None,
    results: list[tuple[str | None, RiskCurve]],
    given_axes: int | None,
) -> list[list[str]]:
    """The parts for each panel."""
    held = [part for part in _LOSSES if all(part in x.values() for _, x in results)]
    if parts is None:
        risks = list(RISKS if results[0][0] is None else RISKS[:1])
        both = "test_loss" in held if given_axes is None else given_axes > 1 and bool(held)
        return [risks, held] if both else [risks]
    names = [parts] if isinstance(parts, str) else checks.as_list(parts)
    chosen = dict.fromkeys(checks.choice("a part", part, (*RISKS, *_LOSSES)) for part in names)
    if missing := [part for part in chosen if part not in (*RISKS, *held)]:
        rows = " with test rows, or one with test eigenvalues," * (missing[0] == "test_loss")
        raise SpectralError(f"Only a problem from data{rows} has the part {missing[0]!r}.")
    groups = [own for kind in (RISKS, held) if (own := [x for x in chosen if x in kind])]
    if not groups:
        raise SpectralError(f"parts is empty. Choose from {joined(*RISKS, *held)}.")
    if len(groups) == 2 and given_axes == 1:
        raise SpectralError(
            "Losses include their floor and excess risks do not, so one Axes cannot compare them. "
            'Give two Axes, or use parts=["loss", "test_loss"].'
        )
    return groups


def _needs_linear_steps(result: RiskCurve) -> bool:
    """Whether there is only step 0, or late in the run the risk falls ever faster."""
    order = np.argsort(result.steps)
    steps, total = result.steps[order].astype(np.float64), result.total[order]
    if not steps[-1]:
        return True
    usable = (steps > 0) & (total > 0) & np.isfinite(total)
    if np.count_nonzero(usable & (steps > _STRETCH_ENDS[-2] * steps[-1])) < 3:
        return False
    marks = np.log(steps[-1] * _STRETCH_ENDS)
    marks = marks[marks >= np.log(steps[usable][0])]
    falls = -np.diff(np.interp(marks, np.log(steps[usable]), np.log(total[usable])))
    return bool((np.diff(falls.clip(0)) > np.log(_SHARP_FALL)).any())
