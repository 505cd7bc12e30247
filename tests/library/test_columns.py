"""Using a table's extra columns as targets, as splits, and to filter rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import r2_score
from support.data import planted

from placeprobe import ConfigError, TableError, evaluate, read_places
from placeprobe.places import numbers
from placeprobe.places.columns import Column
from placeprobe.places.dataset import Dataset, DatasetEntry
from placeprobe.places.sphere import distance_km, points_of
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block, Fold
from placeprobe.probing.probes.ridge import Ridge
from placeprobe.probing.probes.spelling import Spelling
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.column import Class, Number
from placeprobe.probing.tasks.gps_sphere import Sphere

RANDOM = np.random.default_rng(0)
US = read_places("geonames-cities", where={"country": "US"}, keep=True)
US = US.assign(
    height=(US["latitude"] - 38).round() * 100,
    band=pd.cut(US["latitude"], [0, 33, 40, 90], labels=["south", "middle", "north"]).astype(str),
    is_test=RANDOM.random(len(US)) < 0.3,
)
CATALOG = {"height": {"column": "height", "kind": "number"}}
CATALOG["band"] = {"column": "band", "kind": "class"}
TABLE = """name,lat,lon,Country,height,kind,code
Baku,40.4,49.9,AZ,-28,city,01
Jericho,31.9,35.5,PS,"-1,258.5",town,02
Venice,45.4,12.3,Italy,0,City,03
Milan,45.5,9.2,IT,n/a,,04
"""


def scored(vectors, places=US, **options):
    options = {"task_catalog": CATALOG, "baselines": ["constant"], "controls": 2} | options
    return evaluate(vectors, places, **{"splits": ["random"], "bootstrap": 200} | options)


def test_other_columns_are_given_only_if_asked_for(here):
    (here / "t.csv").write_text(TABLE)
    assert list(read_places("t.csv")) == ["name", "latitude", "longitude", "country"]
    assert read_places("t.csv", keep=True)["code"].tolist() == ["01", "02", "03", "04"]
    assert read_places("t.csv", keep="continent")["continent"][0] == "Asia"
    with pytest.warns(UserWarning, match="1 of 4 places have no height"):
        heights = DatasetEntry(source="t.csv").read([Column("height", True)]).places["height"]
    np.testing.assert_equal(heights.to_numpy(), [-28, -1258.5, 0, np.nan])
    with pytest.warns(UserWarning) as said:
        DatasetEntry(source="t.csv").read([Column("kind")])
    assert "spelt in several ways, such as ['city', 'City']" in str(said[1].message)


def test_where(here):
    (here / "t.csv").write_text(TABLE)
    assert read_places("t.csv", where={"kind": ["city"]})["name"].tolist() == ["Baku", "Venice"]
    both = read_places("t.csv", where={"country": ["Italy", "PS"], "code": [2, 4]})
    assert both["name"].tolist() == ["Jericho", "Milan"]
    munich = read_places("geonames-cities", where={"state": "DE.02"}, keep="timezone")
    assert munich.set_index("name")["timezone"]["Munich"] == "Europe/Berlin"

    (here / "b.csv").write_text("Baku,Venice\nVenice,Milan\n")
    italy = DatasetEntry(source="t.csv", borders="b.csv", where={"country": ["IT"]}).read()
    assert italy.borders.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("entry", "columns", "message"),
    [
        ({}, [Column("kind", True)], "t.csv, line 2: the kind 'city' is not a number"),
        ({"where": {"Kind": ["city"]}}, [], "no column is called 'Kind'. Did you mean 'kind'"),
        ({"where": {"kind": ["twon"]}}, [], "no place has 'twon' as its kind. Did you mean 'town'"),
        ({"where": {"kind": ["town"], "country": ["IT"]}}, [], "no place meets all"),
    ],
)
def test_a_wrong_column_is_named(here, entry, columns, message):
    (here / "t.csv").write_text(TABLE)
    with pytest.raises(TableError, match=message):
        DatasetEntry(source="t.csv", **entry).read(columns)


@given(st.integers(-(10**12), 10**12), st.integers(0, 4), st.sampled_from(["", ",", ".", " "]))
def test_any_number_is_read_back(whole, decimals, separator):
    value = whole / 10**decimals
    marks = {ord(","): separator, ord("."): "," if separator == "." else "."}
    text = f"{value:,.{decimals}f}".translate(marks)
    assert numbers.quantity(text, "." if separator == "." else ",") == pytest.approx(value)


def test_planted_signals_are_recovered():
    """The middle band lies between the others, where a plain regression would never choose it."""
    vectors = US[["latitude"]].to_numpy() + 0.3 * RANDOM.normal(size=(len(US), 4))
    result = scored(vectors, tasks=["height", "band"])
    found = result.summary.query("model == 'vectors'").set_index(["task", "metric"])
    assert found["low"]["height", "r2"] > 0.95 and found["low"]["band", "accuracy"] > 0.8
    assert result.differences["significant"].all()
    rows = result.predictions.query("model == 'vectors'").set_index("task")
    heights, bands = rows.loc["height"], rows.loc["band"]
    assert found["value"]["height", "r2"] == pytest.approx(
        r2_score(US["height"], heights["predicted_height"])
    )
    assert found["value"]["band", "accuracy"] == (bands["predicted_band"] == [*US["band"]]).mean()


@pytest.mark.parametrize("split", ["random", "state", "is_test"])
def test_noise_scores_as_the_constant_does(split):
    noise = np.random.default_rng(1).normal(size=(len(US), 50))
    result = scored(noise, tasks=["height", "band"], splits=[split])
    assert not result.differences["significant"].any()
    by_model = result.summary.query("metric in ['r2', 'accuracy']").groupby("task")["value"]
    assert (by_model.agg(np.ptp) < 0.06).all()


def test_the_discriminant_matches_scikit_learn():
    random = np.random.default_rng(0)
    classes = random.choice(4, 3000, p=[0.5, 0.3, 0.15, 0.05])
    x = random.normal(size=(3000, 6)) + classes[:, None] * random.normal(size=6) / 3
    members = np.eye(5)[classes]  # The last class is not among the training rows.
    fold = Fold(0, x[:2900], members[None, :2900], x[2900:], one_hot=True)
    (fitted,) = Ridge(alphas=[1e-6]).fit([fold], Block(0, [0]))
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(x[:2900], classes[:2900])
    expected = np.pad(reference.predict_proba(x[2900:]), [(0, 0), (0, 1)])
    np.testing.assert_allclose(fitted.predictions[0], expected, atol=1e-6)


def test_spelling_reads_a_class_from_its_ending():
    places = US.assign(name=US["name"] + " " + US["band"])
    found = scored(planted(US), places, tasks=["band"], baselines=["spelling"], controls=0).summary
    assert found.set_index("model")["value"]["spelling"] > 0.95


@pytest.mark.parametrize("name", ["random", "state", "is_test"])
@pytest.mark.parametrize(
    ("task", "probe"),
    [
        (Sphere(), Ridge()),
        (Number(column="height"), Ridge()),
        (Class(column="band"), Ridge()),
        (Number(column="height"), Spelling()),
    ],
)
def test_test_rows_cannot_affect_a_fit(name, task, probe):
    """Change a fold's test targets and all test vectors but one, whose prediction must not move."""
    split, vectors = Split.strict(name, US, 5), planted(US, noise=1)
    test = np.flatnonzero(split.sides(US, 0)[0][1])
    other, changed = vectors.copy(), US.copy()
    other[test[1:]] = 100 * RANDOM.normal(size=other[test[1:]].shape)
    changed.loc[test, ["latitude", "longitude", "height", "band"]] = [-50, 10, 9e5, "north"]
    first, second = (
        fit_block(v, Dataset(p, None), task, split, probe, Block(0, [0]))
        .predictions.query("place == @test[0]", local_dict={"test": test})
        .filter(like="predicted_")
        for v, p in ((vectors, US), (other, changed))
    )
    assert first.size
    pd.testing.assert_frame_equal(first, second, rtol=1e-9)


@pytest.mark.parametrize(
    "marks", [(True, False), ("Yes", "no"), (1, 0), ("T", "F"), ("test", "TRAIN")]
)
def test_a_fixed_split_tests_the_marked_rows(marks):
    places = US.assign(part=np.where(US["is_test"], *marks))
    found = scored(planted(US), places, splits=["part"], baselines=[])
    assert found.predictions["place"].tolist() == US.index[US["is_test"]].tolist()
    assert set(found.summary["n"]) == {US["is_test"].sum()}


def test_groups_are_held_out_whole_and_their_centre_is_a_reference():
    found = scored(planted(US), splits=["state"], baselines=[])
    assert (found.predictions.groupby(US["state"])["fold"].nunique() == 1).all()
    assert Split.strict("state", US, 5).title == "states held out"
    centres = pd.DataFrame(points_of(US)).groupby(US["state"]).transform("mean").to_numpy()
    expected = distance_km(points_of(US), centres).mean()
    assert found.summary.set_index("model")["value"]["state-centre"] == pytest.approx(expected)


def test_rare_classes_are_refused_or_skipped():
    zone, sizes = {"column": "timezone", "kind": "class"}, US["timezone"].value_counts()
    with pytest.raises(ConfigError, match=r"too rare for 5 folds.*America/Anchorage.*rare: skip"):
        scored(planted(US), tasks=["zone"], task_catalog={"zone": zone})
    with pytest.warns(UserWarning, match=f"{sizes[sizes < 5].sum()} places have a rare timezone"):
        found = scored(planted(US), tasks=["zone"], task_catalog={"zone": zone | {"rare": "skip"}})
    assert set(found.summary["n"]) == {sizes[sizes >= 5].sum()}


def test_a_logarithm_needs_positive_numbers():
    catalog = {"h": {"column": "height", "kind": "number", "scale": "log"}}
    with pytest.raises(ConfigError, match="has no logarithm"):
        scored(planted(US), tasks=["h"], task_catalog=catalog)
    places = US.assign(height=10 ** (US["latitude"] / 10))
    found = scored(US[["latitude"]], places, tasks=["h"], task_catalog=catalog, baselines=[])
    assert found.predictions["predicted_height"].tolist() == pytest.approx(places["height"], 0.01)


@pytest.mark.parametrize("column", ["value", "real", "seed", "place", "predicted_value"])
def test_a_column_may_have_any_name(column):
    catalog = {"t": {"column": column, "kind": "number"}}
    places = US.rename(columns={"height": column})
    found = scored(US[["height"]], places, tasks=["gps", "t"], task_catalog=catalog, baselines=[])
    assert found.predictions[f"target_{column}"].dropna().tolist() == US["height"].tolist()
    assert found.map().axes


def test_a_test_rows_class_does_not_decide_which_classes_are_rare():
    places, split = US.copy(), Split.strict("is_test", US, 5)
    places.loc[[*US.index[~US["is_test"]][:4], US.index[US["is_test"]][0]], "band"] = "polar"
    with pytest.warns(UserWarning, match="5 places have a rare band"):
        found = Class(column="band", rare="skip").examples(Dataset(places, None), split, 0)
    assert found.labels == ["middle", "north", "south"]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["train", "val", "test"], {"folds": 3}, r"but also holds \['val'\]"),
        (["TRUE", "FALSE", "NA"], {}, r"but also holds \['na'\]"),
        (["a", "b"], {}, "no dataset can be split by part, as .* not in 5 or more"),
        (range(9), {"tasks": ["n"]}, "part is read as a number, and also as a class, a split"),
    ],
)
def test_an_unusable_split_column_is_refused(values, options, message):
    places = US.assign(part=np.resize(values, len(US)))
    catalog = {"n": {"column": "part", "kind": "number"}}
    with pytest.raises(ConfigError, match=message):
        scored(planted(US), places, splits=["part"], task_catalog=catalog, **options)


def test_codes_that_are_equal_as_numbers_stay_distinct(here):
    table = US.head(4).assign(code=["1.1", "1.10", "01", "1"], cell=10**17 + np.arange(4))
    table.to_parquet("t.parquet")
    found = read_places("t.parquet", where={"code": ["1.1", "01"]}, keep="cell")
    assert found["cell"].tolist() == [str(10**17), str(10**17 + 2)]
    as_text, as_numbers = (table.assign(code=codes) for codes in (["2.0"] * 4, [2.0] * 4))
    assert Dataset(as_text, None).fingerprint() != Dataset(as_numbers, None).fingerprint()


def test_a_header_may_be_a_number():
    catalog = {"t": {"column": "2020", "kind": "class"}}
    places = US.rename(columns={"band": 2020})
    found = scored(planted(US), places, tasks=["t"], task_catalog=catalog, baselines=[])
    assert found.predictions["2020"].tolist() == US["band"].tolist()


def test_a_mark_that_may_group_thousands_is_warned_of(tmp_path):
    (tmp_path / "a.csv").write_text("name;lat;lon;height\nA;1.5;2.5;748\nB;3.5;4.5;1.707\n")
    with pytest.warns(UserWarning, match="'1.707' is read as a decimal number"):
        DatasetEntry(source=str(tmp_path / "a.csv")).read([Column("height", is_number=True)])


def test_a_column_that_marks_training_rows_is_warned_of():
    with pytest.warns(UserWarning, match="is_train marks most rows as test rows"):
        Split.strict("is_train", pd.DataFrame({"is_train": ["True"] * 8 + ["False"] * 2}), 5)
