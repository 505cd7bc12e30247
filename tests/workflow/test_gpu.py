"""The gpu profile."""

import pytest
import torch
from pandas.testing import assert_frame_equal
from support.project import TABLES, Project

GPU = ("--workflow-profile", "gpu")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def project(tmp_path, tiny):
    return Project.create(
        tmp_path / "project",
        models=[str(tiny("gpt2"))],
        contexts=["He lives in {name}"],
        probes=["mlp"],
        dataset_catalog={"towns.csv": {"folds": 5}},
        probe_catalog={"mlp": {"max_epochs": 50}},
    )


def test_only_models_and_mlps_ask_for_a_gpu(project):
    project.configure(probes=["mlp", "lasso"])
    others = ["--config", "controls=3", "--default-resources", "disk_mb=5"]  # They replace none.
    jobs = project.run(TABLES, "--dry-run", *GPU, *others).split("\nrule ")
    asking = [job for job in jobs if "gpu=1" in job]
    assert sorted(job.partition(":")[0] for job in asking) == ["embed", "probe"]
    assert not any("lasso" in job.partition("\n\n")[0] for job in asking)


@pytest.mark.parametrize(
    ("arguments", "jobs_on_gpu"),
    [
        (["--config", "device=cuda"], 2),
        (["--config", "device=cuda", "--default-resources", "device=cpu"], 2),
        (["--default-resources", "device=cuda"], 0),
        ([*GPU, "--config", "device=cpu"], 0),
    ],
)
def test_the_device_is_a_setting_and_no_resource(project, arguments, jobs_on_gpu):
    output = project.run(TABLES, "--dry-run", *arguments)
    assert (output.count("gpu=1"), output.count("gpu=0")) == (jobs_on_gpu, 5 - jobs_on_gpu)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_it_never_falls_back_to_the_cpu(project):
    assert "A GPU was asked for, but torch sees none" in project.run(TABLES, *GPU, ok=False)


@needs_gpu
def test_the_scores_are_the_cpus(project, tmp_path):
    on_cpu = project.copy(tmp_path / "cpu")
    on_cpu.launch(TABLES, "--config", "device=cpu")
    project.launch(TABLES, *GPU)
    assert_frame_equal(project.table(), on_cpu.table(), rtol=1e-3)
    assert project.text().count("; on cuda") == on_cpu.text().count("; on cpu") == 1


@needs_gpu
def test_fine_tuning(project, tiny):
    atlas = {"models": [str(tiny("bert")), str(tiny("gpt2"))], "datasets": ["countries"]}
    project.configure(atlas=atlas | {"checkpoints": [40], "sentences": 500, "learning_rate": 0.01})
    project.launch("results/atlas.md", *GPU, cores=8)
    runs = project.pieces("finetuned")
    assert len(runs) == 4 and all(run["loss"][-1] < run["loss"][0] for run in runs)
