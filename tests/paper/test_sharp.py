import math

import numpy as np
import pytest

from spectral import HeavyBall, Problem, SpectralError, TorchSGD, risk, schedules
from spectral.paper.panels import PANELS, PAPER_DIM
from spectral.paper.sharp import LEAST_DAMPING, layout, sharp
from spectral.schedules import step_decay

SGD = HeavyBall()
LAW = Problem.power_law(2, 2, 100, noise_variance=0.3)


def assert_encloses(*run, **options):
    bound, exact = sharp(*run, **options), risk(*run, **options)
    assert exact.bias <= bound.bias, run
    assert bound.variance_lower <= exact.variance <= bound.variance, run
    return bound.total / exact.total


def one_mode(x, steps, gap):
    return Problem([1.0], [1.0], noise_variance=1), step_decay(x, steps), HeavyBall(gap=gap)


def test_it_encloses_single_modes_across_its_hypotheses():
    random = np.random.default_rng(0)

    def between(low, high):
        return math.exp(random.uniform(math.log(low), math.log(high)))

    for _ in range(800):
        power = 2 ** int(random.integers(1, random.choice([14, 65])))
        steps = (power, power - 1, int(between(power / 2, power)))[random.integers(3)]
        stage = layout(steps)[1]
        least = min(1.0, LEAST_DAMPING / stage)
        gap = random.choice([1.0, least, between(least, 1), max(least, 1 - 1e-9)])
        critical, unit = (gap / (1 + math.sqrt(1 - gap))) ** 2, gap / stage
        edges = [1, critical, 4 * critical, unit, unit * 1e-12, unit * between(0.01, 100)]
        x = min(1.0, random.choice([*edges, between(unit, 1)]))
        assert_encloses(*one_mode(float(x), steps, float(gap)))


def test_it_encloses_every_short_run_of_sgd():
    for steps in range(1, 70):
        for x in 1, 0.3, 1 / steps, 1e-3:
            assert_encloses(*one_mode(x, steps, 1.0))


def test_the_stages_are_as_the_proof_assumes():
    for steps in [*range(1, 600), 2**40 - 1, 2**64]:
        stages, stage = layout(steps)
        rates, counts = step_decay(1, steps).stages
        assert rates.tolist() == [4.0**-index for index in range(stages)]
        assert {int(count) for count in counts} <= {stage, stage + 1}


@pytest.mark.parametrize("panel", PANELS)
def test_it_is_within_30_on_figure_5_1(panel):
    # A finite spectrum is hardest as its last modes are learnt, within a few doublings of T.
    lengths = {PAPER_DIM: range(20, 65, 2), math.inf: (20, 32, 48, 64)}
    for series in PANELS[panel].series:
        for dim, powers in lengths.items():
            problem = series.problem(dim)
            for steps in (2**power for power in powers):
                assert assert_encloses(problem, series.schedule(steps), series.method(steps)) <= 30


def test_a_start_a_batch_and_weights_count():
    run = step_decay(0.5, 5000), HeavyBall(0.5)
    modes = {"eigenvalues": [1, 1e-4], "weights": [3, 7], "noise_variance": 2}
    moved = Problem(target=[1, 2], start=[5, -9], **modes)
    assert_encloses(moved, *run, batch_size=1000)
    assert sharp(moved, *run) == sharp(Problem(target=[-4, 11], **modes), *run)


def test_a_rate_of_zero_leaves_the_whole_bias():
    bound = sharp(Problem([1.0], [2.0], noise_variance=1), step_decay(0, 100))
    assert (bound.bias, bound.variance) == (pytest.approx(2), 0)


@pytest.mark.parametrize(
    ("problem", "schedule", "method", "cause"),
    [
        (LAW, step_decay(1.01, 4096), SGD, "η₀·λ₁ ≤ 1"),
        (LAW, step_decay(0.1, 4096, warmup=5), SGD, "warm-up"),
        (LAW, step_decay(0.1, 4096, factor=0.5), SGD, "factor"),
        (LAW, step_decay(0.1, 4096, stages=3), SGD, "stages"),
        (LAW, step_decay(0.1, 0), SGD, "at least one step"),
        (LAW, schedules.cosine(0.1, 2**40), SGD, "step_decay"),
        (LAW, step_decay(0.1, 4096), TorchSGD(weight_decay=0.1), "Algorithm 1"),
        (LAW, step_decay(0.1, 4096), HeavyBall(lambda t: t / 9000), "constant momentum"),
        (LAW, step_decay(0.1, 4096), HeavyBall(0.91), "less momentum"),
        (LAW, step_decay(0.1, 4096), HeavyBall(-0.1), "β > 0"),
        (
            Problem([1.0], [1.0], noise_variance=1, noise="gaussian"),
            step_decay(0.1, 4096),
            SGD,
            "additive",
        ),
    ],
)
def test_a_run_outside_the_hypotheses_is_refused(problem, schedule, method, cause):
    with pytest.raises(SpectralError, match=cause):
        sharp(problem, schedule, method)
