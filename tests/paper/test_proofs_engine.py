"""Any one wrong sign in the engine's algebra must fail the engine's proof."""

import ast
import copy
import inspect

import pytest

from spectral import TorchSGD
from spectral.engine.stages import algebra
from spectral.model import optimisers
from spectral.paper.claims import Verdict, verify

OPPOSITE = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.USub: ast.UAdd}


def signs(function):
    return [node for node in ast.walk(function) if type(getattr(node, "op", None)) in OPPOSITE]


FUNCTIONS = {
    node.name: node
    for node in ast.parse(inspect.getsource(algebra)).body
    if isinstance(node, ast.FunctionDef) and signs(node)
}


def with_wrong_sign(name, index):
    function = copy.deepcopy(FUNCTIONS[name])
    node = signs(function)[index]
    node.op = OPPOSITE[type(node.op)]()
    made = {}
    exec(compile(ast.Module([function], []), "<mutant>", "exec"), vars(algebra), made)
    return made[name]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_wrong_sign_is_caught(name, monkeypatch):
    for index in range(len(signs(FUNCTIONS[name]))):
        monkeypatch.setattr(algebra, name, with_wrong_sign(name, index))
        assert not verify("engine").as_expected, f"sign {index} of {name} went unnoticed"


def test_a_wrong_rule_for_heavy_ball_is_caught(monkeypatch):
    monkeypatch.setattr(optimisers, "SGD", TorchSGD())
    assert "the paper's M" in verify("engine")[0].summary


def test_the_true_algebra_is_proved():
    assert verify("engine")[0].verdict is Verdict.PROVED
