"""Whether some relations imply another, as a query in SMT-LIB, and z3's answer to it.

Symbols are real, and keep their declared signs and integrality. A relation is true only where both
of its sides have a real value, and so is its negation. So an assumption 1/x > y says that x ≠ 0,
and a goal (1/x)² ≥ 0 follows only if x ≠ 0 does. An implication says nothing where its premise
has no value.

Arithmetic, roots, Abs, Min, Max, floor and ceiling are translated exactly. Any other term, such as
exp(x) or x**t, is opaque: a new variable, of which only the domain and the sign are known.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import sympy
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

from spectral.errors import SpectralError
from spectral.theory.exact import Expr

_LARGEST_ROOT = 16
"""A higher root is opaque, since its polynomial would stall the solver."""
_SIGNS = {
    "positive": "(> {} 0.0)",
    "negative": "(< {} 0.0)",
    "nonnegative": "(>= {} 0.0)",
    "nonpositive": "(<= {} 0.0)",
    "nonzero": "(distinct {} 0.0)",
}


@dataclass(frozen=True)
class Answer:
    """As a truth value, it is true only if the goal was proved.

    Attributes:
        verdict: "refuted" if at `model` the assumptions hold and the goal is false or has no value.
        model: Exact values of the symbols and opaque terms. Beside "unknown" it is no refutation,
            since those terms may not take these values.
        reason: If unknown, why.
    """

    verdict: Literal["proved", "refuted", "unknown"]
    model: dict[Expr, Expr] | None = None
    reason: str = ""

    def __bool__(self) -> bool:
        return self.verdict == "proved"


def implies(assumptions: Iterable[Expr], goal: Expr, *, seconds: float = 10) -> Answer:
    """Whether the goal has a value and holds wherever all the assumptions do.

    Assumptions that contradict each other imply anything. To rule that out, see that they do not
    imply `sympy.false`.

    >>> x, y = sympy.symbols("x y")
    >>> implies([x > 0], x + 1 / x >= 2).verdict
    'proved'
    >>> implies([x >= 0], x + 1 / x >= 2).model
    {x: 0}
    """
    return Query(assumptions, goal).solve(seconds)


def smtlib(assumptions: Iterable[Expr], goal: Expr) -> str:
    """The script that `implies` hands to z3. Any solver's `unsat` is a proof."""
    return Query(assumptions, goal).script()


class Query:
    """The search for a point at which the assumptions hold and the goal does not."""

    def __init__(self, assumptions: Iterable[Expr], goal: Expr) -> None:
        self._lines: list[str] = []
        self._terms: dict[Expr, str] = {}
        self._domains: dict[Expr, tuple[str, ...]] = {}
        self._variables: dict[Expr, tuple[str, str]] = {}
        """The name and sort of each symbol and opaque term."""
        self._has_integers = False
        for assumption in assumptions:
            self.assume(assumption)
        self._assert(f"(not {self._formula(goal)})")

    def assume(self, relation: Expr) -> None:
        self._assert(self._formula(relation))

    def script(self) -> str:
        logic = "QF_NIRA" if self._has_integers else "QF_NRA"
        return "\n".join([f"(set-logic {logic})", *self._lines, "(check-sat)", ""])

    def solve(self, seconds: float) -> Answer:
        import z3

        context = z3.Context()  # so that no answer depends on earlier queries
        solver = z3.Tactic("qfnra-nlsat", context).solver()
        solver.set(timeout=int(min(max(1000 * seconds, 1), 2**31)))
        solver.from_string(self.script())
        result = solver.check()
        if result == z3.unsat:
            return Answer("proved")
        if result == z3.unknown:
            why = solver.reason_unknown()
            late = why in ("timeout", "canceled")
            return Answer("unknown", None, f"z3 ran out of its {seconds:.3g} s" if late else why)
        found, sorts = solver.model(), {"Int": z3.Int, "Real": z3.Real}
        model = {
            part: _number(found.eval(sorts[sort](name, context), model_completion=True))
            for part, (name, sort) in self._variables.items()
        }
        for part, value in model.items():
            if not (part.is_Symbol and sympy.check_assumptions(value, part)):
                return Answer("unknown", model, f"z3 knows too little about {part}")
        return Answer("refuted", model)

    def _assert(self, formula: str) -> None:
        self._lines.append(f"(assert {formula})")

    def _formula(self, claim: Expr, negated: bool = False) -> str:
        if isinstance(claim, bool) or claim is sympy.true or claim is sympy.false:
            return "true" if bool(claim) != negated else "false"
        if isinstance(claim, sympy.Not):
            return self._formula(claim.args[0], not negated)
        if isinstance(claim, sympy.Implies):
            premise, conclusion = claim.args
            parts = [self._formula(premise), self._formula(conclusion, negated)]
            return _applied("and" if negated else "=>", parts)
        if isinstance(claim, sympy.And | sympy.Or):
            word = "and" if isinstance(claim, sympy.And) != negated else "or"
            return _applied(word, [self._formula(x, negated) for x in claim.args])
        if not isinstance(claim, Relational):
            raise SpectralError(f"{claim!r:.60} is no relation, nor an And, Or or Not of them.")
        sign = {"==": "=", "!=": "distinct"}.get(claim.rel_op, claim.rel_op)
        relation = _applied(sign, [self._term(side) for side in claim.args])
        truth = f"(not {relation})" if negated else relation
        return _applied("and", [*self._domain(*claim.args), truth])

    def _domain(self, *parts: Expr) -> tuple[str, ...]:
        """The conditions under which terms that were translated all have a real value."""
        return tuple(dict.fromkeys(x for part in parts for x in self._domains[part]))

    def _term(self, part: Expr) -> str:
        if part not in self._terms:
            self._terms[part], self._domains[part] = self._translated(part)
        return self._terms[part]

    def _translated(self, part: Expr) -> tuple[str, tuple[str, ...]]:
        if not isinstance(part, sympy.Expr) or part.is_Matrix or part.is_Float:
            raise SpectralError(f"A proof takes exact numbers, but {part!r:.60} is none.")
        if part.is_Rational:
            size = f"{abs(part.p)}.0" if part.q == 1 else f"(/ {abs(part.p)}.0 {part.q}.0)"
            return size if part.p >= 0 else f"(- {size})", ()
        if isinstance(part, sympy.CRootOf) and part.is_real:
            return self._algebraic(part), ()
        if part.is_Atom and (part.is_real is False or part is sympy.nan):
            return "0.0", ("false",)
        if part.is_Atom or isinstance(part, AppliedUndef | sympy.Indexed):
            return self._variable(part), ()
        if part.func not in _KNOWN:
            value = self._variable(part)
            return value, (self._declared(f"{part} is real", "Bool"),)
        inner = [self._term(x) for x in part.args]
        value, conditions = self._operation(part, inner)
        return value, (*self._domain(*part.args), *conditions)

    def _operation(self, part: Expr, inner: list[str]) -> tuple[str, list[str]]:
        """Its value, and what it asks of its arguments."""
        x = inner[0]
        if part.is_Add or part.is_Mul:
            return _applied("+" if part.is_Add else "*", inner), []
        if part.is_Pow:
            return self._power(part, *inner)
        if part.func is sympy.Abs:
            return f"(let ((a {x})) (ite (>= a 0.0) a (- a)))", []
        if part.func in (sympy.Min, sympy.Max):
            pick = f"(ite ({'<=' if part.func is sympy.Min else '>='} a b) a b)"
            return reduce(lambda a, b: f"(let ((a {a}) (b {b})) {pick})", inner), []
        if part.func in (sympy.floor, sympy.ceiling):
            whole = f"(to_real {self._declared(part, 'Int')})"
            gap = f"(- {x} {whole})" if part.func is sympy.floor else f"(- {whole} {x})"
            self._assert(f"(and (<= 0.0 {gap}) (< {gap} 1.0))")
            return whole, []
        value = self._variable(part)
        if part.func is sympy.exp:
            self._assert(f"(> {value} 0.0)")
        return value, [f"(> {x} 0.0)"] * (part.func is sympy.log)

    def _power(self, part: Expr, base: str, exponent: str) -> tuple[str, list[str]]:
        if not (part.exp.is_Rational and part.exp.q <= _LARGEST_ROOT):
            value = self._variable(part)
            self._assert(f"(=> (> {base} 0.0) (> {value} 0.0))")
            self._assert(f"(=> (= {base} 0.0) (= {value} (ite (= {exponent} 0.0) 1.0 0.0)))")
            allowed = f"({'distinct' if part.exp.is_integer else '>'} {base} 0.0)"
            return value, [f"(or {allowed} (and (= {base} 0.0) (>= {exponent} 0.0)))"]
        p, q = part.exp.p, part.exp.q
        if q > 1 and p == 1:
            root = self._declared(part, "Real")
            self._assert(f"(>= {root} 0.0)")
            self._assert(f"(=> (>= {base} 0.0) (= {_raised(root, q)} {base}))")
            return root, [f"(>= {base} 0.0)"]
        conditions = []
        if q > 1:
            root = sympy.Pow(part.base, sympy.Rational(1, q), evaluate=False)
            base, conditions = self._term(root), [*self._domain(root)]
        if p >= 0:
            return _raised(base, p), conditions
        return _raised(f"(/ 1.0 {base})", -p), [*conditions, f"(distinct {base} 0.0)"]

    def _algebraic(self, number: Expr) -> str:
        """The one root of its polynomial between two fractions."""
        root = self._term(x := sympy.Dummy("root"))
        del self._variables[x]
        low, high = number.poly.intervals()[number.index][0]
        self.assume(sympy.Eq(number.poly.as_expr(x), 0) & (low <= x) & (x <= high))
        return root

    def _variable(self, part: Expr) -> str:
        sort = "Int" if part.is_Symbol and part.is_integer else "Real"
        name = self._declared(part, sort)
        self._variables[part] = name.strip("|"), sort
        value = f"(to_real {name})" if sort == "Int" else name
        if sign := next((x for x in _SIGNS if getattr(part, f"is_{x}")), None):
            self._assert(_SIGNS[sign].format(value))
        return value

    def _declared(self, meaning: Expr, sort: str) -> str:
        """A new constant. Its number keeps it apart from keywords, and from symbols of one name."""
        label = re.sub(r"[|\\\s]+", " ", str(meaning))
        name = f"|{label} #{len(self._lines)}|"
        self._lines.append(f"(declare-const {name} {sort})")
        self._has_integers |= sort == "Int"
        return name


_KNOWN = (
    *(sympy.Add, sympy.Mul, sympy.Pow, sympy.Abs, sympy.Min, sympy.Max),
    *(sympy.floor, sympy.ceiling, sympy.exp, sympy.log, sympy.sin, sympy.cos),
)
"""The operations whose domains are known."""


def _applied(operator: str, arguments: list[str]) -> str:
    return arguments[0] if len(arguments) == 1 else f"({operator} {' '.join(arguments)})"


def _raised(base: str, power: int) -> str:
    """By squaring, since SMT-LIB has no powers."""
    if power < 2:
        return base if power else "1.0"
    rest = _raised("(* a a)", power // 2)
    return f"(let ((a {base})) {f'(* a {rest})' if power % 2 else rest})"


def _number(value: Expr) -> Expr:
    """One of z3's numerals in sympy."""
    if value.is_int():
        return sympy.Integer(value.as_long())
    if not hasattr(value, "poly"):
        return sympy.Rational(value.numerator_as_long(), value.denominator_as_long())
    polynomial = sympy.Poly([_number(x) for x in reversed(value.poly())], sympy.Symbol("x"))
    return sympy.rootof(polynomial, value.index() - 1, radicals=True)
