"""What a proof is made of: formulas that hold, each with the reason that it does.

A formula has three sorts of symbol. A *quantity* has one meaning in a run, as T has. One that is
`PerMode` has a value for each mode, and a fact about it holds in every mode. A *variable* stands
for any value in its range, so a fact about it may be taken `at` any of those.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import count

import sympy
from sympy.core.function import AppliedUndef

from spectral.errors import SpectralError
from spectral.theory.exact import Expr

Formula = Expr
"""A sympy relation."""
Formulas = Formula | Iterable[Formula]


class StepFailedError(SpectralError):
    """A step of a check did not hold."""


class PerMode(sympy.Symbol):  # type: ignore[misc]
    """A quantity that has a value for each mode."""


class Unit(sympy.Dummy):  # type: ignore[misc]
    """A variable that ranges over [0, 1]."""


class Total(sympy.Function):  # type: ignore[misc]
    """The sum of its argument over the modes."""

    is_real = True


def units(names: str) -> Expr:
    """Variables that range over [0, 1] in the steps of a proof.

    Args:
        names: Their names, with spaces between.

    Returns:
        One sympy symbol, or a tuple of several.
    """
    return sympy.symbols(names, cls=Unit, nonnegative=True)


def nonnegatives(names: str) -> Expr:
    """Variables that range over [0, ∞) in the steps of a proof.

    Args:
        names: Their names, with spaces between.

    Returns:
        One sympy symbol, or a tuple of several.
    """
    return sympy.symbols(names, cls=sympy.Dummy, nonnegative=True)


def reals(names: str) -> Expr:
    """Variables that range over all real numbers in the steps of a proof.

    Args:
        names: Their names, with spaces between.

    Returns:
        One sympy symbol, or a tuple of several.
    """
    return sympy.symbols(names, cls=sympy.Dummy, real=True)


def positives(names: str) -> Expr:
    return sympy.symbols(names, cls=sympy.Dummy, positive=True)


def naturals(names: str) -> Expr:
    """Variables that range over 0, 1, 2, … in the steps of a proof.

    Args:
        names: Their names, with spaces between.

    Returns:
        One sympy symbol, or a tuple of several.
    """
    return sympy.symbols(names, cls=sympy.Dummy, integer=True, nonnegative=True)


def is_count(part: Expr) -> bool:
    """Whether it is a variable that ranges over all of 0, 1, 2, …"""
    return type(part) is sympy.Dummy and part.assumptions0 == naturals("k").assumptions0


_SERIALS = count()


def sequences(names: str, **properties: bool) -> Expr:
    """New real functions, such as a mode's error y(t), of which only facts say anything.

    Args:
        names: Their names, with spaces between.
        **properties: What sympy may assume of their values, such as `nonnegative=True`.
            `in_notation=True` says that they have a meaning, which no definition may change.

    Returns:
        One sympy function, or a tuple of several.
    """
    return sympy.symbols(names, cls=sympy.Function, real=True, serial=next(_SERIALS), **properties)


def variables_in(*parts: Expr) -> set[Expr]:
    return set(sympy.Tuple(*parts).atoms(sympy.Dummy))


def varies(part: Expr) -> bool:
    """Whether it may differ from mode to mode."""
    if isinstance(part, AppliedUndef) and not getattr(part, "same_for_all_modes", False):
        return True
    return isinstance(part, PerMode) or (part.func is not Total and any(map(varies, part.args)))


def total(term: Expr) -> Expr:
    """Σ over the modes, with sums taken apart and common factors in front."""
    if term.is_Add:
        return sympy.Add(*map(total, term.args))
    own, common = sympy.sift(sympy.Mul.make_args(term), varies, binary=True)
    rest = sympy.Mul(*own)
    return sympy.Mul(*common) * (total(rest) if rest.is_Add else Total(rest))


def same(left: Expr, right: Expr) -> tuple[Formula, ...]:
    """The equations between two scalars, or between the entries of two matrices."""
    return tuple(sympy.Eq(*pair, evaluate=False) for pair in paired(left, right))


def paired(left: Expr, right: Expr) -> list[tuple[Expr, Expr]]:
    sides = (sympy.sympify(side, strict=True) for side in (left, right))
    return list(zip(*(side if side.is_Matrix else [side] for side in sides), strict=True))


def listed(*groups: Formulas) -> tuple[Formula, ...]:
    """The formulas among these, without any that sympy took to be true or that say a = a."""
    found: list[Formula] = []
    for group in groups:
        several = isinstance(group, Iterable) and not isinstance(group, str)
        found += listed(*group) if several else [_formula(group)]
    telling = (x for x in found if x is not sympy.true and not _compares_with_itself(x))
    return tuple(dict.fromkeys(telling))


def _formula(value: object) -> Formula:
    formula = sympy.sympify(value, strict=True)
    if isinstance(formula, sympy.Expr) and not formula.is_Relational:
        raise StepFailedError(f"{formula} is no relation.")
    return formula


def _compares_with_itself(formula: Formula) -> bool:
    return isinstance(formula, sympy.Eq | sympy.Le | sympy.Ge) and formula.lhs == formula.rhs


_OPERATIONS = (
    *(sympy.Add, sympy.Mul, sympy.Pow, sympy.Abs, sympy.Min, sympy.Max, sympy.floor, sympy.ceiling),
    *(sympy.exp, sympy.log, sympy.sin, sympy.cos, AppliedUndef),
)
"""Those of which `defined` knows where they have a real value."""


def defined(*parts: Expr) -> tuple[Formula, ...]:
    """What it takes for these to have real values, where the symbols' signs do not show it."""
    needs = []
    walk = sympy.preorder_traversal(sympy.Tuple(*parts))
    for part in walk:
        if part.func is Total:
            walk.skip()
        elif part.func is sympy.Piecewise:
            walk.skip()
            if part.args[-1].cond is not sympy.true:
                raise StepFailedError(f"{part} needs a last case for all that is left.")
            for value, test in part.args:
                needs += [*defined(test), *(sympy.Implies(test, x) for x in defined(value))]
        elif part.is_Float or part in (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I):
            raise StepFailedError(f"A proof takes exact real numbers, and {part} is none.")
        elif isinstance(part, sympy.Expr) and part.args and not isinstance(part, _OPERATIONS):
            raise StepFailedError(f"A proof cannot tell where {part} has a real value.")
        elif part.func is sympy.log or (part.is_Pow and not part.exp.is_integer):
            needs.append(part.args[0] > 0)
        elif part.is_Pow and not part.exp.is_nonnegative and not part.base.is_positive:
            needs.append(sympy.Ne(part.base, 0, evaluate=False))
    return listed(needs)


def in_range(variable: Expr, value: Expr) -> tuple[Formula, ...]:
    """What it takes for a variable to have this value."""
    if not isinstance(variable, sympy.Dummy):
        raise StepFailedError(f"{variable} has one meaning, and takes no other value.")
    checked = ("real", "integer", "nonnegative", "positive")
    plain = sympy.Dummy(**{kind: True for kind in checked if getattr(variable, f"is_{kind}")})
    if variable.assumptions0 != plain.assumptions0:
        raise StepFailedError(f"{variable.name} has a range that a proof cannot check.")
    if variable.is_integer and not value.is_integer:
        raise StepFailedError(f"{variable.name} takes whole numbers, which {value} may not be.")
    low = value > 0 if variable.is_positive else value >= 0 if variable.is_nonnegative else True
    return listed(low, value <= 1 if isinstance(variable, Unit) else True, defined(value))


def _require_common_in_sums(values: Mapping[Expr, Expr], *parts: Expr) -> None:
    summed_over = variables_in(*sympy.Tuple(*parts).atoms(Total))
    if any(varies(values[name]) for name in summed_over & values.keys()):
        raise StepFailedError("A variable in a sum has one value for all the modes.")


class Ground(Enum):
    """Why a fact holds.

    Attributes:
        HYPOTHESIS: The claim assumes it.
        DEFINITION: It says what a new sequence stands for.
        TRUST: No machine checks it.
        PROOF: A step derived it.
    """

    HYPOTHESIS = auto()
    DEFINITION = auto()
    TRUST = auto()
    PROOF = auto()


@dataclass(frozen=True, eq=False)
class Fact:
    """Formulas that hold wherever some conditions do. A step takes facts, and returns one.

    Attributes:
        ground: Why they hold: as a hypothesis, by definition, on trust or by a step.
        text: The fact in words.
        formulas: The sympy relations that hold.
        conditions: Those under which they do.
        needs: The facts without which it may not be cited.
        general: The fact that this is a case of, if any.
    """

    ground: Ground
    text: str
    formulas: tuple[Formula, ...]
    conditions: tuple[Formula, ...] = ()
    needs: tuple["Fact", ...] = ()
    general: "Fact | None" = None

    def at(self, values: Mapping[Expr, Expr]) -> "Fact":
        """The case in which some variables have these values.

        Args:
            values: A sympy expression for each. That it is in range becomes a condition.

        Returns:
            The `Fact`.
        """
        exact = {name: sympy.sympify(value, strict=True) for name, value in values.items()}
        ranges = [in_range(name, value) for name, value in exact.items()]
        _require_common_in_sums(exact, *self.formulas, *self.conditions)
        return replace(
            self,
            formulas=listed(formula.xreplace(exact) for formula in self.formulas),
            conditions=listed(ranges, [formula.xreplace(exact) for formula in self.conditions]),
            general=self.general or self,
        )

    @cached_property
    def whole(self) -> Formula:
        """All of it as one sympy relation, conjunction or implication."""
        return sympy.Implies(sympy.And(*self.conditions), sympy.And(*self.formulas))

    @property
    def bound(self) -> Expr:
        """The right side of its first formula."""
        return self.formulas[0].rhs


def hypothesis(text: str, *formulas: Formulas, given: Formulas = ()) -> Fact:
    """A condition of a claim. Only a claim that lists it may cite it.

    Args:
        text: The condition in words.
        *formulas: The same as sympy relations, where it can be.
        given: Relations that limit it to one case.

    Returns:
        The `Fact`, for `claim` and for the steps.
    """
    return Fact(Ground.HYPOTHESIS, text, listed(formulas), listed(given))


def definition(text: str, *equations: Formulas) -> Fact:
    """What new sequences stand for. A step that cites it checks that it says no more."""
    return Fact(Ground.DEFINITION, text, listed(equations))


def trusted(
    text: str, *formulas: Formulas, given: Formulas = (), needs: Iterable[Fact] = ()
) -> Fact:
    """What no machine checks. A claim that cites it lists it as taken on trust."""
    return Fact(Ground.TRUST, text, listed(formulas), listed(given), tuple(needs))


@dataclass(frozen=True, eq=False)
class Name:
    """A short name for a formula. Only a step that cites it sees the formula.

    Attributes:
        function: The sympy function that stands for it. Call the `Name` to apply it.
        variables: Its parameters.
        body: The formula.
    """

    function: Expr
    variables: tuple[Expr, ...]
    body: Expr

    def __call__(self, *values: Expr) -> Expr:
        return self.function(*values)

    def unfolded(self, formula: Formula) -> Formula:
        """Internal: write the name out.

        Args:
            formula: Any sympy expression.

        Returns:
            It, with the body in each place of the name.
        """
        bodies = {}
        for use in formula.atoms(self.function):
            values = dict(zip(self.variables, use.args, strict=True))
            if any(in_range(name, value) for name, value in values.items() if name != value):
                raise StepFailedError(f"{use} may be outside the range of its definition.")
            _require_common_in_sums(values, self.body)
            bodies[use] = self.body.xreplace(values)
        return formula.xreplace(bodies)
