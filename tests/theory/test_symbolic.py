import numpy as np
import pytest
import sympy

import spectral
from spectral import HeavyBall, Problem, SpectralError, TorchSGD, risk, schedules, symbolic

beta, lr, h, noise, other = sympy.symbols("beta lr h noise other")


@spectral.update_rule(start=lambda w: (w, 0, 0))
def two_averages(state, gradient, lr, fast, slow, mix=2):
    w, m, n = state
    g = gradient(w)
    m, n = fast * m + (1 - fast) * g, slow * n + (1 - slow) * g
    return w - lr * (m + mix * n), m, n


@spectral.update_rule(start=lambda w: {"w": w, "m": 0})
def with_options(state, gradient, lr, betas=(0.5, 0.25)):
    m = betas[0] * state["m"] + np.sqrt(1 + betas[1]) * gradient(state["w"])
    return {"w": state["w"] - lr * m, "m": m}


CONSTANT = {
    "options": lambda b, c: with_options((b, c)),
    "heavy ball": lambda b, c: HeavyBall(b),
    "gap": lambda b, c: HeavyBall(gap=c),
    "torch": lambda b, c: TorchSGD(b, c, weight_decay=c),
    "nesterov": lambda b, c: TorchSGD(b, nesterov=True),
    "classical": lambda b, c: spectral.classical_nesterov(b),
    "keras": lambda b, c: spectral.keras_nesterov(b),
    "quasi-hyperbolic": lambda b, c: spectral.quasi_hyperbolic(b, c, 0.1),
    "accelerated": lambda b, c: spectral.accelerated_sgd(b, c, 3),
    "own": two_averages,
}
VARYING = {
    "rising": lambda b, c: spectral.classical_nesterov(),
    "dana": lambda b, c: spectral.dana(b, c),
    "schedule-free": lambda b, c: spectral.schedule_free(b, c),
    "array": lambda b, c: two_averages(b, np.linspace(0.1, 0.9, 4)),
    "numpy": lambda b, c: HeavyBall(gap=lambda t: np.exp(-t / 3)),
}
VALUES = {beta: 0.6, other: 0.3, lr: 0.2, h: 1.5, noise: 0.7}
PROBLEM = Problem([1.5], [2], noise_variance=0.7, start=[0.5])


@pytest.mark.parametrize("name", CONSTANT | VARYING)
def test_a_few_steps_agree_with_risk(name):
    make = (CONSTANT | VARYING)[name]
    formulas = symbolic.risk(make(beta, other), lr, h, noise, 4, target=2, start=0.5)
    expected = risk(PROBLEM, schedules.constant(0.2, 4), make(0.6, 0.3))
    found = [float(part.xreplace(VALUES)) for part in formulas]
    assert found == pytest.approx([expected.bias, expected.variance, expected.total], rel=1e-11)


@pytest.mark.parametrize("name", CONSTANT)
def test_the_stationary_variance_is_that_of_a_long_run(name):
    formula = symbolic.stationary_variance(CONSTANT[name](beta, other), lr, h, noise)
    expected = risk(PROBLEM, schedules.constant(0.2, 4096), CONSTANT[name](0.6, 0.3)).variance
    assert float(formula.xreplace(VALUES)) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("name", CONSTANT)
def test_the_stability_condition_is_a_spectral_radius_under_one(name):
    method, names = CONSTANT[name](beta, other), (beta, other, lr)
    stable = sympy.lambdify(names, symbolic.stability_condition(method, lr, 1), "math")
    matrix = sympy.lambdify(names, symbolic.step_matrix(method, lr, 1).tolist(), "math")
    points = np.random.default_rng(0).uniform([-0.5, -0.5, -1], [1.2, 1.2, 6], (300, 3))
    expected = [abs(np.linalg.eigvals(matrix(*point))).max() < 1 for point in points]
    assert [stable(*point) for point in points] == expected
    assert 0 < sum(expected) < len(points)


def test_known_closed_forms():
    known = noise * lr * h * (1 + beta) / (2 * (1 - beta) * (2 + 2 * beta - lr * h))
    found = symbolic.stationary_variance(HeavyBall(beta), lr, h, noise)
    assert sympy.cancel(found - known) == 0
    exactly = symbolic.stationary_variance(HeavyBall(0.9), 0.1, 1, 1)
    assert exactly == sympy.Rational(19, 74)
    bias = symbolic.risk(HeavyBall(), [lr, other], h, 0, 2).bias
    assert sympy.expand(bias - h * (1 - lr * h) ** 2 * (1 - other * h) ** 2 / 2) == 0
    matrix = symbolic.step_matrix(spectral.classical_nesterov(), lr, h, step=other)
    assert sympy.cancel(matrix.det() - other / (other + 3) * (1 - lr * h)) == 0


@pytest.mark.parametrize(
    "method",
    [HeavyBall(beta), TorchSGD(gap=beta), two_averages(0.5, beta), with_options((beta, 0))],
)
@pytest.mark.parametrize("call", [risk, spectral.simulate, spectral.tune, spectral.risk_gradient])
def test_a_run_refuses_symbols(call, method):
    with pytest.raises(SpectralError, match=r"spectral\.symbolic"):
        call(PROBLEM, schedules.constant(0.1, 5), method)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: symbolic.stationary_variance(HeavyBall(), 3, 1, 1), "not stable"),
        (lambda: symbolic.stationary_variance(spectral.dana(0.5), lr, 1, 1), "varies with t"),
        (lambda: symbolic.step_matrix(HeavyBall(), "lr", 1), "must be a number"),
        (lambda: symbolic.step_matrix(two_averages, lr, 1), "must be a Method"),
        (lambda: symbolic.risk(HeavyBall(), lr, 1, 1, 10**6), "too large"),
        (lambda: symbolic.risk(HeavyBall(), [lr], 1, 1, 2), "each step"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(SpectralError, match=words):
        call()
