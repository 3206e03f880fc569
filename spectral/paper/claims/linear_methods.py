"""The least risk of a linear method. The proof derives the formula that `bounds` must return."""

import sympy

from spectral.paper import bounds
from spectral.paper.claims import ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import LAMBDA, RUN, SIGMA, TARGET
from spectral.paper.claims.positivity import reals
from spectral.paper.claims.results import Verdict
from spectral.theory.exact import Expr


@claim(
    "best-linear",
    Verdict.PROVED,
    "No method that is linear in the gradients has a risk below `bounds.best_linear`.",
    "Additive noise of covariance σ²H, and w_0 = 0.",
    "The method treats each mode on its own, with coefficients that do not depend on the noise.",
)
def best_linear(proof: Evidence, constant: Expr = 1) -> Finding:
    proof.trust(
        "Such a method returns Σ c_t·(w + noise_t/λ) for a mode, and uncorrelated variances add."
    )
    weight, total = reals("weight total")
    steps, signal = RUN.steps, LAMBDA * TARGET**2
    proof.ordered(
        "With c = Σ c_t, each c_t² is at least 2c_t·c/T − (c/T)², so Σ c_t² ≥ c²/T.",
        2 * weight * total / steps - (total / steps) ** 2,
        weight**2,
    )
    risk = (signal * (1 - total) ** 2 + SIGMA**2 * total**2 / steps) / 2
    (best,) = sympy.solve(risk.diff(total), total)
    least = proof.summed(
        "So a mode's risk is at least ½(λw²·(1 − c)² + c²σ²/T), which is least at one c.",
        constant * sympy.factor(risk.subs(total, best)),
        risk,
    ).low
    proof.states("The least risk of any method that is linear in T gradients is {}.", least)
    ties.lower_bound(proof, bounds.best_linear, least)
    return proof.proved("Shrink each mode's mean by the best factor.")
