"""The stored reference cases, and the accuracy promise as an assertion."""

import json
import math
from pathlib import Path

import sympy
import updates

from spectral import HeavyBall, Problem, TorchSGD, schedules, update_rule

ROOT = Path(__file__).parents[1]
CIFAR_SPECTRUM = ROOT / "examples" / "cifar2_ntk_spectrum.csv"


def load(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())


def problem_of(case):
    given = dict(case["problem"])
    if "X" in given:
        return Problem.from_data(**given)
    if "power_law" in given:
        a, b, dim = given.pop("power_law")
        return Problem.power_law(a, b, math.inf if dim == "inf" else dim, **given)
    return Problem(**given)


def schedule_of(case):
    ((kind, value),) = case["schedule"].items()
    if kind == "formula":
        return schedules.formula(function_of(value[0]), value[1])
    if kind in ("step_decay", "constant", "cosine", "linear"):
        return getattr(schedules, kind)(*value)
    return schedules.piecewise(value) if kind == "stages" else schedules.from_rates(value)


def function_of(value):
    """A string is a formula in t."""
    return sympy.lambdify("t", value, "math") if isinstance(value, str) else value


def method_of(case):
    if isinstance(name := case["method"], str):
        parameters = {key: function_of(value) for key, value in case["parameters"].items()}
        return update_rule(start=updates.START[name])(getattr(updates, name))(**parameters)
    given = dict(case["method"])
    return {"heavy_ball": HeavyBall, "torch_sgd": TorchSGD}[given.pop("kind")](**given)


def assert_promised(value, exact, initial_risk=0.0, tolerance=1e-12):
    """Relative accuracy, except that a part under 1e-30 of the initial risk owes only that."""
    exact = float(exact)
    floor = 1e-30 * initial_risk
    allowed = floor if exact < floor else tolerance * exact
    assert value == exact or abs(value - exact) <= allowed + 1e-300, (value, exact)


def initial_risk(problem):
    return float((problem.eigenvalues * problem.target**2 * problem.weights).sum() / 2)


def assert_parts(result, exact, problem, tolerance=1e-12):
    """`exact` is a (bias, variance) pair or another result."""
    bias, variance = exact if isinstance(exact, tuple) else (exact.bias, exact.variance)
    assert_promised(result.bias, bias, initial_risk(problem), tolerance)
    assert_promised(result.variance, variance, initial_risk(problem), tolerance)
