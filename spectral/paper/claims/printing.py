"""Expressions as the statements show them."""

import re

import sympy
from sympy.printing.str import StrPrinter

from spectral.theory.exact import Expr


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Dummy(self, symbol: sympy.Dummy) -> str:
        return str(symbol.name)

    def _as_ordered_terms(self, expr: Expr, order: str | None = None) -> list[Expr]:
        """What is added comes before what is subtracted."""
        return sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())


def shown(expression: Expr) -> str:
    """An expression in the notation of the verdicts.

    >>> x, steps = sympy.symbols("x T")
    >>> shown(1 - 3 * x**2 / steps**5)
    '1 − 3·x²/T^5'
    """
    value = sympy.sympify(expression, strict=True)
    text = _Printer().doprint(value.tolist() if value.is_Matrix else value)
    text = re.sub(r"\*\*2(?!\d)", "²", text)
    for plain, pretty in {"**": "^", "*": "·", "-": "−", "sqrt": "√", "Min": "min"}.items():
        text = text.replace(plain, pretty)
    return text
