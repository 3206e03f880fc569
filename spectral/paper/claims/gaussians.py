"""Guessing a sign θ = ±1 from one observation y ~ N(θ·m, 1)."""

import flint
import sympy
from sympy import exp

from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.facts import Fact, nonnegatives, positives, reals, sequences
from spectral.theory.exact import Expr

SEPARATION = nonnegatives("m²")
LEAST_ERROR = sequences("err", nonnegative=True)
"""err(m²) is the least mean squared error of any guess."""


def log_density(y: Expr, mean: Expr, variance: Expr = 1) -> Expr:
    """Of a Gaussian, without its constant."""
    return -((y - mean) ** 2) / (2 * variance)


def bayes_risk(separation: float) -> flint.arb:
    """err(m²) for this m, as a ball. It is exp(−m²/2)·E[1/cosh(m·z)] for a standard normal z."""
    m, reach = flint.arb(separation), flint.arb(12)

    def integrand(z: flint.acb, _analytic: bool) -> flint.acb:
        return (-(z * z + m * m) / 2).exp() / (m * z).cosh()

    inside = flint.acb.integral(integrand, -reach, reach).real / (2 * flint.arb.pi()).sqrt()
    outside = (reach / flint.arb(2).sqrt()).erfc()
    return inside + flint.arb(0, outside.upper())


def certify_bayes_risk(proof: Evidence) -> list[Fact]:
    """The facts that give `bayes_risk` its integrand."""
    (plus, minus), (guess, y, m) = positives("p p'"), reals("g y m")
    least = proof.show(
        "Where the signs have the densities p and p', no guess has a smaller mean squared error.",
        2 * plus * minus / (plus + minus)
        <= (plus * (guess - 1) ** 2 + minus * (guess + 1) ** 2) / 2,
    )
    shared = log_density(y, 0) - m**2 / 2
    densities = proof.equal(
        "The densities are φ(y)·exp(−m²/2 ± my), so that error is φ(y)·exp(−m²/2)/cosh(my).",
        sympy.Matrix([log_density(y, m), log_density(y, -m)]),
        sympy.Matrix([shared + m * y, shared - m * y]),
    )
    return [least, densities]


def certify_least_error(proof: Evidence, least: Expr) -> Fact:
    """err(m²) ≥ `least` if m² ≤ 1."""
    y, square = reals("y"), SEPARATION
    narrower = proof.equal(
        "With exp(v²/2) for cosh v, it is exp(−m²/2) times a Gaussian of the variance 1/(1 + m²).",
        log_density(y, 0) - square * y**2 / 2,
        log_density(y, 0, 1 / (1 + square)),
    )
    integral = proof.trust(
        "cosh v ≤ exp(v²/2), and a Gaussian density integrates to 1.",
        LEAST_ERROR(square) ** 2 >= exp(-square / 2) ** 2 / (1 + square),
        by=[*certify_bayes_risk(proof), narrower],
    )
    series = proof.trust(
        "exp is above its Taylor polynomials of odd degree.",
        exp(-square) >= setting.taylor(-square, 7),
    )
    with proof.suppose(square <= 1):
        enough = proof.show(
            "That is largest at m = 0.", setting.taylor(-square, 7) >= least**2 * (1 + square)
        )
        error = proof.show(
            "So no guess is good.", LEAST_ERROR(square) >= least, integral, series, enough
        )
    proof.measure(
        f"At m = 1 the least error is {float(bayes_risk(1)):.12f}, in ball arithmetic.",
        bayes_risk(1) > flint.fmpq(least.p, least.q),
    )
    return error
