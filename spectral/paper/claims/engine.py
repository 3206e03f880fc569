"""The engine's algebra of stages, run on symbols, against the matrices that it stands for.

Each function is looked up in its module when the check runs, so any edit to it is checked too.
"""

from typing import NamedTuple

import numpy as np
import sympy

from spectral.engine import matrices
from spectral.engine.backends import primitives
from spectral.engine.linear_form import LR, linear_form
from spectral.engine.stages import algebra
from spectral.engine.stages.algebra import Covariance, Matrix, Power, Span, Step
from spectral.engine.system import system_of
from spectral.formulas.expression import Arithmetic
from spectral.formulas.profiles import Profile
from spectral.model import optimisers
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import reals
from spectral.paper.claims.notation import E1, momentum_matrix
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Verdict
from spectral.theory.exact import Expr


class Affine(NamedTuple):
    """The state becomes `matrix`·state plus noise of this covariance."""

    matrix: Expr
    noise: Expr

    def then(self, second: "Affine") -> "Affine":
        """The recursion (5.2)."""
        moved = second.matrix * self.noise * second.matrix.T
        return Affine(second.matrix * self.matrix, moved + second.noise)


def _written_out(span: Span, keep: int = 0) -> Affine:
    """With keep·I added to its matrix."""
    matrix, noise = (sympy.Matrix(2, 2, x) for x in (span.matrix, algebra.square(span.noise)))
    return Affine(matrix + keep * sympy.eye(2), noise)


def _any_span(names: str = "m c") -> Span:
    matrix, noise = names.split()
    return Span(Matrix(*reals(f"{matrix}:4")), Covariance(*reals(f"{noise}:3")))


def _one_step(step: Step) -> Affine:
    return _written_out(algebra.first_change(step), keep=1)


def _same(proof: Evidence, text: str, engine: Affine, reference: Affine) -> None:
    _equal(proof, text, sympy.Matrix.hstack(*engine), sympy.Matrix.hstack(*reference))


def _equal(proof: Evidence, text: str, engine: Expr, reference: Expr) -> None:
    """The two sides have two sources, so here it does show something if they are written alike."""
    if engine == reference:
        entries = ", ".join(map(shown, sympy.flatten([reference])))
        proof.certify(f"{text} Both sides are ⟦{entries}⟧", True)
    else:
        proof.equal(text, engine, reference)


def _certify_step(proof: Evidence) -> Step:
    a, e, c, delta, ahead, lam = reals("a e c delta ahead lambda")
    step = algebra.step_of(a, e, c, a * delta + e * c, delta, ahead, lam)
    x, v, noise = reals("x v noise")
    gradient = lam * (x + ahead * v) + noise
    update = sympy.Matrix([x - a * gradient - e * v, (1 - delta) * v + c * gradient])
    push = lam * update.diff(noise)
    _same(
        proof,
        "One step is x' = x − a·g − e·v and v' = β·v + c·g, with its noise.",
        _one_step(step),
        Affine(update.jacobian([x, v]), push * push.T),
    )
    _equal(
        proof,
        "The short form of the determinant is det(A − I).",
        step.det,
        (_one_step(step).matrix - sympy.eye(2)).det(),
    )
    return step


def _certify_heavy_ball(proof: Evidence) -> None:
    rate, beta, lam = reals("eta beta lambda")
    form = linear_form(optimisers.SGD.rule, {"momentum": Profile(())})
    *columns, _ = system_of(form, None, 1).two_by_two or ()
    values, exact = {LR: rate, "momentum": beta}, Arithmetic(sympy.Rational, lambda: sympy.pi)
    step = algebra.step_of(*(x.evaluate(values, exact) for x in columns), lam)  # type: ignore[call-arg]
    (matrix, noise), basis = _one_step(step), sympy.Matrix([[1, 0], [1, 1]])
    _same(
        proof,
        "Read from its update and in the basis (x, x + v), heavy ball's step is the paper's M, "
        "and its noise that of (5.2).",
        Affine(basis * matrix * basis.inv(), basis * noise * basis.T),
        Affine(momentum_matrix(beta, rate * lam), (rate * lam) ** 2 * E1 * E1.T),
    )
    _equal(proof, "Its determinant is read rightly too.", step.det, (matrix - sympy.eye(2)).det())


def _certify_stage(proof: Evidence, step: Step) -> None:
    def stage(power: Power, noise: Covariance) -> Affine:
        return _written_out(Span(algebra.combination(step, power.p, power.q), noise))

    one, first = _one_step(step), stage(Power(0, 1, 1), algebra.first_change(step).noise)
    _same(proof, "The power (s, p, q) = (0, 1, 1) is one step.", first, one)

    s, q = reals("s q")
    power, noise = Power(s, 1 - step.det * s, q), _any_span().noise
    now, doubled, grown = (
        stage(power, noise),
        algebra.double_power(step, power),
        algebra.grow_power(step, power),
    )
    _same(
        proof,
        "Doubling gives k steps followed by k steps, in matrix and covariance.",
        stage(doubled, algebra.double_noise(step, power, noise)),
        now.then(now),
    )
    _same(
        proof,
        "Adding one gives one step followed by k steps.",
        stage(grown, algebra.grow_noise(step, power, noise)),
        one.then(now),
    )
    _equal(
        proof,
        "Both keep p = 1 − det·s, the identity by which floats repair p.",
        sympy.Matrix([doubled.p, grown.p]),
        sympy.Matrix([1 - step.det * doubled.s, 1 - step.det * grown.s]),
    )


def _certify_composition(proof: Evidence) -> None:
    first, second = _any_span(), _any_span("n d")
    before = _written_out(first)
    _same(
        proof,
        "Composing any two spans multiplies their matrices and follows the recursion (5.2).",
        _written_out(algebra.compose(first, second)),
        before.then(_written_out(second)),
    )
    for keep in (0, 1):
        noise = algebra.covariance_change(keep, second.matrix, first.noise, second.noise)
        _equal(
            proof,
            f"The increments for the matrix {keep}·I + N add up to the same covariance.",
            keep * before.noise + _written_out(Span(second.matrix, noise)).noise,
            before.then(_written_out(second, keep)).noise,
        )


def _certify_three_states(proof: Evidence) -> None:
    """The loops are the same for any size, and three states have each kind of diagonal entry."""
    change, noise, start = (
        sympy.Matrix(3, n, reals(f"{x}:{3 * n}")) for x, n in zip("ncs", (3, 3, 4), strict=True)
    )
    keep, work = np.array([1, 0, 1, 1], object), np.zeros((2, 3, 4), object)
    matrix = sympy.diag(*keep[:3]) + change
    moments, squared = np.array([start, 0 * start], object), np.array(change)
    matrices.move(moments, keep, np.array(change), np.array(change), np.array(noise), work)
    matrices.square(keep, squared, work)
    _equal(
        proof,
        "With three states, a span maps the mean and the covariance as its matrix does.",
        sympy.Matrix(moments.sum(axis=0)),
        sympy.Matrix.hstack(matrix * start[:, :3] * matrix.T + noise, matrix * start[:, 3]),
    )
    _equal(
        proof, "And squaring squares it.", sympy.diag(*keep[:3]) + sympy.Matrix(squared), matrix**2
    )


def _certify_compensation(proof: Evidence) -> None:
    total, lost, change = reals("total lost change")
    _equal(
        proof,
        "The compensated sum is the plain sum in exact arithmetic.",
        sympy.Matrix(primitives.accumulate(total, lost, change)),
        sympy.Matrix([total + lost + change, 0]),
    )
    tiny = 2.0**-60
    proof.measure(
        "In floats it keeps the 2^−60 that 1 + 2^−60 rounds away.",
        primitives.accumulate(1.0, 0.0, tiny) == (1.0, tiny),
    )


@claim(
    "engine",
    Verdict.PROVED,
    "The 2×2 algebra of `engine/stages/algebra.py` (a step, doubling, add-one and composition) "
    "gives the products of the paper's matrices and the covariance (5.2). `move` and `square` of "
    "`engine/matrices.py` do so for three states.",
    "Exact arithmetic. No other part of the calculator is covered: not the loops that call these "
    "functions, smooth schedules, the level of coupled noise, gradients, sums over modes or "
    "`digits`.",
)
def engine(proof: Evidence) -> Finding:
    step = _certify_step(proof)
    _certify_heavy_ball(proof)
    _certify_stage(proof, step)
    _certify_composition(proof)
    _certify_three_states(proof)
    _certify_compensation(proof)
    proof.trust("The loops that call these functions, which tests cover.")
    return proof.proved("The code's algebra of constant stages, run on symbols.")
