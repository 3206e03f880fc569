"""Seeded settings on which the model of adaptive methods is measured, in four families."""

from functools import cache

import numpy as np
from sklearn import datasets

import spectral
from spectral import Problem, schedules

SHAPES = schedules.constant, schedules.cosine, schedules.linear


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def power_law(self, dims, variances, noises=("gaussian",)):
        a, b = self.random.uniform((0.6, 1.2), (2, 3))
        noise = {"noise_variance": self.pick(*variances), "noise": self.pick(*noises)}
        return Problem.power_law(a, b, self.pick(*dims), **noise)

    def method(self, decays, momenta=(0.9,)):
        """With a usual rate for it."""
        pick, decay = self.pick, self.pick(*decays)
        adamw = spectral.adamw(pick(*momenta), decay, weight_decay=pick(0, 0.01, 0.1)), 0.01
        return pick(
            adamw,
            adamw,
            (spectral.adam(0.9, decay, weight_decay=pick(0, 0.01)), 0.01),
            (spectral.rmsprop(decay, momentum=pick(0, 0, 0.5)), 0.005),
            (spectral.adagrad(), 0.1),
            (spectral.adagrad_norm(pick(0.01, 1)), 0.3),
            (spectral.sign_sgd(), 0.005),
            (spectral.clipped_sgd(pick(0.1, 0.3, 1)), 0.05),
        )

    def run(self, problem, method, lr, powers, steps, **options):
        """The rate is `lr` times ten to a power in that range."""
        lr *= 10 ** self.random.uniform(*powers)
        schedule = self.pick(*SHAPES)(lr, steps, warmup=self.pick(0, 0, "10%"))
        at = [steps * part // 100 for part in (1, 2, 5, 10, 20, 35, 50, 75, 100)]
        return (problem, schedule, method), {"at": at, **options}

    def rows(self):
        """Four real data sets, one with rare features and one with heavy tails."""
        random = self.random
        name = self.pick("diabetes", "wine", "breast_cancer", "digits", "rare", "student")
        if name == "rare":
            X = 1.0 * (random.random((300, 12)) < np.geomspace(0.5, 0.01, 12))
            return X, X @ random.normal(size=12) + 0.3 * random.normal(size=300)
        if name == "student":
            X = random.standard_t(3, (300, 8))
            return X, X @ random.normal(size=8) / 3 + 0.5 * random.normal(size=300)
        X, y = _loaded(name)
        kept = random.permutation(len(y))[:320]
        X, y = X[kept], y[kept]
        if name == "digits":
            return X[:, 24:44] / 16, 1.0 * (y == 3)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        return X[:, :15], np.eye(3)[y] if name == "wine" else y / y.std()

    def data(self):
        X, y = self.rows()
        variance = self.pick(0, 0, 1 / (3 * X.shape[1]))
        return Problem.from_data(X, y, intercept=True, start_variance=variance)


@cache
def _loaded(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def usual(draw):
    """Power laws, with the rates and memories that people use."""
    problem = draw.power_law((32, 128), (1, 0.1, 0.1, 0.01))
    method = draw.method((0.999, 0.999, 0.99, 0.95))
    size = draw.pick(1, 2, 8, 32, 64, 128)
    return draw.run(problem, *method, (-1, 0.2), draw.pick(500, 2000), batch_size=size)


def hard(draw):
    """Few modes, little noise in the labels, short memories, small batches and high rates."""
    noises = "gaussian", "gaussian", "gaussian", "additive"
    problem = draw.power_law((4, 16, 32), (1, 0.1, 0.1, 1e-2, 1e-3, 0), noises)
    method = draw.method((0.999, 0.999, 0.99, 0.95, 0.9, 0.5), (0.9, 0.9, 0, 0.98))
    size = draw.pick(1, 2, 4, 16)
    return draw.run(problem, *method, (-0.7, 1), draw.pick(200, 600), batch_size=size)


def dense(draw):
    """Data, and a quarter of dense Hessians."""
    options = {"batch_size": draw.pick(2, 8, 16, 32, 64), "ema": draw.pick(None, None, None, 0.95)}
    if draw.pick(True, False, False, False):
        law = draw.power_law((12,), (1, 0.1, 0.01), ("gaussian", "gaussian", "additive"))
        turn = np.linalg.qr(draw.random.normal(size=(12, 12))).Q
        noise = {"noise_variance": law.noise_variance, "noise": law.noise}
        problem = Problem.from_hessian(turn * law.eigenvalues @ turn.T, turn @ law.target, **noise)
    else:
        problem, options["shuffle"] = draw.data(), draw.pick(True, True, False)
    return draw.run(problem, *draw.method((0.999, 0.999, 0.99, 0.95)), (-1, 0.5), 200, **options)


def groups(draw):
    """SGD with other settings for the intercept, in shuffled epochs."""
    problem, size = draw.data(), draw.pick(2, 8, 16, 32)
    others = spectral.TorchSGD(draw.pick(0, 0.9, 0.9), weight_decay=draw.pick(0, 0.05))
    changes = draw.pick({"weight_decay": 0}, {"lr_factor": 2}, {"lr_factor": 0.3, "momentum": 0.5})
    limit = spectral.largest_stable_lr(problem, others, batch_size=size)
    method = spectral.with_intercept(others, **changes)
    return draw.run(problem, method, limit, (-2, -0.2), 200, batch_size=size, shuffle=True)
