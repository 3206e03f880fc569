"""A method is its update, written once as a plain function, with values for its parameters."""

import inspect
import numbers
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import update_wrapper
from types import MappingProxyType
from typing import Any, Self, overload

import numpy as np

from spectral import checks, limits
from spectral.errors import SpectralError
from spectral.formulas.profiles import Held, Profile, joined
from spectral.formulas.stages import each_once

Update = Callable[..., Any]
Start = Callable[[Any], Any]
Range = tuple[Callable[[Fraction], bool], str]
"""A test of a parameter, and the same in words."""
Parameter = Any
"""A number, a function of the update's number t, a `Schedule` or an array of one value a step.

For `spectral.symbolic` it may be a sympy expression.
"""


class UpdateRule:
    """An update with its parameters still open. Call it with them to get a `Method`.

    Args:
        update: The function that takes one step, as for `update_rule`.
        start: The function that gives the first state, as for `update_rule`.
        ranges: Internal: the values that some parameters may take.

    Attributes:
        update: The function that takes one step.
        start: The function that gives the first state.
        ranges: Internal: the values that some parameters may take.
    """

    def __init__(
        self, update: Update, start: Start, ranges: Mapping[str, Range] | None = None
    ) -> None:
        update_wrapper(self, update)
        self.update, self.start, self.ranges = update, start, ranges or {}
        parameters = list(inspect.signature(update).parameters.values())
        if len(parameters) < 3 or any(p.kind is p.VAR_POSITIONAL for p in parameters):
            raise SpectralError(
                "An update takes (state, gradient, lr), and then its own parameters by name."
            )
        own = (p for p in parameters[3:] if not (p.name.startswith("_") and self.is_pure))
        self.__signature__ = inspect.Signature(list(own))

    @property
    def name(self) -> str:
        """The update's name, with hyphens for underscores."""
        return getattr(self.update, "__name__", "update").strip("_").replace("_", "-")

    @property
    def is_pure(self) -> bool:
        """Internal: whether it is the package's own, and so reads only its arguments."""
        scopes = (getattr(function, "__globals__", {}) for function in (self.update, self.start))
        return all(scope.get("__package__") == __package__ for scope in scopes)

    def __call__(self, *values: Parameter, **named: Parameter) -> "Method":
        method = Method(self, self.bound(*values, **named))
        method._check()
        return method

    def bound(self, *values: Parameter, **named: Parameter) -> dict[str, Any]:
        """Internal: check values for the parameters. `gap` may stand for 1 − `momentum`.

        Args:
            *values: By position.
            **named: By name.

        Returns:
            Every parameter's value by name.
        """
        own = self.__signature__.parameters
        by_gap = "gap" in named and "gap" not in own and "momentum" in own
        if by_gap and "momentum" in named:
            raise SpectralError("Give momentum or gap (1 − momentum), not both.")
        if by_gap:
            named["momentum"] = _complement(checked_parameter("gap", named.pop("gap")))
        try:
            given = self.__signature__.bind(*values, **named)
        except TypeError as error:
            takes = ", ".join(own) or "no parameters"
            rate = " The rate lr comes from the schedule." if "lr" in named else ""
            raise SpectralError(f"{self.name} takes {takes}: {error}.{rate}") from None
        given.apply_defaults()
        flat = dict(zip(own, given.args, strict=False)) | given.kwargs
        defaults = {name: parameter.default for name, parameter in own.items()}
        return {
            name: checked_parameter(name, value, defaults.get(name)) for name, value in flat.items()
        }

    def __reduce__(self) -> str:
        """By name, as for the function that it replaced."""
        return self.update.__qualname__

    def __repr__(self) -> str:
        return f"{self.name}{self.__signature__}"


@overload
def update_rule(update: Update, /, *, start: Start = ...) -> UpdateRule: ...
@overload
def update_rule(*, start: Start = ...) -> Callable[[Update], UpdateRule]: ...
def update_rule(update: Update | None = None, /, *, start: Start = lambda w: w) -> Any:
    """Turn an update, as its paper prints it, into an optimiser. Use it as a decorator.

    Args:
        update: A function of (state, gradient, lr, …) that returns the next state, and calls
            `gradient(point)` once. The state's first entry is the iterate whose risk is measured.
            Further arguments are the method's parameters. If it is linear its risk is exact. If it
            takes squares, the sign or the norm of the gradient, that is a model (docs/adaptive.md).
        start: A function from the first iterate to the first state. By default the state is the
            iterate alone.

    Returns:
        An `UpdateRule`, which gives a `Method` when it is called with the parameters. Each may be a
        number, a function of the step t, a schedule or an array with a value for each step. Without
        `update`, the result is a decorator that makes such a rule.

    >>> @update_rule(start=lambda w: (w, w))
    ... def nesterov(state, gradient, lr, momentum):
    ...     w, before = state
    ...     ahead = w + momentum * (w - before)
    ...     return ahead - lr * gradient(ahead), w
    >>> nesterov(momentum=0.9)
    nesterov(momentum=0.9)
    """
    if not callable(start):
        raise SpectralError("start is a function of the first iterate, such as lambda w: (w, 0).")
    return (
        (lambda update: UpdateRule(update, start)) if update is None else UpdateRule(update, start)
    )


@dataclass(frozen=True)
class Complement:
    """1 − `gap`, for a gap that varies. It is subtracted exactly, once that has its values."""

    gap: Parameter


@dataclass(frozen=True, init=False, repr=False)
class Method:
    """An optimiser: an update with values for its parameters.

    Make one with `HeavyBall` or `TorchSGD`, or by calling a published rule or one of your own.

    Args:
        rule: The update, from `update_rule`.
        parameters: Its checked values by name. Numbers are held exactly, as fractions.

    Attributes:
        rule: The update, as an `UpdateRule`.
    """

    rule: UpdateRule
    _items: tuple[tuple[str, Any], ...]

    def __init__(self, rule: UpdateRule, parameters: Mapping[str, Any]) -> None:
        object.__setattr__(self, "rule", rule)
        object.__setattr__(self, "_items", tuple(parameters.items()))

    @property
    def name(self) -> str:
        """The name that tables and pictures show."""
        return self.rule.name

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The parameters by name, with numbers as floats."""
        return MappingProxyType({name: _shown(value) for name, value in self._items})

    @property
    def exact_parameters(self) -> dict[str, Any]:
        """Internal: the parameters by name, with numbers as fractions."""
        return dict(self._items)

    def arguments(self, *, first_step: bool = False) -> dict[str, Any]:
        """Internal: what the update is given in a run, which needs numbers.

        Args:
            first_step: Whether it is for step 0, which a method may treat differently.

        Returns:
            The values by name.
        """
        for name, value in self._items:
            if any(map(is_symbolic, value if isinstance(value, tuple) else [value])):
                raise SpectralError(
                    f"{name} is the sympy expression {value}, but a run needs a number. Give one "
                    f"with method.replace({name}=…), or get formulas from spectral.symbolic."
                )
        return self.formal_arguments(first_step=first_step)

    def formal_arguments(self, *, first_step: bool = False) -> dict[str, Any]:
        """Internal: what the update is given, symbols included.

        Args:
            first_step: Whether it is for step 0, which a method may treat differently.

        Returns:
            The values by name.
        """
        return self.exact_parameters

    def _switches(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """More for the update, where it takes another branch at some steps of a run."""
        return {}

    @property
    def beta(self) -> Any:
        """Internal: the momentum as it is held, or 0 for a method that has none."""
        return self.exact_parameters.get("momentum", Fraction(0))

    @property
    def momentum(self) -> Any:
        """The momentum β, or 0 for a method that has none."""
        return _shown(self.beta)

    @property
    def gap(self) -> Any:
        """1 − momentum, unless the method has a gap of its own."""
        return _shown(self.exact_parameters.get("gap", _complement(self.beta)))

    def replace(self, **changes: Parameter) -> Self:
        """The same method with other values for some parameters.

        Args:
            **changes: The new values by name. `gap` may stand for 1 − `momentum`.

        Returns:
            A new `Method`.
        """
        kept = self.exact_parameters
        if "gap" in changes and "gap" not in kept:
            kept.pop("momentum", None)
        method = object.__new__(type(self))
        Method.__init__(method, self.rule, self.rule.bound(**kept | changes))
        method._check()
        return method

    def _check(self) -> None:
        """Refuse values outside a method's own ranges."""
        for name, value in self._items:
            if (bounds := self.rule.ranges.get(name)) and isinstance(value, Fraction):
                holds, words = bounds
                if not holds(value):
                    raise SpectralError(f"{name} must be {words}, not {float(value):g}.")

    def _parameters_text(self, *names: str) -> str:
        def text(name: str, value: Any) -> str:
            exact = isinstance(value, Fraction)
            if name == "momentum" and (
                isinstance(value, Complement) or (exact and 0 < 1 - value < 1e-4)
            ):
                name, value = "gap", _complement(value)
            elif name == "momentum" and exact and value != float(value):
                name, value = ("gap", 1 - value) if 1 - value == float(1 - value) else (name, value)
            varies = (callable(value) and not is_symbolic(value)) or isinstance(value, Profile)
            return f"{name}={'f(t)' if varies else repr(_shown(value))}"

        return ", ".join(text(name, x) for name, x in self._items if name in names or not names)

    def __repr__(self) -> str:
        return f"{self.name.replace('-', '_')}({self._parameters_text()})"


def is_symbolic(value: Any) -> bool:
    """Whether it is a sympy expression other than a plain number. This does not load sympy."""
    sympy = sys.modules.get("sympy")
    return sympy is not None and isinstance(value, sympy.Expr) and not value.is_Number


def checked_parameter(name: str, value: Any, default: Any = None) -> Any:
    """A default that is text or a tuple marks an option, which is the same at every step."""
    if isinstance(value, str):
        if isinstance(default, str):
            return value
        raise SpectralError(
            f"{name} must be a number, not str {value!r:.40}. An update takes text only where "
            "its default is text."
        )
    if isinstance(default, tuple | list) and np.iterable(value):
        return tuple(
            x if is_symbolic(x) else checks.real(f"each entry of {name}", x) for x in value
        )
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if value is None or callable(value) or isinstance(value, bool | Profile | Complement):
        return value
    if is_symbolic(value):
        return value
    if isinstance(value, numbers.Number):
        return checks.exact(name, value)
    if isinstance(profile := getattr(value, "profile", None), Profile):
        return profile
    return joined(Held(each_once(checks.array(name, value, most=limits.LISTED_RATES))))


def _complement(value: Any) -> Any:
    if isinstance(value, Complement):
        return value.gap
    return 1 - value if isinstance(value, Fraction) or is_symbolic(value) else Complement(value)


def _shown(value: Any) -> Any:
    return float(value) if isinstance(value, Fraction) else value
