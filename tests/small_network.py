"""A network with one hidden layer, trained in NumPy on fresh noisy samples of another."""

import numpy as np

INPUTS, HIDDEN = 16, 32


def train(schedule, every=25, seed=0, hard=False):
    """(schedule, steps, test losses) of plain SGD. The seed chooses only the batches.

    The easy task is soon limited by noise. On the `hard` one the network keeps learning features.
    """
    gain, batch, label_noise = (1, 32, 0.2) if hard else (0.5, 16, 0.3)
    random = np.random.default_rng(0)
    scales = np.arange(1, INPUTS + 1) ** -0.5
    teacher, head = random.normal(size=(INPUTS, 8)), random.normal(size=8) / 2

    def sample(random, count):
        x = random.normal(size=(count, INPUTS)) * scales
        return x, np.tanh(gain * x @ teacher) @ head + label_noise * random.normal(size=count)

    inner, outer = random.normal(size=(INPUTS, HIDDEN)) / 2, random.normal(size=HIDDEN) / HIDDEN
    test_x, test_y = sample(random, 1000)
    batches, steps, losses = np.random.default_rng([1, seed]), [], []
    for step, rate in enumerate(schedule.rates(), 1):
        x, y = sample(batches, batch)
        hidden = np.tanh(x @ inner)
        error = (hidden @ outer - y) / batch
        inner = inner - rate * x.T @ (np.outer(error, outer) * (1 - hidden**2))
        outer = outer - rate * hidden.T @ error
        if step % every == 0:
            steps.append(step)
            losses.append(np.mean((np.tanh(test_x @ inner) @ outer - test_y) ** 2) / 2)
    return schedule, np.array(steps), np.array(losses)
