"""What each part of the page shows for given settings. All but `source` run in a worker."""

import io
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import ROUND_DOWN, Context
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spectral import (
    Method,
    Problem,
    RiskCurve,
    Schedule,
    SpectralError,
    bounds,
    risk,
    risk_by_mode,
    risk_curve,
    tune,
)
from spectral.explorer import calls
from spectral.explorer.numbers import exact, written
from spectral.explorer.settings import Settings

Answer = dict[str, Any]

_FLOOR, _CEILING = 1e-300, 1e200
"""Of what is drawn on a logarithmic axis."""
_MOST_GROWTH = 1e8
"""How far above its start a curve is followed, so that an unstable run leaves the rest legible."""
_BARS_PER_DECADE, _MOST_BARS, _POINTS_PER_BAND = 3, 60, 16
_UNSEEN_SHARE = 1e-4
_SHOWN = 1e-6
"""The share of a risk that its six digits on the page can hide."""
_KINDS = {"exact": "for {}", "limit": "{}", "model": ""}
"""A model explains itself in its notes."""
_KEYWORD = re.compile(
    r"\b(target|dim|columns|negative|header|encoding)=(?:…|'([^']*)'|(True|False))"
)


def warm_up() -> None:
    """Compile or load the kernels that the sliders reach first. Long runs have one of their own."""
    for texts in ({}, {"steps": "2^64"}):
        risk_curve(*_run(Settings.read(texts)), engine="numba")


def source(settings: Settings) -> Answer:
    """All that needs no computing: the code, the legend's words and the sliders' numbers."""
    dials = settings.given("lr", "momentum", "batch_size", "steps")
    return {
        "python": calls.python(settings),
        "command": calls.command(settings),
        "facts": settings.facts(),
        "dials": {
            name: float(1 - x if isinstance(x, Fraction) else x) for name, x in dials.items()
        },
    }


def curve(settings: Settings) -> Answer:
    """Its line is the loss where the model has a floor, since only that compares across sizes."""
    found = risk_curve(*_run(settings), **calls.options(settings))
    loss = found.total if found.loss is None else found.loss
    lines = {"steps": found.steps, "loss": loss, "bias": found.bias, "variance": found.variance}
    finals = {name: f"{values[-1]:.6g}" for name, values in found.values().items()}
    whole = found.steps[-1] == settings.values["steps"]  # a model may give up before the end
    return {
        # Step 0 has no place on a logarithmic axis.
        "lines": {
            x: np.asarray(y[1:], float).clip(max=_CEILING).tolist() for x, y in lines.items()
        },
        "span": _span(found, loss),
        "finals": finals,
        "when": "Final risk" if whole else f"Risk at step {int(found.steps[-1]):,}",
        "whole": bool(whole),
        "splits": bool(whole and 0 < found.total[-1] < math.inf),
        "kind": found.kind,
        "basis": _KINDS[found.kind].format(found.exact_for),
        "notes": "\n".join(found.notes),
        "read": _problem(settings)[1],
    }


def limits(settings: Settings) -> Answer:
    """Each bound's value, or the reason why it does not apply."""
    run = problem, schedule, _ = _run(settings)
    batch_size = calls.options(settings)["batch_size"]

    def value(bound: Callable[..., Any], *arguments: object) -> dict[str, str]:
        try:
            found = bound(*arguments, batch_size=batch_size)
        except SpectralError as refusal:
            return {"reason": str(refusal)}
        return {"value": f"{getattr(found, 'total', found):.4g}"}

    plain = settings.values["schedule"] == "step-decay" and not any(
        settings.given("warmup", "ema").values()
    )
    other = {"reason": "Only for step decay, with no warm-up or average."}
    upper = {
        x.__name__: value(x, *run) if plain else other for x in (bounds.theorem1, bounds.sharp)
    }
    lower = bounds.best_linear, bounds.theorem2
    return upper | {x.__name__: value(x, problem, schedule.steps) for x in lower}


def modes(settings: Settings) -> Answer:
    """Bars from `left` to `right` in eigenvalue, with their percentages of a finite risk."""
    if settings.values["method"] == "adamw":
        raise SpectralError("Only a linear method's risk is split by mode.")
    options = calls.options(settings)
    split = risk_by_mode(*_run(settings), compress=True, tolerance=_UNSEEN_SHARE, **options)
    places = np.log10(np.maximum(split.eigenvalues, _FLOOR))
    shares = np.array([split.bias, split.variance]) / split.total.sum()
    if split.lowest is not None:  # a band of modes is spread evenly between its ends
        lowest = np.log10(split.lowest, out=places.copy(), where=split.lowest > _FLOOR)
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
    columns = {"left": left, "right": right, "bias": bias, "total": bias + variance}
    return {name: values.tolist() for name, values in columns.items()}


def tuned(settings: Settings, momentum_too: bool = False) -> Answer:
    """The best settings, in the fewest digits that are seen to keep the best risk."""
    name, options = calls.momentum_name(settings), calls.options(settings)
    parameters = [name] if momentum_too and "momentum" in settings.values else []
    best = tune(*_run(settings), parameters=parameters, **options)
    gap = None
    if parameters:
        gap = best.method.gap if name == "momentum" else 1 - best.method.parameters[name]
    for texts in _roundings(float(best.schedule.lr), gap):
        with suppress(SpectralError):  # rounding may step out of a model's range
            rounded = risk(*_run(settings.retyped(texts)), **options)
            if rounded.stable >= best.risk.stable and (
                rounded.total <= best.risk.total * (1 + _SHOWN) + best.risk.error
            ):
                break
    notes = [note for note in best.notes if note not in best.risk.notes]
    return {"texts": texts, "notes": "\n".join(notes)}


def _roundings(lr: float, gap: float | None) -> Iterator[dict[str, str]]:
    """Up to every digit of a float. The rate goes down, since it may be the largest stable one."""
    for digits in range(3, 18):
        texts = {"lr": written(float(Context(digits, ROUND_DOWN).create_decimal(repr(lr))))}
        if gap is not None:
            texts["momentum"] = written(1 - exact(f"{gap:.{digits}g}"))
        yield texts


def _span(found: RiskCurve, loss: np.ndarray) -> list[float]:
    """The least and the greatest value that must be in view, if any is positive."""
    if not (seen := loss[loss > 0].clip(_FLOOR, _CEILING)).size:
        return []
    # The smaller part stays in view at the end, unless it is negligible there.
    part = min(found.bias[-1], found.variance[-1], least := seen.min())
    low = part if part > least * _UNSEEN_SHARE else least / 10
    return [float(low), float(min(seen.max(), seen[0] * _MOST_GROWTH))]


def _run(settings: Settings) -> tuple[Problem, Schedule, Method]:
    return _problem(settings)[0], calls.schedule(settings).run(), calls.method(settings).run()


def _problem(settings: Settings) -> tuple[Problem, str]:
    return _made(calls.problem(settings), calls.features(settings), settings.path)


@lru_cache(maxsize=1)
def _made(
    call: calls.PublicCall, features: calls.PublicCall | None, path: Path | None
) -> tuple[Problem, str]:
    """The problem, and what was read for it. A kept file never changes."""
    problem, read = _read(call, path) if path else (call.run(), "")
    return features.run(problem) if features else problem, read


def _read(call: calls.PublicCall, path: Path) -> tuple[Problem, str]:
    name, log = str(call.arguments[0]), logging.getLogger("spectral.files")
    log.setLevel(logging.INFO)
    log.addHandler(handler := logging.StreamHandler(summary := io.StringIO()))
    try:
        problem = call._replace(arguments=(str(path),)).run()
    except SpectralError as refusal:
        message = _KEYWORD.sub(_control, str(refusal)).replace(" Add:\n", " Set:\n")
        raise SpectralError(message.replace(str(path), name)) from None
    finally:
        log.removeHandler(handler)
    size = f"Dimension {problem.dim:,.10g}, largest eigenvalue {problem.largest_eigenvalue:.6g}."
    return problem, summary.getvalue().replace(str(path), name) + size


def _control(keyword: re.Match[str]) -> str:
    """The page's words for a keyword of `Problem.from_file`, and for its value if it has one."""
    name, text, flag = keyword.groups()
    place = f"the {'menu' if name in ('negative', 'header') else 'box'} “{name}”"
    value = {"True": "yes", "False": "no"}.get(flag, text)
    return f"“{value}” in {place}" if value else place
