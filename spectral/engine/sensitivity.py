"""The algebra of the adjoint sweep, in the plain arithmetic of `algebra`."""

from spectral.engine.algebra import (
    Covariance,
    Matrix,
    Number,
    Span,
    Step,
    carry,
    combination,
    first_change,
    kick,
    product,
    square,
    transpose,
)


def pairing(a: Covariance, b: Covariance) -> Number:
    """tr(A·B)."""
    return a.xx * b.xx + 2 * a.xv * b.xv + a.vv * b.vv


def fed_level(floor: Number, share: Number, own: Number, total: Number, moment: Number) -> Number:
    """A mode's noise level, as `adjoint.Weighted` describes it."""
    return floor + share * total + own * moment


def next_moment(span: Span, level: Number, moment: Covariance) -> Covariance:
    xx, xv, vv = span.noise
    return carry(span.matrix, moment, Covariance(level * xx, level * xv, level * vv))


def earlier_weight(matrix: Matrix, after: Covariance, through_noise: Number) -> Covariance:
    """The risk's weight on the second moment before a span, which also feeds the span's noise."""
    return carry(transpose(matrix), after, Covariance(through_noise, 0.0, 0.0))


def sensitivity(
    span: Span, slope: Span, level: Number, moment: Covariance, after: Covariance
) -> Number:
    """The derivative of tr(P·(M·S·Mᵀ + level·N)), where `slope` holds those of M and N."""
    left = product(slope.matrix, square(moment))
    right = product(square(after), span.matrix)
    moved = left.xx * right.xx + left.xv * right.xv + left.vx * right.vx + left.vv * right.vv
    return 2 * moved + level * pairing(after, slope.noise)


def single_span(step: Step) -> Span:
    return Span(combination(step, 1, 1), first_change(step).noise)


def single_slope(step: Step, slope: Step) -> Span:
    """The derivative of `single_span`, given that of the step."""
    n, dn = kick(step), kick(slope)
    noise = Covariance(2 * n.x * dn.x, n.x * dn.v + dn.x * n.v, 2 * n.v * dn.v)
    return Span(first_change(slope).matrix, noise)
