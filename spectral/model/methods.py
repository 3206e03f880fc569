"""Update rules. A method only says which coefficients a step size turns into."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple, Self

from spectral import checks
from spectral.errors import SpectralError


class Coefficients(NamedTuple):
    """One step x' = x − a·g − e·v, v' = β·v + c·g, and d = a(1 − β) + e·c without cancellation."""

    a: Any
    e: Any
    c: Any
    d: Any


def heavy_ball_step(rate: Any, beta: Any) -> Coefficients:
    return Coefficients(rate, beta, rate, rate)


def torch_step(rate: Any, beta: Any, c: Any) -> Coefficients:
    return Coefficients(rate * c, rate * beta, c, rate * c)


def nesterov_step(rate: Any, beta: Any) -> Coefficients:
    return Coefficients(rate * (1 + beta), rate * beta * beta, 1, rate)


@dataclass(frozen=True, init=False, repr=False)
class Method(ABC):
    """An update rule with momentum β. It holds β exactly, whether given as β or as 1 − β."""

    beta: Fraction = field(init=False)

    def __init__(self, momentum: float, gap: float | None) -> None:
        if gap is None:
            beta = Fraction(checks.real("momentum", momentum))
        elif momentum:
            raise SpectralError("Give momentum or gap (1 − momentum), not both.")
        else:
            beta = 1 - Fraction(checks.real("gap", gap))
        if not -1 < beta <= 1:
            raise SpectralError(
                f"momentum must be above −1 and at most 1 (a gap from 0 to under 2), but it is "
                f"{float(beta)!r}. Outside that range no rate is stable."
            )
        object.__setattr__(self, "beta", beta)

    @property
    def momentum(self) -> float:
        return float(self.beta)

    @property
    def gap(self) -> float:
        """1 − momentum."""
        return float(1 - self.beta)

    @property
    def stability_edge(self) -> float:
        """Without noise, a mode is stable while rate·eigenvalue is below this."""
        a, _, _, d = self.coefficients(Fraction(1))
        # The step's characteristic polynomial at −1 is 2(1 + β) − (2a − d)·rate·eigenvalue.
        return float(2 * (1 + self.beta) / (2 * a - d)) if a else float("inf")

    @property
    @abstractmethod
    def name(self) -> str:
        """One of METHOD_NAMES."""

    @abstractmethod
    def coefficients(self, rate: Fraction, first: bool = False) -> Coefficients:
        """The step at this rate, exactly. Each coefficient is affine in the rate."""

    @abstractmethod
    def with_gap(self, gap: float) -> Self:
        """The same method with momentum 1 − gap."""

    def _momentum_text(self) -> str:
        if self.beta == self.momentum and not 0 < self.gap < 1e-4:
            return f"momentum={self.momentum!r}"
        return f"gap={self.gap!r}"


@dataclass(frozen=True, init=False, repr=False)
class HeavyBall(Method):
    """The paper's Algorithm 1: u ← β·u + η·g, then w ← w − u. With β = 0 it is plain SGD.

    `gap` is 1 − β, for a momentum too near 1 for a float.

    >>> HeavyBall(gap=1e-20)
    HeavyBall(gap=1e-20)
    """

    def __init__(self, momentum: float = 0.0, *, gap: float | None = None) -> None:
        super().__init__(momentum, gap)

    @property
    def name(self) -> str:
        return "heavy-ball" if self.beta else "sgd"

    def coefficients(self, rate: Fraction, first: bool = False) -> Coefficients:
        return heavy_ball_step(rate, self.beta)

    def with_gap(self, gap: float) -> Self:
        return type(self)(gap=gap)

    def __repr__(self) -> str:
        return f"HeavyBall({self._momentum_text()})"


@dataclass(frozen=True, init=False, repr=False)
class TorchSGD(Method):
    """`torch.optim.SGD`: v ← β·v + (1 − dampening)·g, then w ← w − η·v.

    With `nesterov` the update is w ← w − η·(g + β·v). As in PyTorch, dampening does not act on
    the first step or without momentum.

    >>> TorchSGD(0.9, nesterov=True)
    TorchSGD(momentum=0.9, nesterov=True)
    """

    dampening: float
    nesterov: bool

    def __init__(
        self,
        momentum: float = 0.0,
        dampening: float = 0.0,
        nesterov: bool = False,
        *,
        gap: float | None = None,
    ) -> None:
        super().__init__(momentum, gap)
        checks.real("PyTorch's momentum", self.momentum, low=0)
        object.__setattr__(self, "dampening", checks.real("dampening", dampening, 0, 1))
        if nesterov not in (True, False):
            raise SpectralError(f"nesterov must be True or False, not {nesterov!r}.")
        if nesterov and (not self.beta or self.dampening):
            raise SpectralError(
                "As in PyTorch, nesterov needs a positive momentum and no dampening."
            )
        object.__setattr__(self, "nesterov", bool(nesterov))

    @property
    def name(self) -> str:
        return "nesterov" if self.nesterov else "torch"

    def coefficients(self, rate: Fraction, first: bool = False) -> Coefficients:
        if self.nesterov:
            return nesterov_step(rate, self.beta)
        share = 1 if first or not self.beta else 1 - Fraction(self.dampening)
        return torch_step(rate, self.beta, share)

    def with_gap(self, gap: float) -> Self:
        return type(self)(gap=gap, dampening=self.dampening, nesterov=self.nesterov and gap != 1)

    def __repr__(self) -> str:
        dampening = f", dampening={self.dampening!r}" if self.dampening else ""
        nesterov = ", nesterov=True" if self.nesterov else ""
        return f"TorchSGD({self._momentum_text()}{dampening}{nesterov})"


SGD = HeavyBall()
METHOD_NAMES = ("sgd", "heavy-ball", "torch", "nesterov")


def method_named(
    name: str, momentum: float = 0.0, *, gap: float | None = None, dampening: float = 0.0
) -> Method:
    """A method by the name that the command line and sweeps use."""
    name = checks.named("method", name, METHOD_NAMES)
    if name in ("torch", "nesterov"):
        return TorchSGD(momentum, dampening, name == "nesterov", gap=gap)
    if name == "sgd" and (momentum or gap is not None):
        raise SpectralError("sgd has no momentum: choose the method heavy-ball, torch or nesterov.")
    if dampening:
        raise SpectralError("dampening belongs to PyTorch's momentum: choose the method torch.")
    return HeavyBall(momentum, gap=gap)
