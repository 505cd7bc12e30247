"""World maps of where a model puts each place, and of how wrong it is."""

from functools import cache

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from placeprobe.files import HOME, read_json
from placeprobe.reporting import figures

CONTINENTS = ["Europe", "Asia", "Africa", "North America", "South America", "Oceania", "Antarctica"]
CONTINENT_COLOURS = dict(zip(CONTINENTS, figures.COLOURS, strict=False)) | {"Unknown": "#777777"}
ERROR_COLOURS, LARGE_ERROR_KM = "viridis", 8000


@cache
def coastlines() -> list[dict[str, list[float]]]:
    return list(read_json(HOME / "data" / "coastlines.json"))


def world_figure(placed: pd.DataFrame, title: str) -> Figure:
    """`placed` has true and predicted coordinates, `continent`, and the error as `real`."""
    figure, (predicted, errors) = figures.panels(2, columns=1, size=(9, 3.9))
    draw_predictions(predicted, placed, f"{title}: where each place is put")
    predicted.legend(
        title="True continent",
        markerscale=8 / _dot(placed) ** 0.5,
        loc="center left",
        bbox_to_anchor=(1, 0.5),  # beside the map, where it hides no island
    )
    _draw_world(errors, "The error at each true position")
    dots = errors.scatter(
        x=placed["longitude"],
        y=placed["latitude"],
        c=placed["real"],
        s=_dot(placed),
        cmap=ERROR_COLOURS,
        vmin=0,
        vmax=LARGE_ERROR_KM,
        linewidths=0,
        rasterized=True,
    )
    bar = errors.inset_axes((1.03, 0.2, 0.015, 0.6))
    figure.colorbar(dots, cax=bar, label="km", extend="max")
    return figure


def draw_predictions(axes: Axes, placed: pd.DataFrame, title: str) -> None:
    _draw_world(axes, title)
    # The largest group goes first, so that it hides no other.
    for continent in placed["continent"].value_counts().index:
        group = placed[placed["continent"] == continent]
        axes.scatter(
            x=group["predicted_longitude"],
            y=group["predicted_latitude"],
            s=_dot(placed),
            color=CONTINENT_COLOURS[continent],
            label=continent,
            alpha=0.75,
            linewidths=0,
            rasterized=True,
        )


def _dot(placed: pd.DataFrame) -> float:
    return float(np.clip(350 / len(placed) ** 0.5, 1, 14))


def _draw_world(axes: Axes, title: str) -> None:
    lines = [np.column_stack([line["longitude"], line["latitude"]]) for line in coastlines()]
    axes.add_collection(LineCollection(lines, colors="#888888", linewidths=0.4, zorder=3))
    axes.set(title=title, xlim=(-180, 180), ylim=(-90, 90), aspect="equal")
    axes.set_axis_off()
