"""Sentence embedders in the workflow."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from sentence_transformers import SentenceTransformer
from support.data import towns
from support.embedders import save_embedder, save_static
from support.models import edit_json
from support.project import Project
from support.scripts import make

from placeprobe.config import load_config
from placeprobe.studies.bench.grid import notes_on

STRICT = "results/strict/summary.csv"


@pytest.fixture(scope="module")
def finished(tiny, tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("sentence") / "project")
    save_embedder(tiny("bert"), project / "embedder")
    save_static("model2vec", tiny("bert"), project / "static")
    entry = {"kind": "sentence", "source": "./embedder", "contexts": ["near {name}"]}
    project.configure(
        models=["mine", "./static", "./embedder"],
        model_catalog={"mine": entry},
        contexts=["He lives in {name}"],
        controls=1,
        strict={"splits": ["random"], "baselines": ["constant"], "layer_sweep": False},
    )
    project.prepare("results/tables.md", STRICT)
    project.run("results/tables.md", STRICT)
    return project


def test_both_protocols_score_the_models_own_output(finished):
    texts = [f"near {name}" for name in sorted(set(towns()["name"]))]
    (stored,) = (finished / "results/pieces/averages/embedder").glob("*/near.*.npy")
    expected = SentenceTransformer(str(finished / "embedder")).encode(texts)
    np.testing.assert_allclose(np.load(stored), expected, atol=1e-5)
    for scores in ("results/scores.csv", STRICT):
        assert {"mine", "./static"} < set(pd.read_csv(finished / scores)["model"])


def test_the_report_says_how_each_model_was_read(finished):
    lines = (finished / "results/tables.md").read_text().partition("What was run")[2].splitlines()
    rows = {line.split("|")[1].strip(): line for line in lines if line.startswith("|")}
    ways = dict(line.rstrip(".").split(": ") for line in lines if line.startswith("Read "))
    assert set(ways["Read as a sentence embedder"].split(", ")) == {"mine", "./static"}
    assert ways["Read layer by layer"] == "./embedder" and "near {name}" in rows["mine"]


def test_only_an_embedders_own_settings_make_it_run_again(project):
    project.configure(
        models=["mine", "./static"], layers=[-1], contexts=["in {name}"], pooling="end"
    )
    assert "embed" not in dict(project.pending())
    edit_json(project / "embedder/1_Pooling/config.json", pooling_mode="mean")
    assert dict(project.pending())["embed"] == "embedder/towns/near"


def test_check_sizes_an_embedder_on_the_hub_and_recognises_a_static_one(project, hub):
    hub.upload("someone/embedder", project / "embedder")
    hub.upload("someone/static", project / "static")
    project.configure(models=["someone/static"])
    assert "`kind: sentence`" in project.cli("check", ok=False)
    catalog = {"theirs": {"kind": "sentence", "source": "someone/embedder"}}
    project.configure(models=["theirs", "someone/static"], model_catalog=catalog)
    printed = project.cli("check")
    assert "someone/embedder: " in printed and "unknown" not in printed


def test_the_languages_study_reads_the_names_alone(project):
    names = towns()["name"]
    towns().assign(name_en=names, name_de=names + "en").to_csv(project / "two.csv", index=False)
    languages = {"models": ["./static"], "datasets": ["two.csv"], "codes": ["en", "de"]}
    project.configure(languages=languages)
    project.prepare("results/languages.md")
    project.run("results/languages.md")
    assert "as a sentence embedder" in project.text("results/languages.md")
    stored = (project / "results/pieces/vectors/static/two").glob("*.npy")
    assert [path.name.partition(".")[0] for path in stored] == ["name", "name"]


def test_the_benchmark_counts_its_parameters_and_does_not_ask_it(project):
    jobs = project.ask("results/bench.md", bench={"models": ["mine"]}).jobs
    assert "ask_model" not in dict(jobs)
    assert {recipe.context for rule, recipe in jobs if rule == "embed"} == {"near {name}"}
    with chdir(project.folder):
        make(counted := dict(jobs)["count_parameters"])
        weights = SentenceTransformer("embedder").parameters()
        assert counted.record()["parameters"] == sum(each.numel() for each in weights)
        model = load_config().model("mine")
    assert notes_on(model) == ["sentence embedder", "contexts “near {name}”"]


def test_steering_is_refused(project):
    refusal = project.cli("locate", "Rome", "--model", "mine", "--move-to", "Japan", ok=False)
    assert "sentence embedder, which predicts no words" in refusal
