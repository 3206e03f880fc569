"""The keywords of a run. Every function that runs one takes them all, and they stand only here."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import NamedTuple, TypedDict

from spectral import checks
from spectral.budget import NEGLIGIBLE, TOLERANCE
from spectral.docstrings import Documented, documented
from spectral.engine.choice import Blocks
from spectral.errors import SpectralError
from spectral.model.batch_sizes import BatchSize
from spectral.model.methods import Parameter
from spectral.model.shares import Steps
from spectral.model.training import Training

_LOOSEST = 0.1
"""Errors are estimated to first order, so they have to be small."""


class RunOptions(TypedDict, total=False):
    """Each is a field of `Training` or of `Numerics`, where its default is."""

    batch_size: BatchSize
    average_last: Steps | None
    ema: Parameter
    shuffle: bool
    drop_last: bool
    engine: str
    compress: bool
    tolerance: float


class Numerics(NamedTuple):
    """How a result is computed."""

    engine: str = "auto"
    compress: bool = True
    tolerance: float = TOLERANCE
    negligible: float = NEGLIGIBLE
    """As a share of the initial risk."""
    blocks: Blocks = "cheaper"


_DEFAULTS = {field.name: field.default for field in fields(Training)} | Numerics._field_defaults
RUN_DEFAULTS = {x: _DEFAULTS[x] for x in RunOptions.__annotations__ if x not in Numerics._fields}
"""Of the keywords that say what is run."""


def checked_tolerance(given: object) -> float:
    tolerance = checks.real("tolerance", given)
    if not TOLERANCE <= tolerance <= _LOOSEST:
        more = " For more accuracy, ask risk for digits." * (0 <= tolerance < TOLERANCE)
        raise SpectralError(
            f"tolerance is a relative error from {TOLERANCE:g} to {_LOOSEST:g}, "
            f"not {tolerance!r}.{more}"
        )
    return tolerance


def takes_run_options(**defaults: object) -> Callable[[Documented], Documented]:
    """For a function with `**options: Unpack[RunOptions]`, whose help then shows each of them."""

    def spelled_out(function: Documented) -> Documented:
        signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        *own, _ = signature.parameters.values()
        shared = (
            inspect.Parameter(name, keyword, default=(_DEFAULTS | defaults)[name], annotation=kind)
            for name, kind in RunOptions.__annotations__.items()
        )
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
        return documented(function)

    return spelled_out
