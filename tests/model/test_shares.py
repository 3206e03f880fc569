"""Shares of the run in place of counts, and the options in a schedule's name."""

import pytest

from spectral import Problem, SpectralError, bounds, risk, schedules

PROBLEM = Problem.power_law(2, 2, 10, noise_variance=1)


@pytest.mark.parametrize("shape", schedules.SHAPES.values())
@pytest.mark.parametrize(
    ("given", "steps", "count"),
    [
        (0.1, 1000, 100),
        ("10%", 1000, 100),
        (0.07, 100, 7),
        (5 / 6, 6, 5),
        (0.1, 11, 2),
        (1.0, 9, 1),
    ],
)
def test_a_warmup_may_be_a_share(shape, given, steps, count):
    expected = shape(0.5, steps, warmup=count).rates().tolist()
    assert shape(0.5, steps, warmup=given).rates().tolist() == expected


def test_so_may_a_decay_an_average_and_the_stages_of_batches():
    def total(decay, last, first, second):
        schedule = schedules.warmup_stable_decay(0.5, 50, warmup=5, decay=decay)
        return risk(
            PROBLEM, schedule, average_last=last, batch_size=[(1, first), (4, second)]
        ).total

    assert total(0.3, 0.5, 0.25, 0.75) == total(15, 25, 13, 37)
    assert total("30%", "100%", "25%", "75%") == total(15, 50, 13, 37)


@pytest.mark.parametrize("given", [1.5, -0.1, "10", "-5%", "100%", "nan%", float("nan"), None])
def test_what_is_neither_is_refused(given):
    with pytest.raises(SpectralError, match="warmup"):
        schedules.cosine(1, 100, warmup=given)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (schedules.step_decay, {"factor": 0.5, "stages": 3}),
        (schedules.cosine, {"end_lr": 0.1}),
        (schedules.linear, {"end_lr": 0.1}),
        (schedules.polynomial, {"power": 3, "end_lr": 0.1}),
        (schedules.inverse_power, {"power": 1, "offset": 10}),
        (schedules.warmup_stable_decay, {"decay": 30, "cooldown": "sqrt", "end_lr": 0.1}),
    ],
)
def test_options_are_shown_unless_they_are_the_default(shape, options):
    name, typed = shape.__name__, ", ".join(f"{key}={x!r}" for key, x in options.items())
    schedule = shape(1, 100, warmup=5, **options)
    assert repr(schedule) == f"{name}(lr=1, steps=100, warmup=5, {typed})"
    assert (schedule.name, schedule.label) == (name, f"{name}({typed})")
    assert shape(1, 100).label == name
    # What is shown still makes the schedule after it is rescaled and stretched.
    changed = schedule.with_lr(0.5).with_steps(333)
    again = eval(repr(changed), vars(schedules))
    assert again.rates() == pytest.approx(changed.rates(), rel=1e-12)


def test_a_refusal_shows_the_option_that_it_objects_to():
    with pytest.raises(SpectralError, match=r"factor=0\.5"):
        bounds.sharp(PROBLEM, schedules.step_decay(0.1, 4096, factor=0.5))
