"""The report's maps: a figure for each model, and the data behind the page's own."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from placeprobe.arrays import Ints
from placeprobe.files import PathLike
from placeprobe.places.gazetteer import country_names
from placeprobe.probing.chance import stream
from placeprobe.reporting import figures, maps
from placeprobe.reporting.colours import colours_of, legend_of
from placeprobe.scoring.condition import Setting
from placeprobe.scoring.fits import regions_in
from placeprobe.studies.strict.results import StrictResults
from placeprobe.text import slug

GUESSES = {"predicted_latitude": "latitude", "predicted_longitude": "longitude", "real": "km"}
#: Of more places, the page holds a sample of so many.
MOST_PLACES = 10_000


def save_maps(results: StrictResults, folder: PathLike) -> None:
    taken: set[str] = set()
    for setting in results.mapped:
        regions = regions_in(results.comparison, setting.name)
        frame, large = maps.Frame.around(setting.places), _large_error(results, setting)
        for model, examples in results.examples(setting).items():
            if examples.empty:
                continue
            name = f"map-{slug(setting.name)}-{slug(model)}"
            if name in taken:
                name += f"-{len(taken)}"
            taken.add(name)
            title = f"{results.labels[model]}, {setting.name}, {setting.design.split.title}"
            figure = maps.map_figure(setting.placed(examples), regions, frame, large, title)
            figures.save(figure, folder, name)


def explorer(results: StrictResults) -> dict[str, Any] | None:
    """For page/map.js."""
    if not results.located:
        return None
    measured = results.examples(results.located[0])
    return {
        "models": [
            {"name": name, "label": results.labels[name], "isBaseline": name in results.baselines}
            for name in measured
        ],
        "datasets": [_dataset(results, setting) for setting in results.mapped],
        "views": [_view(results, setting) for setting in results.located],
        "coastlines": maps.coastlines(),
        "errorColours": [to_hex(colormaps[maps.ERROR_COLOURS](i / 8)) for i in range(9)],
    }


def _dataset(results: StrictResults, setting: Setting) -> dict[str, Any]:
    regions, table = regions_in(results.comparison, setting.name), setting.places
    colours = colours_of(regions)
    places = _cut(table[["latitude", "longitude"]], setting).assign(
        name=table["name"],
        country=country_names(table).replace("Unknown", "") if "country" in table else "",
        colour=regions.map(colours),
    )
    return {
        "name": setting.name,
        "places": places.loc[_shown(setting)].to_dict("list"),
        "count": len(places),
        "frame": asdict(frame := maps.Frame.around(table)) | {"squeeze": frame.squeeze},
        "grouping": regions.name,
        "legend": list(legend_of(colours).items()),
        "digits": setting.digits,
        "decimals": 1 + setting.fineness,
    }


def _view(results: StrictResults, setting: Setting) -> dict[str, Any]:
    shown = _shown(setting)

    def guesses(examples: pd.DataFrame) -> dict[str, Any]:
        placed = setting.placed(examples)[list(GUESSES)].rename(columns=GUESSES).astype(float)
        drawn = _cut(placed, setting).reindex(shown).to_dict("list")
        return dict(drawn) | {"count": len(placed), "meanKm": placed["km"].mean()}

    return {
        "name": ".".join(setting.key.values()),
        "title": f"{setting.name}, {setting.design.split.title}",
        "dataset": setting.name,
        "split": setting.design.split.name,
        "largeError": _large_error(results, setting),
        "models": [guesses(examples) for examples in results.examples(setting).values()],
    }


def _cut(values: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    """Cut off and not rounded, so that the page's own rounding is the only one."""
    scale = 10 ** (2 + setting.fineness)
    return (values * scale).round(6).apply(np.trunc) / scale


def _shown(setting: Setting) -> Ints:
    return np.sort(stream("page").permutation(len(setting.places))[:MOST_PLACES])


def _large_error(results: StrictResults, setting: Setting) -> float:
    """One scale for all, fitted to the models and not to the baselines."""
    found = results.examples(setting)
    models = [m for m in found if m not in results.baselines and len(found[m])] or list(found)
    return maps.large_error(pd.concat(setting.placed(found[model])["real"] for model in models))
