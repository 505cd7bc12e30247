"""`placeprobe locate`: where a model puts one name, and what it says of it."""

from itertools import product

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.cli.saying import Move, moved, said
from placeprobe.config import Config
from placeprobe.errors import ConfigError, ModelError
from placeprobe.places import gazetteer
from placeprobe.places.sphere import distance_km, points_of, to_points
from placeprobe.probing.probes.probe import Block, Fold
from placeprobe.probing.tasks.gps_sphere import Sphere
from placeprobe.text import bare, tidy
from placeprobe.vectors.average import for_places
from placeprobe.workflow.launch import made
from placeprobe.workflow.stages import Stages


def locate(
    config: Config, name: str, model: str, dataset: str | None, move: Move | None = None
) -> list[str]:
    """Fit the strict GPS probe to every place of another name, and apply it to this one."""
    if not (name := tidy(name)):
        raise ConfigError("The name is empty. Give one, such as Rome.")
    dataset = dataset or config.datasets[0]
    config = config.model_copy(update={"models": [model], "datasets": [dataset], "tasks": ["gps"]})
    stages, chosen = Stages(config), config.model(model)
    chosen.require_vectors()
    places, label = stages.dataset(dataset).places, chosen.label
    goals = _truth(places, tidy(move.to)) if move else None
    if move and goals is not None:
        files = stages.fetch(chosen)
        move.require_possible(chosen, goals, files.known_layers() if files else None)
    stored = made(config, stages.vectors(model, dataset), f"Embedding {dataset} with {model}")
    vectors = for_places(np.load(stored.path(".npy")), places["name"])

    exact = (places["name"] == name).to_numpy()
    reading = config.reading(dataset)
    vector = vectors[exact][:1] if exact.any() else chosen.embed([name], reading, config.device)
    train = np.isfinite(vectors).all(axis=1) & ~_called(places, name)
    if np.isnan(vector).any():
        raise ModelError(f"{label} has no vector for {name!r}. Try another spelling or model.")
    if train.sum() < 2:
        raise ModelError(f"{label} covers too few places of {dataset}. Give another --dataset.")
    task = Sphere()
    fold = Fold(0, vectors[train], task.targets(places[train])[None], vector)
    (fitted,) = config.strict.ridge.fit([fold], Block(seed=0, permutations=[0]))
    guess = task.readable(fitted.predictions[0, 0])
    point = to_points(**guess)

    cities = gazetteer.cities()
    distances = distance_km(points_of(cities), point)
    nearest = _title(cities.iloc[distances.argmin()])
    lines = [
        f"{label} puts {name} at {_position(guess)}, "
        f"by a probe fitted to {train.sum():,} other places.",
        f"Nearest city: {nearest}, {distances.min():,.0f} km from there.",
    ]
    for _, place in (truth := _truth(places, name)).iterrows():
        error = distance_km(points_of(place), point)
        lines.append(f"{_title(place)} is at {_position(place)}: the error is {error:,.0f} km.")
    if truth.empty:
        lines.append("Its true position is not known.")
    if move and goals is not None:
        start = point if truth.empty else points_of(truth.iloc[0])
        return lines + moved(config, name, move, points_of(goals.iloc[0]) - start)
    return lines + said(config, name)


def _called(places: pd.DataFrame, name: str) -> np.ndarray:
    """Whatever their case, accents and punctuation, so that Cordoba finds Córdoba."""
    return (places["name"].map(bare) == bare(name)).to_numpy()


def _truth(places: pd.DataFrame, name: str) -> pd.DataFrame:
    """The places of this name in the dataset or else in the gazetteer, the largest first.

    Accents are ignored only if no place is spelt as the name is: San José is not San Jose.
    """
    tables = (places, gazetteer.countries(), gazetteer.cities(15_000))
    for spelling, table in product((str.casefold, bare), tables):
        if len(found := table[table["name"].map(spelling) == spelling(name)]):
            break
    return found.sort_values("population", ascending=False) if "population" in found else found


def _title(place: pd.Series) -> str:
    country = place.get("country")
    return f"{place['name']} ({country})" if isinstance(country, str) else str(place["name"])


def _position(place: pd.Series | dict[str, Floats]) -> str:
    north, east = float(place["latitude"]), float(place["longitude"])
    return f"{abs(north):.1f}° {'NS'[north < 0]}, {abs(east):.1f}° {'EW'[east < 0]}"
