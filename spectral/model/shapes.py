"""The named shapes of a schedule, for any number of steps.

Each formula is written so that it does not cancel where the rate is small. Its rates are the
floats that it gives, unless it was given a number that no float holds.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

from spectral.formulas.expression import PI, Expression, call, symbol
from spectral.formulas.profiles import LEFT, Held, Profile, Smooth, T, held, is_float, joined
from spectral.model.shares import stretched_lengths

Fall = Callable[[Fraction, Fraction, int], Profile]
"""From the first rate, the rate that it falls toward, and the steps."""


def stretched(rates: list[Fraction], ends: list[int], steps: int) -> Profile:
    """Stages that end at these shares of `ends[-1]`, rounded up to whole steps."""
    return joined(held(rates, stretched_lengths(ends, steps)))


def usual_stages(steps: int) -> int:
    return max(1, steps.bit_length() - 1)


def usual_decay(steps: int, warmup: int) -> int:
    return min(steps // 5, steps - warmup)


def step_decay(lr: Fraction, factor: Fraction, stages: int | None, steps: int) -> Profile:
    count = stages or usual_stages(steps)
    first, ratio = (float(lr), float(factor)) if _are_floats(lr, factor) else (lr, factor)
    return stretched([first * ratio**k for k in range(count)], list(range(1, count + 1)), steps)  # type: ignore[misc]


def cosine(lr: Fraction, end: Fraction, steps: int) -> Profile:
    return _falling(call("sin", PI * _share(LEFT, steps) / 2) ** 2, steps, lr, end)


def polynomial(power: Fraction, lr: Fraction, end: Fraction, steps: int) -> Profile:
    return _falling(_share(LEFT, steps) ** power, steps, lr, end, power)


def square_root(lr: Fraction, end: Fraction, steps: int) -> Profile:
    """1 − √(t/T)."""
    share = call("divide", _share(LEFT, steps), 1 + call("sqrt", _share(T, steps)))
    return _falling(share, steps, lr, end)


def inverse_power(lr: Fraction, power: Fraction, offset: Fraction, steps: int) -> Profile:
    share = call("divide", offset, symbol(T) + offset) ** power
    return _falling(share, steps, lr, Fraction(0), power, offset)


def stable_then(fall: Fall, share: Fraction, lr: Fraction, end: Fraction, steps: int) -> Profile:
    decay = int(share * steps)
    return joined(held([lr], [steps - decay]), fall(lr, end, decay))


def warmed_up(body: Profile, steps: int) -> Profile:
    """With steps in front that rise in a line from zero toward its first rate."""
    if not (steps and body.steps):
        return body
    piece = body.pieces[0]
    first = Fraction(
        piece.exact[0]
        if isinstance(piece, Held) and piece.exact is not None
        else body.outline[1][0]
    )
    if isinstance(piece, Smooth) and not piece.named:
        rise = piece.in_t.substitute({T: symbol(T) * 0})
        return joined(Smooth(rise * symbol(T) / steps, steps), body)
    return joined(_falling(_share(T, steps), steps, first, Fraction(0)), body)


COOLDOWNS: dict[str, Fall] = {
    "linear": partial(polynomial, Fraction(1)),
    "sqrt": square_root,
    "cosine": cosine,
}


def _share(steps_symbol: str, steps: int) -> Expression:
    return call("divide", symbol(steps_symbol), steps)


def _falling(
    share: Expression, steps: int, lr: Fraction, end: Fraction, *more: Fraction
) -> Profile:
    return joined(Smooth(share * (lr - end) + end, steps, _are_floats(lr, end, *more)))


def _are_floats(*numbers: Fraction) -> bool:
    return all(map(is_float, numbers))
