"""What a user should know before relying on a prediction, the gravest first."""

from collections.abc import Iterator

from spectral.display import count_text
from spectral.fitting.curves import SCALES, warmup_of
from spectral.fitting.fitted import Fitted
from spectral.fitting.runs import Query
from spectral.fitting.span import SAME, WORDS
from spectral.schedules import Schedule

_FAR = 3
"""As a factor past the fitted runs."""


def known_from(model: Fitted, schedule: Schedule) -> int:
    return max(model.first_step, warmup_of(schedule))


def cautions(model: Fitted, query: Query) -> Iterator[str]:
    schedule, peaks = query.schedule, model.span.lr
    if schedule.lr > SAME * peaks.high:
        yield (
            f"The rate {schedule.lr:.4g} is above any that was fitted ({peaks.high:.4g}), and the "
            "model cannot foresee divergence."
        )
    if not peaks.varies and not peaks.low / SAME <= schedule.lr <= peaks.high * SAME:
        yield (
            f"Every fitted run peaked at {peaks}, so the effect of another peak is a guess. Add "
            "runs at other peaks."
        )
    elif peaks.low > _FAR * schedule.lr:
        yield f"The rate {schedule.lr:.4g} is far below the fitted peaks, {peaks}."
    if (times := query.steps.max() / model.units.steps) > _FAR:
        yield (
            f"A run of {count_text(query.steps.max())} steps is {times:,.0f} times as long as any "
            "that was fitted, and the model cannot foresee a network learning something new."
        )
    for name in SCALES:
        fitted, value = getattr(model.span, name), getattr(query, name)
        if fitted and not fitted.low / _FAR <= value <= fitted.high * _FAR:
            yield f"The {WORDS[name]} {value:.4g} is far from those that were fitted, {fitted}."
    if model.warmup and not warmup_of(schedule):
        yield (
            f"The fitted runs warmed up for {count_text(model.warmup)} steps and this schedule "
            "does not, which the model cannot judge. Give it the same warm-up."
        )
    if query.steps.min() < float(first := known_from(model, schedule)):
        where = "are warm-up" if first > model.first_step else "precede every fitted point"
        yield (
            f"Steps before {count_text(first)} {where}. The real loss there may be far outside "
            "the band."
        )
