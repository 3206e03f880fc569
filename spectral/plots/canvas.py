"""Where a picture is drawn, and how it is saved. matplotlib loads with the first, pyplot never."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
from weakref import WeakSet

from spectral.errors import SpectralError
from spectral.files.access import PathLike, writing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Where: TypeAlias = "Axes | Iterable[Axes | None] | None"
Shown = TypeVar("Shown")

_DOTS_PER_INCH = {".png": 150, ".pdf": 300, ".svg": 300, ".eps": 300, ".jpg": 150}
_TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
_own_figures: WeakSet[Figure] = WeakSet()


@dataclass(frozen=True)
class Picture:
    """What every plot returns. It shows in a notebook, and saves to a file.

    Attributes:
        figure: The whole matplotlib figure.
        axes: The matplotlib Axes that were drawn on, in the order that `ax=` takes them.
    """

    figure: Figure
    axes: tuple[Axes, ...] = ()

    def save(self, path: PathLike) -> None:
        """Write the whole figure to a file. PDF and EPS files embed TrueType fonts.

        Args:
            path: A name that ends in .png, .pdf, .svg, .eps or .jpg.
        """
        from matplotlib import rc_context

        check_format(path)
        with writing(path) as draft, rc_context(_TRUETYPE):
            self.figure.savefig(draft, dpi=_DOTS_PER_INCH[draft.suffix])

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="png", dpi=90)
        return buffer.getvalue()

    def __repr__(self) -> str:
        return "Picture()"


def check_format(path: PathLike) -> None:
    """Refuse a file name that `Picture.save` cannot write, before any work is spent.

    Args:
        path: The name of the file.
    """
    if Path(path).suffix.lower() not in _DOTS_PER_INCH:
        raise SpectralError(
            f"Cannot draw {path}: its name must end in one of {', '.join(_DOTS_PER_INCH)}."
        )


def expect(result: object, kind: type, source: str) -> None:
    if not isinstance(result, kind):
        raise SpectralError(f"This draws the result of {source}, not a {type(result).__name__}.")


def labelled(
    results: object, kind: type[Shown], source: str, label: str | None = None
) -> list[tuple[str | None, Shown]]:
    """From one result, a list, or a mapping from labels. `label` goes before each one's own."""
    pairs: list[tuple[str | None, Any]] = [(None, results)]
    if isinstance(results, Mapping):
        pairs = [(str(name), result) for name, result in results.items()]
    elif isinstance(results, Iterable) and not isinstance(results, str):
        pairs = [(None, result) for result in results]
    if not pairs:
        raise SpectralError(f"There is nothing to draw. Give at least one result of {source}.")
    for _, result in pairs:
        expect(result, kind, source)
    return [(joined(label, name) or None, result) for name, result in pairs]


def joined(*names: object) -> str:
    return ", ".join(str(name) for name in names if name is not None and name != "")


def canvas(
    ax: Where,
    count: int = 1,
    *,
    main: int = 0,
    columns: int | None = None,
    size: tuple[float, float] = (6.4, 4.4),
) -> tuple[Picture, list[Axes | None]]:
    """The Axes for each of `count` panels, or None for one that is left out.

    One Axes from the user gets the `main` panel. `size` is that of each new panel, in inches.
    """
    if ax is not None:
        return _borrowed(ax, count, main)
    columns = columns or count
    rows = -(-count // columns)
    figure = new_figure(columns * size[0], rows * size[1])
    grid = figure.add_gridspec(rows, columns)
    panels = [styled(figure.add_subplot(grid[place])) for place in range(count)]
    return Picture(figure, tuple(panels)), list(panels)


def new_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    _own_figures.add(figure)
    return figure


def styled(axes: Axes) -> Axes:
    axes.grid(color="0.92", linewidth=0.7)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def root(axes: Axes) -> Figure:
    """The whole figure, also for the Axes of a subfigure."""
    return axes.figure.figure


def is_own(axes: Axes) -> bool:
    """Whether its figure was made here, and so may be resized."""
    return root(axes) in _own_figures


def enlarge(axes: Axes, width: float = 0.0, height: float = 0.0) -> None:
    """Add inches to its figure, unless that is the user's."""
    if is_own(axes):
        wide, high = root(axes).get_size_inches()
        root(axes).set_size_inches(wide + width, high + height)


def listed_axes(ax: Any) -> list[Any]:
    return list(getattr(ax, "flat", ax)) if isinstance(ax, Iterable) else [ax]


def _borrowed(ax: Where, count: int, main: int) -> tuple[Picture, list[Axes | None]]:
    from matplotlib.axes import Axes

    given = listed_axes(ax)
    drawn = [axes for axes in given if axes is not None]
    if not drawn or not all(isinstance(axes, Axes) for axes in drawn):
        raise SpectralError(
            "ax must be a matplotlib Axes or a list of them, as from figure, ax = plt.subplots()."
        )
    if len(given) == 1:
        given = [given[0] if place == main else None for place in range(count)]
    if len(given) != count:
        wanted = "one Axes" if count == 1 else f"{count} Axes, or one for its main panel"
        raise SpectralError(f"This picture takes {wanted}, but ax has {len(given)}.")
    if len({root(axes) for axes in drawn}) > 1:
        raise SpectralError("The Axes in ax must belong to one figure.")
    return Picture(root(drawn[0]), tuple(drawn)), given
