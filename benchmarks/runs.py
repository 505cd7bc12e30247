"""Whole runs of the workflow on many GeoNames places."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from placeprobe import read_places
from placeprobe.places.sphere import points_of


@cache
def some_places(count: int) -> pd.DataFrame:
    """A random sample, which holds every smaller one. A fifth is marked `is_test`.

    Where GeoNames runs out, its places come again under other names.
    """
    places = read_places("geonames-cities", min_population=500).sample(frac=1, random_state=0)
    places = pd.concat([places, places.assign(name="Upper " + places["name"])], ignore_index=True)
    places = places[:count]
    return places.assign(is_test=places.index % 5 == 0)


def save_vectors(path: Path, places: pd.DataFrame, width: int, seed: int = 0) -> None:
    """A noisy image of each place's position."""
    places, random = places.drop_duplicates("name"), np.random.default_rng(seed)
    vectors = random.standard_normal((len(places), width), np.float32)
    vectors += points_of(places) @ random.normal(0, 3 / width**0.5, (3, width))
    np.savez(path, names=places["name"].to_numpy(str), vectors=vectors)


def prepare(folder: Path, places: pd.DataFrame, **config: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    places.to_csv(folder / "places.csv", index=False)
    config = {"datasets": ["places.csv"], "contexts": ["He lives in {name}"], "seeds": [0]} | config
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def run(folder: Path, *arguments: str, env: dict[str, str] | None = None) -> None:
    with (folder / "run.log").open("a") as log:
        command = [sys.executable, "-m", "placeprobe", "run", "-j1", "--quiet=rules", *arguments]
        subprocess.run(command, cwd=folder, env=env, check=True, stdout=log, stderr=log)
