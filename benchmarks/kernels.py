"""Compiling or loading the usual kernels, so that no timing includes that."""

from itertools import product

from baselines import law, random_table

from spectral import HeavyBall, Problem, risk, risk_gradient
from spectral.schedules import cosine, step_decay


def warm_up() -> None:
    """A minute or two the first time, and then some seconds."""
    table = Problem.from_data(*random_table(100, 5), noise="empirical")
    for (problem, steps), shape, beta, ema, function in product(
        [(law(100), 10**4), (law(100, "gaussian"), 10**4), (table, 100)],
        [cosine, step_decay],
        [0, 0.9],
        [None, 0.99],
        [risk, risk_gradient],
    ):
        run = problem, shape(0.01, steps), HeavyBall(beta)
        function(*run, batch_size=8, ema=ema, engine="numba")
