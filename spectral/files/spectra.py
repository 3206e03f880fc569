"""Spectrum files: columns `eigenvalue`, `target` and `weight`."""

from collections.abc import Sequence

from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.tables import Table, read_table, write_table
from spectral.files.text import plain_name

_ROLES = ("eigenvalue", "target", "weight")


def read_spectrum(path: PathLike, columns: str | Sequence[str] | None) -> dict[str, Floats]:
    """The columns by role. The second of two columns without names comes back as "unnamed"."""
    table = read_table(path, _ROLES)
    places = _by_header(table) if columns is None else _by_order(table, columns)
    return dict(zip(places, table.read(list(places.values())), strict=True))


def ignored_columns(path: PathLike) -> list[str]:
    return [
        name
        for name in read_table(path, _ROLES).names or []
        if plain_name(name) not in ("", *_ROLES)
    ]


def write_spectrum(path: PathLike, eigenvalues: Floats, target: Floats, weights: Floats) -> None:
    columns = dict(zip(_ROLES, (eigenvalues, target, weights), strict=True))
    if (weights == 1).all():
        del columns["weight"]
    write_table(path, columns)


def _by_header(table: Table) -> dict[str, int]:
    places = {role: place for role in _ROLES if (place := table.find(role)) is not None}
    if "eigenvalue" in places:
        return places
    if table.width == 1 and not places:
        return {"eigenvalue": 0}
    if table.width == 2 and table.names is None:
        return {"eigenvalue": 0, "unnamed": 1}
    found = f"columns {', '.join(table.names)[:200]}" if table.names else "unnamed columns"
    example = ",".join(["eigenvalue", "target", *"_" * min(table.width - 2, 4)])
    other = " For features and labels, use --data." if table.width > 2 or table.names else ""
    if table.width > 6 and not table.names:
        other += " A spectrum has a row for each mode, and a Hessian needs Problem.from_hessian."
    raise SpectralError(
        f"{table.path} has no column named eigenvalue among its {table.width:,} {found}. Say "
        f"what each is, in order, with _ to skip one: --columns {example} for example.{other}"
    )


def _by_order(table: Table, columns: str | Sequence[str]) -> dict[str, int]:
    given = columns.split(",") if isinstance(columns, str) else list(columns)
    roles = [plain_name(name) for name in given]
    named = [role for role in roles if role]
    if "eigenvalue" not in named or len(set(named) & set(_ROLES)) != len(named):
        raise SpectralError(
            "--columns takes eigenvalue and optionally target and weight, once each, with _ for a "
            f"column to skip. It got {','.join(given)!r}."
        )
    if len(roles) != table.width:
        raise SpectralError(
            f"--columns names {len(roles)} columns, but {table.path} has {table.width:,}. "
            "Name each in order, with _ for one to skip."
        )
    places = {role: place for place, role in enumerate(roles) if role}
    for role, place in places.items():
        if (own := table.find(role)) not in (None, place):
            raise SpectralError(
                f"--columns puts {role} in column {place + 1}, but {table.path} has that name on "
                f"column {(own or 0) + 1}. Leave --columns out, or follow the file's order."
            )
    return places
