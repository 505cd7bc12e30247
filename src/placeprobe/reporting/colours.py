"""A colour for each region of a map."""

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from placeprobe.reporting.figures import COLOURS

CONTINENTS = ["Europe", "Asia", "Africa", "North America", "South America", "Oceania", "Antarctica"]
GREY = "#777777"
#: The strong shades of a palette of pairs, and then the pale ones, without its greys.
MANY = [to_hex(colormaps["tab20"](i)) for i in (*range(0, 20, 2), *range(1, 20, 2)) if i // 2 != 7]


def colours_of(regions: pd.Series) -> dict[str, str]:
    """Give each region a colour, the largest first. Regions beyond the palette are grey."""
    names = list(regions.value_counts().index)
    known = [name for name in names if name != "Unknown"]
    if set(known) <= set(CONTINENTS):
        known = CONTINENTS  # Each keeps its colour from map to map.
    colours = dict(zip(known, COLOURS if len(known) <= len(COLOURS) else MANY, strict=False))
    return {name: colours.get(name, GREY) for name in names}


def legend_of(colours: dict[str, str]) -> dict[str, str]:
    grey = [name for name, colour in colours.items() if colour == GREY]
    if len(grey) < 2:
        return colours
    return {name: colours[name] for name in colours if name not in grey} | {"others": GREY}
