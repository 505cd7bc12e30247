"""What jobs ask of a cluster, and what they store."""

import json
import re
from contextlib import chdir
from types import SimpleNamespace

import numpy as np
import pytest
from snakemake_executor_plugin_slurm.utils import set_gres_string
from support.project import TABLES, Project
from support.scripts import make

from placeprobe.cli.check import check
from placeprobe.pieces.vectors import Average

STRICT = "results/strict/scores.csv"


def large_model(project, billions, **shape):
    """Its weights are a file with a hole."""
    (folder := project / "large").mkdir()
    (folder / "config.json").write_text(json.dumps({"dtype": "bfloat16", **shape}))
    with (folder / "model.safetensors").open("wb") as file:
        file.truncate(2 * billions * 10**9)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr("placeprobe.pieces.inputs.checksum", lambda file: "unread")
    return Project.create(tmp_path, models=["./large"], contexts=["He lives in {name}"])


def needs(project, rule, **config):
    asked = project.ask(**config)
    with chdir(project.folder):
        return next(recipe.needs for name, recipe in asked.jobs if name == rule)


def test_memory_follows_the_dtype(project):
    large_model(project, 8, hidden_size=4096, num_hidden_layers=32)

    def asked(**entry):
        return needs(project, "embed", model_catalog={"./large": entry}).mem_mb

    assert 16_000 < asked(dtype="bfloat16") < 24_000 and asked() > 32_000
    assert 4000 < asked(dtype="bfloat16", max_memory="4GB") < 10_000


def test_a_model_asks_for_as_many_gpus_as_hold_it(project):
    large_model(project, 70, hidden_size=8192, num_hidden_layers=80)
    project.configure(model_catalog={"./large": {"dtype": "bfloat16"}}, device="cuda")
    assert [needs(project, "embed", gpu_gb=size).gpu for size in (192, 80, 48)] == [1, 3, 4]


def test_check_suggests_a_leaner_store_and_gives_a_time(project):
    large_model(project, 8, hidden_size=4096, num_hidden_layers=32)
    project.configure(datasets=["cities"], contexts=["In {name}", "At {name}"])

    def said(**entry):
        asked = project.ask(model_catalog={"./large": entry})
        with chdir(project.folder):
            return "\n".join(check(asked))

    assert re.search(r"large takes 6\.\d GB.*`keep_layers: used`", said())
    assert re.search(
        r"Disk: about [45]\d\d MB.*\nTime: roughly", said(keep_layers="used", store="float16")
    )


def test_a_lookup_asks_for_minutes(project):
    assert needs(project, "embed", models=["char-ngrams"], datasets=["cities"]).runtime < 15


def test_a_gpu_model_is_asked_for_only_with_a_gpu(project, tiny):
    project.configure(models=[str(tiny("gpt2")), "char-ngrams"], probes=["lasso", "mlp"])
    arguments = ["--config", "device=cuda", "--default-resources", "gpu_model=a100"]
    output, flags = project.run(TABLES, "--dry-run", *arguments), []
    for body in re.findall(r"^ *rule (?:embed|average|probe):\n((?: +\w.*\n)+)", output, re.M):
        pairs = re.findall(r"(gpu\w*)=(\w+)", body)
        resources = {key: int(value) if value.isdigit() else value for key, value in pairs}
        flags.append(set_gres_string(SimpleNamespace(resources=resources)))
    assert "" in flags and list(filter(None, flags)) == [" --gpus=a100:1"] * 3


def test_a_lean_store_gives_the_same_means(tmp_path, tiny):
    model = str(tiny("bert"))
    project = Project.create(tmp_path, models=[model], layers=[1, -1], strict={"baselines": []})
    entries = [{}, {"keep_layers": "used"}, {"keep_layers": "used", "store": "float16"}]
    stored, means, sweeps = [], [], []
    for entry in entries:
        jobs = project.ask(STRICT, model_catalog={model: entry}).plan.recipes.values()
        sweeps.append(any("-layers" in recipe.name for recipe in jobs))
        average = next(recipe for recipe in jobs if isinstance(recipe, Average))
        with chdir(project.folder):
            for recipe in [average.reads[0].weights, *average.reads, average]:
                make(recipe)
            stored.append(np.load(average.reads[0].path(".npy")).nbytes)
            means.append(np.load(average.path(".npy")))
    assert [size / stored[0] for size in stored] == [1, 2 / 5, 1 / 5]
    assert sweeps == [True, False, False]
    assert np.array_equal(means[0], means[1])
    assert 0 < np.abs(means[2] - means[0]).max() < 2e-3
