"""The worst-case search: what it measures, where it looks, and that it can find a violation."""

import numpy as np
import pytest

from spectral import schedules
from spectral.paper.claims import Verdict, claim
from spectral.paper.claims.notation import momentum_entries
from spectral.paper.claims.probes import probe
from spectral.paper.claims.search import search


@pytest.mark.parametrize(("q", "x"), [(1.0, 1.0), (0.5, 0.25), (0.1, 0.3), (0.05, 1e-4)])
def test_probes_agree_with_multiplying_step_by_step(q, x):
    steps = 101
    after, variance, operator, frobenius = np.eye(2), 0.0, 0.0, 0.0
    for rate in schedules.step_decay(x, steps).rates()[::-1]:
        variance += (rate * after[0, 0]) ** 2
        operator += (rate * np.linalg.norm(after, 2)) ** 2
        frobenius += (rate * np.linalg.norm(after)) ** 2
        after = after @ momentum_entries((1 - q) ** 2, rate)
    found = probe(steps, np.array([q]), np.array([x]))
    assert found.bias[0] == pytest.approx(after[0].sum() ** 2, rel=1e-10)
    assert found.variance[0] == pytest.approx(variance, rel=1e-10)
    assert found.norms_at_most[0] == pytest.approx(frobenius, rel=1e-10)
    assert variance <= found.norms_at_least[0] <= operator * (1 + 1e-10)  # equal when β = 0


def searched(ratio):
    @claim("conjecture", Verdict.TESTED, "The ratio is at most 1.")
    def conjecture(evidence):
        return evidence.tested(search(evidence, "the ratio", ratio).where)

    return conjecture.run()


def peak(height):
    """Highest at T = 2^17, q = ½ and x = 0.003, which is between the points of the grid."""

    def ratio(modes):
        distance = np.log(modes.x / 0.003) ** 2 + np.log(modes.q / 0.5) ** 2
        return height / (1 + distance + abs(np.log2(float(modes.steps)) - 17))

    return ratio


def test_the_search_climbs_to_a_planted_peak():
    result = searched(peak(0.999))
    assert result.verdict is Verdict.TESTED
    assert result.summary.startswith("T = 2^17, β = 0.2")
    assert "0.999 of the bound" in result.evidence[0].text


@pytest.mark.parametrize("height", [1.001, np.nan])
def test_a_violation_or_a_breakdown_fails_the_check(height):
    assert not searched(peak(height)).as_expected
