"""The calculator against high precision, and under changes that should change nothing."""

import mpmath
import numpy as np
import oracles
import pytest
from cases import assert_parts, assert_promised, initial_risk
from hypothesis import given
from hypothesis import strategies as st

import examples
from spectral import Problem, matrix_product, risk, risk_by_mode, risk_curve, schedules


@given(examples.problems(), examples.stage_lists, examples.heavy_balls)
def test_matches_the_papers_matrices(engine, problem, stages, method):
    result = risk(problem, schedules.piecewise(stages), method, engine=engine)
    assert_parts(result, oracles.paper_risk(problem, stages, method), problem)


@given(examples.problems(), examples.rates, examples.counts, examples.heavy_balls)
def test_step_decay_matches_the_papers_matrices(problem, lr, steps, method):
    problem = Problem(problem.eigenvalues[:1], problem.target[:1], noise_variance=1)
    schedule = schedules.step_decay(min(lr, 1), min(steps, 2**32))
    exact = oracles.paper_risk(problem, oracles.stages_of(schedule), method)
    assert_parts(risk(problem, schedule, method), exact, problem)


@given(examples.problems(-6), examples.short_stage_lists, examples.methods, st.data())
def test_every_method_and_average_matches_plain_steps(engine, problem, stages, method, data):
    staged = schedules.piecewise(stages)
    options = {"batch_size": 3, "average_last": data.draw(st.none() | st.integers(1, staged.steps))}
    exact = oracles.stepped_risk(problem, staged.rates(), method, **options)
    for schedule in staged, schedules.from_rates(staged.rates()):
        assert_parts(risk(problem, schedule, method, engine=engine, **options), exact, problem)


@given(examples.problems(), examples.stage_lists, examples.methods, st.floats(0, 1))
def test_long_averages_match_their_enclosure(problem, stages, method, share):
    schedule = schedules.piecewise(stages)
    last = min(max(1, int(share * schedule.steps)), schedule.steps)
    exact = risk(problem, schedule, method, average_last=last, digits=20)
    assert_parts(risk(problem, schedule, method, average_last=last), exact, problem)


@given(examples.problems(), examples.stage_lists, examples.methods, st.floats(0, 1))
def test_splitting_a_stage_changes_nothing(problem, stages, method, share):
    (rate, count), *rest = stages
    head = min(int(share * count), count)
    split = schedules.piecewise([(rate, head), (rate, count - head), *rest])
    whole = risk(problem, schedules.piecewise(stages), method)
    assert_parts(risk(problem, split, method), whole, problem, 2e-12)


@given(examples.problems(), examples.stage_lists, examples.methods, st.randoms())
def test_reordering_and_repeating_modes_changes_nothing(problem, stages, method, random):
    index = np.repeat(np.arange(len(problem.target)), problem.weights.astype(int)).tolist()
    random.shuffle(index)
    shuffled = Problem(
        problem.eigenvalues[index], problem.target[index], noise_variance=problem.noise_variance
    )
    schedule = schedules.piecewise(stages)
    assert_parts(risk(shuffled, schedule, method), risk(problem, schedule, method), problem, 2e-12)


@given(examples.problems(), examples.stage_lists, examples.methods, st.integers(-300, 300))
def test_scaling_eigenvalues_against_rates_changes_nothing(problem, stages, method, exponent):
    root, schedule = 2.0**exponent, schedules.piecewise(stages)
    scaled = Problem(
        problem.eigenvalues * root**2,
        problem.target / root,
        weights=problem.weights,
        noise_variance=problem.noise_variance,
    )
    result = risk(scaled, schedule.scaled(root**-2), method)
    assert_parts(result, risk(problem, schedule, method), problem, 2e-12)


@given(examples.problems(-6), examples.short_stage_lists, examples.methods, st.data())
def test_a_curve_is_the_risk_of_each_shorter_run(engine, problem, stages, method, data):
    schedule = schedules.piecewise(stages)
    last = data.draw(st.integers(1, schedule.steps))
    at = data.draw(st.lists(st.integers(1, schedule.steps), min_size=1, max_size=3))
    curve = risk_curve(problem, schedule, method, at=[*at, 0], average_last=last, engine=engine)
    assert curve.steps.tolist() == [*at, 0]
    assert curve.total[-1] == pytest.approx(initial_risk(problem), rel=1e-14)
    for index, step in enumerate(at):
        averaged = max(step - schedule.steps + last, 1)
        exact = oracles.stepped_risk(problem, schedule.rates()[:step], method, 1, averaged)
        assert_promised(curve.bias[index], exact[0], initial_risk(problem))
        assert_promised(curve.variance[index], exact[1], initial_risk(problem))


@given(examples.problems(), examples.stage_lists, examples.heavy_balls)
def test_the_split_by_mode_is_each_modes_own_risk(problem, stages, method):
    split = risk_by_mode(problem, schedules.piecewise(stages), method)
    columns = zip(problem.eigenvalues, problem.target, problem.weights, strict=True)
    singles = (
        Problem([x], [t], weights=[w], noise_variance=problem.noise_variance) for x, t, w in columns
    )
    exact = np.array([oracles.paper_risk(single, stages, method) for single in singles], float)
    for values, expected in zip((split.bias, split.variance), exact.T, strict=True):
        slack = 1e-12 * np.mean(np.nan_to_num(expected, posinf=0) / 4) * 4 + 1e-40 * initial_risk(
            problem
        )
        np.testing.assert_allclose(values, expected, rtol=1e-12, atol=slack + 1e-300)


@given(examples.powers_of_ten(-30, 0), examples.stage_lists, examples.heavy_balls, examples.counts)
def test_products_over_a_range_match_the_papers_matrices(engine, eigenvalue, stages, method, cut):
    stages = [(min(rate, 1), count) for rate, count in stages[:2]]
    padded = schedules.piecewise([(stages[0][0], cut + stages[0][1]), *stages[1:], (0.5, 7)])
    (product,) = matrix_product([eigenvalue], padded, method, cut, padded.steps - 7, engine=engine)
    with mpmath.workprec(oracles.BITS):
        exact = oracles.paper_product(mpmath.mpf(eigenvalue), stages, oracles.exact(method.beta))[0]
    expected = exact.astype(float)
    np.testing.assert_allclose(product, expected, rtol=0, atol=1e-12 * abs(expected).max() + 1e-190)
