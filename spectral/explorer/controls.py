"""The page's inputs, and the settings that they spell."""

import base64
import math
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bokeh.layouts import column, row
from bokeh.models import FileInput, RadioButtonGroup, Select, Slider, TextInput

from spectral import SpectralError
from spectral.explorer.settings import (
    METHODS,
    NOISES,
    SCHEDULES,
    FileSource,
    LawSource,
    MomentumChoice,
    PageState,
    number_text,
)

Counter = Callable[[str, str], int]
"""Reads a count such as 2^20, given what it is called and its text."""

UPLOAD_MEGABYTES = 100
_WIDE: dict[str, Any] = {"sizing_mode": "stretch_width"}
_HEADERS = {"detect": None, "yes": True, "no": False}
_FILE_BOXES = "target", "dim", "columns", "encoding"


class Dial:
    """A slider over the powers of `base`, beside a box that holds the exact value."""

    def __init__(
        self,
        title: str,
        value: float,
        base: float,
        span: tuple[float, float, float],
        text: Callable[[float], str] = number_text,
    ):
        self.base, self.text = base, text
        start, end, step = span
        place = math.log(value, base)
        self.slider = Slider(
            title=title, start=start, end=end, step=step, value=place, show_value=False, **_WIDE
        )
        self.box = TextInput(value=text(value), width=96, align="end")
        self.layout = row(self.slider, self.box, spacing=6, **_WIDE)
        self.slider.on_change("value", self._slid)

    def _slid(self, attr: str, old: float, new: float) -> None:
        value = 2 ** round(new) if self.base == 2 else float(f"{self.base**new:.2g}")
        self.box.value = self.text(value)

    def follow(self, value: float) -> None:
        """Move the handle to a value that was typed or tuned."""
        slider = self.slider
        place = min(max(math.log(max(value, 1e-300), self.base), slider.start), slider.end)
        if abs(place - slider.value) > slider.step / 2:
            slider.remove_on_change("value", self._slid)
            slider.value = place
            slider.on_change("value", self._slid)


class Controls:
    def __init__(
        self, file: FileSource | None, uploads: Path, count: Counter, changed: Callable[[], None]
    ) -> None:
        self.file, self.uploads, self.count = file, uploads, count
        first, law = PageState(), LawSource()
        self.kind = RadioButtonGroup(
            labels=["Power law", "Own file"], active=int(file is not None), **_WIDE
        )
        self.upload = FileInput(title=f"Spectrum file, up to {UPLOAD_MEGABYTES} MB", **_WIDE)
        self.boxes = {
            "a": _box("a", law.a),
            "b": _box("b", law.b),
            "dim": _box("dim, or inf", law.dim),
            "noise_variance": _box("Noise variance σ²", first.noise_variance),
            "features": TextInput(title="Random features", placeholder="none", **_WIDE),
            **{f"file_{name}": _box(name, None) for name in _FILE_BOXES},
        }
        methods = {name: label for name, (label, *_) in METHODS.items()}
        self.menus = {
            "noise": _menu("Noise model", NOISES),
            "method": _menu("Method", methods, first.method),
            "schedule": _menu("Schedule", {name: name for name in SCHEDULES}),
            "negative": _menu("negative", {name: name for name in ("refuse", "drop", "abs")}),
            "header": _menu("header", {name: name for name in _HEADERS}),
        }
        self.dials = {
            "lr": Dial("Peak rate η", first.lr, 10, (-8, 2, 0.05)),
            "momentum": Dial("Momentum β", first.beta.gap, 0.1, (0, 10, 0.05), _momentum_text),
            "batch_size": Dial("Batch size", first.batch_size, 2, (0, 20, 1)),
            "steps": Dial("Steps T", first.steps, 2, (1, 64, 1)),
        }
        inputs = self.boxes | self.menus | {name: x.box for name, x in self.dials.items()}
        for name, widget in inputs.items():
            widget.css_classes = [name]
            widget.on_change("value", lambda attr, old, new: changed())
        for name, dial in self.dials.items():
            dial.slider.css_classes = [f"{name}-slider"]
        self.kind.on_change("active", lambda attr, old, new: changed())
        # A file's name and content arrive as two changes, in one message.
        self._received = False
        for part in ("value", "filename"):
            self.upload.on_change(part, partial(self._on_upload, changed))

        def line(*names: str) -> Any:
            return row(*(inputs[name] for name in names), **_WIDE)

        self.for_law = line("a", "b", "dim")
        reading = (
            line("file_target", "file_dim", "file_columns"),
            line("negative", "header", "file_encoding"),
        )
        self.for_file = column(self.upload, *reading, **_WIDE)
        self._show_source()
        problem = (
            self.kind,
            self.for_law,
            self.for_file,
            line("noise_variance", "noise"),
            line("features"),
        )
        self.problem = column(*problem, name="problem", **_WIDE)
        dials = (dial.layout for dial in self.dials.values())
        self.run = column(line("method", "schedule"), *dials, name="run", **_WIDE)

    def read(self) -> PageState:
        """The settings. It also shows the inputs that apply, and aligns the sliders."""
        self._show_source()
        self.dials["momentum"].layout.disabled = plain = self.menus["method"].value == "sgd"
        typed = {name: dial.box.value for name, dial in self.dials.items()}
        numbers: dict[str, Any] = {
            "lr": _real("The rate", typed["lr"]),
            "batch_size": self._count("The batch size", typed["batch_size"]),
            "steps": self._count("T", typed["steps"]),
        }
        beta = MomentumChoice.typed(typed["momentum"])
        for name, value in (numbers | {"momentum": beta.gap}).items():
            self.dials[name].follow(value)
        title = "Momentum β, unused by plain SGD" if plain else "Momentum β"
        self.dials["momentum"].slider.title = title
        if features := self.boxes["features"].value.strip():
            numbers["features"] = self._count("The number of features", features)
        return PageState(
            source=self._file() if self.kind.active else self._law(),
            noise_variance=_real("The noise variance", self.boxes["noise_variance"].value),
            **{name: self.menus[name].value for name in ("noise", "method", "schedule")},
            beta=beta,
            **numbers,
        )

    def _show_source(self) -> None:
        self.for_law.visible, self.for_file.visible = not self.kind.active, bool(self.kind.active)

    def _count(self, name: str, text: str) -> int:
        if abs(number := self.count(name, text)) > sys.float_info.max:
            raise SpectralError(f"{name} is too large: {text:.60}.")
        return number

    def _law(self) -> LawSource:
        a, b, dim = (self.boxes[name].value for name in ("a", "b", "dim"))
        endless = dim.strip().lower() in ("inf", "infinity", "∞")
        return LawSource(
            _real("a", a), _real("b", b), math.inf if endless else self._count("dim", dim)
        )

    def _file(self) -> FileSource:
        if self._received:
            self._received, self.file = False, self._stored()
        if self.file is None:
            raise SpectralError("Choose a spectrum file, with the columns eigenvalue and target.")
        typed = {x: self.boxes[f"file_{x}"].value.strip() for x in _FILE_BOXES}
        negative = self.menus["negative"].value
        reading = {
            **{x: _real(x, typed[x]) for x in ("target", "dim") if typed[x]},
            **{x: typed[x] or None for x in ("columns", "encoding")},
            "negative": None if negative == "refuse" else negative,
            "header": _HEADERS[self.menus["header"].value],
        }
        return replace(self.file, reading=tuple(x for x in reading.items() if x[1] is not None))

    def _on_upload(self, changed: Callable[[], None], attr: str, old: str, new: str) -> None:
        self._received = True
        changed()

    def _stored(self) -> FileSource | None:
        """Of the browser's name for the file, only plain endings reach the disk."""
        if not (name := self.upload.filename):
            return self.file
        endings = re.findall(r"(?:\.[A-Za-z0-9]{1,8}){1,2}\Z", name)
        with tempfile.NamedTemporaryFile(
            dir=self.uploads, suffix="".join(endings), delete=False
        ) as copy:
            copy.write(base64.b64decode(self.upload.value))
        return FileSource(Path(copy.name), name)


def _momentum_text(gap: float) -> str:
    return str(MomentumChoice.with_gap(float(f"{gap:.2g}")))


def _box(title: str, value: float | None) -> TextInput:
    text = "" if value is None else number_text(value)
    return TextInput(title=title, value=text, placeholder="from file" * (not text), **_WIDE)


def _menu(title: str, labels: dict[str, str], value: str | None = None) -> Select:
    return Select(
        title=title, options=[*labels.items()], value=value or next(iter(labels)), **_WIDE
    )


def _real(name: str, text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise SpectralError(f"{name} must be a number such as 0.5 or 1e-3, not {text!r:.60}.")
