"""Real torch runs of the loop in docs/training.md, and their prediction. Benchmarks use it too."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from sklearn import datasets
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, TensorDataset

from spectral import Problem, from_network, from_torch, risk_curve


@cache
def rows_of(name):
    """X, y, X_test and y_test. Digits have ten outputs, and diabetes has one."""
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    if name == "digits":
        X, y, split = X / 16, np.eye(10)[y], 1500
    else:
        X, y, split = X / X.std(axis=0), y[:, None] / y.std(), 350
    return tuple(map(torch.tensor, (X[:split], y[:split], X[split:], y[split:])))


@dataclass(frozen=True)
class Loop:
    data: str
    max_lr: float
    batch_size: int = 32
    epochs: int = 20
    weight_decay: float = 0.01
    ema: float = 0.99
    """0 reports the weights themselves."""
    shuffle: bool = True
    """Otherwise rows are drawn with replacement."""
    adamw: bool = False
    """In place of SGD, and with no decay on the bias."""

    @property
    def steps_per_epoch(self):
        return math.ceil(len(rows_of(self.data)[0]) / self.batch_size)

    @property
    def steps(self):
        return self.epochs * self.steps_per_epoch

    def layer(self, dtype=torch.float64):
        X, y, *_ = rows_of(self.data)
        return nn.Linear(X.shape[1], y.shape[1], dtype=dtype)

    def optimiser(self, parameters):
        if self.adamw:
            weight, bias = parameters
            groups = [{"params": [weight]}, {"params": [bias], "weight_decay": 0}]
            made = torch.optim.AdamW(groups, weight_decay=self.weight_decay)
        else:
            made = torch.optim.SGD(parameters, momentum=0.9, weight_decay=self.weight_decay)
        return made, torch.optim.lr_scheduler.OneCycleLR(made, self.max_lr, total_steps=self.steps)

    def predicted(self, start=None):
        """[training, test] × epochs, from a given layer or over the default initialisation."""
        X, y, X_test, y_test = rows_of(self.data)
        if start is None:
            first = {"start_variance": 1 / (3 * X.shape[1])}
        else:
            first = {"start": torch.vstack([start.weight.T, start.bias])}
        problem = Problem.from_data(
            X, y, X_test=X_test, y_test=y_test, intercept=True, loss="mse", **first
        )
        curve = risk_curve(
            problem,
            *from_torch(*self.optimiser(self.layer().parameters()), self.steps),
            at=range(self.steps_per_epoch, self.steps + 1, self.steps_per_epoch),
            batch_size=self.batch_size,
            shuffle=self.shuffle,
            ema=self.ema or None,
        )
        return np.array([curve.loss, curve.test_loss])

    def plain(self, model, orders=None):
        """[training, test] × epochs of one run as people write it. `orders` fixes the shuffles."""
        X, y, X_test, y_test = (x.to(model.weight.dtype) for x in rows_of(self.data))
        optimizer, scheduler = self.optimiser(model.parameters())
        average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(self.ema))
        average.update_parameters(model)
        mse, losses = nn.MSELoss(), []
        for epoch in range(self.epochs):
            order = {"shuffle": True} if orders is None else {"sampler": orders[epoch].tolist()}
            for inputs, labels in DataLoader(TensorDataset(X, y), self.batch_size, **order):
                optimizer.zero_grad()
                mse(model(inputs), labels).backward()
                optimizer.step()
                scheduler.step()
                average.update_parameters(model)
            with torch.no_grad():
                losses.append([mse(average(X), y).item(), mse(average(X_test), y_test).item()])
        return np.transpose(losses)

    def orders(self, runs):
        """Epochs × runs × the rows in the order in which they are drawn."""
        rows = len(rows_of(self.data)[0])
        if self.shuffle:
            return torch.rand(self.epochs, runs, rows).argsort()
        return torch.randint(rows, (self.epochs, runs, self.steps_per_epoch * self.batch_size))

    def stacked(self, models, orders):
        """Runs × [training, test] × epochs, with every run a slice of one torch computation."""
        X, y, X_test, y_test = rows_of(self.data)
        weights = nn.Parameter(torch.stack([m.weight.T for m in models]))
        biases = nn.Parameter(torch.stack([m.bias[None] for m in models]))
        optimizer, scheduler = self.optimiser([weights, biases])
        average, losses = torch.cat([weights, biases], dim=1).detach(), []

        def mse(w, inputs, labels):
            return ((inputs @ w[:, :-1] + w[:, -1:] - labels) ** 2).mean(dim=(1, 2))

        for order in orders:
            for batch in order.split(self.batch_size, dim=1):
                optimizer.zero_grad()
                mse(torch.cat([weights, biases], dim=1), X[batch], y[batch]).sum().backward()
                optimizer.step()
                scheduler.step()
                average.lerp_(torch.cat([weights, biases], dim=1).detach(), 1 - self.ema)
            losses.append(torch.stack([mse(average, X, y), mse(average, X_test, y_test)], dim=1))
        return torch.stack(losses, dim=2).numpy()

    def sampled(self, runs):
        """The mean of seeded runs, and its standard error."""
        torch.manual_seed(0)
        losses = self.stacked([self.layer() for _ in range(runs)], self.orders(runs))
        return losses.mean(axis=0), losses.std(axis=0, ddof=1) / math.sqrt(runs)


DIGITS, DIABETES = Loop("digits", 0.2), Loop("diabetes", 0.02, batch_size=16)
DIGITS_ADAMW, DIABETES_ADAMW = (
    replace(DIGITS, max_lr=0.01, adamw=True),
    replace(DIABETES, adamw=True),
)
RUNS = {"digits": 200, "diabetes": 4000}
"""Enough for a standard error under 1%."""


def network_errors(width, runs, lr=0.001, weight_decay=0.01, epochs=10, rows=128, seed=0):
    """[training, test] × epochs: a linearised ReLU network's relative error, on diabetes."""
    X, y, X_test, y_test = rows_of("diabetes")
    X, y, mse, batch_size = X[:rows], y[:rows], nn.MSELoss(), 32
    torch.manual_seed(seed)
    first = nn.Sequential(nn.Linear(10, width), nn.ReLU(), nn.Linear(width, 1)).double()
    loader = DataLoader(TensorDataset(X, y), batch_size, shuffle=True)

    def optimiser(model):
        return torch.optim.SGD(model.parameters(), lr, weight_decay=weight_decay, momentum=0.5)

    losses = np.zeros((2, epochs))
    for _ in range(runs):
        model = copy.deepcopy(first)
        optimizer = optimiser(model)
        for epoch in range(epochs):
            for inputs, labels in loader:
                optimizer.zero_grad()
                mse(model(inputs), labels).backward()
                optimizer.step()
            losses[:, epoch] += mse(model(X), y).item(), mse(model(X_test), y_test).item()
    steps = epochs * len(loader)
    curve = risk_curve(
        from_network(first, X, y, loss="mse", X_test=X_test, y_test=y_test),
        *from_torch(optimiser(first), None, steps),
        at=range(len(loader), steps + 1, len(loader)),
        batch_size=batch_size,
        shuffle=True,
    )
    return np.abs(np.array([curve.loss, curve.test_loss]) / (losses / runs) - 1)
