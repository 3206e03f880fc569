import numpy as np
import torch

from spectral import Problem, risk, schedules


def test_tensors_that_require_grad_are_read_as_their_values():
    random, schedule = np.random.default_rng(0), schedules.constant(0.1, 5)
    shapes = {"X": (12, 5), "y": (12, 2), "X_test": (4, 5), "y_test": (4, 2), "start": (5, 2)}
    arrays = {name: random.normal(size=shape) for name, shape in shapes.items()}
    tensors = {name: torch.tensor(x, requires_grad=True) for name, x in arrays.items()}
    found, expected = (risk(Problem.from_data(**x), schedule) for x in (tensors, arrays))
    assert found.values() == expected.values()
