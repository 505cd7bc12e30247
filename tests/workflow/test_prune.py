import shutil

import pytest
from support.data import save_vectors, towns
from support.project import Project, heavy


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(
        tmp_path_factory.mktemp("finished"),
        models=["known.npz", "far"],
        model_catalog={"far": {"source": "disk/away-real.npz", "optional": True}},
    )
    (project / "disk").mkdir()
    save_vectors(project / "disk/away-real.npz", towns(), width=3000, seed=1)
    project.run("results/scores.csv")
    return project


def models(project):
    return [path.name for path in project.files("pieces/vectors/*")]


def test_it_lists_and_then_deletes_only_what_the_config_does_not_use(project):
    project.configure(models=["known.npz"])
    (vectors,) = project.files("pieces/vectors/known-npz/towns/*.npy")
    half_written = vectors.with_name(f".{vectors.name}.123.tmp")
    half_written.touch()
    (project / "results/logs/mine").mkdir()
    (project / "results/logs/mine/run.20240101.log").touch()
    before = project.files("**/*")
    listed = project.run("prune", "--dry-run")
    assert "prune would delete 1 MB." in listed
    assert "577 kB  results/pieces/vectors/away-real-npz/towns/name." in listed
    assert project.files("**/*") == before

    assert ", 1 MB." in project.run("prune")
    assert models(project) == ["known-npz"] and not half_written.exists()
    assert project.files("logs/mine/*")
    assert not project.files("*/**/away-real-npz*") and not heavy(project.pending())


def test_it_spares_a_model_whose_disk_is_not_mounted(project):
    shutil.move(project / "disk", project / "unmounted")
    project.run("prune")
    shutil.move(project / "unmounted", project / "disk")
    assert not heavy(project.pending())


def test_it_spares_a_hub_id_that_was_a_folder(project, tiny):
    shutil.copytree(tiny("gpt2"), project / "disk/model")
    project.configure(models=["known.npz", "disk/model"], contexts=["In {name}"])
    project.run("results/scores.csv")
    shutil.rmtree(project / "disk/model")
    project.run("prune")
    assert models(project) == ["known-npz", "model"]


def test_it_deletes_no_file_that_it_did_not_write_or_that_was_changed(project):
    (vectors,) = project.files("pieces/vectors/away-real-npz/towns/*.npy")
    piece = str(vectors.relative_to(project / "results").with_suffix(""))
    names = ["manifests/mine.json", "manifests/paper.json", "logs/probes/run.20240101.log"]
    names += ["pieces/probes/notes.20240101.json", "pieces/probes/notes.202401011200.json"]
    names += [f"{piece}.npy.txt", f"{piece}.json"]
    mine = [project.write(f"results/{name}", '{"code": "mine"}') for name in names]
    mine.append(shutil.copy(project / "results/logs/scores.log", mine[2].with_stem("a.20240102")))
    project.configure(models=["known.npz"])
    project.run("prune")
    assert all(path.exists() for path in mine) and not vectors.exists()


def test_an_edited_piece_outlives_it_and_the_next_run(project):
    (record,) = project.files("pieces/probes/away-real-npz/**/*.json")
    record.write_text("edited")
    project.run("prune", "--config", "models=[known.npz]")
    assert not record.with_suffix(".parquet").exists()
    project.run("results/scores.csv")
    assert record.with_suffix(".kept-1.json").read_text() == "edited" != record.read_text()


def test_it_deletes_what_a_killed_job_left_of_an_unused_piece(project):
    project.files("pieces/vectors/away-real-npz/towns/*.sha256")[0].unlink()
    project.configure(models=["known.npz"])
    project.run("prune")
    assert not project.files("*/**/away-real-npz*")


@pytest.mark.parametrize(
    "settings",
    [
        {"atlas": {"datasets": ["absent.csv"]}},
        {"nplm": {"experiments": {"mine": {"corpus": "absent.txt"}}}},
        {"strict": {"baselines": ["./absent"]}},
    ],
    ids=["atlas", "nplm", "strict"],
)
def test_a_study_that_was_never_run_need_not_be_planned(project, settings):
    project.configure(models=["known.npz"], **settings)
    project.run("prune")
    assert models(project) == ["known-npz"] and not heavy(project.pending())


@pytest.mark.parametrize("has_record", [True, False])
def test_a_study_that_was_run_and_cannot_be_planned_stops_it(project, has_record):
    for path in project.files("*.*"):  # It may have been stopped before it wrote any.
        path.unlink()
    if not has_record:
        shutil.rmtree(project / "results/stamps")
    (project / "towns.csv").unlink()
    before = project.files("pieces/**/*")
    output = project.run("prune", ok=False)
    assert "the study `paper` may have pieces here" in output and "towns.csv" in output
    assert project.files("pieces/**/*") == before


def test_it_spares_a_run_in_progress(project):
    project.configure(models=["known.npz"], strict={"baselines": []})
    moment = "results/pieces/vectors/constant/**/*.sha256"
    run = project.paused(moment, "results/scores.csv", "--config", "models=[far, constant]")
    project.run("prune")
    assert "(100%) done" in run.finish()[1]
    assert models(project) == ["away-real-npz", "constant", "known-npz"]
    project.run("prune")
    assert models(project) == ["known-npz"]
