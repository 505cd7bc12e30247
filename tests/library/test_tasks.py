"""Splits, controls and tasks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import haversine_distances
from support.data import planted, towns

from placeprobe import ConfigError, ModelError, TableError, embed, probe, read_places
from placeprobe.config.strict import StrictSettings
from placeprobe.places.dataset import Dataset
from placeprobe.probing.chance import control_order
from placeprobe.probing.fit import fit_block
from placeprobe.probing.metrics import proximity_error, r2
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.protocols import STRICT_TASKS, paper_tasks
from placeprobe.probing.splits import Split, draw_folds

COUNTRIES = read_places("geonames-countries")
CITIES = read_places("geonames-cities", min_population=500_000)


def strict(vectors, places, task="gps", split="random", controls=3, seed=0):
    problem, split = STRICT_TASKS[task], Split.strict(split, places, folds=5)
    block = Block(seed, range(controls + 1), problem.classifies)
    fitter = StrictSettings().probe(problem)
    return fit_block(vectors, Dataset.of(places), problem, split, fitter, block)


def per(scores):
    main = scores[scores["metric"] == scores["metric"][0]]["value"].to_numpy()
    return 1 - main[0] / main[1:].mean()


@given(st.lists(st.integers(0, 12), max_size=60), st.integers(2, 5), st.integers(0, 99))
def test_folds_test_everything_once_and_keep_groups_whole(drawn, folds, seed):
    groups = np.array([*range(13), *drawn, -1])
    splits = draw_folds(groups, folds, seed)
    assert np.sum([test for _, test in splits], axis=0).tolist() == [1] * (len(groups) - 1) + [0]
    for train, test in splits:
        assert test.any() and not set(groups[train]) & set(groups[test])
        assert (train | test)[:-1].all() and not train[-1]


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.integers(0, 9), st.integers(0, 9))
def test_a_control_permutes_the_usable_examples(usable, seed, permutation):
    order = control_order(np.array(usable), seed, permutation).tolist()
    assert sorted(order) == list(range(sum(usable)))
    assert permutation or order == sorted(order)
    strata = np.arange(len(usable)) % 3
    within = control_order(np.array(usable), seed, permutation, strata)
    assert sorted(within) == sorted(order) and (strata[usable][within] == strata[usable]).all()


def test_the_papers_gps_score_equals_a_plain_script():
    vectors, degrees = planted(CITIES).astype(float), CITIES[["latitude", "longitude"]].to_numpy()
    ((train, test),) = draw_folds(np.arange(len(CITIES)), None, 3)
    guesses = Lasso(0.5).fit(vectors[train], degrees[train]).predict(vectors[test])
    km = 6371 * haversine_distances(np.radians(guesses), np.radians(degrees[test])).diagonal()
    scores = probe(vectors, CITIES, seed=3, controls=2)
    assert list(scores) == ["permutation", "metric", "value", "n"]
    assert scores.iloc[0].tolist() == [0, "km", pytest.approx(km.mean()), np.ceil(len(CITIES) / 5)]


def test_population_in_its_unit_without_the_unknown_ones():
    scores = probe(
        embed("constant", COUNTRIES["name"]), COUNTRIES, "population", folds=5, population_unit=1e6
    )
    millions = COUNTRIES["population"][COUNTRIES["population"] > 0] / 1e6
    assert set(scores["n"]) == {245}
    assert scores["value"][0] == pytest.approx(millions.var(), rel=0.02)


@pytest.mark.parametrize("task", ["gps", "population"])
def test_a_constant_guess_gains_nothing_even_on_the_largest_cities_alone(task):
    cities = read_places("geonames-cities")
    vectors = np.where(cities[["population"]] > 1e6, 1.0, np.nan)
    scores = probe(vectors, cities, task, folds=5)
    assert set(scores["n"]) == {(cities["population"] > 1e6).sum()}
    assert abs(per(scores)) < 0.02


def test_models_of_different_coverage_get_the_same_split():
    whole, part = planted(CITIES), planted(CITIES)
    part[::3] = np.nan
    first, second = (
        strict(v, CITIES, controls=0).predictions.set_index("place") for v in (whole, part)
    )
    assert second["fold"].equals(first["fold"][second.index]) and len(second) < len(first)


def test_the_papers_border_pairs():
    dataset = Dataset.of(COUNTRIES)
    examples = paper_tasks()["borders"].examples(dataset, Split(), 0)
    pairs, true = list(map(tuple, examples.rows)), set(map(tuple, dataset.borders))
    assert (len(set(pairs)), examples.targets.sum()) == (638 + 500, 638)
    assert [tuple(sorted(pair)) in true for pair in pairs] == examples.targets[:, 0].tolist()


def test_strict_border_pairs_are_tested_once_and_on_an_unseen_country():
    split = Split("country", "country", 5)
    examples = STRICT_TASKS["borders"].examples(Dataset.of(COUNTRIES), split, 0)
    assert (len(np.unique(np.sort(examples.rows), axis=0)), examples.targets.mean()) == (638, 0.5)
    assert (np.sum([test for _, test in examples.splits], axis=0) == 1).all()
    for train, test in examples.splits:
        assert not np.isin(examples.rows[test], examples.rows[train]).all(axis=1).any()


@pytest.mark.parametrize("split", ["random", "country"])
def test_a_planted_signal_is_recovered(split):
    gps, size = (
        strict(planted(CITIES, noise=0.01), CITIES, task, split) for task in ("gps", "population")
    )
    assert gps.scores["value"][0] < 100 and per(gps.scores) > 0.98 and per(size.scores) > 0.98
    assert gps.predictions.query("permutation == 0")["place"].tolist() == list(CITIES.index)


def test_planted_borders_are_recovered_and_random_vectors_know_nothing():
    noise = embed("random-vectors", COUNTRIES["name"])
    positions = planted(COUNTRIES.assign(population=1))
    assert strict(positions, COUNTRIES, "borders", "country", 0).scores["value"][0] > 0.8
    chance = [
        strict(noise, COUNTRIES, "borders", "country", 0, s).scores["value"][0] for s in range(3)
    ]
    assert 0.44 < np.mean(chance) < 0.56
    assert abs(per(strict(noise, COUNTRIES, controls=10).scores)) < 0.05


@pytest.mark.parametrize("split", ["random", "country"])
def test_constant_vectors_do_not_beat_the_control_on_either_split(split):
    assert abs(per(strict(np.ones((len(CITIES), 1)), CITIES, "gps", split).scores)) < 0.01


def test_both_sides_of_the_180th_meridian():
    random = np.random.default_rng(0)
    east = (random.uniform(170, 190, 80) + 180) % 360 - 180
    islands = pd.DataFrame(
        {
            "name": map(str, range(80)),
            "latitude": random.uniform(-20, 0, 80),
            "longitude": east,
            "population": 1,
        }
    )
    found = strict(planted(islands, noise=0.001), islands, controls=0).predictions
    assert found["value"].max() < 30
    assert found["predicted_longitude"].abs().between(169, 180).all()
    assert strict(np.ones((80, 1)), islands, controls=0).scores["value"][0] < 1000


@pytest.mark.parametrize(
    ("task", "column"), [("gps", "predicted_latitude"), ("borders", "predicted_border")]
)
def test_test_rows_cannot_affect_a_fit(task, column):
    """Spoil half of one fold's held-out places. Nothing else in that fold may change."""
    vectors, places = planted(COUNTRIES, noise=0.5), COUNTRIES.copy()
    before = strict(vectors, places, task, "country", 0).predictions
    held_out = strict(vectors, places, "gps", "country", 0).predictions.query("fold == 0")["place"]
    spoilt = held_out.to_numpy()[::2]
    vectors[spoilt] = 1000
    places.loc[spoilt, "latitude"] = -80
    after = strict(vectors, places, task, "country", 0).predictions
    untouched = (before["fold"] == 0) & ~before.filter(["place", "other"]).isin(spoilt).any(axis=1)
    assert untouched.sum() > 10
    assert after[column][untouched].to_numpy() == pytest.approx(before[column][untouched], abs=1e-9)


def test_places_of_one_name_stay_on_one_side():
    found = strict(planted(CITIES), CITIES, controls=0).predictions
    assert CITIES["name"].duplicated().any()
    assert (found.groupby(CITIES["name"])["fold"].nunique() == 1).all()


def test_further_metrics():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 70, 3))
    distances = np.linalg.norm(truth[:, None] - predicted, axis=2)
    nearer = (distances < distances.diagonal()[:, None]).sum() / (70 * 69)
    assert proximity_error(truth, predicted) == pytest.approx(nearer)
    assert (proximity_error(truth, truth), proximity_error(truth, np.ones((70, 3)))) == (0, 0.5)
    assert r2(truth, predicted) == pytest.approx(
        r2_score(truth, predicted, multioutput="variance_weighted")
    )


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"task": "gsp"}, ConfigError, "Did you mean 'gps'"),
        ({"alpah": 1}, ConfigError, "Did you mean 'alpha'"),
        ({"alpha": {"gsp": 1}}, ConfigError, "Did you mean 'gps'"),
        ({"task": "borders"}, TableError, "neither a `borders` file"),
        ({"folds": 100}, ConfigError, "too few places"),
        ({"vectors": np.ones((3, 2))}, ConfigError, "a row for each of 48"),
        ({"vectors": np.full((48, 2), np.nan)}, ModelError, "0 of 48 examples"),
        ({"vectors": np.array([[1, np.inf]] * 48)}, ConfigError, "row 0"),
        ({"places": towns().assign(latitude=np.nan)}, TableError, "latitude is empty"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        probe(**{"vectors": planted(towns()), "places": towns()} | change)
