"""Data and settings on which shuffled epochs are compared with sampled runs."""

import numpy as np
from sklearn import datasets

from spectral import Problem, TorchSGD, largest_stable_lr, schedules

BATCH, EPOCHS = 16, 5
SETTINGS = {
    "plain": {},
    "momentum": {"momentum": 0.9},
    "drop_last": {"momentum": 0.9, "drop_last": True, "start_variance": 0.1},
    "averaged": {"momentum": 0.9, "weight_decay": 0.01, "ema": 0.9, "shape": schedules.cosine},
}


def rows_of(name):
    """Features and labels, in a random order."""
    random = np.random.default_rng(0)
    if name in ("diabetes", "wine", "breast cancer", "digits"):
        x, y = getattr(datasets, f"load_{name.replace(' ', '_')}")(return_X_y=True)
        order = random.permutation(len(x))
        if name == "digits":
            return x[order] / 16, np.eye(10)[y[order]]
        return ((each[order] - each.mean(axis=0)) / each.std(axis=0) for each in (x, y))
    rows, width = (3_750, 64) if name.endswith("× 64") else (170, 8)
    x = random.standard_normal((rows, width)) / np.sqrt(np.arange(1, width + 1))
    if name == "Student t":
        x /= np.sqrt(random.chisquare(3, (rows, 1)) / 3)
    elif name == "one outlier":
        x[0] *= 15
    else:
        x *= random.lognormal(size=(rows, 1))
    return x, x @ random.standard_normal(width) + random.standard_normal(rows) / 2


def case(name, setting):
    """A run at half its stable limit, and its options. An epoch's last batch has two rows."""
    given, (x, y) = SETTINGS[setting], rows_of(name)
    cut = len(x) * 4 // 5 // BATCH * BATCH + 2
    problem = Problem.from_data(
        x[:cut],
        y[:cut],
        X_test=x[cut:],
        y_test=y[cut:],
        start_variance=given.get("start_variance", 0),
        noise="empirical",
    )
    method = TorchSGD(given.get("momentum", 0), weight_decay=given.get("weight_decay", 0))
    options = {"batch_size": BATCH, "shuffle": True, "drop_last": given.get("drop_last", False)}
    epoch = cut // BATCH + (not options["drop_last"])
    rate = largest_stable_lr(problem, method, **options) / 2
    schedule = given.get("shape", schedules.constant)(rate, EPOCHS * epoch)
    ends = range(epoch, schedule.steps + 1, epoch)
    return (problem, schedule, method), options | {"at": ends, "ema": given.get("ema")}
