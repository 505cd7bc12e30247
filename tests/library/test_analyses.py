"""The similarity and geometry analyses are compared with direct computations."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from support.data import planted

from placeprobe import read_places
from placeprobe.places.sphere import points_of
from placeprobe.probing.geometry import anchor_curve, distance_correlation
from placeprobe.probing.similarity import BIN_EDGES, similarity

CITIES = read_places("geonames-cities", min_population=1_000_000)


def test_similarity_equals_the_mean_over_all_pairs():
    vectors = planted(CITIES, noise=1)
    vectors[::7] = np.nan
    known = np.isfinite(vectors[:, 0])
    cosines, country = cosine_similarity(vectors[known]), CITIES["country"][known].to_numpy()
    np.fill_diagonal(cosines, np.nan)
    members = [inside for code in set(country) if (inside := country == code).sum() > 5]
    found = similarity(vectors, CITIES)
    for kind, partners in (("intra", np.array(members)), ("inter", ~np.array(members))):
        means = [np.nanmean(cosines[a][:, b]) for a, b in zip(members, partners, strict=True)]
        assert found[kind] == pytest.approx(np.mean(means), abs=1e-6)
        sampled = np.average(BIN_EDGES[1:], weights=found["histograms"][kind])
        assert sampled == pytest.approx(found[kind], abs=0.01)


@pytest.mark.parametrize("places", [CITIES, read_places("geonames-cities")])
def test_distances_correlate_for_a_globe_and_not_for_noise(places):
    noise = np.random.default_rng(0).normal(size=(len(places), 8))
    assert distance_correlation(points_of(places), places, 0)["rho"] == pytest.approx(1)
    assert abs(distance_correlation(noise, places, 0)["rho"]) < 0.02
    assert distance_correlation(np.ones((len(places), 1)), places, 0)["rho"] is None


def test_more_anchors_give_a_lower_error():
    curve = anchor_curve(planted(CITIES), CITIES, [0.1, 10], folds=5, seed=0)
    assert [point["anchors"] for point in curve] == [2, 4, 8, 16, 32, 64, 128, 256, 451]
    assert curve[0]["km"] > 3000 > curve[2]["km"] > curve[-1]["km"]
