import math

import numpy as np
import pytest

import spectral
from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    matrix_product,
    risk,
    risk_curve,
    schedules,
    simulate,
)

NOISE = {"noise_variance": 0.3}
PROBLEM = Problem([1.0, 0.1], [1.0, 2.0], **NOISE)
SCHEDULE = schedules.constant(0.1, 10)


def test_a_dense_hessian_matches_the_full_covariance_recursion():
    root = np.random.default_rng(0).normal(size=(4, 3))
    hessian, optimum = root @ root.T / 10, np.array([1.0, -2.0, 0.5, 3.0])
    step = np.eye(4) - 0.1 * hessian
    second = np.outer(optimum, optimum)
    for _ in range(10):
        second = step @ second @ step + 0.01 * 0.3 * hessian
    result = risk(Problem.from_hessian(hessian, optimum, **NOISE), SCHEDULE)
    assert result.total == pytest.approx(np.trace(hessian @ second) / 2, rel=1e-12)


@pytest.mark.parametrize(("policy", "kept"), [("drop", [1, 0]), ("abs", [1, 1e-7, 0.5])])
def test_negative_eigenvalues(policy, kept):
    assert Problem([1, -1e-6], 1, **NOISE).eigenvalues.tolist() == [1, 0]
    assert Problem([1, -1e-7, -0.5], 1, negative=policy, **NOISE).eigenvalues.tolist() == kept


def test_a_problem_is_frozen():
    eigenvalues = np.ones(2)
    problem = Problem(eigenvalues, 1, **NOISE)
    eigenvalues[0] = 5
    assert problem.eigenvalues.tolist() == [1, 1]
    with pytest.raises(ValueError, match="read-only"):
        problem.eigenvalues[0] = 5
    with pytest.raises(AttributeError):
        problem.noise_variance = 1


REFUSALS = {
    "NaN or inf at index 1": lambda: Problem([1, math.nan], 1, **NOISE),
    "lengths differ": lambda: Problem([1, 2], [1], **NOISE),
    "is empty": lambda: Problem([], [], **NOISE),
    "real numbers, not complex": lambda: Problem([1j], 1, **NOISE),
    "real numbers, not str": lambda: Problem(["1"], 1, **NOISE),
    "one-dimensional": lambda: Problem([[1]], 1, **NOISE),
    "weights must not be negative": lambda: Problem([1], 1, weights=[-1], **NOISE),
    "noise_variance must not be negative": lambda: Problem([1], 1, noise_variance=-1),
    "noise must be one of": lambda: Problem([1], 1, noise="white", **NOISE),
    "negative beyond rounding": lambda: Problem([1, -2e-6], 1, **NOISE),
    "past the float range": lambda: Problem([1], [1e200], **NOISE),
    "not symmetric": lambda: Problem.from_hessian([[1, 1], [0, 1]], [1, 1], **NOISE),
    "limit of 20,000": lambda: Problem.from_hessian(
        np.broadcast_to(0.0, (10**5,) * 2), [1], **NOISE
    ),
    "limit of 50,000,000": lambda: Problem(np.broadcast_to(1.0, (10**10,)), 1, **NOISE),
    "dim must be a whole number": lambda: Problem.power_law(1, 1, 2.5, **NOISE),
    "initial risk .* diverges": lambda: Problem.power_law(2, 1, math.inf, **NOISE),
    "variance .* diverges": lambda: Problem.power_law(0.5, 2, math.inf, **NOISE),
    "Use c > 1": lambda: Problem.log_law(1, math.inf, **NOISE),
    "pass the float range": lambda: Problem.power_law(-400, 1, 100, **NOISE),
    "eigenvalues or initial risk": lambda: Problem.log_law(2, math.inf, target=1e200, **NOISE),
    "one row for each label": lambda: Problem.from_data(np.eye(2), [1]),
    "not a kernel matrix": lambda: Problem.from_kernel([[0, 1], [1, 0]], [1, 1]),
    "together": lambda: Problem.from_data(np.eye(2), [1, 1], X_test=np.eye(2)),
    "lr must not be negative": lambda: schedules.cosine(-1, 10),
    "rates must not be negative": lambda: schedules.from_rates([1, -1]),
    "steps must be a whole number": lambda: schedules.constant(1, 2.5),
    r"past the limit of 2\^64": lambda: schedules.piecewise([(1, 2**64), (1, 1)]),
    "a value listed for each": lambda: schedules.cosine(1, 2**40).rates(),
    "counts among": lambda: schedules.cosine(1, 5, warmup=5),
    "no shape to stretch": lambda: schedules.from_rates([1]).with_steps(2),
    "not both": lambda: HeavyBall(0.9, gap=0.1),
    "at most 1": lambda: HeavyBall(1.1),
    "As in PyTorch": lambda: TorchSGD(0.9, 0.1, nesterov=True),
    "schedule must be a Schedule": lambda: risk(PROBLEM, [0.1]),
    "method must be a Method": lambda: risk(PROBLEM, SCHEDULE, 0.9),
    "engine must be one of": lambda: risk(PROBLEM, SCHEDULE, engine="gpu"),
    "batch_size must be at least 1": lambda: risk(PROBLEM, SCHEDULE, batch_size=0),
    "average_last .* cannot be more": lambda: risk(PROBLEM, SCHEDULE, average_last=11),
    "11 is past the limit of 10": lambda: risk_curve(PROBLEM, SCHEDULE, at=[11]),
    "those of HeavyBall": lambda: matrix_product([1], SCHEDULE, TorchSGD(0.9)),
    "needs every mode listed": lambda: Problem.power_law(2, 2, 10**12, **NOISE).eigenvalues,
    "run is too large": lambda: risk(
        Problem.power_law(2, 2, 10**7, **NOISE), schedules.cosine(1, 10**6), compress=False
    ),
    "need high precision": lambda: risk(
        Problem.power_law(2, 2, 10**12, **NOISE), SCHEDULE, digits=30
    ),
    "too much work": lambda: simulate(PROBLEM, schedules.constant(0.1, 2**40)),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_is_refused_by_name(cause):
    with pytest.raises(SpectralError, match=cause):
        REFUSALS[cause]()


def test_any_problem_can_have_a_loss_floor():
    problem = Problem([1.0], [1.0], noise_variance=0, loss_floor=2).with_noise("gaussian")
    result = spectral.risk(problem.preconditioned(0.5), spectral.schedules.constant(0, 1))
    assert (result.loss, result.kind) == (2.5, "exact")
