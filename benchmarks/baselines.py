"""The plain ways to do the same jobs, against which speed is measured. None checks its error."""

from collections.abc import Callable

import numpy as np
from measure import seconds
from numpy.typing import NDArray

from spectral import Problem, Schedule

Array = NDArray[np.float64]

SEARCH = 20
"""The runs of a golden-section search that finds one number to three or four digits."""


def law(dim: float, noise: str = "additive", a: float = 1.5) -> Problem:
    return Problem.power_law(a, 2, dim, noise_variance=0.3, noise=noise)


def matmul_doubling(problem: Problem, schedule: Schedule, beta: float) -> float:
    """The paper's 2×2 matrices, one for each mode, doubled with batched np.matmul."""
    lam, target = problem.eigenvalues, problem.target
    mean, covariance = np.ones((len(lam), 2, 1)), np.zeros((len(lam), 2, 2))
    for rate, count in zip(schedule.stages.rates, schedule.stages.counts.tolist(), strict=True):
        power, noise = np.zeros((2, len(lam), 2, 2))
        power[:, 0, 0], power[:, 0, 1], power[:, 1, 0] = 1 + beta - rate * lam, -beta, 1
        noise[:, 0, 0] = rate**2 * lam * problem.noise_variance
        while count:
            if count & 1:
                mean = power @ mean
                covariance = power @ covariance @ power.mT + noise
            if count := count >> 1:
                noise = power @ noise @ power.mT + noise
                power = power @ power
    return float(lam @ ((target * mean[:, 0, 0]) ** 2 + covariance[:, 0, 0]) / 2)


def step_loop(problem: Problem, rates: Array, beta: float, batch_size: int = 1) -> float:
    """The recursion (5.2) on arrays of modes, with the problem's diagonal noise model."""
    lam, own = problem.eigenvalues, {"gaussian": 1, "rademacher": -1}.get(problem.noise)
    now, before = problem.target, problem.target
    xx, xy, yy = np.zeros((3, len(lam)))
    for rate in rates:
        level = problem.noise_variance
        if own:
            moment = lam * (now * now + xx)
            level = level + moment.sum() + own * moment
        trace = 1 + beta - rate * lam
        noise = rate * rate / batch_size * level * lam
        if beta:
            now, before = trace * now - beta * before, now
            cross = trace * xx - beta * xy
            xx, xy, yy = trace * cross - beta * (trace * xy - beta * yy) + noise, cross, xx
        else:
            now, xx = trace * now, trace * trace * xx + noise
    return float(lam @ (now * now + xx) / 2)


def table_loop(X: Array, y: Array, rates: Array, beta: float, batch_size: int = 1) -> float:
    """The same with full matrices, for batches that are drawn from the rows of a table."""
    lam, basis = np.linalg.eigh(X.T @ X / len(X))
    X = X @ basis
    now = before = -(y @ X) / len(X) / lam
    residual = -X @ now - y
    xx, xy, yy = np.zeros((3, len(lam), len(lam)))
    for rate in rates:
        squares = (X @ now + residual) ** 2 + np.einsum("ij,ij->i", X @ xx, X)
        noise = (X.T * squares) @ X / len(X) - np.outer(lam, lam) * (np.outer(now, now) + xx)
        trace = 1 + beta - rate * lam
        now, before = trace * now - beta * before, now
        cross = trace[:, None] * xx - beta * xy.T
        later = cross * trace - beta * (trace[:, None] * xy - beta * yy)
        later += rate * rate / batch_size * noise
        xx, xy, yy = (later + later.T) / 2, cross, xx
    return float(lam @ (now * now + xx.diagonal()) / 2)


def sampled_runs(
    problem: Problem, rates: Array, beta: float, batch_size: int, runs: int, ema: float = 0
) -> float:
    """The mean of real runs, under additive noise or with Gaussian features."""
    rng, lam = np.random.default_rng(0), problem.eigenvalues
    root, deviation = np.sqrt(lam), np.sqrt(problem.noise_variance)
    now = before = average = np.tile(-problem.target, (runs, 1))
    for rate in rates:
        if problem.noise == "additive":
            noise = deviation / np.sqrt(batch_size) * root * rng.standard_normal(now.shape)
            gradient = lam * now + noise
        else:
            X = root * rng.standard_normal((runs, batch_size, len(lam)))
            misses = X @ now[..., None] + deviation * rng.standard_normal((runs, batch_size, 1))
            gradient = (misses.mT @ X)[:, 0] / batch_size
        now, before = now - rate * gradient + beta * (now - before), now
        average = ema * average + (1 - ema) * now if ema else now
    return float((average * average @ lam).mean() / 2)


def random_table(rows: int, columns: int) -> tuple[Array, Array]:
    """Gaussian features whose variances fall as 1/i, and noisy linear labels."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) / np.sqrt(np.arange(1, columns + 1))
    return X, X.sum(axis=1) + rng.normal(0, 0.5, rows)


def step_seconds(loop: Callable[[Array], object], size: int) -> float:
    """Of one step of a loop over so many numbers, from up to 300 steps less the cost of one.

    The rate is so small that nothing underflows, which would slow the loop.
    """
    rates = np.full(max(6, min(300, 3 * 10**6 // size)), 1e-3)
    long, short = (seconds(lambda x=x: loop(x), 3) for x in (rates, rates[:1]))
    return (long - short) / (len(rates) - 1)
