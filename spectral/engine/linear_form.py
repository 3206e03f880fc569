"""Reading an update as z' = z + P·z + g·gradient(q·z), by running it on symbols."""

from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from spectral.errors import SpectralError
from spectral.formulas.expression import Expression, symbol
from spectral.formulas.profiles import Profile
from spectral.formulas.rebinding import traceable
from spectral.formulas.tracing import NotANumber, Traced, formula_of
from spectral.formulas.trust import Reach
from spectral.model.methods import Start, Update, UpdateRule
from spectral.model.states import entries_of, packed

LR = "the rate lr"
_GRADIENT = "the gradient"
_MOST_STATES = 12
_NO_ARRAYS = (
    "uses an array as its state or as a factor. Keep the state in a tuple, and write a matrix "
    "product row by row: return a * w + b * u, c * w + d * u"
)
_OTHER_WAYS = (
    "simulate runs any update, and risk and tune have a model of those that take squares, the sign "
    "or the norm of the gradient."
)
_VARYING = Profile(())
"""Stands for any profile, whose values the tracer never sees."""

Vector = tuple[Expression, ...]


class NotLinear(SpectralError):
    """The update may still be an adaptive one."""


class LinearForm(NamedTuple):
    """The first coordinate is the iterate, and each other is a state's distance from rest.

    In this basis P's first column is exactly zero, or the weight decay, so that a tiny ηλ is not
    lost beside entries of order one.
    """

    change: tuple[Vector, ...]
    """P."""
    push: Vector
    """g, the move that a unit of gradient makes."""
    query: Vector
    """q, the point at which the gradient is taken."""


def linear_form(rule: UpdateRule, arguments: dict[str, Any]) -> LinearForm:
    """The rate, and each argument that is a profile, stay symbols."""
    given = {name: _VARYING if isinstance(x, Profile) else x for name, x in arguments.items()}
    if rule.is_pure:
        return _traced_once(rule, **given)
    # One step has to stand for all. The first call is not counted, since it may fill a cache.
    functions = traceable(rule.start), traceable(rule.update)
    form = _trace(rule, *functions, **given)
    memory = Reach.of(functions).memory
    same = _trace(rule, *functions, **given) == form and Reach.of(functions).memory == memory
    if not same or Reach.of((rule.start, rule.update)).draws:
        raise SpectralError(
            f"The update {rule.name} keeps state between its calls or draws random numbers, so one "
            "step does not show what the others do. Give it a parameter for what varies, as a "
            "function of t or an array: def rule(w, gradient, lr, k), then rule(k=lambda t: t + 1)."
        )
    return form


def entry_name(option: str, index: int) -> str:
    """The symbol for an entry of a tuple."""
    return f"{option}[{index}]"


def _trace(rule: UpdateRule, start: Start, update: Update, /, **arguments: Any) -> LinearForm:
    tracer = _Tracer(rule, start, update)
    rest = tracer.rest()
    names = tracer.names = [f"state {index}" for index in range(len(rest))]
    iterate = symbol(names[0])
    state = [iterate, *(iterate * x + symbol(n) for x, n in zip(rest[1:], names[1:], strict=True))]
    after = tracer.step(state, arguments)
    moved = [
        after[0],
        *(x - after[0] * share for x, share in zip(after[1:], rest[1:], strict=True)),
    ]
    change = [x - symbol(name) for x, name in zip(moved, names, strict=True)]
    (point,) = tracer.points

    # States that never reach the iterate are left out, as plain SGD's buffer is.
    kept = {names[0]}
    for _ in names:
        used = {s for x, name in zip(change, names, strict=True) if name in kept for s in x.symbols}
        kept |= (used | point.symbols) & set(names)
    rows = [x for x, name in zip(change, names, strict=True) if name in kept]
    columns = [name for name in names if name in kept]
    return LinearForm(
        tuple(tuple(row.coefficient(name) for name in columns) for row in rows),
        tuple(row.coefficient(_GRADIENT) for row in rows),
        tuple(point.coefficient(name) for name in columns),
    )


@lru_cache(maxsize=64, typed=True)
def _traced_once(rule: UpdateRule, /, **arguments: Any) -> LinearForm:
    return _trace(rule, rule.start, rule.update, **arguments)


class _Tracer:
    def __init__(self, rule: UpdateRule, start: Start, update: Update) -> None:
        self.rule, self.update, self.names = rule, update, ["state 0"]
        self.points: list[Expression] = []
        self.start = self._call(start, self._traced(self.names[0]))

    def rest(self) -> list[Expression]:
        """The state that an iterate of 1 starts from."""
        (name,) = self.names
        entries = self._entries("start", self.start, self.start)
        if not 0 < len(entries) <= _MOST_STATES or entries[0] != symbol(name):
            self._refuse(f"must start from 1 to {_MOST_STATES} entries, of which the first is w")
        return [entry.coefficient(name) for entry in entries]

    def step(self, state: list[Expression], arguments: dict[str, Any]) -> Any:
        given = packed([Traced(x, self._bounds) for x in state], self.start)
        values = {name: self._argument(name, value) for name, value in arguments.items()}
        result = self._call(self.update, given, self._gradient, self._traced(LR), **values)
        after = self._entries("update", result, self.start)
        if len(after) != len(state):
            self._refuse(f"returns {len(after)} entries, but its start has {len(state)}")
        if not self.points:
            self._refuse("never calls gradient")
        return after

    def _argument(self, name: str, value: Any) -> Any:
        if isinstance(value, Profile):
            return self._traced(name)
        if isinstance(value, tuple):
            return tuple(self._argument(entry_name(name, i), x) for i, x in enumerate(value))
        return Traced(value, self._bounds) if isinstance(value, Fraction) else value

    def _traced(self, name: str) -> Traced:
        return Traced(symbol(name), self._bounds)

    def _gradient(self, point: Any) -> Traced:
        if self.points:
            self._refuse("takes two gradients in a step. Call gradient once, and keep its value")
        self.points += self._entries("gradient's argument", [point])
        return self._traced(_GRADIENT)

    def _call(self, function: Any, *arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except NotANumber:
            self._refuse(_NO_ARRAYS)
        except SpectralError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise NotLinear(
                f"The update {self.rule.name} cannot be read as a linear one "
                f"({type(error).__name__}: {error}). It may add the entries of its state and "
                "multiply them by parameters, and must return as many as `start` does."
            ) from error

    def _entries(self, role: str, value: Any, start: Any = None) -> list[Expression]:
        if value is None:
            self._refuse(f"has no result for its {role}. Return the state")
        given = entries_of(value, start)
        try:
            entries = [formula_of(x) for x in given]
        except NotANumber:
            self._refuse(_NO_ARRAYS)
        except SpectralError as error:
            self._refuse(
                f"has an entry in its {role} of which {str(error).rstrip('.')}. A state is a "
                "number, or a flat tuple, list, named tuple or dict of numbers"
            )
        variables = {*self.names, _GRADIENT}
        for entry in entries:
            for call in entry.calls:
                if any(x.symbols & variables for x in call.arguments):
                    self._refuse(f"is not linear: it applies {call.name} to a state or a gradient")
            degrees = {sum(atom in variables for atom in monomial) for monomial in entry.terms}
            if degrees - {0, 1}:
                self._refuse("is not linear: it multiplies states or gradients together")
            if 0 in degrees:
                self._refuse(f"is not linear: its {role} has a constant term")
        return entries

    def _bounds(self, value: Expression, purpose: str) -> NoReturn:
        if value.symbols & {*self.names, _GRADIENT}:
            self._refuse(f"is not linear: it applies {purpose} to a state or a gradient")
        self._refuse(
            f"applies {purpose} to {min(value.symbols)}, which varies from step to step or is a "
            "symbol. Make "
            "the result a parameter of its own, and give that as a function of t"
        )

    def _refuse(self, cause: str) -> NoReturn:
        message = f"The update {self.rule.name} {cause}."
        if cause.startswith("is not linear"):
            raise NotLinear(f"{message} {_OTHER_WAYS}")
        raise SpectralError(message)
