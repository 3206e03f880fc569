"""A fitted model as a file of JSON."""

import json
from typing import Any, TypeVar

import numpy as np

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike, reading, writing
from spectral.files.logs import LOSS_KINDS
from spectral.fitting.curves import SCALES
from spectral.fitting.fitted import WIDEST, Fitted
from spectral.fitting.law import Units
from spectral.fitting.parameters import OF_NORM, OF_SCALE, OF_SCHEDULE, PARAMETERS, column
from spectral.fitting.span import Range, Span

_FORMAT, _VERSION = "spectral loss model", 2
_MOST_BYTES = 1 << 24
_MAGNITUDES = 1e-100, 1e100
"""For a stored rate, size or loss. Further out, their products leave the range of floats."""
_Model = TypeVar("_Model", bound=Fitted)


def save(model: Fitted, path: PathLike) -> None:
    record = {
        "format": _FORMAT,
        "version": _VERSION,
        "units": model.units._asdict(),
        "span": model.span._asdict(),
        "warmup": model.warmup,
        "first_step": model.first_step,
        "loss_kind": model.loss_kind,
        "scatter": model.scatter,
        "misfit": model.misfit,
        "lowest_loss": model.lowest_loss,
        "only_finals": model.only_finals,
        "diverged": model.diverged,
        "point": dict(zip(model.names, model.point.tolist(), strict=True)),
        "covariance": model.covariance.tolist(),
    }
    with writing(path) as draft:
        draft.write_text(json.dumps(record, indent=1) + "\n", "utf-8")


def load(kind: type[_Model], path: PathLike) -> _Model:
    with reading(path) as source, source.open("rb") as file:
        text = file.read(_MOST_BYTES)
    try:
        record = json.loads(text)
        if record["format"] != _FORMAT:
            raise KeyError("format")
        if (version := record["version"]) in (1, _VERSION):
            return _checked(kind, _from_version_1(record) if version == 1 else record)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f" {error}" if isinstance(error, SpectralError) else ""
        raise SpectralError(
            f"{path} is not a saved loss model, or it is damaged.{cause} Fit and save it again."
        ) from None
    raise SpectralError(
        f"{path} has format version {version!r:.20}, and this release reads up to {_VERSION}. "
        "Upgrade spectral, or fit again."
    )


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its ten parameters mean what they did, and the others do nothing where they are absent."""
    units = record["units"]
    return record | {
        "units": units | dict.fromkeys(SCALES, 1),
        "span": dict.fromkeys(Span._fields) | {"lr": [units["lr"]] * 2},
        "misfit": 0,
        "lowest_loss": units["loss"],
        "only_finals": False,
        "diverged": [],
    }


def _checked(kind: type[_Model], record: dict[str, Any]) -> _Model:
    stored, point, loss_kind = record["units"], record["point"], record["loss_kind"]
    ranges = dict.fromkeys(Units._fields, _MAGNITUDES) | {"steps": (1, limits.STEPS)}
    units = Units(*(checks.real(name, stored[name], *x) for name, x in ranges.items()))
    peaks, *others = (record["span"][name] for name in Span._fields)
    span = Span(_range(peaks), *(None if x is None else _range(x) for x in others))
    groups = (OF_NORM, *OF_SCALE.values())
    names = (*OF_SCHEDULE, *(x for group in groups if set(point) & set(group) for x in group))
    return kind(
        names,
        np.array([checks.real(x, point[x], PARAMETERS[x].low, PARAMETERS[x].high) for x in names]),
        _covariance(record["covariance"], column(names, "high") - column(names, "low")),
        scatter=checks.real("scatter", record["scatter"], 0, WIDEST),
        misfit=checks.real("misfit", record["misfit"], 0, WIDEST),
        lowest_loss=checks.real("lowest_loss", record["lowest_loss"], *_MAGNITUDES),
        units=units,
        span=span,
        warmup=checks.whole("warmup", record["warmup"], 0, int(units.steps)),
        first_step=checks.whole("first_step", record["first_step"], 0, int(units.steps)),
        loss_kind=None
        if loss_kind is None
        else checks.named("loss_kind", str(loss_kind), LOSS_KINDS),
        only_finals=bool(record["only_finals"]),
        diverged=tuple(map(str, record["diverged"])),
    )


def _range(stored: Any) -> Range:
    return Range(*sorted(checks.real("each end of a span", x, *_MAGNITUDES) for x in stored))


def _covariance(stored: Any, widths: Floats) -> Floats:
    matrix = checks.array("covariance", stored, 2).reshape(len(widths), len(widths))
    if (np.abs(matrix) > 4 * np.outer(widths, widths)).any():
        raise SpectralError("covariance is larger than any fit leaves it.")
    rounding = checks.ROUNDING * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding or np.linalg.eigvalsh(matrix)[0] < -rounding:
        raise SpectralError("covariance must be symmetric, with no negative eigenvalue.")
    return matrix
