"""The records that the calculator returns."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from spectral.arrays import Floats
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.model.epochs import MODEL
from spectral.work import Work

Kind = Literal["exact", "limit", "model"]
Value = TypeVar("Value", float, Floats)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Split(Tabular, Generic[Value]):
    """Expected excess risk as bias, the risk of the mean iterate, plus variance.

    With a random start, each is a mean over the starts: the variance is that of the noise alone.
    """

    bias: Value
    variance: Value
    error: Value
    noise: str
    stable: bool
    kind: Kind
    exact_for: str
    work: Work
    notes: tuple[str, ...] = ()
    loss_floor: float | None = None
    test_loss: Value | None = None

    @property
    def total(self) -> Value:
        """The risk: bias plus variance."""
        with np.errstate(over="ignore"):
            return self.bias + self.variance

    @property
    def loss(self) -> Value | None:
        """The expected loss, `loss_floor` plus `total`, or None if the problem has no floor."""
        return None if self.loss_floor is None else self.total + self.loss_floor

    @property
    def shuffled(self) -> bool:
        """Whether the values are from the model of shuffled epochs."""
        return self.exact_for == MODEL

    def values(self) -> dict[str, Value]:
        """The numbers of this result.

        Returns:
            `bias`, `variance`, `total`, `error` and any `loss` and `test_loss`, by name.
        """
        names = ("bias", "variance", "total", "error", "loss", "test_loss")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@documented
@dataclass(frozen=True, repr=False, kw_only=True)
class Risk(_Split[float]):
    """The expected excess loss at the end of a run, as bias plus variance."""

    def columns(self) -> dict[str, Any]:
        row = self.values() | {"noise": self.noise}
        return {name: [value] for name, value in row.items()} | kind_column(self.kind)

    def __repr__(self) -> str:
        parts = ", ".join(
            f"{name}={value:.12g}" for name, value in self.values().items() if name != "error"
        )
        kind = "" if self.kind == "exact" else f", kind={self.kind!r}"
        facts = f"error={self.error:.1e}, noise={self.noise!r}{kind}"
        return "\n".join([f"Risk({parts}, {facts})", *self.notes])


@documented
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RiskCurve(_Split[Floats]):
    """The same values as in a `Risk`, as arrays with an entry for each of `steps`.

    Attributes:
        steps: The numbers of steps, as int64, or as Python integers if one passes that range.
    """

    steps: NDArray[Any]

    def columns(self) -> dict[str, Any]:
        return {"steps": self.steps, **self.values(), **kind_column(self.kind, len(self.steps))}


@documented
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModeRisks(Tabular):
    """Each mode's share of the final risk, weights included, in the problem's order.

    A mode is one eigenvector of the Hessian. Where modes are too many to list, an entry is a band:
    all the modes from its `eigenvalues` down to its `lowest`. Either way the entries add up to
    the risk.

    Attributes:
        eigenvalues: Each mode's eigenvalue, or the largest in each band.
        bias: Each entry's share of the bias.
        variance: Each entry's share of the variance.
        lowest: The smallest eigenvalue in each band, or None if there are no bands.
        counts: How many modes each band holds, or None if there are no bands. In infinite
            dimension the last band has all the rest: its count is inf, and its `lowest` is 0.
    """

    eigenvalues: Floats
    bias: Floats
    variance: Floats
    kind: Kind
    work: Work
    lowest: Floats | None = None
    counts: Floats | None = None
    stable: bool = True
    notes: tuple[str, ...] = ()

    @property
    def total(self) -> Floats:
        """Each entry's bias plus its variance."""
        with np.errstate(over="ignore"):
            return self.bias + self.variance

    def columns(self) -> dict[str, Any]:
        """The table in plain Python.

        Returns:
            Arrays of equal length, by the column's name.
        """
        bands = {} if self.counts is None else {"down_to": self.lowest, "modes": self.counts}
        parts = {"bias": self.bias, "variance": self.variance, "total": self.total}
        kind = kind_column(self.kind, len(self.bias))
        return {"eigenvalue": self.eigenvalues, **bands, **parts, **kind}


def kind_column(kind: Kind, rows: int = 1) -> dict[str, list[Kind]]:
    """Tables say their kind unless it is exact."""
    return {} if kind == "exact" else {"kind": [kind] * rows}


def step_array(steps: list[int]) -> NDArray[Any]:
    return np.array(steps, dtype=np.int64 if max(steps) < 2**63 else object)
