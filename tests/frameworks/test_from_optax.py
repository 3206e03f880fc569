"""from_optax against optax's own updates."""

import math

import jax
import numpy as np
import optax
import pytest

from spectral import Problem, SpectralError, TorchSGD, from_optax, optax_sgd, risk_curve, schedules

STEPS = 40
EIGENVALUES, TARGET = np.array([1.0, 0.3, 0.02]), np.array([1.0, -2.0, 3.0])
SCHEDULES = {
    "constant": lambda: optax.constant_schedule(0.1),
    "cosine": lambda: optax.cosine_decay_schedule(0.3, STEPS),
    "warm-up and cosine": lambda: optax.warmup_cosine_decay_schedule(0, 0.3, 5, STEPS),
    "one cycle": lambda: optax.cosine_onecycle_schedule(STEPS, 0.3),
    "stages": lambda: optax.piecewise_constant_schedule(0.3, {10: 0.5, 25: 0.1}),
    "to zero": lambda: optax.linear_schedule(0.3, 0, 30),
    "plain Python": lambda: lambda t: 0.1 if t < 5 else 0.3 / math.sqrt(t),
}


def real_risks(optimizer):
    optimizer = optax.chain(optax.add_decayed_weights(0.05), optimizer)
    w, real = jax.numpy.zeros(3), []
    state = optimizer.init(w)
    for _ in range(STEPS):
        update, state = optimizer.update(EIGENVALUES * (w - TARGET), state, w)
        w = optax.apply_updates(w, update)
        real.append(EIGENVALUES @ (np.asarray(w) - TARGET) ** 2 / 2)
    return real


def predicted(*run):
    problem = Problem(EIGENVALUES, TARGET, noise_variance=0)
    return risk_curve(problem, *run, at=range(1, STEPS + 1), engine="numpy").total


# optax divides its int32 count in single precision even under x64, and jit changes the last bits.
# So only schedules without that division have rates that are defined to 1e-10.
PRECISIONS = [(name, False, 1e-5) for name in SCHEDULES] + [
    (name, True, 1e-10) for name in ("constant", "stages", "cosine")
]


@pytest.mark.parametrize("nesterov", [False, True])
@pytest.mark.parametrize(("name", "double", "tolerance"), PRECISIONS)
def test_every_step_is_optaxs(name, nesterov, double, tolerance):
    with jax.enable_x64(double):
        rate_at = SCHEDULES[name]()
        schedule = from_optax(rate_at, STEPS)
        real = real_risks(optax.sgd(rate_at, 0.8, nesterov))
    for maker in TorchSGD, optax_sgd:
        method = maker(0.8, nesterov=nesterov, weight_decay=0.05)
        assert predicted(schedule, method) == pytest.approx(real, rel=tolerance)


@pytest.mark.parametrize("nesterov", [False, True])
@pytest.mark.parametrize("momenta", [np.arange(STEPS) / 50, 0.8 * (np.arange(STEPS) % 7 > 2)])
def test_a_momentum_that_touches_zero_is_optaxs(momenta, nesterov):
    with jax.enable_x64(True):
        scheduled = optax.inject_hyperparams(optax.sgd)
        real = real_risks(scheduled(0.1, lambda t: momenta[int(t)], nesterov))
    run = schedules.constant(0.1, STEPS), optax_sgd(momenta, nesterov, 0.05)
    assert predicted(*run) == pytest.approx(real, rel=1e-10)


def test_a_long_schedule_is_called_once():
    calls, cosine = [], optax.cosine_decay_schedule(0.1, 10**6)
    schedule = from_optax(lambda t: calls.append(t) or cosine(t), 10**6)
    assert len(calls) == 1
    assert schedule.rates()[500_000] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("schedule", "steps", "cause"),
    [
        (optax.adam(0.1), 5, "takes a schedule"),
        (optax.constant_schedule(-0.1), 5, "negative"),
        (lambda t: [1, 2], 5, "one number"),
        (optax.constant_schedule(0.1), 10**12, "too large"),
    ],
)
def test_refusals_name_the_cause(schedule, steps, cause):
    with pytest.raises(SpectralError, match=cause):
        from_optax(schedule, steps)
