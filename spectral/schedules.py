"""Step-size schedules. Updates are numbered t = 0 … T − 1, where T is `steps`.

Each takes `warmup`: that many steps rise in a line from zero toward the rate that follows. Where
a schedule is given `steps`, the warm-up counts among them and the shape fills the rest.

>>> cosine(lr=1, steps=6, warmup=2).rates().round(3).tolist()
[0.0, 0.5, 1.0, 0.854, 0.5, 0.146]
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.rates import LoggedRates, Rates, read_rates, write_stages
from spectral.model.stages import Stages, each_once, fractions, held, joined

__all__ = [
    "SHAPES",
    "Schedule",
    "constant",
    "cosine",
    "from_file",
    "from_rates",
    "linear",
    "piecewise",
    "polynomial",
    "step_decay",
    "warmup_stable_decay",
]

Shape = Callable[[int], Stages]


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """Stages of equal steps, and the shape that made them. Build one with a function below."""

    name: str
    stages: Stages
    steps: int
    lr: float
    """The largest rate."""
    warmup: int
    _shape: Shape | None

    def rates(self) -> Floats:
        """The rate of every step."""
        return self.stages.each_step()

    def scaled(self, factor: float) -> "Schedule":
        """Every rate times `factor`."""
        factor = checks.real("factor", factor, low=0)
        checks.real("the scaled rate", factor * self.lr)
        return self._rescaled(1.0, factor)

    def with_lr(self, lr: float) -> "Schedule":
        """The same shape with this peak rate."""
        if not self.lr:
            raise SpectralError("Every rate of this schedule is zero, so it has no shape to scale.")
        return self._rescaled(self.lr, _rate(lr))

    def with_steps(self, steps: int) -> "Schedule":
        """The same shape over another number of steps. A warm-up keeps its share of them."""
        steps = checks.whole("steps", steps)
        if steps == self.steps:
            return self
        if self._shape is None:
            raise SpectralError(
                "Listed rates have no shape to stretch over another number of steps. "
                "Use a named schedule, such as cosine, or piecewise."
            )
        return _build(self.name, self._shape, steps, self.warmup * steps // max(self.steps, 1))

    def save(self, path: PathLike) -> None:
        """Write the schedule for `from_file` or a training script (docs/files.md)."""
        write_stages(path, *self.stages)

    def _rescaled(self, old: float, new: float) -> "Schedule":
        """Dividing first makes a peak of `old` come out as exactly `new`."""
        stages = self.stages._replace(rates=_read_only(self.stages.rates / old * new))
        shape = self._shape and partial(_scaled, self._shape, old, new)
        return Schedule(self.name, stages, self.steps, self.lr / old * new, self.warmup, shape)

    def __repr__(self) -> str:
        warmup = f", warmup={count_text(self.warmup)}" if self.warmup else ""
        return f"{self.name}(lr={self.lr:.7g}, steps={count_text(self.steps)}{warmup})"


def step_decay(lr: float, steps: int, *, warmup: int = 0) -> Schedule:
    """The paper's (3.2): with n = max(1, ⌊log₂ T⌋), update t uses lr / 4^⌊t·n/T⌋.

    >>> step_decay(lr=1, steps=8).rates().tolist()
    [1.0, 1.0, 1.0, 0.25, 0.25, 0.25, 0.0625, 0.0625]
    """
    return _build("step_decay", partial(_step_decay, _rate(lr)), steps, warmup)


def constant(lr: float, steps: int, *, warmup: int = 0) -> Schedule:
    return _build("constant", partial(_constant, _rate(lr)), steps, warmup)


def cosine(lr: float, steps: int, *, warmup: int = 0) -> Schedule:
    """lr·(1 + cos(πt/T))/2."""
    return _build("cosine", partial(_cosine, _rate(lr)), steps, warmup)


def linear(lr: float, steps: int, *, warmup: int = 0) -> Schedule:
    """lr·(1 − t/T)."""
    return _build("linear", partial(_polynomial, _rate(lr), 1.0, 0.0), steps, warmup)


def polynomial(
    lr: float, steps: int, power: float = 2.0, *, end_lr: float = 0.0, warmup: int = 0
) -> Schedule:
    """(lr − end_lr)·(1 − t/T)^power + end_lr."""
    power, end_lr = checks.real("power", power, low=0), checks.real("end_lr", end_lr, low=0)
    return _build("polynomial", partial(_polynomial, _rate(lr), power, end_lr), steps, warmup)


def warmup_stable_decay(
    lr: float, steps: int, *, warmup: int = 0, decay: int | None = None
) -> Schedule:
    """A warm-up, then lr, then `linear` over the last `decay` steps (a fifth by default).

    >>> warmup_stable_decay(lr=1, steps=7, warmup=1, decay=4).rates().tolist()
    [0.0, 1.0, 1.0, 1.0, 0.75, 0.5, 0.25]
    """
    steps, warmup = _length(steps, warmup)
    after = steps - warmup
    decay = min(steps // 5, after) if decay is None else checks.whole("decay", decay)
    if decay > after:
        raise SpectralError(
            f"warmup ({count_text(warmup)}) and decay ({count_text(decay)}) count among the "
            f"{count_text(steps)} steps, so together they cannot be more."
        )
    shape = partial(_stable_then_linear, _rate(lr), Fraction(decay, max(after, 1)))
    return _build("warmup_stable_decay", shape, steps, warmup)


def piecewise(stages: Iterable[tuple[float, int]], *, warmup: int = 0) -> Schedule:
    """(rate, steps) pairs, one after another. A warm-up adds its steps in front.

    >>> piecewise([(0.5, 2), (0.1, 1)]).rates().tolist()
    [0.5, 0.5, 0.1]
    """
    try:
        given = [(rate, count) for rate, count in stages]
    except (TypeError, ValueError):
        raise SpectralError("piecewise takes (rate, steps) pairs: [(0.1, 100), …].") from None
    if not given:
        raise SpectralError("piecewise needs at least one (rate, steps) pair.")
    rates = [_rate(rate) for rate, _ in given]
    ends = list(accumulate(checks.whole("a stage's steps", count) for _, count in given))
    steps = ends[-1] + checks.whole("warmup", warmup)
    return _build("piecewise", partial(_stretched, rates, ends), steps, warmup)


def from_rates(rates: ArrayLike, *, warmup: int = 0) -> Schedule:
    """One rate for each step. A warm-up adds its steps in front."""
    listed = checks.non_negative("rates", checks.array("rates", rates, most=limits.LISTED_RATES))
    if not listed.size:
        raise SpectralError("rates is empty. Give one rate for each step.")
    return _finish("from_rates", each_once(listed), checks.whole("warmup", warmup), None)


def from_file(
    path: PathLike,
    between: str | None = None,
    *,
    steps: int | None = None,
    warmup: int = 0,
    lr_column: str | int | None = None,
    step_column: str | int | None = None,
    length_column: str | int | None = None,
) -> Schedule:
    """A saved schedule or a training log (docs/files.md).

    Where a log's rows skip steps, `between` is "hold" or "linear". `steps` is the run's length.
    A column is given by name, or by position from 1.
    """
    return from_read(
        read_rates(path, between, lr_column, step_column, length_column), steps, warmup
    )


def from_read(read: Rates | LoggedRates, steps: int | None, warmup: int) -> Schedule:
    """The second half of `from_file`, so that one reading can serve runs of several lengths."""
    steps = None if steps is None else checks.whole("steps", steps)
    rates, counts = read.run(steps, checks.whole("warmup", warmup))
    if counts is None:
        schedule = from_rates(rates, warmup=warmup)
    else:
        schedule = piecewise(zip(rates, counts, strict=True), warmup=warmup)
    return schedule if steps is None else schedule.with_steps(steps)


SHAPES: dict[str, Callable[..., Schedule]] = {
    "step-decay": step_decay,
    "constant": constant,
    "cosine": cosine,
    "linear": linear,
    "polynomial": polynomial,
    "warmup-stable-decay": warmup_stable_decay,
    "wsd": warmup_stable_decay,
}
"""The schedules that take (lr, steps), by the names that the command line and sweeps use."""


def _rate(lr: float) -> float:
    return checks.real("the rate lr", lr, low=0)


def _length(steps: int, warmup: int) -> tuple[int, int]:
    steps, warmup = checks.whole("steps", steps), checks.whole("warmup", warmup)
    if warmup and warmup >= steps:
        raise SpectralError(
            f"warmup ({count_text(warmup)}) counts among the {count_text(steps)} steps, "
            "so it must be fewer."
        )
    return steps, warmup


def _build(name: str, shape: Shape, steps: int, warmup: int) -> Schedule:
    steps, warmup = _length(steps, warmup)
    return _finish(name, shape(steps - warmup), warmup, shape)


def _finish(name: str, body: Stages, warmup: int, shape: Shape | None) -> Schedule:
    stages = joined(each_once(fractions(warmup) * body.rates[:1].sum()), body)
    peak = float(_read_only(stages.rates).max(initial=0))
    return Schedule(name, stages, stages.steps, peak, warmup, shape)


def _read_only(rates: Floats) -> Floats:
    rates.flags.writeable = False
    return rates


def _scaled(shape: Shape, old: float, new: float, steps: int) -> Stages:
    rates, counts = shape(steps)
    return Stages(rates / old * new, counts)


def _step_decay(lr: float, steps: int) -> Stages:
    n = max(1, steps.bit_length() - 1)
    return _stretched([lr / 4**stage for stage in range(n)], list(range(1, n + 1)), steps)


def _stretched(rates: list[float], ends: list[int], steps: int) -> Stages:
    """Stages that end at these shares of `ends[-1]`, rounded up to whole steps."""
    bounds = [0, *(-(-end * steps // max(ends[-1], 1)) for end in ends)]
    counts = (stop - start for start, stop in pairwise(bounds))
    return held(list(zip(rates, counts, strict=True)))


def _constant(lr: float, steps: int) -> Stages:
    return held([(lr, steps)])


def _cosine(lr: float, steps: int) -> Stages:
    return each_once(lr * ((1 + np.cos(np.pi * fractions(steps))) / 2))


def _polynomial(lr: float, power: float, end_lr: float, steps: int) -> Stages:
    return each_once((lr - end_lr) * (1 - fractions(steps)) ** power + end_lr)


def _stable_then_linear(lr: float, share: Fraction, steps: int) -> Stages:
    decay = int(share * steps)
    return joined(_constant(lr, steps - decay), _polynomial(lr, 1.0, 0.0, decay))
