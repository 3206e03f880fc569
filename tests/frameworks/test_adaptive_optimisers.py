"""Adam and its relatives, and parameter groups, against torch's own steps."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from real_runs import DIABETES_ADAMW, DIGITS_ADAMW
from torch import optim
from torch.optim import lr_scheduler as lrs

from spectral import Problem, SpectralError, adamw, from_torch, risk_curve, simulate_curve

STEPS = 12
OPTIMISERS = {
    "adam": (optim.Adam, {}),
    "adam with decay": (optim.Adam, {"betas": (0.5, 0.8), "eps": 0.01, "weight_decay": 0.3}),
    "adamw": (optim.AdamW, {}),
    "rmsprop": (optim.RMSprop, {}),
    "rmsprop with momentum": (optim.RMSprop, {"alpha": 0.7, "momentum": 0.6, "weight_decay": 0.3}),
    "adagrad": (optim.Adagrad, {}),
    "adagrad with decay": (
        optim.Adagrad,
        {"lr_decay": 0.1, "weight_decay": 0.3, "initial_accumulator_value": 2, "eps": 0.01},
    ),
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_named_update_takes_torchs_steps(name):
    kind, options = OPTIMISERS[name]
    first, *gradients = np.random.default_rng(0).normal(size=(STEPS, 5))
    w = torch.tensor(first, requires_grad=True)
    optimizer = kind([w], 0.1, **options)
    _, method = from_torch(optimizer, None, STEPS)
    state = method.rule.start(first)
    for g in gradients:
        w.grad = torch.tensor(g)
        optimizer.step()
        state = method.rule.update(state, lambda _, g=g: g, 0.1, **method.parameters)
        assert state[0] == pytest.approx(w.detach().numpy(), rel=1e-12)
    assert method.parameters == method.rule().parameters or options  # the defaults are torch's


def layer():
    torch.manual_seed(0)
    return torch.nn.Linear(3, 2, dtype=torch.float64)


def grouped(kind, model, bias, **options):
    return kind([{"params": [model.bias], **bias}, {"params": [model.weight]}], 0.05, **options)


def one_cycle(optimizer):
    return lrs.OneCycleLR(optimizer, [0.3, 0.1], total_steps=STEPS)


GROUPS = {
    "sgd": (optim.SGD, {"weight_decay": 0}, {"momentum": 0.9, "weight_decay": 0.5}, None),
    "sgd, all": (optim.SGD, {"lr": 0.2, "momentum": 0}, {"momentum": 0.9, "dampening": 0.3}, None),
    "nesterov": (optim.SGD, {"momentum": 0.5, "nesterov": True}, {}, None),
    "sgd, one cycle": (optim.SGD, {}, {"momentum": 0.9}, one_cycle),
    "idle": (
        optim.SGD,
        {"dampening": 0.5},
        {"momentum": 0.9},
        lambda o: lrs.CyclicLR(o, 0.01, 0.2, 2, base_momentum=[0, 0.5]),
    ),
    "adamw, one cycle": (optim.AdamW, {"weight_decay": 0}, {"weight_decay": 0.5}, one_cycle),
    "adam": (optim.Adam, {"betas": (0.5, 0.9)}, {"weight_decay": 0.1}, None),
    "rmsprop": (optim.RMSprop, {"lr": 0.01}, {}, lambda o: lrs.CosineAnnealingLR(o, STEPS, 0.005)),
    "adagrad": (optim.Adagrad, {"lr_decay": 0.2, "lr": 0}, {}, None),
}


@pytest.mark.parametrize("name", GROUPS)
def test_at_full_batch_every_step_of_two_groups_is_torchs(name):
    kind, bias, options, scheduled = GROUPS[name]
    model, X, y = layer(), torch.randn(8, 3).double(), torch.randn(8, 2).double()
    optimizer = grouped(kind, model, bias, **options)
    scheduler = scheduled and scheduled(optimizer)
    start = torch.vstack([model.weight.T, model.bias])
    problem = Problem.from_data(X / 3, y, intercept=True, loss="mse", start=start)
    run, real = (problem, *from_torch(optimizer, scheduler, STEPS)), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        ((model(X / 3) - y) ** 2).mean().backward()
        optimizer.step()
        if scheduler:
            scheduler.step()
        real.append(((model(X / 3) - y) ** 2).mean().item())
    options = {"at": range(1, STEPS + 1), "batch_size": 8, "shuffle": True}
    assert risk_curve(*run, **options).loss == pytest.approx(real, rel=1e-9)
    assert simulate_curve(*run, runs=2, **options).loss == pytest.approx(real, rel=1e-9)


def test_groups_that_agree_are_one_method_and_a_steady_ratio_is_a_number():
    assert from_torch(grouped(optim.AdamW, layer(), {}), None, 5)[1] == adamw()
    optimizer = grouped(optim.AdamW, layer(), {})
    _, method = from_torch(optimizer, one_cycle(optimizer), STEPS)
    assert method.parameters["intercept_lr_factor"] == pytest.approx(3)


def stepped(kind):
    model = layer()
    optimizer = kind(model.parameters())
    model(torch.ones(3).double()).sum().backward()
    optimizer.step()
    return optimizer


def two_layers():
    groups = [{"params": layer().parameters(), "lr": lr} for lr in (0.1, 0.2)]
    return optim.Adam(groups)


def only_the_bias_moves():
    optimizer = grouped(optim.Adam, layer(), {})
    optimizer.param_groups[1]["lr"] = 0
    return optimizer


REFUSALS = {
    "amsgrad=True": lambda: optim.AdamW(layer().parameters(), amsgrad=True),
    "centered=True": lambda: optim.RMSprop(layer().parameters(), centered=True),
    "maximize=True": lambda: optim.Adagrad(layer().parameters(), maximize=True),
    "already stepped": lambda: stepped(optim.Adam),
    "running averages": lambda: stepped(optim.Adagrad),
    "differ in lr.*one linear layer": two_layers,
    "weights' rate is 0": only_the_bias_moves,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_cause(cause):
    with pytest.raises(SpectralError, match=cause):
        from_torch(REFUSALS[cause](), None, STEPS)


@pytest.mark.parametrize(
    ("loop", "runs"),
    [
        (replace(DIABETES_ADAMW, epochs=6), 1000),
        (replace(DIGITS_ADAMW, epochs=2, batch_size=100), 150),
    ],
    ids=["diabetes", "digits"],
)
def test_the_manuals_loop_with_adamw_is_within_three_percent(loop, runs):
    mean, error = loop.sampled(runs)
    assert (error / mean).max() < 0.015
    assert loop.predicted() == pytest.approx(mean, rel=0.03)
