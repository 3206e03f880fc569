"""Step-size schedules. Updates are numbered t = 0 … T − 1, where T is `steps`.

Each takes `warmup`: that many steps rise in a line from zero toward the rate that follows. Where
a schedule is given `steps`, the warm-up counts among them and the shape fills the rest. It may then
be a share of them, such as 0.1 or "10%", which is rounded up to whole steps.

>>> cosine(lr=1, steps=6, warmup=2).rates().round(3).tolist()
[0.0, 0.5, 1.0, 0.854, 0.5, 0.146]
"""

import inspect
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.display import count_text
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.logs import Reading
from spectral.files.logs.stretches import SavedRates
from spectral.files.rates import LoggedRates, read_rates
from spectral.formulas.functions import profile_of
from spectral.formulas.profiles import Held, Profile, joined
from spectral.formulas.stages import each_once
from spectral.model import shapes
from spectral.model.schedule import Schedule, build, checked_length, checked_rate, finish
from spectral.model.shares import Steps, counted, stretched_lengths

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

_Option = TypeVar("_Option")


@documented
def step_decay(
    lr: float, steps: int, *, factor: float = 0.25, stages: int | None = None, warmup: Steps = 0
) -> Schedule:
    """Stages of equal length with falling rates: step t uses lr·factor^⌊t·stages/T⌋.

    The defaults are the paper's schedule (3.2).

    Args:
        factor: What each new stage multiplies the rate by, from 0 to 1.
        stages: The number of stages, up to 10,000. By default ⌊log₂T⌋, and at least 1.

    Returns:
        The `Schedule`.

    >>> step_decay(lr=1, steps=8).rates().tolist()
    [1.0, 1.0, 1.0, 0.25, 0.25, 0.25, 0.0625, 0.0625]
    """
    exact = checks.exact("factor (by which each stage multiplies the rate)", factor, 0, 1)
    count = None if stages is None else checks.whole("stages", stages, 1, limits.OPTIMISED_STAGES)
    shape = partial(shapes.step_decay, checked_rate(lr), exact, count)
    return build("step_decay", shape, steps, warmup, factor=_unless(0.25, exact), stages=count)


@documented
def constant(lr: float, steps: int, *, warmup: Steps = 0) -> Schedule:
    """The rate lr at every step.

    Returns:
        The `Schedule`.
    """
    return build("constant", partial(shapes.stretched, [checked_rate(lr)], [1]), steps, warmup)


@documented
def cosine(lr: float, steps: int, *, end_lr: float = 0.0, warmup: Steps = 0) -> Schedule:
    """Half a cosine wave: step t uses (lr − end_lr)·(1 + cos(πt/T))/2 + end_lr.

    Returns:
        The `Schedule`.
    """
    shape = partial(shapes.cosine, checked_rate(lr), end := _end(end_lr))
    return build("cosine", shape, steps, warmup, end_lr=end or None)


@documented
def linear(lr: float, steps: int, *, end_lr: float = 0.0, warmup: Steps = 0) -> Schedule:
    """A straight fall: step t uses (lr − end_lr)·(1 − t/T) + end_lr.

    Returns:
        The `Schedule`.
    """
    shape = partial(shapes.polynomial, Fraction(1), checked_rate(lr), end := _end(end_lr))
    return build("linear", shape, steps, warmup, end_lr=end or None)


@documented
def polynomial(
    lr: float, steps: int, power: float = 2.0, *, end_lr: float = 0.0, warmup: Steps = 0
) -> Schedule:
    """A curved fall: step t uses (lr − end_lr)·(1 − t/T)^power + end_lr.

    Args:
        power: At least 0. A larger one falls sooner.

    Returns:
        The `Schedule`.
    """
    exact, end = checks.exact("power", power, low=0), _end(end_lr)
    shape = partial(shapes.polynomial, exact, checked_rate(lr), end)
    return build("polynomial", shape, steps, warmup, power=_unless(2, exact), end_lr=end or None)


@documented
def inverse_power(
    lr: float, steps: int, power: float = 0.5, *, offset: float = 1.0, warmup: Steps = 0
) -> Schedule:
    """A fall that does not depend on T: step t uses lr·(offset/(offset + t))^power.

    Args:
        power: At least 0. A larger one falls faster.
        offset: A positive number of steps, about as many as pass before the rate falls much.

    Returns:
        The `Schedule`.

    >>> inverse_power(lr=1, steps=3, power=1, offset=2).rates().round(3).tolist()
    [1.0, 0.667, 0.5]
    """
    exact = checks.exact("power", power, low=0), checks.exact("offset", offset, low=1e-100)
    shape = partial(shapes.inverse_power, checked_rate(lr), *exact)
    shown = {"power": _unless(0.5, exact[0]), "offset": _unless(1, exact[1])}
    return build("inverse_power", shape, steps, warmup, **shown)


@documented
def warmup_stable_decay(
    lr: float,
    steps: int,
    *,
    warmup: Steps = 0,
    decay: Steps | None = None,
    cooldown: str = "linear",
    end_lr: float = 0.0,
) -> Schedule:
    """A warm-up, then the constant rate lr, then a fall toward `end_lr`.

    Args:
        decay: How many steps at the end fall, or their share of `steps`. By default a fifth.
        cooldown: The shape of the fall: "linear" (1 − s), "sqrt" (1 − √s) or "cosine", where s is
            the share of it that is done.

    Returns:
        The `Schedule`.

    >>> warmup_stable_decay(lr=1, steps=7, warmup=1, decay=4).rates().tolist()
    [0.0, 1.0, 1.0, 1.0, 0.75, 0.5, 0.25]
    """
    steps, warmup = checked_length(steps, warmup)
    after = steps - warmup
    usual = shapes.usual_decay(steps, warmup)
    decay = usual if decay is None else counted("decay", decay, steps)
    if decay > after:
        raise SpectralError(
            f"warmup ({count_text(warmup)}) and decay ({count_text(decay)}) count among the "
            f"{count_text(steps)} steps, so together they cannot be more."
        )
    cooldown, end = checks.named("cooldown", cooldown, shapes.COOLDOWNS), _end(end_lr)
    fall, share = shapes.COOLDOWNS[cooldown], Fraction(decay, max(after, 1))
    return build(
        "warmup_stable_decay",
        partial(shapes.stable_then, fall, share, checked_rate(lr), end),
        steps,
        warmup,
        decay=_unless(usual, decay),
        cooldown=_unless("linear", cooldown),
        end_lr=end or None,
    )


@documented
def formula(function: Callable[[Any], Any], steps: int, *, warmup: Steps = 0) -> Schedule:
    """A schedule of your own: step t uses `function(t)`.

    Arithmetic, comparisons and the functions of `math` and NumPy are understood, and then cost
    O(log T). Any other function is called at every step. `with_steps` keeps f(t) and does not
    stretch it.

    Args:
        function: Gives a rate of at least 0, and depends on t alone. After a warm-up, t starts at
            0.

    Returns:
        The `Schedule`.

    >>> formula(lambda t: 0.5 if t < 2 else 1 / t, 5).rates().round(3).tolist()
    [0.5, 0.5, 0.5, 0.333, 0.25]
    """
    if not callable(function):
        raise SpectralError(
            "formula takes a function of t, such as lambda t: 0.1 / (1 + t) ** 0.5."
        )
    return build("formula", partial(profile_of, "the rate", function), steps, warmup)


def join(*parts: Schedule) -> Schedule:
    """One schedule after another. Each counts its own t from 0.

    Args:
        *parts: The schedules, in order.

    Returns:
        A `Schedule` as long as all of them together.

    >>> join(constant(1, 2), linear(0.5, 2)).rates().tolist()
    [1.0, 1.0, 0.5, 0.25]
    """
    if not parts or not all(isinstance(part, Schedule) for part in parts):
        raise SpectralError("join takes schedules: join(constant(0.1, 900), linear(0.1, 100)).")
    checks.whole("the steps in all", sum(part.steps for part in parts))
    profile = joined(*(part.profile for part in parts))
    shape = partial(_each_stretched, parts)
    return Schedule("join", profile, max(part.lr for part in parts), 0, shape)


def piecewise(stages: Iterable[tuple[float, int]], *, warmup: int = 0) -> Schedule:
    """Constant rates, one after another.

    Args:
        stages: A (rate, steps) pair for each stage.
        warmup: How many steps to add in front, which rise in a line from zero to the first rate.

    Returns:
        The `Schedule`.

    >>> piecewise([(0.5, 2), (0.1, 1)]).rates().tolist()
    [0.5, 0.5, 0.1]
    """
    try:
        given = [(rate, count) for rate, count in stages]
    except (TypeError, ValueError):
        raise SpectralError("piecewise takes (rate, steps) pairs: [(0.1, 100), …].") from None
    if not given:
        raise SpectralError("piecewise needs at least one (rate, steps) pair.")
    rates = [checked_rate(rate) for rate, _ in given]
    ends = list(accumulate(checks.whole("a stage's steps", count) for _, count in given))
    steps = ends[-1] + checks.whole("warmup", warmup)
    return build("piecewise", partial(shapes.stretched, rates, ends), steps, warmup)


def from_rates(rates: ArrayLike, *, warmup: int = 0) -> Schedule:
    """A schedule that is listed step by step.

    Args:
        rates: The rate of each step, at least 0. There may be up to 3·10⁷.
        warmup: How many steps to add in front, which rise in a line from zero to the first rate.

    Returns:
        The `Schedule`.
    """
    listed = checks.non_negative("rates", checks.array("rates", rates, most=limits.LISTED_RATES))
    if not listed.size:
        raise SpectralError("rates is empty. Give one rate for each step.")
    exact = checks.unrounded(rates, listed)
    body = joined(Held(each_once(listed), None if exact is listed else exact))
    return finish("from_rates", body, checks.whole("warmup", warmup), None)


@documented
def from_file(
    path: PathLike,
    between: str | None = None,
    *,
    steps: int | None = None,
    warmup: int = 0,
    run: str | None = None,
    lr_column: str | int | None = None,
    step_column: str | int | None = None,
    step_unit: str | None = None,
    on_restart: str | None = None,
    length_column: str | int | None = None,
    encoding: str | None = None,
) -> Schedule:
    """Read a saved schedule or the rates of a training log (docs/files.md).

    Args:
        path: The file, or TensorBoard's folder.
        between: The rates between a log's rows, where those skip steps: "hold" or "linear".
        steps: The run's length. A log is cut there, or its last rate goes on. Saved stages are
            stretched to it.
        warmup: How many steps at the start rise in a line from zero. They stand for steps that a
            log leaves out at its start, and otherwise are added in front.
        length_column: The column of the stages' lengths, by name or by position from 1.

    Returns:
        The `Schedule`.
    """
    reading = Reading(lr_column, None, step_column, step_unit, on_restart, encoding)
    read = read_rates(path, between, run=run, length_column=length_column, reading=reading)
    return from_read(read, steps, warmup)


def from_read(read: SavedRates | LoggedRates, steps: int | None, warmup: int) -> Schedule:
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


def shape_options(shape: str) -> list[str]:
    """
    >>> shape_options("cosine")
    ['end_lr', 'warmup']
    """
    function = SHAPES[checks.named("schedule", shape, SHAPES)]
    return list(inspect.signature(function).parameters)[2:]


def _unless(default: object, value: _Option) -> _Option | None:
    return None if value == default else value


def _end(end_lr: float) -> Fraction:
    return checks.exact("end_lr", end_lr, low=0)


def _each_stretched(parts: tuple[Schedule, ...], steps: int) -> Profile:
    counts = stretched_lengths(list(accumulate(part.steps for part in parts)), steps)
    return joined(*(part.with_steps(n).profile for part, n in zip(parts, counts, strict=True)))
