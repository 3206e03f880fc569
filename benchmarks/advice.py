"""Whether the advice of `fit` holds for a small network that is really trained.

    python benchmarks/advice.py

It trains six short runs with AdamW, at three peak rates and two batch sizes, and asks for the best
run with ten times the samples. Then it trains that run and its neighbours, with a few seeds each.
"""

import argparse

import numpy as np

from spectral import fit, schedules
from spectral.fitting import Curve

INPUTS, HIDDEN, TEACHER, LABEL_NOISE = 16, 32, 64, 0.3
PEAKS, BATCHES, SAMPLES, WARMUP = (0.005, 0.02, 0.08), (16, 64), 64_000, 50
LONGER, SEEDS, POINTS = 10, 4, 40
BETA1, BETA2, WEIGHT_DECAY = 0.9, 0.99, 0.01


class Task:
    """To imitate a wider network of ReLUs, from fresh noisy samples."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.inner = random.normal(size=(INPUTS, TEACHER)) / 2
        self.outer = random.normal(size=TEACHER) / np.sqrt(np.arange(1, TEACHER + 1))
        self.test = self.sample(random, (4000,))

    def sample(self, random, shape):
        x = random.normal(size=(*shape, INPUTS)) / np.sqrt(np.arange(1, INPUTS + 1))
        return x, np.maximum(x @ self.inner, 0) @ self.outer + LABEL_NOISE * random.normal(
            size=shape
        )


def train(task, runs, batch, seeds, first_seed):
    """The steps, and the test losses by [step, schedule, seed]. A seed sets start and batches."""
    random = np.random.default_rng([first_seed, batch])
    start = random.normal(size=(seeds, HIDDEN, INPUTS + 1)) / [*[INPUTS**0.5] * INPUTS, HIDDEN]
    weights = np.tile(start, (len(runs), 1, 1, 1))
    inner, outer = weights[..., :-1].swapaxes(-1, -2), weights[..., -1:]
    mean, square, losses = 0, 0, []
    steps = np.linspace(0, runs[0].steps, POINTS + 1).astype(int)[1:]
    for step, rates in enumerate(np.array([run.rates() for run in runs]).T, 1):
        x, y = task.sample(random, (seeds, batch))
        hidden = np.maximum(x @ inner, 0)
        errors = (hidden @ outer - y[..., None]) / batch
        by_inner = (hidden > 0).swapaxes(-1, -2) @ (errors * x) * outer
        gradient = np.concatenate([by_inner, hidden.swapaxes(-1, -2) @ errors], axis=-1)
        mean = BETA1 * mean + (1 - BETA1) * gradient
        square = BETA2 * square + (1 - BETA2) * gradient**2
        move = mean / (1 - BETA1**step) / (np.sqrt(square / (1 - BETA2**step)) + 1e-8)
        weights -= rates[:, None, None, None] * (move + WEIGHT_DECAY * weights)
        if step in steps:
            x, y = task.test
            losses.append(np.mean(((np.maximum(x @ inner, 0) @ outer)[..., 0] - y) ** 2, -1) / 2)
    return steps, np.array(losses)


def short_runs(task):
    for batch in BATCHES:
        runs = [schedules.linear(peak, SAMPLES // batch, warmup=WARMUP) for peak in PEAKS]
        steps, losses = train(task, runs, batch, 1, first_seed=0)
        for run, own in zip(runs, losses[..., 0].T, strict=True):
            yield Curve(run, steps, own, batch_size=batch)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", type=int, default=0, help="the seed of the network to imitate")
    task = Task(parser.parse_args().task)
    model = fit(short_runs(task))
    plan = model.best_run(samples=LONGER * SAMPLES)
    print(
        plan.summary, f"\n\nbatch     peak  predicted  its band          mean of {SEEDS}   spread"
    )
    advised, results, covered = int(plan.batch_size), {}, []
    for batch, factors in (advised, (1, 0.5, 2)), (advised // 2, (1,)), (advised * 2, (1,)):
        shape = plan.schedule.with_steps(LONGER * SAMPLES // batch)
        runs = [shape.scaled(factor) for factor in factors]
        for run, losses in zip(
            runs, train(task, runs, batch, SEEDS, first_seed=1)[1][-1], strict=True
        ):
            (loss,), ((low,), (high,)) = (
                x(run, batch_size=batch) for x in (model.predict, model.band)
            )
            results[batch, run.lr] = mean, spread = losses.mean(), losses.std(ddof=1)
            covered += list((low <= losses) & (losses <= high))
            print(
                f"{batch:5}{run.lr:9.3g}{loss:11.4f}  {low:.4f} to "
                f"{high:.4f}{mean:11.4f}{spread:9.4f}"
            )
    means, spreads = np.array([*results.values()]).T
    print(
        f"\nThe advice, in the first row, ends {means[0] - means.min():.4f} above the best. Seeds "
        f"spread by {np.sqrt(np.mean(spreads**2)):.4f}. In the band: {np.mean(covered):.0%}."
    )


if __name__ == "__main__":
    main()
