"""The schedule and the method of a torch optimizer and its scheduler."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spectral import checks
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.frameworks.borrowing import loaded_torch, without_randomness
from spectral.frameworks.copying import independent_copy
from spectral.frameworks.recorded import check_calls
from spectral.frameworks.torch_methods import kind_of, reader, run_of
from spectral.model.methods import Method
from spectral.schedules import Schedule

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

    The rate and the other settings of each update are recorded from copies, so both objects stay as
    they were. The bias of one linear layer may have a parameter group with other settings.

    Args:
        optimizer: A `torch.optim.SGD`, `Adam`, `AdamW`, `RMSprop` or `Adagrad` whose buffers are
            still empty.
        scheduler: Its scheduler, or None.
        steps: The number of updates to record.
        steps_per_epoch: The updates between steps of the scheduler. By default it steps after each.
        step_scheduler: What the loop does in place of `scheduler.step()`, as a function of (a copy
            of the scheduler, the number t of updates done). For timm's schedulers it may be
            `lambda s, t: s.step_update(t)`.

    Returns:
        The pair (schedule, method), as `risk` takes them.
    """
    kind_of(optimizer)
    steps = checks.whole("steps", steps, low=1)
    every = 1 if steps_per_epoch is None else checks.whole("steps_per_epoch", steps_per_epoch, 1)
    if step_scheduler is not None and (scheduler is None or not callable(step_scheduler)):
        raise SpectralError(
            "step_scheduler needs a scheduler, and is a function such as lambda s, t: s.step()."
        )
    if scheduler is None:
        every, recorded = steps, np.array([reader(optimizer)(0)])
    else:
        _check_scheduler(scheduler, optimizer)
        recorded = _record(
            optimizer, scheduler, step_scheduler or _plain_step, -(-steps // every), every
        )
    return run_of(optimizer, recorded, steps, every)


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
    read = reader(optimizer)
    recorded = np.tile(read(0), (stages, 1, 1))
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
            recorded[stage] = read(stage * every)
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
