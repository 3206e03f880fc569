"""A torch network, linearised at its present weights."""

import copy
from typing import Any

import numpy as np

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.frameworks.borrowing import loaded_torch, without_randomness
from spectral.model.problem import Problem

_EVAL_ADVICE = "Remove dropout and batch normalisation, or train it after model.eval()."


@documented
def from_network(
    model: Any,
    X: Any,
    y: Any,
    *,
    loss: str = "half-mse",
    X_test: Any = None,
    y_test: Any = None,
    noise: str | None = None,
) -> Problem:
    """The problem of training a torch network that is linearised at its present weights w₀.

    The network f becomes f(w₀) + J·(w − w₀), where J is its Jacobian and w holds the parameters
    that require gradients.

    Args:
        model: A `torch.nn.Module` with one output. It stays as it was.
        X: The inputs, one along the first axis for each label.
        y: The labels.
        noise: The model of gradient noise, as in `Problem.from_data`.

    Returns:
        The `Problem`. It starts at w₀, so weight decay pulls toward the network's own zero.
    """
    torch = loaded_torch()
    if torch is None or not isinstance(model, torch.nn.Module):
        raise SpectralError(f"from_network takes a torch.nn.Module, not {type(model).__name__}.")
    if (X_test is None) != (y_test is None):
        raise SpectralError("Give X_test and y_test together.")
    given = {"X": (X, y)} | ({} if X_test is None else {"X_test": (X_test, y_test)})
    inputs = {name: _inputs(name, x, model) for name, (x, _) in given.items()}
    _check_model(model, sum(map(len, inputs.values())))
    refusal = f"This network draws random numbers, so it has no one Jacobian. {_EVAL_ADVICE}"
    samples = []
    with torch.inference_mode(False), torch.enable_grad():
        network = _double_copy(model)
        weights = [p for p in network.parameters() if p.requires_grad]
        start = _flat(weights)
        for name, rows in inputs.items():
            with without_randomness(refusal):
                together = _outputs(network, rows, name).detach().numpy()
                labels = _labels(given[name][1], name, len(rows))
                alone, jacobian = _linearised(network, weights, rows, name)
            if not np.allclose(alone, together, 1e-6, 1e-6 * np.abs(alone).max()):
                raise SpectralError(
                    f"This network's output for a row depends on the other rows. {_EVAL_ADVICE}"
                )
            samples.append((jacobian, labels - alone + jacobian @ start))
    test = samples[1] if X_test is not None else (None, None)
    return Problem.from_data(
        *samples[0], loss=loss, start=start, X_test=test[0], y_test=test[1], noise=noise
    )


def _check_model(model: Any, rows: int) -> None:
    torch = loaded_torch()
    if any(map(torch.nn.parameter.is_lazy, model.parameters())):
        raise SpectralError("This network's lazy layers have no weights yet. Call it once first.")
    size = sum(p.numel() for p in model.parameters() if p.requires_grad)
    if not size:
        raise SpectralError("No parameter of this network requires gradients, so none is trained.")
    if rows * size > limits.JACOBIAN_ENTRIES:
        raise SpectralError(
            f"The Jacobian of {rows:,} rows × {size:,} weights is past the limit of "
            f"{limits.JACOBIAN_ENTRIES:,} entries. Use fewer rows, or freeze some layers."
        )
    batch_norm = torch.nn.modules.batchnorm._BatchNorm
    if any(isinstance(layer, batch_norm) and layer.training for layer in model.modules()):
        raise SpectralError(f"Batch normalisation ties the rows of a batch. {_EVAL_ADVICE}")


def _double_copy(model: Any) -> Any:
    """weight_norm and pruning keep a computed weight, which torch cannot copy."""
    torch = loaded_torch()
    held = (x for layer in model.modules() for x in (*vars(layer).values(), *layer.buffers(False)))
    # Calling the layer computes it anew. NaN shows up any use without that.
    blanks = {
        id(x): torch.full(x.shape, torch.nan, dtype=torch.float64)
        for x in held
        if isinstance(x, torch.Tensor) and not x.is_leaf
    }
    try:
        return copy.deepcopy(model, blanks).to("cpu", torch.float64)
    except Exception as error:
        raise SpectralError(
            f"This network cannot be copied ({error!s:.200}). Load its state_dict into a new one "
            "that has not been called, and give that."
        ) from error


def _array(name: str, values: Any) -> Floats:
    if isinstance(values, loaded_torch().Tensor):
        values = values.detach().cpu().double().numpy()
    try:
        axes = max(np.ndim(values), 1)
    except ValueError:  # ragged, which the check below explains
        axes = 1
    return checks.array(name, values, axes)


def _inputs(name: str, values: Any, model: Any) -> Any:
    torch, array = loaded_torch(), _array(name, values)
    if not array.size:
        raise SpectralError(f"{name} is empty. Give at least one row.")
    looks_up = any(isinstance(layer, torch.nn.Embedding) for layer in model.modules())
    return array.astype(np.int64) if looks_up and not (array % 1).any() else array


def _labels(values: Any, name: str, rows: int) -> Floats:
    labels = _array(name.replace("X", "y"), values)
    if labels.size != rows:
        raise SpectralError(
            f"{name} has {rows:,} rows, but its labels have shape {labels.shape}. Give one each."
        )
    return labels.ravel()


def _outputs(network: Any, rows: Any, name: str) -> Any:
    try:
        outputs = network(loaded_torch().tensor(rows)).reshape(-1)
    except Exception as error:
        raise SpectralError(
            f"The network must turn {name}, in double precision, into a tensor: {error}"
        ) from error
    if len(outputs) != len(rows):
        raise SpectralError(
            f"The network gives {len(outputs):,} numbers for {len(rows):,} rows, but must have one "
            "output. Several outputs share hidden weights and batches, which is not modelled. "
            "If only the last layer is trained, give its inputs to Problem.from_data."
        )
    if outputs.isnan().any():
        raise SpectralError(
            f"The network gives NaN for {name}. Check its weights. If it uses a pruned or "
            "normalised weight without calling its layer, register that with "
            "torch.nn.utils.parametrize instead."
        )
    return outputs


def _linearised(network: Any, weights: list[Any], rows: Any, name: str) -> tuple[Floats, Floats]:
    """Each row's output, and its gradient."""
    outputs = np.empty(len(rows))
    jacobian = np.empty((len(rows), sum(p.numel() for p in weights)))
    for index in range(len(rows)):
        (output,) = _outputs(network, rows[index : index + 1], name)
        if not output.requires_grad:
            raise SpectralError("The network's output does not depend on any trained parameter.")
        gradients = loaded_torch().autograd.grad(output, weights, materialize_grads=True)
        outputs[index], jacobian[index] = output.item(), _flat(gradients)
    return outputs, jacobian


def _flat(tensors: Any) -> Floats:
    return np.concatenate([x.detach().to_dense().numpy().ravel() for x in tensors])
