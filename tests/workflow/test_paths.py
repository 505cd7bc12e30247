"""What a change makes stale: the pieces whose paths it changes. No job runs here."""

import re
import shutil
from collections import Counter

import pytest
from support.models import save_tiny
from support.project import TABLES, Project

from placeprobe.pieces.recipe import all_recipes

REPORT = "results/report.html"
ALL = [REPORT, "results/nplm.md", "results/atlas.md"]


@pytest.fixture
def project(tmp_path, tiny):
    project = Project.create(
        tmp_path,
        models=["./model", "known.npz"],
        contexts=["He lives in {name}"],
        probes=["lasso", "mlp"],
        probe_catalog={"lasso": {"permutations_per_job": 2}},
        strict={"baselines": [], "splits": ["random"]},
        atlas={"models": ["./model", "nplm"], "datasets": ["towns.csv"], "watch": []},
    )
    shutil.copytree(tiny("gpt2"), project / "model")
    return project


def names(paths):
    return sorted(path.removeprefix("results/pieces/").rpartition(".")[0] for path in paths)


def folders(paths):
    return Counter(path.split("/")[2] for path in paths)


def test_a_new_model_adds_only_its_own_pieces(project):
    new = project.paths(models=["./model", "constant", "known.npz"]) - project.paths()
    assert names(new) == [
        "averages/constant/towns/name",
        "probes/constant/towns/gps/lasso-random-seed0-p0",
        "probes/constant/towns/gps/mlp-random-seed0-p0",
        "vectors/constant/towns/name",
    ]


def test_a_new_context_embeds_only_itself(project):
    new = project.paths(contexts=["She moved to {name}", "He lives in {name}"]) - project.paths()
    assert folders(new) == {"vectors": 1, "averages": 1, "probes": 2}
    assert "vectors/model/towns/she-moved-to" in names(new)


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        ({"seeds": [0, 1]}, ["lasso-random-seed1-p0", "mlp-random-seed1-p0"]),
        ({"controls": 4, "probes": ["lasso"]}, ["lasso-random-seed0-p3"]),
        ({"probe_catalog": {"lasso": {"alpha": 0.1}}}, ["lasso-random-seed0-p0"]),
        ({"probe_catalog": {"lasso": {"alpha": {"population": 9}}}}, []),
    ],
    ids=["seed", "block of controls", "alpha", "another task's alpha"],
)
def test_a_change_to_probing_adds_only_its_own_fits(project, change, fits):
    models = ("known-npz", "model")
    expected = [f"probes/{model}/towns/gps/{fit}" for model in models for fit in fits]
    assert names(project.paths(**change) - project.paths()) == expected


def test_other_layers_run_no_model_and_no_sweep(project):
    new = project.paths(REPORT, layers=[0, 1]) - project.paths(REPORT)
    assert folders(new) == {"averages": 1, "probes": 4, "rematches": 1, "geometry": 1}
    assert not any("layers" in path for path in new)


@pytest.mark.parametrize(
    "change",
    [
        {"models": ["known.npz", "./model"]},
        {"layers": ["-1", -3, -2, -4], "probe_catalog": {"lasso": {"max_iter": "2000"}}},
        {"device": "cuda"},
        {
            "models": ["mine", "other"],
            "model_catalog": {"mine": {"source": "model"}, "other": {"source": "known.npz"}},
            "atlas": {"models": ["mine", "nplm"]},
        },
        {"datasets": ["mine"], "dataset_catalog": {"mine": {"source": "towns.csv"}}},
        {"probes": ["lasso", "net"], "probe_catalog": {"net": {"kind": "mlp"}}},
    ],
    ids=["order", "spelling", "GPU", "model's name", "dataset's name", "probe's"],
)
def test_what_changes_no_number_changes_no_path(project, change):
    project.configure(controls=12)
    assert project.paths(*ALL, **change) == project.paths(*ALL)


def test_only_the_vectors_that_were_wrong_have_a_new_version(project, tiny):
    def versions(**changes):
        recipes = project.ask(**changes).plan.recipes.values()
        return [each.version for each in recipes if each.folder == "vectors"]

    assert versions() == [1, 1]
    assert versions(models=["./model"], contexts=["{name} is a city"]) == [2]
    assert versions(models=[str(tiny("mamba"))]) == versions(models=["RWKV/rwkv-4-169m"]) == [2]


def test_a_model_that_moves_keeps_its_pieces(project):
    before = project.paths()
    (project / "disk").mkdir()
    (project / "model").rename(project / "disk/model")
    assert project.paths(models=["disk/model", "known.npz"]) == before


def test_two_revisions_of_one_model_share_no_piece(project):
    catalog = {name: {"source": "me/model", "revision": name} for name in ("step1", "step2")}
    first, second = (project.paths(models=[name], model_catalog=catalog) for name in catalog)
    assert names(first & second) == ["places/towns"]


def test_an_overwritten_checkpoint_is_stale(project):
    before = project.paths()
    save_tiny("gpt2", project / "model", seed=1)
    new = project.paths() - before
    assert folders(new) == {"models": 1, "vectors": 1, "averages": 1, "probes": 2}


def test_a_moved_place_refits_but_embeds_nothing(project):
    before = project.paths()
    project.table("towns.csv").eval("latitude = latitude + 1").to_csv(project / "towns.csv")
    assert folders(project.paths() - before) == {"places": 1, "probes": 4}


def test_only_the_targets_study_is_planned_and_nothing_is_written(project):
    asked = project.ask(TABLES, atlas={"models": ["./absent"]})
    assert [name for name, study in asked.plan.studies.items() if study.variants] == ["paper"]
    assert not (project / "results").exists()


def test_each_rule_names_what_its_recipe_reads_and_writes(project):
    project.configure(common_places=True, tasks=["gps", "similarity"])
    project.configure(model_catalog={"known.npz": {"optional": True}})
    plan = project.ask(*ALL).plan
    jobs = [job for job in plan.workflow.dag.jobs if job.wildcards.get("digest")]
    for job in jobs:
        recipe = plan.recipes[job.wildcards.digest]
        assert set(job.output) == set(recipe.files)
        assert set(job.input) == {file for each in recipe.reads for file in each.files}
    assert len(jobs) == len(all_recipes(list(plan.recipes.values())))

    (fit, *_) = (job for job in jobs if re.search("model/towns/gps/lasso", job.output[0]))
    expected = {"model": "model", "dataset": "towns", "task": "gps", "probe": "lasso"}
    expected |= {"split": "random", "seed": "0", "block": "0"}
    assert expected.items() < dict(fit.wildcards).items()
