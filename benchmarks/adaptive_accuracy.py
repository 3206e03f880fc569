"""The model of adaptive methods against sampled runs, on a seeded draw of settings."""

from unittest.mock import patch

import adaptive_settings as settings
import numpy as np
from measure import one_thread

from spectral import SpectralError, risk_curve, simulate_curve
from spectral.calculator import adaptive
from spectral.calculator.noise.features import Gaussian
from spectral.calculator.spot_check import gaussian_batches

FIRST_SEED = 5000
"""Lower ones chose the factors of the model's bound."""
FAMILIES = (
    (settings.usual, 40, 200),
    (settings.hard, 40, 1000),
    (settings.dense, 50, 1000),
    (settings.groups, 20, 1000),
)
"""With the number of settings, and of runs for each."""


def whole_batches(noise, eigenvalues, target, random):
    """The same in distribution, at a cost that does not grow with the batch."""
    return gaussian_batches(eigenvalues, target, noise.variance, random)


def measured(run, options, runs):
    """The largest error along the curve, that of the runs, and whether the bound was enough."""
    with patch.object(adaptive, "confirmed", wraps=adaptive.confirmed) as check:
        model = risk_curve(*run, **options)
    with patch.object(Gaussian, "sampler", whole_batches):
        sampled = simulate_curve(*run, runs=runs, seed=1, **options)
    noise = sampled.standard_error / sampled.total
    return np.abs(model.total / sampled.total - 1).max(), noise.max(), not check.called


def row(name, count, found):
    errors, noises, bounded = np.transpose(found)
    print(
        f"| {name} | {count} | {len(found)} | {bounded.sum():.0f} | {np.median(errors):.1%} | "
        f"{errors.max():.1%} | {np.median(noises):.1%} |",
        flush=True,
    )


def main():
    one_thread()
    print("| Family | Settings | Answered | by the bound | Median error | Worst | Standard error |")
    print("|---|---|---|---|---|---|---|")
    every = []
    for family, count, runs in FAMILIES:
        found = []
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            try:
                found.append(measured(*family(settings.Draw(seed)), runs))
            except SpectralError as refusal:
                if "far off" not in str(refusal):
                    raise
        row(family.__name__, count, found)
        every += found
    row("all", sum(count for _, count, _ in FAMILIES), every)


if __name__ == "__main__":
    main()
