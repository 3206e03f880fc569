"""Tuned runs side by side."""

import textwrap
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from spectral.analysis.batches import StepsToTarget
from spectral.analysis.comparison import Comparison
from spectral.analysis.critical import size_text
from spectral.analysis.tuning import Tuned
from spectral.arrays import Floats
from spectral.calculator.risks import risk_curve
from spectral.checks import as_list
from spectral.formulas.profiles import spread
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.plots.canvas import (
    GUIDE,
    Picture,
    canvas,
    drawable,
    expect,
    legend,
    line,
    log_axes,
    marked,
)
from spectral.schedules import Schedule

_LABEL_WIDTH = 52


def comparison(
    problem: Problem, runs: Tuned | Comparison | Sequence[Tuned], **options: Any
) -> Picture:
    """Each run's rates, and what it minimised along the way. It takes `risk_curve`'s options."""
    runs = as_list(runs.ranked if isinstance(runs, Comparison) else runs)
    for run in runs:
        expect(run, Tuned, "tune, optimal_schedule or compare")
    picture, (rate_axes, risk_axes) = canvas(1, 2, (6.2, 4.6))
    rate_axes.set(xlabel="step", ylabel="rate")
    held_out = all(run.minimised == "test_loss" for run in runs)
    shown = "test_loss" if held_out else "total"
    quantity, scale = ("test loss", "linear") if held_out else ("excess risk", "log")
    risk_axes.set(xlabel="step", ylabel=quantity, yscale=scale)
    settled = []
    for index, run in enumerate(runs):
        steps = run.schedule.steps
        at = sorted({steps * part // 200 for part in range(201)})
        own = options if run.ema is None else options | {"ema": run.ema}
        total = risk_curve(problem, run.schedule, run.method, at=at, **own).values()[shown]
        average = "" if run.ema is None else f", ema = {_near_one(run.ema)}"
        final = run.risk.values()[shown]
        label = f"{run.schedule.name}, {_method_label(run.method)}{average}: {final:.4g}"
        label = textwrap.fill(label, _LABEL_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        risk_axes.plot(np.array(at, dtype=float), drawable(total), label=label, **line(index))
        rate_axes.plot(*_outline(run.schedule), drawstyle="steps-post", **line(index))
        settled.append(drawable(total[len(at) // 10 :]))
    peaks = [run.schedule.lr for run in runs if run.schedule.lr]
    if len(peaks) > 1 and max(peaks) > 30 * min(peaks):
        rate_axes.set(yscale="log", ylim=(min(peaks) / 1e3, 2 * max(peaks)))
    # The first tenth falls so far that it would flatten the differences at the end.
    if not np.isnan(values := np.concatenate(settled)).all():
        below, above = (1.01, 1.05) if held_out else (1.1, 1.5)
        risk_axes.set_ylim(np.nanmin(values) / below, np.nanmax(values) * above)
    picture.figure.legend(
        title="final test loss" if held_out else "final risk",
        loc="outside right upper",
        fontsize=8.5,
        frameon=False,
        handlelength=3.5,
    )
    return picture


def batches(results: StepsToTarget | Sequence[StepsToTarget]) -> Picture:
    results = as_list(results)
    for result in results:
        expect(result, StepsToTarget, "steps_to_target")
    picture, (axes,) = canvas()
    log_axes(axes, "batch size", f"steps to an excess risk of {results[0].target:g}", base=2)
    for index, result in enumerate(results):
        methods = [run.method for run in result.runs if run]
        if methods:
            tuned = len(set(methods)) > 1
            label = f"{methods[-1].name}, tuned" if tuned else _method_label(methods[0])
            axes.plot(
                drawable(result.batch_sizes),
                drawable(result.steps),
                label=label,
                **line(index) | marked(index),
            )
        if critical := result.critical_batch_size:
            label = f"its critical batch size, {size_text(critical)}"
            axes.axvline(critical, label=label, **line(index) | {"linewidth": 0.8})
    reached = [count for result in results for count in result.examples if count]
    if reached:
        axes.autoscale_view()
        axes.set_ylim(axes.get_ylim())
        sizes = drawable(results[0].batch_sizes)
        axes.plot(sizes, min(reached) / sizes, label="perfect scaling", **GUIDE)
        legend(axes)
    return picture


def _method_label(method: Method) -> str:
    """With the parameters that are numbers, other than terms that are absent."""
    values = {name: x for name, x in method.parameters.items() if isinstance(x, float) and x}
    texts = {name: f"{name} = {value:.3g}" for name, value in values.items()}
    if "momentum" in values:
        texts["momentum"] = f"β = {_near_one(method.beta)}"
    unbroken = (text.replace(" ", "\N{NO-BREAK SPACE}") for text in texts.values())
    return f"{method.name} {', '.join(unbroken)}".strip()


def _near_one(value: Any) -> str:
    if not isinstance(value, float | Fraction):
        return "f(t)"
    return f"1 − {float(1 - value):.2g}" if 0 < 1 - value <= 5e-3 else f"{float(value):.3g}"


def _outline(schedule: Schedule) -> tuple[Floats, Floats]:
    """Corners of the rate's staircase, thinned to what a picture can show."""
    profile = schedule.profile
    starts, rates = profile.outline
    if not profile.in_stages:
        starts = np.union1d(spread(schedule.steps, 1000), starts)
        rates = profile.at(starts)
    stride = 1 + len(rates) // 4000
    return np.append(starts[::stride], float(schedule.steps)), np.append(rates[::stride], rates[-1])
