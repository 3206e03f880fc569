"""The page's two charts."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool, Range1d
from bokeh.plotting import figure

from spectral import RiskCurve

PIN_COLOURS = ("#009e73", "#cc79a7", "#7b52ab", "#b8a000", "#56b4e9", "#8c564b")
_COLOURS = {"total": "#1b1f24", "bias": "#0072b2", "variance": "#d55e00"}
_LARGEST = 1e200
_NEGLIGIBLE = 1e-4
_MOST_GROWTH = 1e8
"""How far above its start a curve is followed, so that an unstable run leaves the rest legible."""


class CurveChart:
    def __init__(self) -> None:
        self.source = ColumnDataSource({name: [] for name in ("steps", *_COLOURS)})
        self.pins = ColumnDataSource({"steps": [], "total": [], "colour": []})
        self.figure = chart = _figure("curve", "step", "excess risk", y_axis_type="log")
        chart.x_range, chart.y_range = Range1d(1, 10), Range1d(0.1, 1)
        chart.multi_line("steps", "total", color="colour", line_width=2, source=self.pins)
        for name, colour in _COLOURS.items():
            style = {"line_width": 3} if name == "total" else {"line_width": 2, "line_dash": "6 3"}
            chart.line("steps", name, color=colour, source=self.source, **style)
        tips = [("step", "@steps{%.6g}"), *((name, f"@{name}{{%.4g}}") for name in _COLOURS)]
        formats = {f"@{name}": "printf" for name in self.source.data}
        line = chart.renderers[1]
        chart.add_tools(
            HoverTool(renderers=[line], tooltips=tips, formatters=formats, mode="vline")
        )

    def draw(self, curve: RiskCurve | None, pinned: list[RiskCurve]) -> None:
        self.source.data = _points(curve) if curve else {name: [] for name in self.source.data}
        if len(pinned) != len(self.pins.data["colour"]):
            lines = {x: [_points(pin)[x] for pin in pinned] for x in ("steps", "total")}
            self.pins.data = {**lines, "colour": list(PIN_COLOURS[: len(pinned)])}
        curves = [*pinned, curve] if curve else pinned
        totals = np.concatenate([[], *(_capped(x.total[x.total > 0]) for x in curves)])
        if not totals.size:
            return
        start = max(x.total[0] for x in curves) or totals.min()
        high = min(totals.max(), start * _MOST_GROWTH)
        least = totals.min()
        # The smaller part stays in view at the end, unless it is negligible there.
        part = min(curve.bias[-1], curve.variance[-1], least) if curve else least
        low = max(part if part > least * _NEGLIGIBLE else least / 10, 1e-300)
        self.figure.y_range.update(start=low / 5, end=3 * max(high, low))
        self.figure.x_range.end = 1.2 * max(2.0, *(float(x.steps[-1]) for x in curves))


class ModeChart:
    def __init__(self) -> None:
        self.source = ColumnDataSource({x: [] for x in ("left", "right", "bias", "total")})
        self.figure = chart = _figure("modes", "eigenvalue λ", "% of the final risk")
        chart.x_range, chart.y_range.start = Range1d(1e-6, 1), 0
        bars = {"left": "left", "right": "right", "line_color": "white", "source": self.source}
        chart.quad(bottom=0, top="bias", fill_color=_COLOURS["bias"], **bars)
        chart.quad(bottom="bias", top="total", fill_color=_COLOURS["variance"], **bars)

    def draw(self, bars: dict[str, np.ndarray] | None) -> None:
        self.source.data = bars or dict.fromkeys(self.source.data, np.zeros(0))
        if bars:
            self.figure.x_range.update(start=bars["left"][-1] / 2, end=bars["right"][0] * 2)


def _figure(name: str, across: str, up: str, **options: Any) -> Any:
    labels = {"x_axis_label": across, "y_axis_label": up, "x_axis_type": "log"}
    bare = {"tools": "", "toolbar_location": None, "outline_line_color": None}
    chart = figure(name=name, sizing_mode="stretch_both", **labels, **bare, **options)
    chart.axis.axis_label_text_font_style = "normal"
    chart.axis.minor_tick_line_color = None
    chart.grid.grid_line_color = "#eceef1"
    return chart


def _points(curve: RiskCurve) -> dict[str, np.ndarray]:
    """Step 0 has no place on a logarithmic axis."""
    return {name: _capped(getattr(curve, name))[1:] for name in ("steps", *_COLOURS)}


def _capped(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, dtype=float).clip(max=_LARGEST)
