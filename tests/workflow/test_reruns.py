"""Only stale pieces are recomputed. Each test changes a copy of one finished project."""

import shutil

import pytest
from support.models import save_tiny
from support.project import TABLES, Project, heavy, jobs_in

MLP = {"max_epochs": 20, "backend": "sklearn"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny):
    project = Project.create(
        tmp_path_factory.mktemp("finished"),
        models=["./model", "known.npz"],
        contexts=["He lives in {name}"],
        probes=["lasso", "mlp"],
        probe_catalog={"lasso": {"permutations_per_job": 2}, "mlp": MLP},
    )
    shutil.copytree(tiny("gpt2"), project / "model")
    project.run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


def pieces(jobs, rule):
    return sorted(piece.rpartition(".")[0] for name, piece in jobs if name == rule)


def test_a_second_run_does_nothing(finished):
    assert "Nothing to be done" in finished.run()


def test_a_new_model_runs_only_its_own_pieces(project):
    project.configure(models=["./model", "constant", "known.npz"])
    jobs = project.pending()
    assert heavy(jobs) == {"embed": 1, "average": 1, "probe": 2}
    assert all(piece.startswith("constant/") for _, piece in jobs if piece)


def test_a_new_context_embeds_only_itself(project):
    project.configure(contexts=["She moved to {name}", "He lives in {name}"])
    jobs = project.pending()
    assert pieces(jobs, "embed") == ["model/towns/she-moved-to"]
    assert heavy(jobs) == {"embed": 1, "average": 1, "probe": 2}


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        ({"seeds": [0, 1]}, ["lasso-random-seed1-p0", "mlp-random-seed1-p0"]),
        ({"controls": 4, "probes": ["lasso"]}, ["lasso-random-seed0-p3"]),
        (
            {"probe_catalog": {"lasso": {"permutations_per_job": 2, "alpha": 0.1}, "mlp": MLP}},
            ["lasso-random-seed0-p0"],
        ),
    ],
    ids=["seed", "block of controls", "alpha"],
)
def test_a_change_to_probing_runs_only_its_own_fits(project, change, fits):
    project.configure(**change)
    jobs = project.pending()
    expected = [f"{model}/towns/gps/{fit}" for model in ("known-npz", "model") for fit in fits]
    assert (pieces(jobs, "probe"), set(heavy(jobs))) == (expected, {"probe"})


def test_other_layers_run_no_model(project):
    project.configure(layers=[0, 1])
    assert heavy(project.pending()) == {"average": 1, "probe": 2}


def test_reordering_removing_and_undoing_only_rebuild_the_tables(project, finished):
    for models in (["known.npz", "./model"], ["known.npz"], ["./model", "known.npz"]):
        project.configure(models=models)
        assert not heavy(jobs_in(project.run()))
        assert project.table()["model"].unique().tolist() == models
    assert project.text() == finished.text()


def test_an_overwritten_checkpoint_is_stale(project):
    save_tiny("gpt2", project / "model", seed=1)
    assert heavy(project.pending()) == {"embed": 1, "average": 1, "probe": 2}


def test_a_moved_place_refits_but_embeds_nothing(project):
    project.table("towns.csv").eval("latitude = latitude + 1").to_csv(project / "towns.csv")
    assert heavy(project.pending()) == {"probe": 4}


def test_edits_to_the_code(project, finished, tmp_path):
    project.with_own_code(tmp_path / "reinstalled")
    assert not heavy(project.pending())

    project.edit_code("vectors/pooling.py", "1 / len(chosen)", "2 / len(chosen)")
    assert heavy(project.pending()) == {"embed": 1, "average": 1, "probe": 2}
    project.edit_code("vectors/pooling.py", "2 / len(chosen)", "1 / len(chosen)  # A comment.")
    project.edit_code("probing/fit.py", "Fitting a probe", "Another docstring")
    project.edit_code("reporting/paper.py", "Table A.1", "Table Z")
    assert not heavy(jobs_in(project.run()))
    assert project.text() == finished.text().replace("Table A.1", "Table Z")


def test_without_snakemakes_memory_no_table_is_stale(project, finished):
    original = project.text("config.yaml")
    project.configure(probes=["lasso"], controls=1)
    shutil.rmtree(project / ".snakemake")
    project.run()
    assert set(project.table()["permutation"]) == {0, 1}

    (project / "config.yaml").write_text(original)
    shutil.rmtree(project / ".snakemake")
    assert not heavy(jobs_in(project.run()))
    assert project.text("results/scores.csv") == finished.text("results/scores.csv")
    assert project.text() == finished.text()


def test_prune_deletes_only_what_the_config_does_not_use(project):
    project.configure(models=["known.npz"])
    project.run("prune")
    assert [path.name for path in (project / "results/pieces/vectors").iterdir()] == ["known-npz"]
    assert not heavy(project.pending(TABLES))
