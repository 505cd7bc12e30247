"""`placeprobe locate`: where a model puts one name."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from placeprobe.api import embed_with
from placeprobe.arrays import Floats
from placeprobe.cli.workflow import snakemake_command
from placeprobe.config import Config
from placeprobe.errors import ConfigError, ModelError
from placeprobe.places import gazetteer
from placeprobe.places.sphere import distance_km, points_of, to_degrees, to_points
from placeprobe.plan.data import Vectors
from placeprobe.plan.studies import Plan
from placeprobe.probing.probes.ridge import ridge
from placeprobe.text import tidy
from placeprobe.vectors.average import for_places


def locate(config: Config, name: str, model: str, dataset: str | None) -> list[str]:
    """Fit the strict GPS probe to every place of another name, and apply it to this one."""
    if not (name := tidy(name)):
        raise ConfigError("The name is empty. Give one, such as Rome.")
    dataset = dataset or config.datasets[0]
    config = config.model_copy(update={"models": [model], "datasets": [dataset], "tasks": ["gps"]})
    data = Plan(config).data
    planned = data.vectors(config.model(model), data.places(dataset))
    places, label = planned.places.dataset.places, planned.model.label
    vectors = for_places(_stored(config, planned), places["name"])

    exact = (places["name"] == name).to_numpy()
    if exact.any():
        vector = vectors[exact][:1]
    else:
        with warnings.catch_warnings(action="ignore"):
            how = config.model_dump(include={"contexts", "layers", "pooling", "device"})
            vector = embed_with(planned.model, [name], **how)
    train = np.isfinite(vectors).all(axis=1) & ~_called(places, name)
    if np.isnan(vector).any():
        raise ModelError(f"{label} has no vector for {name!r}. Try another spelling or model.")
    if train.sum() < 2:
        raise ModelError(f"{label} covers too few places of {dataset}. Give another --dataset.")
    fitted = ridge(
        vectors[train], points_of(places[train])[None], vector, config.strict.ridge.alphas
    )
    guess = to_degrees(fitted[0, 0])
    point = to_points(**guess)

    cities = gazetteer.cities()
    distances = distance_km(points_of(cities), point)
    nearest = _title(cities.iloc[distances.argmin()])
    lines = [
        f"{label} puts {name} at {_position(guess)}, "
        f"by a probe fitted to {train.sum():,} other places.",
        f"Nearest city: {nearest}, {distances.min():,.0f} km from there.",
    ]
    for _, place in _truth(places, name).iterrows():
        error = distance_km(points_of(place), point)
        lines.append(f"{_title(place)} is at {_position(place)}: the error is {error:,.0f} km.")
    return lines if len(lines) > 2 else [*lines, "Its true position is not known."]


def _stored(config: Config, vectors: Vectors) -> Floats:
    """The dataset's mean vectors. If they are missing, the workflow computes and keeps them."""
    path = vectors.mean.path(".npy")
    if not Path(path).exists():
        print(f"Embedding {vectors.places.name} with {vectors.model.label}, once.", file=sys.stderr)
        with tempfile.NamedTemporaryFile("w", suffix=".json", encoding="utf-8") as file:
            file.write(config.model_dump_json(serialize_as_any=True))
            file.flush()
            command = snakemake_command([path, "--quiet=all", "--configfile", file.name])
            if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
                raise ModelError(f"{vectors.model.label} could not be run, for the reason above.")
    return np.load(path)


def _called(places: pd.DataFrame, name: str) -> np.ndarray:
    return (places["name"].str.casefold() == name.casefold()).to_numpy()


def _truth(places: pd.DataFrame, name: str) -> pd.DataFrame:
    """The places of this name in the dataset or else in the gazetteer, the largest first."""
    for table in (places, gazetteer.countries(), gazetteer.cities(15_000)):
        if len(found := table[_called(table, name)]):
            break
    return found.sort_values("population", ascending=False) if "population" in found else found


def _title(place: pd.Series) -> str:
    country = place.get("country")
    return f"{place['name']} ({country})" if isinstance(country, str) else str(place["name"])


def _position(place: pd.Series | dict[str, Floats]) -> str:
    north, east = float(place["latitude"]), float(place["longitude"])
    return f"{abs(north):.1f}° {'NS'[north < 0]}, {abs(east):.1f}° {'EW'[east < 0]}"
