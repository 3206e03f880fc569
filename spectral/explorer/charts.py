"""The page's two charts, empty. page/draw.js fills their sources, which it finds by name."""

from typing import Any

from bokeh.embed import json_item
from bokeh.models import ColumnDataSource, HoverTool, Range1d
from bokeh.plotting import figure

PIN_COLOURS = ("#009e73", "#cc79a7", "#7b52ab", "#b8a000", "#56b4e9", "#8c564b")
COLOURS = {"loss": "#1b1f24", "bias": "#0072b2", "variance": "#d55e00"}


def charts() -> list[object]:
    """As BokehJS embeds them."""
    return [json_item(chart, chart.name) for chart in (_curve(), _modes())]


def _curve() -> Any:
    lines, pins = _source("lines", "steps", *COLOURS), _source("pins", "steps", "loss", "colour")
    chart = _figure("curve", "step", "excess loss", y_axis_type="log", y_range=Range1d(0.1, 1))
    chart.multi_line("steps", "loss", color="colour", line_width=2, source=pins)
    for name, colour in COLOURS.items():
        style = {"line_width": 3} if name == "loss" else {"line_width": 2, "line_dash": "6 3"}
        chart.line("steps", name, color=colour, source=lines, **style)
    tips = [("step", "@steps{%.6g}"), *((name, f"@{name}{{%.4g}}") for name in COLOURS)]
    formats = {f"@{name}": "printf" for name in lines.data}
    line = chart.renderers[1]
    chart.add_tools(HoverTool(renderers=[line], tooltips=tips, formatters=formats, mode="vline"))
    return chart


def _modes() -> Any:
    chart = _figure("modes", "eigenvalue λ", "% of the final risk")
    chart.y_range.start = 0
    source = _source("bars", "left", "right", "bias", "total")
    bars = {"left": "left", "right": "right", "line_color": "white", "source": source}
    chart.quad(bottom=0, top="bias", fill_color=COLOURS["bias"], **bars)
    chart.quad(bottom="bias", top="total", fill_color=COLOURS["variance"], **bars)
    return chart


def _source(name: str, *columns: str) -> Any:
    return ColumnDataSource({column: [] for column in columns}, name=name)


def _figure(name: str, across: str, up: str, **options: Any) -> Any:
    axes = {"x_axis_label": across, "y_axis_label": up, "x_axis_type": "log"}
    bare = {"tools": "", "toolbar_location": None, "outline_line_color": None}
    chart = figure(name=name, sizing_mode="stretch_both", **axes, **bare, **options)
    chart.x_range = Range1d(1, 10)
    chart.axis.axis_label_text_font_style = "normal"
    chart.axis.minor_tick_line_color = None
    chart.grid.grid_line_color = "#eceef1"
    return chart
