"""How near a model comes to measured runs."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from spectral.arrays import Floats
from spectral.fitting.curves import SCALES, Curve, after_warmup, thinned
from spectral.fitting.fitted import Fitted
from spectral.fitting.runs import Query


def own_scales(model: Fitted, curve: Curve) -> dict[str, float | None]:
    """Those of a run's sizes that the model has heard of."""
    return {name: getattr(curve, name) if getattr(model.span, name) else None for name in SCALES}


def query_of(model: Fitted, curve: Curve) -> Query:
    scales = (model.span.scale(name, x) for name, x in own_scales(model, curve).items())
    return Query(curve.schedule, curve.steps, *scales)


def compared(model: Fitted, curves: Iterable[Curve]) -> Floats:
    """[measured, modelled or the band's factor; point]. A dense log is averaged as for the fit."""
    found = []
    # Above the fitted rates, each peak has its own modes.
    for _, group in groupby(curves, lambda curve: max(curve.schedule.lr, 2 * model.units.lr)):
        runs = [thinned(after_warmup(curve)) for curve in group]
        estimates = model.estimates([query_of(model, run) for run in runs])
        found.append([np.concatenate([run.losses for run in runs]), *estimates])
    return np.hstack(found)


def score(model: Fitted, curves: Iterable[Curve]) -> dict[str, float]:
    measured, modelled, factors = compared(model, curves)
    low, high = modelled / factors, modelled * factors
    return {
        "mean_error": float(np.abs(modelled - measured).mean()),
        "in_band": float(np.mean((low <= measured) & (measured <= high))),
        "half_width": float(np.mean(high - low) / 2),
    }
