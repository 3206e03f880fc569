"""Values from 700-bit matrix products, full covariance matrices, PyTorch and other calculators."""

import pytest
from cases import assert_promised, load, method_of, problem_of, schedule_of

from spectral import risk, schedules

FILES = (
    "additive",
    "ill_conditioned",
    "other_calculators",
    "infinite",
    "training",
    "pytorch",
    "methods",
    "long_runs",
)
CASES = [pytest.param(case, id=f"{name}: {case['name']}") for name in FILES for case in load(name)]


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("case", CASES)
def test_reference_case(case, engine):
    problem = problem_of(case)
    options = {name: case[name] for name in ("batch_size", "average_last", "ema") if name in case}
    result = risk(problem, schedule_of(case), method_of(case), engine=engine, **options)
    initial = risk(problem, schedules.constant(0, 0), engine=engine).total
    for part in {"bias", "variance", "total"} & set(case):
        assert_promised(getattr(result, part), case[part], initial, case["tolerance"])
    assert result.error <= case["tolerance"] * result.total
