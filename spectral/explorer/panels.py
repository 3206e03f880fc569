"""What each part of the page shows for given settings. This runs in a worker."""

import re
from decimal import ROUND_DOWN, Context
from functools import lru_cache
from typing import Any

import numpy as np

from spectral import (
    Method,
    Problem,
    RiskCurve,
    Schedule,
    SpectralError,
    bounds,
    risk_by_mode,
    risk_curve,
    tune,
)
from spectral.explorer.settings import FileSource, MomentumChoice, PageState, PublicCall

_BARS_PER_DECADE = 3
_MOST_BARS = 60
_POINTS_PER_BAND = 16
_UNSEEN_SHARE, _LEAST_EIGENVALUE = 1e-4, 1e-300
_KEYWORD = re.compile(
    r"\b(target|dim|columns|negative|header|encoding)=(?:…|'([^']*)'|(True|False))"
)


def warm_up() -> None:
    """Compile or load the kernels that the sliders reach first. Long runs have one of their own."""
    for settings in (PageState(), PageState(steps=2**64)):
        risk_curve(*_run(settings), engine="numba")


def curve(settings: PageState) -> RiskCurve:
    return risk_curve(*_run(settings), batch_size=settings.batch_size)


def limits(settings: PageState) -> dict[str, float | str]:
    """Each bound's value, or the reason why it does not apply."""
    problem, schedule, method = _run(settings)
    run, horizon = (problem, schedule, method), (problem, settings.steps)
    found: dict[str, float | str] = {}
    calls: list[tuple[Any, tuple[Any, ...]]] = [
        (bounds.theorem1, run),
        (bounds.sharp, run),
        (bounds.best_linear, horizon),
        (bounds.theorem2, horizon),
    ]
    for bound, arguments in calls:
        try:
            value = bound(*arguments, batch_size=settings.batch_size)
            found[bound.__name__] = float(getattr(value, "total", value))
        except SpectralError as refusal:
            other_schedule = arguments is run and settings.schedule != "step-decay"
            found[bound.__name__] = "Only for step decay." if other_schedule else str(refusal)
    return found


def modes(settings: PageState) -> dict[str, np.ndarray]:
    """Bars from `left` to `right` in eigenvalue, with their percentages of a finite risk."""
    split = risk_by_mode(
        *_run(settings), compress=True, batch_size=settings.batch_size, tolerance=_UNSEEN_SHARE
    )
    places = np.log10(np.maximum(split.eigenvalues, _LEAST_EIGENVALUE))
    shares = np.array([split.bias, split.variance]) / split.total.sum()
    if split.lowest is not None:  # a band of modes is spread evenly between its ends
        lowest = np.log10(split.lowest, out=places.copy(), where=split.lowest > _LEAST_EIGENVALUE)
        places = np.linspace(lowest, places, _POINTS_PER_BAND, axis=1).ravel()
        shares = shares.repeat(_POINTS_PER_BAND, axis=1) / _POINTS_PER_BAND
    # The first bar takes in the smallest eigenvalues, which hold too little to be seen.
    low = np.quantile(places, _UNSEEN_SHARE, weights=shares.sum(axis=0), method="inverted_cdf")
    top = places.max()
    width = max(1 / _BARS_PER_DECADE, (top - low) / _MOST_BARS)
    bars = np.rint((top - np.maximum(places, low)) / width).astype(int)
    bias, variance = (100 * np.bincount(bars, weights=part) for part in shares)
    middles = top - width * np.arange(len(bias))
    left, right = 10 ** (middles - width / 2), 10 ** (middles + width / 2)
    return {"left": left, "right": right, "bias": bias, "total": bias + variance}


def tuned(settings: PageState, momentum_too: bool) -> tuple[float, MomentumChoice, tuple[str, ...]]:
    """The best rate and gap to four digits, and the search's notes."""
    momentum_too = momentum_too and bool(settings.momentum)
    best = tune(*_run(settings), tune_momentum=momentum_too, batch_size=settings.batch_size)
    # Downwards, since the best rate may be the largest stable one.
    lr = Context(4, ROUND_DOWN).create_decimal(repr(float(best.schedule.lr)))
    beta = (
        MomentumChoice.with_gap(float(f"{best.method.gap:.4g}")) if momentum_too else settings.beta
    )
    return float(lr), beta, best.notes


def _run(settings: PageState) -> tuple[Problem, Schedule, Method]:
    problem, schedule, method = settings.calls().values()
    source = settings.source
    made = _read(problem, source) if isinstance(source, FileSource) else problem.run()
    made = settings.featuring.run(made) if settings.featuring else made
    return made, schedule.run(), method.run()


def _read(call: PublicCall, file: FileSource) -> Problem:
    changed = file.path.stat().st_mtime_ns if file.path.exists() else None
    try:
        return _kept(call._replace(arguments=(file.path,)), changed)
    except SpectralError as refusal:
        message = _KEYWORD.sub(_control, str(refusal)).replace(" Add:\n", " Set:\n")
        raise SpectralError(message.replace(str(file.path), file.name)) from None


def _control(keyword: re.Match[str]) -> str:
    """The page's words for a keyword of `Problem.from_file`, and for its value if it has one."""
    name, text, flag = keyword.groups()
    place = f"the {'menu' if name in ('negative', 'header') else 'box'} “{name}”"
    value = {"True": "yes", "False": "no"}.get(flag, text)
    return f"“{value}” in {place}" if value else place


@lru_cache(maxsize=1)
def _kept(call: PublicCall, changed: int | None) -> Problem:
    """A file is read again only when it has changed."""
    problem: Problem = call.run()
    return problem
