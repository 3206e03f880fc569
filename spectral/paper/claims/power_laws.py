"""Section 4.3.1, on λ_i = i^−a and λ_i·w*_i² = i^−b: Theorem 3 and (4.3)."""

import math
from itertools import product

from spectral import Problem, bounds
from spectral.analysis.scaling import Rates, rates
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.lower_bound import theorem_2
from spectral.paper.claims.results import Verdict
from spectral.paper.settings import theorem3_settings

EXPONENT_TOLERANCE = 0.01
LAWS = ((1.5, 3), (2, 2), (3, 2), (4, 2))
STEPS = (2**50, 2**53, 2**57, 2**60)


def measure_exponent(evidence: Evidence, name: str, fit: Rates, claimed: float) -> None:
    evidence.measure(
        f"{name}: the risk goes as T^{fit.exponent:.3f}·(log T)^{fit.log_power:.1f}, against the "
        f"exponent {claimed:.3f}.",
        abs(fit.exponent - claimed) < EXPONENT_TOLERANCE,
    )


def _share_of_rate(b: float, noise: float, steps: int, dim: float) -> float:
    """Theorem 2's bound over (σ²/T)^(1 − 1/b). It does not depend on a."""
    problem = Problem.power_law(2, b, dim, noise_variance=noise)
    return float(bounds.theorem2(problem, steps) / (noise / steps) ** (1 - 1 / b))


@claim(
    "eq-4.3",
    Verdict.TESTED,
    "On the box λ_i·w*_i² ≤ i^−b, the minimax risk is at least a constant times (σ²/T)^(1 − 1/b).",
    "b > 1",
    "1 ≤ (T/σ²)^(1/b) ≤ d, which the paper does not ask.",
)
def equation_4_3(evidence: Evidence, constant: float = 1 / 16) -> Finding:
    evidence.uses(theorem_2)
    shares = []
    for b, noise, steps in product((1.1, 2, 5), (0.01, 1.0), (1, 31, 1000, 2**30, 2**60)):
        least_dim = math.ceil((steps / noise) ** (1 / b))
        shares += [_share_of_rate(b, noise, steps, dim) for dim in (least_dim, math.inf)]
    evidence.measure(
        f"In {len(shares)} cases, with b from 1.1 to 5, T from 1 to 2^60, and d at its least or "
        f"infinite, Theorem 2's bound is at least {min(shares):.3f} times that rate.",
        min(shares) >= constant,
    )
    few_modes, much_noise = _share_of_rate(2, 1.0, 2**60, 100), _share_of_rate(2, 1e12, 1, math.inf)
    evidence.measure(
        f"Both limits are needed. For b = 2 the factor is {few_modes:.0e} with d = 100 and "
        f"T = 2^60, and {much_noise:.0e} with σ² = 10^12 and T = 1.",
        max(few_modes, much_noise) < constant,
    )
    return evidence.tested(f"It held with the constant {min(shares):.3f}, for d large enough.")


def _rates_with_settings(a: float, b: float) -> Rates:
    return rates(
        Problem.power_law(a, b, math.inf, noise_variance=1.0),
        lambda steps: theorem3_settings(a, b, steps).schedule,
        lambda steps: theorem3_settings(a, b, steps).method,
        steps=STEPS,
        engine="numpy",
    )


@claim(
    "theorem-3",
    Verdict.TESTED,
    "With the momentum (4.4) for b < a ≤ 2b, or the step size (4.5) for a ≤ b, the risk is of "
    "order T^(−1 + 1/b), times at most L⁸ for (4.4) and L^max(4, 2(b − 1)/a) for (4.5).",
    "a > 1, b > 1, and σ² is fixed.",
    "For (4.4), A ≤ T^((a − b)/b). With a = 3 and b = 2 that takes over 5·10^10 steps.",
    "Measured in infinite dimension with σ² = 1, from T = 2^50 to 2^60.",
)
def theorem_3(evidence: Evidence, shift: float = 0.0) -> Finding:
    fits = {}
    for a, b in LAWS:
        fits[a, b] = _rates_with_settings(a, b)
        measure_exponent(evidence, f"a = {a}, b = {b}", fits[a, b], -1 + 1 / b + shift)
    evidence.measure(
        "Each power of log T is below the theorem's.",
        all(
            fit.log_power < (8 if a > b else max(4, 2 * (b - 1) / a))
            for (a, b), fit in fits.items()
        ),
    )
    return evidence.tested(f"Four fitted exponents are within {EXPONENT_TOLERANCE} of −1 + 1/b.")
