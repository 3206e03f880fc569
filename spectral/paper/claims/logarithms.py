"""Relations between products of powers, as relations between sums of logarithms."""

import sympy

from spectral.paper.claims.facts import Formula, StepFailedError
from spectral.paper.claims.printing import shown
from spectral.theory.exact import Expr


def is_product(part: Expr) -> bool:
    factors = sympy.Mul.make_args(part) if isinstance(part, sympy.Expr) else ()
    return bool(factors) and all(x.is_Pow or x.is_Symbol or x.is_positive for x in factors)


def in_logarithms(relation: Formula) -> Formula:
    """It says the same wherever the `bases` of both sides are positive."""
    return relation.func(*map(_logarithm, relation.args), evaluate=False)


def bases(product: Expr) -> set[Expr]:
    """All of them, even those whose logarithms cancel."""
    if product.is_Mul:
        return set().union(*map(bases, product.args))
    return bases(product.base) if product.is_Pow else {product}


def _logarithm(product: Expr) -> Expr:
    """In the logarithms of its bases and of primes."""
    if product.is_Rational and product > 0:
        return sympy.Add(*(n * sympy.log(prime) for prime, n in sympy.factorrat(product).items()))
    if product.is_Mul:
        return sympy.Add(*map(_logarithm, product.args))
    if product.is_Pow:
        return product.exp * _logarithm(product.base)
    if product.is_nonpositive:
        raise StepFailedError(f"{shown(product)} has no logarithm.")
    return sympy.log(product)
