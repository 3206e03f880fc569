"""The look that all pictures share. matplotlib loads with the first, and pyplot never."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike, writing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg")
# They differ in lightness, and come with dashes or markers, so that they work in grey.
_COLOURS = ("#08306b", "#e69f00", "#009e73", "#a50f15", "#56b4e9", "#cc79a7", "#555555")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv<>"
GUIDE: dict[str, Any] = {"color": "0.35", "linewidth": 0.9, "linestyle": (0, (1, 1.5))}


@dataclass(frozen=True)
class Picture:
    figure: Figure

    def save(self, path: PathLike) -> None:
        check_format(path)
        with writing(path) as draft:
            self.figure.savefig(draft, dpi=150)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="png", dpi=90)
        return buffer.getvalue()

    def __repr__(self) -> str:
        return "Picture()"


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise SpectralError(
            f"Cannot draw {path}: its name must end in one of {', '.join(_FORMATS)}."
        )


def expect(result: object, kind: type, source: str) -> None:
    if not isinstance(result, kind):
        raise SpectralError(f"This draws the result of {source}, not a {type(result).__name__}.")


def canvas(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.4)
) -> tuple[Picture, list[Axes]]:
    """`size` is that of each panel, in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.grid(color="0.92", linewidth=0.7)
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return Picture(figure), panels


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def line(index: int) -> dict[str, Any]:
    return {"color": colour(index), "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.7}


def marked(index: int, **changes: Any) -> dict[str, Any]:
    marker = _MARKERS[index % len(_MARKERS)]
    return {"color": colour(index), "marker": marker, "markersize": 4, **changes}


def drawable(values: Any) -> Floats:
    """Floats with NaN, a gap in the line, for whatever a log axis cannot hold."""
    numbers = np.array(values, dtype=np.float64)
    return np.where((numbers > 1e-200) & (numbers < 1e200), numbers, np.nan)


def log_axes(axes: Axes, xlabel: str, ylabel: str = "excess risk", *, base: int = 10) -> None:
    """Call it before drawing, so that a picture with nothing to show still has axes."""
    axes.set_xscale("log", base=base)
    axes.set_yscale("log")
    axes.set(xlabel=xlabel, ylabel=ylabel)


def focus(axes: Axes, values: ArrayLike, below: float = 1e3) -> None:
    """Keep `values` in view, where other lines may plunge far under them."""
    shown = drawable(values)
    if not np.isnan(shown).all():
        low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
        margin = max(math.exp(0.05 * (math.log(high) - math.log(low))), 1.5)
        axes.set_ylim(max(low / below, min(axes.dataLim.minposy, low)) / margin, high * margin)


def legend(axes: Axes, **options: Any) -> None:
    axes.legend(**{"fontsize": 8.5, "framealpha": 0.85, "edgecolor": "none"} | options)
