"""The plain ways to do the same jobs, against which speed is measured."""

import numpy as np

from spectral import Problem, Schedule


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


def step_loop(problem: Problem, schedule: Schedule, beta: float, batch_size: int = 1) -> float:
    """The recursion (5.2) on arrays of modes, with the problem's diagonal noise model."""
    lam, own = problem.eigenvalues, {"gaussian": 1, "rademacher": -1}.get(problem.noise)
    now, before = problem.target, problem.target
    xx, xy, yy = np.zeros((3, len(lam)))
    for rate in schedule.rates():
        level = problem.noise_variance
        if own:
            moment = lam * (now * now + xx)
            level = level + moment.sum() + own * moment
        trace = 1 + beta - rate * lam
        now, before = trace * now - beta * before, now
        cross = trace * xx - beta * xy
        noise = rate * rate / batch_size * level * lam
        xx, xy, yy = trace * cross - beta * (trace * xy - beta * yy) + noise, cross, xx
    return float(lam @ (now * now + xx) / 2)
