"""The two-layer ReLU network of section 6.2, whose wide limit is the NTK."""

from collections.abc import Collection

import numpy as np

from spectral import progress
from spectral.arrays import Floats
from spectral.model.dataset import Sample


def network_test_losses(
    train: Sample,
    test: Sample,
    rates: Floats,
    momentum: float,
    batch_size: int,
    at: Collection[int],
    width: int,
    random: np.random.Generator,
) -> list[float]:
    """Train f(x) = Σ a_r·relu(w_r·x)/√width by heavy ball on the w_r, with the signs a_r fixed.

    Unlike the kernel run, the network does not start at f = 0.
    """
    inputs, test_inputs = (sample.features.astype(np.float32) for sample in (train, test))
    hidden = random.standard_normal((inputs.shape[1], width), dtype=np.float32)
    signs = (random.choice([-1, 1], width) / np.sqrt(width)).astype(np.float32)
    buffer = np.zeros_like(hidden)

    def test_loss() -> float:
        loss = np.mean((np.maximum(test_inputs @ hidden, 0) @ signs - test.labels) ** 2) / 2
        return float(loss) if np.isfinite(loss) else np.inf

    losses = [test_loss()] if 0 in at else []
    with np.errstate(over="ignore", invalid="ignore"):
        for step in progress.track(range(len(rates)), "Network"):
            rows = random.integers(len(inputs), size=batch_size)
            activations = inputs[rows] @ hidden
            errors = np.maximum(activations, 0) @ signs - train.labels[rows]
            scaled = (errors * (rates[step] / batch_size)).astype(np.float32)
            buffer *= momentum
            buffer += inputs[rows].T @ (np.outer(scaled, signs) * (activations > 0))
            hidden -= buffer
            if step + 1 in at:
                losses.append(test_loss())
    return losses
