"""The runs as users give them: a list or a dict, of curves or of paths."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from spectral import checks
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.table import listed, summaries
from spectral.fitting.curves import MOST_RUNS, Curve, checked_curve
from spectral.fitting.divergence import Diverged
from spectral.fitting.reading import NamedCurve, curves_in


def named_curves(given: Any) -> list[tuple[str, Curve]]:
    """From a list or a dict, of curves or of the paths of logs."""
    if isinstance(given, Mapping):
        named = [(str(name), x) for name, x in checks.as_list(given.items(), MOST_RUNS + 1)]
    else:
        numbered = enumerate(checks.as_list(given, MOST_RUNS + 1), 1)
        named = [(str(x) if _is_path(x) else f"curve {number}", x) for number, x in numbered]
    if len(named) > MOST_RUNS:
        raise SpectralError(f"Give between 1 and {MOST_RUNS:,} runs.")
    places = [place for place, (_, x) in enumerate(named) if _is_path(x)]
    found, lost = [], []
    for place, (name, x) in enumerate(named):
        try:
            found += [] if _is_path(x) else [(place, name, checked_curve(x, name))]
        except Diverged as error:
            if error.rise:  # a curve, whose first part may be of use
                raise
            lost.append(name)
    if lost:
        summaries.warning(f"Left out as diverged, with no finite loss: {listed(lost)}.")
    read = _read([named[place][1] for place in places]) if places else []
    runs_in = Counter(x.source for x in read)
    for source, run, curve in read:
        name = named[places[source]][0]
        found.append((places[source], name if runs_in[source] == 1 else f"{name}: {run}", curve))
    return [(name, curve) for _, name, curve in sorted(found, key=lambda entry: entry[0])]


def _read(paths: list[PathLike]) -> list[NamedCurve]:
    """Together, since one file may have the rates of another."""
    try:
        return curves_in(paths, {})
    except SpectralError as error:
        if not re.search(r"\w=\S", str(error)):
            raise
        raise SpectralError(
            f"{error}\nSuch options are those of spectral.fitting.read_curves, as in "
            "fit(read_curves(paths, …))."
        ) from None


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)
