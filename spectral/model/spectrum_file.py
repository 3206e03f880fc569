"""What the columns of a spectrum file mean, and what must be said where the file does not."""

from collections.abc import Sequence

from spectral import checks
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.spectra import read_spectrum
from spectral.model.eigenvalues import clearly_negative

_DIM = "--dim N (the weights sum to {:.4g}, so they are shares of a dimension N; 1 keeps shares)"
_TARGET = "--target C (a constant target, as the file gives none)"
_NEGATIVE = "--negative drop or --negative abs ({:,} eigenvalues are negative beyond rounding)"


def load_columns(
    path: PathLike,
    columns: str | Sequence[str] | None,
    target: float | None,
    dim: float | None,
    negative: str | None,
) -> tuple[Floats, Floats | float, Floats | None]:
    """Eigenvalues, target and weights. A refusal lists everything that is missing at once."""
    found = read_spectrum(path, columns)
    eigenvalues, weights = found["eigenvalue"], found.get("weight")
    has_target, missing = "target" in found or target is not None, []
    if "unnamed" in found:
        # Only the advice leans on a guess; the caller still has to say what the column is.
        weights = found["unnamed"] if _are_shares(found["unnamed"]) else None
        likely = "target" if weights is None and target is None else "weight"
        has_target = has_target or likely == "target"
        other = "weight" if likely == "target" else "target"
        missing.append(
            f"--columns eigenvalue,{likely} (the two columns have no names; if the second is "
            f"the {other}, --columns eigenvalue,{other})"
        )
    if not has_target:
        missing.append(_TARGET)
    if weights is not None and dim is None and _are_shares(weights):
        missing.append(_DIM.format(weights.sum()))
    if negative is None and clearly_negative(eigenvalues):
        missing.append(_NEGATIVE.format(clearly_negative(eigenvalues)))
    if missing:
        options = "".join(f"\n  {option}" for option in missing)
        raise SpectralError(f"{path} needs more to go on. Add (in Python, as keywords):{options}")
    if dim is not None:
        weights = _scaled(weights, len(eigenvalues), checks.whole("dim", dim, low=1))
    return eigenvalues, found["target"] if target is None else target, weights


def _are_shares(weights: Floats) -> bool:
    return bool(len(weights) > 1 and weights.min() >= 0 and 0.9 <= weights.sum() <= 1.1)


def _scaled(weights: Floats | None, rows: int, dim: int) -> Floats | None:
    if weights is not None and (_are_shares(weights) or rows == 1):
        return weights * (dim / float(weights.sum()))
    total = rows if weights is None else weights.sum()
    if total != dim:
        raise SpectralError(
            f"--dim scales weights that sum to about 1, but this file already counts {total:,g} "
            "modes. Leave --dim out or, if the weights have another name, give --columns."
        )
    return weights
