"""Schedulers that keep a state of their own, or that a loop steps in its own way."""

import gc
import math
import sys
import tempfile
import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler as lrs

from spectral import SpectralError, from_torch

STEPS = 12
CALLS = 0


def sgd():
    return torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.5)


def real_rates(scheduler, step=lambda s, t: s.step(), every=1):
    rates = []
    for t in range(1, STEPS + 1):
        rates.append(scheduler.optimizer.param_groups[0]["lr"])
        scheduler.optimizer.step()
        if t % every == 0:
            step(scheduler, t)
    return rates


def counters():
    """Each gives 1, 1/2, 1/3, …, however it keeps count."""

    def default(t, seen=[]):  # noqa: B006
        seen.append(t)
        return 1 / len(seen)

    def keyword(t, *, seen={"inner": []}):  # noqa: B006
        return default(t, seen["inner"])

    def attribute(t):
        attribute.calls = getattr(attribute, "calls", 0) + 1
        return 1 / attribute.calls

    def variable(t):
        global CALLS
        CALLS += 1
        return 1 / CALLS

    class Trainer:
        def __init__(self):
            self.lock, self.log, self.seen = threading.Lock(), sys.stderr, []

        def __call__(self, t):
            with self.lock:
                return default(t, self.seen)

    trainer, holder = Trainer(), SimpleNamespace(array=np.zeros(1), tensor=torch.zeros(()))
    source = iter(range(1, 99))
    return {
        "default": default,
        "keyword": keyword,
        "attribute": attribute,
        "global": variable,
        "partial": partial(keyword),
        "nested": lambda t: default(t),
        "instance": trainer,
        "method": trainer.__call__,
        "held instance": lambda t: trainer(t),
        "array": lambda t: 1 / np.add(holder.array, 1, out=holder.array).item(),
        "tensor": lambda t: 1 / holder.tensor.add_(1).item(),
        "iterator": lambda t: 1 / next(source),
    }


@pytest.mark.parametrize("kind", counters())
def test_a_function_that_counts_its_calls_is_not_moved(kind, monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 0)
    scheduler = lrs.LambdaLR(sgd(), counters()[kind])
    schedule, _ = from_torch(scheduler.optimizer, scheduler, STEPS)
    expected = pytest.approx([0.5 / (t + 1) for t in range(STEPS)], rel=1e-15)
    assert schedule.rates().tolist() == expected
    assert real_rates(scheduler) == expected


def test_a_function_may_reach_a_whole_trainer(tmp_path):
    rows = torch.utils.data.TensorDataset(torch.zeros(10**5, 20))
    with tempfile.NamedTemporaryFile(dir=tmp_path) as log:
        trainer = SimpleNamespace(model=torch.nn.Linear(3, 1), log=log, warmup=4)
        trainer.loader = torch.utils.data.DataLoader(rows, generator=torch.Generator())
        optimizer = trainer.optimizer = torch.optim.SGD(trainer.model.parameters(), 0.5)
        trainer.scheduler = lrs.LambdaLR(optimizer, lambda t: min(t / trainer.warmup, 1))
        schedule, _ = from_torch(optimizer, trainer.scheduler, STEPS)
        gc.collect()
        assert not log.closed
    assert schedule.rates().tolist() == real_rates(trainer.scheduler)


def test_a_generator_is_refused_and_not_moved():
    source = (1 / n for n in range(1, 99))
    scheduler = lrs.LambdaLR(sgd(), lambda t: next(source))
    with pytest.raises(SpectralError, match="index a list"):
        from_torch(scheduler.optimizer, scheduler, STEPS)
    assert next(source) == 1 / 2


def test_a_count_that_copies_share_is_refused():
    class Counter:
        calls = 0

        def __call__(self, t):
            Counter.calls += 1
            return 1 / Counter.calls

    scheduler = lrs.LambdaLR(sgd(), Counter())
    with pytest.raises(SpectralError, match="t alone"):
        from_torch(scheduler.optimizer, scheduler, STEPS)


class ToldTheTime:
    """As timm's schedulers are."""

    def __init__(self, optimizer):
        self.optimizer = optimizer

    def step(self, epoch):
        self.step_update(4 * epoch)

    def step_update(self, updates):
        self.optimizer.param_groups[0]["lr"] = (1 + math.cos(updates / 5)) / 4


LOOPS = {
    "updates": (ToldTheTime, lambda s, t: s.step_update(t), None),
    "epochs": (ToldTheTime, lambda s, t: s.step(t // 4), 4),
    "fractions": (
        lambda o: lrs.CosineAnnealingWarmRestarts(o, 2),
        lambda s, t: s.step(t / 4),
        None,
    ),
    "twice": (lambda o: lrs.ExponentialLR(o, 0.9), lambda s, t: (s.step(), s.step()), None),
}


@pytest.mark.parametrize("loop", LOOPS)
def test_the_caller_says_how_it_is_stepped(loop):
    make, step, every = LOOPS[loop]
    scheduler = make(optimizer := sgd())
    schedule, _ = from_torch(
        optimizer, scheduler, STEPS, steps_per_epoch=every, step_scheduler=step
    )
    assert schedule.rates().tolist() == real_rates(scheduler, step, every or 1)
    assert len(set(schedule.rates())) >= 3


def test_a_step_that_names_the_originals_moves_the_copies():
    scheduler = lrs.ExponentialLR(optimizer := sgd(), 0.5)
    (w,) = optimizer.param_groups[0]["params"]
    w.grad = torch.ones(1)
    schedule, _ = from_torch(
        optimizer, scheduler, 3, step_scheduler=lambda s, t: (optimizer.step(), scheduler.step())
    )
    assert schedule.rates().tolist() == [0.5, 0.25, 0.125]
    assert (w.item(), scheduler.last_epoch) == (0, 0)


@pytest.mark.parametrize(
    ("make", "step"), [(ToldTheTime, None), (ToldTheTime, "step"), (lambda o: None, print)]
)
def test_refusals_name_the_keyword(make, step):
    with pytest.raises(SpectralError, match="step_scheduler"):
        from_torch(optimizer := sgd(), make(optimizer), STEPS, step_scheduler=step)
