"""The strict protocol's maps: a figure for each model, and the data for the page's own map."""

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
from placeprobe.reporting.maps import colours_of, legend_of
from placeprobe.scoring.condition import Condition
from placeprobe.scoring.fits import regions_in
from placeprobe.studies.strict.results import StrictResults
from placeprobe.text import slug

GUESSES = {"predicted_latitude": "latitude", "predicted_longitude": "longitude", "value": "km"}
#: If a dataset has more places than this, the page holds a sample of them.
MOST_PLACES = 10_000


def save_maps(results: StrictResults, folder: PathLike) -> None:
    taken: set[str] = set()
    for condition in results.mapped:
        regions = regions_in(results.study, condition.name)
        frame, large = maps.Frame.around(condition.places), _large_error(results, condition)
        for model, examples in results.examples(condition).items():
            if examples.empty:
                continue
            name = f"map-{slug(condition.name)}-{slug(model)}"
            if name in taken:
                name += f"-{len(taken)}"
            taken.add(name)
            title = f"{results.labels[model]}, {condition.name}, {condition.design.split.title}"
            figure = maps.map_figure(condition.placed(examples), regions, frame, large, title)
            figures.save(figure, folder, name)


def explorer(results: StrictResults) -> dict[str, Any] | None:
    """Return the data that reporting/page/map.js draws."""
    if not results.located:
        return None
    measured = results.examples(results.located[0])
    return {
        "models": [
            {"name": name, "label": results.labels[name], "isBaseline": name in results.baselines}
            for name in measured
        ],
        "datasets": [_dataset(results, condition) for condition in results.mapped],
        "views": [_view(results, condition) for condition in results.located],
        "coastlines": maps.coastlines(),
        "errorColours": [to_hex(colormaps[maps.ERROR_COLOURS](i / 8)) for i in range(9)],
    }


def _dataset(results: StrictResults, condition: Condition) -> dict[str, Any]:
    regions, table = regions_in(results.study, condition.name), condition.places
    colours = colours_of(regions)
    places = _cut(table[["latitude", "longitude"]], condition).assign(
        name=table["name"],
        country=country_names(table).replace("Unknown", "") if "country" in table else "",
        colour=regions.map(colours),
    )
    return {
        "name": condition.name,
        "places": places.loc[_shown(condition)].to_dict("list"),
        "count": len(places),
        "frame": asdict(frame := maps.Frame.around(table)) | {"squeeze": frame.squeeze},
        "grouping": regions.name,
        "legend": list(legend_of(colours).items()),
        "digits": condition.digits,
        "decimals": 1 + condition.km_digits,
    }


def _view(results: StrictResults, condition: Condition) -> dict[str, Any]:
    shown = _shown(condition)

    def guesses(examples: pd.DataFrame) -> dict[str, Any]:
        placed = condition.placed(examples)[list(GUESSES)].rename(columns=GUESSES).astype(float)
        drawn = _cut(placed, condition).reindex(shown).to_dict("list")
        return dict(drawn) | {"count": len(placed), "meanKm": placed["km"].mean()}

    return {
        "name": ".".join(condition.key.values()),
        "title": f"{condition.name}, {condition.design.split.title}",
        "dataset": condition.name,
        "split": condition.design.split.name,
        "largeError": _large_error(results, condition),
        "models": [guesses(examples) for examples in results.examples(condition).values()],
    }


def _cut(values: pd.DataFrame, condition: Condition) -> pd.DataFrame:
    """Truncate the values and do not round them, so that the page rounds them only once."""
    scale = 10 ** (2 + condition.km_digits)
    return (values * scale).round(6).apply(np.trunc) / scale


def _shown(condition: Condition) -> Ints:
    return np.sort(stream("page").permutation(len(condition.places))[:MOST_PLACES])


def _large_error(results: StrictResults, condition: Condition) -> float:
    """Return the top of the colour scale that all maps share. It ignores the baselines."""
    found = results.examples(condition)
    models = [m for m in found if m not in results.baselines and len(found[m])] or list(found)
    return maps.large_error(pd.concat(condition.placed(found[model])["value"] for model in models))
