"""Expressions and facts as the verdicts show them."""

import re
from collections.abc import Iterable

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from spectral.paper.claims.facts import Fact, Formula
from spectral.theory.exact import Expr

_SIGNS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥"}
_PRETTY = {"**": "^", "*": "·", "-": "−", "sqrt": "√", "Min(": "min(", "Total": "Σ", "log(": "ln("}


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Dummy(self, symbol: sympy.Dummy) -> str:
        return str(symbol.name)

    def _print_Function(self, call: Expr) -> str:
        return str(super()._print_Function(call)).removesuffix("()")

    def _print_Relational(self, relation: Formula) -> str:
        left, right = map(self._print, relation.args)
        return f"{left} {_SIGNS.get(relation.rel_op, relation.rel_op)} {right}"

    def _print_Abs(self, value: Expr) -> str:
        return f"|{self._print(value.args[0])}|"

    def _print_Or(self, formula: Formula) -> str:
        return f"({' or '.join(map(self._print, formula.args))})"

    def _print_Implies(self, formula: Formula) -> str:
        return "(if {}, then {})".format(*map(self._print, formula.args))

    def _print_And(self, formula: Formula) -> str:
        return " and ".join(map(self._print, formula.args))

    def _print_Piecewise(self, cases: Expr) -> str:
        *first, (last, _) = cases.args
        chosen = (f"{self._print(value)} if {self._print(test)}, " for value, test in first)
        return f"[{''.join(chosen)}else {self._print(last)}]"

    def _as_ordered_terms(self, expr: Expr, order: str | None = None) -> list[Expr]:
        """What is added comes before what is subtracted."""
        return sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())

    def parenthesize(self, item: Expr, level: int, strict: bool = False) -> str:
        if item.is_Symbol and item.name.endswith("²") and level >= PRECEDENCE["Pow"]:
            return f"({item.name})"
        return str(super().parenthesize(item, level, strict))


def shown(expression: Expr) -> str:
    """An expression in the notation of the verdicts.

    >>> x, steps = sympy.symbols("x T")
    >>> shown(x <= 1 - 3 * x**2 / steps**5)
    'x ≤ 1 − 3·x²/T^5'
    """
    text = re.sub(r"\*\*2(?!\d)", "²", _Printer().doprint(sympy.sympify(expression, strict=True)))
    for plain, pretty in _PRETTY.items():
        text = text.replace(plain, pretty)
    return text


def formulas_of(fact: Fact) -> str:
    formulas = joined(fact.formulas)
    return f"if {joined(fact.conditions)}, then {formulas}" if fact.conditions else formulas


def in_full(fact: Fact) -> str:
    return f"{fact.text} ⟦{formulas_of(fact)}⟧" if fact.formulas else fact.text


def joined(formulas: Iterable[Formula]) -> str:
    return " and ".join(map(shown, formulas))
