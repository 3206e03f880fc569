"""The model of adaptive methods against sampled runs, on a seeded draw of settings."""

import sys

import numpy as np

import spectral
from spectral import Problem, SpectralError, risk_curve, schedules, simulate_curve


def setting(seed):
    """Hard ones too: a small β₂, no noise in the labels, batches of one and high rates."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    problem = Problem.power_law(
        random.uniform(0.6, 2),
        random.uniform(1.2, 3),
        pick(4, 16, 32),
        noise_variance=pick(1, 0.1, 0.1, 1e-2, 1e-3, 0),
        noise=pick("gaussian", "gaussian", "gaussian", "additive"),
    )
    decay = pick(0.999, 0.999, 0.99, 0.95, 0.9, 0.5)
    adam = spectral.adamw(pick(0.9, 0.9, 0, 0.98), decay, weight_decay=pick(0, 0.01, 0.1)), 0.01
    method, lr = pick(
        adam,
        adam,
        (spectral.adam(0.9, decay, weight_decay=pick(0, 0.01)), 0.01),
        (spectral.rmsprop(decay, momentum=pick(0, 0, 0.5)), 0.005),
        (spectral.adagrad(), 0.1),
        (spectral.adagrad_norm(pick(0.01, 1)), 0.3),
        (spectral.sign_sgd(), 0.005),
        (spectral.clipped_sgd(pick(0.1, 0.3, 1)), 0.05),
    )
    steps, shape = pick(200, 600), pick(schedules.constant, schedules.cosine, schedules.linear)
    schedule = shape(lr * 10 ** random.uniform(-0.7, 1), steps, warmup=pick(0, 0, "10%"))
    at = [steps * part // 100 for part in (2, 5, 10, 20, 35, 50, 75, 100)]
    return (problem, schedule, method), {"at": at, "batch_size": pick(1, 2, 4, 16)}


def main(count):
    errors, noises = [], []
    for seed in range(1000, 1000 + count):  # lower ones chose where the model refuses
        run, options = setting(seed)
        try:
            model = risk_curve(*run, **options)
        except SpectralError:
            continue
        sampled = simulate_curve(*run, runs=600, **options)
        errors.append(np.abs(model.total / sampled.total - 1).max())
        noises.append((sampled.standard_error / sampled.total).max())
    print(f"{len(errors)} of {count} settings were answered. The largest error along a curve:")
    print(f"median {np.median(errors):.1%}, worst {max(errors):.1%}")
    print(f"Standard error of the runs: median {np.median(noises):.1%}, worst {max(noises):.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 120)
