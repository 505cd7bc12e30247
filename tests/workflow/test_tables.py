"""What results/tables.md and the files beside it hold."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.metrics import r2_score
from support.data import save_vectors, towns
from support.project import TABLES, Project, heavy, jobs_in

import placeprobe
from placeprobe.scoring.formats import spread

COLUMNS = "model dataset task probe context seed permutation metric value n"
NAMES = towns()["name"].tolist()
LABEL = "<b>a|b</b> *c* $x$"


def create(folder):
    project = Project.create(
        folder,
        models=["known.npz", "partial", "absent"],
        tasks=["gps", "population", "borders", "similarity"],
        seeds=[0, 1],
        model_catalog={
            "partial": {"source": "it's; $(partial).npz", "label": LABEL},
            "absent": {"source": "./absent.bin", "optional": True},
        },
    )
    save_vectors(project / "it's; $(partial).npz", towns()[:40], seed=1)
    return project


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = create(tmp_path_factory.mktemp("finished"))
    project.run()
    return project


def test_the_scores_are_the_librarys(finished):
    scores, places = finished.table(), placeprobe.read_places(finished / "towns.csv")
    assert list(scores) == COLUMNS.split()
    found = scores.query("model == 'known.npz' and task == 'gps' and seed == 1")
    vectors = placeprobe.embed(finished / "known.npz", places["name"])
    expected = placeprobe.probe(vectors, places, controls=2, seed=1)
    assert found["value"].tolist() == pytest.approx(expected["value"].tolist())
    assert pd.read_parquet(finished / "results/places/towns.parquet").equals(places)
    assert finished.text("results/similarity.csv").startswith("model,dataset,intra,inter,gap\n")


def test_the_tables_show_the_scores(finished):
    scores = finished.table().query("model == 'known.npz' and task == 'gps'")
    km = scores.pivot(index="seed", columns="permutation", values="value")
    per = 1 - km[0] / km[[1, 2]].mean(axis=1)
    assert f"| GPS | Lasso | towns.csv | {per.mean():.3f} ± {per.std():.3f} |" in finished.text()
    assert f"| known.npz | {km[0].mean():,.0f} ± {km[0].std():,.0f} |" in finished.text()
    assert "| towns.csv | 48 | 40 | 8 |" in finished.text()
    assert "| towns.csv | borders | it has neither" in finished.text()
    assert (finished / "results/figures/similarity-1.png").stat().st_size > 5000


def test_the_tables_tell_luck_from_knowledge(finished):
    found = pd.read_parquet(finished / "results/predictions.parquet")
    own = found.query("model == 'known.npz' and task == 'population'").groupby("seed")
    r2 = pd.Series([r2_score(seed["population"], seed["predicted_population"]) for _, seed in own])
    assert f"| Population | towns.csv | R², Lasso | {spread(r2, 3)} |" in finished.text()

    pers = {48: [], 40: []}
    for (count, values), seed in product(pers.items(), (0, 1)):
        constant = np.where(np.arange(48)[:, None] < count, 1.0, np.nan)
        mse = placeprobe.probe(constant, towns(), "population", controls=2, seed=seed)["value"]
        values.append(1 - mse[0] / mse[1:].mean())
    cells = " | ".join(spread(values, 3) for values in pers.values())
    assert f"| Population | towns.csv | PER of a constant guess | {cells} |" in finished.text()


def test_the_predictions_add_up_to_the_scores(finished):
    keys = ["model", "task", "seed"]
    means = pd.read_parquet(finished / "results/predictions.parquet").groupby(keys)["value"].mean()
    scores = finished.table().query("permutation == 0").set_index(keys)["value"]
    assert means.to_dict() == pytest.approx(scores.to_dict())


def test_a_label_stays_text(finished):
    page = MarkdownIt("commonmark").enable("table").render(finished.text())
    assert ">&lt;b&gt;a|b&lt;/b&gt; *c* $x$</th>" in page and "<b>" not in page


def test_an_optional_model_is_unavailable_until_it_is_fetched(finished, tmp_path):
    assert "absent is unavailable: absent.bin: no such file" in finished.text()
    assert "| unavailable |" in finished.text()
    assert set(finished.table()["model"]) == {"known.npz", "partial"}
    assert "Nothing to be done" in finished.run()

    project = finished.copy(tmp_path / "project")
    (project / "absent.bin").write_text("".join(f"{n.replace(' ', '_')} 1 2\n" for n in NAMES))
    project.configure(tasks=["gps"])
    assert heavy(jobs_in(project.run())) == {"embed": 1, "average": 1, "probe": 2}
    assert "unavailable" not in project.text()


def test_common_places(finished, tmp_path):
    project = finished.copy(tmp_path / "project")
    project.configure(common_places=True, tasks=["gps"], seeds=[0])
    assert "embed" not in heavy(jobs_in(project.run()))
    predictions = pd.read_parquet(project / "results/predictions.parquet")
    first, second = predictions.groupby("model")["place"].agg(list)
    assert first == second and max(first) < 40


def test_any_number_of_cores_gives_the_same_bytes(tmp_path):
    settings = {
        "datasets": ["countries"],
        "models": ["char-ngrams"],
        "tasks": ["gps", "borders"],
        "probe_catalog": {"mlp": {"max_epochs": 5}},
    }
    one, many = (Project.create(tmp_path / name, **settings) for name in ("one", "many"))
    one.run("results/scores.csv")
    many.prepare("results/scores.csv", leaving=["average"])
    many.launch("results/scores.csv", cores=8)
    assert set(one.table()["probe"]) == {"lasso", "mlp"}
    assert one.text("results/scores.csv") == many.text("results/scores.csv")


def test_shards_and_single_contexts(tmp_path, tiny):
    contexts = ["He lives in {name}", "{name} ist eine Stadt"]
    project = Project.create(
        tmp_path, models=[str(tiny("bert"))], contexts=contexts, per_context=True, names_per_job=30
    )
    assert heavy(jobs_in(project.run()))["embed"] == 4
    for context, chosen in {"mean": contexts, contexts[1]: contexts[1:]}.items():
        vectors = placeprobe.embed(tiny("bert"), NAMES, chosen)
        found = project.table().loc[lambda scores, c=context: scores["context"] == c, "value"]
        assert np.allclose(found, placeprobe.probe(vectors, towns(), controls=2)["value"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": ["gps"]}, "task: unknown key. Did you mean 'tasks'?"),
        ({"contexts": ["He lives in"]}, "must hold {name} once"),
        ({"models": ["spelling"]}, "Keep it under `strict.baselines`"),
        ({"models": ["./absent"]}, "absent: no such file or folder"),
        ({"datasets": ["config.yaml"]}, "no name column among"),
    ],
)
def test_a_mistake_stops_the_run_before_any_job(tmp_path, change, message):
    output = Project.create(tmp_path, **change).run(TABLES, ok=False)
    assert output.count(message) == 1 and "Traceback" not in output and not jobs_in(output)


def test_probes_with_one_title_or_the_name_of_a_setting_stay_apart(tmp_path):
    weak = {"kind": "lasso", "alpha": 50}
    catalog = {"Lasso": weak, "seeds": weak}
    project = Project.create(tmp_path, probes=["lasso", *catalog], probe_catalog=catalog)
    project.run()
    (km,) = project.table().query("probe == 'lasso' and permutation == 0")["value"]
    assert f"known.npz with the lasso probe does best, with {km:,.0f} km" in project.text()
    assert "| seeds | 0 |" in project.text() and "| probe seeds | kind lasso" in project.text()


RELATIVE_TASK = """
import placeprobe

class North(placeprobe.PlaceTask):
    title, metric, unit, columns = "North", "r2", "R²", ("north",)
    higher_is_better = is_relative = True

    def targets(self, places):
        return places[["latitude"]].to_numpy()

    def values(self, truth, predicted):
        return 1 - ((truth - predicted) ** 2)[:, 0] / truth.var()
"""


def test_a_relative_score_is_tested_on_a_single_split(tmp_path):
    catalog = {"north": {"kind": "north:North"}}
    project = Project.create(
        tmp_path, models=["known.npz", "constant"], tasks=["north"], task_catalog=catalog
    )
    project.write("north.py", RELATIVE_TASK)
    project.run()
    r2 = project.table().query("permutation == 0").set_index("model")["value"]
    assert f"by {r2['known.npz'] - r2['constant']:.3f} in R² (95% CI" in project.text()
