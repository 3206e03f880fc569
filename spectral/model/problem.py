"""The quadratic to be minimised, and its gradient noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.spectra import read_spectrum
from spectral.model import data
from spectral.model.dataset import Dataset
from spectral.model.eigenvalues import checked_spectrum, symmetric_matrix
from spectral.model.noise import EMPIRICAL_DEFAULT_SIZE
from spectral.model.problem_derived import Derivable, as_typed, converges
from spectral.model.spectra import Exponential, LogLaw, PowerLaw


@documented
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Problem(Derivable):
    """A quadratic loss to be minimised, and the noise in its gradients. It cannot be changed.

    The excess loss is ½ Σ λ_j·(w_j − target_j)², where the λ_j are the Hessian's eigenvalues and w
    is in its eigenbasis. Each j is a *mode*. The *risk* is the expected excess loss.

    Args:
        eigenvalues: The λ_j, in any order.
        target: The optimum's coordinate in each mode, or one number for all of them.
        weights: How many times each mode counts, by default once.
        start: The first iterate's coordinate in each mode, or one number for all. By default 0.
        loss_floor: The least possible loss. Results then have a `loss`, which is that plus the
            risk.
        noise_eigenvalues: They take λ_j's place in the additive noise's variance σ²·λ_j. One number
            stands for all.
        test_eigenvalues: Results then have a `test_loss`, which is the risk with these in place of
            the λ_j. One number stands for all.

    Attributes:
        given: Internal: the spectrum as it was given, unrounded.
        exact_noise_variance: Internal: σ² as a fraction.
        dataset: Internal: the rows of a problem from data.
        noise_is_chosen: Internal: False where data were too large for empirical noise by default.
        features: Internal: what it remembers of `random_features`.

    >>> Problem([1.0, 0.1], [1.0, 2.0], noise_variance=0.3)
    Problem(2 modes, λ_max=1, additive noise, σ²=0.3)
    """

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
        loss_floor: float | None = None,
        noise_eigenvalues: ArrayLike | None = None,
        test_eigenvalues: ArrayLike | None = None,
    ) -> None:
        others = {"noise_eigenvalues": noise_eigenvalues, "test_eigenvalues": test_eigenvalues}
        given = checked_spectrum(eigenvalues, target, weights, negative, start, **others)
        floor = None if loss_floor is None else checks.real("loss_floor", loss_floor)
        self._set(given, noise_variance, noise, loss_floor=floor)

    @classmethod
    @documented
    def power_law(
        cls,
        a: float,
        b: float,
        dim: float,
        *,
        noise_variance: float,
        noise: str = "additive",
        target: float = 1.0,
        noise_exponent: float | None = None,
        test_exponent: float | None = None,
    ) -> Self:
        """The problem with λ_i = i^-a and λ_i·w_i² = target²·i^-b at the optimum w, for i ≥ 1.

        Args:
            a: How fast the eigenvalues fall. Infinite dimension needs a > ½, or a > 0 under
                additive noise of variance 0.
            b: How fast the modes' shares of the initial risk fall. Infinite dimension needs b > 1.
            target: The optimum's first coordinate. With b = a, it is every coordinate.
            noise_exponent: The `noise_eigenvalues` are i to minus this. Infinite dimension then
                needs it to exceed 1 − a, in place of a > ½.
            test_exponent: The `test_eigenvalues` are i to minus this. Infinite dimension needs it
                to exceed 1 + a − b, and 1 minus the noise's exponent, which by default is a.

        Returns:
            The `Problem`, which starts at 0.
        """
        law = PowerLaw(a=0, b=0, stop=_dimension(dim)).changed(
            a=checks.exact("a", a), b=checks.exact("b", b), scale=checks.exact("target", target)
        )
        for name, exponent in ("noise", noise_exponent), ("test", test_exponent):
            if exponent is not None:
                law = law.changed(**{name: checks.exact(f"{name}_exponent", exponent)})
        if dim == math.inf:
            converges(b > 1 or not target, "the initial risk Σ i^-b diverges", "b > 1")
        return cls._of_law(law, noise_variance, noise)

    @classmethod
    @documented
    def log_law(
        cls,
        c: float,
        dim: float,
        *,
        noise_variance: float,
        noise: str = "additive",
        target: float = 1.0,
    ) -> Self:
        """The problem with λ_i = 1/(i·ln^c(i + 1)), for i ≥ 1.

        Args:
            c: The power of the logarithm, at least 0. Infinite dimension needs c > 1.
            target: The optimum's coordinate in every mode.

        Returns:
            The `Problem`, which starts at 0.
        """
        law = LogLaw(c=0, stop=_dimension(dim)).changed(
            c=checks.exact("c", c, low=0), scale=checks.exact("target", target)
        )
        if dim == math.inf:
            converges(c > 1 or not target, "the initial risk Σ λ_i diverges", "c > 1")
        return cls._of_law(law, noise_variance, noise)

    @classmethod
    @documented
    def exponential(
        cls, dim: float, *, noise_variance: float, noise: str = "additive", target: float = 1.0
    ) -> Self:
        """The problem with λ_i = e^-i, for i ≥ 1.

        Args:
            target: The optimum's coordinate in every mode.

        Returns:
            The `Problem`, which starts at 0.
        """
        law = Exponential(stop=_dimension(dim)).changed(scale=checks.exact("target", target))
        return cls._of_law(law, noise_variance, noise)

    @classmethod
    @documented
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
        """The problem with a given Hessian matrix.

        Args:
            hessian: A dense symmetric matrix.
            optimum: The weights of least loss, in the matrix's coordinates.
            start: The first iterate in those coordinates, by default 0.

        Returns:
            The `Problem` in the matrix's eigenbasis, with the largest eigenvalue first.
        """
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
        given = checked_spectrum(values[::-1], target, None, negative, *first, basis=basis.T[::-1])
        return cls._of(given, noise_variance, noise)

    @classmethod
    @documented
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
        encoding: str | None = None,
    ) -> Self:
        """The problem whose spectrum is in a file (docs/files.md).

        Args:
            path: A table with the columns `eigenvalue`, `target` and optionally `weight`, `start`,
                `start_deviation`, `noise_eigenvalue` and `test_eigenvalue`.
            columns: The names of the file's columns in order, if it has none or others. "_" skips
                one.
            target: The optimum's coordinate in every mode, in place of the file's column.
            dim: The dimension. The weights are scaled to add up to it.
            header: Whether the first row holds names. By default the file shows that.

        Returns:
            The `Problem`.
        """
        found = read_spectrum(path, columns, target, dim, negative, header, encoding)
        given = checked_spectrum(**found._asdict(), negative=negative)
        return cls._of(given, noise_variance, noise)

    @classmethod
    @documented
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
        """Least squares on a data set.

        Args:
            X: The features, a row for each example: an array, DataFrame or tensor.
            y: The labels: a vector, or a column for each output.
            intercept: Add a last feature of ones.
            start: The first weights as [feature, output], any intercept last, or a vector for one
                output. By default 0.
            start_variance: Draw each first weight around `start` with this variance. Results are
                then means over the draw, whose spread counts as bias.
            kernel: "linear", or "ntk" for the neural tangent kernel of a two-layer ReLU network.
            unit_norm: Scale each row to length 1, before any intercept is added.
            noise: The model of gradient noise, as for `Problem`. By default it is "empirical" while
                rows × rank² is under 10⁷ (10⁹ with `shuffle`) and no `noise_variance` is given, or
                else "rademacher".
            noise_variance: σ², by default twice the loss floor for each output. Empirical noise
                takes none.

        Returns:
            The `Problem`. Its results also have the training `loss`.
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
        dataset = data.from_features(train, test, kernel, roundoff, first, variance, intercept)
        return cls._of_data(data.with_loss(dataset, loss), noise_variance, noise)

    @classmethod
    @documented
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
        """Least squares with a given kernel matrix.

        Args:
            K: The kernel between the training rows, a symmetric matrix.
            y: The labels: a vector, or a column for each output.
            noise: As in `Problem.from_data`.
            noise_variance: As in `Problem.from_data`.
            K_test: The kernel as [test row, training row]. Results then have a `test_loss`.

        Returns:
            The `Problem`.
        """
        train = data.checked_sample(K, y, ("K", "y"))
        test = data.checked_test(K_test, y_test, "K_test", train)
        dataset = data.from_gram(train, test, data.roundoff_of(K, train.features))
        return cls._of_data(data.with_loss(dataset, loss), noise_variance, noise)

    @classmethod
    def _of_data(cls, dataset: Dataset, variance: float | None, noise: str | None) -> Self:
        chosen = noise is not None or variance is not None
        if noise is None:
            small = dataset.step_cost < EMPIRICAL_DEFAULT_SIZE
            noise = "empirical" if small and variance is None else "rademacher"
        if variance is None:
            variance = 2 * dataset.loss_floor / dataset.outputs
        elif noise == "empirical":
            raise SpectralError(
                "Empirical noise comes from the data's own rows, so it takes no noise variance. "
                "Leave that out, or choose another noise model."
            )
        return cls._of(dataset.spectrum(), variance, noise, dataset, dataset.loss_floor, chosen)


def _dimension(dim: float) -> float:
    infinite = isinstance(dim, float) and dim == math.inf
    return (
        dim if infinite else checks.whole("the dimension dim", as_typed(dim), 1, limits.DIMENSION)
    )
