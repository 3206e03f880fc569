"""What the page's controls say, as calls of the public API and as a command."""

import math
import re
import shlex
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import spectral

# By their names on the command line: the label, the maker and its fixed keywords.
METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "sgd": ("plain SGD", "HeavyBall", {}),
    "heavy-ball": ("heavy ball", "HeavyBall", {}),
    "torch": ("PyTorch SGD", "TorchSGD", {}),
    "nesterov": ("PyTorch Nesterov", "TorchSGD", {"nesterov": True}),
    "classical-nesterov": ("classical Nesterov", "classical_nesterov", {}),
    "quasi-hyperbolic": ("quasi-hyperbolic", "quasi_hyperbolic", {}),
    "schedule-free": ("schedule-free", "schedule_free", {}),
}
SCHEDULES = tuple(
    dict.fromkeys(shape.__name__.replace("_", "-") for shape in spectral.schedules.SHAPES.values())
)
NOISES = {
    "additive": "additive",
    "gaussian": "gaussian features",
    "rademacher": "rademacher (±√λ)",
}
_MOMENTUM = re.compile(r"(1\s*-\s*)?(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)")
_LEAST_DECIMAL_GAP = 1e-4


class PublicCall(NamedTuple):
    """A call of a public name. It is both run and printed, so the two cannot differ."""

    name: str
    arguments: tuple[object, ...] = ()
    keywords: tuple[tuple[str, object], ...] = ()

    def run(self, owner: object = spectral) -> Any:
        function: Any = reduce(getattr, self.name.split("."), owner)
        return function(*self.arguments, **dict(self.keywords))

    def __str__(self) -> str:
        keywords = (f"{name}={_literal(value)}" for name, value in self.keywords)
        return f"{self.name}({', '.join([*map(_literal, self.arguments), *keywords])})"


@dataclass(frozen=True)
class LawSource:
    a: float = 1.5
    b: float = 2.0
    dim: float = 10000

    def call(self, **noise: object) -> PublicCall:
        return PublicCall("Problem.power_law", (self.a, self.b, self.dim), tuple(noise.items()))

    def words(self) -> list[str]:
        return ["--power-law", number_text(self.a), number_text(self.b), *_flag("dim", self.dim)]

    def __str__(self) -> str:
        return f"a {number_text(self.a)}, b {number_text(self.b)}, dim {number_text(self.dim)}"


@dataclass(frozen=True)
class FileSource:
    path: Path
    name: str
    """What the user calls it. An upload is stored under another name."""
    reading: tuple[tuple[str, object], ...] = ()
    """Keywords of `Problem.from_file`."""

    def call(self, **noise: object) -> PublicCall:
        return PublicCall("Problem.from_file", (self.name,), (*self.reading, *noise.items()))

    def words(self) -> list[str]:
        name = f"./{self.name}" if self.name.startswith("-") else self.name
        return [name, *(word for option in self.reading for word in _flag(*option))]

    def __str__(self) -> str:
        return Path(self.name).name


@dataclass(frozen=True)
class MomentumChoice:
    """β under the keyword "momentum", or 1 − β under "gap"."""

    keyword: str
    value: float

    @classmethod
    def typed(cls, text: str) -> "MomentumChoice":
        """
        >>> [str(MomentumChoice.typed(x)) for x in ("0.9", "1 − 1e-12", "0." + 20 * "9")]
        ['0.9', '1-1e-12', '1-1e-20']
        """
        plain = text.strip().lower().replace("−", "-")
        if len(plain) > 100 or not (parts := _MOMENTUM.fullmatch(plain)):
            raise spectral.SpectralError(
                f"The momentum must be a number such as 0.9 or 1-1e-12, not {text!r:.60}."
            )
        exact, rounded = Decimal(parts[2]), float(parts[2])
        if parts[1]:
            return cls("gap", rounded)
        if Decimal(repr(rounded)) == exact or exact < 0.5:
            return cls("momentum", rounded)
        return cls("gap", float(1 - exact))

    @classmethod
    def with_gap(cls, gap: float) -> "MomentumChoice":
        if gap < _LEAST_DECIMAL_GAP:
            return cls("gap", gap)
        return cls("momentum", float(1 - Decimal(repr(gap))))

    @property
    def gap(self) -> float:
        return self.value if self.keyword == "gap" else 1 - self.value

    def __str__(self) -> str:
        return "1-" * (self.keyword == "gap") + number_text(self.value)


@dataclass(frozen=True)
class PageState:
    source: LawSource | FileSource = LawSource()
    noise_variance: float = 0.3
    noise: str = "additive"
    method: str = "heavy-ball"
    schedule: str = "step-decay"
    lr: float = 0.01
    beta: MomentumChoice = MomentumChoice("momentum", 0.8)
    batch_size: int = 1
    steps: int = 2**20
    features: int | None = None

    @property
    def momentum(self) -> dict[str, float]:
        return {} if self.method == "sgd" else {self.beta.keyword: self.beta.value}

    def calls(self) -> dict[str, PublicCall]:
        """The three arguments of `risk`, by name."""
        _, maker, fixed = METHODS[self.method]
        model = {} if self.noise == "additive" else {"noise": self.noise}
        return {
            "problem": self.source.call(noise_variance=self.noise_variance, **model),
            "schedule": PublicCall(
                f"schedules.{self.schedule.replace('-', '_')}", (self.lr, self.steps)
            ),
            "method": PublicCall(maker, (), tuple((self.momentum | fixed).items())),
        }

    @property
    def featuring(self) -> PublicCall | None:
        """A call on the problem."""
        return None if self.features is None else PublicCall("random_features", (self.features,))

    def python(self) -> str:
        calls = self.calls()
        names = sorted({"risk_curve", *(call.name.partition(".")[0] for call in calls.values())})
        batch = f"batch_size={_literal(self.batch_size)}"
        lines = [
            f"from spectral import {', '.join(names)}",
            "",
            *(f"{name} = {call}" for name, call in calls.items()),
            *[f"problem = problem.{self.featuring}"] * bool(self.featuring),
            f"curve = risk_curve({', '.join(calls)}, {batch})",
            "print(curve.total[-1], curve.bias[-1], curve.variance[-1])",
        ]
        return "\n".join(lines)

    def command(self) -> str:
        values = vars(self) | self.momentum

        def flags(*names: str) -> list[str]:
            return [
                word
                for name in names
                if values[name] is not None
                for word in _flag(name, values[name])
            ]

        lines = (
            ["spectral", "curve", *self.source.words(), *flags("noise_variance", "features")],
            flags("noise", "method", *self.momentum),
            flags("schedule", "lr", "steps", "batch_size"),
        )
        return " \\\n  ".join(map(shlex.join, lines))

    def __str__(self) -> str:
        numbers = {"rate": self.lr, **self.momentum, "batch": self.batch_size, "T": self.steps}
        run = ", ".join(f"{name} {number_text(value)}" for name, value in numbers.items())
        noise = f"σ² {number_text(self.noise_variance)}, {self.noise}"
        if self.features is not None:
            noise += f", {number_text(self.features)} features in the limit"
        return f"{METHODS[self.method][0]}, {self.schedule}, {run} ({self.source}, {noise})"


def number_text(number: float) -> str:
    """With every digit, as the command line reads it.

    >>> [number_text(x) for x in (2.0, 1e-05, 1024, 2**64, 10**6)]
    ['2', '1e-05', '1024', '2^64', '10^6']
    """
    if isinstance(number, int) and number > 10**4:
        for base in (2, 10):
            if base ** (power := round(math.log(number, base))) == number:
                return f"{base}^{power}"
    return repr(number).removesuffix(".0")


def _literal(value: Any) -> str:
    if isinstance(value, str | bool):
        return repr(value)
    return "float('inf')" if value == math.inf else number_text(value).replace("^", "**")


def _flag(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    return [f"--{flag}", value if isinstance(value, str) else number_text(value)]
