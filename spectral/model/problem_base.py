"""What a problem holds, and how it is read. `problem.py` has the ways to make one."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from spectral.arrays import Floats
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.spectra import Columns, write_spectrum
from spectral.model.dataset import Dataset
from spectral.model.eigenvalues import Given
from spectral.model.features.record import Features
from spectral.model.spectra import Law, Listed, Spectrum


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ProblemBase:
    given: Given | Law
    exact_noise_variance: Fraction
    noise: str
    dataset: Dataset | None
    loss_floor: float | None
    noise_is_chosen: bool
    features: Features | None

    @property
    def is_limit(self) -> bool:
        """Whether it is the limit of random features, whose modes are nodes of a density."""
        return bool(self.features and self.features.limit)

    @cached_property
    def _in_floats(self) -> tuple[Spectrum, Floats | None, Floats | None]:
        return self.given.in_floats() if isinstance(self.given, Given) else (self.given, None, None)

    @property
    def spectrum(self) -> Spectrum:
        """Internal: the modes, with the way from the start to the optimum as their target."""
        return self._in_floats[0]

    @cached_property
    def spectrum_with_optimum(self) -> Spectrum:
        """Internal: the modes for weight decay, under which it matters where zero lies.

        A start with a spread lists the modes twice at half their weights, once to each side.
        """
        spectrum, optimum, start = self._in_floats
        if start is None or optimum is None or not isinstance(spectrum, Listed):
            return spectrum
        offsets = np.array([-spectrum.target, optimum])
        eigenvalues, weights = spectrum.eigenvalues, spectrum.weights
        noise, test = spectrum.noise, spectrum.test
        if (spread := self.start_spread) is not None:
            offsets = np.hstack([[x - self.mean_way, optimum] for x in (spread, -spread)])
            noise, test = (None if x is None else np.tile(x, 2) for x in (noise, test))
            eigenvalues, weights = np.tile(eigenvalues, 2), np.tile(weights / 2, 2)
        units = np.ldexp(1.0 * offsets.any(axis=0), np.frexp(np.abs(offsets).max(axis=0))[1])
        return Listed(eigenvalues, units, weights, offsets / np.where(units, units, 1), noise, test)

    @property
    def mean_way(self) -> Floats:
        """Internal: target − start in each mode."""
        given = self.given
        return self.target if isinstance(given, Law) else given.mean_way() * given.scales()

    @property
    def start_spread(self) -> Floats | None:
        """Internal: how far each mode's start varies, by chance or between outputs."""
        given = self.given
        if isinstance(given, Law) or given.spread is None:
            return None
        return np.asarray(given.spread * given.scales())

    @property
    def outputs(self) -> int:
        """The number of outputs. A mode counts once for each, and `risk_by_mode` sums over them."""
        return self.dataset.outputs if self.dataset else 1

    @property
    def noise_variance(self) -> float:
        """The level σ² of the gradient noise."""
        return float(self.exact_noise_variance)

    @property
    def start(self) -> Floats | None:
        """The first iterate's coordinate in each mode, or None for a start at 0."""
        return self._in_floats[2]

    @property
    def eigenvalues(self) -> Floats:
        """The Hessian's eigenvalues, one for each mode."""
        return self.spectrum.listed().eigenvalues

    @property
    def noise_eigenvalues(self) -> Floats | None:
        """What takes λ's place in each mode's noise variance σ²·λ, or None if nothing does."""
        return None if self.spectrum.noise is None else self.spectrum.listed().noise

    @property
    def test_eigenvalues(self) -> Floats | None:
        """Each mode's weight in `test_loss`, or None if the problem has none."""
        return None if self.spectrum.test is None else self.spectrum.listed().test

    @property
    def is_tested(self) -> bool:
        """Whether its results have a `test_loss`, from test rows or from test eigenvalues."""
        return self.spectrum.test is not None or bool(self.dataset and self.dataset.test)

    @property
    def other_covariances(self) -> list[str]:
        """Internal: those of "noise" and "test" that have eigenvalues of their own."""
        return [name for name in ("noise", "test") if getattr(self.spectrum, name) is not None]

    def check_one_covariance(self, subject: str) -> None:
        """Internal: for what needs the noise and the loss to have the Hessian's eigenvalues.

        Args:
            subject: What that is, for the message.
        """
        if others := self.other_covariances:
            raise SpectralError(
                f"{subject} cannot take {' or '.join(others)} eigenvalues that differ from the "
                "Hessian's. Make the problem without them."
            )

    @property
    def target(self) -> Floats:
        """The optimum's coordinate in each mode. For several outputs, their root mean square."""
        optimum = self._in_floats[1]
        return self.spectrum.listed().target if optimum is None else optimum

    @property
    def weights(self) -> Floats:
        """How many times each mode counts."""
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
        """The largest of the eigenvalues, which limits the stable rates."""
        return self.spectrum.largest_eigenvalue

    def save(self, path: PathLike) -> None:
        """Write the spectrum for `Problem.from_file`. The noise is not stored.

        Args:
            path: The file to write, ending in .csv, .tsv or .npz.
        """
        if self.outputs > 1 or (self.dataset and self.start_spread is not None):
            raise SpectralError(
                "A spectrum file of data holds one output and a fixed start. Keep the data instead."
            )
        listed = self.spectrum.listed()
        others = self.start, listed.noise, listed.test, self.start_spread
        write_spectrum(path, Columns(listed.eigenvalues, self.target, listed.weights, *others))

    def __repr__(self) -> str:
        size = f"{count_text(self.spectrum.size)} modes"
        if self.dim != self.spectrum.size * self.outputs:
            size += f" weighted to {self.dim:.6g}"
        if self.features:
            size = str(self.features)
        if self.dataset:
            size += f" from {len(self.dataset.train.labels):,} rows"
        if self.outputs > 1:
            size += f" with {self.outputs:,} outputs"
        if others := self.other_covariances:
            size += f" with {' and '.join(others)} eigenvalues"
        return (
            f"Problem({size}, λ_max={self.largest_eigenvalue:.6g}, "
            f"{self.noise} noise, σ²={self.noise_variance:.6g})"
        )
