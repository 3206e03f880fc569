"""The 2×2 algebra of one mode, written once for every number type.

NumPy arrays, compiled kernels, balls, fractions and symbols all run these functions, so they use
plain arithmetic, integer literals and no branches.

The state is z = (error x, buffer v). With the gradient g = λ·(x + ahead·v) + noise, every method
of two states that rests at the optimum is

    x' = x − a·g − e·v,    v' = (1 − δ)·v + c·g,

that is z' = A z + noise with A = I + E. Carrying E keeps a tiny aλ from being rounded away.
Covariances are stored times λ and per unit of σ², so that ½·σ²·xx is the mode's variance.
"""

from typing import NamedTuple

from spectral.arithmetic.protocols import Number


class Vector(NamedTuple):
    x: Number
    v: Number


class Matrix(NamedTuple):
    xx: Number
    xv: Number
    vx: Number
    vv: Number


class Covariance(NamedTuple):
    xx: Number
    xv: Number
    vv: Number


class Step(NamedTuple):
    """E = [[−al, −e], [cl, −delta]], where al = aλ and cl = cλ. `det` is det E."""

    al: Number
    e: Number
    cl: Number
    delta: Number
    det: Number


class Power(NamedTuple):
    """A^k = p·I + q·E by Cayley–Hamilton, and s = (1 − p)/det. At k = 1 it is (0, 1, 1)."""

    s: Number
    p: Number
    q: Number


class Span(NamedTuple):
    """What some steps do: z becomes `matrix`·z plus noise of this covariance."""

    matrix: Matrix
    noise: Covariance


# Small linear algebra


def apply(m: Matrix, a: Vector) -> Vector:
    return Vector(m.xx * a.x + m.xv * a.v, m.vx * a.x + m.vv * a.v)


def product(m: Matrix, n: Matrix) -> Matrix:
    left, right = apply(m, Vector(n.xx, n.vx)), apply(m, Vector(n.xv, n.vv))
    return Matrix(left.x, right.x, left.v, right.v)


def square(c: Covariance) -> Matrix:
    return Matrix(c.xx, c.xv, c.xv, c.vv)


def add_symmetric(base: Covariance, g: Matrix, m: Matrix) -> Covariance:
    """base + G·Mᵀ, for a product that is known to be symmetric."""
    return Covariance(
        base.xx + g.xx * m.xx + g.xv * m.xv,
        base.xv + g.xx * m.vx + g.xv * m.vv,
        base.vv + g.vx * m.vx + g.vv * m.vv,
    )


def carry(m: Matrix, c: Covariance, noise: Covariance) -> Covariance:
    """M·C·Mᵀ + noise."""
    return add_symmetric(noise, product(m, square(c)), m)


# One step


def step_of(
    a: Number, e: Number, c: Number, d: Number, delta: Number, ahead: Number, lam: Number
) -> Step:
    """A method's coefficients at the eigenvalue `lam`. d is a·δ + e·c, which is det E / λ."""
    al, cl = a * lam, c * lam
    return Step(al, e + al * ahead, cl, delta - cl * ahead, d * lam)


def push(step: Step) -> Vector:
    """The direction in which a step's gradient noise moves the state."""
    return Vector(-step.al, step.cl)


def first_change(step: Step) -> Span:
    """One step as a change: E in the place of A."""
    n = push(step)
    return Span(Matrix(n.x, -step.e, n.v, -step.delta), Covariance(n.x * n.x, n.x * n.v, n.v * n.v))


# From k equal steps to 2k, or to k + 1. Each function takes the values at k.


def combination(step: Step, p: Number, q: Number) -> Matrix:
    """p·I + q·E."""
    return Matrix(p - q * step.al, -q * step.e, q * step.cl, p - q * step.delta)


def double_power(step: Step, power: Power) -> Power:
    s, p, q = power
    tau = step.al + step.delta
    return Power(s * (1 + p) + q * q, p * p - step.det * q * q, q * (2 * p - tau * q))


def grow_power(step: Step, power: Power) -> Power:
    s, p, q = power
    tau = step.al + step.delta
    return Power(s + q, p - step.det * q, p + q - tau * q)


def double_noise(step: Step, power: Power, noise: Covariance) -> Covariance:
    return carry(combination(step, power.p, power.q), noise, noise)


def grow_noise(step: Step, power: Power, noise: Covariance) -> Covariance:
    n = apply(combination(step, power.p, power.q), push(step))
    return Covariance(noise.xx + n.x * n.x, noise.xv + n.x * n.v, noise.vv + n.v * n.v)


# One span after another


def compose(first: Span, second: Span) -> Span:
    return Span(
        product(second.matrix, first.matrix), carry(second.matrix, first.noise, second.noise)
    )


# The same as changes, which floats can add up without loss. The span's true matrix is keep·I + N,
# where keep is 0 or 1, and a new value is keep·old + change. The mean's change is `apply(N, mean)`.


def covariance_change(keep: Number, n: Matrix, c: Covariance, noise: Covariance) -> Covariance:
    g = product(n, square(c))
    linear = Covariance(
        noise.xx + 2 * keep * g.xx, noise.xv + keep * (g.xv + g.vx), noise.vv + 2 * keep * g.vv
    )
    return add_symmetric(linear, g, n)
