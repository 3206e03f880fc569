"""A schedule, and how one is put together from a shape. `spectral.schedules` names the shapes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial

from spectral import checks
from spectral.arrays import Floats
from spectral.display import count_text
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.rates import write_stages
from spectral.formulas.profiles import Profile
from spectral.formulas.stages import Stages
from spectral.model import shapes
from spectral.model.shares import Steps, counted

Shape = Callable[[int], Profile]
"""The rates for any number of steps."""
Options = dict[str, Fraction | int | str]


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """A learning rate for each step. The functions of `spectral.schedules` make one.

    Attributes:
        name: The name of its shape, such as "cosine".
        profile: Internal: the rates as stages and formulas.
        lr: The largest rate.
        warmup: The number of steps of warm-up.
        options: Internal: those of the shape's options that differ from their defaults.
    """

    name: str
    profile: Profile
    lr: float
    warmup: int
    _shape: Shape | None
    options: Options = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The name with any options that are not the default, such as "polynomial(power=3)"."""
        return f"{self.name}({', '.join(self._keywords())})" if self.options else self.name

    @property
    def steps(self) -> int:
        """The number of steps T, warm-up included."""
        return self.profile.steps

    @property
    def stages(self) -> Stages:
        """The `rates`, and the `counts` of steps for which each holds."""
        return self.profile.stages

    def rates(self) -> Floats:
        """List the rates, for a schedule of up to 3·10⁷ steps.

        Returns:
            An array with the rate of every step.
        """
        return self.stages.each_step()

    def scaled(self, factor: float) -> "Schedule":
        """Multiply every rate by one number.

        Args:
            factor: That number, at least 0.

        Returns:
            A new `Schedule`.
        """
        exact = checks.exact("factor", factor, low=0)
        checks.real("the scaled rate", float(exact) * self.lr)
        return self._rescaled(1.0, exact)

    def with_lr(self, lr: float) -> "Schedule":
        """The same shape at another height.

        Args:
            lr: The new largest rate.

        Returns:
            A new `Schedule`.
        """
        if not self.lr:
            raise SpectralError("Every rate of this schedule is zero, so it has no shape to scale.")
        return self._rescaled(self.lr, checked_rate(lr))

    @documented
    def with_steps(self, steps: int) -> "Schedule":
        """The same shape over another number of steps. A warm-up keeps its share of them.

        A `formula` is not stretched: it keeps its f(t), and runs for more or fewer steps. Rates
        that were listed step by step have no shape, and are refused.

        Returns:
            A `Schedule` of that length.
        """
        steps = checks.whole("steps", steps)
        if steps == self.steps:
            return self
        if self._shape is None:
            raise SpectralError(
                "Listed rates have no shape to stretch over another number of steps. "
                "Use a named schedule, such as cosine, or piecewise."
            )
        warmup = self.warmup * steps // max(self.steps, 1)
        options = self._times("decay", Fraction(steps - warmup, max(self.steps - self.warmup, 1)))
        return build(self.name, self._shape, steps, warmup, **options)

    def save(self, path: PathLike) -> None:
        """Write the schedule for `schedules.from_file` or a training script (docs/files.md).

        Args:
            path: The file to write, such as "schedule.csv".
        """
        write_stages(path, *self.stages)

    def _rescaled(self, old: float, new: Fraction) -> "Schedule":
        return replace(
            self,
            profile=self.profile.rescaled(old, new),
            lr=self.lr / old * float(new),
            _shape=self._shape and partial(_scaled, self._shape, old, new),
            options=self._times("end_lr", new / Fraction(old)),
        )

    def _times(self, name: str, factor: Fraction) -> Options:
        return {key: Fraction(x) * factor if key == name else x for key, x in self.options.items()}

    def _keywords(self) -> list[str]:
        return [f"{name}={_option_text(name, value)}" for name, value in self.options.items()]

    def __repr__(self) -> str:
        warmup = [f"warmup={count_text(self.warmup)}"] if self.warmup else []
        run = f"lr={self.lr:.7g}", f"steps={count_text(self.steps)}", *warmup
        return f"{self.name}({', '.join([*run, *self._keywords()])})"


def checked_rate(lr: float) -> Fraction:
    return checks.exact("the rate lr", lr, low=0)


def checked_length(steps: int, warmup: Steps) -> tuple[int, int]:
    steps = checks.whole("steps", steps)
    warmup = counted("warmup", warmup, steps)
    if warmup and warmup >= steps:
        raise SpectralError(
            f"warmup ({count_text(warmup)}) counts among the {count_text(steps)} steps, "
            "so it must be fewer."
        )
    return steps, warmup


def build(
    name: str, shape: Shape, steps: int, warmup: Steps, **options: Fraction | int | str | None
) -> Schedule:
    """An option that is None has its default."""
    steps, warmup = checked_length(steps, warmup)
    shown = {key: value for key, value in options.items() if value is not None}
    return replace(finish(name, shape(steps - warmup), warmup, shape), options=shown)


def finish(name: str, body: Profile, warmup: int, shape: Shape | None) -> Schedule:
    steps, rates = body.outline
    if rates.min(initial=0) < 0:
        raise SpectralError(
            f"The rate must not be negative, but it is {rates.min():g} at "
            f"t = {steps[rates.argmin()]}."
        )
    profile = shapes.warmed_up(body, warmup)
    return Schedule(name, profile, float(rates.max(initial=0)), warmup, shape)


def _option_text(name: str, value: Fraction | int | str) -> str:
    if isinstance(value, str):
        return repr(value)
    return count_text(int(value)) if name in ("decay", "stages") else f"{float(value):.7g}"


def _scaled(shape: Shape, old: float, new: Fraction, steps: int) -> Profile:
    return shape(steps).rescaled(old, new)
