"""Measuring whether places in the same country have more similar vectors than other places."""

from typing import Any

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Ints, slices
from placeprobe.probing.chance import stream
from placeprobe.probing.fit import TooFewPlaces

#: Only countries with more places than this are averaged over.
SMALL_COUNTRY = 5
SAMPLED_PAIRS = 50_000
BIN_EDGES = np.linspace(-1, 1, 801)


def lacks(places: pd.DataFrame) -> str | None:
    """Return the reason why the analysis cannot run on these places, or None if it can."""
    if "country" not in places:
        return "it has no country column"
    sizes = places["country"].value_counts()
    if not (sizes > SMALL_COUNTRY).any():
        return f"no country has more than {SMALL_COUNTRY} of its places"
    return "all its places are in one country" if len(sizes) == 1 else None


def similarity(vectors: Floats, places: pd.DataFrame) -> dict[str, Any]:
    """Return the mean cosine similarity within and between countries, with sampled histograms.

    The sum of the cosines over all pairs from two sets equals the dot product of the sets' summed
    unit vectors, so the means are exact and take linear time.
    """
    norms = np.linalg.norm(vectors, axis=1)
    usable = np.flatnonzero((norms > 0) & np.isfinite(norms) & places["country"].notna())
    if why := lacks(places.iloc[usable]):
        raise TooFewPlaces(
            f"Too few places for the similarity task: of the {len(usable)} that have a vector and "
            f"a country, {why}. Add places that the model covers, or leave this task out."
        )
    country = pd.factorize(places["country"].iloc[usable], sort=True)[0]
    order = usable[np.argsort(country, kind="stable")]
    units = vectors[order] / norms[order, None]
    sizes = np.bincount(country)
    sums = np.array([part.sum(0, dtype=float) for part in np.split(units, sizes.cumsum()[:-1])])

    large = sizes > SMALL_COUNTRY
    own, size = sums[large], sizes[large]
    intra = (((own * own).sum(axis=1) - size) / (size * (size - 1))).mean()
    inter = ((own * (sums.sum(axis=0) - own)).sum(axis=1) / (size * (len(units) - size))).mean()
    return {
        "intra": float(intra),
        "inter": float(inter),
        "gap": float(intra - inter),
        "countries": int(large.sum()),
        "histograms": _histograms(units, sizes),
    }


def pair_cosines(units: Floats, first: Ints, second: Ints) -> Floats:
    """Return the cosine of each pair of rows of `units`, working in chunks to limit memory."""
    parts = slices(len(first), 512)
    return np.concatenate([np.einsum("ij,ij->i", units[first[p]], units[second[p]]) for p in parts])


def _histograms(units: Floats, sizes: Ints) -> dict[str, list[int]]:
    """Return histograms of the cosines of random pairs within and between countries.

    A country is drawn first and then its places, so that countries weigh the same as they do in the
    means. The rows of `units` are sorted by country, and `sizes` counts each country's rows.
    """
    random = stream("similarity")
    country = random.choice(np.flatnonzero(sizes > SMALL_COUNTRY), SAMPLED_PAIRS)
    start, size = (sizes.cumsum() - sizes)[country], sizes[country]
    place = random.integers(size)
    partners = {
        "intra": start + (place + random.integers(1, size)) % size,
        "inter": (start + size + random.integers(len(units) - size)) % len(units),
    }
    cosines = {kind: pair_cosines(units, start + place, other) for kind, other in partners.items()}
    return {kind: np.histogram(c.clip(-1, 1), BIN_EDGES)[0].tolist() for kind, c in cosines.items()}
