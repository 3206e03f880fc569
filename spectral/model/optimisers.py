"""Heavy ball, and the SGD of PyTorch and of optax, each written as any user's method would be."""

from fractions import Fraction
from typing import Any

from spectral import checks
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.formulas.profiles import Profile, held, joined
from spectral.model.methods import Method, Parameter, UpdateRule, update_rule


@update_rule(start=lambda w: (w, 0))
def _heavy_ball(state: Any, gradient: Any, lr: Any, momentum: Any = 0) -> Any:
    w, u = state
    u = momentum * u + lr * gradient(w)
    return w - u, u


@update_rule(start=lambda w: (w, 0))
def _torch(
    state: Any,
    gradient: Any,
    lr: Any,
    momentum: Any = 0,
    dampening: Any = 0,
    nesterov: bool = False,
    weight_decay: Any = 0,
    _idle: Any = 0,
    _filling: Any = 0,
) -> Any:
    """`_idle` is 1 on steps without momentum, and `_filling` on the step that fills the buffer."""
    w, v = state
    g = gradient(w) + weight_decay * w
    v = (momentum + _idle) * v + (1 - _idle) * (1 - dampening * (1 - _filling)) * g
    plain = _idle * g + (1 - _idle) * v
    ahead = int(nesterov) if isinstance(nesterov, bool) else nesterov
    return w - lr * (ahead * (g + momentum * v) + (1 - ahead) * plain), v


@documented
@update_rule(start=lambda w: (w, 0))
def optax_sgd(
    state: Any,
    gradient: Any,
    lr: Any,
    momentum: Any = 0,
    nesterov: bool = False,
    weight_decay: Any = 0,
) -> Any:
    """The update of `optax.sgd`, with `optax.add_decayed_weights` in front of it.

    With the rate η and the gradient g: v ← β·v + g, then w ← w − η·v. A step whose momentum is 0
    sets v to g, where `TorchSGD` leaves v alone. Otherwise the two agree.

    Args:
        nesterov: Take the step w ← w − η·(g + β·v).

    Returns:
        The `Method`.
    """
    return _torch.update(state, gradient, lr, momentum, 0, nesterov, weight_decay)


class _WithMomentum(Method):
    def __init__(self, rule: UpdateRule, momentum: Parameter, gap: Parameter, **more: Any) -> None:
        if gap is not None:
            more["gap"] = gap
        if gap is None or callable(momentum) or momentum:
            more["momentum"] = momentum
        super().__init__(rule, rule.bound(**more))
        self._check()

    def _check(self) -> None:
        if self.beta is None or isinstance(self.beta, bool):
            checks.real("momentum", self.beta)
        if isinstance(self.beta, Fraction) and not -1 < self.beta <= 1:
            raise SpectralError(
                f"momentum must be above −1 and at most 1 (a gap from 0 to under 2), but it is "
                f"{self.momentum!r}. Outside that range no rate is stable."
            )


class HeavyBall(_WithMomentum):
    """SGD with heavy-ball momentum β, the paper's Algorithm 1. With β = 0 it is plain SGD.

    With the rate η and the gradient g: u ← β·u + η·g, then w ← w − u.

    Args:
        momentum: β, above −1 and at most 1: a number, a function of the step t, a schedule, or an
            array with a value for each step.
        gap: 1 − β, in place of a momentum too near 1 for a float. It may vary in the same ways.

    >>> HeavyBall(gap=1e-20)
    HeavyBall(gap=1e-20)
    """

    def __init__(self, momentum: Parameter = 0.0, *, gap: Parameter = None) -> None:
        super().__init__(_heavy_ball, momentum, gap)

    @property
    def name(self) -> str:
        return "heavy-ball" if self.beta else "sgd"

    def __repr__(self) -> str:
        return f"HeavyBall({self._parameters_text()})"


class TorchSGD(_WithMomentum):
    """The update of `torch.optim.SGD`. Each number may also be a function of the step t.

    With the rate η and the gradient g: v ← β·v + (1 − dampening)·g, then w ← w − η·v.

    As in torch, a step whose momentum is exactly 0 goes along g and leaves v alone. A smooth
    formula that only touches 0 in the middle of more than 4,096 steps may be missed: give an array.

    Args:
        momentum: β, from 0 to 1. By default 0.
        dampening: From 0 to 1. As in torch, it does not act on the first step or without momentum.
        nesterov: Take the step w ← w − η·(g + β·v). It needs a momentum and no dampening.
            With a momentum of 0, which tuning may find, it is plain SGD.
        weight_decay: The multiple of w that is added to g. The risk stays that of the loss without
            this penalty.
        gap: 1 − β, in place of a momentum too near 1 for a float.

    >>> TorchSGD(0.9, nesterov=True)
    TorchSGD(momentum=0.9, nesterov=True)
    """

    _starts_without_buffer = True

    def __init__(
        self,
        momentum: Parameter = None,
        dampening: Parameter = 0.0,
        nesterov: bool = False,
        weight_decay: Parameter = 0.0,
        *,
        gap: Parameter = None,
    ) -> None:
        if nesterov not in (True, False):
            raise SpectralError(f"nesterov must be True or False, not {nesterov!r}.")
        more = {"dampening": dampening, "nesterov": bool(nesterov), "weight_decay": weight_decay}
        if nesterov and momentum is None and gap is None:
            raise SpectralError(_NESTEROV_NEEDS)
        super().__init__(_torch, 0.0 if momentum is None else momentum, gap, **more)

    def _check(self) -> None:
        super()._check()
        for name, most in ("momentum", 1), ("dampening", 1), ("weight_decay", float("inf")):
            if isinstance(value := self.parameters[name], float | bool | None):
                checks.real(f"PyTorch's {name}", value, 0, most)
        if self.nesterov and self.dampening:
            raise SpectralError(_NESTEROV_NEEDS)

    @property
    def dampening(self) -> Any:
        """The share of each gradient that is kept out of the buffer v."""
        return self.parameters["dampening"]

    @property
    def nesterov(self) -> Any:
        """Whether it takes Nesterov's step."""
        return self.parameters["nesterov"]

    @property
    def weight_decay(self) -> Any:
        """The multiple of the weights that is added to the gradient."""
        return self.parameters["weight_decay"]

    @property
    def name(self) -> str:
        return "nesterov" if self.nesterov else "torch"

    def formal_arguments(self, *, first_step: bool = False) -> dict[str, Any]:
        filling = first_step and self._starts_without_buffer
        undamped = {"dampening": Fraction(0)} if filling or not self.beta else {}
        return self.exact_parameters | undamped

    def _switches(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Without momentum torch steps along g and leaves the buffer alone."""
        momentum = arguments["momentum"]
        if not isinstance(momentum, Profile) or momentum.outline[1].all():
            return {}
        idle = momentum.zeros()
        starts, values = idle.outline
        first = int(starts[values.argmin()])
        if not (first and self._starts_without_buffer):
            return {"_idle": idle}
        filling = held([0, 1, 0], [first, 1, idle.steps - first - 1])
        return {"_idle": idle, "_filling": joined(filling)}

    def __repr__(self) -> str:
        shown = (name for name, value in self.parameters.items() if value)
        return f"TorchSGD({self._parameters_text('momentum', *shown)})"


_NESTEROV_NEEDS = "As in PyTorch, nesterov needs a momentum and no dampening."

SGD = HeavyBall()
