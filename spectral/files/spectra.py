"""Spectrum files: a row for each mode, with its eigenvalue, its target and optional columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral import checks
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.cells import plain_name
from spectral.files.formats import read_table
from spectral.files.layout import Expected
from spectral.files.saving import write_table
from spectral.files.table import FileTable, counted

_NAMES = "eigenvalue target weight start noise_eigenvalue test_eigenvalue start_deviation"
_ROLES = tuple(_NAMES.split())
"""In the order of `Columns`."""
_EIGENVALUE = r".*(eig|lambda|λ).*|eval"
_LIKELY_NAMES = {
    "noise_eigenvalue": re.compile(rf"(?=.*noise)({_EIGENVALUE})|noise"),
    "test_eigenvalue": re.compile(rf"(?=.*test)({_EIGENVALUE})|test"),
    "eigenvalue": re.compile(rf"{_EIGENVALUE}|node|grid"),
    "weight": re.compile(r"density|pdf|mas|count|multiplicity|prob(ability)?|freq(uency)?"),
}
"""Other names, as `plain_name` leaves them. They shape the advice, and decide nothing."""


class Columns(NamedTuple):
    eigenvalues: Floats
    target: Floats | float
    weights: Floats | None
    start: Floats | None
    noise_eigenvalues: Floats | None
    test_eigenvalues: Floats | None
    start_deviation: Floats | None


def read_spectrum(
    path: PathLike,
    columns: str | Sequence[str] | None = None,
    target: float | None = None,
    dim: float | None = None,
    negative: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Columns:
    """A refusal lists all that is missing at once."""
    roles = None if columns is None else _checked_roles(columns)
    width = None if roles is None else len(roles)
    table = read_table(path, Expected(_ROLES, header, width, encoding))
    if table.is_one_row() and (len(roles) == 1 if roles else len(table.columns) > 2):
        table = table.as_column()
    places, missing = (_by_order(table, roles), []) if roles else _by_header(table, target)
    found = {role: table.numbers(place) for role, place in places.items()}
    eigenvalues, weights = found["eigenvalue"], found.get("weight")
    if "target" not in found and target is None:
        missing.append(f"{option('target')} (one target for every mode, as the file gives none)")
    if weights is not None and dim is None and _are_shares(weights, "target" in found):
        missing.append(
            f"{option('dim')} (the number of parameters: the weights look like shares of it. If "
            f"they do count modes, give their sum, {float(weights.sum())!r})"
        )
    if negative is None and (count := checks.clearly_negative(eigenvalues)):
        missing.append(
            f"{option('negative', 'drop')} or {option('negative', 'abs')} "
            f"({count:,} of the eigenvalues are negative beyond rounding)"
        )
    if missing:
        raise SpectralError("\n  ".join([f"{path} needs more to go on. Add:", *missing]))
    if dim is not None:
        weights = _scaled(table, places, eigenvalues, weights, dim)
    if target is not None:
        places.pop("target", None)
    sources = ", ".join(f"{role} from {table.titles([i])}" for role, i in places.items())
    sources = re.sub(r"\b(\w+) from \1(?=,|$)", r"\1", sources)
    table.summarise(f"{counted(len(eigenvalues), 'row')}; {sources}", places.values())
    optimum = found["target"] if target is None else target
    return Columns(eigenvalues, optimum, weights, *map(found.get, _ROLES[3:]))


def write_spectrum(path: PathLike, given: Columns) -> None:
    columns = {role: np.asarray(x) for role, x in zip(_ROLES, given, strict=True) if x is not None}
    if (columns["weight"] == 1).all():
        del columns["weight"]
    write_table(path, columns)


def _by_header(table: FileTable, target: float | None) -> tuple[dict[str, int], list[str]]:
    """The columns' roles and, where those are a guess, the option that would confirm it."""
    places = {role: place for role in _ROLES if (place := table.find(role)) is not None}
    free = [i for i in table.places if i not in places.values() and not table.is_index(i)]
    if len(free) == 1 and not places:
        return {"eigenvalue": free[0]}, []
    guess = dict(places)
    for role, pattern in _LIKELY_NAMES.items():
        for place in free if table.names else ():
            name = plain_name((table.names or [])[place])
            if pattern.fullmatch(name) and place not in guess.values():
                guess.setdefault(role, place)
    if "eigenvalue" in places:
        if guess == places:
            return places, []
        meanings = " and ".join(
            f"{table.titles([place])} {'weighs the modes' if role == 'weight' else 'is ' + role}"
            for role, place in guess.items()
            if role not in places
        )
        doubt = f"if {meanings}; else {_order(table, places)}"
        return guess, [f"{_order(table, guess)} ({doubt})"]
    free = [i for i in free if i not in guess.values() and not table.is_text(i)]
    if len(free) + ("eigenvalue" in guess) > 1 and free and table.counts_rows(free[0]):
        del free[0]
    if "eigenvalue" not in guess and 0 < len(free) <= 3:
        guess["eigenvalue"] = free.pop(0)
    if "eigenvalue" not in guess:
        raise SpectralError(
            f"{table.path} has no column named eigenvalue among {table.titles(table.places)}. "
            f"Say what each is in {option('columns')}, in order, with _ to skip one. A spectrum "
            "has a row for each mode: this may be data, or a matrix for Problem.from_hessian."
        )
    for place in free if len(free) <= 2 else ():
        values = table.numbers(place)
        shares = values.min() >= 0 and (target is not None or _about_one(values.sum()))
        order = ("weight", "target") if shares and len(free) == 1 else ("target", "weight")
        guess.update([(role, place) for role in order if role not in guess][:1])
    return guess, [_confirmation(table, guess)]


def _confirmation(table: FileTable, guess: dict[str, int]) -> str:
    doubt = (
        f"{_order(table, guess)} (a guess, as there is no column named eigenvalue: name "
        f"{table.titles(table.places)} in order as eigenvalue, target, weight or _ to skip)"
    )
    pair = table.names is None and len(table.columns) == 2
    whole = pair and all(table.whole_numbers(place) is not None for place in table.places)
    if (whole and table.lines) or table.is_one_row():
        reading = "the commas are decimal marks" if whole else "the row lists eigenvalues"
        return f"{option('columns', 'eigenvalue')} if {reading}, or else {doubt}"
    return doubt


def _order(table: FileTable, places: dict[str, int]) -> str:
    roles = {place: role for role, place in places.items()}
    return option("columns", ",".join(roles.get(place, "_") for place in table.places))


def _checked_roles(columns: str | Sequence[str]) -> list[str]:
    given = columns.split(",") if isinstance(columns, str) else list(columns)
    spelt = {plain_name(role): role for role in _ROLES}
    roles = [spelt.get(name, name) for name in map(plain_name, given)]
    named = [role for role in roles if role]
    if "eigenvalue" not in named or len(set(named) & set(_ROLES)) != len(named):
        raise SpectralError(
            f"{option('columns')} takes eigenvalue and optionally {', '.join(_ROLES[1:])}, "
            f"once each, with _ for a column to skip. It got {','.join(given)!r}."
        )
    return roles


def _by_order(table: FileTable, roles: list[str]) -> dict[str, int]:
    """An index may be skipped with _ or left out."""
    unindexed = [place for place in table.places if not table.is_index(place)]
    order = unindexed if len(roles) == len(unindexed) else table.places
    if len(roles) != len(order):
        raise SpectralError(
            f"{option('columns')} names {counted(len(roles), 'column')}, but {table.path} has "
            f"{len(order):,}. Name each in order, with _ for one to skip."
        )
    places = {role: place for place, role in zip(order, roles, strict=True) if role}
    for role, place in places.items():
        if (own := table.find(role)) is not None and own != place:
            raise SpectralError(
                f"{option('columns')} puts {role} in column {place + 1}, but {table.path} has "
                f"that name on column {own + 1}. Leave it out, or follow the file's order."
            )
        if place not in unindexed and table.counts_rows(place):
            raise SpectralError(
                f"Column {place + 1} of {table.path} numbers the rows, so it is no {role}. "
                f"Leave {option('columns')} out, or put _ in that place."
            )
    return places


def _are_shares(weights: Floats, has_target: bool) -> bool:
    """Several probes, or a density on a grid, sum to anything. A saved spectrum has a target."""
    if len(weights) < 2 or weights.min() < 0:
        return False
    return _about_one(weights.sum()) or not (has_target or (weights[weights > 0] >= 1).all())


def _about_one(total: float) -> bool:
    return bool(0.9 <= total <= 1.1)


def _scaled(
    table: FileTable,
    places: dict[str, int],
    eigenvalues: Floats,
    weights: Floats | None,
    dim: float,
) -> Floats | None:
    """The weights, made to sum to `dim`."""
    if not (dim := checks.real("dim", dim, low=0)):
        raise SpectralError("dim must be more than 0.")
    if weights is None:
        if dim == len(eigenvalues):
            return None
        raise SpectralError(
            f"{option('dim')} scales weights, and {table.path} has none. If another column holds "
            f"them, give {option('columns')}. If the rows are a random sample of the modes, add a "
            "column weight of ones. If they are all the modes, leave the dimension out."
        )
    if not checks.non_negative("weights", weights).any():
        raise SpectralError(f"Every weight in {table.path} is zero, so there is nothing to scale.")
    gaps = np.diff(eigenvalues)
    on_a_grid = len(gaps) > 1 and ((gaps > 0).all() or (gaps < 0).all())
    if on_a_grid and not _about_one(weights.sum()) and dim != weights.sum():
        # The height of a density counts for the width of its cell, which a log grid varies.
        masses = weights * np.abs(np.gradient(eigenvalues))
        named = table.names and plain_name(table.names[places["weight"]]) in ("density", "pdf")
        if named or _about_one(abs(float(gaps @ (weights[1:] + weights[:-1]))) / 2):
            weights = masses
    return weights * (dim / float(weights.sum()))
