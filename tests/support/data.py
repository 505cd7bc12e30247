"""Places, and vectors with a known amount of geography in them."""

from functools import cache

import numpy as np

from placeprobe import read_places
from placeprobe.places.sphere import points_of


@cache
def towns(each=8):
    """The largest cities of six countries."""
    cities = read_places("geonames-cities").sort_values("population", ascending=False)
    chosen = cities[cities["country"].isin(["IT", "BR", "JP", "ZA", "US", "AU"])]
    return chosen.groupby("country").head(each).reset_index(drop=True)


def planted(places, width=12, noise=0.05, seed=0):
    """A noisy linear image of each place's position and log population."""
    random = np.random.default_rng(seed)
    size = np.log10(places["population"].clip(lower=1).to_numpy())[:, None]
    signal = np.hstack([points_of(places), size - size.mean()])
    vectors = signal @ random.normal(size=(4, width)) + noise * random.normal(
        size=(len(places), width)
    )
    return vectors.astype(np.float32)


def save_vectors(path, places, **options):
    places = places.drop_duplicates("name")
    np.savez(path, names=places["name"].to_numpy(str), vectors=planted(places, **options))
