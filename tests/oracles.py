"""Slow, plain calculations in high precision that share nothing with the engine."""

from fractions import Fraction

import mpmath
import numpy as np
from mpmath import mpf

from spectral import TorchSGD

BITS = 700


def exact(fraction):
    return mpf(fraction.numerator) / fraction.denominator


def stages_of(schedule):
    return list(zip(schedule.stages.rates.tolist(), schedule.stages.counts.tolist(), strict=True))


def paper_product(eigenvalue, stages, beta):
    """The product of the paper's matrices, and the covariance (5.2) for σ² = 1."""
    product, covariance = np.array([[1, 0], [0, 1]], object), np.zeros((2, 2), object)
    for rate, count in stages:
        power = np.array([[1 + beta - mpf(rate) * eigenvalue, -beta], [1, 0]])
        noise = np.array([[mpf(rate) ** 2 * eigenvalue, 0], [0, 0]])
        while count:
            if count & 1:
                product, covariance = power @ product, power @ covariance @ power.T + noise
            power, noise, count = power @ power, power @ noise @ power.T + noise, count >> 1
    return product, covariance


@mpmath.workprec(BITS)
def paper_risk(problem, stages, method):
    """Bias and variance of heavy ball."""
    bias = variance = mpf(0)
    for lam, target, weight in zip(
        problem.eigenvalues, problem.target, problem.weights, strict=True
    ):
        product, covariance = paper_product(mpf(lam), stages, exact(method.beta))
        bias += mpf(weight) * lam * (product[0].sum() * target) ** 2 / 2
        variance += mpf(weight) * lam * problem.noise_variance * covariance[0, 0] / 2
    return bias, variance


@mpmath.workprec(BITS)
def stepped_risk(problem, rates, method, batch_size=1, average_last=None):
    """Any method under a diagonal noise model, from 3×3 moments of (error, buffer, sum)."""
    beta, window = exact(method.beta), len(rates) - (average_last or 1)
    lams = [mpf(lam) for lam in problem.eigenvalues]
    means = [np.array([-mpf(target), 0, 0]) for target in problem.target]
    spreads = [np.zeros((3, 3), object) for _ in lams]
    own = {"gaussian": 1, "rademacher": -1}.get(problem.noise, 0)
    for step, rate in enumerate(map(mpf, rates)):
        moments = [
            lam * (m[0] ** 2 + s[0, 0]) for lam, m, s in zip(lams, means, spreads, strict=True)
        ]
        total = abs(own) * sum(m * w for m, w in zip(moments, problem.weights, strict=True))
        for j, lam in enumerate(lams):
            # Each quantity is a row of coefficients on (error, buffer, sum, gradient noise).
            error, buffer, summed, noise = np.eye(4, dtype=int).astype(object)
            gradient = error * lam + noise
            if isinstance(method, TorchSGD):
                buffer = buffer * beta + gradient * (
                    1 - mpf(method.dampening) if step and beta else 1
                )
                error = error - (gradient + buffer * beta if method.nesterov else buffer) * rate
            else:
                buffer = buffer * beta + gradient * rate
                error = error - buffer
            rows = np.array([error, buffer, summed + error * int(step >= window)])
            level = lam * (problem.noise_variance + total + own * moments[j]) / batch_size
            matrix, kick = rows[:, :3], rows[:, 3]
            means[j] = matrix @ means[j]
            spreads[j] = matrix @ spreads[j] @ matrix.T + np.outer(kick, kick) * level
    scales = [
        lam * w / 2 / (average_last or 1) ** 2 for lam, w in zip(lams, problem.weights, strict=True)
    ]
    return (
        sum(scale * mean[2] ** 2 for scale, mean in zip(scales, means, strict=True)),
        sum(scale * spread[2, 2] for scale, spread in zip(scales, spreads, strict=True)),
    )


def moments_of_update(
    problem,
    rates,
    update,
    start,
    parameters=None,
    batch_size=1,
    ema=None,
    average_last=None,
    number=Fraction,
):
    """Bias and variance of a plain update function, in the user's own basis and in fractions.

    Each quantity is a row of coefficients on (state, average, 1, gradient noise).
    """

    def at(value, step):
        return number(value(step) if callable(value) else value)

    own = {"gaussian": 1, "rademacher": -1}.get(problem.noise, 0)
    first = np.zeros(len(problem.target)) if problem.start is None else problem.start
    columns = problem.eigenvalues, problem.target, problem.weights, first
    lams, targets, weights, first = ([number(x) for x in column] for column in columns)
    sizes = batch_size if np.iterable(batch_size) else [(batch_size, len(rates))]
    sizes = [size for size, steps in sizes for _ in range(steps)]
    means = [np.array([*start(w), w, 1], object) for w in first]
    spreads = [np.zeros((len(mean),) * 2, object) for mean in means]
    *state, average, one, noise = np.eye(len(means[0]) + 1, dtype=int).astype(object)
    for step, rate in enumerate(rates):
        values = {name: at(value, step) for name, value in (parameters or {}).items()}
        counted = max(step + 1 - len(rates) + (average_last or 1), 1)
        kept = 1 - number(1) / counted if ema is None else at(ema, step)
        rows, moments = [], []
        for lam, target, mean, spread in zip(lams, targets, means, spreads, strict=True):

            def gradient(point, lam=lam, target=target, mean=mean, spread=spread, moments=moments):
                error = point - one * target
                moments.append(lam * ((error[:-1] @ mean) ** 2 + error[:-1] @ spread @ error[:-1]))
                return error * lam + noise

            after = update(tuple(state), gradient, number(rate), **values)
            rows.append(np.array([*after, average * kept + after[0] * (1 - kept), one]))
        total = abs(own) * sum(m * w for m, w in zip(moments, weights, strict=True))
        for j, lam in enumerate(lams):
            level = lam * (number(problem.noise_variance) + total + own * moments[j]) / sizes[step]
            matrix, push = rows[j][:, :-1], rows[j][:, -1]
            means[j] = matrix @ means[j]
            spreads[j] = matrix @ spreads[j] @ matrix.T + np.outer(push, push) * level
    modes = list(zip(lams, targets, weights, means, spreads, strict=True))
    return (
        sum(lam * w * (mean[-2] - target) ** 2 for lam, target, w, mean, _ in modes) / 2,
        sum(lam * w * spread[-2, -2] for lam, _, w, _, spread in modes) / 2,
    )
