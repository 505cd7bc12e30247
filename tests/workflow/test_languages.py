"""The study of languages, on vectors whose relation across languages is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.stats import ortho_group
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.data import planted, towns
from support.project import Project

from placeprobe import read_places
from placeprobe.config import load_config
from placeprobe.errors import TableError
from placeprobe.places import gazetteer
from placeprobe.places.sphere import distance_km, points_of
from placeprobe.probing.probes.constant import TrainingMean
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.probes.ridge import Ridge
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.gps_sphere import Sphere
from placeprobe.scoring.bootstrap import Bootstrap
from placeprobe.studies.languages.names import names_of
from placeprobe.studies.languages.results import at_home
from placeprobe.studies.languages.steps.transfer import shared_names, transfer
from placeprobe.workflow.stages import Stages

TARGET, CODES = "results/languages.md", ["en", "de", "ja", "it"]
PLACES = towns(20).drop_duplicates("name", ignore_index=True)
#: Half the German names are the English ones, and two places have no Japanese name.
TABLE = PLACES.assign(
    name_en=PLACES["name"],
    name_de=PLACES["name"].where(PLACES.index % 2 == 0, PLACES["name"] + "burg"),
    name_ja=(PLACES["name"] + "市").where(PLACES.index >= 2),
    name_it=PLACES["name"] + "ia",
)
ENGLISH = planted(PLACES, width=24, noise=0.3)
NOISE = np.random.default_rng(1).normal(size=ENGLISH.shape)
VECTORS = {
    "en": ENGLISH,
    "de": ENGLISH,
    "ja": ENGLISH @ ortho_group.rvs(24, random_state=0),
    # It is shifted, and knows only Italy well.
    "it": ENGLISH + 100 + 2 * NOISE * (PLACES[["country"]] != "IT").to_numpy(),
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("languages"),
        languages={"models": ["known.npz"], "datasets": ["towns.csv"], "codes": CODES},
        strict={"splits": ["random"], "bootstrap": 100},
    )
    TABLE.to_csv(project / "towns.csv", index=False)
    rows = {
        n: v for code in CODES for n, v in zip(TABLE[f"name_{code}"], VECTORS[code], strict=True)
    }
    rows = {name: vector for name, vector in rows.items() if isinstance(name, str)}
    np.savez(project / "known.npz", names=list(rows), vectors=list(rows.values()))
    project.prepare(TARGET, leaving=["transfer"])
    project.run(TARGET)
    return project


def matrix(project, model="known.npz", metric="km", column="value"):
    scores = project.table("results/languages/scores.csv")
    own = scores[(scores["model"] == model) & (scores["metric"] == metric)]
    return own.pivot(index="trained_on", columns="tested_on", values=column)


def test_every_language_meets_the_same_places_and_folds(finished):
    scores = finished.table("results/languages/scores.csv")
    assert " ".join(scores) == "model dataset split trained_on tested_on metric value low high n"
    constant = matrix(finished, "constant").to_numpy()
    assert constant.shape == (4, 4) and np.ptp(constant) == 0 and constant.min() > 5000
    assert set(scores.query("metric == 'km'")["n"]) == {len(TABLE) - 2}
    assert f"| towns.csv | {len(TABLE) - 2} | 2 | 0 | 0 | 2 | 0 |" in finished.text(TARGET)
    differing = matrix(finished, metric="km_differing", column="n")
    assert differing.loc["en", "de"] == (TABLE["name_de"] != TABLE["name"])[2:].sum()


def test_equal_vectors_transfer_fully_and_rotated_ones_do_not(finished):
    km, control = matrix(finished), matrix(finished, metric="control")
    assert km.loc["en", "de"] == pytest.approx(km.loc["en", "en"]) and km.loc["en", "en"] < 1000
    assert km.loc["ja", "ja"] < 1000
    assert min(km.loc["en", "ja"], km.loc["ja", "en"]) > 0.6 * control.loc["en", "ja"] > 4000
    assert matrix(finished, metric="gain_differing", column="low").loc["en", "de"] > 0
    lead = matrix(finished, "spelling") - km
    assert np.allclose(matrix(finished, metric="lead_over_spelling"), lead, atol=0.1)


def test_transfer_is_scikit_learns_ridge_on_centred_vectors(finished):
    points, errors = points_of(PLACES), []
    for train, test in Split.strict("random", PLACES, 5).sides(PLACES, 0):
        train, test = (side & (PLACES.index >= 2) for side in (train, test))
        english, italian = (VECTORS[c] - VECTORS[c][train].mean(axis=0) for c in ("en", "it"))
        probe = make_pipeline(StandardScaler(), RidgeCV(Ridge().alphas))
        guesses = probe.fit(english[train].astype(float), points[train]).predict(italian[test])
        errors += list(
            distance_km(points[test], guesses / np.linalg.norm(guesses, axis=1)[:, None])
        )
    assert matrix(finished).loc["en", "it"] == pytest.approx(np.mean(errors), rel=1e-3)


def test_places_that_share_a_name_in_any_language_are_never_parted_by_a_fold():
    """Each German name is that of two neighbours, so a probe that had seen it would recall them."""
    places = PLACES.sort_values(["country", "latitude"], ignore_index=True)
    german = [f"Ort {row // 2}" for row in places.index]
    seen = []

    class Recording(TrainingMean):
        def predict(self, train, targets, test):
            seen.append(set(train[:, 0].round(2)) & set(test[:, 0].round(2)))
            return super().predict(train, targets, test)

    vectors = (places.index.to_numpy(float) // 2).reshape(1, -1, 1)
    split, counted = Split.strict("random", places, 5), np.ones(len(places), bool)
    transfer(vectors, [german], places, counted, split, Recording(), Block(0, [0]))
    assert seen == [set()] * 5


@given(st.lists(st.tuples(*[st.sampled_from(["", *"abcdef"])] * 3), min_size=1, max_size=12))
def test_shared_names_are_the_connected_components(rows):
    cells = np.array([[f"plain {plain}", *others] for plain, *others in rows], object)
    found = shared_names(pd.Series(cells[:, 0]), list(cells[:, 1:].T)).to_numpy()
    links = ((cells[:, None] == cells[None]) & (cells != "")).any(axis=2)
    components = connected_components(links)[1]
    assert ((found[:, None] == found) == (components[:, None] == components)).all()


def test_a_shared_translation_refits_only_the_random_split(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    TABLE.assign(name_fr=TABLE["name"].replace({"Milan": "Rome"})).to_csv(project / "towns.csv")
    for codes, expected in ((["en", "de"], set()), (["en", "fr"], {"random"})):
        changes = {"languages": {"codes": codes}, "strict": {"splits": ["random", "country"]}}
        recipes = project.ask(TARGET, **changes).plan.recipes.values()
        assert {
            r.split.name for r in recipes if getattr(r, "has_shared_translations", None)
        } == expected


def test_a_language_that_knows_only_its_home_leads_there(finished):
    low, count = (matrix(finished, metric="lead_at_home", column=c) for c in ("low", "n"))
    assert count.loc["it", "it"] == 20 and count.loc["de", "de"] == 0
    assert np.isnan(low.loc["de", "de"])
    assert matrix(finished, metric="home_advantage").loc["it", "it"] > 1000
    assert "Its advantage at home is not significant in any language." in finished.text(TARGET)


@pytest.mark.parametrize(("noise_at_home", "is_shown"), [(0.85, False), (0.2, True)])
def test_a_language_that_is_weak_everywhere_has_no_advantage_at_home(noise_at_home, is_shown):
    """It errs towards the middle of the places, which is near its home."""
    places = read_places("provinces")
    points, random = points_of(places), np.random.default_rng(0)
    index = pd.MultiIndex.from_product([[0], places.index], names=["seed", "place"])
    is_home = places["country"].isin(gazetteer.countries_speaking("de")).to_numpy()

    def errors(noise):
        seen = points + noise * random.normal(size=points.shape)
        return pd.Series(Sphere().values(points, RidgeCV().fit(seen, points).predict(seen)), index)

    lead = errors(0.5) - errors(np.where(is_home, noise_at_home, 0.85)[:, None])
    remoteness = errors(1e6)
    found = at_home(lead, is_home, remoteness, Bootstrap(places, 200))
    assert found["lead_at_home"].value > lead[~is_home].mean() + 500
    assert (found["home_advantage"].low > 0) == is_shown
    line = np.polyfit(remoteness[~is_home], lead[~is_home], 1)
    expected = np.polyval(line, remoteness[is_home].mean())
    assert found["lead_elsewhere"].value == pytest.approx(expected)


def test_a_new_language_or_context_embeds_only_that_language(finished, tiny):
    def embeddings(codes, **contexts):
        settings = {"models": [str(tiny("bert"))], "codes": codes, "contexts": contexts}
        return {path for path in finished.paths(TARGET, languages=settings) if "/vectors/" in path}

    before, after = embeddings(["en", "de"]), embeddings(["ja", "de", "en"])
    assert before < after and len(after - before) == 1
    (new,) = embeddings(["en", "de"], de=["Ich wohne in {name}"]) - before
    assert "/ich-wohne-in." in new
    assert "name_ja" in finished.text("results/pinned.yaml")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"codes": ["en", "fr"]}, "towns.csv has no names in fr. It has: de, en, it, ja."),
        ({"datasets": ["provinces"], "codes": ["fi"]}, "It has: ar, bn, de, el, en"),
        (
            {"datasets": ["countries"], "codes": ["xx"]},
            "countries has no names in xx. It has: ab, af",
        ),
        ({"datasets": ["large-cities"]}, "It has no columns such as name_de"),
        ({"datasets": ["countries"], "codes": ["ru"]}, "0 of the 249 names of countries in ru"),
        ({"datasets": ["provnces"]}, "languages.datasets: 'provnces' is neither"),
    ],
)
def test_what_a_dataset_lacks_stops_the_plan(finished, capsys, settings, message):
    with pytest.raises((SystemExit, Exception)):
        finished.ask(TARGET, languages=settings)
    assert message in capsys.readouterr().err


def test_the_built_in_names():
    stages = Stages(load_config(local=False))
    countries = pd.DataFrame(names_of(stages, "countries", ["en", "de", "zh-Hant", "zh-TW"]))
    assert countries.set_index("en").loc["Germany"].tolist() == ["Deutschland", "德國", "德國"]
    provinces = read_places("provinces", keep=True).filter(like="name_")
    assert provinces.shape == (4589, 26) and len(provinces.dropna()) == 4575
    names = pd.DataFrame(names_of(stages, "provinces", ["en", "de", "ru", "zh"])).set_index("en")
    assert names.ne("").all(axis=1).sum() == 4583 and names.loc["Bavaria", "de"] == "Bayern"
    assert set(gazetteer.countries_speaking("de")) == {"AT", "BE", "CH", "DE", "LI", "LU"}


def test_a_plain_name_is_english_only_with_a_warning(here):
    TABLE[[*PLACES, "name_de"]].rename(columns={"name_de": "NAME:de"}).to_csv("a.csv", index=False)
    with pytest.warns(UserWarning, match="plain names are taken as English"):
        names = names_of(Stages(load_config(local=False)), "a.csv", ["en", "de"])
    assert names == {"en": list(TABLE["name"]), "de": list(TABLE["name_de"])}


def test_a_languages_names_are_checked_as_any_are(here):
    def german(*cells):
        PLACES.head(len(cells)).assign(name_de=cells).to_csv("a.csv", index=False)
        return names_of(Stages(load_config(local=False)), "a.csv", ["de"])["de"]

    assert german("Nan", "NULL", "???", "#N/A", "", " Köln ") == ["Nan", "", "", "", "", "Köln"]
    with pytest.raises(TableError, match=r"a.csv, place .*the name_de .* wrong encoding"):
        german("Bonn", "K\ufffdln")
    with pytest.warns(UserWarning, match=r"a.csv, name_de, place .*1 names are ids"):
        german("Bonn", "Q365")


def test_contexts_of_no_chosen_language_get_a_warning(finished, capsys):
    finished.ask(TARGET, languages={"contexts": {"ger": ["In {name}"]}})
    assert "ger is not among the `codes` (en, de, ja, it)" in capsys.readouterr().err


def test_another_order_of_the_languages_rebuilds_only_the_report(project):
    """The report compares each language with the first."""
    codes = CODES[::-1]
    project.configure(
        languages={"models": ["known.npz"], "datasets": ["towns.csv"], "codes": codes}
    )
    assert project.pending(TARGET) == [("languages_report", "")]
    project.run(TARGET)
    assert matrix(project, metric="lead_over_first").loc["it", "it"] == 0
