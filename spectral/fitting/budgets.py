"""The size and the batch size that make the most of a budget of samples or of compute."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from spectral import limits, schedules
from spectral.advice import option
from spectral.arrays import Floats
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.fitting.fitted import Fitted
from spectral.fitting.planning import Planner
from spectral.fitting.span import SAME, WORDS, Range
from spectral.model.shares import Steps, counted, share_of

_REACH = {"size": (0.1, 1000), "batch_size": (1, 4)}
"""How far the search goes: times the least, and times the largest, that was fitted."""
_GRID, _RESOLUTION = 6, 0.02


@dataclass(frozen=True)
class Budget:
    """`amount` is batch size × steps, and times the size too if it `counts_size`."""

    model: Fitted
    amount: float
    counts_size: bool
    given: dict[str, float | None]
    """The size and the batch size, or None where the best is wanted."""

    def steps(self, size: float, batch_size: float) -> int:
        return int(
            min(self.amount / batch_size / (size if self.counts_size else 1), 2 * limits.STEPS)
        )

    def best(self, max_lr: float, warmup: Steps) -> dict[str, float]:
        """Each is judged under a straight fall, at its best peak rate."""
        from scipy.optimize import minimize

        ranges = self._ranges()
        fixed = {x: self.model.span.scale(x, y) for x, y in self.given.items() if x not in ranges}
        counted_warmup = 0 if share_of("warmup", warmup) else counted("warmup", warmup, 0)
        fewest = max(self.model.first_step, 2 * counted_warmup, 10)

        def scales_at(logs: Floats) -> dict[str, float]:
            return fixed | dict(zip(ranges, np.exp(logs).tolist(), strict=True))

        def loss(logs: Floats) -> float:
            if not fewest <= (steps := self.steps(**(scales := scales_at(logs)))) <= limits.STEPS:
                return math.inf
            shape = schedules.linear(max_lr, steps, warmup=warmup)
            return Planner(self.model, max_lr, **scales).tuned(shape)[0]

        bounds = [(math.log(low), math.log(high)) for low, high in ranges.values()]
        best = min(map(np.array, product(*(np.linspace(*x, _GRID) for x in bounds))), key=loss)
        if loss(best) == math.inf:
            raise SpectralError(
                f"A budget of {self.amount:.4g} gives no run of {count_text(fewest)} to 2^64 "
                "steps. "
                f"It is {'size × ' * self.counts_size}batch size × steps, in the fitted runs' "
                "units."
            )
        if ranges:
            inward = np.diag(np.where(best < np.mean(bounds, axis=1), 0.5, -0.5))
            options = {"xatol": _RESOLUTION, "initial_simplex": [best, *(best + inward)]}
            best = minimize(loss, best, method="Nelder-Mead", bounds=bounds, options=options).x  # type: ignore[call-overload]
        return fixed | {x: _rounded(x, scales_at(best)[x]) for x in ranges}

    def on_limits(self, scales: dict[str, float]) -> Iterator[str]:
        for name, (low, high) in self._ranges().items():
            if not SAME * low < scales[name] < high / SAME:
                side = "smallest" if scales[name] <= SAME * low else "largest"
                yield (
                    f"The best {WORDS[name]} is the {side} that was tried, so the true best may "
                    f"lie beyond. Fit runs there, or give {option(name)}."
                )

    def _ranges(self) -> dict[str, Range]:
        """Of what is to be chosen."""
        span, wanted = self.model.span, [x for x, y in self.given.items() if y is None]
        if self.counts_size and "size" in wanted and not span.varies("size"):
            raise SpectralError(
                "The fitted runs have one size, so they cannot show the best size for a budget. "
                f"Fit runs of at least two sizes, or give {option('samples')}."
            )
        if not self.counts_size and span.batch_size is None:
            raise SpectralError(
                "The fitted runs did not give their batch size, so samples cannot be turned into "
                f"steps. Fit runs that do, or give {option('steps')}."
            )
        free = [x for x in wanted if span.varies(x) and (x != "size" or self.counts_size)]
        ranges = {x: Range(*np.multiply(getattr(span, x), _REACH[x]).tolist()) for x in free}
        if "size" in ranges and span.samples_per_size:
            # The runs say nothing of a model that is less trained for its size than any.
            low, high = ranges["size"]
            trained = math.sqrt(self.amount / span.samples_per_size.low)
            ranges["size"] = Range(low, max(min(high, trained), 2 * low))
        return ranges


def _rounded(name: str, value: float) -> float:
    """To three digits. A batch is whole, unless its unit is many samples."""
    return float(f"{round(value) if name == 'batch_size' and value >= 1 else value:.3g}")
