"""What all figures share: colours that colour-blind readers can tell apart, grids, and saving."""

import io
import math
import warnings
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from placeprobe.files import PathLike, atomic
from placeprobe.reporting.fonts import choose_fonts

#: Okabe and Ito's palette, with the yellow last because it is faint on white.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442"]
MARKERS = "osD^vP*Xh"
STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # A label may hold dollar signs.
}


class Picture(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        choose_fonts(self)
        with warnings.catch_warnings():  # `choose_fonts` has warned of any missing glyph.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """Show the figure in Jupyter, which otherwise needs pyplot to have been imported."""
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()


def look(index: int, **changes: Any) -> dict[str, Any]:
    """Return the colour and marker for one of several lines."""
    colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.3, **changes}


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (3.6, 2.7)
) -> tuple[Figure, list[Axes]]:
    mpl.rcParams.update(STYLE)
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Picture((max(size[0] * columns, 5), size[1] * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def log_x(axes: Axes, scale: str, **options: float) -> None:
    """Give the x axis a "log" or "symlog" scale, labelled with plain numbers and not with TeX."""
    axes.set_xscale(scale, **options)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()


def shared_legend(figure: Figure, columns: int = 6) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        columns = min(columns, int(figure.get_figwidth() / 1.6))
        figure.legend([*entries.values()], [*entries], loc="outside lower center", ncols=columns)


def save(figure: Figure, folder: PathLike, name: str) -> None:
    """Write the figure as a PDF and as a PNG."""
    for suffix, metadata in (("pdf", {"CreationDate": None}), ("png", None)):
        with atomic(Path(folder, f"{name}.{suffix}")) as file:
            figure.savefig(file, format=suffix, dpi=150, metadata=metadata)
