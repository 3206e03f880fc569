"""Problems that are made from a problem, and the checks that every new one passes."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from spectral import checks, limits
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.dataset import Dataset
from spectral.model.eigenvalues import Given
from spectral.model.features.draw import drawn
from spectral.model.features.limit import Limit
from spectral.model.features.record import Features
from spectral.model.noise import NOISE_MODELS, SHUFFLED_DEFAULT_SIZE
from spectral.model.problem_base import ProblemBase
from spectral.model.spectra import Law, PowerLaw, Spectrum
from spectral.model.weights import NOISE, TEST_COUNT, TEST_NOISE, TEST_SIGNAL

_WIDEST_SCALE = 1e50
"""Products of two covariances, over the square of a flat mode's stand-in, then stay in floats."""


class Derivable(ProblemBase):
    @documented
    def with_noise(self, noise: str) -> Self:
        """The same problem under another model of noise.

        Returns:
            A new `Problem` with the same σ².
        """
        variance, features = self.exact_noise_variance, self.features
        if features:
            checks.choice("noise", noise, NOISE_MODELS)
            variance += features.added_variance(noise) - features.added_variance(self.noise)
        return self._of(self.given, variance, noise, self.dataset, self.loss_floor, True, features)

    def random_features(self, count: int, seed: int | None = None) -> Self:
        """The problem of a model that sees Wᵀx, for W with independent N(0, 1/count) entries.

        What the features cannot remove of this problem's risk is the new `loss_floor`. Under
        Gaussian noise it acts as noise in the labels, so twice that floor is added to σ².

        Args:
            count: The number of features, which are the columns of W.
            seed: Draw one W, as `numpy.random.default_rng(seed).normal` gives it. Results are then
                exact. By default it is the deterministic equivalent, to which draws tend as they
                grow, and results have the kind "limit".

        Returns:
            A new `Problem`, which starts at 0.

        >>> from spectral import Problem
        >>> source = Problem.power_law(2, 2.4, math.inf, noise_variance=0, noise="gaussian")
        >>> print(f"{source.random_features(10**6).loss_floor:.4g}")
        7.271e-09
        """
        count = checks.whole("count", as_typed(count), 1, limits.FEATURES)
        self.check_one_covariance("Random features, which mix the modes,")
        if self.outputs > 1 or self.start_spread is not None or np.any(self.start):
            raise SpectralError(
                "A model on random features has one output and weights of its own, which start at "
                "0. Give a problem with one output and no start."
            )
        before = self.features or Features(count, 0, None)
        labels = self.exact_noise_variance - before.added_variance(self.noise)
        if seed is None:
            limit = Limit(self.spectrum, count)
            given, floor = limit.given(), limit.floor
        else:
            limit, (given, floor) = None, drawn(self.spectrum, count, checks.whole("seed", seed))
        features = Features(count, before.missed + floor, limit)
        variance, floor = (
            labels + features.added_variance(self.noise),
            (self.loss_floor or 0) + floor,
        )
        return self._of(given, variance, self.noise, None, floor, True, features)

    def at_resolution(self, resolution: float) -> Self:
        """Internal: the limit of random features, on other nodes.

        Args:
            resolution: About how many times as many as usual.

        Returns:
            A new `Problem`.
        """
        if resolution not in self._resolutions:
            assert self.features and self.features.limit and isinstance(self.given, Given)  # noqa: PT018
            given = self.features.limit.given(resolution)._replace(power=self.given.power)
            kept = self.exact_noise_variance, self.noise, None, self.loss_floor, True, self.features
            self._resolutions[resolution] = self._of(given, *kept)
        return self._resolutions[resolution]

    @cached_property
    def _resolutions(self) -> dict[float, Self]:
        return {}

    @cached_property
    def for_shuffling(self) -> Self:
        """Internal: by default with the rows' own noise, since the others are far off in epochs."""
        by_rows = self.dataset and self.dataset.step_cost < SHUFFLED_DEFAULT_SIZE
        kept = self.noise_is_chosen or self.noise == "empirical" or not by_rows
        return self if kept else self.with_noise("empirical")

    def preconditioned(self, power: float) -> Self:
        """The problem on which a gradient is this one's times H^−power, noise included.

        It has the same loss in other coordinates: λ becomes λ^(1 − power), and w is multiplied
        by λ^(power/2). Modes with λ = 0 stay as they are.

        Args:
            power: The power of the Hessian H's inverse, from −100 to 100. 1 is Newton's method.

        Returns:
            A new `Problem`.

        >>> from spectral import Problem
        >>> Problem([4.0, 0.25], 1, noise_variance=0).preconditioned(0.5).eigenvalues
        array([2. , 0.5])
        """
        left, given = 1 - checks.exact("power", power, -100, 100), self.given
        if isinstance(given, Law):
            return self._of_law(given.raised(left), self.exact_noise_variance, self.noise)
        dataset = self.dataset and self.dataset.preconditioned(float(power))
        given = given._replace(power=given.power * left)
        kept = self.loss_floor, self.noise_is_chosen, self.features
        return self._of(given, self.exact_noise_variance, self.noise, dataset, *kept)

    def restarted(self, given: Given, noise_variance: float | None = None) -> Self:
        """Internal: with other modes, and the same noise and floor.

        Args:
            given: Those modes.
            noise_variance: σ², by default as it is.

        Returns:
            A new `Problem`.
        """
        variance = self.exact_noise_variance if noise_variance is None else noise_variance
        return self._of(given, variance, self.noise, None, self.loss_floor, True, self.features)

    @classmethod
    def _of(cls, given: Given | Law, variance: float | Fraction, noise: str, *more: Any) -> Self:
        problem = cls.__new__(cls)
        problem._set(given, variance, noise, *more)
        return problem

    @classmethod
    def _of_law(cls, law: Law, variance: float | Fraction, noise: str) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = law.largest_eigenvalue, law.risk_scale, law.test_scale
        if not all(map(math.isfinite, sizes)):
            raise SpectralError(
                "This law's eigenvalues or initial risk pass the float range. Use a smaller dim, "
                "target or exponents."
            )
        return cls._of(law, variance, noise)

    def _set(
        self,
        given: Given | Law,
        variance: float | Fraction,
        noise: str,
        dataset: Dataset | None = None,
        loss_floor: float | None = None,
        noise_is_chosen: bool = True,
        features: Features | None = None,
    ) -> None:
        checks.choice("noise", noise, NOISE_MODELS)
        if noise == "empirical" and dataset is None:
            raise SpectralError(
                "Empirical noise needs the rows of a problem made from data. From a "
                "spectrum alone, 'rademacher' is the nearest model."
            )
        exact = checks.exact("noise_variance", variance, low=0)
        if isinstance(given, Law) and given.size == math.inf:
            coupled = noise != "additive"
            converges(given.falloff > 0, "the eigenvalues i^-a do not fall to zero", "a > 0")
            summable = given.falloff > 0.5 or not (coupled or (exact and given.noise is None))
            converges(summable, "the variance Σ i^-2a diverges", "a > 1/2")
            if isinstance(given, PowerLaw):
                _check_other_sums(given, noisy=bool(exact), coupled=coupled)
        vars(self).update(given=given, exact_noise_variance=exact, noise=noise, dataset=dataset)
        vars(self).update(loss_floor=loss_floor, noise_is_chosen=noise_is_chosen, features=features)
        self.spectrum  # noqa: B018  (a spectrum past the float range is refused here, not later)
        if self.other_covariances:
            _check_scales(self.spectrum)


def _check_other_sums(law: PowerLaw, *, noisy: bool, coupled: bool) -> None:
    """By the exponents as they were typed, whose floats may add up to just over 1."""
    typed = {name: Fraction(repr(float(x))) for name, x in law.exact.items()}
    noise, fed = ("a", coupled) if law.noise is None else ("noise_exponent", False)
    sums = {
        NOISE: ("the variance", "a + noise_exponent", noisy),
        TEST_SIGNAL: ("the initial test loss", "test_exponent + b − a", bool(law.scale)),
        TEST_NOISE: ("the test loss's variance", f"test_exponent + {noise}", noisy or fed),
        TEST_COUNT: ("the test loss's variance", "test_exponent + a", coupled),
    }
    for weight, exponent in replace(law, **typed).exponents.items():  # type: ignore[arg-type]
        name, formula, summed = sums[weight]
        summable = min(exponent, law.exponents[weight]) > 1
        converges(summable or not summed, f"{name} diverges", f"{formula} > 1")


def _check_scales(spectrum: Spectrum) -> None:
    tops = {"eigenvalue": spectrum.largest_eigenvalue}
    if isinstance(spectrum, Law):  # its eigenvalues may grow for ever, if their products do not
        with np.errstate(over="ignore"):
            weights = spectrum.other_weights(spectrum.ends).items()
        tops["product of two eigenvalues"] = max(x.max() for y, x in weights if not y.of_means)
    else:
        named = {"noise eigenvalue": spectrum.noise, "test eigenvalue": spectrum.test}
        tops |= {name: x.max() for name, x in named.items() if x is not None}
    for name, top in tops.items():
        if top and not 1 / _WIDEST_SCALE <= top <= _WIDEST_SCALE:
            raise SpectralError(
                f"The largest {name} is {top:g}. With noise or test eigenvalues it has to lie "
                f"between {1 / _WIDEST_SCALE:g} and {_WIDEST_SCALE:g}. Rescale the problem."
            )


def converges(condition: bool, failure: str, need: str) -> None:
    if not condition:
        raise SpectralError(f"In infinite dimension {failure}. Use {need}, or a finite dim.")


def as_typed(count: float) -> float:
    """A whole float as an integer. The float 1e100 is a little over 10^100."""
    whole = isinstance(count, float) and count.is_integer()
    return int(Fraction(repr(float(count)))) if whole else count
