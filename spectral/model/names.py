"""Methods by the names that the command line and sweeps use, and what each takes."""

import inspect
from collections.abc import Callable

from spectral import checks
from spectral.errors import SpectralError
from spectral.model import adaptive, published
from spectral.model.methods import Method, Parameter, UpdateRule
from spectral.model.optimisers import SGD, HeavyBall, TorchSGD, optax_sgd


def _torch_nesterov(
    momentum: Parameter = None, weight_decay: Parameter = 0.0, *, gap: Parameter = None
) -> Method:
    return TorchSGD(momentum, nesterov=True, weight_decay=weight_decay, gap=gap)


LINEAR_METHODS: dict[str, Callable[..., Method]] = {
    "sgd": lambda: SGD,
    "heavy-ball": HeavyBall,
    "torch": TorchSGD,
    "nesterov": _torch_nesterov,
    "optax-sgd": optax_sgd,
    "classical-nesterov": published.classical_nesterov,
    "keras-nesterov": published.keras_nesterov,
    "quasi-hyperbolic": published.quasi_hyperbolic,
    "accelerated-sgd": published.accelerated_sgd,
    "dana": published.dana,
    "schedule-free": published.schedule_free,
}
ADAPTIVE_METHODS: dict[str, Callable[..., Method]] = {
    "adam": adaptive.adam,
    "adamw": adaptive.adamw,
    "rmsprop": adaptive.rmsprop,
    "adagrad": adaptive.adagrad,
    "adagrad-norm": adaptive.adagrad_norm,
    "sign-sgd": adaptive.sign_sgd,
    "clipped-sgd": adaptive.clipped_sgd,
}
METHODS = LINEAR_METHODS | ADAPTIVE_METHODS

Choice = str | UpdateRule | Method
"""A name in METHODS, an update rule, or a method whose parameters may be changed."""

_NOT_NUMBERS = ("nesterov", "clock")


def parameter_names(choice: Choice) -> list[str]:
    """
    >>> parameter_names("quasi-hyperbolic")
    ['momentum', 'nu', 'weight_decay', 'gap']
    """
    if isinstance(choice, Method):
        names = list(choice.parameters)
    else:
        names = list(inspect.signature(_maker(choice)).parameters)
    if isinstance(choice, str):
        names = [name for name in names if name not in _NOT_NUMBERS]
    return [*names, "gap"] if "momentum" in names and "gap" not in names else names


def method_of(choice: Choice, /, **parameters: Parameter) -> Method:
    """None leaves a parameter as it is, and so does a 0 for a term that the method lacks."""
    known, maker = parameter_names(choice), _maker(choice)
    terms = ("dampening", "weight_decay", *(["momentum"] if maker is METHODS["sgd"] else []))
    given = {name: value for name, value in parameters.items() if value is not None}
    for name in [name for name in given if name not in known]:
        value = given.pop(name)
        if not (name in terms and isinstance(value, int | float) and value == 0):
            title = choice if isinstance(choice, str) else choice.name
            takes = ", ".join(known) or "no parameters"
            raise SpectralError(f"{title} has no {name}: it takes {takes}.{owners_advice(name)}")
    return maker(**given)


def owners_advice(parameter: str) -> str:
    owners = [name for name in METHODS if parameter in parameter_names(name)]
    return f" For {parameter}, choose the method {' or '.join(owners)}." if owners else ""


def _maker(choice: Choice) -> Callable[..., Method]:
    if isinstance(choice, Method):
        return choice.replace
    if isinstance(choice, UpdateRule):
        return choice
    return METHODS[checks.named("method", choice, METHODS)]
