"""The settings that the fitted runs cover, and how far another run lies outside them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral.advice import option
from spectral.errors import SpectralError
from spectral.fitting.curves import SCALES, Curve, checked_scale

WORDS = {"lr": "peak rate", "size": "size", "batch_size": "batch size"}
SAME, _FURTHEST = 1.01, 1e5
"""As factors."""


class Range(NamedTuple):
    low: float
    high: float

    @property
    def varies(self) -> bool:
        return self.high > SAME * self.low

    def distance(self, value: float) -> float:
        """As a logarithm, and 0 inside."""
        return max(math.log(self.low) - math.log(value), math.log(value) - math.log(self.high), 0)

    def __str__(self) -> str:
        return f"{self.low:.4g} to {self.high:.4g}" if self.varies else f"{self.high:.4g}"


class Span(NamedTuple):
    """None where the runs did not say."""

    lr: Range
    size: Range | None = None
    batch_size: Range | None = None
    samples_per_size: Range | None = None

    @classmethod
    def of(cls, curves: Sequence[Curve]) -> "Span":
        peaks = [curve.schedule.lr for curve in curves]
        samples = [
            float(curve.steps[-1]) * (curve.batch_size or 1) / (curve.size or 1) for curve in curves
        ]
        sizes, batches = (_range_of(curves, name) for name in SCALES)
        return cls(Range(min(peaks), max(peaks)), sizes, batches, Range(min(samples), max(samples)))

    def varies(self, name: str) -> bool:
        fitted: Range | None = getattr(self, name)
        return fitted is not None and fitted.varies

    def scale(self, name: str, given: float | None) -> float:
        """A checked size or batch size that the runs can speak for. It is 1 if they had none."""
        fitted: Range | None = getattr(self, name)
        words = WORDS[name]
        if (value := checked_scale(name, given)) is None:
            if self.varies(name):
                raise SpectralError(f"The fitted runs differ in {words}, so give {option(name)}.")
            return fitted.high if fitted else 1
        if fitted is None or (not fitted.varies and fitted.distance(value) > math.log(SAME)):
            had = f"all had the {words} {fitted}" if fitted else f"did not give their {words}"
            raise SpectralError(
                f"The fitted runs {had}, so they cannot show what a {words} of {value:.4g} does. "
                f"Fit runs of at least two {words}s, or leave out {option(name)}."
            )
        if fitted.distance(value) > math.log(_FURTHEST):
            raise SpectralError(
                f"The {words} {value:.4g} is over {_FURTHEST:,.0f} times from those that were "
                f"fitted, {fitted}. Give it in the units of the fitted runs."
            )
        return value


def _range_of(curves: Sequence[Curve], name: str) -> Range | None:
    given = [value for curve in curves if (value := getattr(curve, name)) is not None]
    if 0 < len(given) < len(curves):
        raise SpectralError(
            f"Only {len(given)} of the {len(curves)} runs give their {WORDS[name]}. Give it for "
            "every run, or for none."
        )
    if given and np.log(max(given)) - np.log(min(given)) > 2 * math.log(_FURTHEST):
        raise SpectralError(
            f"The runs' {WORDS[name]}s go from {min(given):.4g} to {max(given):.4g}. Give them "
            "all in the same units."
        )
    return Range(min(given), max(given)) if given else None
