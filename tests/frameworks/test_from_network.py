"""from_network against real training: exact where the network is linear, near where it is wide."""

import copy

import numpy as np
import pytest
import torch
from real_runs import network_errors, rows_of
from torch import nn
from torch.nn.utils import parametrizations, prune

from spectral import SpectralError, from_network, from_torch, risk_curve

X, y, X_test, y_test = rows_of("diabetes")


def frozen_features():
    model = nn.Sequential(nn.Linear(10, 30), nn.Tanh(), nn.Dropout(), nn.Linear(30, 1))
    model[0].requires_grad_(False)
    return model.double().eval()


@pytest.mark.parametrize("rows", [100, 12], ids=["more rows than weights", "fewer"])
@pytest.mark.parametrize("weight_decay", [0, 0.3])
@pytest.mark.parametrize(("loss", "scale"), [("mse", 1), ("half-mse", 0.5)])
def test_a_network_that_is_linear_in_its_trained_weights_is_exact(rows, weight_decay, loss, scale):
    torch.manual_seed(0)
    model, inputs, labels = frozen_features(), X[:rows], y[:rows]
    optimizer = torch.optim.SGD(model.parameters(), 0.02, 0.9, weight_decay=weight_decay)
    problem = from_network(model, inputs, labels, loss=loss, X_test=X_test, y_test=y_test)
    run = from_torch(optimizer, None, 20)
    curve = risk_curve(problem, *run, at=range(20), batch_size=rows, shuffle=True)
    real = []
    for _ in range(20):
        optimizer.zero_grad()
        train = scale * nn.MSELoss()(model(inputs), labels)
        real.append([train.item(), scale * nn.MSELoss()(model(X_test), y_test).item()])
        train.backward()
        optimizer.step()
    assert np.transpose([curve.loss, curve.test_loss]) == pytest.approx(np.array(real), rel=1e-10)


def test_a_wide_network_is_near():
    assert network_errors(width=256, runs=20).max() < 0.02


def test_the_model_stays_as_it_was():
    model = nn.Sequential(nn.Linear(10, 4), nn.ReLU(), nn.Linear(4, 1))
    model(X.float()).sum().backward()

    def state():
        return [*model.parameters(), *(p.grad for p in model.parameters()), torch.get_rng_state()]

    before = copy.deepcopy(state())
    with torch.inference_mode():
        from_network(model, X[:20].numpy(), y[:20, 0].tolist())
    torch.testing.assert_close(state(), before, rtol=0, atol=0)
    assert model.training


COMPUTED_WEIGHTS = {
    "weight_norm": nn.utils.weight_norm,
    "parametrised": parametrizations.weight_norm,
    "spectral_norm": nn.utils.spectral_norm,
    "pruned": lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", COMPUTED_WEIGHTS)
def test_a_computed_weight_has_the_kernel_of_its_own_parameters(kind):
    torch.manual_seed(0)
    first = COMPUTED_WEIGHTS[kind](nn.Linear(10, 4).double())
    model = nn.Sequential(first, nn.Tanh(), nn.Linear(4, 1).double()).eval()
    outputs, weights = model(X[:6]).ravel(), list(model.parameters())
    rows = (torch.autograd.grad(x, weights, retain_graph=True) for x in outputs)
    jacobian = torch.stack([nn.utils.parameters_to_vector(row) for row in rows])
    weight = first.weight.detach().clone()
    problem = from_network(model, X[:6], y[:6])
    expected = torch.linalg.eigvalsh(jacobian @ jacobian.T / 6).flip(0).numpy()
    assert problem.eigenvalues[:6] == pytest.approx(expected, rel=1e-9)
    assert torch.equal(first.weight, weight)


class Bypassing(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = COMPUTED_WEIGHTS["pruned"](nn.Linear(10, 1))

    def forward(self, inputs):
        return inputs @ self.layer.weight.T + self.layer.bias


def remembering():
    model = nn.Linear(10, 1)
    model.history = [model(X.float())]
    return model


class Centred(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs - inputs.mean(dim=0))


REFUSALS = {
    "one output": lambda: nn.Linear(10, 3),
    "random numbers": lambda: frozen_features().train(),
    "Batch normalisation": lambda: nn.Sequential(nn.BatchNorm1d(10), nn.Linear(10, 1)),
    "depends on the other rows": lambda: Centred(10, 1),
    "past the limit": lambda: nn.Sequential(nn.Linear(10, 10**5), nn.Linear(10**5, 1)),
    "none is trained": lambda: nn.Linear(10, 1).requires_grad_(False),
    "shapes cannot be multiplied": lambda: nn.Linear(9, 1),
    "without calling its layer": Bypassing,
    "cannot be copied": remembering,
    "lazy": lambda: nn.LazyLinear(1),
    "takes a torch.nn.Module": lambda: np.sin,
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_cause(cause):
    with pytest.raises(SpectralError, match=cause):
        from_network(REFUSALS[cause](), X, y)
