"""Steps for power laws with symbolic exponents: compare products of powers, and sum over modes."""

from collections.abc import Sequence

import sympy

from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.positivity import nonnegatives, units
from spectral.paper.claims.printing import shown
from spectral.paper.claims.symbolic_steps import Substitution
from spectral.theory.exact import Expr

MODE = sympy.Symbol("i", positive=True)


def logarithm(product: Expr) -> Expr:
    """Of a product of powers of positive things, in the logarithms of those and of primes."""
    product = sympy.sympify(product, strict=True)
    if product.is_Rational:
        return sympy.Add(*(n * sympy.log(prime) for prime, n in sympy.factorrat(product).items()))
    if product.is_Mul:
        return sympy.Add(*map(logarithm, product.args))
    if product.is_Pow:
        return product.exp * logarithm(product.base)
    return sympy.log(product)


def at_least_one(*bases: Expr) -> dict[Expr, Expr]:
    """The `where` of `powers_ordered` that lets these range from 1 up."""
    return {sympy.log(base): nonnegatives("log") for base in bases}


def powers_ordered(proof: Evidence, text: str, low: Expr, high: Expr, where: Substitution) -> Expr:
    """Certify low ≤ high by their logarithms, which are rational in the exponents. Returns `high`.

    `where` gives the ranges of the exponents, and of the logarithms of the bases.
    """
    gap = logarithm(high) - logarithm(low)
    logs = sympy.Tuple(gap, *where.values()).atoms(sympy.log)
    primes = [log.args[0] for log in logs if log.args[0].is_prime]
    proof.ordered(text, 0, gap, where={**where, **at_least_one(*primes)})
    return high


def up_to(knee: Expr) -> dict[Expr, Expr]:
    return {sympy.log(MODE): logarithm(knee) - nonnegatives("before")}


def from_on(knee: Expr) -> dict[Expr, Expr]:
    return {sympy.log(MODE): logarithm(knee) + nonnegatives("after")}


def sum_about_knee(
    proof: Evidence,
    name: str,
    terms: Sequence[Expr],
    *,
    knee: Expr,
    decay: Expr,
    size: Expr,
    where: Substitution,
) -> Expr:
    """Bound a sum over modes whose terms are terms[0] up to the knee, and terms[1] past it.

    Each must be at most size/knee·min(1, (knee/i)^decay). Returns size·decay/(decay − 1).
    """
    head, tail = terms
    powers_ordered(
        proof,
        f"Up to a knee k, a mode's {name} is at most S/k, with S = {shown(size)}.",
        head,
        size / knee,
        {**where, **up_to(knee)},
    )
    powers_ordered(
        proof,
        f"Past it, at most (S/k)·(k/i)^{shown(decay)}.",
        tail,
        size / knee * (knee / MODE) ** decay,
        {**where, **from_on(knee)},
    )
    proof.ordered("That power is at least 1.", 1, decay, where=where)
    return size * _area(proof).subs(_DECAY, decay)


_DECAY = sympy.Symbol("decay", positive=True)


def _area(proof: Evidence) -> Expr:
    """The integral of min(1, v^−decay) over v > 0."""
    v = sympy.Symbol("v", positive=True)
    beyond = v ** (1 - _DECAY) / (_DECAY - 1)
    proof.equal(
        "For p > 1, v^(1−p)/(p − 1) is the integral of v^−p from v on, so the sum is at most "
        "S·p/(p − 1).",
        -beyond.diff(v) * v,
        v**-_DECAY * v,
    )
    proof.trust("The sum over i ≥ 1 of a falling function is at most its integral from 0.")
    return sympy.factor(1 + beyond.subs(v, 1))


def least_count(proof: Evidence, length: Expr, share: Expr) -> Expr:
    """At least this many whole numbers lie in an interval of a length of 1 or more."""
    whole = 1 + nonnegatives("whole")
    proof.ordered(
        f"An interval of length k ≥ 1 holds at least ⌊k⌋ ≥ {share}·k modes.",
        share * (whole + units("fraction")),
        whole,
    )
    return share * length


def branches(term: Expr) -> list[Expr]:
    """A term with one minimum in it equals one of these."""
    (minimum,) = term.atoms(sympy.Min)
    return [term.xreplace({minimum: option}) for option in minimum.args]


def state_product(
    proof: Evidence, template: str, bound: Expr, reached: Expr, where: Substitution
) -> Expr:
    """Certify that the lower bound `reached` is at least `bound`, then state and return that."""
    powers_ordered(proof, "Those modes alone give the rate.", bound, reached, where)
    bases = {power: nonnegatives("power") for power in bound.atoms(sympy.Pow)}
    proof.states(template, proof.ordered("That bound is not negative.", 0, bound, where=bases))
    return bound
