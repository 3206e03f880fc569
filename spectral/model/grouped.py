"""A method with other settings for the intercept, as torch's parameter groups give it."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from spectral import checks
from spectral.arrays import Flags, Floats
from spectral.errors import SpectralError
from spectral.model.methods import Method, Parameter, checked_parameter

_PREFIX, _FACTOR = "intercept_", "lr_factor"


def with_intercept(method: Method, *, lr_factor: Parameter = 1, **changes: Parameter) -> Method:
    """The same method, with other settings for the intercept of a problem from data.

    Args:
        method: The method for all other weights.
        lr_factor: The intercept's rate over the schedule's. It may vary as a parameter does.
        **changes: The intercept's values for some of the method's parameters.

    Returns:
        A new `Method`, which also has the parameters `intercept_lr_factor` and so on.

    >>> from spectral import TorchSGD
    >>> with_intercept(TorchSGD(0.9, weight_decay=0.5), weight_decay=0)
    with_intercept(TorchSGD(momentum=0.9, weight_decay=0.5), lr_factor=1.0, weight_decay=0.0)
    """
    if not isinstance(method, Method) or isinstance(method, Grouped):
        raise SpectralError(
            "with_intercept takes a method that treats all weights alike, such as adamw(), and "
            "all of the intercept's settings at once."
        )
    return Grouped(method, {_FACTOR: lr_factor} | changes)


class Grouped(Method):
    """Its update is given the intercept's values too, which `by_coordinate` merges."""

    def __init__(self, others: Method, changes: Mapping[str, Parameter]) -> None:
        changes = dict(changes)
        factor = checked_parameter(_FACTOR, changes.pop(_FACTOR))
        self.others, self.intercept = others, others.replace(**changes)
        own = self.intercept.exact_parameters
        names = (name if name in own else "momentum" for name in changes)  # given as a gap
        self.changes = {_FACTOR: factor} | {name: own[name] for name in names}
        super().__init__(others.rule, others.exact_parameters | _prefixed(self.changes))
        if isinstance(shown := self.parameters[_PREFIX + _FACTOR], float | bool | None):
            checks.real(_FACTOR, shown, low=0)

    @property
    def name(self) -> str:
        return self.others.name

    def formal_arguments(self, *, first_step: bool = False) -> dict[str, Any]:
        usual, own = (
            x.formal_arguments(first_step=first_step) for x in (self.others, self.intercept)
        )
        return usual | _prefixed(own | {_FACTOR: self.changes[_FACTOR]})

    def _switches(self, arguments: dict[str, Any]) -> dict[str, Any]:
        usual, own = split(arguments)
        usual, own = self.others._switches(usual), self.intercept._switches(own)
        off = dict.fromkeys(usual | own, 0)
        return off | usual | _prefixed(off | own)

    def replace(self, **changes: Parameter) -> Self:
        usual, own = split(changes)
        return type(self)(self.others.replace(**usual), self.changes | own)

    def __repr__(self) -> str:
        changes = self._parameters_text(*_prefixed(self.changes)).replace(_PREFIX, "")
        return f"with_intercept({self.others!r}, {changes})"


def _prefixed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_PREFIX + name: value for name, value in values.items()}


def split(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the other weights, and the intercept's."""
    usual = {name: x for name, x in arguments.items() if not name.startswith(_PREFIX)}
    return usual, {k.removeprefix(_PREFIX): x for k, x in arguments.items() if k not in usual}


def by_coordinate(
    lr: Any, arguments: Mapping[str, Any], intercepts: Flags, wrap: Callable[[Floats], Any]
) -> tuple[Any, dict[str, Any]]:
    """One step's rate and arguments, as wrapped arrays where the intercept's differ."""
    if _PREFIX + _FACTOR not in arguments:
        return lr, dict(arguments)

    def merged(usual: Any, own: Any) -> Any:
        return usual if usual == own else wrap(np.where(intercepts, float(own), float(usual)))

    usual, own = split(arguments)
    return merged(lr, lr * own[_FACTOR]), {k: merged(x, own[k]) for k, x in usual.items()}
