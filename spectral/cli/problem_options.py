"""The options that say what the problem is."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spectral import limits
from spectral.cli import counts, options
from spectral.cli.output import note
from spectral.errors import SpectralError
from spectral.files.datasets import Selection, read_data
from spectral.model.data import standardised
from spectral.model.problem import Problem

_FOR_FEATURES = ("kernel", "unit_norm", "standardise", "intercept", "start_variance")
_EXPONENTS = ("noise_exponent", "test_exponent")
_FOR_READING = ("columns", "target", "negative", "header", "encoding")


@dataclass(frozen=True)
class ProblemOptions:
    spectrum_file: options.SpectrumFile = None
    power_law: options.PowerLaw = None
    log_law: options.LogLaw = None
    noise_exponent: options.NoiseExponent = None
    test_exponent: options.TestExponent = None
    exponential: options.Exponential = False
    dim: options.Dim = None
    features: options.Features = None
    feature_seed: options.FeatureSeed = None
    target: options.Target = None
    start: options.Start = None
    precondition: options.Precondition = None
    columns: options.Columns = None
    negative: options.Negative = None
    header: options.Header = None
    encoding: options.Encoding = None
    noise_variance: options.NoiseVariance = None
    noise: options.Noise = None
    data: options.Data = None
    test_data: options.TestData = None
    label: options.Label = None
    ignore: options.Ignore = None
    keep: options.Keep = None
    one_hot: options.OneHot = None
    standardise: options.Standardise = False
    intercept: options.Intercept = False
    loss: options.Loss = None
    start_variance: options.StartVariance = None
    kernel: options.Kernel = None
    unit_norm: options.UnitNorm = False
    save_spectrum: options.SaveSpectrum = None

    def build(self) -> Problem:
        sources = {
            "a spectrum file": self.spectrum_file,
            "--power-law": self.power_law,
            "--log-law": self.log_law,
            "--exponential": self.exponential or None,
            "--data": self.data,
        }
        given = [name for name, value in sources.items() if value is not None]
        if len(given) != 1:
            found = f", not {' and '.join(given)}" if given else ""
            raise SpectralError(f"Give one problem: {' or '.join(sources)}{found}.")
        if not self.spectrum_file:
            refuse_unused(self, ("columns", "negative"), "a spectrum file")
        if not self.power_law:
            refuse_unused(self, _EXPONENTS, "--power-law")
        problem = self._from_data(self.data) if self.data else self._from_spectrum()
        if self.start is not None:
            problem = _started_at(problem, self.start)
        if self.features is None:
            refuse_unused(self, ("feature_seed",), "--features")
        else:
            count = counts.count("--features", self.features)
            problem = problem.random_features(count, self.feature_seed)
        if self.precondition is not None:
            problem = problem.preconditioned(self.precondition)
        if self.save_spectrum and problem.is_limit:
            raise SpectralError(
                "A limit has no list of modes to save. Add --feature-seed for one draw, or leave "
                "out --features."
            )
        if self.save_spectrum:
            problem.save(self.save_spectrum)
            model = "rademacher" if problem.noise == "empirical" else problem.noise
            note(
                f"Wrote {self.save_spectrum}. Use it with --noise {model} "
                f"--noise-variance {problem.noise_variance!r}."
            )
        return problem

    def _from_spectrum(self) -> Problem:
        for_data = ("test_data", "label", "ignore", "keep", "one_hot", "loss")
        refuse_unused(self, for_data + _FOR_FEATURES, "--data")
        noise: dict[str, Any] = {
            "noise": self.noise or "additive",
            "noise_variance": self.noise_variance or 0.0,
        }
        if self.spectrum_file:
            reading = {name: getattr(self, name) for name in _FOR_READING}
            dim = None if self.dim is None else counts.weight("--dim", self.dim)
            problem = Problem.from_file(self.spectrum_file, dim=dim, **reading, **noise)
        elif self.dim is None:
            raise SpectralError("A law needs a dimension: add --dim 30000, say, or --dim inf.")
        else:
            refuse_unused(self, ("header",), "a file")
            problem = self._from_law(counts.dimension(self.dim), noise)
        # Last, so that it does not hide what a file itself needs.
        if self.noise_variance is None:
            raise SpectralError("Add --noise-variance with the noise's σ² (0 for none).")
        return problem

    def _from_law(self, dim: float, noise: dict[str, Any]) -> Problem:
        target = 1.0 if self.target is None else self.target
        if self.power_law:
            a, b = self.power_law
            if self.target is not None and a != b:
                raise SpectralError(
                    f"A constant --target means B = A: write --power-law {a:g} {a:g}, or leave "
                    "--target out."
                )
            exponents = {name: getattr(self, name) for name in _EXPONENTS}
            return Problem.power_law(a, b, dim, target=target, **noise, **exponents)
        if self.log_law is not None:
            return Problem.log_law(self.log_law, dim, target=target, **noise)
        return Problem.exponential(dim, target=target, **noise)

    def _from_data(self, path: Path) -> Problem:
        refuse_unused(self, ("dim", "target", "start"), "a law or a spectrum file")
        columns = selection(
            self.label, self.ignore, self.keep, self.header, self.encoding, self.one_hot
        )
        given: dict[str, Any] = read_data(path, self.test_data, columns)
        given |= {"noise": self.noise, "noise_variance": self.noise_variance}
        given["loss"] = self.loss or "half-mse"
        if "K" in given:
            refuse_unused(self, _FOR_FEATURES, "features X, not a kernel matrix K")
            return Problem.from_kernel(**given)
        if self.standardise:
            given["X"], given["X_test"] = standardised(given["X"], given.get("X_test"))
        return Problem.from_data(
            **given,
            intercept=self.intercept,
            start_variance=self.start_variance or 0.0,
            kernel=self.kernel or "linear",
            unit_norm=self.unit_norm,
        )


def _started_at(problem: Problem, start: float) -> Problem:
    if problem.spectrum.size > limits.LISTED_MODES:
        raise SpectralError(
            f"--start lists every mode, so it needs a --dim of at most {limits.LISTED_MODES:,}."
        )
    return Problem(
        problem.eigenvalues,
        problem.target,
        weights=problem.weights,
        start=start,
        noise=problem.noise,
        noise_variance=problem.noise_variance,
        noise_eigenvalues=problem.noise_eigenvalues,
        test_eigenvalues=problem.test_eigenvalues,
    )


def selection(
    labels: list[str] | None,
    ignore: str | None,
    keep: str | None,
    header: bool | None,
    encoding: str | None,
    one_hot: list[str] | None = None,
) -> Selection:
    unused, kept = (text.split(",") if text else [] for text in (ignore, keep))
    return Selection(labels or (), unused, kept, header, one_hot or (), encoding)


def refuse_unused(group: object, names: tuple[str, ...], needs: str) -> None:
    """An option that would do nothing is a mistake, not something to pass over."""
    for name in names:
        if (value := getattr(group, name)) is not None and value is not False:
            raise SpectralError(f"--{name.replace('_', '-')} goes with {needs}. Leave it out here.")
