"""Steps that hold a proved formula against the world: exact risks, and the function users call.

A proof rests on what it takes on trust, and says nothing of the code around a bound's formula.
These steps test both, on the awkward runs of `cases`.
"""

import math
import sys
from collections.abc import Callable

import numpy as np
import sympy

from spectral.errors import SpectralError
from spectral.paper.claims.cases import Case, cases
from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.facts import Fact, Ground, varies
from spectral.paper.claims.notation import GAP
from spectral.paper.claims.printing import formulas_of
from spectral.paper.claims.values import ROUNDING, has_value, is_true, value_of
from spectral.theory.exact import Expr

Choice = Callable[[Case], bool]

_LEAST_CASES = 3


def any_run(_: Case) -> bool:
    return True


def without_momentum(case: Case) -> bool:
    return bool(case.values[GAP] == 1)


def with_momentum(case: Case) -> bool:
    return not without_momentum(case)


def holds(proof: Evidence, *facts: Fact) -> None:
    """These facts, and all that is trusted or defined in numbers, hold for exact risks."""
    inside = [case for case in proof.shared(cases) if case.meets(proof.hypotheses)]
    rests_on = proof.cited(Ground.TRUST, Ground.DEFINITION)
    for case in inside:
        for fact in *facts, *(x for x in rests_on if has_value(x.whole, case.outcome)):
            if not is_true(fact, case.outcome):
                proof.measure(f"⟦{formulas_of(fact)}⟧ fails for {_described(case)}.", False)
    met = min(
        sum(all(np.all(value_of(x, case.values)) for x in fact.conditions) for case in inside)
        for fact in facts
    )
    proof.measure(
        f"It holds for the exact risks of {met} runs that meet its hypotheses, at extreme scales.",
        met >= _LEAST_CASES,
    )


def returns(
    proof: Evidence, function: Callable[..., object], among: Choice, **fields: Expr
) -> None:
    """A bound on a run has these fields, and refuses just the runs outside the hypotheses."""

    def call(case: Case) -> dict[str, float]:
        bound = function(case.problem, case.schedule, case.method, batch_size=case.batch_size)
        return {name: getattr(bound, name) for name in fields}

    _compare(proof, function.__name__, call, among, fields)


def returns_least(proof: Evidence, function: Callable[..., float], least: Expr) -> None:
    """The same for a lower bound, which takes a problem and T."""

    def call(case: Case) -> dict[str, float]:
        return {"value": function(case.problem, case.schedule.steps, batch_size=case.batch_size)}

    _compare(proof, function.__name__, call, any_run, {"value": least})


def _compare(
    proof: Evidence,
    name: str,
    call: Callable[[Case], dict[str, float]],
    among: Choice,
    fields: dict[str, Expr],
) -> None:
    outcomes = []
    for case in filter(among, proof.shared(cases)):
        try:
            returned = call(case)
        except SpectralError:
            returned = None
        outcomes.append(inside := case.meets(proof.hypotheses))
        if inside != bool(returned):
            verb = "refuses" if inside else "accepts"
            proof.measure(f"`bounds.{name}` wrongly {verb} {_described(case)}.", False)
        for field, value in (returned or {}).items():
            stated = float(value_of(fields[field], case.values))
            agrees = math.isclose(value, stated, rel_tol=ROUNDING, abs_tol=sys.float_info.min)
            if not agrees and not _is_on_an_edge(fields[field], case):
                wrong = f"`bounds.{name}` has the {field} {value:.12g}, not {stated:.12g}"
                proof.measure(f"{wrong}, for {_described(case)}.", False)
    proof.measure(
        f"`bounds.{name}` returns this formula's value in {sum(outcomes)} runs, and refuses the "
        f"{outcomes.count(False)} that break a hypothesis.",
        min(outcomes.count(True), outcomes.count(False)) >= _LEAST_CASES,
    )


def _is_on_an_edge(formula: Expr, case: Case) -> bool:
    """Whether rounding decides which of a formula's cases some mode is in."""
    tests = [x for x in formula.atoms(sympy.Ge) if varies(x)]
    return any(np.any(value_of(sympy.Eq(*x.args), case.values)) for x in tests)


def _described(case: Case) -> str:
    return f"{case.schedule!r} and {case.method!r} on {case.problem!r}"
