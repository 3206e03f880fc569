"""Seeded long runs, each with the same run listed step by step."""

import math

import numpy as np

from examples import published
from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    largest_stable_lr,
    schedules,
)
from spectral.calculator.risks import curve_at
from spectral.calculator.setup import Setup


def method_of(random):
    gap = 10 ** random.uniform(-4, 0)
    return [
        lambda: HeavyBall(),
        lambda: HeavyBall(gap=gap),
        lambda: HeavyBall(random.choice([0.9, -0.5])),
        lambda: HeavyBall(lambda t: 0.95 - 0.3 / (1 + t / 500)),
        lambda: TorchSGD(gap=gap, dampening=0.1),
        lambda: TorchSGD(gap=gap, nesterov=True),
        lambda: TorchSGD(0.9, weight_decay=10 ** random.uniform(-6, -1)),
        lambda: published("nesterov", momentum=1 - gap),
        lambda: published("dana"),
        lambda: published("schedule_free"),
        lambda: published("three_sequence", alpha=1 - gap / 2, beta=gap / 2, gamma=0.3),
        lambda: published("two_buffers", slow=1 - gap, weight_decay=0),
    ][random.integers(12)]()


def shape_of(random, steps):
    warmup, third = int(random.choice([0, steps // 20, steps // 2])), steps // 3
    return [
        lambda: schedules.cosine(1, steps, warmup=warmup),
        lambda: schedules.cosine(1, steps, end_lr=0.1),
        lambda: schedules.linear(1, steps, warmup=warmup),
        lambda: schedules.polynomial(1, steps, random.choice([0.5, 3])),
        lambda: schedules.constant(1, steps, warmup=warmup),
        lambda: schedules.step_decay(1, steps, stages=3),
        lambda: schedules.inverse_power(1, steps, random.choice([0.5, 1]), offset=100),
        lambda: schedules.warmup_stable_decay(1, steps, warmup=warmup, cooldown="sqrt"),
        lambda: schedules.join(schedules.cosine(1, third), schedules.cosine(1, steps - third)),
        lambda: schedules.formula(lambda t: abs(1 - 2 * t / steps), steps),
        lambda: schedules.formula(
            lambda t: 0.1 + 0.9 * math.exp(-(((t - third) / 20) ** 2)), steps
        ),
        lambda: schedules.formula(lambda t: 0.6 + 0.4 * math.cos(t * 20 / steps), steps),
    ][random.integers(12)]()


def case(seed):
    """The arguments of `risk_curve`."""
    random = np.random.default_rng(seed)
    steps, modes = int(10 ** random.uniform(3.3, 4.5)), random.integers(1, 6)
    eigenvalues = np.append(1, 10 ** random.uniform(-6, 0, modes - 1))
    problem = Problem(
        eigenvalues,
        random.normal(size=modes) * eigenvalues ** random.choice([-0.5, 0]),
        start=random.normal(size=modes) if random.random() < 0.2 else None,
        noise_variance=random.choice([0.3, 0.3, 1e-8, 0]),
        noise=random.choice(["additive", "additive", "gaussian", "rademacher"]),
    )
    method, batch_size = method_of(random), int(random.choice([1, 30]))
    edge = largest_stable_lr(problem, method, batch_size=batch_size, steps=steps)
    share = random.choice(
        [10 ** random.uniform(-4, 0), 10 ** random.uniform(-2, 0), 0.999, 1, 1.003]
    )
    schedule = shape_of(random, steps).with_lr(share * (edge if 0 < edge < math.inf else 0.1))
    average = [{}, {}, {"average_last": steps // 2}, {"ema": 1 - 10 ** random.uniform(-4, -1)}]
    at = [steps] if random.random() < 0.6 else [*random.integers(steps, size=4).tolist(), steps]
    return (problem, schedule, method), {
        "at": at,
        "batch_size": batch_size,
        **average[random.integers(4)],
    }


def both_ways(seed):
    """By single steps, and with the shortest blocks that there are, so that many are tried."""
    run, options = case(seed)
    at = options.pop("at")
    setup = Setup.of(*run, engine="numba", **options)
    try:
        stepped = curve_at(setup.changed(blocks="never"), at)
    except SpectralError:
        return None
    return run[0], stepped, curve_at(setup.changed(blocks="always"), at)


def misses(problem, stepped, solved):
    """Where blocks differ from single steps by more than the promise, or than both errors."""
    floor = 1e-30 * problem.spectrum_with_optimum.risk_scale
    limits = {
        "bias": 1e-12 * stepped.bias + floor * (stepped.bias < floor),
        "variance": (1e-12 if problem.noise == "additive" else 1e-11) * stepped.variance
        + floor * (stepped.variance < floor),
        "total": solved.error + stepped.error + 1e-11 * floor,
    }
    with np.errstate(invalid="ignore"):
        return [
            (part, abs(getattr(solved, part) - getattr(stepped, part)) / limit)
            for part, limit in limits.items()
            if (
                (abs(getattr(solved, part) - getattr(stepped, part)) > limit)
                | (np.isinf(solved.total) != np.isinf(stepped.total))
            ).any()
        ]
