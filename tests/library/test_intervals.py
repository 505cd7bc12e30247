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
from placeprobe.places.dataset import Dataset
from placeprobe.places.sphere import distance_km, points_of, to_degrees, to_points
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.protocols import STRICT_TASKS
from placeprobe.reporting.uncertainty import (
    WIDENING,
    Bootstrap,
    Estimate,
    clusters_of,
    significant,
)
from placeprobe.studies.common.setting import Setting
from placeprobe.studies.strict.references import references
from placeprobe.studies.strict.settings import StrictSettings

ALL = read_places("geonames-cities")
CITIES = read_places("geonames-cities", min_population=1_000_000)
COUNTRIES = read_places("geonames-countries")


def series(values):
    index = pd.MultiIndex.from_product([[0], range(len(values))], names=["seed", "place"])
    return pd.Series(values, index)


def setting_of(places, task, split="random"):
    (design,) = StrictSettings(splits=[split]).designs({task: STRICT_TASKS[task]}, places)
    return Setting("", Dataset.of(places), design)


def examples(setting, vectors, controls=3):
    task, block = setting.task, Block(0, range(controls + 1))
    fit = fit_block(
        vectors, setting.dataset, task, setting.design.split, StrictSettings().ridge, block
    )
    found = fit.predictions.assign(seed=0).set_index(["seed", "place"])
    real = found.query("permutation == 0").rename(columns={"value": "real"})
    return real.assign(control=found.query("permutation > 0")["value"].groupby(level=[0, 1]).mean())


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
    setting = setting_of(CITIES, "gps")
    sharp, blurred = (examples(setting, planted(CITIES, noise=n)) for n in (0.5, 1.0))
    found = setting.difference(sharp, blurred)
    assert found.high < 0 and significant([found]) == [True]


@pytest.mark.parametrize("split", ["random", "country"])
def test_the_constants_per_is_0_with_no_width(split):
    setting = setting_of(CITIES, "gps", split)
    constant = setting.gain(examples(setting, np.ones((len(CITIES), 1))))
    assert abs(constant.value) < 0.005 and constant.high - constant.low < 1e-9
    found = examples(setting, planted(CITIES, noise=1))
    gain = setting.gain(found)
    assert (
        gain.low < gain.value == pytest.approx(1 - found["real"].mean() / found["control"].mean())
    )


def test_degrees_is_scikit_learns_r2_and_its_interval_stays_below_1():
    setting = setting_of(CITIES, "degrees")
    vectors = CITIES[["latitude", "longitude"]] + np.random.default_rng(0).normal(size=(564, 2))
    found = examples(setting, vectors.to_numpy())
    guesses = found[["predicted_latitude", "predicted_longitude"]]
    score = setting.score(found)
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
    found = references(setting_of(ALL, "gps"), [0])
    assert found["country-centre"].mean() == pytest.approx(802, abs=1)
    points = pd.DataFrame(points_of(ALL)).groupby(ALL["country"])
    others = (points.transform("sum") - points_of(ALL)).to_numpy()  # leaving one out, not a fold
    km = distance_km(points_of(ALL), to_points(**to_degrees(others)))[points.transform("size") > 1]
    assert found["country-mean"].mean() == pytest.approx(km.mean(), rel=0.01)
    assert list(references(setting_of(ALL, "gps", "country"), [0])) == ["country-centre"]
    borders, near = (
        references(setting_of(COUNTRIES, task), [0, 1, 2])["same-continent"].mean()
        for task in ("borders", "neighbours")
    )
    assert borders == pytest.approx(0.865, abs=0.02) and near < 0.62
