"""The records that the calculator returns."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from spectral.arrays import Floats
from spectral.display import Tabular
from spectral.model.epochs import MODEL
from spectral.model.noise import NOISE_MODELS

Value = TypeVar("Value", float, Floats)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Split(Tabular, Generic[Value]):
    """Expected excess risk as bias, the risk of the mean iterate, plus variance.

    With a random start, each is a mean over the starts: the variance is that of the noise alone.
    """

    bias: Value
    variance: Value
    error: Value
    """An estimate of the total's absolute error."""
    noise: str
    stable: bool
    """Whether every step of the run, if held, would keep the risk bounded."""
    notes: tuple[str, ...] = ()
    shuffled: bool = False
    """Whether the variance is from the model of shuffled epochs."""
    loss_floor: float | None = None
    test_loss: Value | None = None

    @property
    def total(self) -> Value:
        with np.errstate(over="ignore"):
            return self.bias + self.variance

    @property
    def loss(self) -> Value | None:
        """For data, the expected training loss: the floor plus the total."""
        return None if self.loss_floor is None else self.total + self.loss_floor

    @property
    def exact_for(self) -> str:
        """The noise under which these values are exact."""
        return MODEL if self.shuffled else NOISE_MODELS[self.noise]

    def values(self) -> dict[str, Value]:
        names = ("bias", "variance", "total", "error", "loss", "test_loss")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@dataclass(frozen=True, repr=False, kw_only=True)
class Risk(_Split[float]):
    def columns(self) -> dict[str, Any]:
        return {name: [value] for name, value in (self.values() | {"noise": self.noise}).items()}

    def __repr__(self) -> str:
        parts = ", ".join(
            f"{name}={value:.12g}" for name, value in self.values().items() if name != "error"
        )
        return "\n".join(
            [f"Risk({parts}, error={self.error:.1e}, noise={self.noise!r})", *self.notes]
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RiskCurve(_Split[Floats]):
    steps: NDArray[Any]
    """int64, or Python integers where a step passes that range."""

    def columns(self) -> dict[str, Any]:
        return {"steps": self.steps, **self.values()}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModeRisks(Tabular):
    """Each mode's share of the final risk, weights included, in the problem's order."""

    eigenvalues: Floats
    bias: Floats
    variance: Floats
    stable: bool = True
    notes: tuple[str, ...] = ()

    @property
    def total(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.bias + self.variance

    def columns(self) -> dict[str, Any]:
        parts = {"bias": self.bias, "variance": self.variance, "total": self.total}
        return {"eigenvalue": self.eigenvalues, **parts}


def step_array(steps: list[int]) -> NDArray[Any]:
    return np.array(steps, dtype=np.int64 if max(steps) < 2**63 else object)
