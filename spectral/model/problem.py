"""The quadratic to be minimised, and its gradient noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.spectra import read_spectrum, write_spectrum
from spectral.model import data
from spectral.model.dataset import Dataset
from spectral.model.eigenvalues import Given, checked_spectrum, symmetric_matrix
from spectral.model.noise import EMPIRICAL_DEFAULT_SIZE, NOISE_MODELS
from spectral.model.spectra import Exponential, Law, Listed, LogLaw, PowerLaw, Spectrum


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Problem:
    """The excess loss ½ Σ λ_j (w_j − target_j)², to be minimised from w = `start`, by default 0.

    `target` is the optimum in the Hessian's eigenbasis, or one number for every mode, and so is
    `start`. A weight is how many times its mode counts. `noise` names the model of gradient noise
    and `noise_variance` is its σ². Eigenvalues below −1e-6·λ_max are refused unless `negative` is
    "drop" or "abs".

    >>> Problem([1.0, 0.1], [1.0, 2.0], noise_variance=0.3)
    Problem(2 modes, λ_max=1, additive noise, σ²=0.3)
    """

    given: Given | Law
    exact_noise_variance: Fraction
    noise: str
    dataset: Dataset | None

    def __init__(
        self,
        eigenvalues: ArrayLike,
        target: ArrayLike,
        *,
        noise_variance: float,
        weights: ArrayLike | None = None,
        noise: str = "additive",
        negative: str | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        given = checked_spectrum(eigenvalues, target, weights, negative, start)
        self._set(given, noise_variance, noise)

    @classmethod
    def power_law(
        cls,
        a: float,
        b: float,
        dim: float,
        *,
        noise_variance: float,
        noise: str = "additive",
        target: float = 1.0,
    ) -> Self:
        """λ_i = i^-a and λ_i·w_i² = target²·i^-b. With b = a every w_i is `target`."""
        law = PowerLaw(a=0, b=0, stop=_dimension(dim)).changed(
            a=checks.exact("a", a), b=checks.exact("b", b), scale=checks.exact("target", target)
        )
        if dim == math.inf:
            _converges(b > 1 or not target, "the initial risk Σ i^-b diverges", "b > 1")
        return cls._of_law(law, noise_variance, noise)

    @classmethod
    def log_law(
        cls,
        c: float,
        dim: float,
        *,
        noise_variance: float,
        noise: str = "additive",
        target: float = 1.0,
    ) -> Self:
        """λ_i = 1/(i·ln^c(i + 1)), and every w_i is `target`."""
        law = LogLaw(c=0, stop=_dimension(dim)).changed(
            c=checks.exact("c", c, low=0), scale=checks.exact("target", target)
        )
        if dim == math.inf:
            _converges(c > 1 or not target, "the initial risk Σ λ_i diverges", "c > 1")
        return cls._of_law(law, noise_variance, noise)

    @classmethod
    def exponential(
        cls, dim: float, *, noise_variance: float, noise: str = "additive", target: float = 1.0
    ) -> Self:
        """λ_i = e^-i, and every w_i is `target`."""
        law = Exponential(stop=_dimension(dim)).changed(scale=checks.exact("target", target))
        return cls._of_law(law, noise_variance, noise)

    @classmethod
    def from_hessian(
        cls,
        hessian: ArrayLike,
        optimum: ArrayLike,
        *,
        noise_variance: float,
        noise: str = "additive",
        negative: str | None = None,
        start: ArrayLike | None = None,
    ) -> Self:
        """From a dense symmetric Hessian, with the optimum and the start in its coordinates."""
        matrix = symmetric_matrix("the Hessian", hessian)
        named = {"optimum": optimum} | ({} if start is None else {"start": start})
        points = {name: checks.array(name, point) for name, point in named.items()}
        for name, point in points.items():
            if len(point) != len(matrix):
                raise SpectralError(
                    f"The lengths differ: the Hessian has {len(matrix):,} rows, but {name} has "
                    f"{len(point):,} entries."
                )
        values, basis = np.linalg.eigh(matrix)
        target, *first = ((point @ basis)[::-1] for point in points.values())
        given = checked_spectrum(values[::-1], target, None, negative, *first)
        return cls._of(given, noise_variance, noise)

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        noise_variance: float,
        noise: str = "additive",
        columns: str | Sequence[str] | None = None,
        target: float | None = None,
        dim: float | None = None,
        negative: str | None = None,
        header: bool | None = None,
    ) -> Self:
        """From a file of `eigenvalue`, `target` and `weight` (docs/files.md).

        `columns` names the file's columns in order, `target` is one value for every mode, and
        `dim` is the dimension to which the weights are scaled. `header` says whether there is one.
        """
        values, optimum, weights, start = read_spectrum(
            path, columns, target, dim, negative, header
        )
        return cls._of(
            checked_spectrum(values, optimum, weights, negative, start), noise_variance, noise
        )

    @classmethod
    def from_data(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        *,
        intercept: bool = False,
        loss: str = "half-mse",
        start: ArrayLike | None = None,
        start_variance: float = 0.0,
        kernel: str = "linear",
        unit_norm: bool = False,
        noise: str | None = None,
        noise_variance: float | None = None,
        X_test: ArrayLike | None = None,
        y_test: ArrayLike | None = None,
    ) -> Self:
        """Least squares on rows `X` with labels `y`, through the "linear" kernel or the "ntk".

        They are arrays, DataFrames or tensors, and `y` may have a column for each output.
        `loss` is "mse", the mean over rows and outputs as in torch's MSELoss, or half of that.
        `unit_norm` scales each row to length 1, and `intercept` then adds a last feature of ones.
        `start` is [feature, output], or a vector for one output. With `start_variance`, each
        entry is drawn around it with that variance, and results are means over the draw.

        The noise is "empirical" while rows × rank² is under 10⁷, and "rademacher" beyond.
        σ² defaults to twice the loss floor for each output. With `X_test` and `y_test`, results
        include the test loss.
        """
        X, y = data.untracked(X), data.untracked(y)
        train = data.checked_sample(X, y)
        X_test, y_test = data.in_training_order(X_test, X), data.in_training_order(y_test, y, "y")
        test = data.checked_test(X_test, y_test, "X_test", train)
        roundoff = data.roundoff_of(X, train.features)
        train = data.prepared(train, unit_norm, intercept)
        test = test and data.prepared(test, unit_norm, intercept)
        first = data.checked_start(start, train)
        variance = checks.real("start_variance", start_variance, low=0)
        dataset = data.from_features(train, test, kernel, roundoff, first, variance)
        return cls._of_data(data.with_loss(dataset, loss), noise_variance, noise)

    @classmethod
    def from_kernel(
        cls,
        K: ArrayLike,
        y: ArrayLike,
        *,
        loss: str = "half-mse",
        noise: str | None = None,
        noise_variance: float | None = None,
        K_test: ArrayLike | None = None,
        y_test: ArrayLike | None = None,
    ) -> Self:
        """As `from_data`, from a kernel matrix. `K_test` is test rows by training rows."""
        train = data.checked_sample(K, y, ("K", "y"))
        test = data.checked_test(K_test, y_test, "K_test", train)
        dataset = data.from_gram(train, test, data.roundoff_of(K, train.features))
        return cls._of_data(data.with_loss(dataset, loss), noise_variance, noise)

    @cached_property
    def _in_floats(self) -> tuple[Spectrum, Floats | None, Floats | None]:
        return self.given.in_floats() if isinstance(self.given, Given) else (self.given, None, None)

    @property
    def spectrum(self) -> Spectrum:
        """Its target is the way from the start to the optimum."""
        return self._in_floats[0]

    @cached_property
    def spectrum_with_optimum(self) -> Spectrum:
        """For weight decay, under which it matters where zero lies.

        A start with a spread lists the modes twice at half their weights, once to each side.
        """
        spectrum, optimum, start = self._in_floats
        if start is None or optimum is None or not isinstance(spectrum, Listed):
            return spectrum
        offsets = np.array([-spectrum.target, optimum])
        eigenvalues, weights = spectrum.eigenvalues, spectrum.weights
        if (spread := self.start_spread) is not None:
            offsets = np.hstack([[start - optimum + x, optimum] for x in (spread, -spread)])
            eigenvalues, weights = np.tile(eigenvalues, 2), np.tile(weights / 2, 2)
        units = np.ldexp(1.0 * offsets.any(axis=0), np.frexp(np.abs(offsets).max(axis=0))[1])
        return Listed(eigenvalues, units, weights, offsets / np.where(units, units, 1))

    @property
    def start_spread(self) -> Floats | None:
        """How far each mode's start varies, by chance or between outputs."""
        given = self.given
        if isinstance(given, Law) or given.spread is None:
            return None
        return np.asarray(given.spread * given.scales())

    @property
    def outputs(self) -> int:
        """With several, a mode counts once for each, and `target` is their root mean square."""
        return self.dataset.outputs if self.dataset else 1

    @property
    def noise_variance(self) -> float:
        return float(self.exact_noise_variance)

    @property
    def start(self) -> Floats | None:
        return self._in_floats[2]

    @property
    def eigenvalues(self) -> Floats:
        return self.spectrum.listed().eigenvalues

    @property
    def target(self) -> Floats:
        optimum = self._in_floats[1]
        return self.spectrum.listed().target if optimum is None else optimum

    @property
    def weights(self) -> Floats:
        return self.spectrum.listed().weights

    @property
    def dim(self) -> float:
        """The number of modes, counted with their weights."""
        if isinstance(self.spectrum, Law):
            return self.spectrum.size  # type: ignore[no-any-return]
        total = float(self.weights.sum())
        return int(total) if total.is_integer() else total

    @property
    def largest_eigenvalue(self) -> float:
        return self.spectrum.largest_eigenvalue

    @property
    def loss_floor(self) -> float | None:
        """For data, the least training loss: what the modes cannot fit."""
        return None if self.dataset is None else self.dataset.loss_floor

    def with_noise(self, noise: str) -> Self:
        """The same problem under another noise model."""
        return self._of(self.given, self.exact_noise_variance, noise, self.dataset)

    def preconditioned(self, power: float) -> Self:
        """The problem on which a gradient is this one's times H^−power, noise included.

        It has the same loss in other coordinates: λ becomes λ^(1 − power), and w is multiplied
        by λ^(power/2). Modes with λ = 0 stay as they are.

        >>> Problem([4.0, 0.25], 1, noise_variance=0).preconditioned(0.5).eigenvalues
        array([2. , 0.5])
        """
        left, given = 1 - checks.exact("power", power, -100, 100), self.given
        if isinstance(given, Law):
            return self._of_law(given.raised(left), self.exact_noise_variance, self.noise)
        dataset = self.dataset and self.dataset.preconditioned(float(power))
        given = given._replace(power=given.power * left)
        return self._of(given, self.exact_noise_variance, self.noise, dataset)

    def save(self, path: PathLike) -> None:
        """Write the spectrum for `from_file`, as .csv, .tsv or .npz. The noise is not stored."""
        if self.outputs > 1 or self.start_spread is not None:
            raise SpectralError(
                "A spectrum file holds one output and a fixed start. Keep the data instead."
            )
        listed = self.spectrum.listed()
        write_spectrum(path, listed.eigenvalues, self.target, listed.weights, self.start)

    def __repr__(self) -> str:
        size = f"{count_text(self.spectrum.size)} modes"
        if self.dim != self.spectrum.size * self.outputs:
            size += f" weighted to {self.dim:.6g}"
        if self.dataset:
            size += f" from {len(self.dataset.train.labels):,} rows"
        if self.outputs > 1:
            size += f" with {self.outputs:,} outputs"
        return (
            f"Problem({size}, λ_max={self.largest_eigenvalue:.6g}, "
            f"{self.noise} noise, σ²={self.noise_variance:.6g})"
        )

    @classmethod
    def _of(
        cls, given: Given | Law, variance: Any, noise: str, dataset: Dataset | None = None
    ) -> Self:
        problem = cls.__new__(cls)
        problem._set(given, variance, noise, dataset)
        return problem

    @classmethod
    def _of_law(cls, law: Law, variance: Any, noise: str) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = law.largest_eigenvalue, law.risk_scale
        if not all(map(math.isfinite, sizes)):
            raise SpectralError(
                "This law's eigenvalues or initial risk pass the float range. Use a smaller dim, "
                "target or exponents."
            )
        return cls._of(law, variance, noise)

    @classmethod
    def _of_data(cls, dataset: Dataset, variance: float | None, noise: str | None) -> Self:
        if noise is None:
            small = dataset.train.features.size * dataset.rank < EMPIRICAL_DEFAULT_SIZE
            noise = "empirical" if small and variance is None else "rademacher"
        if variance is None:
            variance = 2 * dataset.loss_floor / dataset.outputs
        elif noise == "empirical":
            raise SpectralError(
                "Empirical noise comes from the data's own rows, so it takes no noise variance. "
                "Leave that out, or choose another noise model."
            )
        return cls._of(dataset.spectrum(), variance, noise, dataset)

    def _set(
        self, given: Given | Law, variance: Any, noise: str, dataset: Dataset | None = None
    ) -> None:
        checks.choice("noise", noise, NOISE_MODELS)
        if noise == "empirical" and dataset is None:
            raise SpectralError(
                "Empirical noise needs the rows of a problem made from data. From a "
                "spectrum alone, 'rademacher' is the nearest model."
            )
        exact = checks.exact("noise_variance", variance, low=0)
        if isinstance(given, Law) and given.size == math.inf:
            silent = not exact and noise == "additive"
            _converges(given.falloff > 0, "the eigenvalues i^-a do not fall to zero", "a > 0")
            _converges(given.falloff > 0.5 or silent, "the variance Σ i^-2a diverges", "a > 1/2")
        object.__setattr__(self, "given", given)
        object.__setattr__(self, "exact_noise_variance", exact)
        object.__setattr__(self, "noise", noise)
        object.__setattr__(self, "dataset", dataset)
        self.spectrum  # noqa: B018  (a spectrum past the float range is refused here, not later)


def _dimension(dim: float) -> float:
    infinite = isinstance(dim, float) and dim == math.inf
    return dim if infinite else checks.whole("the dimension dim", dim, 1, limits.DIMENSION)


def _converges(condition: bool, failure: str, need: str) -> None:
    if not condition:
        raise SpectralError(f"In infinite dimension {failure}. Use {need}, or a finite dim.")
