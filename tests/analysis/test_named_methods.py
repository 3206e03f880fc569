"""`tune` on every named method, against a plain scan of `risk`."""

import json

import numpy as np
import pytest

from spectral import Problem, SpectralError, TorchSGD, risk, schedules, tune, update_rule
from spectral.model.names import LINEAR_METHODS, method_of, parameter_names

PROBLEM = Problem([1, 0.2, 0.03], [1, -2, 3], noise_variance=0.3)
SHAPE = schedules.cosine(1, 40)
NEEDED = {
    "sgd": {},
    "dana": {"kappa": 1},
    "accelerated-sgd": {"alpha": 0.9, "beta": 0.1, "ratio": 3},
}


def named(name):
    return method_of(name, **NEEDED.get(name, {"momentum": 0.5}))


def scanned(method, shape=SHAPE):
    runs = (risk(PROBLEM, shape.with_lr(lr), method) for lr in np.geomspace(0.01, 10, 25))
    return min(run.total for run in runs if run.stable)


@pytest.mark.parametrize("name", LINEAR_METHODS)
def test_the_rate(name):
    best = tune(PROBLEM, SHAPE, named(name))
    assert best.method == named(name)
    assert 0.8 * (least := scanned(named(name))) < best.risk.total <= least


@pytest.mark.parametrize("name", LINEAR_METHODS)
def test_the_momentum_with_it(name):
    method = named(name)
    if "momentum" not in parameter_names(method):
        with pytest.raises(SpectralError, match="has no momentum to tune"):
            tune(PROBLEM, SHAPE, method, tune_momentum=True)
        return
    best = tune(PROBLEM, SHAPE, method, tune_momentum=True)
    assert best.risk.total == pytest.approx(risk(PROBLEM, best.schedule, best.method).total)
    least = min(scanned(method.replace(momentum=x)) for x in (0, 0.3, 0.6, 0.8, 0.95))
    assert best.risk.total <= least


def test_schedule_free_with_the_shares_of_a_warm_up():
    shape, method = schedules.cosine(1, 40, warmup=4), named("schedule-free")
    best = tune(PROBLEM, shape, method, tune_momentum=True, max_lr=10)
    assert best.risk.total <= min(scanned(method.replace(momentum=x), shape) for x in (0.3, 0.6))


def test_a_rule_with_options_that_are_no_numbers():
    @update_rule(start=lambda w: (w, 0))
    def rule(state, gradient, lr, momentum=0.5, kind="full", gains=(1, 1), unused=None):
        w, u = state
        u = momentum * u + {"full": 1}[kind] * gains[0] * lr * gradient(w)
        return w - u, u

    own, usual = (tune(PROBLEM, SHAPE, x, tune_momentum=True) for x in (rule(), named("sgd")))
    assert own.risk.total == pytest.approx(usual.risk.total, rel=1e-6)


def test_nesterov_tuned_to_no_momentum_can_be_typed_again(spectral_cli):
    run = "--power-law 1 1 --dim 1 --noise-variance 1 --steps 10 --schedule linear"
    run += " --method nesterov --json"
    best = json.loads(spectral_cli(f"tune {run} --momentum 0.5 --tune-momentum").stdout)
    assert best["momentum"] == 0
    line = f"risk {run} --momentum 0 --lr {best['lr']}"
    by_hand = 0.5
    for rate in best["lr"] * (1 - np.arange(10) / 10):
        by_hand = (1 - rate) ** 2 * by_hand + rate**2 / 2
    assert json.loads(spectral_cli(line).stdout)["total"] == pytest.approx(by_hand, rel=1e-12)


def test_nesterov_without_any_momentum_given_is_refused():
    for make in lambda: TorchSGD(nesterov=True), lambda: method_of("nesterov"):
        with pytest.raises(SpectralError, match="needs a momentum"):
            make()
