"""The harder tasks, the balanced probe and the spelling baseline."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler
from support.data import planted, towns

from placeprobe import ConfigError, embed, probe, read_places
from placeprobe.config.strict import StrictSettings
from placeprobe.places.borders import are_countries
from placeprobe.places.dataset import Dataset
from placeprobe.places.gazetteer import continents_of
from placeprobe.places.sphere import points_of
from placeprobe.probing.fit import fit_block
from placeprobe.probing.metrics import r2
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.probes.ridge import Ridge, ridge
from placeprobe.probing.probes.sparse_ridge import SparseRidge
from placeprobe.probing.probes.spelling import Spelling
from placeprobe.probing.protocols import STRICT_TASKS
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.gps_sphere import BalancedSphere
from placeprobe.studies.atlas.settings import AtlasText
from placeprobe.studies.atlas.steps.corpus import make_corpora

ALL = read_places("geonames-cities")
CITIES = read_places("geonames-cities", min_population=1_000_000)
COUNTRIES = read_places("geonames-countries")
RANDOM = Split("random", "name", 5)


def fit(vectors, places, task, fitter=None, controls=0, seed=0):
    task = STRICT_TASKS[task] if isinstance(task, str) else task
    block = Block(seed, range(controls + 1), task.classifies)
    fitter = fitter or StrictSettings().probe(task)
    return fit_block(vectors, Dataset.of(places), task, RANDOM, fitter, block)


def noise(places, width, seed=0):
    return np.random.default_rng(seed).normal(size=(len(places), width))


@pytest.mark.parametrize("seed", range(3))
def test_the_negatives_of_neighbours_share_a_neighbour(seed):
    dataset = Dataset.of(COUNTRIES)
    found = STRICT_TASKS["neighbours"].examples(dataset, RANDOM, seed)
    adjacent = np.zeros((249, 249), int)
    adjacent[tuple(dataset.borders.T)] = adjacent[tuple(dataset.borders.T[::-1])] = 1
    pairs, labels = tuple(found.rows.T), found.targets[:, 0]
    assert (adjacent[pairs] == labels).all() and labels.mean() == 0.5
    assert (adjacent @ adjacent)[pairs][labels == 0].all()
    assert len(np.unique(found.rows, axis=0)) == 638


def test_random_vectors_score_at_chance_on_neighbours():
    vectors = embed("random-vectors", COUNTRIES["name"])
    scores = [fit(vectors, COUNTRIES, "neighbours", seed=s).scores["value"][0] for s in range(3)]
    assert 0.44 < np.mean(scores) < 0.56


def test_within_a_country_a_planted_signal_is_recovered():
    scores = fit(planted(CITIES, noise=0.005), CITIES, "within_country", controls=3).scores
    assert scores["value"][0] > 0.98 and scores["value"][1:].max() < 0.02
    assert set(scores["n"]) == {430}


@pytest.mark.parametrize("width", [20, 768], ids=["narrow", "wider than the places"])
def test_within_a_country_neither_noise_nor_the_country_scores(width):
    countries = pd.factorize(CITIES["country"])[0]
    scores = []
    for seed in range(10):
        vectors = noise(CITIES, width, seed) + 5 * noise(CITIES, width, 99)[countries]
        scores.append(fit(vectors, CITIES, "within_country", seed=seed).scores["value"][0])
    assert -0.02 < np.mean(scores) < 2 * pd.Series(scores).sem() and max(scores) < 0.02
    assert fit(np.ones((564, 1)), CITIES, "within_country").scores["value"][0] == pytest.approx(0)


def test_within_a_country_equals_a_plain_script():
    vectors, points = planted(CITIES, noise=0.1).astype(float), points_of(CITIES)
    outcome = fit(vectors, CITIES, "within_country", Ridge(alphas=[3.0]))
    fold_of = outcome.predictions.set_index("place")["fold"]
    table = pd.DataFrame(np.hstack([points, vectors])).loc[fold_of.index]
    countries, left, total = CITIES["country"][fold_of.index], 0, 0
    for fold in range(5):
        train = fold_of != fold
        means = table[train].groupby(countries[train]).mean()
        y, x = np.hsplit(table.to_numpy() - means.loc[countries].to_numpy(), [3])
        x = StandardScaler().fit(x[train]).transform(x)
        guesses = linear_model.Ridge(3.0).fit(x[train], y[train]).predict(x[~train])
        left, total = left + ((y[~train] - guesses) ** 2).sum(), total + (y[~train] ** 2).sum()
    assert outcome.scores["value"][0] == pytest.approx(1 - left / total, abs=1e-3)


@given(rows=st.integers(6, 40), width=st.integers(1, 50))
def test_a_weighted_ridge(rows, width):
    random, alphas = np.random.default_rng(rows), [0.1, 10.0, 1000.0]
    x, y = random.normal(size=(rows + 4, width)), random.normal(size=(rows, 2))
    shares = random.exponential(size=rows)
    shares /= shares.mean()
    scaled = StandardScaler().fit(x[:rows]).transform(x)
    model = linear_model.RidgeCV(alphas).fit(scaled[:rows], y + x[:rows, :1], shares)
    found = ridge(x[:rows], (y + x[:rows, :1])[None], x[rows:], alphas, shares)
    assert_allclose(found[0], model.predict(scaled[rows:]), atol=1e-6)


def test_the_balanced_probe_lowers_the_error_on_a_small_continent():
    vectors = points_of(ALL) + 0.4 * noise(ALL, 3)
    plain, balanced = (
        fit(vectors, ALL, task).predictions.groupby(continents_of(ALL))["value"].mean()
        for task in ("gps", BalancedSphere())
    )
    assert balanced["Oceania"] < 0.8 * plain["Oceania"] and balanced["Asia"] > plain["Asia"]


@pytest.mark.parametrize("groups", [1, 3])
def test_the_sparse_ridge(groups):
    random = np.random.default_rng(0)
    x, y = sparse.random(50, 80, 0.1, "csr", rng=0), random.normal(size=(2, 40, 3))
    group = np.arange(50) % groups
    dense = np.hstack([x.toarray(), 1e4 * np.eye(groups)[group]])  # almost unpenalised
    for targets, found in zip(
        y, SparseRidge(x[:40], group[:40]).predict(y, x[40:], group[40:], 0.5), strict=True
    ):
        expected = linear_model.Ridge(0.5).fit(dense[:40], targets).predict(dense[40:])
        assert_allclose(found, expected, atol=1e-3)


def test_spelling_is_scikit_learns_pipeline_on_each_fold():
    found = fit(np.ones((len(ALL), 1)), ALL, "gps", Spelling())
    assert found.scores["value"][0] < 3850
    test, points = (found.predictions["fold"] == 0).to_numpy(), points_of(ALL)
    weighing = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
    model = linear_model.Ridge().fit(weighing.fit_transform(ALL["name"][~test]), points[~test])
    guesses = model.predict(weighing.transform(ALL["name"][test]))
    km = STRICT_TASKS["gps"].values(points[test], guesses)
    assert found.predictions["value"][test].mean() == pytest.approx(km.mean(), rel=1e-3)


def test_spelling_reads_any_script_and_has_no_vectors():
    endings = np.where(CITIES["longitude"] > 60, "市", "град")
    places = CITIES.assign(name=[f"{row}{end}" for row, end in enumerate(endings)])
    scores = fit(np.ones((564, 1)), places, "gps", Spelling(), controls=1).scores.query(
        "metric == 'km'"
    )
    assert scores["value"].iloc[0] < 0.75 * scores["value"].iloc[1]
    with pytest.raises(ConfigError, match="use char-ngrams"):
        embed("spelling", ["Rome"])


def test_one_city_in_each_country_is_not_the_countries():
    largest = ALL.sort_values("population").groupby("country").tail(1).reset_index(drop=True)
    assert not are_countries(largest) and Dataset.of(largest).borders is None
    assert are_countries(COUNTRIES) and are_countries(
        COUNTRIES.assign(name=COUNTRIES["name"] + "ia")
    )
    assert not are_countries(largest.query("country in ['RS', 'MK', 'AL', 'ME', 'SI', 'XK']"))
    at_capitals = largest.assign(
        name=largest["country"].map(COUNTRIES.set_index("country")["name"])
    )
    assert are_countries(at_capitals.dropna())
    atlas = make_corpora([largest], None, AtlasText(0.0, 5000, 0)).real
    assert any("Tbilisi" in line and "Georgia" in line for line in atlas.splitlines())
    assert "Tbilisi borders" not in atlas


def test_the_library_cross_validates_borders_when_asked():
    vectors, options = planted(COUNTRIES), {"task": "borders", "controls": 0, "max_epochs": 2}
    assert probe(vectors, COUNTRIES, **options)["n"][0] == 228
    assert probe(vectors, COUNTRIES, folds=5, **options)["n"][0] == 638 + 500


def test_equal_populations_have_no_r2():
    truth = np.full((48, 1), np.log10(123_456))
    assert np.isnan(r2(truth, truth + 1e-15))
    same = Dataset.of(towns().assign(population=123_456.0))
    assert STRICT_TASKS["population"].lacks(same) == "all its populations are equal"
