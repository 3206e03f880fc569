"""The runs as users give them: a list or a dict, of curves or of paths."""

import os
from collections.abc import Mapping
from typing import Any

from spectral import checks
from spectral.errors import SpectralError
from spectral.fitting.curves import MOST_CURVES, Curve, checked_curve
from spectral.fitting.reading import read_curve


def named_curves(given: Any) -> list[tuple[str, Curve]]:
    """From a list or a dict, of curves or of the paths of logs."""
    if isinstance(given, Mapping):
        named = [(str(name), x) for name, x in checks.as_list(given.items(), MOST_CURVES + 1)]
    else:
        listed = enumerate(checks.as_list(given, MOST_CURVES + 1), 1)
        named = [(str(x) if _is_path(x) else f"curve {number}", x) for number, x in listed]
    if len(named) > MOST_CURVES:
        raise SpectralError(f"Give between 1 and {MOST_CURVES} curves.")
    return [(name, read_curve(x) if _is_path(x) else checked_curve(x, name)) for name, x in named]


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)
