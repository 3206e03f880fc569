"""The rules by which a proof makes a new fact. There is no other way to get one.

A step names its goal and cites its reasons, and sees nothing else.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import sympy

from spectral.docstrings import documented
from spectral.paper.claims import facts, logarithms
from spectral.paper.claims.definitions import Definitions, require_definition
from spectral.paper.claims.facts import (
    Fact,
    Formula,
    Formulas,
    Ground,
    Name,
    StepFailedError,
    listed,
    varies,
)
from spectral.paper.claims.obligations import NotShownError, Obligation, Premise, discharged
from spectral.paper.claims.printing import formulas_of, joined, shown
from spectral.paper.claims.results import Kind, Line
from spectral.theory.exact import Expr

Reason = Fact | Name


class Deduction:
    """The facts of one claim, and the steps that led to them."""

    def __init__(self, hypotheses: Sequence[Fact] = ()) -> None:
        self.hypotheses = tuple(hypotheses)
        self.lines: list[Line] = []
        self._labels: dict[Reason, str] = {x: f"H{i}" for i, x in enumerate(hypotheses, 1)}
        self._counts = Counter[str]()
        self._supposed: tuple[Formula, ...] = ()
        self._definitions = Definitions(hypotheses)
        self._cases_assumed: dict[Fact, None] = {}

    def cited(self, *grounds: Ground) -> list[Fact]:
        """Internal: the facts so far that hold on these grounds.

        Args:
            *grounds: Any of them.

        Returns:
            The facts, in the order of their first use.
        """
        return [x for x in self._labels if isinstance(x, Fact) and x.ground in grounds]

    @documented
    def show(self, text: str, goal: Formulas, *reasons: Reason, given: Formulas = ()) -> Fact:
        """Derive a formula from the reasons, for all values of its symbols.

        Args:
            given: Relations to suppose in this step, which become conditions of its fact.

        Returns:
            The `Fact`.
        """
        with self.suppose(given):
            goals = _telling(text, goal)
            return self._derived(text, goals, reasons, self._check(text, goals, reasons))

    @documented
    def equal(self, text: str, left: Expr, right: Expr, *reasons: Reason) -> Fact:
        """Derive that two formulas are equal, entry by entry.

        Args:
            left: A sympy expression or matrix.
            right: Another.

        Returns:
            The `Fact`.
        """
        return self.show(text, facts.same(left, right), *reasons)

    @documented
    def ordered(self, text: str, first: Expr, second: Expr, *rest: Expr) -> Fact:
        """Derive first ≤ second ≤ … from the ranges of the variables, entry by entry.

        Args:
            first: The least sympy expression or matrix.
            second: The next.
            *rest: Any further ones.

        Returns:
            The `Fact`.
        """
        pairs = (
            pair for sides in pairwise([first, second, *rest]) for pair in facts.paired(*sides)
        )
        return self.show(text, [sympy.Le(*pair, evaluate=False) for pair in pairs])

    @contextmanager
    def suppose(self, *conditions: Formulas) -> Iterator[None]:
        """Within a `with` block, assume these. They become conditions of the facts made there.

        Args:
            *conditions: Sympy relations.

        Returns:
            The context.
        """
        outer = self._supposed
        if needs := facts.defined(*listed(conditions)):
            raise StepFailedError(f"A supposition has no value unless {shown(needs[0])}.")
        self._supposed = listed(outer, conditions)
        try:
            yield
        finally:
            self._supposed = outer

    def let(self, name: str, body: Expr, *variables: Expr, by: Sequence[Fact] = ()) -> Name:
        """Name a formula, so that the steps which do not need it stay small.

        Args:
            name: How it is printed.
            body: A sympy expression.
            *variables: Its parameters.
            by: The facts that keep it from a pole, where the symbols' signs do not.

        Returns:
            The `Name`.
        """
        body = sympy.sympify(body, strict=True)
        needs = facts.defined(body)
        is_function = facts.variables_in(body) <= set(variables) == facts.variables_in(*variables)
        if (needs and self._supposed) or not is_function:
            raise StepFailedError(f"{name} = {shown(body)} does not define a function.")
        signs = {sign: True for sign in ("positive", "nonnegative") if getattr(body, f"is_{sign}")}
        function = facts.sequences(name, same_for_all_modes=not varies(body), **signs)
        named = Name(function, variables, body)
        equation = sympy.Eq(named(*variables), body, evaluate=False)
        self._define(named, "", [equation], self._check(f"{name} has a value.", needs, by))
        return named

    @documented
    def trust(self, text: str, *formulas: Formulas, by: Iterable[Fact] = ()) -> Fact:
        """Take a step that no machine checks. The verdict lists it.

        Args:
            *formulas: What it yields, where that can be a formula.
            by: The facts that it is drawn from.

        Returns:
            The `Fact`.
        """
        fact = facts.trusted(text, *formulas, given=self._supposed, needs=by)
        self.label(fact)
        return fact

    @documented
    def induction(
        self,
        text: str,
        index: Expr,
        goal: Formulas,
        *,
        base: Sequence[Reason] = (),
        step: Sequence[Reason] = (),
        until: Expr = None,
        depth: int = 1,
    ) -> Fact:
        """Derive a formula for index = 0, 1, 2, …, each case from the one before.

        Args:
            index: A variable from `naturals`.
            base: The reasons for the first case.
            step: Those for going on from `index`.
            until: The last index, if there is one.
            depth: How many first cases there are, and how many each further one rests on.

        Returns:
            The `Fact`.
        """
        goals, limits = _telling(text, goal), listed(() if until is None else index <= until)
        if sympy.Tuple(*self._supposed, until or 0).has(index) or not facts.is_count(index):
            raise StepFailedError(f"{text} Its index must be a free variable from `naturals`.")

        def at(value: Expr, formulas: Sequence[Formula] = goals) -> tuple[Formula, ...]:
            return listed(x.xreplace({index: sympy.sympify(value)}) for x in formulas)

        checked = self._check(text, listed(map(at, range(depth))), base)
        earlier = listed(at(index + depth, limits), [at(index + back) for back in range(depth)])
        checked += self._check(text, at(index + depth), step, earlier)
        with self.suppose(limits):
            # The first case can hide a pole, as 0/x does, and the next would then assume it away.
            checked += self._check(text, facts.defined(*goals), [*base, *step])
            return self._derived(text, goals, [*base, *step], checked)

    @documented
    def summed(self, text: str, goal: Formulas, *reasons: Reason) -> Fact:
        """Derive a relation in every mode, and sum both of its sides over the modes.

        Returns:
            The `Fact` about the sums.
        """
        goals = _telling(text, goal)
        self._require_whole_run(text)
        if not all(isinstance(x, sympy.Eq | sympy.Le | sympy.Ge) for x in goals):
            raise StepFailedError(f"{text} Only =, ≤ and ≥ can be summed.")
        sums = listed(x.func(*map(facts.total, x.args), evaluate=False) for x in goals)
        return self._derived(text, sums, reasons, self._check(text, goals, reasons))

    @documented
    def by_minors(self, text: str, goal: Formulas, state: Sequence[Expr], *reasons: Reason) -> Fact:
        """Derive an inequality between quadratic forms, from the minors of their difference.

        Args:
            state: The two variables of the forms.

        Returns:
            The `Fact`.
        """
        (inequality,), (y, z) = _telling(text, goal), state
        if not isinstance(inequality, sympy.Le | sympy.Ge):
            raise StepFailedError(f"{text} Minors show only ≤ and ≥.")
        form = _unfolded(inequality.gts, reasons) - _unfolded(inequality.lts, reasons)
        first, second, both = (form.subs({y: a, z: b}) for a, b in ((1, 0), (0, 1), (1, 1)))
        # The minors are those in the basis (1, 1), (0, 1).
        first, second, cross = map(sympy.factor, (first, second, both - first - second))
        minors = map(sympy.factor, (both, second, 4 * first * second - cross**2))
        rest = form - first * y**2 - cross * y * z - second * z**2
        goals = listed(  # without denominators, on which z3 stalls
            facts.defined(inequality, form, first, second, cross),
            sympy.Eq(sympy.together(rest).as_numer_denom()[0], 0, evaluate=False),
            [sympy.Ge(sympy.Mul(*x.as_numer_denom()), 0, evaluate=False) for x in minors],
        )
        return self._derived(text, (inequality,), reasons, self._check(text, goals, reasons))

    @documented
    def by_logarithms(self, text: str, goal: Formulas, *reasons: Reason) -> Fact:
        """Derive a relation between products of powers, whose exponents may be symbols.

        Returns:
            The `Fact`.
        """
        goals, known = _telling(text, goal), self._premises(reasons)
        written = [_unfolded(formula, reasons) for formula in goals]
        products = [x for x in known if all(map(logarithms.is_product, x.formula.args))]
        logs = [Premise(logarithms.in_logarithms(x.formula), x.conditions) for x in products]
        targets = [logarithms.in_logarithms(formula) for formula in written]
        sides = [side for x in (*written, *(x.formula for x in products)) for side in x.args]
        bases = sympy.ordered({base for side in sides for base in logarithms.bases(side)})
        positive = listed(base > 0 for base in bases)
        checked = _discharged(text, listed(facts.defined(*goals, *written), positive), known)
        checked += _discharged(text, targets, [*logs, *known])
        return self._derived(text, goals, reasons, checked)

    def _premises(self, reasons: Sequence[Reason], more: Sequence[Formula] = ()) -> list[Premise]:
        for reason in reasons:
            self.label(reason)
        supposed = [*more, *reversed(self._supposed)]  # the narrowest range comes first
        cited = [x for x in reasons if isinstance(x, Fact)]
        known = {*supposed, *(x for fact in cited if not fact.conditions for x in fact.formulas)}
        premises = [Premise(_unfolded(formula, reasons)) for formula in supposed]
        for fact in cited:
            left = tuple(_unfolded(x, reasons) for x in fact.conditions if x not in known)
            premises += [Premise(_unfolded(formula, reasons), left) for formula in fact.formulas]
        return premises

    def _check(
        self,
        text: str,
        goals: Sequence[Formula],
        reasons: Sequence[Reason],
        more: Sequence[Formula] = (),
    ) -> list[Obligation]:
        written = [_unfolded(goal, reasons) for goal in goals]
        needed = listed(facts.defined(*goals, *written), written)
        return _discharged(text, needed, self._premises(reasons, more))

    def _derived(
        self,
        text: str,
        formulas: tuple[Formula, ...],
        reasons: Sequence[Reason],
        checked: Sequence[Obligation],
    ) -> Fact:
        fact = Fact(Ground.PROOF, text, formulas, self._supposed)
        sources = tuple(dict.fromkeys(map(self.label, reasons)))
        self._labels[fact] = label = self._next_label("S")
        self.lines.append(
            Line(Kind.CERTIFIED, text, label, formulas_of(fact), sources, tuple(checked))
        )
        return fact

    def label(self, reason: Reason) -> str:
        """Internal: cite something, unless the claim has no right to.

        Args:
            reason: A fact or a name.

        Returns:
            What the verdict calls it.
        """
        if isinstance(reason, Fact) and reason.general:
            if reason.ground is Ground.HYPOTHESIS:
                self._cases_assumed[reason] = None
            reason = reason.general
        if reason in self._labels:
            return self._labels[reason]
        if isinstance(reason, Name) or reason.ground is Ground.PROOF:
            raise StepFailedError("it cites what another proof has made.")
        if reason.ground is Ground.HYPOTHESIS:
            raise StepFailedError(f"it needs a hypothesis that it does not list: {reason.text}")
        for needed in reason.needs:
            self.label(needed)
        if reason.ground is Ground.DEFINITION:
            for equation in reason.formulas:
                require_definition(equation)
            self._define(reason, reason.text, reason.formulas)
        else:
            self._labels[reason] = self._next_label("T")
        return self._labels[reason]

    def _define(
        self,
        reason: Reason,
        text: str,
        equations: Sequence[Formula],
        checked: Sequence[Obligation] = (),
    ) -> None:
        self._definitions.add(equations)
        formula = joined(equations)
        self._labels[reason] = label = self._next_label("D")
        self.lines.append(Line(Kind.DEFINED, text, label, formula, obligations=tuple(checked)))

    def _next_label(self, letter: str) -> str:
        self._counts[letter] += 1
        return f"{letter}{self._counts[letter]}"

    def _require_whole_run(self, text: str) -> None:
        if any(map(varies, self._supposed)):
            raise StepFailedError(f"{text} It is about all the modes, but supposes one of them.")


def _telling(text: str, goal: Formulas) -> tuple[Formula, ...]:
    if goals := listed(goal):
        return goals
    raise StepFailedError(f"{text} It holds as it is written, so it shows nothing.")


def _unfolded(part: Expr, reasons: Sequence[Reason]) -> Expr:
    for name in reasons:
        if isinstance(name, Name):
            part = name.unfolded(part)
    return part


def _discharged(text: str, goals: Iterable[Formula], known: Sequence[Premise]) -> list[Obligation]:
    checked = []
    for goal in goals:
        try:
            checked.append(discharged(known, goal))
        except NotShownError as reason:
            verdict = (
                f"As {reason}, it is open whether" if str(reason) else "It does not follow that"
            )
            raise StepFailedError(f"{text} {verdict} {shown(goal)}.") from None
    return checked
