"""An Axes' scales and the range in view, set so that later calls and the user can add to them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks
from spectral.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

SCALES = ("linear", "log")
Coordinates = ArrayLike | Sequence[float | None] | None
"""None is a gap."""

LARGEST = 1e200
"""Past this, matplotlib's ticks overflow."""
_our_lines: WeakSet[Line2D] = WeakSet()


def check_scales(xscale: str | None, yscale: str | None) -> None:
    for name, scale in ("xscale", xscale), ("yscale", yscale):
        if scale is not None:
            checks.choice(name, scale, SCALES)


def set_axis(
    axes: Axes, which: str, label: str, scale: str | None, usual: str = "log", base: int = 10
) -> None:
    """Unless a `scale` is asked for, one that the user or an earlier plot chose stays.

    So does a label. Call it before drawing.
    """
    current = getattr(axes, f"get_{which}scale")()
    sharing = getattr(axes, f"get_shared_{which}_axes")().get_siblings(axes)
    used = any(line in _our_lines for each in sharing for line in each.lines)
    if scale is None and current == "linear" and not used:
        scale = usual
    if scale not in (None, current):
        getattr(axes, f"set_{which}scale")(scale, **({"base": base} if scale == "log" else {}))
    if not getattr(axes, f"get_{which}label")():
        getattr(axes, f"set_{which}label")(label)


def drawable(values: Coordinates, scale: str = "log") -> Floats:
    """Floats with NaN, a gap in the line, for whatever an axis of this scale cannot hold."""
    numbers = np.array(values, dtype=np.float64)
    least = 1 / LARGEST if scale == "log" else -LARGEST
    return np.where((numbers > least) & (numbers < LARGEST), numbers, np.nan)


def plot(axes: Axes, x: Coordinates, y: Coordinates, **style: Any) -> Line2D:
    (line,) = axes.plot(drawable(x, axes.get_xscale()), drawable(y, axes.get_yscale()), **style)
    _our_lines.add(line)
    return line


def heights(line: Line2D, after: float = 0.0) -> Floats:
    """Of the points that are drawn, from this x on."""
    points = np.asarray(line.get_xydata())
    return np.asarray(points[np.isfinite(points).all(axis=1) & (points[:, 0] >= after), 1])


@contextmanager
def focus(axes: Axes, below: float = 1.0, above: float = 1.0) -> Iterator[list[Any]]:
    """Of what is drawn inside, only the heights put in this list have to be in view.

    Other lines may take the view `below` times lower and `above` times higher. It works on the
    data limits, so autoscaling stays on, and limits that the user has set stay too.
    """
    bottom, top = axes.dataLim.intervaly
    wanted: list[Any] = []
    yield wanted
    values = drawable(np.hstack([[], *wanted]), axes.get_yscale())
    if (values := values[np.isfinite(values)]).size:
        limits, low, high = axes.dataLim, float(values.min()), float(values.max())
        lowest = limits.minposy if axes.get_yscale() == "log" else limits.y0
        low, high = min(low, max(low / below, lowest)), max(high, min(high * above, limits.y1))
        limits.intervaly = min(bottom, low), max(top, high)
    axes.autoscale_view()
