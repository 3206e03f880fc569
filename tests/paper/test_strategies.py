import pytest
from hypothesis import Phase, find, given, settings

from spectral import Problem, SpectralError, strategies
from spectral.paper.hypotheses import check_theorem1, log_factor

seeded = settings(derandomize=True, deadline=None, database=None)
unshrunk = settings(seeded, phases=[Phase.generate], max_examples=1000)
shrunk = settings(seeded, phases=[Phase.generate, Phase.shrink])


def least_q(mode):
    return log_factor(mode.steps) / mode.steps


EDGES = {
    "no momentum": lambda mode: mode.method.momentum == 0,
    "most momentum": lambda mode: (
        mode.q == pytest.approx(least_q(mode), rel=1e-14) and mode.q < 0.1
    ),
    "critical damping": lambda mode: mode.x == mode.q**2 < 0.1,
    "largest rate": lambda mode: mode.x == 1,
    "tiny rate": lambda mode: mode.x < 1e-50,
    "end of the head": lambda mode: mode.x == mode.q / mode.steps,
    "fewest steps": lambda mode: mode.steps == 41_821,
    "most steps": lambda mode: mode.steps == 2**64,
}


@pytest.mark.parametrize("edge", EDGES)
def test_modes_reach_the_edge(edge):
    assert EDGES[edge](find(strategies.modes(), EDGES[edge], settings=unshrunk))


@seeded
@given(strategies.runs())
def test_runs_meet_the_hypotheses_of_theorem_1(run):
    assert check_theorem1(*run) is None


@seeded
@given(strategies.modes("real"), strategies.modes("complex"), strategies.modes("slow"))
def test_regimes_hold_without_filtering(real, underdamped, slow):
    assert 0 < real.x <= real.q**2
    assert underdamped.q**2 < underdamped.x <= 1
    assert 0 < slow.x < least_q(slow) * slow.q / 2


@seeded
@given(strategies.momenta(2**20))
def test_momenta_stay_under_the_limit(method):
    assert 0 <= method.momentum <= (1 - log_factor(2**20) / 2**20) ** 2 + 1e-15


OUTSIDE = {
    "few steps": lambda mode: mode.steps < 16,
    "too much momentum": lambda mode: mode.steps > 10**5 and mode.q < least_q(mode) / 2,
    "too high a rate": lambda mode: mode.x > 3,
}


@pytest.mark.parametrize("breach", OUTSIDE)
def test_modes_leave_the_hypotheses_on_request(breach):
    mode = find(strategies.modes(outside=True), OUTSIDE[breach], settings=unshrunk)
    with pytest.raises(SpectralError, match="Theorem 1 needs"):
        check_theorem1(Problem([1], [1], noise_variance=1), mode.schedule, mode.method)


@seeded
@given(strategies.runs(most_steps=100, outside=True), strategies.modes("complex", outside=True))
def test_runs_outside_are_still_stable_and_regimes_hold(run, underdamped):
    assert 0 < run.schedule.lr < 2 * (1 + run.method.momentum)
    assert run.schedule.steps <= 100
    assert underdamped.q**2 < underdamped.x < (2 - underdamped.q) ** 2


def test_examples_shrink_to_the_simplest_run():
    mode = find(strategies.modes(), lambda _: True, settings=shrunk)
    assert (mode.steps, mode.method.momentum, mode.x) == (41_821, 0, 1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: strategies.modes("damped"), "any, real, complex, slow"),
        (lambda: strategies.modes(most_steps=1000), "at least 41821"),
        (lambda: strategies.momenta(1000), "41,821"),
        (lambda: strategies.problems(0), "most_modes"),
    ],
)
def test_bad_arguments_are_refused(make, words):
    with pytest.raises(SpectralError, match=words):
        make()


def test_a_counterexample_prints_its_numbers():
    @shrunk
    @given(strategies.runs())
    def conjecture(run):
        assert len(run.problem.eigenvalues) == 1

    with pytest.raises(AssertionError) as failure:
        conjecture()
    assert "Problem((1.0, 1.0), (1.0, 1.0), noise_variance=1.0)" in failure.value.__notes__[0]
