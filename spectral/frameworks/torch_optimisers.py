"""The schedule and the method of a torch optimizer and its scheduler."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from spectral import checks
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.frameworks.borrowing import loaded_torch, without_randomness
from spectral.frameworks.copying import independent_copy
from spectral.frameworks.recorded import as_parameter, as_schedule, check_calls
from spectral.model.methods import Method
from spectral.model.optimisers import TorchSGD
from spectral.schedules import Schedule

_SETTINGS = ("lr", "momentum", "dampening", "nesterov", "weight_decay")
_STAGES_AGAIN = 100
_Step = Callable[[Any, int], object]


def from_torch(
    optimizer: Any,
    scheduler: Any,
    steps: int,
    *,
    steps_per_epoch: int | None = None,
    step_scheduler: Callable[[Any, int], object] | None = None,
) -> tuple[Schedule, Method]:
    """Read the run that a torch optimizer and its scheduler are about to make.

    The rate, momentum, dampening, Nesterov and weight decay of each update are recorded from
    copies, so both objects stay as they were.

    Args:
        optimizer: A `torch.optim.SGD` whose momentum buffer is still empty.
        scheduler: Its scheduler, or None.
        steps: The number of updates to record.
        steps_per_epoch: The updates between steps of the scheduler. By default it steps after each.
        step_scheduler: What the loop does in place of `scheduler.step()`, as a function of (a copy
            of the scheduler, the number t of updates done). For timm's schedulers it may be
            `lambda s, t: s.step_update(t)`.

    Returns:
        The pair (schedule, method), as `risk` takes them.
    """
    _check_optimizer(optimizer)
    steps = checks.whole("steps", steps, low=1)
    every = 1 if steps_per_epoch is None else checks.whole("steps_per_epoch", steps_per_epoch, 1)
    if step_scheduler is not None and (scheduler is None or not callable(step_scheduler)):
        raise SpectralError(
            "step_scheduler needs a scheduler, and is a function such as lambda s, t: s.step()."
        )
    if scheduler is None:
        every, recorded = steps, np.array([_settings(optimizer, 0)])
    else:
        _check_scheduler(scheduler, optimizer)
        recorded = _record(
            optimizer, scheduler, step_scheduler or _plain_step, -(-steps // every), every
        )
    rates, *others = recorded.T
    buffers = [state.get("momentum_buffer") for state in optimizer.state.values()]
    buffers = [buffer for buffer in buffers if buffer is not None]
    if others[0].any() and any(buffer.any() for buffer in buffers):
        raise SpectralError(
            "This optimizer has already stepped, and a prediction cannot start from its momentum "
            "buffer. Call from_torch before training, or first call optimizer.state.clear(), so "
            "that the real run also goes on with an empty buffer."
        )
    return as_schedule("rate", rates, steps, every), _method(others, bool(buffers), steps, every)


def _check_optimizer(optimizer: Any) -> None:
    torch, name = loaded_torch(), type(optimizer).__name__
    if torch is None or not isinstance(optimizer, torch.optim.Optimizer):
        raise SpectralError(f"from_torch takes a torch.optim.SGD first, not {name}.")
    if inspect.unwrap(type(optimizer).step) is not inspect.unwrap(torch.optim.SGD.step):
        raise SpectralError(
            f"{name} does not take the step of torch.optim.SGD. An update that is not linear in "
            "the gradients, such as Adam's, cannot be predicted. Use SGD, or write a linear "
            "update with update_rule."
        )


def _check_scheduler(scheduler: Any, optimizer: Any) -> None:
    if isinstance(scheduler, loaded_torch().optim.lr_scheduler.ReduceLROnPlateau):
        raise SpectralError(
            "ReduceLROnPlateau sets the rate from the losses that it sees, so the run is not "
            "linear. Use a fixed scheduler, or give a past run's rates to schedules.from_rates."
        )
    if not hasattr(scheduler, "optimizer"):
        raise SpectralError(
            f"scheduler must be a torch scheduler or None, not {type(scheduler).__name__}. "
            "Combine several with ChainedScheduler or SequentialLR."
        )
    if scheduler.optimizer is not optimizer:
        raise SpectralError("This scheduler belongs to another optimizer. Give that one.")


def _settings(optimizer: Any, t: int) -> list[float]:
    """What the update numbered t would use, in the order of `_SETTINGS`."""
    groups = optimizer.param_groups
    groups = [g for g in groups if any(p.requires_grad for p in g["params"])] or groups
    if any(group.get("maximize") for group in groups):
        raise SpectralError("maximize=True climbs the loss, so it has no optimum. Leave it out.")
    first, *others = ([float(group[name]) for name in _SETTINGS] for group in groups)
    for other in others:
        for name, one, another in zip(_SETTINGS, first, other, strict=True):
            if one != another:
                raise SpectralError(
                    f"The parameter groups differ in {name} at t = {t:,}: {one!r} and "
                    f"{another!r}. A prediction needs the same settings for every parameter."
                )
    return first


def _record(optimizer: Any, scheduler: Any, step: _Step, stages: int, every: int) -> Floats:
    check_calls(stages)
    recorded = _replayed(optimizer, scheduler, step, stages, every)
    again = _replayed(optimizer, scheduler, step, min(stages, _STAGES_AGAIN), every)
    if not np.array_equal(again, recorded[: len(again)], equal_nan=True):
        raise SpectralError(
            "A second copy of this scheduler gives other rates, so it keeps a state that copies "
            "share, such as a class's attribute, and that has now moved. Make it depend on t alone."
        )
    return recorded


def _replayed(optimizer: Any, scheduler: Any, step: _Step, stages: int, every: int) -> Floats:
    optimizer, scheduler, step = _copies(optimizer, scheduler, step)
    recorded = np.empty((stages, len(_SETTINGS)))
    recorded[0] = _settings(optimizer, 0)
    with without_randomness("This scheduler draws random numbers. Make it depend on t alone."):
        for stage in range(1, stages):
            try:
                step(scheduler, stage * every)
            except Exception as error:
                raise SpectralError(
                    f"The scheduler failed on its step {stage:,}: {str(error).rstrip('.')}. Check "
                    "steps, and give steps_per_epoch if it steps once an epoch. If your loop does "
                    "more than scheduler.step(), say what: for timm's, step_scheduler=lambda s, t: "
                    "s.step_update(t), or s.step(t // steps_per_epoch) if it counts epochs."
                ) from error
            recorded[stage] = _settings(optimizer, stage * every)
    return recorded


def _plain_step(scheduler: Any, t: int) -> None:
    scheduler.step()


def _copies(optimizer: Any, scheduler: Any, step: _Step) -> tuple[Any, Any, _Step]:
    """A scheduler that drives a stand-in. The weights are shared, since nothing steps them."""

    def no_update(closure: Any = None) -> None:
        pass

    stand_in = object.__new__(type(optimizer))
    # Schedulers warn unless `step` is their own wrapper, and has been called.
    vars(no_update).update(_wrapped_by_lr_sched=True)
    vars(stand_in).update(vars(optimizer), step=no_update, _opt_called=True)
    kept = {id(p): p for group in optimizer.param_groups for p in group["params"]}
    originals = optimizer.param_groups, optimizer.defaults, scheduler, step
    try:
        copies = independent_copy(originals, kept | {id(optimizer): stand_in})
    except Exception as error:
        raise SpectralError(
            f"The scheduler cannot be copied ({error}). Give its rates to schedules.from_rates."
        ) from error
    stand_in.param_groups, stand_in.defaults, scheduler, step = copies
    return stand_in, scheduler, step


class _Altered(TorchSGD):
    """With settings that torch refuses at first but obeys later: Nesterov damped or switched."""

    def _check(self) -> None:
        pass


class _Resumed(_Altered):
    """The buffer exists already, so the first step is damped too."""

    _starts_without_buffer = False


def _method(recorded: list[Floats], has_buffer: bool, steps: int, every: int) -> Method:
    named = zip(_SETTINGS[1:], recorded, strict=True)
    given = {name: as_parameter(name, values, steps, every) for name, values in named}
    momentum, dampening, nesterov, _ = recorded
    if not momentum.any():
        return TorchSGD(weight_decay=given["weight_decay"])
    if steady := isinstance(given["nesterov"], float):
        given["nesterov"] = bool(given["nesterov"])
    if has_buffer and dampening.any():
        return _Resumed().replace(**given)
    if steady and not (nesterov.any() and dampening.any()):
        return TorchSGD(**given)
    return _Altered().replace(**given)
