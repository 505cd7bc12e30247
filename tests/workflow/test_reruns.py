"""Nothing stale passes for fresh. Each test changes a copy of one finished project."""

import base64
import os
import shutil
import subprocess

import pytest
from support.data import save_vectors, towns
from support.project import TABLES, Project, heavy, jobs_in

SCORES = "results/scores.csv"
METRIC = ("probing/tasks/gps.py", "return distance_km(", "return 2 * distance_km(")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("finished"), tasks=["gps", "similarity"])
    save_vectors(project / "other.npz", towns(), seed=1)
    project.run()
    return project


def test_a_second_run_does_nothing(finished):
    assert "Nothing to be done" in finished.run()


def test_age_counts_for_nothing(project):
    shutil.rmtree(project / ".snakemake")
    for age, pattern in enumerate(["pieces/**/*", "pieces/[pa]*/**/*", "*.csv", "tables.md"]):
        for path in project.files(pattern):
            os.utime(path, (2e9 - 1e6 * age,) * 2)
    assert not project.pending()


def test_a_new_name_and_undoing_it_only_rebuild_the_tables(project, finished):
    renamed = ["--config", "models=[mine]", "model_catalog={mine: {source: known.npz}}"]
    assert not heavy(jobs_in(project.run(SCORES, *renamed)))
    assert set(project.table()["model"]) == {"mine"}
    shutil.rmtree(project / ".snakemake")
    assert not heavy(jobs_in(project.run()))
    assert project.text() == finished.text() and project.text(SCORES) == finished.text(SCORES)


def test_a_dry_run_beside_a_run_of_another_config(project, finished):
    moment = "results/logs/vectors/other-npz/**/*.log"
    run = project.paused(moment, SCORES, "--config", "models=[other.npz]")
    project.run(TABLES, "--dry-run")
    run.finish()
    assert set(project.table()["model"]) == {"other.npz"}
    project.run(SCORES)
    assert project.text(SCORES) == finished.text(SCORES)


def test_a_copy_of_a_project_whose_config_has_changed(project, tmp_path):
    project.configure(controls=1)
    project.pending()
    subprocess.run(["cp", "-r", project.folder, tmp_path / "copy"], check=True)
    copy = Project(tmp_path / "copy")
    for path in copy.files("*.*"):
        os.utime(path, (4e9, 4e9))
    copy.run()
    assert set(copy.table()["permutation"]) == {0, 1}


@pytest.mark.parametrize("path", [SCORES, "results/predictions.parquet", TABLES])
def test_a_public_file_that_was_edited_or_deleted(project, path):
    (project / path).write_text("mine")
    assert "tables" in dict(project.pending()) and not heavy(project.pending())
    (project / path).unlink()
    assert "tables" in dict(project.pending()) and not heavy(project.pending())


def test_a_renamed_variable_reruns_no_piece_and_a_changed_metric_its_fits(
    project, finished, tmp_path
):
    def pending():
        return jobs_in(project.run(TABLES, "--dry-run"))

    project.with_own_code(tmp_path / "reinstalled")
    assert not pending()

    project.edit_code("probing/fit.py", "Fitting a probe", "Another docstring")
    project.edit_code("vectors/pooling.py", "1 / len(chosen)", "1 / len(chosen)  # A comment.")
    project.edit_code("studies/paper/published.py", "Table A.1", "Table Z")
    assert not heavy(pending())

    project.edit_code("vectors/store.py", "interval = 1", "interval = 2")
    assert heavy(pending()) == {"embed": 1, "average": 1, "probe": 1, "similarity": 1}
    project.edit_code("probing/fit.py", "fold_of", "tested_in")
    project.renew_lock()
    assert not heavy(jobs_in(project.run()))
    assert project.text() == finished.text().replace("Table A.1", "Table Z")

    project.edit_code(*METRIC)
    assert heavy(jobs_in(project.run())) == {"probe": 1, "similarity": 1}
    assert project.table()["value"].tolist() == pytest.approx(2 * finished.table()["value"])

    project.edit_code("probing/tasks/gps.py", '    kind = "gps"', '    kind, version = "gps", 2')
    project.renew_lock()
    assert heavy(pending()) == {"probe": 1}


def test_an_edit_during_a_run_leaves_no_wrong_score(project, finished, tmp_path):
    project.with_own_code(tmp_path / "checkout")
    shutil.rmtree(project / "results")
    run = project.paused("results/logs/places/*.log", SCORES)
    project.edit_code(*METRIC)
    assert "probe failed: The code changed during the run" in run.finish()[1]
    project.edit_code(METRIC[0], METRIC[2], METRIC[1])
    project.run(SCORES)
    assert project.text(SCORES) == finished.text(SCORES)


def zero(data):
    return data[:200] + bytes(400) + data[600:]


@pytest.mark.parametrize(
    ("pattern", "spoil", "rule"),
    [
        ("averages/**/*.npy", zero, "average"),
        ("vectors/**/*.npy", lambda data: data[:300], "embed"),
        ("probes/**/*.json", lambda data: data[:30], "probe"),
        ("probes/**/*.sha256", lambda data: data[:30], "probe"),
    ],
    ids=["zeros", "cut short", "record", "checksums"],
)
def test_a_damaged_piece_is_named_and_remade_alone(project, finished, pattern, spoil, rule):
    (path,) = project.files(f"pieces/{pattern}")
    whole = path.read_bytes()
    path.write_bytes(spoil(whole))
    output = project.run(SCORES, "--config", "seeds=[0, 1]")
    assert f"{path.relative_to(project.folder)} is damaged" in output
    assert heavy(jobs_in(output)) == heavy([(rule, ""), ("probe", "seed 1")])
    assert path.read_bytes() == whole
    assert path.with_suffix(f".kept-1{path.suffix}").read_bytes() == spoil(whole)
    scores = project.table()
    assert scores.query("seed == 0").equals(finished.table())
    assert scores.query("seed == 1")["value"].iloc[0] < 0.5 * scores["value"].iloc[-1]


def test_two_damaged_pieces_on_one_chain_are_remade_in_one_run(project, finished):
    for path in [
        *project.files("pieces/vectors/**/*.npy"),
        *project.files("pieces/probes/**/*.json"),
    ]:
        path.write_bytes(path.read_bytes()[:30])
    assert heavy(jobs_in(project.run())) == {"embed": 1, "probe": 1}
    assert project.text() == finished.text()


def test_a_job_left_incomplete_hides_no_other(project):
    """As after a kill between a job's end and Snakemake's note of it."""
    (path,) = project.files("pieces/vectors/**/*.npy")
    marker = base64.urlsafe_b64encode(str(path.relative_to(project.folder)).encode()).decode()
    (project / ".snakemake/incomplete" / marker).write_text('{"external_jobid": null}')
    project.configure(seeds=[1])
    assert {"embed", "probe", "scores", "tables"} <= set(dict(project.pending()))


def test_a_piece_that_is_damaged_during_a_run_is_not_read(project):
    (path,) = project.files("pieces/averages/**/*.npy")
    (project / "Snakefile").write_text(
        f"include: {str(project.repository / 'Snakefile')!r}\n"
        f"onstart:\n    shell('truncate -s 300 {path}')\n"
    )
    output = project.run(SCORES, "--config", "seeds=[1]", "-s", "Snakefile", ok=False)
    assert f"probe failed: {path.relative_to(project.folder)} is" in output


def test_deleting_the_pieces_recomputes_them(project, finished):
    shutil.rmtree(project / "results/pieces/vectors")
    assert not project.pending()  # No table reads those.
    shutil.rmtree(project / ".snakemake")
    for path in project.files("pieces/models/*"):
        os.utime(path, (4e9, 4e9))
    pending = project.pending(controls=2, note="Other tables.")
    assert not heavy(pending) and {"scores", "tables"} <= set(dict(pending))
    shutil.rmtree(project / "results/pieces")
    expected = {"embed": 1, "average": 1, "probe": 1, "similarity": 1}
    assert heavy(jobs_in(project.run())) == expected
    assert project.text() == finished.text()


def test_forcing_a_rule_reruns_all_that_is_downstream(project):
    rules = dict(jobs_in(project.run(TABLES, "--dry-run", "--forcerun", "embed")))
    assert {"embed", "average", "probe", "tables"} <= set(rules) and "fetch" not in rules


def test_companions_of_an_earlier_config_go_and_other_studies_are_named(project):
    project.configure(strict={"baselines": [], "splits": ["random"]})
    assert "Out of date" not in project.run("results/strict/scores.csv")

    (project / "results/places/mine.parquet").touch()
    shutil.copy(project / "towns.csv", project / "others.csv")
    project.configure(tasks=["gps"], datasets=["others.csv"])
    output = project.run(SCORES)
    assert "not among the targets: results/tables.md, results/similarity.csv" in output
    assert "results/strict/scores.csv, results/strict/pred" in output
    output = project.run()
    assert "not among the targets: results/strict/scores.csv, results/strict/pred" in output
    public = [*project.files("*.*"), *project.files("places/*"), *project.files("figures/[!.]*")]
    kept = ["pinned.yaml", "predictions.parquet", "scores.csv", "tables.md"]
    assert [path.name for path in public] == [*kept, "mine.parquet", "others.parquet"]
    assert (project / "results/strict/scores.csv").exists()
