"""Intervals and verdicts, against scipy and against models that are known to be equal."""

import runpy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import r2_score
from support.data import planted
from support.project import REPOSITORY

from placeprobe import read_places
from placeprobe.config.strict import StrictSettings
from placeprobe.places.dataset import Dataset
from placeprobe.places.sphere import distance_km, points_of, to_degrees, to_points
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.protocols import STRICT_TASKS
from placeprobe.scoring.bootstrap import (
    PAIR_WIDENING,
    WIDENING,
    Bootstrap,
    Estimate,
    clusters_of,
    significant,
)
from placeprobe.scoring.condition import Condition
from placeprobe.scoring.fits import as_examples
from placeprobe.scoring.references import references
from placeprobe.scoring.verdicts import PairedDifferences

ALL = read_places("geonames-cities")
CITIES = read_places("geonames-cities", min_population=1_000_000)
COUNTRIES = read_places("geonames-countries")


def series(values):
    index = pd.MultiIndex.from_product([[0], range(len(values))], names=["seed", "place"])
    return pd.Series(values, index)


def condition_of(places, task, split="random"):
    (design,) = StrictSettings(splits=[split]).designs({task: STRICT_TASKS[task]}, places)
    return Condition("", Dataset.of(places), design)


def examples(condition, vectors, controls=3):
    task, block = condition.task, Block(0, range(controls + 1))
    fit = fit_block(
        vectors, condition.dataset, task, condition.design.split, StrictSettings().ridge, block
    )
    return as_examples([fit.predictions.assign(seed=0)])


def test_an_interval_is_scipys_over_countries_and_widened():
    random = np.random.default_rng(0)
    values = random.exponential(size=len(CITIES))
    totals = pd.Series(values).groupby(CITIES["country"]).agg(["sum", "count"]).to_numpy().T
    expected = stats.bootstrap(
        totals, lambda a, b: a.sum() / b.sum(), paired=True, method="percentile", rng=0
    ).confidence_interval
    found = Bootstrap(CITIES, 9999).mean(series(values))
    assert (found.value, found.n) == (pytest.approx(values.mean()), len(CITIES))
    reaches = np.array([found.low, found.high]) - found.value
    assert reaches == pytest.approx(WIDENING * (np.array(expected) - found.value), rel=0.05)


def test_within_one_country_compact_regions_are_drawn():
    india = ALL[ALL["country"] == "IN"]
    for places in (india, india.drop(columns="country")):
        regions = clusters_of(places)
        assert np.ptp(np.bincount(regions)) <= 1 and regions.max() == 31
        assert places["latitude"].groupby(regions).std().mean() < 0.3 * places["latitude"].std()


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("Large cities, random split", {"shared": 0.1}),
        ("Large cities, countries held out", {"shared": 0.1}),
        ("Borders", {}),
    ],
)
def test_equal_models_are_seldom_told_apart(name, changes):
    """A quick run of benchmarks/calibration.py. With a true rate of 4%, 7 of 60 is very rare."""
    benchmark = runpy.run_path(str(REPOSITORY / "benchmarks/calibration.py"))
    case = benchmark["Case"](**vars(benchmark["CASES"][name]) | changes)
    rates = benchmark["rates"](case, 60)
    assert rates["interval"] <= 0.1
    assert not changes or rates["t-test"] > 0.15


def test_a_real_difference_is_seen():
    condition = condition_of(CITIES, "gps")
    sharp, blurred = (examples(condition, planted(CITIES, noise=n)) for n in (0.5, 1.0))
    found = condition.table({"sharp": sharp, "blurred": blurred}).difference("sharp", "blurred")
    assert found.high < 0 and significant([found]) == [True]


@pytest.mark.parametrize("split", ["random", "country"])
def test_the_constants_per_is_0_with_almost_no_width(split):
    condition = condition_of(CITIES, "gps", split)
    constant = condition.gain(examples(condition, np.ones((len(CITIES), 1))))
    assert -0.005 < constant.low <= 0 <= constant.high < 0.005
    found = examples(condition, planted(CITIES, noise=1))
    gain = condition.gain(found)
    assert (
        gain.low < gain.value == pytest.approx(1 - found["value"].mean() / found["control"].mean())
    )


@pytest.mark.parametrize("task", ["gps", "population", "degrees"])
def test_noise_seldom_gains_over_its_control(task):
    condition, random = condition_of(CITIES, task), np.random.default_rng(0)
    gains = [condition.gain(examples(condition, random.normal(size=(564, 16)))) for _ in range(20)]
    assert sum(gain.low > 0 for gain in gains) <= 1
    assert np.median([gain.high - gain.low for gain in gains]) < 0.03


@pytest.mark.parametrize(("of_pairs", "of_ends"), [(1, 0), (1, 1)])
def test_a_pairs_interval_follows_the_true_spread(of_pairs, of_ends):
    pairs, random = Dataset.of(COUNTRIES).borders, np.random.default_rng(0)
    index = pd.MultiIndex.from_arrays([0 * pairs[:, 0], *pairs.T], names=["seed", "place", "other"])
    own = of_pairs * random.normal(size=(30, len(pairs)))
    values = own + of_ends * random.normal(size=(30, len(COUNTRIES)))[:, pairs].sum(axis=2)
    degrees = np.bincount(pairs.ravel())
    true = np.sqrt(of_pairs * len(pairs) + of_ends * (degrees**2).sum()) / len(pairs)
    found = [Bootstrap(COUNTRIES, 400).mean(pd.Series(each, index)) for each in values]
    implied = np.mean([each.high - each.low for each in found]) / 3.92 / PAIR_WIDENING
    assert implied == pytest.approx(true, rel=0.15)


def test_a_handful_of_shared_places_gives_no_difference():
    condition, first = condition_of(CITIES, "gps"), series([1.0, 2.0, 3.0, 4.0])
    found = condition.metric.difference(first, first * 0)
    assert np.isnan(found.value) and significant([found]) == [False]


def test_of_two_models_that_do_not_win_the_one_with_the_lower_error_is_the_best():
    rows = [
        ("worse", "better", 10, -40, 60, False, 564),
        ("worse", "constant", -250, -400, -100, True, 564),
        ("worse", "spelling", -300, -700, 100, False, 564),
        ("better", "constant", -260, -600, 80, False, 564),
        ("better", "spelling", -310, -700, 80, False, 564),
    ]
    columns = ["first", "second", "value", "low", "high", "significant", "n"]
    pairs = pd.DataFrame(rows, columns=columns)
    paired = PairedDifferences(pairs, condition_of(CITIES, "gps").metric)
    assert paired.verdict(["worse", "better"], ["constant", "spelling"]).lead.model == "better"


def test_a_lead_by_chance_on_few_places_makes_no_model_the_best():
    condition = condition_of(CITIES, "gps")
    rows = [
        ("noise", "known", -20, -90, 50, False, 64),
        ("noise", "constant", 3, -9, 12, False, 64),
        ("known", "constant", -1879, -2500, -1300, True, 564),
    ]
    columns = ["first", "second", "value", "low", "high", "significant", "n"]
    pairs = pd.DataFrame(rows, columns=columns).assign(**condition.key)
    labels = {name: name for name in ("noise", "known", "constant")}
    both, alone = (
        PairedDifferences(rows, condition.metric).verdict(["noise", "known"], ["constant"])
        for rows in (pairs, pairs[1:2])
    )
    assert both.sentence(labels).startswith(
        "The best model, known, is significantly better than the strongest baseline (constant), "
        "by 1,879 km (95% CI 1,300 to 2,500)."
    )
    assert alone.sentence(labels) == (
        "The best model, noise, is not significantly better than the strongest baseline "
        "(constant): it is behind by 3 km (95% CI −9 to 12)."
    )


def test_degrees_is_scikit_learns_r2_and_its_interval_stays_below_1():
    condition = condition_of(CITIES, "degrees")
    vectors = CITIES[["latitude", "longitude"]] + np.random.default_rng(0).normal(size=(564, 2))
    found = examples(condition, vectors.to_numpy())
    guesses = found[["predicted_latitude", "predicted_longitude"]]
    score = condition.score(found)
    assert score.value == pytest.approx(r2_score(found[["latitude", "longitude"]], guesses))
    assert 0.99 < score.low < score.value < score.high < 1


@given(st.lists(st.floats(-5, 5), max_size=12))
def test_significant_is_holms_method(zs):
    estimates = [Estimate(z, z - 1.959964, z + 1.959964) for z in zs]
    ps = np.array([2 * stats.norm.sf(abs(z)) for z in zs])
    adjusted = [max((ps >= q).sum() * q for q in ps[ps <= p]) for p in ps]
    clear = [abs(p - 0.05) > 1e-5 for p in adjusted]
    found = significant(estimates)
    assert np.extract(clear, found).tolist() == np.extract(clear, np.less(adjusted, 0.05)).tolist()


def test_the_references():
    everywhere = np.ones(len(ALL), bool)
    found = references(condition_of(ALL, "gps"), [0], everywhere)
    assert found["country-centre"].mean() == pytest.approx(802, abs=1)
    points = pd.DataFrame(points_of(ALL)).groupby(ALL["country"])
    others = (points.transform("sum") - points_of(ALL)).to_numpy()  # leaving one out, not a fold
    km = distance_km(points_of(ALL), to_points(**to_degrees(others)))[points.transform("size") > 1]
    assert found["country-mean"].mean() == pytest.approx(km.mean(), rel=0.01)
    assert list(references(condition_of(ALL, "gps", "country"), [0], everywhere)) == [
        "country-centre"
    ]
    borders, near = (
        references(condition_of(COUNTRIES, task), [0, 1, 2], everywhere[:249])[
            "same-continent"
        ].mean()
        for task in ("borders", "neighbours")
    )
    assert borders == pytest.approx(0.865, abs=0.02) and near < 0.62
