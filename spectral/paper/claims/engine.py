"""The engine's own functions, run on symbols, against the matrices that they stand for.

Each function is looked up in its module when the check runs, so any edit to it is checked too.
The reference is the state (x, v, y) of `spectral.engine.algebra` as 3×3 matrices.
"""

from typing import NamedTuple

import sympy

from spectral.engine import algebra
from spectral.engine.algebra import Covariance, Matrix, Power, Span, Step, Sum, Tally, Vector
from spectral.model import methods
from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import E1, momentum_matrix
from spectral.paper.claims.positivity import Expression, reals
from spectral.paper.claims.results import Verdict

NO_SUM = Sum(Vector(0, 0), Tally(Vector(0, 0), 0))


class Affine(NamedTuple):
    """The state becomes `matrix`·state plus noise of this covariance."""

    matrix: Expression
    noise: Expression

    def then(self, second: "Affine") -> "Affine":
        """The recursion (5.2)."""
        moved = second.matrix * self.noise * second.matrix.T
        return Affine(second.matrix * self.matrix, moved + second.noise)


def _written_out(span: Span, gain: Sum = NO_SUM) -> Affine:
    m, c, (cross, variance) = span.matrix, span.noise, gain.tally
    return Affine(
        sympy.Matrix([[m.xx, m.xv, 0], [m.vx, m.vv, 0], [*gain.row, 1]]),
        sympy.Matrix([[c.xx, c.xv, cross.x], [c.xv, c.vv, cross.v], [*cross, variance]]),
    )


def _any_span() -> tuple[Span, Sum]:
    span = Span(Matrix(*reals("m:4")), Covariance(*reals("c:3")))
    return span, Sum(Vector(*reals("r:2")), Tally(Vector(*reals("t:2")), reals("t")))


def _shifted(change: Matrix, keep: int) -> Matrix:
    """keep·I + change."""
    return change._replace(xx=change.xx + keep, vv=change.vv + keep)


def _one_step(step: Step) -> Affine:
    change = algebra.first_change(step)
    return _written_out(Span(_shifted(change.matrix, 1), change.noise), algebra.first_sum(step))


def _same(proof: Evidence, text: str, engine: Affine, reference: Affine) -> None:
    proof.equal(text, sympy.Matrix.hstack(*engine), sympy.Matrix.hstack(*reference))


def _certify_step(proof: Evidence) -> Step:
    a, e, c, delta, lam = reals("a e c delta lambda")
    step = algebra.step_of(a, e, c, a * delta + e * c, delta, lam)
    x, v, y, noise = reals("x v y noise")
    gradient = lam * x + noise
    moved = x - a * gradient - e * v
    update = sympy.Matrix([moved, (1 - delta) * v + c * gradient, y + moved])
    kick = lam * update.diff(noise)
    _same(
        proof,
        "One step is x' = x − a·g − e·v, v' = β·v + c·g and y' = y + x', with its noise.",
        _one_step(step),
        Affine(update.jacobian([x, v, y]), kick * kick.T),
    )
    return step


def _certify_methods(proof: Evidence) -> None:
    rate, beta, lam, share = reals("eta beta lambda share")
    rules = (
        methods.heavy_ball_step(rate, beta),
        methods.torch_step(rate, beta, share),
        methods.nesterov_step(rate, beta),
    )
    steps = [algebra.step_of(*rule, 1 - beta, lam) for rule in rules]
    proof.equal(
        "Each method's short form of the determinant is det(A − I).",
        sympy.Matrix([step.det for step in steps]),
        sympy.Matrix([(_one_step(step).matrix[:2, :2] - sympy.eye(2)).det() for step in steps]),
    )
    matrix, noise = (part[:2, :2] for part in _one_step(steps[0]))
    basis = sympy.Matrix([[1, 0], [1, 1]])
    _same(
        proof,
        "In the basis (x, x + v), heavy ball's step is the paper's M, and its noise that of (5.2).",
        Affine(basis * matrix * basis.inv(), basis * noise * basis.T),
        Affine(momentum_matrix(beta, rate * lam), (rate * lam) ** 2 * E1 * E1.T),
    )


def _certify_stage(proof: Evidence, step: Step) -> None:
    def stage(power: Power, noise: Covariance, tally: Tally) -> Affine:
        matrix = algebra.combination(step, power.p, power.q)
        return _written_out(Span(matrix, noise), Sum(algebra.sum_row(step, power), tally))

    one = _one_step(step)
    first = stage(Power(0, 1, 1), algebra.first_change(step).noise, algebra.first_sum(step).tally)
    _same(proof, "The power (s, p, q) = (0, 1, 1) is one step.", first, one)

    s, q = reals("s q")
    power = Power(s, 1 - step.det * s, q)
    (_, noise), (_, tally) = _any_span()
    now = stage(power, noise, tally)
    doubled = algebra.double_power(step, power)
    doubled_noise = algebra.double_noise(step, power, noise)
    _same(
        proof,
        "Doubling gives k steps followed by k steps: matrix, covariance and running sum.",
        stage(doubled, doubled_noise, algebra.double_tally(step, power, noise, tally)),
        now.then(now),
    )
    grown = algebra.grow_power(step, power)
    grown_noise = algebra.grow_noise(step, power, noise)
    _same(
        proof,
        "Adding one gives one step followed by k steps.",
        stage(grown, grown_noise, algebra.grow_tally(step, power, tally)),
        one.then(now),
    )
    proof.equal(
        "Both keep p = 1 − det·s, the identity by which floats repair p.",
        sympy.Matrix([doubled.p, grown.p]),
        sympy.Matrix([1 - step.det * doubled.s, 1 - step.det * grown.s]),
    )


def _certify_composition(proof: Evidence) -> None:
    (first, first_sum), (second, second_sum) = _any_span(), _any_span()
    before = _written_out(first, first_sum)
    summed = algebra.compose_sums(first, first_sum, second, second_sum)
    _same(
        proof,
        "Composing any two spans multiplies their matrices and follows the recursion (5.2).",
        _written_out(algebra.compose(first, second), summed),
        before.then(_written_out(second, second_sum)),
    )
    for keep in (0, 1):
        noise = algebra.covariance_change(keep, second.matrix, first.noise, second.noise)
        tally = algebra.tally_change(keep, second.matrix, second_sum, first.noise, first_sum.tally)
        change = _written_out(Span(second.matrix, noise), Sum(second_sum.row, tally)).noise
        kept = keep * before.noise
        kept[2, 2] = before.noise[2, 2]
        whole = Span(_shifted(second.matrix, keep), second.noise)
        proof.equal(
            f"The increments for the matrix {keep}·I + N add up to the same covariance.",
            kept + change,
            before.then(_written_out(whole, second_sum)).noise,
        )


def _certify_compensation(proof: Evidence) -> None:
    total, lost, change = reals("total lost change")
    proof.equal(
        "The compensated sum is the plain sum in exact arithmetic.",
        sympy.Matrix(algebra.accumulate(total, lost, change)),
        sympy.Matrix([total + lost + change, 0]),
    )
    tiny = 2.0**-60
    proof.measure(
        "In floats it keeps the 2^−60 that 1 + 2^−60 rounds away.",
        algebra.accumulate(1.0, 0.0, tiny) == (1.0, tiny),
    )


@claim(
    "engine",
    Verdict.PROVED,
    "This package's step, doubling, add-one and composition give the products of the paper's "
    "matrices and the covariance (5.2), and the same for the running sum of an average.",
    "Exact arithmetic. Rounding is the business of the error control, and is not covered here.",
)
def engine(proof: Evidence) -> Finding:
    step = _certify_step(proof)
    _certify_methods(proof)
    _certify_stage(proof, step)
    _certify_composition(proof)
    _certify_compensation(proof)
    proof.trust(notation.INDUCTION, "The loops that call these functions, which tests cover.")
    return proof.proved("The code's own algebra, run on symbols.")
