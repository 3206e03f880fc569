import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral import SpectralError, schedules
from spectral.schedules import SHAPES


@given(st.integers(1, 3000))
def test_step_decay_is_the_papers_for_any_length(steps):
    stages = max(1, int(np.log2(steps)))
    expected = [0.3 / 4 ** (t * stages // steps) for t in range(steps)]
    assert schedules.step_decay(0.3, steps).rates().tolist() == expected


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (schedules.linear(2, 4), [2, 1.5, 1, 0.5]),
        (schedules.polynomial(5, 2, power=2, end_lr=1), [5, 2]),
        (schedules.constant(1, 3, warmup=2), [0, 0.5, 1]),
        (schedules.step_decay(1, 6, warmup=2), [0, 0.5, 1, 1, 0.25, 0.25]),
        (schedules.piecewise([(9, 0), (1, 1), (3, 2)], warmup=2), [0, 0.5, 1, 3, 3]),
        (schedules.from_rates([2, 1], warmup=2), [0, 1, 2, 1]),
        (schedules.warmup_stable_decay(1, 10), [1] * 9 + [0.5]),
        (schedules.piecewise([(1, 1), (3, 2)]).with_steps(6), [1, 1, 3, 3, 3, 3]),
    ],
    ids=str,
)
def test_shapes(schedule, rates):
    assert (schedule.rates().tolist(), schedule.steps, schedule.lr) == (
        rates,
        len(rates),
        max(rates),
    )


@pytest.mark.parametrize("shape", SHAPES.values())
def test_a_shape_survives_scaling_stretching_and_pickling(shape):
    rebuilt = pickle.loads(pickle.dumps(shape(0.1, 50, warmup=5).scaled(3))).with_steps(200)
    np.testing.assert_allclose(rebuilt.rates(), shape(0.3, 200, warmup=20).rates(), rtol=1e-14)
    assert rebuilt.with_lr(0.7).lr == 0.7


@pytest.mark.parametrize("ending", ["csv", "tsv", "npz"])
@pytest.mark.parametrize(
    "schedule",
    [schedules.cosine(0.1, 30), schedules.step_decay(0.1, 2**63 + 5), schedules.constant(1, 2**64)],
    ids=str,
)
def test_a_saved_schedule_comes_back_exactly(tmp_path, schedule, ending):
    schedule.save(tmp_path / f"rates.{ending}")
    loaded = schedules.from_file(tmp_path / f"rates.{ending}")
    assert loaded.stages.rates.tolist() == schedule.stages.rates.tolist()
    assert loaded.stages.counts.tolist() == schedule.stages.counts.tolist()


def test_a_training_logs_step_column_is_not_a_count(tmp_path):
    (tmp_path / "log.csv").write_text("step,loss,Learning Rate\n1,9,0.5\n2,8,0.25\n")
    assert schedules.from_file(tmp_path / "log.csv").rates().tolist() == [0.5, 0.25]


def test_a_count_with_a_thousands_mark_is_not_read_as_two(tmp_path):
    (tmp_path / "stages.csv").write_text("lr;steps\n1;2.000\n")
    with pytest.raises(SpectralError, match="plain count"):
        schedules.from_file(tmp_path / "stages.csv")
