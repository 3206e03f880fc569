"""Appendix B on the powers of one momentum matrix: Lemmas B.1, B.2, B.3, B.5 and (B.4)."""

import sympy
from sympy import Eq

from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import (
    Fact,
    Name,
    definition,
    reals,
    same,
    sequences,
    trusted,
    units,
)
from spectral.paper.claims.notation import (
    BETA,
    RUN,
    STAGE_LENGTH,
    A,
    L,
    Matrices,
    Q,
    T,
    discriminant,
    frobenius_squared,
    j,
    k,
    momentum_matrix,
)
from spectral.paper.claims.results import Verdict
from spectral.theory.exact import Expr

z = units("z")
STEP = momentum_matrix(BETA, z)
SPLIT, U_OF = sequences("Δ² U")
RADIUS, SMALLER_ROOT = sequences("ρ γ2", nonnegative=True, in_notation=True)
NORM = sequences("F", nonnegative=True)
POWER = Matrices("M")

DISCRIMINANT = definition("The discriminant.", Eq(SPLIT(z), discriminant(STEP)))
FIRST_POWER = definition("M(z, k) is M^k.", same(POWER(z, 0), sympy.eye(2)))
NEXT_POWER = definition("The next power.", same(POWER(z, k + 1), STEP * POWER(z, k)))
FROBENIUS = definition("Its norm.", Eq(NORM(z, k), frobenius_squared(POWER(z, k))))
FIRST_U = definition("The paper's U_k starts so.", Eq(U_OF(z, 0), 0), Eq(U_OF(z, 1), 1))
NEXT_U = definition(
    "And goes on so.", Eq(U_OF(z, k + 2), STEP.trace() * U_OF(z, k + 1) - BETA * U_OF(z, k))
)

REAL_ROOTS = trusted(
    "Real eigenvalues have the sum tr ≥ 0 and the product β, so the larger is ρ.",
    Eq(SMALLER_ROOT(z), STEP.trace() - RADIUS(z)),
    Eq(RADIUS(z) * SMALLER_ROOT(z), BETA),
    SMALLER_ROOT(z) <= RADIUS(z),
    given=SPLIT(z) >= 0,
)
COMPLEX_ROOTS = trusted(
    "Complex eigenvalues are conjugate.", Eq(RADIUS(z) ** 2, BETA), given=SPLIT(z) < 0
)


def radius_bound(q: Expr, x: Expr) -> Expr:
    """Lemma B.2's bound on ρ for real eigenvalues."""
    return 1 - x / 2 - x / (4 * q)


def power_from(beta: Expr, before: Expr, now: Expr, after: Expr) -> Expr:
    """M^k from U_{k−1}, U_k and U_{k+1}."""
    return sympy.Matrix([[after, -beta * now], [now, -beta * before]])


@claim("lemma-B.1", Verdict.PROVED, "When the eigenvalues of M are real.", setting.Q_RANGE)
def lemma_b1(proof: Evidence) -> Finding:
    factors = proof.equal(
        "tr² − 4β has two factors.", SPLIT(z), (Q**2 - z) * ((2 - Q) ** 2 - z), DISCRIMINANT
    )
    root = reals("γ")
    square = proof.equal(
        "So the roots of det(γ − M) are real exactly when Δ² ≥ 0.",
        4 * (root * sympy.eye(2) - STEP).det(),
        (2 * root - STEP.trace()) ** 2 - SPLIT(z),
        DISCRIMINANT,
    )
    known = factors, setting.Q_RANGE
    real = proof.show("Both factors are ≥ 0.", SPLIT(z) >= 0, *known, given=z <= Q**2)
    oscillating = proof.show("Or only the second is.", SPLIT(z) < 0, *known, given=z > Q**2)
    proof.states(
        "{}, and 4·det(γ − M) is {}. The eigenvalues are real in one case: {}. They are not in the "
        "other: {}.",
        *(factors, square, real, oscillating),
    )
    return proof.proved("A polynomial identity.")


@claim("lemma-B.2", Verdict.PROVED, "A bound on the spectral radius ρ.", setting.Q_RANGE)
def lemma_b2(proof: Evidence) -> Finding:
    *_, is_real, is_complex = proof.conclusion(lemma_b1)
    rho, bound = RADIUS(z), radius_bound(Q, z)
    with proof.suppose(z <= Q**2):
        outside = proof.show(
            "The bound is not between the roots, nor below their midpoint.",
            [(bound * sympy.eye(2) - STEP).det() >= 0, STEP.trace() / 2 <= bound],
            setting.Q_RANGE,
        )
        real = proof.show("So it is above both.", rho <= bound, outside, REAL_ROOTS, is_real)
    oscillating = proof.show(
        "Complex eigenvalues have the size √β.",
        Eq(rho, 1 - Q),
        *(COMPLEX_ROOTS, is_complex, setting.Q_RANGE),
        given=z > Q**2,
    )
    both = proof.show(
        "Either way ρ is between √β and 1.",
        [rho >= 1 - Q, rho <= 1],
        *(real, oscillating, REAL_ROOTS, is_real),
    )
    proof.states(
        "For real eigenvalues: {}. For complex ones: {}. Always, {}.", real, oscillating, both
    )
    return proof.proved("Non-negative Bernstein coefficients on the whole range.")


@claim("eq-B.4", Verdict.PROVED, "The powers of M, in terms of its eigenvalues.")
def equation_b4(proof: Evidence) -> Finding:
    power = proof.induction(
        "The formula gives M at first, and M times it is the next.",
        k,
        same(POWER(z, k + 1), power_from(BETA, *(U_OF(z, k + i) for i in range(3)))),
        base=[FIRST_POWER, NEXT_POWER.at({k: 0}), FIRST_U, NEXT_U.at({k: 0})],
        step=[NEXT_POWER.at({k: k + 1}), NEXT_U, NEXT_U.at({k: k + 1})],
    )
    first, second = reals("γ1 γ2")
    with proof.suppose(Eq(first + second, STEP.trace()), Eq(first * second, BETA)):
        step = proof.equal(
            "The recurrence in terms of the roots.",
            U_OF(z, k + 2),
            (first + second) * U_OF(z, k + 1) - first * second * U_OF(z, k),
            NEXT_U,
        )
        closed = proof.induction(
            "The powers of both roots obey it.",
            k,
            Eq((first - second) * U_OF(z, k), first**k - second**k),
            base=[FIRST_U],
            step=[step],
            depth=2,
        )
    proof.trust("The same induction holds for complex roots.", by=[closed])
    proof.states("The entries of M^(k + 1) are {}. And {}.", power, closed)
    return proof.proved("Induction on k.")


@claim("lemma-B.3", Verdict.PROVED, "Bounds on ‖M^k‖_F.", setting.Q_RANGE)
def lemma_b3(proof: Evidence) -> Finding:
    *_, radius = proof.conclusion(lemma_b2)
    power, _ = proof.conclusion(equation_b4)
    rho, known = RADIUS(z), (radius, setting.Q_RANGE)
    first = proof.show(
        "No step, and one.",
        [NORM(z, 0) <= 2, NORM(z, 1) <= 9],
        *(FROBENIUS.at({k: 0}), FROBENIUS.at({k: 1}), FIRST_POWER, NEXT_POWER.at({k: 0})),
        setting.Q_RANGE,
    )

    distance = proof.let("δ", abs(SPLIT(z)), z)
    square = proof.let("W", U_OF(z, k) ** 2, z, k)
    weighed = proof.let("W'", distance(z) * square(z, k), z, k)
    goals = weighed(z, k) <= 4 * rho ** (2 * k), square(z, k + 1) <= (k + 1) ** 2 * rho ** (2 * k)
    with proof.suppose(SPLIT(z) >= 0):
        sequence = _certify_real_sequence(proof)
        real = proof.show("That gives both bounds.", goals, weighed, square, distance, *sequence)
    with proof.suppose(SPLIT(z) < 0):
        sequence = _certify_complex_sequence(proof)
        oscillating = proof.show("Here too.", goals, weighed, square, distance, *sequence)
    apart, close = (proof.show("In either case.", goal, real, oscillating) for goal in goals)

    def norm(entry: Name) -> Expr:
        return entry(z, k + 3) + (1 + BETA**2) * entry(z, k + 2) + BETA**2 * entry(z, k + 1)

    entries = FROBENIUS.at({k: k + 2}), power.at({k: k + 1})
    plain = proof.equal("The norm by (B.4).", NORM(z, k + 2), norm(square), square, *entries)
    scaled = proof.equal("Times δ.", distance(z) * NORM(z, k + 2), norm(weighed), weighed, plain)
    most = 16 * rho ** (2 * k + 2)
    terms = proof.show(
        "Bound each term.",
        norm(weighed) <= most,
        *(apart.at({k: k + i}) for i in (1, 2, 3)),
        *known,
    )
    apart = proof.show(
        "That is the bound with Δ.", abs(SPLIT(z)) * NORM(z, k + 2) <= most, distance, scaled, terms
    )
    close = proof.show(
        "And this the bound with k.",
        NORM(z, k + 2) <= 9 * (k + 2) ** 2 * rho ** (2 * k),
        *(plain, *(close.at({k: k + i}) for i in range(3)), *known),
    )
    proof.states("{}. For the higher powers, {} and {}.", first, apart, close)
    return proof.proved("Induction on k, critical damping included.")


def _certify_real_sequence(proof: Evidence) -> list[Fact]:
    rho, other, u = RADIUS(z), SMALLER_ROOT(z), U_OF(z, k)
    roots = proof.show(
        "In terms of the roots.",
        [
            Eq(U_OF(z, k + 2), (rho + other) * U_OF(z, k + 1) - rho * other * u),
            Eq(SPLIT(z), (rho - other) ** 2),
            other <= rho,
        ],
        *(NEXT_U, DISCRIMINANT, REAL_ROOTS),
    )
    step = proof.induction(
        "Each U is ρ times the last, plus a power of the other root.",
        k,
        [Eq(U_OF(z, k + 1), rho * u + other**k), other**k <= rho**k],
        base=[FIRST_U],
        step=[roots],
    )
    closed = proof.induction(
        "That sums up.", k, Eq((rho - other) * u, rho**k - other**k), base=[FIRST_U], step=[step]
    )
    apart = proof.show("So Δ·U is small.", SPLIT(z) * u**2 <= rho ** (2 * k), roots, closed, step)
    return [apart, _certify_growth(proof, step.at({k: k + 1}))]


def _certify_complex_sequence(proof: Evidence) -> list[Fact]:
    rho, u = RADIUS(z), U_OF(z, k)
    centre = proof.let("c", STEP.trace() / 2, z)
    rest = proof.let("D", U_OF(z, k + 1) - centre(z) * u, z, k)
    energy = proof.let("E", rest(z, k) ** 2 - SPLIT(z) * u**2 / 4, z, k)
    names = energy, rest, centre
    gains = proof.equal(
        "E gains a factor β in each step.",
        *(energy(z, k + 1), BETA * energy(z, k)),
        *(*names, NEXT_U, DISCRIMINANT),
    )
    closed = proof.induction(
        "And β = ρ².",
        k,
        Eq(energy(z, k), rho ** (2 * k)),
        base=[*names, FIRST_U],
        step=[gains, COMPLEX_ROOTS],
    )
    apart = proof.show(
        "Each of E's terms is at most E.", -SPLIT(z) * u**2 <= 4 * rho ** (2 * k), energy, closed
    )
    small = proof.show(
        "So is the other.", [rest(z, k) >= -(rho**k), rest(z, k) <= rho**k], energy, closed
    )
    inside = proof.show(
        "The midpoint of the roots is within ρ.",
        [centre(z) >= 0, centre(z) <= rho],
        *(centre, DISCRIMINANT, COMPLEX_ROOTS),
    )
    step = proof.equal("Each U from the last.", U_OF(z, k + 1), centre(z) * u + rest(z, k), rest)
    return [apart, _certify_growth(proof, step.at({k: k + 1}), small.at({k: k + 1}), inside)]


def _certify_growth(proof: Evidence, *step: Fact) -> Fact:
    u, most = U_OF(z, k + 1), (k + 1) * RADIUS(z) ** k
    return proof.induction(
        "So U grows at most in proportion to k.",
        k,
        [u >= -most, u <= most],
        base=[FIRST_U],
        step=step,
    )


def certify_long_run(proof: Evidence) -> tuple[Fact, ...]:
    """The ranges of T, L, ln T, A and q in Theorem 1."""
    logs = proof.show(
        "The logarithms are large.",
        [L >= 4, RUN.ln >= 2],
        *(setting.SIXTEEN_STEPS, setting.LOG_OF_SIXTEEN, setting.LOGARITHMS),
    )
    return setting.MOMENTUM_LIMIT, setting.Q_RANGE, setting.LOG_FACTOR, logs


def certify_contraction(proof: Evidence, run: tuple[Fact, ...]) -> Fact:
    """A whole stage whose ρ is well below 1 leaves next to nothing."""
    *_, growth = proof.conclusion(lemma_b3)
    long = proof.show(
        "A stage is long.",
        STAGE_LENGTH(j) >= T / L - 1,
        *(setting.LENGTHS, setting.LAYOUT, setting.FEW_STAGES, setting.SIXTEEN_STEPS),
    )
    two = proof.show("It has two steps or more.", STAGE_LENGTH(j) >= 2, long, *run)
    with proof.suppose(RADIUS(z) <= 1 - A / (32 * T)):
        with proof.suppose(k >= T / L - 3, k <= T - 2):
            decays = setting.power_decays(RADIUS(z), k, 4 * RUN.ln)
            enough = proof.show("So ρ^k has time to decay.", decays.conditions[-1], *run)
            small = proof.show(
                "Lemma B.3 then.", NORM(z, k + 2) <= 9 / T**6, growth, decays, enough
            )
        return proof.show(
            "That holds for each stage.",
            NORM(z, STAGE_LENGTH(j)) <= 9 / T**6,
            *(small.at({k: STAGE_LENGTH(j) - 2}), long, two, setting.LENGTHS),
        )


@claim(
    "lemma-B.5",
    Verdict.PROVED,
    "A stage with complex eigenvalues does not expand.",
    setting.STEP_DECAY,
    *setting.LONG_RUN,
)
def lemma_b5(proof: Evidence) -> Finding:
    _, radius, _ = proof.conclusion(lemma_b2)
    contracts = certify_contraction(proof, certify_long_run(proof))
    with proof.suppose(z > Q**2):
        inside = proof.show(
            "ρ = √β.", RADIUS(z) <= 1 - A / (32 * T), radius, setting.MOMENTUM_LIMIT
        )
        most = proof.show(
            "So the stage contracts.",
            NORM(z, STAGE_LENGTH(j)) <= 1,
            *(contracts, inside, setting.SIXTEEN_STEPS),
        )
    proof.states("A stage of K(j) steps with complex eigenvalues does not expand: {}.", most)
    return proof.proved(f"It all but vanishes. {setting.NOT_AS_PRINTED}")
