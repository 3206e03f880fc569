"""The paper's objects as symbols. `setting` says what is assumed of them."""

import sympy

from spectral.paper import bounds, hypotheses
from spectral.paper.claims.facts import PerMode, naturals, reals, sequences
from spectral.paper.claims.printing import shown
from spectral.paper.hypotheses import Horizon
from spectral.theory.exact import Expr

# A run.
T, K, N = sympy.symbols("T K n", positive=True, integer=True)
L, A, Q, GAP, M = sympy.symbols("L A q g m", positive=True)
RATE, LARGEST_X, NOISE = sympy.symbols("η0 x_1 σ²", nonnegative=True)
RISK, BIAS, VARIANCE, MINIMAX = sympy.symbols("Risk Bias Variance Minimax", nonnegative=True)
LEVEL = sympy.Symbol("ε", positive=True)
RUN = Horizon(T, L, sympy.log(T), A, Q, K)
BETA = (1 - Q) ** 2

# A mode.
LAMBDA, MODE = sympy.symbols("λ i", cls=PerMode, positive=True)
X, U, SIGNAL, BOX = sympy.symbols("x u λw² λw̄²", cls=PerMode, nonnegative=True)
LEFT, SPREAD = sympy.symbols("B V", cls=PerMode, nonnegative=True)

# Classes of problems.
CAPACITY, SOURCE, SIDE, C1, C2, C3 = sympy.symbols("a b c c_1 c_2 c_3", positive=True)
DIM, LARGEST_RATE, TOP = sympy.symbols("d η λ_1", positive=True)

# Sequences, and the variables that they are read at.
t, j, k = naturals("t j k")
STEP_X = sequences("x", nonnegative=True, in_notation=True)
STAGE_LENGTH = sequences("K", positive=True, integer=True, in_notation=True)
ERROR, LAST_ERROR = sequences("y y'", in_notation=True)

NOTATION = (
    "A run has T steps in n stages, the shortest of K steps, and the momentum β. L = log2 T, "
    f"A = {shown(hypotheses.log_factor_of(L, RUN.ln))}, q = 1 − √β and g = 1 − β. Mode i has the "
    "eigenvalue λ and the way w from start to optimum, and x = η0·λ; x_1 is the largest x, and "
    "x(t) that of step t. The run leaves the share y(t) of its error after t steps, y'(t) a step "
    "earlier, and B = y(T)². Its variance is σ²·V/λ, its reach u = x·K/g, and m = g·K. Σ sums "
    "over the modes, and the head is those "
    f"with x ≥ {shown(bounds.head_edge(RUN))}. Minimax is the least risk that an algorithm can "
    "ensure on the box |w| ≤ w̄. M = [[1 + β − z, −β], [1, 0]] is a step with η·λ = z, which has "
    "the trace tr, Δ² = tr² − 4β, the eigenvalues γ1 and γ2, and the spectral radius ρ(z). "
    "F(z, k) is the squared Frobenius norm of M^k. A formula holds for all values of its other "
    "letters: t, j and k count from 0, and z is in [0, 1]. H, T, D and S number a claim's "
    "hypotheses, trusted facts, definitions and steps."
)

HALF = sympy.Rational(1, 2)
ONES = sympy.Matrix([1, 1])
E1 = sympy.Matrix([1, 0])
E2 = sympy.Matrix([0, 1])


def state(time: Expr) -> sympy.Matrix:
    return sympy.Matrix([ERROR(time), LAST_ERROR(time)])


def either(test: Expr, value: Expr, otherwise: Expr) -> Expr:
    return sympy.Piecewise((value, test), (otherwise, True))


def head_or_tail(head: Expr, tail: Expr) -> Expr:
    return either(X >= bounds.head_edge(RUN), head, tail)


def momentum_entries(beta: Expr, x: Expr) -> list[list[Expr]]:
    """The paper's (5.5)."""
    return [[1 + beta - x, -beta], [1, 0]]


def momentum_matrix(beta: Expr, x: Expr) -> sympy.Matrix:
    """The paper's matrix for one step of heavy ball, [[1 + β − x, −β], [1, 0]].

    Args:
        beta: The momentum β.
        x: The rate times the eigenvalue.

    Returns:
        A sympy matrix.
    """
    return sympy.Matrix(momentum_entries(beta, x))


def matrix_with_roots(first: Expr, second: Expr) -> sympy.Matrix:
    """The momentum matrix whose eigenvalues are these."""
    return momentum_matrix(first * second, (1 - first) * (1 - second))


def discriminant(matrix: sympy.Matrix) -> Expr:
    return matrix.trace() ** 2 - 4 * matrix.det()


def frobenius_squared(matrix: sympy.Matrix) -> Expr:
    return sum(entry**2 for entry in matrix)


def decompose(vector: Expr) -> tuple[Expr, Expr]:
    """(a, b) with vector = a·(1, 1) + b·(0, 1), as in (B.5)."""
    return vector[0], vector[1] - vector[0]


def any_matrix(name: str, rows: int = 2, columns: int = 2) -> sympy.Matrix:
    return sympy.Matrix(rows, columns, reals(f"{name}:{rows * columns}"))


def any_symmetric(name: str, size: int = 2) -> sympy.Matrix:
    entries = any_matrix(name, size, size)
    return sympy.Matrix(size, size, lambda i, j: entries[min(i, j), max(i, j)])


class Matrices:
    """A sequence of matrices with two rows, as one sequence for each entry."""

    def __init__(self, name: str, columns: int = 2) -> None:
        self._entries = sequences(f"{name}(1:3)(1:{columns + 1})")

    def __call__(self, *index: Expr) -> sympy.Matrix:
        return sympy.Matrix([entry(*index) for entry in self._entries]).reshape(
            2, len(self._entries) // 2
        )
