import pytest

from spectral import Problem, plots, schedules, steps_to_target
from spectral.analysis.critical import critical_batch


def hyperbola(sizes):
    return critical_batch(sizes, [size * round(1e6 * (1 + 300 / size)) for size in sizes])


@pytest.mark.parametrize("sizes", [[2**k for k in range(12)], [1, 32, 1024], [4, 8, 2000]])
def test_it_recovers_that_of_a_hyperbola(sizes):
    assert hyperbola(sizes).size == pytest.approx(300 + 2 * sizes[0], rel=1e-4)


@pytest.mark.parametrize(
    ("sizes", "advice"),
    [([1, 4, 64], "larger"), ([256, 1024, 4096], "smaller"), ([8], "fewer than two")],
)
def test_sizes_that_do_not_determine_it(sizes, advice):
    size, note = hyperbola(sizes)
    assert size is None
    assert advice in note


def test_a_run_at_the_critical_size_needs_twice_the_examples():
    problem, shape = Problem.power_law(1, 1, 30, noise_variance=1), schedules.constant(1, 100)
    result = steps_to_target(problem, shape, target=0.02, batch_sizes=[2**k for k in range(9)])
    size = round(result.critical_batch_size)
    (steps,) = steps_to_target(problem, shape, target=0.02, batch_sizes=[size]).steps
    assert steps * size == pytest.approx(2 * min(result.columns()["examples"]), rel=0.1)
    assert "critical batch size is about" in result.notes[0]
    (mark,) = (x for x in plots.batches(result).figure.axes[0].lines if "critical" in x.get_label())
    assert mark.get_xdata()[0] == result.critical_batch_size
