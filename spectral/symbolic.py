"""One mode of any method as sympy expressions, read from the update that the engine runs.

Any argument, and any of the method's parameters, may be a sympy expression. A float of up to 15
digits counts as that decimal. The noise is additive, with variance `noise_variance`·λ.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.polys.matrices import DomainMatrix

from spectral import checks, schedules
from spectral.calculator.setup import check_kinds
from spectral.engine.linear_form import LR, entry_name, linear_form
from spectral.engine.system import SHARE, System
from spectral.errors import SpectralError
from spectral.formulas.expression import Arithmetic, Expression
from spectral.formulas.profiles import Profile
from spectral.model.methods import Complement, Method, is_symbolic
from spectral.model.published import following
from spectral.theory.exact import Expr, as_written, exact

__all__ = ["RiskFormulas", "risk", "stability_condition", "stationary_variance", "step_matrix"]

_MOST_STEPS = 32
_BY_OTHERS: dict[str, Callable[..., Expr]] = {
    "square": lambda x: x**2,
    "divide": lambda x, y: x / y,
    "power": lambda x, y: x**y,
    "expm1": lambda x: sympy.exp(x) - 1,
    "log1p": lambda x: sympy.log(1 + x),
}
_SYMPY = Arithmetic(
    sympy.Rational, lambda: sympy.pi, lambda name: _BY_OTHERS.get(name) or getattr(sympy, name)
)


class RiskFormulas(NamedTuple):
    """One mode's risk as sympy expressions, ½ included.

    Attributes:
        bias: The risk of the mean iterate.
        variance: The part that the noise causes.
        total: Their sum.
    """

    bias: Expr
    variance: Expr
    total: Expr


def step_matrix(method: Method, lr: Expr, eigenvalue: Expr, *, step: Expr | None = None) -> Expr:
    """The matrix by which one step multiplies the state of a mode.

    The first coordinate is the iterate's error. Each other is an entry of the state, less what the
    rule's `start` would make it from that iterate. Entries that never reach the iterate are left
    out.

    Args:
        method: A `Method`, whose parameters may be sympy expressions.
        lr: The rate, a number or an expression.
        eigenvalue: The mode's eigenvalue, a number or an expression.
        step: The t, a number or a symbol, at which to take parameters that vary.

    Returns:
        A sympy matrix.

    >>> from spectral import HeavyBall
    >>> beta, lr, h = sympy.symbols("beta lr h")
    >>> step_matrix(HeavyBall(beta), lr, h).tolist()
    [[-h*lr + 1, -beta], [h*lr, beta]]
    """
    return _SymbolicMode(method, eigenvalue).own_step(lr, step)[0]


def stability_condition(
    method: Method, lr: Expr, eigenvalue: Expr, *, step: Expr | None = None
) -> Expr:
    """When a mode is stable: when `step_matrix` has its eigenvalues inside the unit circle.

    Noise that grows with the error needs a lower rate than this allows.

    Args:
        method: A `Method`, whose parameters may be sympy expressions.
        lr: The rate, a number or an expression.
        eigenvalue: The mode's eigenvalue, a number or an expression.
        step: The t, a number or a symbol, at which to take parameters that vary.

    Returns:
        Sympy inequalities, joined by `And`, that hold just then.
    """
    mode = _SymbolicMode(method, eigenvalue)
    (free, fed, _), values = mode.system.characteristic, mode.values(lr, step)
    row = [
        sympy.factor(_formula(x, values) + mode.eigenvalue * _formula(y, values))
        for x, y in zip(free, fed, strict=True)
    ]

    def hurwitz(i: int, j: int) -> Expr:
        return row[k] if 0 <= (k := 2 * j - i + 1) < len(row) else 0

    # Liénard and Chipart: with positive coefficients, every other minor is enough.
    sizes = range(len(row) - 2, 1, -2)
    minors = [sympy.factor(sympy.Matrix(n, n, hurwitz).det(method="berkowitz")) for n in sizes]
    return sympy.And(*(x.as_content_primitive()[1] > 0 for x in row + minors))


def stationary_variance(method: Method, lr: Expr, eigenvalue: Expr, noise_variance: Expr) -> Expr:
    """One mode's variance, ½ included, after infinitely many steps at a constant rate.

    Args:
        method: A `Method` with constant parameters, which may be sympy expressions.
        lr: The rate, a number or an expression.
        eigenvalue: The mode's eigenvalue, a number or an expression.
        noise_variance: The σ² of additive noise, a number or an expression.

    Returns:
        A sympy expression, which holds where `stability_condition` does.

    >>> from spectral import HeavyBall
    >>> stationary_variance(HeavyBall(), sympy.Symbol("lr"), 1, 1)
    -lr/(2*(lr - 2))
    """
    mode, noise = _SymbolicMode(method, eigenvalue), exact("noise_variance", noise_variance)
    matrix, push = mode.own_step(lr, None)
    if not any(push * mode.eigenvalue):
        return sympy.S.Zero
    if stability_condition(method, lr, eigenvalue) is sympy.false:
        raise SpectralError(f"{method} is not stable at this rate, so its variance has no limit.")
    return sympy.factor(mode.eigenvalue**2 * noise * _summed_squares(matrix, push) / 2)


def risk(
    method: Method,
    lr: Expr,
    eigenvalue: Expr,
    noise_variance: Expr,
    steps: int,
    *,
    target: Expr = 1,
    start: Expr = 0,
) -> RiskFormulas:
    """One mode's risk after a few steps, as formulas. Any number but `steps` may be a symbol.

    Args:
        method: A `Method`, whose parameters may be sympy expressions.
        lr: One rate, or a list with one for each step.
        eigenvalue: The mode's eigenvalue.
        noise_variance: The σ² of additive noise.
        steps: The number of steps, up to 32.
        target: The optimum.
        start: The first iterate.

    Returns:
        The `bias`, `variance` and `total` as sympy expressions, not multiplied out.
    """
    count = checks.whole("steps", steps, high=_MOST_STEPS)
    listed = np.iterable(lr) and not isinstance(lr, str)
    rates = checks.as_list(lr, count + 1) if listed else [lr] * count
    if len(rates) != count:
        raise SpectralError(f"lr must be one rate, or a list of {count}: one for each step.")
    mode, optimum = _SymbolicMode(method, eigenvalue, rates), exact("target", target)
    # The iterate's dependence on the state is carried backward, so that each noise is met once.
    reach, squares = sympy.eye(mode.system.size)[0, :], sympy.S.Zero
    for t in reversed(range(count)):
        matrix, push = mode.step(rates[t], t)
        squares += reach.dot(push) ** 2
        reach *= matrix
    error = reach.dot(mode.system.starts(exact("start", start) - optimum, optimum))
    bias = mode.eigenvalue * error**2 / 2
    variance = mode.eigenvalue**2 * exact("noise_variance", noise_variance) * squares / 2
    return RiskFormulas(bias, variance, bias + variance)


class _SymbolicMode:
    def __init__(self, method: Method, eigenvalue: Expr, rates: list[Expr] | None = None) -> None:
        check_kinds(method=method)
        self.method = following(method, schedules.constant(1, 1))
        if self.method is not method and len(set(rates or ())) > 1:
            raise SpectralError(f"Give {method.name} its share, which depends on rates that vary.")
        self.eigenvalue = exact("eigenvalue", eigenvalue)
        usual, first = (self.method.formal_arguments(first_step=x) for x in (False, True))
        self.switches = self.method._switches(usual)
        usual, first = usual | self.switches, first | self.switches
        self.open: list[str] = []

        def given(name: str, x: Any, changes: bool = False) -> Any:
            """The tracer keeps a profile as a symbol of that name."""
            if isinstance(x, tuple):
                return tuple(given(*entry) for entry in _entries(name, x))
            if changes or is_symbolic(x) or callable(x) or isinstance(x, Profile | Complement):
                self.open.append(name)
                return Profile(())
            return as_written(Fraction(x)) if isinstance(x, Fraction | float) else x

        arguments = {name: given(name, x, x != first[name]) for name, x in usual.items()}
        form = linear_form(method.rule, arguments)
        self.system = System(form, None, Fraction(1))

    def values(self, lr: Expr, t: Expr | None) -> dict[str, Expr]:
        t = t if t is None or is_symbolic(t) else checks.whole("step", t)
        arguments = self.method.formal_arguments(first_step=t == 0) | self.switches
        for name, x in list(arguments.items()):
            arguments |= _entries(name, x) if isinstance(x, tuple) else ()
        own = {name: _at_step(name, arguments[name], t) for name in self.open}
        return own | {LR: exact("lr", lr), SHARE: sympy.S.One}

    def step(self, lr: Expr, t: Expr | None) -> tuple[Expr, Expr]:
        """The matrix, and the move that a unit of noise makes."""
        size, values = self.system.size, self.values(lr, t)
        table = sympy.Matrix(size + 3, size, [_formula(x, values) for x in self.system.general])
        change, push, query = table[:size, :], table[size, :].T, table[size + 1, :]
        return sympy.eye(size) + change + self.eigenvalue * push * query, push

    def own_step(self, lr: Expr, t: Expr | None) -> tuple[Expr, Expr]:
        """Without the optimum, which weight decay makes a constant state."""
        (matrix, push), size = self.step(lr, t), self.system.own_states
        return matrix[:size, :size], push[:size, :]


def _entries(name: str, option: tuple[Any, ...]) -> list[tuple[str, Any]]:
    return [(entry_name(name, index), x) for index, x in enumerate(option)]


def _formula(expression: Expression, values: dict[str, Expr]) -> Expr:
    return expression.evaluate(values, _SYMPY)


def _at_step(name: str, value: Any, t: Expr | None) -> Expr:
    if isinstance(value, Complement):
        return 1 - _at_step("gap", value.gap, t)
    if isinstance(value, Fraction):
        return sympy.Rational(as_written(value))
    if is_symbolic(value):
        return exact(name, value)
    if t is None:
        raise SpectralError(
            f"{name} varies with t. Replace it by a number or a symbol. step_matrix and "
            "stability_condition also take the t at which to hold it, as step=."
        )
    if isinstance(value, Profile):
        index = checks.whole(f"the step at which {name} is read", t, high=value.steps - 1)
        return exact(name, value.at(np.array([index], np.uint64))[0])
    try:
        return exact(name, value(exact("step", t)))
    except (TypeError, AttributeError) as error:
        if not is_symbolic(t):
            return exact(name, value(t))  # NumPy's functions take no sympy numbers
        raise SpectralError(
            f"{name} cannot be taken at the symbol {t} ({error}). Write it with sympy's functions, "
            "or give a whole number as step."
        ) from error


def _summed_squares(matrix: Expr, push: Expr) -> Expr:
    """Σ_k ((matrix^k·push)[0])², by Åström's recursion on the transfer function b/a."""
    size = matrix.rows
    both = sympy.Matrix.hstack(matrix, matrix - push * sympy.eye(size)[0, :])
    exact_entries = DomainMatrix.from_Matrix(both).to_field().to_dense()
    a, fed_back = exact_entries[:, :size].charpoly(), exact_entries[:, size:].charpoly()
    b, total = [x - y for x, y in zip(fed_back, a, strict=True)], exact_entries.domain.zero
    for k in range(size, -1, -1):
        if not a[0]:
            raise SpectralError("This method is stable at no rate, so its variance has no limit.")
        total += b[k] ** 2 / a[0]
        a, b = ([x[i] - x[k] / a[0] * a[k - i] for i in range(k)] for x in (a, b))
    return exact_entries.domain.to_sympy(total)
