"""The method that a torch optimizer's settings stand for."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from spectral.arrays import ROUNDOFF, Floats
from spectral.errors import SpectralError
from spectral.frameworks.borrowing import loaded_torch
from spectral.frameworks.recorded import as_parameter, as_schedule
from spectral.model.adaptive import adagrad, adam, adamw, rmsprop
from spectral.model.grouped import with_intercept
from spectral.model.methods import Method
from spectral.model.optimisers import TorchSGD
from spectral.schedules import Schedule

_ADAM = "beta1", "beta2", "eps", "weight_decay"
_SETTINGS = {
    "SGD": ("momentum", "dampening", "nesterov", "weight_decay"),
    "AdamW": _ADAM,
    "Adam": _ADAM,
    "RMSprop": ("alpha", "eps", "weight_decay", "momentum"),
    "Adagrad": ("lr_decay", "weight_decay", "initial_accumulator_value", "eps"),
}
_RULES = {"AdamW": adamw, "Adam": adam, "RMSprop": rmsprop, "Adagrad": adagrad}
_REFUSED = {
    "maximize": "climbs the loss, so it has no optimum",
    "amsgrad": "keeps the largest mean square so far, which has no model",
    "centered": "takes the square of a running mean from the mean square, which has no model",
}


def kind_of(optimizer: Any) -> str:
    """The name of the torch optimizer whose step it takes."""
    torch, name, known = loaded_torch(), type(optimizer).__name__, ", ".join(_SETTINGS)
    if torch is None or not isinstance(optimizer, torch.optim.Optimizer):
        raise SpectralError(f"from_torch takes a torch optimizer ({known}) first, not {name}.")
    step = inspect.unwrap(type(optimizer).step)
    for kind in _SETTINGS:
        own = getattr(torch.optim, kind)
        if isinstance(optimizer, own) and step is inspect.unwrap(own.step):
            return _with_decay(kind, _trained(optimizer))
    raise SpectralError(
        f"{name} does not take the step of an optimizer that from_torch knows ({known}). Use one "
        "of those, or write its update with update_rule."
    )


def _with_decay(kind: str, groups: list[Any]) -> str:
    """In newer versions of torch, a group's flag is all that tells AdamW from Adam."""
    if kind not in ("Adam", "AdamW"):
        return kind
    decaying = [group for group in groups if group["weight_decay"]] or groups[:1]
    flags = {bool(group.get("decoupled_weight_decay", kind == "AdamW")) for group in decaying}
    if len(flags) > 1:
        raise SpectralError("The parameter groups differ in decoupled_weight_decay. Use one kind.")
    return "AdamW" if flags.pop() else "Adam"


def _trained(optimizer: Any) -> list[Any]:
    groups = optimizer.param_groups
    return [g for g in groups if any(p.requires_grad for p in g["params"])] or list(groups)


def _bias_place(groups: list[Any]) -> int | None:
    """Of a linear layer's bias, if its weight is the only other parameter, in the other group."""
    shapes = [[tuple(p.shape) for p in g["params"] if p.requires_grad] for g in groups]
    if list(map(len, shapes)) == [1, 1]:
        for place in 0, 1:
            (bias,), (weight,) = shapes[place], shapes[1 - place]
            if len(weight) == 2 and bias == weight[:1]:
                return place
    return None


def reader(optimizer: Any) -> Callable[[int], list[list[float]]]:
    """What the update numbered t would use: [weights or bias, the rate or another setting]."""
    names, place = ("lr", *_SETTINGS[kind_of(optimizer)]), _bias_place(_trained(optimizer))

    def of_group(group: dict[str, Any]) -> list[float]:
        for name, cause in _REFUSED.items():
            if group.get(name):
                raise SpectralError(f"{name}=True {cause}. Leave it out.")
        values = group | dict(zip(_ADAM, group.get("betas", ()), strict=False))
        # Adagrad fills its sums from the optimizer's own value, whatever a group says.
        values["initial_accumulator_value"] = optimizer.defaults.get("initial_accumulator_value")
        return [float(values[name]) for name in names]

    def read(t: int) -> list[list[float]]:
        rows = list(map(of_group, _trained(optimizer)))
        if place is not None:
            return [rows[1 - place], rows[place]]
        for other in rows[1:]:
            for name, one, another in zip(names, rows[0], other, strict=True):
                if one != another:
                    raise SpectralError(
                        f"The parameter groups differ in {name} at t = {t:,}: {one!r} and "
                        f"{another!r}. Only the weight and the bias of one linear layer may, each "
                        "in a group of its own. Otherwise use the same settings for all."
                    )
        return [rows[0], rows[0]]

    return read


def run_of(optimizer: Any, recorded: Floats, steps: int, every: int) -> tuple[Schedule, Method]:
    """From what `reader` gave at each stage."""
    kind, (rates, *usual), (own_rates, *own) = kind_of(optimizer), *np.moveaxis(recorded, 0, -1)
    schedule = as_schedule("rate", rates, steps, every)
    as_schedule("rate", own_rates, steps, every)
    given, changes = {}, {}
    for name, values, own_values in zip(_SETTINGS[kind], usual, own, strict=True):
        given[name] = as_parameter(name, values, steps, every)
        if not np.array_equal(values, own_values):
            changes[name] = as_parameter(name, own_values, steps, every)
    if kind == "SGD":
        method = _sgd(optimizer, given, recorded)
        if isinstance(changes.get("nesterov"), float):
            changes["nesterov"] = bool(changes["nesterov"])
    elif any(float(state.get("step", 0)) for state in optimizer.state.values()):
        raise SpectralError(
            "This optimizer has already stepped, and a prediction cannot start from its running "
            "averages. Call from_torch before training, or give it a new optimizer."
        )
    else:
        method = _RULES[kind](**given)
    if not np.array_equal(rates, own_rates):
        changes["lr_factor"] = as_parameter("rate", _ratios(own_rates, rates), steps, every)
    return schedule, with_intercept(method, **changes) if changes else method


def _ratios(own_rates: Floats, rates: Floats) -> Floats:
    if own_rates[rates == 0].any():
        raise SpectralError(
            "The bias moves on a step where the weights' rate is 0, but its rate has to be a "
            "multiple of theirs. Give the weights a small positive rate."
        )
    usual = own_rates.max() / rates.max()
    ratios = np.divide(own_rates, rates, out=np.full(len(rates), usual), where=rates > 0)
    # A scheduler rounds each group's rate by itself, and some do so again at every step.
    same = np.abs(own_rates - usual * rates).max() <= 4 * len(rates) * ROUNDOFF * own_rates.max()
    return np.full(len(rates), usual) if same else ratios


class _Altered(TorchSGD):
    """With settings that torch refuses at first but obeys later: Nesterov damped or switched."""

    def _check(self) -> None:
        pass


class _Resumed(_Altered):
    """The buffer exists already, so the first step is damped too."""

    _starts_without_buffer = False


def _sgd(optimizer: Any, given: dict[str, Any], recorded: Floats) -> Method:
    _, momentum, dampening, nesterov, _ = recorded.T
    if not momentum.any():
        return TorchSGD(weight_decay=given["weight_decay"])
    buffers = [state.get("momentum_buffer") for state in optimizer.state.values()]
    buffers = [buffer for buffer in buffers if buffer is not None]
    if any(buffer.any() for buffer in buffers):
        raise SpectralError(
            "This optimizer has already stepped, and a prediction cannot start from its momentum "
            "buffer. Call from_torch before training, or first call optimizer.state.clear(), so "
            "that the real run also goes on with an empty buffer."
        )
    if steady := isinstance(given["nesterov"], float):
        given["nesterov"] = bool(given["nesterov"])
    if buffers and dampening.any():
        return _Resumed().replace(**given)
    if steady and not (nesterov.any() and dampening.any()):
        return TorchSGD(**given)
    return _Altered().replace(**given)
