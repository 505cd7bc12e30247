"""Two measures of how map-like the vectors are.

The anchor curve shows how many places of known position ("anchors") a probe needs to locate the
others. The distance correlation needs no probe: it compares distances between vectors with
distances on the ground.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.places.sphere import distance_km, points_of, projected
from placeprobe.probing.chance import stream
from placeprobe.probing.fit import TooFewPlaces
from placeprobe.probing.probes.ridge import ridge
from placeprobe.probing.similarity import pair_cosines
from placeprobe.probing.splits import draw_folds, groups_of

MAX_PAIRS = 200_000
#: How often a small set of anchors is drawn in each fold. Its error is noisy and its fit is cheap.
MAX_DRAWS = 8


def anchor_curve(
    vectors: Floats, places: pd.DataFrame, alphas: Sequence[float], folds: int, seed: int
) -> list[dict[str, Any]]:
    """Return a ridge probe's mean error in km with 2, 4, 8, … and finally all training places."""
    covered, points = np.isfinite(vectors).all(axis=1), points_of(places)
    drawn = draw_folds(groups_of(places, "name"), folds, seed)
    masks = [(train & covered, test & covered) for train, test in drawn]
    splits = [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks if test.any()]
    fewest = min((len(train) for train, _ in splits), default=0)
    if fewest < 2:
        raise TooFewPlaces(f"Too few places for anchors: {covered.sum()} have a vector.")
    curve = []
    for count in [*(2**power for power in range(1, (fewest - 1).bit_length())), None]:
        errors = []
        for fold, (train, test) in enumerate(splits):
            for draw in range(MAX_DRAWS if count and count <= 128 else 1):
                anchors = stream("anchors", seed, fold, draw).permutation(train)[:count]
                guess = ridge(vectors[anchors], points[None, anchors], vectors[test], alphas)[0]
                errors.append(distance_km(points[test], projected(guess)))
        used = count or round(np.mean([len(train) for train, _ in splits]))
        mean_km = float(np.concatenate(errors).mean())
        curve.append({"anchors": used, "all": not count, "km": mean_km})
    return curve


def distance_correlation(vectors: Floats, places: pd.DataFrame, seed: int) -> dict[str, Any]:
    """Return Spearman's correlation between cosine distance and distance on the ground.

    It is computed over all pairs of places, or over a sample of `MAX_PAIRS` pairs if there are
    more. `rho` is None if either distance is the same for all pairs.
    """
    from scipy.stats import spearmanr

    norms = np.linalg.norm(vectors, axis=1)
    usable = (norms > 0) & np.isfinite(norms)
    units, points = vectors[usable] / norms[usable, None], points_of(places)[usable]
    count = len(units)
    if count * (count - 1) // 2 <= MAX_PAIRS:
        first, second = np.triu_indices(count, 1)
    else:
        random = stream("pairs", seed)
        first = random.integers(count, size=MAX_PAIRS)
        second = (first + random.integers(1, count, size=MAX_PAIRS)) % count
    apart, km = 1 - pair_cosines(units, first, second), distance_km(points[first], points[second])
    rho = float(spearmanr(apart, km).statistic) if np.ptp(apart) and np.ptp(km) else None
    return {"rho": rho, "pairs": len(first)}
