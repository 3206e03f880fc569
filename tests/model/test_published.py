"""Each published method against a plain loop in its source's own variables."""

import pickle
from itertools import count

import numpy as np
import pytest

import spectral
from spectral import Problem, risk, schedules, simulate
from spectral.model import published
from spectral.model.names import LINEAR_METHODS, method_of
from spectral.model.published import following

EIGENVALUES, TARGET, START, NOISE = [1.0, 0.3, 0.01], [1.0, -2.0, 3.0], [0.5, 1.0, -1.0], 0.3
PROBLEM = Problem(EIGENVALUES, TARGET, start=START, noise_variance=NOISE)
SCHEDULES = {
    "constant": schedules.constant(0.2, 40),
    "stages": schedules.step_decay(0.2, 40),
    "warm-up": schedules.cosine(0.2, 40, warmup=7),
    "restarts": schedules.from_rates([0, 0, 0.1, 0.05, 0.2, 0.1, 0.15, 0.3] * 5),
}


def moments(loop, rates):
    """The loop runs on vectors: the mean, and the response to each step's unit of noise."""
    basis, bias, variance = np.eye(len(rates) + 1), 0, 0
    for eigenvalue, target, start in zip(EIGENVALUES, TARGET, START, strict=True):

        def gradient(w, h=eigenvalue, optimum=target * basis[0], draws=count(1)):  # noqa: B008
            return h * (w - optimum) + (NOISE * h) ** 0.5 * basis[next(draws)]

        w = loop(start * basis[0], gradient, rates)
        bias += eigenvalue * (w[0] - target) ** 2 / 2
        variance += eigenvalue * w[1:] @ w[1:] / 2
    return bias, variance


def textbook_nesterov(x, gradient, rates, momentum=None):
    y = x
    for k, s in enumerate(rates, 2):
        x, old = y - s * gradient(y), x
        y = x + ((k - 1) / (k + 2) if momentum is None else momentum) * (x - old)
    return x


def keras(w, gradient, rates):
    velocity = 0
    for learning_rate in rates:
        step = learning_rate * gradient(w)
        velocity = 0.8 * velocity - step
        w = w + (0.8 * velocity - step)
    return w


def qhm(theta, gradient, rates):
    buffer = 0
    for alpha in rates:
        nabla = gradient(theta) + 0.05 * theta
        buffer = 0.9 * buffer + 0.1 * nabla
        theta = theta - alpha * 0.6 * buffer - alpha * 0.4 * nabla
    return theta


KAPPA, XI, SMALL = 30, 4, 0.7
BETA = SMALL**2 * XI / KAPPA


def acc_sgd(p, gradient, rates):
    """The authors' two sequences. The short step's result is the x of their paper."""
    running, zeta = p, SMALL / (SMALL + BETA)
    for lr in rates:
        g = gradient(p)
        running = (1 - BETA) * running + BETA * (p - lr * KAPPA / SMALL * g)
        short = p - lr * g
        p = zeta * short + (1 - zeta) * running
    return short


def dana(theta, gradient, rates, power=-0.6):
    y = 0
    for t, g2 in enumerate(rates):
        g3, big_delta, g = 0.3 * g2 * (1 + t) ** power, 1 / (1 + t / 5), gradient(theta)
        y = y * (1 - big_delta) + g
        theta = theta - (g2 * g + g3 * y)
    return theta


def schedule_free(y, gradient, rates, weight_lr_power=2):
    """As the authors run it: on y and z, with x recovered for evaluation."""
    z, lr_max, weight_sum, beta = y, 0, 0, 0.8
    for lr in rates:
        lr_max = max(lr, lr_max)
        weight_sum += (weight := lr_max**weight_lr_power)
        c, g = weight / weight_sum if weight_sum else 0, gradient(y) + 0.05 * y
        y = y + c * (z - y) + lr * (beta * (1 - c) - 1) * g
        z = z - lr * g
    return y + (1 - 1 / beta) * (z - y)


FREE = spectral.schedule_free(0.8, weight_decay=0.05)
CASES = {
    "nesterov": (spectral.classical_nesterov(), textbook_nesterov),
    "nesterov 0.7": (spectral.classical_nesterov(0.7), lambda *a: textbook_nesterov(*a, 0.7)),
    "keras": (spectral.keras_nesterov(0.8), keras),
    "qhm": (spectral.quasi_hyperbolic(0.9, 0.6, 0.05), qhm),
    "jain": (spectral.accelerated_sgd(SMALL / (SMALL + BETA), BETA, BETA * KAPPA / SMALL), acc_sgd),
    "dana-decaying": (spectral.dana(0.6, 0.3, 5), dana),
    "dana-constant": (spectral.dana(0, 0.3, 5), lambda *a: dana(*a, 0)),
    "equal weights": (FREE.replace(share=published._equal_share), lambda *a: schedule_free(*a, 0)),
}


def agrees(schedule, method, loop, rates=None, **options):
    result = risk(PROBLEM, schedule, pickle.loads(pickle.dumps(method)), **options)
    expected = moments(loop, schedule.rates() if rates is None else rates)
    return (result.bias, result.variance) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("shape", SCHEDULES)
@pytest.mark.parametrize("case", CASES)
def test_a_pickled_method_matches_its_source(case, shape, engine):
    assert agrees(SCHEDULES[shape], *CASES[case], engine=engine)


@pytest.mark.parametrize("case", CASES)
def test_sampled_runs_take_the_same_update(case):
    method, loop = CASES[case]
    sampled = simulate(PROBLEM, SCHEDULES["stages"], method, runs=2000)
    expected = sum(moments(loop, SCHEDULES["stages"].rates()))
    assert abs(sampled.total - expected) < 4 * sampled.standard_error


@pytest.mark.parametrize("shape", SCHEDULES)
def test_schedule_free_weighs_by_the_largest_rate_so_far(shape):
    schedule = SCHEDULES[shape]
    method = FREE
    assert agrees(schedule, method, schedule_free)


def test_the_authors_warm_up_is_one_step_shorter():
    schedule = schedules.constant(0.2, 601, warmup=250)
    method = FREE
    assert agrees(
        schedule, method, schedule_free, [0.2 * min((k + 1) / 250, 1) for k in range(600)]
    )


def test_a_long_warm_up_is_not_listed():
    share = following(FREE, schedules.constant(1, 2**64, warmup=3 * 2**60)).parameters["share"]
    assert share(2**63) == pytest.approx(1 / (6 * 2**60), rel=1e-12)


@pytest.mark.parametrize("name", LINEAR_METHODS)
def test_a_method_prints_the_name_that_chooses_it(name):
    needed = {
        "sgd": {},
        "dana": {"kappa": 1},
        "accelerated-sgd": {"alpha": 1, "beta": 0, "ratio": 1},
    }
    assert method_of(name, **needed.get(name, {"momentum": 0.5})).name == name
