"""Similarity, geometry and intervals, against their plain definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics.pairwise import cosine_similarity
from support.data import planted

from placeprobe import read_places
from placeprobe.places.sphere import points_of
from placeprobe.probing.geometry import anchor_curve, distance_correlation
from placeprobe.probing.similarity import BIN_EDGES, similarity
from placeprobe.probing.splits import Split
from placeprobe.reporting.uncertainty import Bootstrap

CITIES = read_places("geonames-cities", min_population=1_000_000)
BY_NAME = Split("random", "name")


def examples(values, **index):
    keys = pd.MultiIndex.from_frame(pd.DataFrame({"seed": 0, "place": range(len(values))} | index))
    return pd.DataFrame({"real": values}, index=keys)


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


def test_more_anchors_show_the_way_better():
    curve = anchor_curve(planted(CITIES), CITIES, [0.1, 10], folds=5, seed=0)
    assert [point["anchors"] for point in curve] == [2, 4, 8, 16, 32, 64, 128, 256, 451]
    assert curve[0]["km"] > 3000 > curve[2]["km"] > curve[-1]["km"]


def test_an_interval_agrees_with_scipys():
    values = np.random.default_rng(0).exponential(size=400)
    found = Bootstrap(pd.DataFrame({"name": range(400)}), BY_NAME, 4000).mean(
        examples(values)["real"]
    )
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert (found.value, found.low, found.high) == pytest.approx(
        (values.mean(), *expected), abs=0.01
    )


def test_resampling_countries_does_not_count_their_places_as_independent():
    places = pd.DataFrame({"name": range(400), "country": np.arange(400) // 25})
    values = examples(np.random.default_rng(0).normal(size=16).repeat(25))["real"]
    by_name, by_country = (
        Bootstrap(places, split, 2000).mean(values)
        for split in (BY_NAME, Split("country", "country"))
    )
    assert (by_country.high - by_country.low) / (by_name.high - by_name.low) == pytest.approx(
        5, rel=0.15
    )


def test_a_paired_difference_sees_what_separate_intervals_cannot():
    values = np.random.default_rng(0).normal(size=100)
    bootstrap = Bootstrap(pd.DataFrame({"name": range(100)}), BY_NAME, 500)
    found = bootstrap.difference(examples(values + 0.01), examples(values)[:60])
    assert found.excludes_zero and (found.low, found.high) == pytest.approx((0.01, 0.01))
