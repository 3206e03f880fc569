"""Balls at a precision that is doubled until they are narrow enough. Their values are proved."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral import limits, progress
from spectral.arrays import Array, Indices
from spectral.display import count_text
from spectral.engine.run import Run
from spectral.errors import SpectralError

Enclosed = Callable[[Indices], Array]
"""Balls [..., item] at the current precision."""

_FLOAT_BITS = 56
_SPARE_BITS = 72
"""They spare most runs a second try."""
_UPDATES_AT_ONCE = 10**5
"""About a second's worth. Each chunk builds the run's table anew, so it has some items at least."""


class BallRun(NamedTuple):
    run: Run
    coupled_modes: int = 0
    """Those in one item, if noise ties them together."""

    @property
    def updates(self) -> int:
        """For one item."""
        run, entries = self.run, self.run.system.size**2
        if not self.coupled_modes:
            return run.updates() * max(1, entries // 9)
        # Step by step the radii grow, so the precision has to grow with the run.
        by_step = (20 + 4 * self.coupled_modes) * max(1, entries // 4)
        return run.steps * by_step * (1 + run.steps // 500)

    def check_work(self, count: int) -> None:
        if (updates := count * self.updates) > limits.BALL_UPDATES:
            raise SpectralError(
                f"{count_text(updates)} updates need high precision, past the limit of "
                f"{count_text(limits.BALL_UPDATES)}. Unless digits were asked for, the usual cause "
                "is a mode that is unstable, or oscillates with almost no damping: use a smaller "
                "rate or momentum, fewer steps or fewer modes."
            )

    def enclose(
        self, enclosed: Enclosed, items: Indices, bits: int = _FLOAT_BITS, floor: float = 0.0
    ) -> Array:
        """Good to so many bits, or with a radius under `floor`.

        Without a floor, a value that may be exactly zero takes the highest precision, and keeps the
        radius that it has there.
        """
        self.check_work(len(items) * (1 + bits // 500))
        least = bits + _SPARE_BITS + 2 * self.run.steps.bit_length()  # for each doubling, two
        width = max(_UPDATES_AT_ONCE // (self.run.updates() + 100 * len(self.run.reports)), 16)
        firsts = progress.track(range(0, len(items), width), "High precision")
        parts = [_sharpened(enclosed, items[x : x + width], least, bits, floor) for x in firsts]
        return np.concatenate(parts, axis=-1)


def _sharpened(enclosed: Enclosed, items: Indices, working: int, bits: int, floor: float) -> Array:
    from spectral.arithmetic import balls

    with balls.precision(working):
        found = enclosed(items)
    good = [x.rel_accuracy_bits() >= bits or x.rad() < floor for x in found.flat]
    loose = ~np.reshape(good, (-1, len(items))).all(axis=0)
    if loose.any() and 2 * working <= limits.BALL_BITS:
        found[..., loose] = _sharpened(enclosed, items[loose], 2 * working, bits, floor)
    elif loose.any() and floor:
        raise SpectralError(
            f"This run is so ill-conditioned that {working:,} bits are not enough. "
            "Use a rate further from the edge of stability."
        )
    return found
