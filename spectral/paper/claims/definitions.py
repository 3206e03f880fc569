"""When equations only say what a sequence stands for, so that they add nothing to what is known.

They do if each gives a new case of a new sequence, in terms that do not lead back to that case.
"""

from collections.abc import Iterable

import sympy
from sympy.core.function import AppliedUndef
from sympy.utilities.iterables import strongly_connected_components

from spectral.paper.claims import facts
from spectral.paper.claims.facts import Formula, StepFailedError
from spectral.paper.claims.printing import shown
from spectral.theory.exact import Expr


class Definitions:
    """The defining equations of a proof, with those of the claims that it draws on."""

    def __init__(self, hypotheses: Iterable[facts.Fact]) -> None:
        self.equations: tuple[Formula, ...] = ()
        self._constrained = {use.func for x in hypotheses for use in x.whole.atoms(AppliedUndef)}

    def add(self, equations: Iterable[Formula]) -> None:
        """Take in equations that are each in order, unless they clash with what there is."""
        known = list(self.equations)
        for equation in equations:
            if equation in known:
                continue
            if equation.lhs.func in self._constrained:
                raise _refusal(equation, "a hypothesis is about that sequence")
            for other in known:
                if _overlap(equation.lhs, other.lhs):
                    raise _refusal(equation, f"it conflicts with {shown(other)}")
            known.append(equation)
        _require_no_circle(known)
        self.equations = tuple(known)


def require_definition(equation: Formula) -> None:
    """Refuse all but f(…) = a value that f can have, at variables or at steps of a count."""
    if not isinstance(equation, sympy.Eq) or not isinstance(equation.lhs, AppliedUndef):
        raise _refusal(equation, "it gives no value to a new sequence")
    case, body = equation.args
    if getattr(case, "in_notation", False):
        raise _refusal(equation, "that sequence already has a meaning")
    variables = [x for place in case.args for x in place.free_symbols]
    if not all(x.is_Dummy or x.is_Integer or _offset(x) for x in case.args):
        raise _refusal(equation, "a place holds neither a variable, a whole number nor k + 1, …")
    if len(set(variables)) < len(variables) or not facts.variables_in(body) <= set(variables):
        raise _refusal(equation, "each of its variables must stand once on the left")
    fits = sympy.check_assumptions(body, **case.func.default_assumptions)
    if facts.defined(body) or not fits or (facts.varies(body) and not facts.varies(case)):
        raise _refusal(equation, "its right side may have no value that the sequence can take")


def _offset(place: Expr) -> int:
    """c if the place is k + c, for a variable k from `naturals` and c = 1, 2, …, or else 0."""
    offset, variable = place.as_coeff_Add()
    return int(offset) if facts.is_count(variable) and offset.is_Integer and offset > 0 else 0


def _overlap(first: Expr, second: Expr) -> bool:
    if first.func != second.func or len(first.args) != len(second.args):
        return False
    # A variable is any value in its range, so the two sides must not share it.
    renamed = second.xreplace({x: sympy.Dummy(**x.assumptions0) for x in second.free_symbols})
    places = zip(first.args, renamed.args, strict=True)
    return not any((own - other).is_nonzero for own, other in places)


def _require_no_circle(equations: list[Formula]) -> None:
    """Sequences that lead back to each other must do so at an earlier last place."""
    calls = [(x, use) for x in equations for use in x.rhs.atoms(AppliedUndef)]
    edges = [(x.lhs.func, use.func) for x, use in calls]
    groups = strongly_connected_components((list({f for edge in edges for f in edge}), edges))
    group_of = {function: i for i, group in enumerate(groups) for function in group}
    for equation, use in calls:
        if group_of[equation.lhs.func] == group_of[use.func] and not _precedes(use, equation.lhs):
            raise _refusal(equation, "it goes round in a circle")


def _precedes(use: Expr, case: Expr) -> bool:
    if not use.args or not case.args:
        return False
    return case.args[-1] - use.args[-1] in map(sympy.S, range(1, _offset(case.args[-1]) + 1))


def _refusal(equation: Formula, cause: str) -> StepFailedError:
    return StepFailedError(
        f"{shown(equation)} is no definition, as {cause}. Prove it, or take it on trust."
    )
