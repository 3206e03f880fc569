"""The paper's objects as symbols, and the sentences that many claims share."""

import sympy

from spectral.paper import bounds, hypotheses
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.printing import shown
from spectral.paper.hypotheses import Horizon as Horizon
from spectral.theory.exact import Expr

# The symbols that statements are printed in. A step gives them their ranges with `where`.
RUN = Horizon(*sympy.symbols("T L lnT A q K", positive=True))
X, LARGEST_X, LAMBDA, SIGMA, RHO, POWER = sympy.symbols("x x_1 λ σ ρ k", positive=True)
TARGET = sympy.Symbol("w", real=True)

NOTATION = (
    "x = ηλ, s = √β and q = 1 − s. M = [[1 + β − x, −β], [1, 0]] is one step of one mode, with "
    "trace tr, eigenvalues γ1 and γ2, spectral radius ρ and Δ² = tr² − 4β. "
    "U_k = (γ1^k − γ2^k)/(γ1 − γ2). A run has T steps in stages of K; L = log2 T and "
    f"A = {shown(hypotheses.log_factor_of(RUN.log2, RUN.ln))}. ‖·‖ is the operator norm and ‖·‖_F "
    "the Frobenius norm. In a bound on a whole run x = η0·λ, x_1 is the largest x, and w is the "
    f"mode's optimum. The head is the k* modes with x ≥ {shown(bounds.head_edge(RUN))}, and the "
    "tail is the rest."
)

SMALL_STEP = "0 < x ≤ 1"
MOMENTUM = "0 ≤ β < 1"
NEVER_RISING = "Step sizes never increase."
LONG_RUN = (
    f"T ≥ 16 and A ≤ T, so T ≥ {hypotheses.least_steps():,}. The paper asks only T ≥ 16: see "
    "theorem-1-small-T."
)
NOT_AS_PRINTED = "It needs A ≤ T, and fails as printed at T = 16."
MOMENTUM_LIMIT = "0 ≤ β ≤ (1 − A/T)²"
STEP_DECAY = "Step decay (3.2) in ⌊L⌋ stages, whose lengths differ by at most 1."
THEOREM_1_SETTING = (SMALL_STEP, STEP_DECAY, LONG_RUN, MOMENTUM_LIMIT)

INDUCTION = "The induction principle."
EXPONENTIAL = "1 − v ≤ exp(−v)."
NORMS = "‖PQ‖ ≤ ‖P‖·‖Q‖, and ‖P‖ ≤ ‖P‖_F."

ONES = sympy.Matrix([1, 1])
E1 = sympy.Matrix([1, 0])
E2 = sympy.Matrix([0, 1])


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


def any_matrix(name: str, rows: int = 2, columns: int = 2) -> sympy.Matrix:
    return sympy.Matrix(rows, columns, reals(f"{name}:{rows * columns}"))


def any_symmetric(name: str, size: int = 2) -> sympy.Matrix:
    entries = any_matrix(name, size, size)
    return sympy.Matrix(size, size, lambda i, j: entries[min(i, j), max(i, j)])


def any_horizon(constant: Expr = None) -> Horizon:
    """Every T ≥ 16 with A ≤ T, every q from A/T to 1, and every stage of at least T/L − 1 steps.

    The logarithms are free symbols with L ≥ 4 and ln T ≥ 2, so this covers more than is needed.
    A `constant` replaces the one in A.
    """
    more_log2, more_ln, more_steps, more_stage = nonnegatives("log2 ln steps stage")
    log2, ln = 4 + more_log2, 2 + more_ln
    a = hypotheses.log_factor_of(log2, ln) if constant is None else constant * log2 * ln
    steps = a + more_steps
    q = (a + more_steps * units("q")) / steps
    return Horizon(steps, log2, ln, a, q, steps / log2 - 1 + more_stage)


def ranges(run: Horizon) -> dict[Expr, Expr]:
    """The `where` of a step about these runs, and any mode with x ≤ x_1 ≤ 1."""
    return dict(zip(RUN, run, strict=True)) | {LARGEST_X: units("x_1"), X: LARGEST_X * units("x")}


def slow_limit() -> Expr:
    """A step with x up to this is slow: it has real eigenvalues, well apart."""
    return RUN.a * RUN.q / (2 * RUN.steps)


def any_steps() -> Expr:
    """Every T ≥ 16, for inequalities that need no more than that."""
    return 16 + nonnegatives("steps")
