"""The model of adaptive methods against 100 sampled runs, and its cost at a far larger size."""

from functools import partial

from measure import heading, one_thread, row, seconds

import spectral
from spectral import Problem, risk, schedules, simulate

METHODS = (
    (spectral.adam(), 0.003),
    (spectral.adamw(), 0.003),
    (spectral.rmsprop(), 0.001),
    (spectral.adagrad(), 0.05),
    (spectral.adagrad_norm(1), 0.3),
    (spectral.sign_sgd(), 0.003),
    (spectral.clipped_sgd(1), 0.03),
)


def run(dim, steps, lr):
    problem = Problem.power_law(1.5, 2, dim, noise_variance=0.1, noise="gaussian")
    return problem, schedules.cosine(lr, steps)


def main():
    one_thread()
    heading("d = 500, 5,000 steps, batches of 2", "100 sampled runs")
    for method, lr in METHODS:
        # A sampled step costs the same all along, so a tenth of them is timed.
        sampled = 10 * seconds(partial(simulate, *run(500, 500, lr), method, batch_size=2), 1)
        row(
            method.name,
            sampled,
            seconds(partial(risk, *run(500, 5000, lr), method, batch_size=2), 3),
        )

    heading("AdamW, batches of 8", "at d = 10⁴, T = 10⁶")
    small, large = (
        seconds(partial(risk, *run(*size), spectral.adamw(), batch_size=8), 3)
        for size in ((10**4, 10**6, 1e-3), (10**9, 10**10, 1e-5))
    )
    row("at d = 10⁹, T = 10¹⁰", small, large)


if __name__ == "__main__":
    main()
