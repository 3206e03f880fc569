"""Settings as calls of the public API, which are both run and printed, and as a command."""

import math
import shlex
from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import spectral
from spectral.explorer.numbers import is_near_one, written
from spectral.explorer.settings import READING, Settings, Value

_MAKERS = {
    "sgd": "HeavyBall",
    "heavy-ball": "HeavyBall",
    "torch": "TorchSGD",
    "nesterov": "TorchSGD",
}
"""Any other method is made by the function of its own name."""


class PublicCall(NamedTuple):
    name: str
    arguments: tuple[Value, ...]
    keywords: tuple[tuple[str, Value], ...] = ()

    def run(self, owner: object = spectral) -> Any:
        function: Any = reduce(getattr, self.name.split("."), owner)
        return function(*self.arguments, **dict(self.keywords))

    def __str__(self) -> str:
        listed = [*map(_literal, self.arguments), *_spelled(dict(self.keywords))]
        return f"{self.name}({', '.join(listed)})"


def problem(settings: Settings) -> PublicCall:
    noise = {x: y for x, y in settings.given("noise_variance", "noise").items() if y != "additive"}
    if settings.path:
        return _call("Problem.from_file", settings.values["name"], **_reading(settings), **noise)
    return _call("Problem.power_law", *settings.given("a", "b", "dim").values(), **noise)


def features(settings: Settings) -> PublicCall | None:
    """A call on the problem."""
    count = settings.values.get("features")
    return None if count is None else _call("random_features", count)


def schedule(settings: Settings) -> PublicCall:
    shape, *arguments = settings.given("schedule", "lr", "steps").values()
    return _call(f"schedules.{shape}", *arguments, **settings.given("warmup"))


def method(settings: Settings) -> PublicCall:
    name = str(settings.values["method"])
    fixed = {"nesterov": True} if name == "nesterov" else {}
    return _call(_MAKERS.get(name, name), **_momentum(settings), **fixed)


def options(settings: Settings) -> dict[str, Any]:
    return settings.given("batch_size", "ema")


def momentum_name(settings: Settings) -> str:
    return "beta1" if settings.values["method"] == "adamw" else "momentum"


def python(settings: Settings) -> str:
    calls = {make.__name__: make(settings) for make in (problem, schedule, method)}
    names = sorted({"risk_curve", *(call.name.partition(".")[0] for call in calls.values())})
    lines = [f"{name} = {call}" for name, call in calls.items()]
    printed = "curve.total[-1], curve.bias[-1], curve.variance[-1]"
    if featuring := features(settings):
        lines.insert(1, f"problem = problem.{featuring}")
        printed += ", curve.loss[-1]"
    curve = f"curve = risk_curve({', '.join([*calls, *_spelled(options(settings))])})"
    imports = f"from spectral import {', '.join(names)}\n"
    return "\n".join([imports, *lines, curve, f"print({printed})"])


def command(settings: Settings) -> str:
    if settings.path:
        name = str(settings.values["name"])
        source = [f"./{name}" if name.startswith("-") else name, *_flags(_reading(settings))]
    else:
        exponents = map(_word, settings.given("a", "b").values())
        source = ["--power-law", *exponents, *_flags(settings.given("dim"))]
    momentum = _momentum(settings)
    if "beta1" in momentum:
        momentum = {"set": f"beta1={_word(momentum['beta1'])}"}
    lines = (
        ["spectral", "curve", *source, *_flags(settings.given("noise_variance", "features"))],
        _flags(settings.given("noise", "method") | momentum | options(settings)),
        _flags(settings.given("schedule", "lr", "steps", "warmup")),
    )
    return " \\\n  ".join(map(shlex.join, lines))


def _call(name: str, /, *arguments: Value, **keywords: Value) -> PublicCall:
    return PublicCall(name.replace("-", "_"), arguments, tuple(keywords.items()))


def _reading(settings: Settings) -> dict[str, Value]:
    given = {name.removeprefix("file_"): x for name, x in settings.given(*READING).items()}
    return given | {"header": given["header"] == "yes"} if "header" in given else given


def _momentum(settings: Settings) -> dict[str, Value]:
    beta, name = settings.values.get("momentum"), momentum_name(settings)
    if not isinstance(beta, Fraction):
        return {}
    by_gap = name == "momentum" and is_near_one(beta)
    return {"gap": float(1 - beta)} if by_gap else {name: float(beta)}


def _spelled(keywords: Mapping[str, Value]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in keywords.items()]


def _literal(value: Value) -> str:
    if isinstance(value, str):
        return repr(value)
    return "float('inf')" if value == math.inf else written(value).replace("^", "**")


def _flags(values: Mapping[str, Value]) -> list[str]:
    words = []
    for name, value in values.items():
        flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
        words += [flag] if isinstance(value, bool) else [flag, _word(value)]
    return words


def _word(value: Value) -> str:
    return value if isinstance(value, str) else written(value)
