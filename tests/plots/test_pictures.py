"""What the pictures draw, and where."""

import math
import re
from functools import cache

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    compare,
    fit,
    plots,
    rates,
    risk,
    risk_by_mode,
    risk_curve,
    schedules,
    steps_to_target,
)
from spectral.paper.experiment import kernel_experiment
from spectral.paper.panels import panel_curves
from spectral.paper.plane import measured_plane
from spectral.paper.sandwich import risk_between_bounds

PROBLEM = Problem.power_law(1.5, 2, 50, noise_variance=0.3)
ENDLESS = Problem.power_law(3, 2, math.inf, noise_variance=0.3)
STEADY, DECAY = schedules.constant(0.3, 2000), schedules.step_decay(0.5, 256)
SGD, MOMENTUM = (risk_curve(PROBLEM, STEADY, HeavyBall(beta)) for beta in (0, 0.9))
DIVERGING = schedules.constant(2.2, 10**4)
LENGTHS = [2**k for k in range(8, 25, 2)]


def rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 4))
    y = X.sum(axis=1) + 20 * random.normal(size=60)
    return {"X": X[:40], "y": y[:40], "X_test": X[40:], "y_test": y[40:]}


def logs():
    steps = np.arange(50, 401, 25)
    runs = {"flat": schedules.constant(0.1, 400), "_drop": schedules.step_decay(0.1, 400)}
    curves = {x: (s, steps, 2 + risk_curve(PROBLEM, s, at=steps).total) for x, s in runs.items()}
    return fit(curves.values()), curves, {"longer": schedules.constant(0.1, 600)}


def twelve():
    shapes = [schedules.constant(0.1, 32), schedules.step_decay(0.1, 32)]
    return PROBLEM, compare(PROBLEM, shapes, [HeavyBall(x / 8) for x in range(6)])


PLOTS = {
    "curve": (1, lambda: [SGD]),
    "modes": (2, lambda: [risk_by_mode(ENDLESS, DECAY)]),
    "rates": (2, lambda: [rates(ENDLESS, DECAY, steps=LENGTHS)]),
    "bounds": (1, lambda: [risk_between_bounds(ENDLESS, DECAY, steps=LENGTHS[:3])]),
    "comparison": (3, twelve),
    "batches": (1, lambda: [steps_to_target(PROBLEM, STEADY, target=0.05, batch_sizes=[1, 64])]),
    "fitted": (2, logs),
    "panels": (2, lambda: [panel_curves("ce", [math.inf], LENGTHS[:3])]),
    "plane": (2, lambda: [measured_plane([2, 3], [1.5, 2])]),
    "experiment": (4, lambda: [kernel_experiment(**rows(), runs=2, network_runs=1, width=8)]),
}


@cache
def inputs(name):
    return PLOTS[name][1]()


def drawn(name, **options):
    return getattr(plots, name)(*inputs(name), **options)


def entries(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def named(axes, start):
    (line,) = (line for line in axes.lines if line.get_label().startswith(start))
    return line


def colours(lines):
    return {to_hex(line.get_color()) for line in lines}


def assert_all_inside(figure):
    figure.draw_without_rendering()
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.01


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_only_on_the_axes_it_is_given(name):
    figure = Figure(figsize=(9, 4))
    other, own = (part.subplots() for part in figure.subfigures(1, 2))
    settings, before = dict(mpl.rcParams), other.get_children()
    picture = drawn(name, ax=own)
    assert (picture.figure, picture.axes) == (figure, (own,))
    assert own.has_data()
    assert entries(own)
    assert figure.axes == [other, own]
    assert other.get_children() == before
    assert not any(part.legends or part.texts for part in (figure, *figure.subfigs))
    assert tuple(figure.get_size_inches()) == (9, 4)
    assert dict(mpl.rcParams) == settings


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_fills_each_panel_and_fits_its_own_figure(name):
    count = PLOTS[name][0]
    given = Figure().subplots(1, count, squeeze=False)
    assert drawn(name, ax=given).axes == tuple(given.flat)
    assert all(axes.has_data() for axes in given.flat)
    picture = drawn(name)
    assert len(picture.axes) == count
    assert_all_inside(picture.figure)


@pytest.mark.parametrize("name", ["curve", "modes", "rates", "bounds", "comparison", "batches"])
def test_two_calls_get_different_colours_and_one_legend(name):
    axes = Figure().subplots()

    def own(label):
        return [line for line in axes.lines if line.get_label().startswith(label)]

    for label in "first", "second":
        drawn(name, ax=axes, label=label)
    assert not colours(own("first")) & colours(own("second"))
    assert {text[:5] for text in entries(axes)} >= {"first", "secon"}


@pytest.mark.parametrize("name", list(PLOTS)[:7])
def test_scales_can_be_chosen(name):
    for x, y in ("linear", "log"), ("log", "linear"):
        (axes,) = drawn(name, ax=Figure().subplots(), xscale=x, yscale=y).axes
        assert (axes.get_xscale(), axes.get_yscale()) == (x, y)


def test_it_adds_to_a_pyplot_figure_and_keeps_the_users_choices():
    plt.switch_backend("agg")
    figure, (axes, current) = plt.subplots(1, 2)
    axes.plot([1, 2], [1, 2], label="$x^2$")
    axes.set(ylim=(0.01, 3), title="mine", xlabel="updates")
    plots.curve(SGD, ax=axes, label="a", xscale="linear")
    plots.curve(MOMENTUM, ax=axes, label="a")
    assert entries(axes) == ["$x^2$", "a", "a (2)"]
    assert axes.get_legend().get_texts()[0].get_parse_math()
    assert (axes.get_ylim(), axes.get_title(), axes.get_xlabel()) == ((0.01, 3), "mine", "updates")
    assert axes.get_xscale() == "linear"
    assert plt.gca() is current
    plt.close(figure)


def test_a_later_curve_comes_into_view():
    (axes,) = plots.curve(SGD, label="SGD").axes
    quiet = risk_curve(PROBLEM, STEADY, batch_size=10**4)
    plots.curve(quiet, ax=axes, label="quiet")
    low, high = axes.get_ylim()
    assert low < quiet.total.min() < SGD.total[1:].max() < high


def test_curve_draws_the_chosen_parts_of_each_result():
    (axes,) = plots.curve({"a": SGD, "b": MOMENTUM}, parts=["bias"], xscale="linear").axes
    assert entries(axes) == ["a", "b"]
    assert axes.get_ylabel() == "bias"
    for line, result in zip(axes.lines, (SGD, MOMENTUM), strict=True):
        np.testing.assert_array_equal(line.get_xydata().T, [result.steps, result.bias])
    assert entries(plots.curve([SGD, MOMENTUM]).axes[0]) == ["run 1", "run 2"]
    assert entries(plots.curve(SGD).axes[0]) == ["total", "bias", "variance"]


def test_a_final_decay_gets_linear_steps_and_enough_points():
    run = schedules.warmup_stable_decay(0.3, 10**4, warmup=100, decay=200)
    (axes,) = plots.curve(risk_curve(PROBLEM, run)).axes
    assert axes.get_xscale() == "linear"
    assert np.count_nonzero(axes.lines[0].get_xdata() > 9800) >= 8
    assert plots.curve(SGD).axes[0].get_xscale() == "log"


def test_test_loss_stands_beside_training_loss_with_its_floor():
    result = risk_curve(Problem.from_data(**rows()), schedules.constant(0.01, 50))
    risks, losses = plots.curve(result).axes
    assert entries(risks) == ["total", "bias", "variance"]
    training = named(losses, "training loss").get_ydata()
    np.testing.assert_allclose(training, result.total + result.loss_floor)
    np.testing.assert_allclose(named(losses, "test loss").get_ydata(), result.test_loss)
    with pytest.raises(SpectralError, match="one Axes cannot compare"):
        plots.curve(result, parts=["total", "test_loss"], ax=Figure().subplots())


def test_a_diverging_run_is_named_and_does_not_flatten_the_others():
    (axes,) = plots.curve({"good": SGD, "bad": risk_curve(PROBLEM, DIVERGING)}).axes
    assert entries(axes) == ["good", "bad (unstable)"]
    assert axes.get_ylim()[1] < 100


def test_a_part_that_is_zero_says_so():
    result = risk_curve(Problem([1], [0], noise_variance=1), STEADY, at=[7])
    (axes,) = plots.curve(result).axes
    assert "bias (zero)" in entries(axes)
    assert named(axes, "total").get_marker() == "o"


def test_users_words_stay_text_and_inside_the_figure():
    title, labels = r"W$\nonsense{$ " * 40, ["_private", r"$\nonsense{$", *map(str, range(28))]
    picture = plots.curve(dict.fromkeys(labels, SGD), title=title, xlabel=r"$\nonsense{$")
    (axes,) = picture.axes
    assert_all_inside(picture.figure)
    assert entries(axes) == labels
    assert axes.get_title().split() == title.split()
    assert len(colours(axes.lines)) == 30
    assert_all_inside(drawn("modes", title=title).figure)


def test_the_sums_over_an_infinite_spectrum_end_at_the_risk():
    each, summed = drawn("modes").axes
    assert named(summed, "total").get_ydata()[-1] == pytest.approx(risk(ENDLESS, DECAY).total)
    # The slowest modes have not moved: λ = i^−3 goes with a bias of i^−2/2.
    eigenvalue, bias = named(each, "bias").get_xydata()[0]
    assert bias == pytest.approx(eigenvalue ** (2 / 3) / 2, rel=1e-2)


def test_labelled_modes_take_their_runs_colour_and_do_not_hide_each_other():
    left, *right = Figure().subplots(1, 3)
    split = risk_by_mode(Problem.power_law(1.5, 2, 2000, noise_variance=0.3), STEADY)
    for label in "AB":
        plots.curve(SGD, ax=left, label=label)
        plots.modes(split, ax=right, label=label)
    left.figure.draw_without_rendering()
    for axes in right:
        lines = {x.get_label(): x for x in axes.lines}
        for label, line in lines.items():
            assert line.get_color() == named(left, label[0]).get_color()
        first, second = lines["A, variance"], lines["B, variance"]
        assert first.get_marker() == second.get_marker() != lines["A, bias"].get_marker()
        assert second.get_fillstyle() == "none"
        assert len(set(first.get_markevery()) - set(second.get_markevery())) >= 5


def test_modes_calls_a_run_unstable_only_if_it_is():
    noted = risk_by_mode(Problem.from_data(**rows()), schedules.constant(0.01, 80), shuffle=True)
    assert noted.notes
    assert entries(plots.modes(noted).axes[0]) == ["bias (model)", "variance (model)"]
    each, _ = plots.modes(risk_by_mode(PROBLEM, DIVERGING)).axes
    assert "bias (unstable)" in entries(each)
    assert list(named(each, "above").get_xdata()) == [1]


@pytest.mark.parametrize("dim", [math.inf, 20])
def test_the_minimax_guide_stays_under_the_curve_and_the_legend_off_the_lines(dim):
    result = rates(Problem.power_law(3, 2, dim, noise_variance=0.3), DECAY, steps=LENGTHS)
    picture = plots.rates(result)
    axes = picture.axes[0]
    steps, guide = named(axes, "minimax").get_xydata().T
    assert (guide < result.curve.total).all()
    np.testing.assert_allclose(np.diff(np.log(guide)) / np.diff(np.log(steps)), -0.5)
    picture.figure.draw_without_rendering()
    box = axes.get_legend().get_window_extent()
    for line in axes.lines:
        assert not line.get_transform().transform_path(line.get_path()).intersects_bbox(box, False)


def test_a_dropped_power_is_not_shown():
    problem = Problem.log_law(3, math.inf, noise_variance=1)
    result = rates(problem, DECAY, steps=[2**k for k in range(30, 51, 2)])
    assert result.exponent == 0
    label = named(plots.rates(result).axes[1], "fit").get_label()
    assert "log T" in label
    assert "T^" not in label


def test_each_compared_run_has_its_own_colour_and_row():
    ranked = inputs("comparison")[1].ranked
    schedule_axes, risks, finals = drawn("comparison").axes
    dots = [line for line in finals.lines if line.get_marker() != "None"]
    assert len(colours(dots)) == len(ranked) == 12
    for row, run in enumerate(ranked):
        assert tuple(dots[row].get_xydata()[0]) == (run.risk.total, row)
        assert risks.lines[row].get_ydata()[-1] == pytest.approx(run.risk.total)
        assert schedule_axes.lines[row].get_ydata()[0] == run.schedule.lr
        assert len(colours([dots[row], risks.lines[row], schedule_axes.lines[row]])) == 1
        assert finals.get_yticklabels()[row].get_text().endswith(f"{run.risk.total:.4g}")


def test_fitted_draws_the_model_over_the_measurements():
    model, curves, _ = inputs("fitted")
    losses, _ = drawn("fitted").axes
    assert entries(losses) == ["flat", "_drop", "longer (predicted)", "95% band of longer"]
    steps, values = losses.lines[0].get_xydata().T
    np.testing.assert_allclose(values, model.predict(curves["flat"][0], steps))
    np.testing.assert_array_equal(losses.lines[1].get_ydata(), curves["flat"][2])


@pytest.mark.parametrize(
    ("ending", "truetype", "type3"),
    [("pdf", rb"/FontFile2", rb"/Subtype\s*/Type3"), ("eps", rb"/FontType 42", rb"/FontType 3")],
)
def test_files_embed_truetype_fonts(ending, truetype, type3, tmp_path):
    picture, ours, plain = drawn("rates"), tmp_path / f"a.{ending}", tmp_path / f"b.{ending}"
    picture.save(ours)
    picture.figure.savefig(plain)
    assert re.search(truetype, ours.read_bytes())
    assert b"Oblique" in ours.read_bytes()  # the italics of mathtext
    assert not re.search(type3, ours.read_bytes())
    assert re.search(type3, plain.read_bytes())  # the user's own setting is as it was


REFUSALS = {
    "nothing to draw": lambda: plots.curve({}),
    "not a Risk": lambda: plots.curve([risk(PROBLEM, STEADY)]),
    "xscale must be one of linear, log": lambda: plots.curve(SGD, xscale="semilog"),
    "a part must be one of": lambda: plots.curve(SGD, parts="error"),
    "data with test rows": lambda: plots.curve(SGD, parts="test_loss"),
    "parts is empty": lambda: plots.curve(SGD, parts=[]),
    "ax must be a matplotlib Axes": lambda: plots.curve(SGD, ax=Figure()),
    "takes 2 Axes": lambda: drawn("modes", ax=Figure().subplots(3)),
    "one figure": lambda: drawn("modes", ax=[Figure().subplots(), Figure().subplots()]),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_is_refused_by_name(cause):
    with pytest.raises(SpectralError, match=cause):
        REFUSALS[cause]()
