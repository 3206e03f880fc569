"""The page's settings: texts in its address, checked into one record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import spectral
from spectral import SpectralError
from spectral.explorer import numbers

Value = str | float | Fraction

_LONGEST_TEXT = 1000
_FINGERPRINT = 6
"""Characters of a file's key that tell its versions apart on the page."""


class Field(NamedTuple):
    """A box with its reader, or a menu with its entries' labels. Without a default it may be empty.

    `fact` words a value for the legend, and `hint` stands in an empty box.
    """

    label: str
    default: str
    reader: Callable[[str], Value] | Mapping[str, str]
    fact: str = "{}"
    hint: str = ""

    def read(self, text: str) -> Value:
        try:
            if len(text) > _LONGEST_TEXT:
                raise SpectralError(f"takes at most {_LONGEST_TEXT} characters")
            if callable(self.reader):
                return self.reader(text)
            if text not in self.reader:
                raise SpectralError(f"must be one of {', '.join(filter(None, self.reader))}")
        except SpectralError as rule:
            raise SpectralError(f"“{self.label}” {rule}, not {text!r:.60}.") from None
        return text

    def shown(self, value: Value) -> str:
        if not isinstance(value, str):
            return self.fact.format(numbers.written(value))
        return self.fact.format(value if callable(self.reader) else self.reader[value])


def _menu(*names: str) -> dict[str, str]:
    return {name: name for name in names}


# By their names on the command line.
METHODS = {
    "sgd": "plain SGD",
    "heavy-ball": "heavy ball",
    "torch": "PyTorch SGD",
    "nesterov": "PyTorch Nesterov",
    "classical-nesterov": "classical Nesterov",
    "quasi-hyperbolic": "quasi-hyperbolic",
    "schedule-free": "schedule-free",
    "adamw": "AdamW",
}
SCHEDULES = _menu(
    *(shape.__name__.replace("_", "-") for shape in spectral.schedules.SHAPES.values())
)
NOISES = _menu("additive", "gaussian", "rademacher")

LAW = {
    "a": Field("a", "1.5", numbers.real, "a {}"),
    "b": Field("b", "2", numbers.real, "b {}"),
    "dim": Field("dim", "10000", numbers.dimension, "dim {}"),
}
FILE = {"file": Field("file", "", str), "name": Field("name", "", str)}
READING = {
    "file_target": Field("target", "", numbers.real, "target {}"),
    "file_dim": Field("dim", "", numbers.real, "dim {}"),
    "file_columns": Field("columns", "", str, "columns {}"),
    "file_negative": Field("negative", "", {"": "refuse"} | _menu("drop", "abs"), "negative {}"),
    "file_header": Field("header", "", {"": "detect"} | _menu("yes", "no"), "header {}"),
    "file_encoding": Field("encoding", "", str, "encoding {}"),
}
FIELDS = {
    "method": Field("Method", "heavy-ball", METHODS),
    "schedule": Field("Schedule", "step-decay", SCHEDULES),
    "lr": Field("Peak rate η", "0.01", numbers.real, "rate {}"),
    "momentum": Field("Momentum β", "0.8", numbers.exact, "β {}"),
    "batch_size": Field("Batch size", "1", numbers.whole, "batch {}"),
    "steps": Field("Steps T", "2^20", numbers.whole, "T {}"),
    "warmup": Field("Warm-up", "", numbers.count_or_share, "warm-up {}", "none, 1000 or 5%"),
    "ema": Field("Moving average", "", numbers.real, "average {}", "none, or a decay: 0.99"),
    **LAW,
    **FILE,
    **READING,
    "noise_variance": Field("Noise σ²", "0.3", numbers.real, "σ² {}"),
    "noise": Field("Noise model", "additive", NOISES, "{} noise"),
    "features": Field("Model size", "", numbers.whole, "size {}", "random features, or none"),
}


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Value]
    """Of the fields that are in use and not empty. No other field is even read."""
    path: Path | None = None
    """Where the file's content is kept."""

    @classmethod
    def read(cls, texts: Mapping[str, str], kept: Mapping[str, Path] | None = None) -> Self:
        """A file is only ever looked up among those `kept`, so no text can name a path."""
        typed = {name: texts.get(name, field.default).strip() for name, field in FIELDS.items()}
        from_file = texts.get("source") == "file"
        unused = {*LAW} if from_file else {*FILE, *READING}
        if typed["method"] == "sgd":
            unused.add("momentum")
        values = {
            name: field.read(typed[name])
            for name, field in FIELDS.items()
            if name not in unused and (typed[name] or field.default)
        }
        if not from_file:
            return cls(values)
        if not values.keys() >= FILE.keys():
            raise SpectralError("Choose a spectrum file, with the columns eigenvalue and target.")
        if not (path := (kept or {}).get(str(values["file"]))):
            raise SpectralError(f"This explorer does not have {values['name']}. Choose it again.")
        return cls(values, path)

    def retyped(self, texts: Mapping[str, str]) -> Self:
        typed = {name: FIELDS[name].read(text) for name, text in texts.items()}
        return replace(self, values={**self.values, **typed})

    def given(self, *names: str) -> dict[str, Value]:
        return {name: self.values[name] for name in names if name in self.values}

    def facts(self) -> dict[str, str]:
        """Every value in words, so that runs that differ never read alike."""
        facts = {name: FIELDS[name].shown(value) for name, value in self.values.items()}
        if self.path:
            facts["file"] = f"{facts.pop('name')} #{facts['file'][:_FINGERPRINT]}"
        return facts
