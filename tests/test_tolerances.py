"""Risks can be tiny, so no comparison in the tests has an absolute tolerance that it hides."""

import ast
from pathlib import Path

import pytest

HIDING = {"allclose", "isclose", "assert_almost_equal", "assert_array_almost_equal"}


def test_zero_does_not_pass_for_a_tiny_value():
    assert pytest.approx(4e-19) != 0
    assert pytest.approx([4e-19], rel=1e-12) != [0]
    assert pytest.approx(4e-19) == 4.000001e-19
    assert pytest.approx(4e-19, abs=1e-18) == 0


def test_numpy_comparisons_state_their_absolute_tolerance():
    hidden = [
        f"{path.name}:{call.lineno}"
        for path in Path(__file__).parent.rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call)
        and (name := ast.unparse(call.func)).split(".")[-1] in HIDING
        and name != "math.isclose"
        and "atol" not in {keyword.arg for keyword in call.keywords}
    ]
    assert not hidden
