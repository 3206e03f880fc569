"""Section 4.3.1's comparisons of SGD with ridge regression and the solution of minimum norm."""

import math

import numpy as np

from spectral.analysis.exponents import fit_law
from spectral.analysis.scaling import rates
from spectral.baselines import ridge
from spectral.model.problem import Problem
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.results import Verdict
from spectral.paper.regressions import sampled_ridge
from spectral.paper.settings import theorem3_settings

EQUIVALENT = "Gaussian features. Ridge's risk is its asymptotic equivalent, not an exact value."
SAMPLES = (2**48, 2**52, 2**56, 2**60)


def _ridge_exponent(problem: Problem) -> float:
    fit = fit_law(SAMPLES, np.array([ridge(problem, samples).total for samples in SAMPLES]))
    assert fit
    return fit.exponent


@claim(
    "ridge-saturation",
    Verdict.TESTED,
    "Ridge regression stops improving with the smoothness b past b = 2a + 1, where SGD does not.",
    "λ_i = i^−a and λ_i·w*_i² = i^−b in infinite dimension, with the best penalty for each T.",
    EQUIVALENT,
)
def ridge_saturation(evidence: Evidence, qualification: float = 2) -> Finding:
    a = 1.5
    for b in 3, 6:
        problem = Problem.power_law(a, b, math.inf, noise_variance=1.0)
        found, expected = _ridge_exponent(problem), -1 + 1 / min(b, qualification * a + 1)
        evidence.measure(
            f"For a = {a} and b = {b}, ridge goes as T^{found:.3f}, against "
            f"−1 + 1/min(b, 2a + 1) = {expected:.3f}.",
            abs(found - expected) < 0.01,
        )
    sgd = rates(problem, lambda t: theorem3_settings(a, b, t).schedule, steps=SAMPLES).exponent
    evidence.measure(f"For b = {b}, SGD with (4.5) goes as T^{sgd:.3f}.", sgd < found - 0.05)
    return evidence.tested(f"At a = {a} and b = {b}: T^{found:.3f}, and T^{sgd:.3f} for SGD.")


@claim(
    "minimum-norm",
    Verdict.TESTED,
    "When the eigenvalues fall as a power, the error of the solution of minimum norm does not tend "
    "to 0, so SGD does better. The paper calls that error divergent.",
    "λ_i = i^−a with a > 1, in infinite dimension.",
    EQUIVALENT,
)
def minimum_norm(evidence: Evidence, share: float = 1 / 2) -> Finding:
    noise = 0.3
    for a in 1.5, 2, 4:
        problem = Problem.power_law(a, a + 2, math.inf, noise_variance=noise)
        limit, found = share * (a - 1) * noise, [ridge(problem, t, 0).total for t in SAMPLES]
        evidence.measure(
            f"For a = {a}, b = a + 2 and σ² = {noise}, the risk is (a − 1)·σ²/2 = {limit:.3f} to "
            "1e-6 from T = 2^48 to 2^60.",
            np.allclose(found, limit, rtol=1e-6, atol=0),
        )
    for samples in 15, 45:
        problem = Problem.power_law(2, 4, 10 * samples, noise_variance=noise)
        (mean, error), close = sampled_ridge(problem, samples, 0, 20), ridge(problem, samples, 0)
        evidence.measure(
            f"With a = 2, T = {samples} and d = 10·T, sampled regressions give {mean:.3f} ± "
            f"{error:.3f}, and the equivalent {close.total:.3f}.",
            abs(mean - close.total) < 3 * error + mean / samples,
        )
    return evidence.tested("It does not grow, but levels off at (a − 1)·σ²/2.")
