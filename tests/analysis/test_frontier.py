"""The frontier against a trial of every size, and against published exponents."""

import json
import math

import numpy as np
import pytest

from spectral import HeavyBall, Problem, SpectralError, frontier, plots, risk, schedules, tune
from spectral.analysis.size_search import least_size

LAW = Problem.power_law(2, 2.4, math.inf, noise_variance=0)
NOISY = Problem.power_law(1.5, 2.5, math.inf, noise_variance=0.2)
STEADY = schedules.constant(0.3, 1)


def by_trial(problem, schedule, compute, sizes, method=None, batch_size=1, **options):
    """The loss of each stable size."""
    results = {
        size: risk(
            problem.random_features(size),
            schedule.with_steps(compute // batch_size // size),
            method or HeavyBall(),
            batch_size=batch_size,
            tolerance=1e-4,
            **options,
        )
        for size in sizes
    }
    return {size: result.loss for size, result in results.items() if result.stable}


@pytest.mark.parametrize(
    ("a", "b", "loss", "size"),
    [(2, 2.4, -1.4 / 3, 1 / 3), (2.4, 4.2, -3.2 / 4.2, 1.8 / 4.2), (1.6, 4.4, -2.2 / 3.2, 1 / 2)],
    ids=["Ia", "II", "III"],
)
def test_exponents_are_those_of_paquette_et_al(a, b, loss, size):
    source = Problem.power_law(a, b, math.inf, noise_variance=0, noise="gaussian")
    found = frontier(source, schedules.constant(0.2, 1), compute=[1e16, 1e17, 1e18])
    assert found.exponent == pytest.approx(loss, abs=0.003)
    assert found.size_exponent == pytest.approx(size, abs=0.01)
    assert max(found.exponent_error, found.size_exponent_error) < 0.02
    assert (found.kind, found.notes) == ("limit", ())


@pytest.mark.parametrize(
    ("problem", "schedule", "options"),
    [
        (LAW, STEADY, {}),
        (NOISY, schedules.cosine(0.3, 100, warmup=10), {"method": HeavyBall(0.5)}),
        (NOISY.with_noise("gaussian"), STEADY, {"batch_size": 4, "average_last": 0.5}),
        (LAW, schedules.step_decay(0.3, 16), {}),
        (NOISY, schedules.step_decay(0.3, 100, warmup=30), {}),
    ],
)
def test_no_size_is_better(problem, schedule, options):
    found = frontier(problem, schedule, compute=2000, **options)
    (size,), (steps,) = found.features.tolist(), found.steps.tolist()
    losses = by_trial(problem, schedule, 2000, range(size // 2, 2 * size), **options)
    assert found.loss[0] == pytest.approx(losses[size], rel=1e-9)
    assert found.loss[0] == pytest.approx(min(losses.values()), rel=1e-3)
    assert steps == 2000 // options.get("batch_size", 1) // size
    assert math.isnan(found.exponent)


@pytest.mark.parametrize("bottom", [1, 2, 37, 10**6, 10**12])
@pytest.mark.parametrize("guess", [1, 500, 1e15])
def test_the_search_finds_a_known_bottom(bottom, guess):
    def valley(size):
        return 2 * (size / bottom) ** 0.5 + bottom / size

    assert valley(least_size(valley, 1, 10**12, guess)) == pytest.approx(3, rel=1e-4)


def test_unstable_sizes_are_left_out():
    schedule = schedules.constant(1.9, 1)
    found = frontier(LAW, schedule, compute=10**5)
    size = int(found.features[0])
    assert found.runs[0].risk.stable
    losses = by_trial(LAW, schedule, 10**5, [size // 2, *range(size - 8, size + 40, 4)])
    assert size // 2 not in losses
    assert found.loss[0] == pytest.approx(min(losses.values()), rel=2e-3)
    with pytest.raises(SpectralError, match=r"No size can be run.*only rates below"):
        frontier(LAW, schedules.constant(3, 1), compute=10**4)


def test_sizes_pass_a_finite_rank():
    source = Problem.power_law(1, 1.5, 16, noise_variance=0)
    found = frontier(source, STEADY, compute=[30, 100, 300, 3000])
    assert found.features[0] < 16 < found.features[-1]
    losses = by_trial(source, STEADY, 3000, range(17, 100))
    assert found.loss[-1] == pytest.approx(min(losses.values()), rel=0.02)
    assert not found.loss_fit.supported


def test_a_source_keeps_its_floor_out_of_the_exponent():
    modes = np.arange(1.0, 2000)
    plain, raised = (
        frontier(
            Problem(modes**-2, modes**-0.2, noise_variance=0, loss_floor=floor),
            STEADY,
            compute=[1e4, 1e5, 1e6],
        )
        for floor in (None, 3)
    )
    assert raised.loss == pytest.approx(plain.loss + 3)
    assert raised.exponent == pytest.approx(plain.exponent)
    assert "loss above 3" in raised.summary()


def test_notes_say_when_the_best_size_means_little():
    plateau = Problem.power_law(2, 2.4, math.inf, noise_variance=0.1)
    assert "end of its range" in frontier(LAW, STEADY, compute=1).notes[0]
    assert "hardly matters" in frontier(plateau, STEADY, compute=1e12).notes[0]
    longest = frontier(LAW, STEADY, compute=1e32)
    assert 0.99 * 2**64 < longest.steps[0] <= 2**64
    assert "2^64 steps" in longest.notes[0]


def test_a_tuned_frontier_beats_tuning_at_other_sizes():
    shape = schedules.cosine(1, 10)
    found = frontier(NOISY, shape, compute=3000, tune_lr=True)
    (run,) = found.runs
    again = risk(run.problem, run.schedule, run.method, **run.options)
    assert again.loss == pytest.approx(found.loss[0])
    for size in round(run.features * 0.8), round(run.features * 1.25):
        other = tune(NOISY.random_features(size), shape.with_steps(3000 // size))
        assert found.loss[0] < other.risk.loss
    assert found.columns()["lr"] == [run.schedule.lr]


def test_a_tuned_batch_size_keeps_to_the_budget():
    found = frontier(NOISY, STEADY, compute=600, parameters="batch_size", max_lr=0.5)
    (run,), (size,) = found.runs, found.columns()["batch_size"]
    assert run.schedule.steps == 600 // run.features // size
    again = risk(run.problem, run.schedule, run.method, batch_size=size)
    assert again.loss == pytest.approx(found.loss[0])
    for other in 1, 4:
        held = frontier(NOISY, STEADY, compute=600, batch_size=other, tune_lr=True, max_lr=0.5)
        assert found.loss[0] <= held.loss[0] * (1 + 1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"compute": []}, "between 1 and"),
        ({"compute": [math.nan]}, "finite"),
        ({"compute": "many"}, "compute must be"),
        ({"compute": 3, "batch_size": 4}, "at least 4"),
        ({"compute": 1e40}, "at most"),
        ({"batch_size": [(1, 0.5), (2, 0.5)]}, "one batch_size"),
        ({"max_lr": 1}, "max_lr"),
        ({"parameters": "nothing"}, "nothing"),
        ({"problem": LAW.with_noise("rademacher")}, "no meaning"),
        ({"problem": 3}, "must be a Problem"),
        ({"schedule": 0.1}, "must be a Schedule"),
        ({"schedule": schedules.from_rates([0.1, 0.2])}, "no shape"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(SpectralError, match=message):
        frontier(**{"problem": LAW, "schedule": STEADY, "compute": 100} | changes)


def test_each_curve_of_the_picture_touches_the_envelope():
    found = frontier(LAW, STEADY, compute=[1e4, 1e5, 1e6])
    *curves, envelope = plots.frontier(found).axes[0].lines
    assert "limit" in envelope.get_label()
    assert len(curves) == 3
    for curve, point in zip(curves, envelope.get_xydata(), strict=True):
        nearest = np.abs(np.log(curve.get_xydata() / point)).max(axis=1).min()
        assert nearest < 0.01


def test_the_command_gives_the_same(spectral_cli):
    line = "frontier --power-law 2 2.4 --dim inf --noise-variance 0 --schedule constant --compute"
    printed = json.loads(spectral_cli(f"{line} 1e3..1e6 --lr 0.3 --json").stdout)
    found = frontier(LAW, STEADY, compute=[1e3, 1e4, 1e5, 1e6])
    assert printed["features"] == found.features.tolist()
    assert (printed["kind"], printed["exponent"]) == ("limit", pytest.approx(found.exponent))
    assert json.loads(spectral_cli(f"{line} 100 --tune-lr --json").stdout)["exponent"] is None
    assert "--tune-lr" in spectral_cli(f"{line} 100", status=2).stderr
    assert "--features" in spectral_cli(f"{line} 100 --lr 0.3 --features 5", status=2).stderr


def test_an_unsure_logarithm_does_not_bend_the_exponent():
    source = Problem.power_law(1.4, 2, math.inf, noise_variance=0, noise="gaussian")
    found = frontier(source, schedules.constant(0.2, 1), compute=[1e6, 1e7, 1e8, 1e9, 1e10])
    assert found.slopes.min() < found.exponent < found.slopes.max()
    assert found.exponent == pytest.approx(-5 / 12, abs=0.01)
