"""Predictions against the mean of many real torch runs."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from real_runs import DIABETES, DIGITS, RUNS, rows_of

each_loop = pytest.mark.parametrize("loop", [DIGITS, DIABETES], ids=lambda loop: loop.data)


@each_loop
def test_a_slice_of_the_stacked_runs_is_the_plain_loop(loop):
    loop = replace(loop, epochs=3)
    torch.manual_seed(0)
    models, orders = [loop.layer() for _ in range(3)], loop.orders(3)
    stacked = loop.stacked(models, orders)
    assert stacked[1] == pytest.approx(loop.plain(models[1], orders[:, 1]), rel=1e-12)


@each_loop
@pytest.mark.parametrize("ema", [0.99, 0])
def test_shuffled_epochs_are_within_three_percent(loop, ema):
    loop = replace(loop, ema=ema)
    mean, error = loop.sampled(RUNS[loop.data])
    assert (error / mean).max() < 0.01
    assert loop.predicted() == pytest.approx(mean, rel=0.03)


@each_loop
def test_drawing_with_replacement_is_within_sampling_error(loop):
    loop = replace(loop, shuffle=False, ema=0.9, epochs=8)
    mean, error = loop.sampled(RUNS[loop.data])
    assert np.abs((loop.predicted() - mean) / error).max() < 4


@each_loop
def test_full_batches_are_exact(loop):
    loop = replace(loop, batch_size=len(rows_of(loop.data)[0]), epochs=40, ema=0.9)
    torch.manual_seed(0)
    model = loop.layer()
    predicted = loop.predicted(start=model)
    assert predicted == pytest.approx(loop.plain(model), rel=1e-10)
