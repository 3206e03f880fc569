"""from_torch against torch's own steps. At full batch a run has no noise, so they must agree."""

import copy
import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from torch.optim import SGD
from torch.optim import lr_scheduler as lrs

from spectral import Problem, SpectralError, TorchSGD, from_torch, risk_curve

STEPS = 30
EIGENVALUES, TARGET, START = [1.0, 0.3, 0.02], [1.0, -2.0, 3.0], [0.5, 0.25, -1.0]
PROBLEM = Problem(EIGENVALUES, TARGET, start=START, noise_variance=0)


class Setting(lrs.LRScheduler):
    """Sets any of the optimizer's settings from functions of the step."""

    def __init__(self, optimizer, **functions):
        self.functions = functions
        super().__init__(optimizer)

    def get_lr(self):
        for group in self.optimizer.param_groups:
            group.update({name: f(self.last_epoch) for name, f in self.functions.items()})
        return self.base_lrs


def counting(optimizer):
    calls, seen = 0, []

    def factor(_):
        nonlocal calls
        calls += 1
        seen.append(optimizer.param_groups[0]["lr"])
        return 1 / calls + seen[-1] / len(seen)

    return lrs.LambdaLR(optimizer, factor)


SCHEDULERS = {
    "none": lambda o: None,
    "step": lambda o: lrs.StepLR(o, 4, 0.5),
    "cosine": lambda o: lrs.CosineAnnealingLR(o, STEPS),
    "restarts": lambda o: lrs.CosineAnnealingWarmRestarts(o, 4, 2),
    "one cycle": lambda o: lrs.OneCycleLR(o, 0.3, total_steps=STEPS),
    "cyclic": lambda o: lrs.CyclicLR(o, 0.01, 0.3, 4, mode="triangular2"),
    "cyclic through no momentum": lambda o: lrs.CyclicLR(o, 0.01, 0.3, 2, base_momentum=0),
    "lambda": lambda o: lrs.LambdaLR(o, lambda t: min(t / 3, 1)),
    "closure with a memory": counting,
    "sequential": lambda o: lrs.SequentialLR(
        o, [lrs.LinearLR(o, 0.1, total_iters=3), lrs.CosineAnnealingLR(o, 20)], [3]
    ),
    "chained": lambda o: lrs.ChainedScheduler([lrs.ConstantLR(o), lrs.ExponentialLR(o, 0.9)]),
    "late momentum": lambda o: Setting(o, momentum=lambda t: 0.8 * (t > 2)),
    "moving decay": lambda o: Setting(o, weight_decay=lambda t: t / 90, dampening=lambda t: t / 50),
    "moving nesterov": lambda o: Setting(o, nesterov=lambda t: t % 3 == 1),
}
OPTIONS = {
    "plain": {"dampening": 0.5},
    "damped": {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.05},
    "nesterov": {"momentum": 0.8, "nesterov": True, "weight_decay": 0.05},
}


def sgd(lr=0.2, **options):
    return SGD([torch.tensor(START, dtype=torch.float64, requires_grad=True)], lr, **options)


def train(optimizer, scheduler, steps=STEPS, every=1):
    (w,) = optimizer.param_groups[0]["params"]

    def loss():
        return w.new_tensor(EIGENVALUES) @ (w - w.new_tensor(TARGET)) ** 2 / 2

    losses = []
    for t in range(1, steps + 1):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        if scheduler and t % every == 0:
            scheduler.step()
        losses.append(loss().item())
    return losses


def predicted(run):
    return risk_curve(PROBLEM, *run, at=range(1, STEPS + 1), engine="numpy").total


@pytest.mark.parametrize("every", [None, 4])
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", SCHEDULERS)
def test_every_step_is_torchs_and_the_real_run_is_undisturbed(name, options, every):
    optimizer, untouched = sgd(**OPTIONS[options]), sgd(**OPTIONS[options])
    scheduler = SCHEDULERS[name](optimizer)
    with warnings.catch_warnings(action="error"):
        run = from_torch(optimizer, scheduler, STEPS, steps_per_epoch=every)
    real = train(optimizer, scheduler, every=every or 1)
    assert real == train(untouched, SCHEDULERS[name](untouched), every=every or 1)
    assert predicted(run) == pytest.approx(real, rel=1e-10)


def test_what_never_changes_is_a_number():
    schedule, method = from_torch(sgd(momentum=0.9, weight_decay=0.1), None, 10**15)
    assert (schedule.lr, schedule.steps) == (0.2, 10**15)
    assert method == TorchSGD(0.9, weight_decay=0.1)


def test_a_rate_held_in_a_tensor_is_not_moved():
    optimizer = sgd(torch.tensor(0.25))
    schedule, _ = from_torch(optimizer, lrs.ExponentialLR(optimizer, 0.5), 3)
    assert schedule.rates().tolist() == [0.25, 0.125, 0.0625]
    assert optimizer.param_groups[0]["lr"] == 0.25


@pytest.mark.parametrize("options", ["damped", "nesterov"])
@pytest.mark.parametrize(
    "momentum", [lambda t: t / (t + 3), lambda t: 0.8 * (t % 7 > 2), lambda t: (t - 9) ** 2 / 500]
)
def test_a_hand_written_momentum_through_zero_is_torchs(momentum, options):
    optimizer = sgd(**OPTIONS[options])
    schedule, _ = from_torch(optimizer, None, STEPS)
    method = TorchSGD(**OPTIONS[options] | {"momentum": momentum})
    real = train(optimizer, Setting(optimizer, momentum=momentum))
    assert predicted((schedule, method)) == pytest.approx(real, rel=1e-10)


def test_a_method_that_switches_can_be_pickled():
    optimizer = sgd(momentum=0.9)
    run = from_torch(optimizer, SCHEDULERS["late momentum"](optimizer), STEPS)
    assert (predicted(pickle.loads(pickle.dumps(run))) == predicted(run)).all()


@pytest.mark.parametrize("emptied", ["cleared", "zeroed"])
def test_an_optimizer_that_has_stepped_goes_on_once_its_buffer_is_empty(emptied):
    optimizer = sgd(momentum=0.9, dampening=0.5)
    scheduler = lrs.ExponentialLR(optimizer, 0.5)
    train(optimizer, scheduler, 2)
    (w,) = optimizer.param_groups[0]["params"]
    with pytest.raises(SpectralError, match=r"already stepped.*optimizer\.state\.clear\(\)"):
        from_torch(optimizer, scheduler, STEPS)
    if emptied == "cleared":
        optimizer.state.clear()
    else:
        optimizer.state[w]["momentum_buffer"].zero_()

    def state():
        return w, w.grad, optimizer.state_dict(), scheduler.state_dict(), torch.get_rng_state()

    before, attributes = copy.deepcopy(state()), dict(vars(optimizer))
    run = from_torch(optimizer, scheduler, STEPS)
    torch.testing.assert_close(state()[:2], before[:2], rtol=0, atol=0)
    assert repr(state()) == repr(before)
    assert vars(optimizer) == attributes
    w.data = w.new_tensor(START)
    assert predicted(run) == pytest.approx(train(optimizer, scheduler), rel=1e-10)


@pytest.mark.parametrize("draw", [random.random, np.random.rand, lambda: torch.rand(()).item()])
def test_a_random_scheduler_is_refused_and_its_generator_put_back(draw):
    def next_draw(record):
        random.seed(0), np.random.mtrand._rand.seed(0), torch.manual_seed(0)
        scheduler = lrs.LambdaLR(sgd(), lambda _: draw())
        if record:
            with pytest.raises(SpectralError, match="random numbers"):
                from_torch(scheduler.optimizer, scheduler, 5)
        return draw()

    assert next_draw(True) == next_draw(False)


def two_groups(**second):
    first, other = (sgd().param_groups[0]["params"] for _ in range(2))
    return SGD([{"params": first}, {"params": other, **second}], 0.2)


class SignSGD(SGD):
    def step(self): ...


def with_optimizer(scheduler):
    return scheduler.optimizer, scheduler


REFUSALS = {
    "Adamax does not.*update_rule": lambda: (torch.optim.Adamax([torch.zeros(1)]), None),
    "SignSGD does not": lambda: (SignSGD([torch.zeros(1)]), None),
    "not Linear": lambda: (torch.nn.Linear(1, 1), None),
    "maximize": lambda: (sgd(maximize=True), None),
    "ReduceLROnPlateau": lambda: with_optimizer(lrs.ReduceLROnPlateau(sgd())),
    "another optimizer": lambda: (sgd(), lrs.StepLR(sgd(), 1)),
    "not list": lambda: (sgd(), []),
    "differ in weight_decay": lambda: (two_groups(weight_decay=0.1), None),
    "differ in lr at t = 1": lambda: with_optimizer(
        lrs.LambdaLR(two_groups(), [lambda t: 1, lambda t: 0.5**t])
    ),
    "steps_per_epoch": lambda: with_optimizer(lrs.OneCycleLR(sgd(), 0.1, total_steps=10)),
    "negative.*t = 3": lambda: with_optimizer(lrs.LambdaLR(sgd(), lambda t: 2 - t)),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_cause(cause):
    with pytest.raises(SpectralError, match=cause):
        from_torch(*REFUSALS[cause](), STEPS)


def test_too_long_a_recording_is_refused():
    with pytest.raises(SpectralError, match="past the limit"):
        from_torch(*with_optimizer(lrs.StepLR(sgd(), 1)), 10**9)


def test_groups_that_agree_are_one():
    assert from_torch(two_groups(), None, 3)[0].rates().tolist() == [0.2] * 3


def test_importing_spectral_loads_no_framework():
    code = "import sys, spectral; assert not {'torch', 'jax', 'optax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
