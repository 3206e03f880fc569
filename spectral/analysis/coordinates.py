"""The parameters that are tuned with the rate: their ranges, and the scales to search them on."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from spectral import checks
from spectral.analysis.run_coordinates import (
    IN_ORDER,
    Choice,
    batch_coordinate,
    run_coordinate,
    run_names,
)
from spectral.analysis.samples import Samples
from spectral.analysis.search_scale import Coordinate, checked_range
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.published import following

Parameters = str | Iterable[str] | Mapping[str, Sequence[float | str] | None] | None
"""Names, or for each name its range (low, high), the cooldowns to choose from, or None."""

_DECAYS = "momentum", "dampening", "ema"
"""The risk changes fastest as these near 1, so they are searched by their distance from it."""
_SPAN = 1e3
"""A default range reaches this factor past a parameter's natural scale."""


class MethodNumber(Coordinate):
    """A parameter of the method, or the moving average's decay."""

    def value_in(self, setup: Setup) -> Fraction:
        return Fraction(value_of(setup, self.name))

    def with_value(self, setup: Setup, value: Fraction) -> Setup:
        if _is_average(self.name, setup.method):
            return setup.changed(ema=value)
        return setup.changed(method=setup.method.replace(**{self.name: value}))


def ranges_of(parameters: Parameters) -> dict[str, Any]:
    if isinstance(parameters, Mapping):
        return dict(parameters)
    names = [] if parameters is None else checks.as_list(parameters)
    if not all(isinstance(name, str) for name in names):
        raise SpectralError(
            'parameters is a list of names, or a mapping such as {"weight_decay": (0, 0.1)}.'
        )
    return dict.fromkeys(names)


def names_of(method: Method) -> list[str]:
    """What `parameters` may name of a method. These go before a run's like names."""
    own = list(method.parameters)
    return list(dict.fromkeys([*own, *["gap"] * ("momentum" in own), "ema"]))


def value_of(setup: Setup, name: str) -> Any:
    """As it is held: a fraction, if it is a number."""
    method = setup.method
    if _is_average(name, method):
        return Fraction(0) if setup.training.ema is None else setup.training.ema
    if name in method.parameters:
        return method.exact_parameters[name]
    return 1 - method.beta if isinstance(method.beta, Fraction) else method.beta


def coordinates_of(
    setup: Setup, parameters: Parameters, tune_momentum: bool, samples: Samples | None = None
) -> list[Coordinate | Choice]:
    """In the order in which they are applied."""
    ranges, own = ranges_of(parameters), setup.method.parameters
    if tune_momentum and not {"momentum", "gap"} & set(ranges):
        ranges = {"gap" if "gap" in own and "momentum" not in own else "momentum": None} | ranges
    if "lr" in ranges and ranges.pop("lr") is not None:
        raise SpectralError("The rate is always tuned, and max_lr sets its limit.")
    if {"momentum", "gap"} <= set(ranges) and "gap" not in own:
        raise SpectralError("Tune momentum or gap (1 − momentum), not both.")
    of_method, of_run = names_of(setup.method), run_names(setup.schedule)
    for name in ranges:
        if name not in (names := dict.fromkeys([*of_method, *of_run])):
            raise SpectralError(
                f"{setup.method.name} has no {name} to tune, nor has the schedule "
                f"{setup.schedule.name}. Choose parameters from: {', '.join(names)}."
            )
    if {"ema", "average_last"} <= set(ranges) - set(own):
        raise SpectralError("Tune ema or average_last, not both: one average is reported.")
    batch = None
    if "batch_size" in ranges and "batch_size" not in own:
        batch = batch_coordinate(setup, ranges.pop("batch_size"), samples)
    others = [
        _coordinate(setup, name, ranges[name])
        if name in of_method
        else run_coordinate(setup, name, ranges[name], batch)
        for name in sorted(ranges, key=lambda name: (*IN_ORDER, name).index(name))
    ]
    return [batch, *others] if batch else others


def _is_average(name: str, method: Method) -> bool:
    return name == "ema" and name not in method.parameters


def _coordinate(setup: Setup, name: str, limits: Any) -> Coordinate:
    given, zero, one = _constant(setup, name), Fraction(0), Fraction(1)
    # Gaps far under 1/T are all alike, as the run forgets nothing.
    instant = Fraction(1, max(setup.schedule.steps, 1))
    least_gap = Fraction(float(instant) / _SPAN)
    is_share = name == "gap" or (0 <= given <= 1 and _is_complemented(setup, name))
    is_decay = name in _DECAYS or (
        name != "gap" and (given >= 0.5 if is_share else 0.8 <= given < 1)
    )
    if limits is not None:
        low, high = checked_range(name, limits)
    elif is_decay or is_share:
        low, high = (zero, 1 - least_gap) if is_decay else (least_gap, one)
    elif given < 0:
        raise SpectralError(f'{name} is negative, so give its range: {{"{name}": (low, high)}}.')
    else:
        usual = setup.problem.largest_eigenvalue if name == "weight_decay" else 1
        low, high = zero, Fraction(float(given) * _SPAN or usual)

    if is_decay and high <= 1:
        scale = low, high, 1 + instant
    elif low < 0:
        scale = high, low, low - 4 * (high - low)  # all but linear
    elif is_share:
        scale = high, low, -instant
    else:
        scale = high, low, zero if low else -min(given or high * instant, high) / Fraction(_SPAN)
    coordinate = MethodNumber(name, *scale, binding=limits is not None)
    for end in 0, coordinate.end:
        coordinate.applied(setup, end)  # the method may refuse such values
    return coordinate


def _is_complemented(setup: Setup, name: str) -> bool:
    """Whether the update takes 1 − the parameter, and so mixes two things in these shares."""
    method, minuends = following(setup.method, setup.schedule), []

    class Watched(float):
        def __rsub__(self, other: float) -> float:
            minuends.append(other)
            return other - float(self)

    if name in method.parameters:
        options = bool, str, tuple, type(None)
        values = {key: x if isinstance(x, options) else 0.3 for key, x in method.parameters.items()}
        with suppress(Exception):  # the update need not work on these made-up values
            method.rule.update(method.rule.start(1.0), abs, 0.1, **values | {name: Watched(0.4)})
    return 1 in minuends


def _constant(setup: Setup, name: str) -> Fraction:
    method = setup.method
    if _is_average(name, method) and setup.training.average_last:
        raise SpectralError("To tune ema, leave out average_last: one average is reported.")
    given = value_of(setup, name)
    if not isinstance(given, Fraction):
        kind = f"is {given}" if isinstance(given, bool | None) else "is a function of t"
        raise SpectralError(
            f"Only a constant number can be tuned, and {name} {kind}. Give it one, or sweep it."
        )
    return given
