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
from typing import Any

from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.rates import LoggedRates, Rates, read_rates, write_stages
from spectral.formulas.functions import profile_of
from spectral.formulas.profiles import Held, Profile, joined
from spectral.formulas.stages import Stages, each_once
from spectral.model import shapes

__all__ = [
    "SHAPES",
    "Schedule",
    "constant",
    "cosine",
    "formula",
    "from_file",
    "from_rates",
    "inverse_power",
    "join",
    "linear",
    "piecewise",
    "polynomial",
    "step_decay",
    "warmup_stable_decay",
]

Shape = Callable[[int], Profile]
"""The rates for any number of steps."""


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """A rate for each step, and the shape that made them. Build one with a function below."""

    name: str
    profile: Profile
    lr: float
    """The largest rate."""
    warmup: int
    _shape: Shape | None

    @property
    def steps(self) -> int:
        return self.profile.steps

    @property
    def stages(self) -> Stages:
        """`rates` and the `counts` of steps for which each holds. A formula is listed for this."""
        return self.profile.stages

    def rates(self) -> Floats:
        """The rate of every step."""
        return self.stages.each_step()

    def scaled(self, factor: float) -> "Schedule":
        """Every rate times `factor`."""
        exact = checks.exact("factor", factor, low=0)
        checks.real("the scaled rate", float(exact) * self.lr)
        return self._rescaled(1.0, exact)

    def with_lr(self, lr: float) -> "Schedule":
        """The same shape with this peak rate."""
        if not self.lr:
            raise SpectralError("Every rate of this schedule is zero, so it has no shape to scale.")
        return self._rescaled(self.lr, _rate(lr))

    def with_steps(self, steps: int) -> "Schedule":
        """The same shape over another number of steps. A warm-up keeps its share of them.

        A `formula` is not stretched: it keeps its f(t), and runs for more or fewer steps.
        """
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

    def _rescaled(self, old: float, new: Fraction) -> "Schedule":
        shape, peak = (
            self._shape and partial(_scaled, self._shape, old, new),
            self.lr / old * float(new),
        )
        return Schedule(self.name, self.profile.rescaled(old, new), peak, self.warmup, shape)

    def __repr__(self) -> str:
        warmup = f", warmup={count_text(self.warmup)}" if self.warmup else ""
        return f"{self.name}(lr={self.lr:.7g}, steps={count_text(self.steps)}{warmup})"


def step_decay(
    lr: float, steps: int, *, factor: float = 0.25, stages: int | None = None, warmup: int = 0
) -> Schedule:
    """Update t uses lr·factor^⌊t·stages/T⌋. The defaults, ¼ and ⌊log₂ T⌋, are the paper's (3.2).

    >>> step_decay(lr=1, steps=8).rates().tolist()
    [1.0, 1.0, 1.0, 0.25, 0.25, 0.25, 0.0625, 0.0625]
    """
    exact = checks.exact("factor (by which each stage multiplies the rate)", factor, 0, 1)
    count = None if stages is None else checks.whole("stages", stages, 1, limits.OPTIMISED_STAGES)
    return _build("step_decay", partial(shapes.step_decay, _rate(lr), exact, count), steps, warmup)


def constant(lr: float, steps: int, *, warmup: int = 0) -> Schedule:
    """lr at every step."""
    return _build("constant", partial(shapes.stretched, [_rate(lr)], [1]), steps, warmup)


def cosine(lr: float, steps: int, *, end_lr: float = 0.0, warmup: int = 0) -> Schedule:
    """(lr − end_lr)·(1 + cos(πt/T))/2 + end_lr."""
    return _build("cosine", partial(shapes.cosine, _rate(lr), _end(end_lr)), steps, warmup)


def linear(lr: float, steps: int, *, end_lr: float = 0.0, warmup: int = 0) -> Schedule:
    """(lr − end_lr)·(1 − t/T) + end_lr."""
    shape = partial(shapes.polynomial, Fraction(1), _rate(lr), _end(end_lr))
    return _build("linear", shape, steps, warmup)


def polynomial(
    lr: float, steps: int, power: float = 2.0, *, end_lr: float = 0.0, warmup: int = 0
) -> Schedule:
    """(lr − end_lr)·(1 − t/T)^power + end_lr."""
    shape = partial(shapes.polynomial, checks.exact("power", power, low=0), _rate(lr), _end(end_lr))
    return _build("polynomial", shape, steps, warmup)


def inverse_power(
    lr: float, steps: int, power: float = 0.5, *, offset: float = 1.0, warmup: int = 0
) -> Schedule:
    """a/(b + t)^p, with b = `offset`, p = `power` and the first rate lr = a/b^p.

    >>> inverse_power(lr=1, steps=3, power=1, offset=2).rates().round(3).tolist()
    [1.0, 0.667, 0.5]
    """
    exact = checks.exact("power", power, low=0), checks.exact("offset", offset, low=1e-100)
    return _build("inverse_power", partial(shapes.inverse_power, _rate(lr), *exact), steps, warmup)


def warmup_stable_decay(
    lr: float,
    steps: int,
    *,
    warmup: int = 0,
    decay: int | None = None,
    cooldown: str = "linear",
    end_lr: float = 0.0,
) -> Schedule:
    """A warm-up, then lr, then a fall toward `end_lr` over the last `decay` steps (a fifth).

    With s the share of those steps that is done, the `cooldown` is "linear" (1 − s), "sqrt"
    (1 − √s) or "cosine".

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
    fall = shapes.COOLDOWNS[checks.named("cooldown", cooldown, shapes.COOLDOWNS)]
    shape = partial(
        shapes.stable_then, fall, Fraction(decay, max(after, 1)), _rate(lr), _end(end_lr)
    )
    return _build("warmup_stable_decay", shape, steps, warmup)


def formula(function: Callable[[Any], Any], steps: int, *, warmup: int = 0) -> Schedule:
    """The rate `function(t)`. After a warm-up, t starts at 0.

    Arithmetic, comparisons and the functions of `math` and NumPy are understood, and then cost
    O(log T). Any other function is called at every step. It must depend on t alone.
    `with_steps` keeps f(t) and does not stretch it.

    >>> formula(lambda t: 0.5 if t < 2 else 1 / t, 5).rates().round(3).tolist()
    [0.5, 0.5, 0.5, 0.333, 0.25]
    """
    if not callable(function):
        raise SpectralError(
            "formula takes a function of t, such as lambda t: 0.1 / (1 + t) ** 0.5."
        )
    return _build("formula", partial(profile_of, "the rate", function), steps, warmup)


def join(*parts: Schedule) -> Schedule:
    """One schedule after another. Each counts its own t from 0.

    >>> join(constant(1, 2), linear(0.5, 2)).rates().tolist()
    [1.0, 1.0, 0.5, 0.25]
    """
    if not parts or not all(isinstance(part, Schedule) for part in parts):
        raise SpectralError("join takes schedules: join(constant(0.1, 900), linear(0.1, 100)).")
    steps = checks.whole("the steps in all", sum(part.steps for part in parts))
    profile = joined(*(part.profile for part in parts))
    shape = partial(_each_stretched, parts, steps)
    return Schedule("join", profile, max(part.lr for part in parts), 0, shape)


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
    return _build("piecewise", partial(shapes.stretched, rates, ends), steps, warmup)


def from_rates(rates: ArrayLike, *, warmup: int = 0) -> Schedule:
    """One rate for each step. A warm-up adds its steps in front."""
    listed = checks.non_negative("rates", checks.array("rates", rates, most=limits.LISTED_RATES))
    if not listed.size:
        raise SpectralError("rates is empty. Give one rate for each step.")
    exact = checks.unrounded(rates, listed)
    body = joined(Held(each_once(listed), None if exact is listed else exact))
    return _finish("from_rates", body, checks.whole("warmup", warmup), None)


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
    "inverse-power": inverse_power,
    "warmup-stable-decay": warmup_stable_decay,
    "wsd": warmup_stable_decay,
}
"""The schedules that take (lr, steps), by the names that the command line and sweeps use."""


def _rate(lr: float) -> Fraction:
    return checks.exact("the rate lr", lr, low=0)


def _end(end_lr: float) -> Fraction:
    return checks.exact("end_lr", end_lr, low=0)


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


def _finish(name: str, body: Profile, warmup: int, shape: Shape | None) -> Schedule:
    steps, rates = body.outline
    if rates.min(initial=0) < 0:
        raise SpectralError(
            f"The rate must not be negative, but it is {rates.min():g} at "
            f"t = {steps[rates.argmin()]}."
        )
    profile = shapes.warmed_up(body, warmup)
    return Schedule(name, profile, float(rates.max(initial=0)), warmup, shape)


def _scaled(shape: Shape, old: float, new: Fraction, steps: int) -> Profile:
    return shape(steps).rescaled(old, new)


def _each_stretched(parts: tuple[Schedule, ...], total: int, steps: int) -> Profile:
    ends = accumulate((part.steps for part in parts), initial=0)
    counts = (b - a for a, b in pairwise(-(-end * steps // max(total, 1)) for end in ends))
    return joined(*(part.with_steps(n).profile for part, n in zip(parts, counts, strict=True)))
