"""The law C·T^p·(ln T)^q of a falling curve, with only as much of it as the points support."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral.arrays import Flags, Floats
from spectral.budget import TINY

FEWEST_POINTS = 4
"""The law has three numbers, and their errors come from leaving a point out."""
_POWER, _LOG = 0, 1
"""The places of p and q in a fit's numbers."""
_MOST_DOUBT = 0.05
"""An exponent of T that is less sure than this is not printed."""
_FAINT_LOG = 0.25
"""A power of ln T under this may only be a curve that has not yet straightened."""


class Fit(NamedTuple):
    """The law constant·T^exponent·(ln T)^log_power, fitted to risks at several lengths T.

    Each error is the most that the number moves when a point is left out, or a correction in 1/ln T
    is allowed. It shows how firm the law is, and is no bound.

    Attributes:
        constant: The factor in front.
        exponent: The power of T.
        log_power: The power of ln T.
        exponent_error: How unsure `exponent` is.
        log_power_error: How unsure `log_power` is.
        slopes: The least and the largest slope of log risk against log T between neighbouring runs.
    """

    constant: float
    exponent: float
    log_power: float
    exponent_error: float
    log_power_error: float
    slopes: tuple[float, float]

    @property
    def supported(self) -> bool:
        """Whether the exponent is sure to 0.05, so that the risk follows a power of T."""
        return self.exponent_error <= _MOST_DOUBT

    def __str__(self) -> str:
        return self.text("T")

    def text(self, variable: str) -> str:
        """The law in words.

        Args:
            variable: The letter to write for T.

        Returns:
            The law with its errors, and the range of the local slopes.
        """
        slopes = "local slopes from {:.3f} to {:.3f}".format(*self.slopes)
        if self.exponent_error == math.inf:
            return f"has the slope {self.exponent:.3f}, which two points do not show to be a law"
        if not self.supported:
            return f"follows no power of {variable} ({slopes})"
        factors = [f"{self.constant:.3g}"]
        if self.exponent:
            factors.append(f"{variable}^({_rounded(self.exponent, self.exponent_error)})")
        if self.log_power:
            factors.append(f"(ln {variable})^({_rounded(self.log_power, self.log_power_error)})")
        return f"≈ {'·'.join(factors)} ({slopes})"


def fit_law(steps: Sequence[int], values: Floats, faint_log: float = _FAINT_LOG) -> Fit | None:
    """None for one point, or if a value is zero or infinite.

    A power of ln T past `faint_log` is kept even if it is unsure.
    """
    logs = np.array([math.log(length) for length in steps])
    if len(logs) < 2 or not (np.diff(logs).all() and (np.isfinite(values) & (values > TINY)).all()):
        return None
    heights = np.log(values)
    slopes = np.diff(heights) / np.diff(logs)
    span = float(slopes.min()), float(slopes.max())
    if len(logs) < FEWEST_POINTS or not logs[0]:  # a plain line, which two points do not test
        slope, level = np.polyfit(logs, heights, 1).tolist()
        error = float(np.abs(slopes - slope).max()) if len(logs) > 2 else math.inf
        return Fit(math.exp(min(level, 700)), slope, 0.0, error, 0.0, span)
    numbers, errors = _fitted(logs, heights, [_POWER, _LOG])
    # Over a few doublings a logarithm looks like a small power, and uneven points like either.
    power, log = np.abs(numbers)
    doubtful = power < 2 * errors[_POWER] or (numbers[_POWER] > 0 > slopes.max())
    if doubtful and power < _MOST_DOUBT and numbers[_LOG] < -_FAINT_LOG:
        alone, moved = _fitted(logs, heights, [_LOG])
        numbers, errors = alone, np.array([power, moved[_LOG] + abs(alone[_LOG] - numbers[_LOG])])
    elif log < np.clip(2 * errors[_LOG], 0.005, faint_log) or errors[_POWER] > _MOST_DOUBT:
        numbers, _ = _fitted(logs, heights, [_POWER])
        errors = np.array([np.abs(slopes - numbers[_POWER]).max(), 0])
    level = np.mean(heights - numbers @ [logs, np.log(logs)])
    (exponent, log_power), (error, log_error) = numbers.tolist(), errors.tolist()
    return Fit(math.exp(min(level, 700)), exponent, log_power, error, log_error, span)


def _fitted(logs: Floats, heights: Floats, free: list[int]) -> tuple[Floats, Floats]:
    """(p, q) and their errors, where those that are not `free` are 0."""
    columns = np.array([logs, np.log(logs)])[free]

    def solved(design: Floats, kept: Flags) -> Floats:
        centred = design[:, kept] - design[:, kept].mean(axis=1, keepdims=True)
        sizes, numbers = np.linalg.norm(centred, axis=1), np.zeros(2)
        found = np.linalg.lstsq(centred.T / sizes, heights[kept] - heights[kept].mean())[0]
        numbers[free] = (found / sizes)[: len(free)]
        return numbers

    every = np.ones_like(logs, dtype=bool)
    others = [solved(columns, logs != left_out) for left_out in logs[:: 1 + len(logs) // 32]]
    others.append(solved(np.vstack([columns, 1 / logs]), every))
    best = solved(columns, every)
    return best, np.abs(np.array(others) - best).max(axis=0)


def _rounded(value: float, error: float) -> str:
    """To the error's first digit."""
    error = max(error, 1e-4)
    decimals = max(-math.floor(math.log10(error)), 0)
    return f"{value:.{decimals}f} ± {math.ceil(error * 10**decimals) / 10**decimals:.{decimals}f}"
